"""A home runs only the recipes that its user agreed to."""

import errno
import os
import shutil

import pytest
from building import Terminal, await_waiters, files_holding, model
from harness import VERCD, fails_with


@pytest.fixture
def first(home, make_project, gate):
    code = {"make.sh": 'echo honest > "$VERCD_OUT/file"\n'}
    home.register(make_project(model(f"{gate.hold}; . make.sh # mild", code=["make.sh"]), code))
    return home


@pytest.fixture
def second(first, make_home):
    return make_home(VERCD_STORE=str(first.store))


def test_a_second_home_runs_nothing_until_it_accepts(second, gate):
    gate.open()
    path = second.mount() / "models/m/v1/file"
    with fails_with(errno.ENODATA):
        path.read_text()
    assert "has not been accepted" in second.run("status").stdout
    for command in ("build", "path", "shell"):
        said = second.refuses(command, "models/m")
        assert ". make.sh" in said and "--yes" in said
    assert gate.runs == 0
    second.run("build", "--yes", "models/m")
    assert path.read_text() == "honest\n"


@pytest.mark.parametrize(("answer", "status", "runs"), [("y", 0, 1), ("", 1, 0)])
def test_the_prompt_shows_the_command_and_takes_only_yes(second, gate, answer, status, runs):
    gate.open()
    with Terminal(second, VERCD, "build", "models/m") as terminal:
        terminal.expect(r"(?s)make\.sh.*\[y/N\]")
        terminal.type(answer + "\n")
        assert (terminal.wait(), gate.runs) == (status, runs)


def test_trust_store_lets_reads_build_for_as_long_as_that_mount(second, gate):
    gate.open()
    second.mount("--trust-store")
    second.run("unmount")
    with fails_with(errno.ENODATA):
        os.listdir(second.mount() / "models/m/v1")
    second.run("unmount")
    assert os.listdir(second.mount("--trust-store") / "models/m/v1") == ["file"]


def test_a_second_home_waits_for_a_build_that_it_may_not_run(first, second, gate):
    first.run("build", "--detach", "models/m")
    gate.await_runs()
    reader = second.start("cat", second.mount() / "models/m/v1/file")
    await_waiters(second)
    gate.open()
    assert (reader.communicate(timeout=60)[0], gate.runs) == ("honest\n", 1)


def accept_and_stop(home, gate):
    home.run("build", "--yes", "--detach", "models/m")
    gate.await_runs()
    home.run("stop")
    gate.open()
    shutil.rmtree(home.folder / "cache")
    shutil.rmtree(home.folder / "index")


def test_acceptance_outlasts_the_daemon_the_index_and_the_cache(second, gate):
    accept_and_stop(second, gate)
    assert (second.mount() / "models/m/v1/file").read_text() == "honest\n"


@pytest.mark.parametrize(("old", "new"), [("# mild", "# wild"), ("echo honest", "echo forged")])
def test_an_accepted_recipe_does_not_run_once_its_objects_are_altered(
    first, second, gate, old, new
):
    accept_and_stop(second, gate)
    (path,) = files_holding(first.store, old)
    path.chmod(0o644)
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with fails_with(errno.EIO):
        os.listdir(second.mount() / "models/m/v1")
    assert "damaged" in second.refuses("build", "--yes", "models/m")
    assert gate.runs == 1


def test_accepting_one_version_does_not_accept_the_next(first, second, make_project, gate):
    gate.open()
    second.run("build", "--yes", "models/m")
    first.register(make_project(model(gate.count)), "--take-over")
    assert "--yes" in second.refuses("build", "models/m")
    assert gate.runs == 1
