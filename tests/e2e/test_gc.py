"""Collection frees what nothing needs, and never anything else."""

import itertools
import os
import re
import threading
import time

import pytest
from building import model
from faulty import BYTES, Remote, new_tree, random_files
from harness import VERCD, write_tree
from servers.relay import LISTING, small_pages
from teamwork import S3, add_files, logged_ops, read_all

KEPT = random_files(5, 70_000)
DROPPED = random_files(30, 50_000)


def stored_bytes(store):
    return sum(map(len, read_all(store / "objects").values()))


def read_afresh(make_home, ref, **env):
    """What a machine with nothing cached gets."""
    other = make_home(**env)
    other.run("verify")
    other.run("export", ref, other.folder / "copy")
    return read_all(other.folder / "copy")


def hold(remote, method, match, skip=0, most=None):
    """Keeps requests, from the one after skip, from the server until the event is set.

    Retries are held too, unless `most` limits how many are. The event `held` says that the first has come.
    """
    held, go, numbers = threading.Event(), threading.Event(), itertools.count()

    def action(exchange):
        if next(numbers) >= skip:
            held.set()
            go.wait(60)
        return exchange.forward()

    remote.add(action, method, match, times=most and skip + most)
    return held, go


def finish(home, process):
    """On a slow machine a command may have been held past its deadline, and is then repeated."""
    said = process.communicate(timeout=60)[1]
    if process.returncode != 0:
        assert re.search("no answer in time|may or may not", said, re.IGNORECASE), said
        home.run(*process.args[1:])


def test_gc_frees_deleted_versions_and_repacks_what_is_shared(make_home, shared_store):
    home = make_home(**shared_store.env)
    first, second = add_files(home, files=KEPT | DROPPED), add_files(home, files=KEPT)
    assert home.json("gc")["freed"] == 0
    home.run("delete", first)
    planned = home.json("gc", "--dry-run")
    assert home.json("gc", "--dry-run") == planned
    done = home.json("gc")
    assert done["repacked"]["objects"] == 1
    assert 1_500_000 < done["freed"] < 1_510_000
    assert abs(done["freed"] - planned["freed"]) < 2_000
    assert done["kept"]["bytes"] < 355_000
    assert home.json("gc", "--min-age", "0")["freed"] == 0
    assert read_afresh(make_home, second, **shared_store.env) == KEPT


def test_readers_carry_on_across_a_repack(make_home, shared_store):
    home, reader = make_home(**shared_store.env), make_home(**shared_store.env)
    large = random_files(1, 3_000_000) | {f"many/{i}{'x' * 200}": b"%d" % i for i in range(700)}
    first = add_files(home, files=large | random_files(1, 8_000_000))
    second = add_files(home, files=large)
    folder = reader.mount() / second
    name = next(iter(large))
    with open(folder / name, "rb", buffering=0) as file:
        start = file.read(1000)
        home.run("delete", first)
        assert home.json("gc")["repacked"]["objects"] >= 1
        reader.run("evict", "--all")
        assert start + file.readall() == large[name]
    assert read_all(folder) == large


def test_an_upload_that_may_be_under_way_is_spared_until_it_is_old(home):
    add_files(home)
    orphan, draft, beat = f"objects/ab/{'ab' * 16}", "objects/ab/.vercd-tmp-1", f"claims/{'1' * 32}"
    write_tree(home.store, dict.fromkeys([orphan, draft, beat, "objects/notes.txt"], "x" * 100))
    before = read_all(home.store)
    assert home.json("gc")["spared"] == {"objects": 1, "bytes": 100}
    assert read_all(home.store) == before
    for name in (orphan, draft, beat, "objects/notes.txt"):
        os.utime(home.store / name, (0, time.time() - 2 * 86400))
    assert home.json("gc")["freed"] == 200
    assert set(before) - set(read_all(home.store)) == {orphan, draft, beat}


def test_gc_keeps_records_logs_and_code_of_what_lives(home, mount, make_project, gate):
    run = f'{gate.count}; echo said; head -c 100000 /dev/urandom > "$VERCD_OUT/w"'
    project = make_project(model(run, code=["a.py"]), {"a.py": "code"})
    home.register(project)
    home.run("build", "models/m")
    project.commit(model(run, code=["a.py"], description="again"))
    home.register(project)
    weights = (mount / "models/m/v2/w").read_bytes()
    home.run("annotate", "models/m/v2", "a=b")
    home.run("delete", "models/m/v1")
    home.run("gc", "--min-age", "0")
    home.run("verify")
    assert home.run("log", "models/m/v2").stdout == "said\n"
    # The result lives as long as any version that took it.
    project.commit(model(run, code=["a.py"], description="and again"))
    home.register(project)
    assert ((mount / "models/m/v3/w").read_bytes(), gate.runs) == (weights, 1)
    home.run("retire", "models/m/v2", "models/m/v3")
    home.run("gc")
    assert stored_bytes(home.store) < 10_000
    assert (mount / "meta/models/m/v2/code/a.py").read_text() == "code"
    assert home.show("models/m/v2")["annotations"]["values"] == {"a": "b"}


def test_a_deleted_and_collected_recipe_builds_once_more(home, mount, make_project, gate):
    project = make_project(model(f'{gate.count}; echo same > "$VERCD_OUT/w"', params={"p": 1}))
    for flags, numbers in (([], (1, 2)), (["--set", "models/m:p=2"], (3, 4))):
        for number in numbers:
            assert home.register(project, *flags) == [f"models/m/v{number}"]
            readers = [home.start("cat", mount / f"models/m/v{number}/w") for _ in range(4)]
            assert [reader.communicate(timeout=60)[0] for reader in readers] == ["same\n"] * 4
            assert gate.runs == number
            home.run("delete", f"models/m/v{number}")
            home.run("gc", "--min-age", "0")
            assert stored_bytes(home.store) == 0


def test_an_unreadable_manifest_stops_gc_before_it_deletes(home):
    home.run("delete", add_files(home, "datasets/dead", DROPPED))
    ref = add_files(home, files=KEPT)
    manifest = [op["manifest"]["object"] for op in logged_ops(home.store) if op["op"] == "tree"][-1]
    home.run("stop")
    (home.store / "objects" / manifest[:2] / manifest).write_bytes(b"other")
    before = read_all(home.store)
    said = home.refuses("gc", "--min-age", "0")
    assert "nothing was removed" in said and ref in said
    assert read_all(home.store) == before


@pytest.mark.parametrize("fault", ["page", "manifest"])
def test_a_failed_read_stops_gc_before_it_deletes(make_home, remote, fault):
    writer, home = make_home(**remote.settings), make_home(**remote.settings)
    writer.run("delete", add_files(writer, "datasets/dead", DROPPED))
    add_files(writer, files=KEPT)
    home.run("ls")
    later_page = "continuation-token" if remote.is_s3 else "objects/[0-9a-f].*op=LISTSTATUS"
    rule = remote.add(
        remote.error(403), "GET", later_page if fault == "page" else "/objects/../[0-9a-f]{32}"
    )
    remote.add(small_pages(2), "GET", LISTING)
    removals = remote.add(lambda exchange: exchange.forward(), "DELETE", "/objects/")
    assert "nothing was removed" in home.refuses("gc", "--min-age", "0")
    assert (rule.hits > 0, removals.hits) == (True, 0)
    remote.clear()
    assert home.json("gc")["freed"] > 1_500_000


@pytest.mark.parametrize("shares", ["the whole tree", "some files"])
@pytest.mark.parametrize("first", ["gc", "publisher"])
def test_gc_and_a_publisher_that_shares_its_bytes_leave_a_whole_version(
    make_home, remote, first, shares
):
    with Remote(remote.server) as second_way:
        url = remote.store.replace(remote.url(""), second_way.url(""))
        collector, writer = (
            make_home(**remote.settings),
            make_home(**second_way.env, VERCD_STORE=url),
        )
        add_files(collector, "datasets/first")
        old = add_files(writer, files=KEPT)
        files = KEPT if shares == "the whole tree" else KEPT | {"new": b"new"}
        add = (
            VERCD,
            "add",
            "datasets/e" if files == KEPT else "datasets/d",
            new_tree(writer, files),
        )
        if first == "gc":
            # The writer has chosen to refer to the old bytes, and is about to commit.
            held, go = hold(second_way, "PUT", second_way.naming("log"))
            late = writer.start(*add)
            assert held.wait(60)
            collector.run("delete", old)
            assert collector.json("gc", "--min-age", "0")["freed"] > 350_000
        else:
            # gc has marked, and is about to commit.
            collector.run("delete", old)
            held, go = hold(remote, "PUT", remote.naming("log"))
            late = collector.start(VERCD, "gc", "--min-age", "0")
            assert held.wait(60)
            writer.run(*add[1:])
        go.set()
        finish(writer if first == "gc" else collector, late)
        assert read_afresh(make_home, add[2], **remote.settings) == files


def test_a_build_whose_upload_is_collected_uploads_again(make_home, remote, make_project, gate):
    with Remote(remote.server) as second_way:
        url = remote.store.replace(remote.url(""), second_way.url(""))
        collector, builder = (
            make_home(**remote.settings),
            make_home(**second_way.env, VERCD_STORE=url),
        )
        builder.register(make_project(model(f'{gate.count}; echo made > "$VERCD_OUT/w"')))
        held, go = hold(second_way, "PUT", second_way.naming("log"), skip=1)
        build = builder.start(VERCD, "build", "models/m")
        assert held.wait(60)
        assert collector.json("gc", "--min-age", "0")["removed"]["objects"] == 2
        go.set()
        assert (build.wait(60), gate.runs) == (0, 1)
        assert read_afresh(make_home, "models/m", **remote.settings) == {"w": b"made\n"}


@pytest.mark.parametrize(
    ("command", "method", "skip"), [("gc", "PUT", 1), ("replicate", "GET", 2), ("pin", "GET", 2)]
)
@pytest.mark.parametrize("remote", [S3], indirect=True)
def test_work_that_a_repack_overtakes_carries_on(make_home, remote, command, method, skip):
    home, other = make_home(**remote.settings), make_home(**remote.settings)
    first, second = add_files(home, files=KEPT | DROPPED), add_files(home, files=KEPT)
    home.run("delete", first)
    replica = other.folder / "replica"
    operands = {"gc": [], "replicate": [second, replica], "pin": [second]}[command]
    match = remote.naming("objects") if method == "PUT" else BYTES
    held, go = hold(remote, method, match, skip, most=1)
    slow = other.start(VERCD, command, *operands)
    assert held.wait(60)
    assert home.json("gc", "--min-age", "0")["repacked"]["objects"] == 1
    go.set()
    finish(other, slow)
    where = {"VERCD_STORE": str(replica)} if command == "replicate" else remote.settings
    assert read_afresh(make_home, second, **where) == KEPT


def test_gc_leaves_a_replica_usable(home, make_home, tmp_path):
    first, second = add_files(home, files=KEPT | DROPPED), add_files(home, files=KEPT)
    home.run("replicate", second, tmp_path / "replica")
    home.run("annotate", second, "a=b")
    home.run("delete", first)
    assert home.json("gc")["repacked"]["objects"] == 0
    home.run("replicate", add_files(home, "datasets/e"), tmp_path / "replica")
    env = {"VERCD_STORE": str(tmp_path / "replica")}
    assert read_afresh(make_home, second, **env) == KEPT
    assert "read-only" in make_home(**env).refuses("gc")
