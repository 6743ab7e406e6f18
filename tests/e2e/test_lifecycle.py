"""Tags, annotations, releases, and giving versions up."""

import errno
import json
import os
import subprocess

import pytest
from building import WRITE, model, spec
from harness import VERCD, eventually, fails_with
from teamwork import add_files, append_entry, logged_ops, refusals

COPY = 'cp "$VERCD_IN_DATA/a" "$VERCD_OUT/a"'


def add_numbered(home, count, artifact="datasets/d"):
    return [add_files(home, artifact, {"a": f"{number}"}) for number in range(1, count + 1)]


def listed(home, *arguments):
    return [version["ref"] for version in home.json("ls", *arguments)["versions"]]


def release(home, ref, number):
    home.run("validate", ref)
    return home.json("promote", ref, "shop/net", number)


def test_a_tag_is_a_link_and_a_ref_and_moves(home, mount):
    first, second = add_numbered(home, 2)
    home.run("tag", first, "gold")
    assert os.readlink(mount / "datasets/d/gold") == "v1"
    assert home.show("datasets/d/gold")["ref"] == first
    assert f"it was {first}" in home.run("tag", second, "gold").stdout
    assert (mount / "datasets/d/gold/a").read_text() == "2"
    assert (home.show(first)["tags"], home.show(second)["tags"]) == ([], ["gold"])
    assert sorted(os.listdir(mount / "datasets/d")) == ["gold", "latest", "ready", "v1", "v2"]
    assert "does not have the tag" in home.refuses("tag", "--remove", first, "gold")
    home.run("tag", "--remove", second, "gold")
    assert not os.path.lexists(mount / "datasets/d/gold")


@pytest.mark.parametrize("tag", ["latest", "ready", "v7", "v07", "1.2", "a/b", "", "..", "a b"])
def test_a_tag_that_could_be_mistaken_is_refused(home, tag):
    ref = add_files(home)
    assert f"'{tag}'" in home.refuses("tag", ref, tag)
    assert home.show(ref)["tags"] == []


def test_annotations_change_but_the_recipe_does_not(home):
    first, second = add_numbered(home, 2)
    recipe = home.show(first)["recipe"]
    home.run("annotate", first, "team=vision", "url=a=b", "-m", "The spring\x1b[2J images")
    home.run("annotate", second, "team=speech")
    home.run("annotate", first, "owner=", "--remove", "url")
    shown = home.show(first)
    assert shown["annotations"]["values"] == {"team": "vision", "owner": ""}
    assert shown["recipe"] == recipe
    assert "The spring\\x1b[2J images" in home.run("show", first).stdout
    assert listed(home, "--where", "team") == [first, second]
    assert listed(home, "--where", "team=vision", "--where", "owner") == [first]
    assert listed(home, "--where", "team=vis") == []
    assert "KEY=VALUE" in home.refuses("annotate", first, "some words", status=2)
    assert "vision" not in str(logged_ops(home.store))


def test_annotations_from_several_machines_at_once_are_all_kept(home, make_home):
    ref = add_files(home)
    homes = [make_home(VERCD_STORE=str(home.store)) for _ in range(3)]
    writers = [homes[i % 3].start(VERCD, "annotate", ref, f"k{i}={i}") for i in range(9)]
    assert [writer.wait(60) for writer in writers] == [0] * 9
    assert home.show(ref)["annotations"]["values"] == {f"k{i}": f"{i}" for i in range(9)}


def test_ls_filters_by_kind_and_each_state(home, make_project):
    home.register(
        make_project(spec({"models/good": WRITE, "models/bad": "false", "metrics/m": WRITE}))
    )
    home.run("validate", "models/good")
    home.refuses("build", "models/bad")
    assert listed(home, "models", "--state", "failed") == ["models/bad/v1"]
    assert listed(home, "--state", "built", "--state", "registered") == [
        "metrics/m/v1",
        "models/good/v1",
    ]
    assert listed(home, "--validation", "passed") == ["models/good/v1"]
    assert "choose from registered" in home.refuses("ls", "--state", "done", status=2)


def test_latest_and_ready_pass_over_what_is_not_active(home, mount):
    refs = add_numbered(home, 4)

    def links():
        return {os.readlink(mount / "datasets/d" / link) for link in ("latest", "ready")}

    home.run("deprecate", refs[2])
    assert links() == {"v4"}
    home.run("retire", refs[3])
    assert links() == {"v2"}
    home.run("delete", refs[1])
    assert links() == {"v1"}
    assert (mount / "datasets/d/v3/a").read_text() == "3"
    home.run("deprecate", "--undo", refs[2])
    assert links() == {"v3"}
    assert "for good" in home.refuses("deprecate", "--undo", refs[3])
    assert add_files(home) == "datasets/d/v5"


def test_a_deleted_version_leaves_every_mount(home, mount, make_home):
    first, second = add_numbered(home, 2)
    other = make_home(VERCD_STORE=str(home.store)).mount()
    assert [(top / first / "a").read_text() for top in (mount, other)] == ["1", "1"]
    home.run("delete", first)
    with fails_with(errno.ENOENT):
        (mount / first / "a").read_text()
    eventually(lambda: not (other / first / "a").exists())
    assert "was deleted by" in home.refuses("show", first)
    assert (listed(home), listed(home, "--lifecycle", "deleted")) == ([second], [first])
    home.run("delete", second)
    assert os.listdir(mount / "datasets") == []
    assert not (mount / "datasets/d").exists()


def test_a_retired_version_keeps_its_record_and_says_so(home, mount, make_project):
    [data] = add_numbered(home, 1)
    home.register(make_project(model(COPY, inputs={"data": data})))
    assert (mount / data / "a").read_text() == "1"
    home.run("retire", data)
    home.run("gc")
    with fails_with(errno.ENODATA):
        (mount / data / "a").read_text()
    with fails_with(errno.ENODATA):
        os.listdir(mount / data)
    assert "was retired by" in refusals(home)
    for command in (["path", data], ["build", "models/m"], ["export", data, home.folder / "x"]):
        assert "was retired by" in home.refuses(*command)
    info = json.loads((mount / "meta" / data / "info.json").read_text())
    assert (info["lifecycle"], info["recipe"]["ref"]) == ("retired", data)
    project = make_project(spec({"models/n": {"run": COPY, "inputs": {"data": data}}}))
    assert "was retired" in home.refuses("register", cwd=project.folder)
    home.run("verify")


def test_what_is_tagged_or_an_input_is_not_deleted(home, make_project, gate):
    [data] = add_numbered(home, 1)
    home.register(make_project(model(f"{gate.hold}; {COPY}", inputs={"data": data})))
    assert f"vercd impact {data}" in home.refuses("delete", data)
    home.run("build", "--detach", "models/m")
    gate.await_runs()
    assert "vercd abort" in home.refuses("delete", "models/m/v1")
    gate.open()
    home.run("build", "models/m")
    home.run("tag", "models/m", "keep")
    for command in ("delete", "retire"):
        assert "tag --remove" in home.refuses(command, data, "models/m/v1")
        assert "by its number" in home.refuses(command, "models/m/latest", status=2)
    assert listed(home, "--lifecycle", "active") == [data, "models/m/v1"]
    home.run("tag", "--remove", "models/m", "keep")
    home.run("delete", data, "models/m/v1")
    assert listed(home) == []


def test_a_deprecated_input_warns_at_registration(home, make_project):
    [data] = add_numbered(home, 1)
    home.run("deprecate", data)
    done = home.run("register", cwd=make_project(model(COPY, inputs={"data": data})).folder)
    assert f"models/m takes {data}, which is deprecated" in done.stderr


def test_only_a_built_and_validated_model_is_promoted(home, make_project):
    home.register(
        make_project(spec({"models/m": {"run": WRITE, "validate": "false"}, "datasets/d": WRITE}))
    )
    promote = ("shop/net", "1.0")
    assert "not built" in home.refuses("promote", "models/m", *promote)
    home.run("build", "models/m")
    assert "not validated" in home.refuses("promote", "models/m", *promote)
    home.run("validate", "models/m", status=1)
    assert "failed validation" in home.refuses("promote", "models/m", *promote)
    assert "no 'ready'" in home.refuses("show", "models/m/ready")
    home.run("validate", "datasets/d")
    assert "not a version of a model" in home.refuses("promote", "datasets/d", *promote)
    # A writer that does not check is skipped by every reader.
    append_entry(
        home.store, [{"op": "promote", "version": "models/m/v1", "release": "production/a/b/1.0"}]
    )
    assert listed(home, "production") == []


@pytest.mark.parametrize(
    "name, number",
    [
        ("net", "1.0"),
        ("a/b/c", "1.0"),
        ("a/b", "1"),
        ("a/b", "1.02"),
        ("a/b", "v1.0"),
        ("a/b", "1.2.3"),
    ],
)
def test_a_malformed_release_is_misuse(home, name, number):
    said = home.refuses("promote", add_files(home, "models/m"), name, number, status=2)
    assert "NAMESPACE/NAME" in said or "MAJOR.MINOR" in said


def test_releases_are_ordered_by_number_and_roll_back(home, mount):
    refs = add_numbered(home, 3, "models/m")
    for ref, number in zip(refs, ["1.10", "1.9", "0.0"], strict=True):
        release(home, ref, number)
    top = mount / "production/shop/net"
    assert os.listdir(mount / "production") == ["shop"]
    assert os.listdir(top) == ["0.0", "1.9", "1.10", "latest"]
    assert (os.readlink(top / "latest"), (top / "latest/a").read_text()) == ("1.10", "1")
    assert not (top / "1.10").is_symlink()
    assert "latest is production/shop/net/1.9" in home.run("deprecate", top / "1.10").stdout
    assert ((top / "latest/a").read_text(), (top / "1.10/a").read_text()) == ("2", "1")
    home.run("deprecate", "--undo", "production/shop/net/1.10")
    assert os.readlink(top / "latest") == "1.10"
    assert home.run("path", "production/shop/net").stdout == f"{top}/1.10\n"


def test_a_release_is_written_once_and_holds_its_lineage(home, mount, make_project):
    [data] = add_numbered(home, 1)
    home.register(make_project(model(COPY, inputs={"data": data})))
    ref = release(home, "models/m/v1", "1.0")["ref"]
    assert release(home, "models/m/v1", "1.0")["ref"] == ref
    other = add_files(home, "models/other")
    home.run("validate", other)
    assert "never changes" in home.refuses("promote", other, "shop/net", "1.0")
    home.run("deprecate", ref, "models/m/v1", data)
    for command in ("delete", "retire"):
        for held in (ref, "models/m/v1", data):
            assert "for good" in home.refuses(command, held)
    home.run("gc", "--min-age", "0")
    assert (mount / ref / "a").read_text() == "1"


def test_two_machines_cannot_take_one_release_number(home, make_home):
    refs = add_numbered(home, 2, "models/m")
    home.run("validate", refs[0])
    home.run("validate", refs[1])
    homes = [home, make_home(VERCD_STORE=str(home.store))]
    racers = [
        each.start(VERCD, "promote", ref, "a/b", "1.0", stderr=subprocess.STDOUT)
        for each, ref in zip(homes, refs, strict=True)
    ]
    statuses = [racer.wait(60) for racer in racers]
    assert sorted(statuses) == [0, 1]
    assert {each.show("production/a/b")["model"] for each in homes} == {refs[statuses.index(0)]}


def test_a_release_can_be_an_input(home, mount, make_project):
    release(home, add_numbered(home, 1, "models/m")[0], "2.1")
    home.register(
        make_project(spec({"metrics/x": {"run": COPY, "inputs": {"data": "production/shop/net"}}}))
    )
    assert home.show("metrics/x")["inputs"] == {"data": "production/shop/net/2.1"}
    assert (mount / "metrics/x/v1/a").read_text() == "1"
