"""Readers of a version that is being built."""

import errno
import os
import random
import signal
import time
from pathlib import Path

import pytest
from building import PYTHON, WRITE, Terminal, await_waiters, model, spec
from harness import eventually, fails_with, run, write_tree

PROMPTLY = 10


@pytest.fixture
def held(home, mount, make_project, gate):
    """A version whose build lasts until the gate is opened."""
    home.register(make_project(model(f"{gate.hold}; {WRITE}")))
    return mount / "models/m/v1"


def test_200_waiters_half_killed_and_the_rest_served_by_one_run(home, held, gate):
    kinds = [
        (["cat", held / "file"], "done\n"),
        (["ls", held], "file\n"),
        (["stat", "-c", "%F %s", held / "file"], "regular file 5\n"),
        (["cat", held.parent / "latest/file"], "done\n"),
    ]
    readers = [(home.start(*command), expected) for command, expected in kinds * 50]
    await_waiters(home, 200)
    chance = random.Random(3)
    chance.shuffle(readers)
    for reader, _ in readers[:100]:
        reader.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1]))
    assert all(reader.wait(PROMPTLY) < 0 for reader, _ in readers[:100])
    await_waiters(home, 100)
    gate.open()
    for reader, expected in readers[100:]:
        assert (reader.communicate(timeout=60), reader.returncode) == ((expected, ""), 0)
    assert gate.runs == 1


@pytest.mark.parametrize("victim", [0, 1])
def test_either_reader_of_one_name_can_be_killed_and_the_build_goes_on(home, held, gate, victim):
    readers = []
    for count in (1, 2):
        readers.append(home.start("cat", held / "file"))
        await_waiters(home, count)
    readers[victim].kill()
    assert readers[victim].wait(PROMPTLY) == -signal.SIGKILL
    gate.open()
    assert readers[1 - victim].communicate(timeout=60)[0] == "done\n"
    assert gate.runs == 1


PESTERED = """
import glob, os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
print({}, flush=True)
os._exit(0)
"""


def test_harmless_signals_change_no_answer(home, held, gate):
    questions = ["os.path.exists(sys.argv[1] + '/file')", "len(glob.glob(sys.argv[1] + '/*')) == 1"]
    readers = [home.start(PYTHON, "-c", PESTERED.format(text), held) for text in questions]
    readers.append(home.start("bash", "-c", f"sleep 0.1 & [ -e {held}/file ] && echo True"))
    await_waiters(home, 3)
    for number in (signal.SIGWINCH, signal.SIGCHLD, signal.SIGSTOP, signal.SIGCONT):
        for reader in readers:
            reader.send_signal(number)
        time.sleep(0.1)
    gate.open()
    assert [reader.communicate(timeout=60)[0] for reader in readers] == ["True\n"] * 3


def test_a_fatal_signal_after_harmless_ones_ends_the_wait(home, held):
    reader = home.start(PYTHON, "-c", PESTERED.format("os.listdir(sys.argv[1])"), held)
    await_waiters(home)
    time.sleep(0.2)
    reader.terminate()
    assert reader.wait(PROMPTLY) == -signal.SIGTERM


def test_the_rest_of_the_mount_answers_while_many_wait(home, mount, held, tmp_path):
    home.add("sources/other", write_tree(tmp_path / "other", {"a": "other"}))
    for number in range(30):
        home.start("cat", held / f"name{number % 3}")
    await_waiters(home, 30)
    script = "cat sources/other/v1/a; ls models/m; stat -c %F models/m/v1"
    found = run("bash", "-ec", f"cd {mount}; {script}", timeout=PROMPTLY).stdout
    assert found == "otherlatest\nv1\ndirectory\n"


def test_a_name_that_the_build_does_not_make_is_absent_only_afterwards(home, held, gate):
    reader = home.start("cat", held / "other")
    await_waiters(home)
    gate.open()
    assert "No such file" in reader.communicate(timeout=60)[1]


def test_no_follow_on_a_direct_child_gives_eloop_until_it_is_built(home, held, gate):
    with fails_with(errno.ELOOP):
        os.open(held / "file", os.O_RDONLY | os.O_NOFOLLOW)
    gate.open()
    home.run("build", "models/m")
    os.close(os.open(held / "file", os.O_RDONLY | os.O_NOFOLLOW))


def test_a_terminal_is_told_of_the_wait_and_ctrl_c_ends_only_that(home, held, gate):
    with Terminal(home, PYTHON, "-c", f"open('{held}/file')") as terminal:
        terminal.expect("waiting for models/m/v1 .*vercd log -f models/m/v1")
        terminal.type("\x03")
        terminal.expect("KeyboardInterrupt")
    gate.open()
    eventually(lambda: home.state("models/m") == "built")
    assert gate.runs == 1


def test_a_terminal_is_told_why_it_failed_and_where_the_log_is(home, mount, make_project):
    home.register(make_project(model("exit 3")))
    for _ in ("while it waits", "at once"):
        with Terminal(home, "cat", mount / "models/m/v1/file") as terminal:
            terminal.expect("models/m/v1 failed.*status 3.*vercd log models/m/v1")
            terminal.expect("Input/output error")


@pytest.mark.parametrize("command", ["unmount", "stop"])
def test_closing_the_mount_frees_its_waiters_with_an_error(home, held, gate, command):
    readers = [home.start("cat", held / "file"), home.start("ls", held)]
    await_waiters(home, 2)
    gate.await_runs()
    home.run(command, timeout=PROMPTLY)
    for reader in readers:
        assert "No such file" not in reader.communicate(timeout=PROMPTLY)[1]
        assert reader.returncode > 0
    assert home.state("models/m") == ("building" if command == "unmount" else "registered")


def test_a_failed_version_stays_failed_until_it_is_built_again(home, mount, make_project, gate):
    home.register(make_project(model(f"{gate.count}; test -e {gate.folder}/open; {WRITE}")))
    path = mount / "models/m/v1/file"
    with fails_with(errno.EIO):
        path.read_text()
    gate.open()
    with fails_with(errno.EIO):
        path.read_text()
    assert gate.runs == 1
    home.run("build", "models/m")
    assert path.read_text() == "done\n"


@pytest.mark.parametrize(
    ("flags", "lazy", "why"), [([], False, "lazy: false"), (["--no-build"], True, "--no-build")]
)
def test_a_read_that_may_not_build_is_refused_but_joins_a_build(
    home, make_project, gate, flags, lazy, why
):
    path = home.mount(*flags) / "models/m/v1/file"
    home.register(make_project(model(f"{gate.hold}; {WRITE}", lazy=lazy)))
    with fails_with(errno.ENODATA):
        path.read_text()
    assert why in home.run("status").stdout
    assert gate.runs == 0
    home.run("build", "--detach", "models/m")
    reader = home.start("cat", path)
    await_waiters(home)
    gate.open()
    assert reader.communicate(timeout=60)[0] == "done\n"


def test_a_read_does_not_build_an_input_that_is_not_lazy(home, mount, make_project, gate):
    recipes = {
        "datasets/d": {"run": gate.count, "lazy": False},
        "models/m": {"run": gate.count, "inputs": {"d": "datasets/d"}},
    }
    home.register(make_project(spec(recipes)))
    with fails_with(errno.ENODATA):
        os.listdir(mount / "models/m/v1")
    assert "datasets/d/v1" in home.status()["refusals"][0]["message"]
    assert gate.runs == 0


def test_one_path_through_two_unbuilt_versions_is_never_absent(home, mount, make_project):
    home.register(make_project(spec({"models/a": 'mkdir "$VERCD_OUT/d"', "models/b": WRITE})))
    path = mount / "models/a/v1/d/../../../b/v1/file"
    first = run("cat", path, status=None)
    assert first.stdout == "done\n" or "Stale file handle" in first.stderr
    assert path.read_text() == "done\n"


@pytest.mark.slow
def test_a_wait_outlasts_the_hung_task_timeout(home, held, gate):
    setting = Path("/proc/sys/kernel/hung_task_timeout_secs")
    seconds = min(int(setting.read_text()) if setting.exists() else 0, 300) or 120
    readers = [home.start("cat", held / "file") for _ in range(3)]
    await_waiters(home, 3)
    # After any signal the kernel waits in another state, which looks more like a hang.
    readers[1].send_signal(signal.SIGSTOP)
    readers[1].send_signal(signal.SIGCONT)
    time.sleep(seconds + 15)
    readers.pop().kill()
    await_waiters(home, 2)
    gate.open()
    assert [reader.communicate(timeout=60)[0] for reader in readers] == ["done\n"] * 2
    assert gate.runs == 1
