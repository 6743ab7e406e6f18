"""Renewing all that follows a name, and seeing what is behind."""

import ctypes
import hashlib
import json
import os
import struct

import pytest
from harness import write_tree
from teamwork import append_entry, entry_paths, logged_ops

COPY = 'cat "$VERCD_IN_X"/f > "$VERCD_OUT/f"'


def recipes(**inputs):
    """Models that copy their input x. Each is given as a REF, or as all its inputs."""
    return json.dumps(
        {
            "models": {
                name: {"run": COPY, "code": [], "inputs": {"x": x} if isinstance(x, str) else x}
                for name, x in inputs.items()
            }
        }
    )


def add(home, text, name="sources/raw"):
    folder = home.folder.parent / "data"
    folder.mkdir(exist_ok=True)
    (folder / "f").write_text(text)
    return home.add(name, folder)


def renew(home, *arguments):
    versions = home.json("register", "--downstream", *arguments)["versions"]
    return [version["ref"] for version in versions if version["new"]]


def inputs(home, ref):
    return home.show(ref)["inputs"]


def stale(home, kind="stale"):
    return {each["ref"]: each["reasons"] for each in home.json("status", "--stale")[kind]}


@pytest.fixture(autouse=True)
def first_data(home):
    add(home, "one")


def test_followers_in_all_repositories_are_renewed_in_order_in_one_entry(home, make_project):
    first = make_project(recipes(z="sources/raw", fixed="sources/raw/v1"))
    second = make_project(
        recipes(
            m="models/z/latest",
            a={"x": "models/m", "y": "sources/raw", "old": "sources/raw/v1"},
            apart="models/fixed",
        )
    )
    home.register(first)
    home.register(second)
    assert "Nothing is behind" in home.run("status", "--stale").stdout
    add(home, "two")
    add(home, "three")
    behind = stale(home)
    assert set(behind) == {"models/z/v1", "models/m/v1", "models/a/v1"}
    assert behind["models/z/v1"] == [
        "input x is sources/raw/v1, and sources/raw is now sources/raw/v3"
    ]
    assert behind["models/m/v1"] == ["input x is models/z/v1, which is behind"]

    entries = len(entry_paths(home.store))
    expected = ["models/z/v2", "models/m/v2", "models/a/v2"]
    assert renew(home, "sources/raw", "--dry-run") == expected
    assert len(entry_paths(home.store)) == entries
    assert renew(home, "sources/raw") == expected
    assert len(entry_paths(home.store)) == entries + 1
    assert inputs(home, "models/a") == {
        "x": "models/m/v2",
        "y": "sources/raw/v3",
        "old": "sources/raw/v1",
    }
    assert (home.mount() / "models/a/latest/f").read_text() == "three"
    assert (stale(home), renew(home, "sources/raw")) == ({}, [])
    # The names are still their repositories', whose files agree with what was made.
    assert home.register(first) == home.register(second) == []


def test_fixing_an_input_to_its_present_number_stops_it_from_following(home, make_project):
    project = make_project(recipes(m="sources/raw"))
    home.register(project)
    project.commit(recipes(m="sources/raw/v1"))
    assert home.register(project) == ["models/m/v2"]
    add(home, "two")
    assert "Nothing follows" in home.run("register", "--downstream", "sources/raw", "-b").stderr
    assert stale(home) == {}


def test_ready_is_followed_once_it_has_moved(home, make_project):
    home.register(make_project(recipes(m="sources/raw")), "--build")
    home.register(make_project(recipes(n="models/m/ready")))
    add(home, "two")
    assert renew(home, "sources/raw") == ["models/m/v2"]
    home.run("build", "models/m")
    assert list(stale(home)) == ["models/n/v1"]
    assert renew(home, "models/m", "--build") == ["models/n/v2"]
    assert home.state("models/n/v2") == "built"


def test_renewed_recipe_is_trusted_only_where_the_old_one_was(home, make_home, make_project):
    other = make_home(VERCD_STORE=str(home.store))
    other.register(make_project(recipes(theirs="sources/raw")))
    home.register(make_project(recipes(mine="sources/raw")))
    assert renew(home, "sources/raw") == []
    add(home, "two")
    assert len(renew(home, "sources/raw")) == 2
    home.run("build", "models/mine/v2")
    for ref in ("models/theirs/v1", "models/theirs/v2"):
        assert "--yes" in home.refuses("build", ref)
    add(home, "three")
    assert "--yes" in home.refuses("register", "--downstream", "sources/raw", "--build")


def test_experiment_is_tried_downstream_and_nothing_becomes_latest(home, make_project):
    project = make_project(recipes(m="sources/raw"))
    home.register(project)
    home.register(make_project(recipes(n="models/m", o="models/n")))
    project.write(recipes(m={"x": "sources/raw", "y": "sources/raw"}), {})
    assert home.register(project, "--dirty") == ["models/m/v2"]
    assert renew(home, "models/m") == []
    assert renew(home, "models/m/v2") == ["models/n/v2", "models/o/v2"]
    assert inputs(home, "models/o/v2") == {"x": "models/n/v2"}
    assert renew(home, "models/m/v2") == []
    assert [home.show(f"models/{name}")["ref"][-2:] for name in "mno"] == ["v1"] * 3


def test_own_earlier_version_is_an_input_and_never_a_reason(home, make_project):
    project = make_project(recipes(m={"x": "sources/raw", "previous": "models/m/ready"}))
    assert home.register(project, "--build") == ["models/m/v1"]
    assert (home.register(project), stale(home), renew(home, "models/m")) == ([], {}, [])
    add(home, "two")
    assert renew(home, "sources/raw", "--build") == ["models/m/v2"]
    assert inputs(home, "models/m") == {"x": "sources/raw/v2", "previous": "models/m/v1"}
    assert (home.register(project), stale(home), renew(home, "sources/raw")) == ([], {}, [])


def test_names_that_follow_each_other_are_renewed_once_each(home, make_project):
    project = make_project(recipes(z="sources/raw", a={"x": "models/z", "y": "sources/raw"}))
    home.register(project)
    project.commit(
        recipes(
            z={"x": "sources/raw", "back": "models/a/latest"},
            a={"x": "models/z", "y": "sources/raw"},
        )
    )
    home.register(project)
    add(home, "two")
    assert renew(home, "sources/raw") == ["models/z/v3", "models/a/v3"]
    assert inputs(home, "models/z")["back"] == "models/a/v2"
    assert inputs(home, "models/a")["x"] == "models/z/v3"


def test_misuse_is_refused(home):
    assert "what has changed" in home.refuses("register", "--downstream", status=2)
    assert "--fresh" in home.refuses("register", "--downstream", "sources/raw", "--fresh", status=2)
    assert "does not exist" in home.refuses("register", "--downstream", "sources/none")


def store_record(store, record):
    """Writes a blob as docs/format.md describes it."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    checksum.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)
    checksum.restype = ctypes.c_uint64
    name, content = os.urandom(16), json.dumps(record).encode()
    block = struct.pack("<I", len(content)) + content
    block = struct.pack("<Q", checksum(block, len(block), checksum(name, 16, 0))) + block
    write_tree(store, {f"objects/{name.hex()[:2]}/{name.hex()}": block})
    digest = hashlib.sha256(content).hexdigest()
    return {"object": name.hex(), "offset": 0, "length": len(content), "sha256": digest}


def test_recipe_that_does_not_say_what_it_follows_stays_fixed(home, make_project):
    project = make_project(recipes(m="sources/raw"))
    home.register(project)
    op = logged_ops(home.store)[-1]
    recipe = {"ref": "models/m/v2", "run": COPY, "code": op["code"], "inputs": op["inputs"]}
    append_entry(home.store, [op | {"number": 2, "recipe": store_record(home.store, recipe)}])
    assert home.show("models/m")["ref"] == "models/m/v2"
    assert home.register(project) == []
    add(home, "two")
    said = home.run("register", "--downstream", "sources/raw")
    assert "models/m/v2 is left as it is" in said.stderr
    assert (said.stdout, stale(home), list(stale(home, "unknown"))) == ("", {}, ["models/m/v2"])
    assert home.register(project) == ["models/m/v3"]
    add(home, "three")
    assert renew(home, "sources/raw") == ["models/m/v4"]


def test_tags_and_releases_are_followed_where_they_lead(home, make_project):
    project = make_project(recipes(m="sources/raw"))
    home.register(project)
    home.run("validate", "models/m")
    home.run("promote", "models/m", "team/m", "1.0")
    home.run("tag", "models/m", "good")
    others = recipes(tag="models/m/good", last="production/team/m", fixed="production/team/m/1.0")
    home.register(make_project(others))
    add(home, "two")
    assert renew(home, "sources/raw") == ["models/m/v2"]
    assert stale(home) == {}
    home.run("validate", "models/m")
    home.run("promote", "models/m", "team/m", "1.1")
    home.run("tag", "models/m/v2", "good")
    assert set(stale(home)) == {"models/tag/v1", "models/last/v1"}
    assert renew(home, "production/team/m", "models/m") == ["models/last/v2", "models/tag/v2"]
    home.run("deprecate", "production/team/m/1.1")
    assert renew(home, "production/team/m") == ["models/last/v3"]
    assert inputs(home, "models/last") == {"x": "production/team/m/1.0"}
