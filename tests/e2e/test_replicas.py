"""Replicas: read-only copies that serve when the store does not."""

import errno
import os
import shutil

import pytest
from harness import fails_with
from servers.relay import Relay, s3_error
from teamwork import (
    FILES,
    HDFS,
    MODEL,
    S3,
    add_files,
    append_entry,
    entry_paths,
    locations,
    new_place,
    read_all,
    refusals,
)

KINDS = ("folder", "minio", "hdfs")
CHAIN = """
sources:
  raw: data
models:
  m:
    run: echo trained; cp "$VERCD_IN_RAW/words" "$VERCD_OUT"
    code: [note]
    inputs: {raw: sources/raw}
"""


def pair(*kinds):
    marks = pytest.mark.hdfs if "hdfs" in kinds else pytest.mark.s3 if "minio" in kinds else ()
    return pytest.param(*kinds, marks=marks)


@pytest.fixture
def replica(tmp_path):
    return tmp_path / "replica"


def largest_object(store):
    return max((path for path in store.rglob("*") if path.is_file()), key=os.path.getsize)


@pytest.mark.parametrize("origin, target", [pair(a, b) for a in KINDS for b in KINDS])
def test_replica_is_recorded_and_can_be_mounted(request, make_home, origin, target):
    main, copy = new_place(request, origin), new_place(request, target)
    home = make_home(**(main.env | copy.env), VERCD_STORE=main.url)
    ref = add_files(home)
    assert home.json("replicate", ref, copy.url)["copied"] > 0
    assert locations(home, ref) == {("store", main.url), ("replica", copy.url)}
    assert home.json("replicate", ref, copy.url)["copied"] == 0
    assert read_all(make_home(**copy.env, VERCD_STORE=copy.url).mount() / ref) == FILES


def test_replica_describes_the_version_and_its_inputs(home, make_home, make_project, replica):
    home.register(make_project(CHAIN, {"data/words": "w", "note": "n"}), "--build")
    home.run("replicate", "models/m", replica)
    shutil.rmtree(home.store)
    reader = make_home(VERCD_STORE=str(replica))
    assert (reader.mount() / "meta/models/m/v1/code/note").read_text() == "n"
    assert "trained" in reader.run("log", "models/m").stdout
    assert "recipe" in reader.show("sources/raw")


def test_replica_is_read_only(home, make_home, make_project, replica):
    home.register(make_project(MODEL.format(first="true")))
    home.run("replicate", add_files(home), replica)
    before = read_all(replica)
    reader = make_home(VERCD_STORE=str(replica))
    assert "read-only" in reader.refuses("add", "datasets/e", replica.parent / "project1")
    assert "read-only" in reader.refuses("build", "models/m", "--yes")
    assert read_all(replica) == before


def test_build_that_a_replica_saw_begin_is_not_waited_for(
    home, make_home, make_project, gate, replica
):
    # Registered together, their recipes are in one object, which the replica gets.
    recipes = MODEL.format(first=gate.hold) + "sources:\n  s: data\n"
    home.register(make_project(recipes, {"data/file": "x"}))
    home.run("build", "models/m", "--detach")
    gate.await_runs()
    home.run("replicate", "sources/s", replica)
    reader = make_home(VERCD_STORE=str(replica), VERCD_CLAIM_TIMEOUT="3600")
    assert "is a replica" in reader.refuses("build", "models/m", "--yes")


def test_version_that_was_not_replicated_is_an_error_not_an_empty_folder(home, make_home, replica):
    left = add_files(home, "datasets/left", {"file": b"left"})
    home.run("replicate", add_files(home), replica)
    reader = make_home(VERCD_STORE=str(replica))
    with fails_with(errno.EIO):
        os.listdir(reader.mount() / left)
    assert "vercd replicate" in refusals(reader)


@pytest.mark.parametrize("kind", [S3, HDFS])
def test_replica_serves_reads_when_the_store_is_down(request, make_home, kind, replica):
    with Relay(request.getfixturevalue(kind)) as relay:
        writer, reader = (make_home(**relay.env, VERCD_STORE=relay.url("down")) for _ in range(2))
        ref = add_files(writer)
        writer.run("replicate", ref, replica)
        mount = reader.mount()
    assert read_all(mount / ref) == FILES


def test_replica_serves_reads_when_an_object_is_damaged(home, replica):
    ref = add_files(home)
    home.run("replicate", ref, replica)
    pack = largest_object(home.store)
    size = pack.stat().st_size
    pack.unlink()
    pack.write_bytes(bytes(size))
    assert read_all(home.mount() / ref) == FILES


@pytest.mark.parametrize("kind", [S3, HDFS])
def test_replica_keeps_pinned_objects(request, make_home, kind, replica):
    source = new_place(request, kind)
    home = make_home(**source.env)
    ref = home.add("sources/s", source.fill(FILES))
    home.run("replicate", ref, replica)
    source.fill({"a.txt": b"ALPHA\n"})
    assert read_all(home.mount() / ref) == FILES
    assert read_all(make_home(**source.env, VERCD_STORE=str(replica)).mount() / ref) == FILES


@pytest.mark.s3
def test_interrupted_replication_is_not_recorded_and_resumes(make_home, minio):
    with Relay(minio) as relay:
        home, url = make_home(**relay.env), relay.url("resumed")
        ref = add_files(home)
        relay.add(s3_error(403, "AccessDenied"), "PUT", "/log/")
        home.refuses("replicate", ref, url)
        assert ("replica", url) not in locations(home, ref)
        relay.clear()
        assert home.json("replicate", ref, url)["copied"] == 0
    assert read_all(make_home(**minio.env, VERCD_STORE=url).mount() / ref) == FILES


def test_object_that_is_cut_short_does_not_replace_its_copy(home, replica):
    ref = add_files(home, files={"big": os.urandom(300_000)})
    home.run("replicate", ref, replica)
    pack, whole = largest_object(home.store), largest_object(replica).read_bytes()
    pack.unlink()
    pack.write_bytes(whole[: 65536 + 12])
    assert "cut short" in home.refuses("replicate", ref, replica)
    assert largest_object(replica).read_bytes() == whole


def test_other_stores_and_the_store_itself_are_no_place_for_a_replica(home, make_home):
    ref, stranger = add_files(home), make_home()
    stranger.run("init")
    assert "name a new place" in home.refuses("replicate", ref, stranger.store)
    assert "vercd's own" in home.refuses("replicate", ref, home.store)


def test_replica_of_a_history_that_was_given_up_is_not_added_to(home, replica):
    ref = add_files(home)
    for _ in range(4):
        home.run("replicate", ref, replica)
    for path in entry_paths(home.store)[1:] + entry_paths(replica)[1:3]:
        path.unlink()
    home.run("init", "--rejoin")
    assert "replicate to a new place" in home.refuses("replicate", ref, replica)


def test_unbuilt_version_is_not_replicated(home, make_project, replica):
    home.register(make_project(MODEL.format(first="true")))
    assert "vercd build models/m/v1" in home.refuses("replicate", "models/m", replica)
    assert not replica.exists()


def test_cluster_named_only_by_the_log_is_not_contacted(home):
    ref = add_files(home)
    with Relay() as cluster:
        url = f"webhdfs://{cluster.address}/replica"
        append_entry(
            home.store, [{"op": "location", "version": ref, "type": "replica", "url": url}]
        )
        assert ("replica", url) in locations(home, ref)
        largest_object(home.store).unlink()
        with fails_with(errno.EIO):
            (home.mount() / ref / "deep/er/b c.bin").read_bytes()
        assert cluster.connections == 0


@pytest.mark.s3
def test_large_pinned_object_is_copied_replicated_and_exported(request, make_home):
    source, copy, export = (new_place(request, "minio") for _ in range(3))
    files = {"big": os.urandom((17 << 20) + 5)}
    home = make_home(**source.env)
    ref = home.add("sources/s", source.fill(files))
    copied = home.add("sources/copied", source.url, "--copy")
    home.run("replicate", ref, copy.url)
    source.server.delete(f"{source.url}/big")
    make_home(**copy.env, VERCD_STORE=copy.url).run("export", ref, export.url)
    assert export.contents() == read_all(home.mount() / copied) == files


def test_replica_serves_a_daemon_that_starts_while_the_store_is_gone(home, replica, tmp_path):
    ref = add_files(home)
    home.run("replicate", ref, replica)
    home.run("stop")
    home.store.rename(tmp_path / "away")
    assert read_all(home.mount() / ref) == FILES


def test_mounted_replica_follows_later_replications(home, make_home, replica):
    home.run("replicate", add_files(home), replica)
    later = add_files(home, files={"file": b"later"})
    home.run("replicate", "datasets/d/v1", replica)
    mount = make_home(VERCD_STORE=str(replica)).mount()
    with fails_with(errno.EIO):
        os.listdir(mount / later)
    home.run("replicate", later, replica)
    assert read_all(mount / later) == {"file": b"later"}
