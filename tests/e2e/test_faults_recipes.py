"""Recipes that end badly: nothing of them is used, and readers do not run them again."""

import time

import pytest
from building import WRITE, model, spec
from harness import DEADLINE
from teamwork import read_all

HALF = 'echo half > "$VERCD_OUT/part"'
ENDINGS = {
    "left no 'file'": "exit 0",
    "killed by SIGKILL": "kill -KILL $$",
    "killed by SIGSEGV": "ulimit -c 0; sh -c 'kill -SEGV $$' | cat",
}


def storm(home, path, readers=8, rounds=10):
    script = f'for i in $(seq {rounds}); do cat "$0/part"; ls "$0"; done'
    return [home.start("sh", "-c", script, path) for _ in range(readers)]


def assert_all_eio(readers, rounds=10):
    for reader in readers:
        output, complaints = reader.communicate(timeout=DEADLINE)
        assert (output, complaints.count("Input/output error")) == ("", 2 * rounds), complaints


@pytest.mark.parametrize("cause", ENDINGS)
def test_a_recipe_that_ends_badly_fails_once_for_all_readers_and_leaves_nothing_to_reuse(
    home, make_home, make_project, gate, cause
):
    command = (
        f"{gate.count}; test -e {gate.folder}/open || {{ {HALF}; {ENDINGS[cause]}; }}; {WRITE}"
    )
    recipe = {"run": command, "outputs": ["file"]}
    home.register(make_project(spec({"models/m": recipe, "models/twin": recipe})))
    other = make_home(VERCD_STORE=str(home.store), VERCD_TRUST_STORE="1")
    paths = [each.mount() / "models/m/v1" for each in (home, other)]
    assert_all_eio([reader for path in paths for reader in storm(home, path)])
    home.run("stop")
    assert_all_eio(storm(home, home.mount() / "models/m/v1", readers=1))
    assert (gate.runs, home.state("models/m"), other.state("models/m")) == (1, "failed", "failed")
    assert cause in home.run("log", "models/m").stdout

    gate.open()
    assert (read_all(home.mountpoint / "models/twin/v1"), gate.runs) == ({"file": b"done\n"}, 2)
    home.run("build", "models/m")
    assert [read_all(path) for path in paths] == [{"file": b"done\n"}] * 2


def test_a_build_that_the_machine_keeps_killing_is_tried_at_most_every_ten_seconds(
    make_home, make_project, gate
):
    # Without a sandbox, the command's parent is its supervisor.
    home = make_home(VERCD_NO_SANDBOX="1")
    home.register(make_project(model(f"{gate.count}; {HALF}; kill -KILL $PPID; sleep 600")))
    started = time.monotonic()
    assert_all_eio(storm(home, home.mount() / "models/m/v1"))
    assert 1 <= gate.runs <= 1 + (time.monotonic() - started) / 10
    assert home.state("models/m") == "registered"
