"""What a second user can and cannot do with a mount that has --allow-other."""

import os
import pty
import select
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import DEADLINE, VERCD, Home, eventually, run

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
SECRET = "hunter2-is-the-secret"
# As `set -x` or a careless library would print it: in a form that masking does not know.
RECIPES = """
models:
  m:
    run: echo "$TOKEN" | tr a-z A-Z; {hold}; echo weights > $VERCD_OUT/w
    env: {{PASSWORD: {secret}-in-env}}
    pass_env: [TOKEN]
  broken:
    run: echo "$TOKEN" | tr a-z A-Z; false
    pass_env: [TOKEN]
"""
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")


@pytest.fixture
def home(env):
    """In a folder that all can enter, so that only vercd's own modes protect it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        home = Home(Path(folder), env)
        yield home
        home.close()


@pytest.fixture
def shared(home, make_project, gate):
    recipes = RECIPES.format(hold=gate.hold, secret=SECRET)
    project = make_project(recipes, {"settings.py": f"KEY = '{SECRET}-in-code'"})
    home.register(project, env={"TOKEN": SECRET})
    return home.mount("--allow-other")


def other(*command, **options):
    return run(*command, cwd="/", **NOBODY, **options)


def leaks(folder, **user):
    found = run("grep", "-Rlisf-", folder, input=SECRET, status=None, cwd="/", **user).stdout
    return {os.path.relpath(path, folder) for path in found.splitlines()}


def test_read_by_another_user_builds_a_trusted_recipe_and_a_walk_does_not(home, shared, gate):
    gate.open()
    other("find", shared, status=1)
    assert home.state("models/m/v1") == "registered"
    assert other("cat", shared / "models/m/latest/w").stdout == "weights\n"
    assert other("cat", shared / "meta/models/m/v1/state").stdout == "built\n"
    other(
        "sh", "-c", f"cd {shared}/models/m/v1 && sha256sum -c {shared}/meta/models/m/v1/SHA256SUMS"
    )
    assert "Read-only" in other("touch", shared / "models/m/v1/new", status=1).stderr


def test_without_allow_other_they_cannot_enter(home):
    assert "Permission denied" in other("ls", home.mount(), status=2).stderr


def test_logs_recipes_and_code_are_hidden_during_and_after_a_build(home, shared, gate):
    home.run("build", "models/m/v1", "--detach")
    gate.await_runs()
    about, private = shared / "meta/models/m/v1", {"log", "info.json", "code/settings.py"}
    eventually(lambda: leaks(about) == private)
    assert leaks(about, **NOBODY) == set()
    assert "Permission denied" in other("ls", f"{about}/live/", status=2).stderr
    processes = other("sh", "-c", "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ", status=None)
    assert str(home.folder) in processes.stdout
    assert SECRET not in processes.stdout
    gate.open()
    home.run("build", "models/m/v1")
    assert leaks(about) == private
    assert leaks(about, **NOBODY) == set()
    home.run("unmount")
    assert any(path.startswith("store/") for path in leaks(home.folder))
    assert leaks(home.folder, **NOBODY) == set()


def test_their_terminal_is_shown_nothing_of_a_failed_builds_log(home, shared):
    screen, terminal = pty.openpty()
    reader = home.start("ls", shared / "models/broken/v1", stderr=terminal, cwd="/", **NOBODY)
    assert reader.wait(DEADLINE) == 2
    said = b""
    while b"Input/output error" not in said:
        assert select.select([screen], [], [], DEADLINE)[0]
        said += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"models/broken/v1 failed" in said and SECRET.upper().encode() not in said
    assert SECRET.upper() in home.run("log", "models/broken/v1").stdout


def test_they_can_neither_use_the_socket_nor_register(home, shared):
    socket = home.folder / "index/socket"
    run(sys.executable, "-c", CONNECT, socket)
    assert "PermissionError" in other("/usr/bin/python3", "-c", CONNECT, socket, status=1).stderr
    program, before = shutil.copy(VERCD, home.folder), home.states()
    add = [program, "add", "datasets/d", program]
    assert "denied" in other(*add, env=home.env, status=1).stderr
    assert home.states() == before
