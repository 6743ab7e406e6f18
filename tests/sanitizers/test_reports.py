"""A sanitizer's report fails a test, even one that looks at neither output nor exit status."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from servers.common import REPOSITORY

BUILD = Path(os.environ.get("VERCD_BUILD", REPOSITORY / "build"))
CARELESS_TEST = """
import os, signal, subprocess

def test_careless(tmp_path):
    command = {command}
    daemon = subprocess.Popen(command, env=os.environ | {{"VERCD_HOME": str(tmp_path)}})
    while "serve" in command and not list(tmp_path.glob("index/*sock*")):
        assert daemon.poll() is None
    if "serve" in command:
        daemon.send_signal(signal.SIGSEGV)
    daemon.wait()
"""


def run_careless_test(folder, *command):
    (folder / "test_careless.py").write_text(CARELESS_TEST.format(command=list(map(str, command))))
    env = os.environ | {"PYTHONPATH": str(REPOSITORY / "tests"), "VERCD_BUILD": str(folder)}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "sanitizers.reports", "--basetemp", folder / "temp"],
        cwd=folder,
        env={name: value for name, value in env.items() if name != "VERCD_STORE"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@pytest.mark.parametrize(
    "fault, words",
    [
        pytest.param("overrun", "heap-buffer-overflow", marks=pytest.mark.sanitizer("address")),
        pytest.param("overflow", "signed integer overflow", marks=pytest.mark.sanitizer("address")),
        pytest.param("leak", "detected memory leaks", marks=pytest.mark.sanitizer("address")),
        pytest.param("race", "data race", marks=pytest.mark.sanitizer("thread")),
    ],
)
def test_a_fault_in_a_command_fails_the_test(tmp_path, fault, words):
    done = run_careless_test(tmp_path, BUILD / "tests/unit/tool_defect", fault)
    assert done.returncode == 1
    assert words in done.stdout.partition("a sanitizer reported:")[2]


@pytest.mark.sanitizer("address", "thread")
def test_a_crash_of_the_daemon_fails_the_test(tmp_path):
    done = run_careless_test(tmp_path, BUILD / "vercd", "serve")
    assert done.returncode == 1
    assert "SEGV" in done.stdout.partition("a sanitizer reported:")[2]


@pytest.mark.sanitizer("address", "thread")
def test_a_sound_command_fails_no_test(tmp_path):
    assert run_careless_test(tmp_path, BUILD / "tests/unit/tool_defect", "none").returncode == 0
