"""Reading a path builds it."""

import errno
import os

from harness import fails_with

CHAIN = """
sources:
  raw: data
datasets:
  upper:
    run: {count}; tr a-z A-Z < "$VERCD_IN_RAW/words" > "$VERCD_OUT/words"
    code: []
    inputs: {{raw: sources/raw}}
models:
  sorted:
    run: {count}; sort "$VERCD_IN_DATA/words" > "$VERCD_OUT/words"
    code: []
    inputs: {{data: datasets/upper}}
"""


def test_read_builds_missing_inputs_and_then_the_version_once(
    make_home, shared_store, make_project, gate
):
    home = make_home(**shared_store.env)
    mount = home.mount()
    home.register(make_project(CHAIN.format(count=gate.count), {"data/words": "b\na\n"}))
    assert gate.runs == 0
    for _ in range(2):
        assert (mount / "models/sorted/v1/words").read_text() == "A\nB\n"
    assert gate.runs == 2
    assert set(home.states().values()) == {"built"}


def test_failing_recipe_gives_eio_publishes_nothing_and_keeps_its_log(home, mount, make_project):
    recipes = """
    models:
      bad: {run: 'echo half > "$VERCD_OUT/file"; echo out of luck >&2; exit 3'}
    """
    home.register(make_project(recipes))
    with fails_with(errno.EIO):
        (mount / "models/bad/v1/file").read_text()
    with fails_with(errno.EIO):
        os.listdir(mount / "models/bad/v1")
    info = home.show("models/bad")
    assert (info["state"], info["build"]["exit_status"], "tree" in info) == ("failed", 3, False)
    assert "out of luck" in home.run("log", "models/bad").stdout
    assert "out of luck" in (mount / "meta/models/bad/v1/log").read_text()
