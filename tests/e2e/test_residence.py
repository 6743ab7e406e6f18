"""prefetch, pin, unpin and evict."""

import os
import uuid

import pytest
from harness import eventually
from servers.relay import Relay
from teamwork import FILES, HDFS, S3, add_files, read_all

MIB = 1 << 20


@pytest.fixture(params=[S3, HDFS])
def relay(request):
    with Relay(request.getfixturevalue(request.param)) as relay:
        yield relay


@pytest.fixture
def store(relay):
    return relay.env | {"VERCD_STORE": relay.url(uuid.uuid4().hex)}


@pytest.fixture
def writer(make_home, store):
    return make_home(**store)


@pytest.fixture
def reader(make_home, store):
    return make_home(**store, VERCD_CACHE_SIZE="16M")


def test_prefetched_version_is_read_without_the_store(writer, reader, relay):
    ref = add_files(writer)
    mount = reader.mount()
    reader.run("prefetch", ref)
    relay.stop()
    assert read_all(mount / ref) == FILES


def test_status_shows_the_caches_use_and_hit_rate(writer, reader):
    ref = add_files(writer)
    reader.run("prefetch", ref)
    before = reader.status()["cache"]
    read_all(reader.mount() / ref)
    after = reader.status()["cache"]
    assert after["used"] >= 200_000 and after["bytes_fetched"] == before["bytes_fetched"]
    assert after["hit_rate"] > before["hit_rate"]
    assert "hit rate" in reader.run("status").stdout


def test_pin_outlasts_pressure_eviction_and_a_restart(writer, reader, relay):
    ref = add_files(writer)
    flood = add_files(writer, "datasets/flood", {"big": os.urandom(24 * MIB)})
    reader.run("pin", ref)
    reader.run("stop")
    assert len((reader.mount() / flood / "big").read_bytes()) == 24 * MIB
    assert "raise --cache-size" in reader.refuses("pin", flood)
    assert f"vercd unpin {ref}" in reader.refuses("evict", ref)
    reader.run("evict", "--all")
    assert reader.status()["cache"]["pins"] == [ref]
    relay.stop()
    assert read_all(reader.mountpoint / ref) == FILES


@pytest.mark.parametrize("relay", [S3], indirect=True)
def test_pin_follows_its_version_when_gc_repacks(writer, reader, relay):
    first = add_files(writer, files=FILES | {"dead": os.urandom(2 * MIB)})
    ref = add_files(writer)
    reader.run("pin", ref)
    # What is fetched later must not share a file of the cache with the pinned bytes.
    reader.run("prefetch", first)
    writer.run("delete", first)
    assert writer.json("gc")["repacked"]["objects"] == 1
    reader.run("ls")

    def is_pinned_anew():
        reader.run("evict", "--all")
        before = reader.status()["cache"]["bytes_fetched"]
        reader.run("prefetch", ref)
        return reader.status()["cache"]["bytes_fetched"] == before

    eventually(is_pinned_anew)
    reader.run("stop")
    mount = reader.mount()
    reader.run("evict", "--all")
    relay.stop()
    assert read_all(mount / ref) == FILES


def test_unpinned_version_can_be_evicted_and_read_again(writer, reader):
    ref = add_files(writer)
    reader.run("pin", ref)
    reader.run("unpin", "datasets/d")
    assert "is not pinned" in reader.refuses("unpin", ref)
    assert reader.json("evict", ref)["versions"][0]["bytes"] >= 200_000
    assert reader.status()["cache"]["used"] < 100_000
    assert read_all(reader.mount() / ref) == FILES


def test_pin_of_a_version_that_a_restore_took_away_can_be_dropped(writer, reader, relay, store):
    ref = add_files(writer)
    reader.run("pin", ref)
    url = relay.server.url(store["VERCD_STORE"].rpartition("/")[2])
    relay.server.delete(f"{url}/log/000000/000000000001.json")
    reader.run("init", "--rejoin")
    reader.run("unpin", ref)
    assert reader.status()["cache"]["pins"] == []


def test_same_commands_succeed_on_a_local_store_and_copy_nothing(home):
    ref = add_files(home)
    assert "local store" in home.run("pin", ref).stdout
    for command in ("unpin", "prefetch", "evict"):
        home.run(command, ref)
    assert home.status()["cache"]["used"] == 0
