"""Reading a path builds it."""

import errno
import os

from harness import VERCD, eventually, fails_with, run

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


def test_a_link_into_an_input_names_what_the_recipe_saw(home, mount, make_project):
    recipes = """
    sources: {raw: data}
    datasets:
      picked:
        run: ln -s "$VERCD_IN_RAW/current/../labels" "$VERCD_OUT/labels"
        inputs: {raw: sources/raw}
    """
    files = {"data/labels": "top", "data/runs/labels": "runs", "data/runs/7/file": ""}
    project = make_project(recipes, files)
    (project.folder / "data/current").symlink_to("runs/7")
    home.register(project)
    assert (mount / "datasets/picked/v1/labels").read_text() == "runs"


def test_a_build_that_lost_the_mount_of_its_inputs_is_not_published(make_home, make_project, gate):
    recipes = f"""
    sources: {{raw: data}}
    datasets:
      listing:
        run: {gate.hold}; ls "$VERCD_IN_RAW/" > "$VERCD_OUT/names" || true
        inputs: {{raw: sources/raw}}
    """
    home = make_home(VERCD_NO_SANDBOX="true")
    home.mount()
    home.register(make_project(recipes, {"data/file": ""}))
    build = home.start(VERCD, "build", "datasets/listing")
    gate.await_runs()
    run("fusermount3", "-uz", home.folder / "cache/inputs/mount")
    gate.open()
    assert "was unmounted" in build.communicate(timeout=60)[1]
    assert (
        home.mountpoint / home.json("build", "datasets/listing")["versions"][0]["ref"] / "names"
    ).read_text() == "file\n"


def test_a_finished_build_that_is_stopped_while_it_is_hashed_is_not_run_again(
    home, make_project, gate
):
    recipes = f"""
    datasets:
      large: {{run: '{gate.count}; truncate -s 4G "$VERCD_OUT/zeros"'}}
    """
    home.register(make_project(recipes))
    for _ in range(2):
        home.run("build", "--detach", "datasets/large")
        eventually(lambda: "hashing" in str(home.status()["builds"]))
        home.run("stop")
    assert gate.runs == 1
