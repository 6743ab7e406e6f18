"""Recipes with `each`: one run for each top-level entry of an input."""

import os
import shutil

import pytest
from building import files_holding, phases, serve_under, spec
from harness import DEADLINE, VERCD, eventually, snapshot, write_tree
from teamwork import entry_paths
from test_sandbox import NO_FUSE

COPY = 'cat "$VERCD_IN_LOGS/$VERCD_ITEM/text" > "$VERCD_OUT/copy"'
THREE = {f"{name}/text": name.upper() for name in "abc"}


class Logs:
    """A folder of logs, and datasets/d, which is made from each. Its runs note their items."""

    def __init__(self, folder, make_project):
        self.folder = folder / "logs"
        self.notes = folder / "runs"
        self.make_project = make_project
        self.project = None
        self.notes.touch()

    def register(self, home, run, files=None, *flags, env=None, **keys):
        write_tree(self.folder, files or {})
        self.folder.mkdir(exist_ok=True)
        recipe = {"run": f'echo "$VERCD_ITEM" >> {self.notes}; {run}', "each": "logs"} | keys
        recipe["inputs"] = {"logs": "sources/logs"} | keys.get("inputs", {})
        text = spec({"sources/logs": str(self.folder), "datasets/d": recipe})
        self.project = self.project or self.make_project(text)
        self.project.commit(text)
        home.register(self.project, *flags, env=env)

    def runs(self):
        return sorted(os.fsdecode(self.notes.read_bytes()).splitlines())

    def take_runs(self):
        runs = self.runs()
        self.notes.write_text("")
        return runs


@pytest.fixture
def logs(tmp_path, make_project):
    return Logs(tmp_path, make_project)


def built(home, ref="datasets/d"):
    home.run("build", ref)
    folder = home.folder / "exported"
    shutil.rmtree(folder, ignore_errors=True)
    home.run("export", ref, folder)
    return snapshot(folder)


def copies(**texts):
    return {name.encode(): {b"copy": (False, text.encode())} for name, text in texts.items()}


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
@pytest.mark.parametrize("wrapper", [[], NO_FUSE], ids=["mounted", "copied"])
def test_a_run_sees_its_entry_alone_and_other_inputs_whole(home, logs, tmp_path, wrapper, flags):
    serve_under(home, wrapper, *flags)
    home.add("sources/maps", write_tree(tmp_path / "maps", {"x": "X", "y": "Y"}))
    odd = os.fsdecode(b"-it's $HOME \xff")
    write_tree(logs.folder, {"a/text": "A", odd + "/text": "O", "plain": "P"})
    (logs.folder / "link").symlink_to("a")
    (logs.folder / "lost").symlink_to("nowhere")
    run = """cd "$VERCD_IN_LOGS"; ls -A > "$VERCD_OUT/seen"; cat "$VERCD_IN_MAPS"/* > "$VERCD_OUT/all"
        cat "./$VERCD_ITEM/text" || cat "./$VERCD_ITEM" || readlink "./$VERCD_ITEM" """
    logs.register(home, f'({run}) >> "$VERCD_OUT/read"', inputs={"maps": "sources/maps"})
    expected = {"a": b"A", odd: b"O", "plain": b"P", "link": b"A", "lost": b"nowhere\n"}
    assert built(home) == {
        os.fsencode(name): {
            b"seen": (False, os.fsencode(name) + b"\n"),
            b"all": (False, b"XY"),
            b"read": (False, text),
        }
        for name, text in expected.items()
    }


def test_without_fuse_only_the_entry_is_copied(home, logs):
    serve_under(home, NO_FUSE, "--no-sandbox")
    logs.register(home, 'ls "$(realpath "$VERCD_IN_LOGS"/*)/.." > "$VERCD_OUT/copy"', THREE)
    assert built(home) == copies(a="a\n", b="b\n", c="c\n")


def test_only_new_and_changed_entries_run_on_any_machine(make_home, shared_store, logs):
    one, two = make_home(**shared_store.env), make_home(**shared_store.env)
    logs.register(one, COPY, THREE)
    assert built(one) == copies(a="A", b="B", c="C")
    assert logs.take_runs() == ["a", "b", "c"]
    shutil.rmtree(logs.folder / "a")
    logs.register(two, COPY, {"b/text": "new", "d/text": "D"})
    assert built(two) == copies(b="new", c="C", d="D")
    assert logs.take_runs() == ["b", "d"]
    assert "3 items: 2 to run, 1 reused" in two.run("log", "datasets/d").stdout
    logs.register(one, COPY, {"a/text": "A"})
    assert built(one) == copies(a="A", b="new", c="C", d="D")
    assert logs.take_runs() == []


def test_every_item_runs_again_when_what_they_share_changes(home, logs, tmp_path):
    def runs_after(*flags, maps="1", **keys):
        home.add("sources/maps", write_tree(tmp_path / "maps", {"x": maps}))
        logs.register(home, COPY, {"a/text": "A"}, *flags, inputs={"maps": "sources/maps"}, **keys)
        home.run("build", "datasets/d")
        return logs.take_runs()

    assert runs_after() == ["a"]
    assert runs_after(timeout="1h") == []
    assert runs_after(maps="2") == runs_after(params={"p": 1}) == runs_after("--fresh") == ["a"]


def test_gc_keeps_the_runs_that_a_version_holds_and_others_run_again(home, logs):
    logs.register(home, COPY, THREE)
    home.run("build", "datasets/d")
    shutil.rmtree(logs.folder / "a")
    logs.register(home, COPY)
    home.run("build", "datasets/d")
    home.run("delete", "datasets/d/v1")
    home.run("gc", "--min-age", "0")
    logs.take_runs()
    logs.register(home, COPY, {"a/text": "A", "d/text": "D"})
    assert built(home) == copies(a="A", b="B", c="C", d="D")
    assert logs.take_runs() == ["a", "d"]


def test_a_whole_run_and_runs_by_item_share_no_result(home, make_project):
    recipe = {"run": 'touch "$VERCD_OUT/f"', "inputs": {"logs": "sources/logs"}}
    recipes = {
        "sources/logs": "logs",
        "datasets/w": recipe,
        "datasets/d": recipe | {"each": "logs"},
    }
    home.register(make_project(spec(recipes), {"logs/a": "A"}))
    assert built(home, "datasets/w") == {b"f": (False, b"")}
    assert built(home) == {b"a": {b"f": (False, b"")}}


def test_an_empty_input_gives_an_empty_version(home, logs):
    logs.register(home, "false")
    assert built(home) == {}


def test_a_failed_item_is_named_with_its_log_and_finished_runs_are_kept(make_home, logs, tmp_path):
    one = make_home(VERCD_JOBS="1")
    run = (
        f'test $VERCD_ITEM != b -o -e {tmp_path}/mended || {{ echo "bad frame"; exit 3; }}; {COPY}'
    )
    logs.register(one, run, THREE, retries=1)
    said = one.refuses("build", "datasets/d")
    assert "item 'b': its command exited with status 3" in said and "[b] bad frame" in said
    assert logs.take_runs() == ["a", "b", "b"]
    (tmp_path / "mended").touch()
    two = make_home(VERCD_STORE=str(one.store), VERCD_TRUST_STORE="true")
    assert built(two) == copies(a="A", b="B", c="C")
    assert logs.take_runs() == ["b", "c"]


@pytest.mark.parametrize("command", [["abort", "datasets/d"], ["stop"]])
def test_an_abort_or_a_stop_loses_no_finished_run(make_home, logs, gate, command):
    home = make_home(VERCD_JOBS="1")
    logs.register(home, f"if test $VERCD_ITEM = c; then {gate.hold}; fi; {COPY}", THREE)
    home.run("build", "--detach", "datasets/d")
    gate.await_runs()
    home.run(*command)
    gate.open()
    assert built(home) == copies(a="A", b="B", c="C")
    assert logs.runs() == ["a", "b", "c", "c"]


def test_runs_that_could_not_be_stored_are_published_by_the_next_build(make_home, logs, gate):
    home = make_home(VERCD_JOBS="1", VERCD_CLAIM_TIMEOUT="1")
    logs.register(home, f"{COPY}; if test $VERCD_ITEM = c; then {gate.hold}; fi", THREE)
    build = home.start(VERCD, "build", "datasets/d")
    gate.await_runs()
    away = home.store.rename(home.folder / "away")
    gate.open()
    assert build.wait(DEADLINE) == 1
    shutil.rmtree(home.store, ignore_errors=True)
    away.rename(home.store)
    assert built(home) == copies(a="A", b="B", c="C")
    assert logs.runs() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "resources, at_once", [({}, 2), ({"cpus": len(os.sched_getaffinity(0))}, 1)]
)
def test_runs_go_in_parallel_within_jobs_and_resources(make_home, logs, gate, resources, at_once):
    home = make_home(VERCD_JOBS="2")
    busy = gate.folder / "busy"
    busy.mkdir()
    run = f"""touch {busy}/$VERCD_ITEM; {gate.hold}; sleep 0.1
        ls {busy} | wc -l > "$VERCD_OUT/copy"; rm {busy}/$VERCD_ITEM"""
    logs.register(home, run, THREE, resources=resources)
    home.run("build", "--detach", "datasets/d")
    gate.await_runs(at_once)
    assert home.status()["builds"][0]["detail"] == "0 of 3 items run"
    gate.open()
    assert max(int(item[b"copy"][1]) for item in built(home).values()) <= at_once


def test_two_such_builds_finish_with_one_job(make_home, make_project, gate):
    home = make_home(VERCD_JOBS="1")
    recipes = {"sources/logs": "logs"} | {
        f"datasets/{name}": {
            "run": f"{gate.hold}; {COPY} # {name}",
            "inputs": {"logs": "sources/logs"},
            "each": "logs",
        }
        for name in "de"
    }
    home.register(make_project(spec(recipes), {f"logs/{k}": v for k, v in THREE.items()}))
    home.run("build", "--detach", "datasets/d", "datasets/e")
    eventually(lambda: sorted(phases(home).values()) == ["building", "queued"])
    gate.open()
    assert built(home) == built(home, "datasets/e") == copies(a="A", b="B", c="C")


def test_many_items_make_few_entries_in_the_log(make_home, logs):
    home = make_home(VERCD_NO_SANDBOX="true")
    texts = {f"n{number}": str(number % 50) for number in range(300)}
    run = 'echo -n "$(< "$VERCD_IN_LOGS/$VERCD_ITEM")" > "$VERCD_OUT/copy"'
    logs.register(home, run, texts)
    before = len(entry_paths(home.store))
    assert built(home) == copies(**texts)
    assert len(entry_paths(home.store)) - before < 30


def test_outputs_are_required_of_each_run_even_a_reused_one(home, logs):
    logs.register(home, 'touch "$VERCD_OUT/$VERCD_ITEM"', {"a": "A", "b": "B"})
    home.run("build", "datasets/d")
    for more in ({}, {"a": "other"}):
        logs.register(home, 'touch "$VERCD_OUT/$VERCD_ITEM"', more, outputs=["a"])
        said = home.refuses("build", "datasets/d")
        assert "item 'b'" in said and "left no 'a'" in said


def test_a_link_in_the_output_reaches_the_item_and_no_other(home, logs):
    write_tree(logs.folder, {"a/text": "A", "b/text": "B"})
    (logs.folder / "a/other").symlink_to("../b/text")
    run = 'cd "$VERCD_OUT"; ln -s "$VERCD_IN_LOGS" all; ln -s "$VERCD_IN_LOGS/$VERCD_ITEM/text" one'
    logs.register(home, run)
    a = {b"text": (False, b"A"), b"other": ("link", b"../b/text")}
    assert built(home)[b"a"] == {b"all": {b"a": a}, b"one": (False, b"A")}
    logs.register(home, 'ln -s "$VERCD_IN_LOGS/b/text" "$VERCD_OUT/one"')
    assert "the input 'logs' has no b/text" in home.refuses("build", "datasets/d")


def test_each_item_has_its_own_checkpoints_and_masked_lines(home, logs):
    run = """ls "$VERCD_STATE" > "$VERCD_OUT/copy"; printf 'key %s' "$KEY"
        test -e "$VERCD_STATE/$VERCD_ITEM" || { touch "$VERCD_STATE/$VERCD_ITEM"; false; }"""
    logs.register(home, run, THREE, env={"KEY": "s3\ncr\net"}, pass_env=["KEY"], retries=1)
    assert built(home) == copies(a="a\n", b="b\n", c="c\n")
    log = home.run("log", "datasets/d").stdout
    assert [log.count(f"[{name}] key ***\n") for name in "abc"] == [2, 2, 2]
    assert not files_holding(home.store, "key s3")
