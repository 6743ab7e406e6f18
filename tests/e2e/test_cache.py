"""The cache: what it fetches, what it keeps, and what it serves when the store is down."""

import errno
import os
import random
import shutil
import time
import uuid

import pytest
from harness import eventually, fails_with, run, snapshot, write_tree
from servers.minio import Minio
from servers.relay import Relay, hang

MIB = 1 << 20


def random_files(count, size):
    generator = random.Random(size)
    return {f"{i // 100}/{i:05}": generator.randbytes(size) for i in range(count)}


def disk_use(home):
    return sum(p.stat().st_blocks * 512 for p in (home.folder / "cache/blocks").iterdir())


def fetches(relay):
    return sum("/objects/" in line for line in relay.log)


def read_shuffled(folder, files):
    for name in random.Random(0).sample(list(files), len(files)):
        assert (folder / name).read_bytes() == files[name]


@pytest.fixture
def relay(minio):
    with Relay(minio) as relay:
        yield relay


@pytest.fixture
def cold(make_home, minio, relay, tmp_path):
    """cold(files) gives a home that has read nothing, and the mounted version with those files."""

    def make(files, *flags):
        url = minio.url(uuid.uuid4().hex)
        writer = make_home(**minio.env, VERCD_STORE=url)
        ref = writer.add("datasets/data", write_tree(tmp_path / "data", files))
        writer.run("stop")
        reader = make_home(**relay.env, VERCD_STORE=url)
        folder = reader.mount(*flags) / ref
        relay.reset_counts()
        return reader, folder

    return make


def remount(home):
    home.run("stop")
    home.mount()


@pytest.mark.parametrize("lost", [["index"], ["cache"], ["index", "cache"]], ids="+".join)
def test_deleting_the_index_or_the_cache_loses_nothing(
    make_home, shared_store, make_project, gate, lost
):
    recipes = f"""
    datasets:
      built: {{run: '{gate.count}; echo made; seq 50000 > "$VERCD_OUT/numbers"'}}
      unbuilt: {{run: 'echo later > "$VERCD_OUT/file"'}}
    """
    home = make_home(**shared_store.env)
    mount = home.mount()
    home.register(make_project(recipes))
    before = snapshot(mount / "datasets/built/v1"), home.json("ls"), home.show("datasets/built")
    home.run("stop")
    for name in lost:
        shutil.rmtree(home.folder / name)
    home.mount()
    after = snapshot(mount / "datasets/built/v1"), home.json("ls"), home.show("datasets/built")
    assert (after, gate.runs) == (before, 1)
    assert home.run("log", "datasets/built").stdout == "made\n"
    assert (mount / "datasets/unbuilt/v1/file").read_text() == "later\n"


def test_a_local_store_is_read_in_place(home, mount, tmp_path):
    files = random_files(20, 100_000)
    read_shuffled(mount / home.add("datasets/data", write_tree(tmp_path / "data", files)), files)
    assert disk_use(home) == 0


@pytest.mark.s3
def test_with_the_store_stopped_what_was_read_is_served_and_the_rest_is_eio(make_home, tmp_path):
    files = random_files(3, 300_000)
    with Minio(tmp_path / "minio") as server:
        env = server.env | {"VERCD_STORE": server.url("store")}
        writer = make_home(**env)
        writer.add("datasets/data", write_tree(tmp_path / "data", files))
        writer.add("datasets/other", write_tree(tmp_path / "other", {"file": "other"}))
        reader = make_home(**env)
        mount = reader.mount()
        assert (mount / "datasets/data/v1/0/00000").read_bytes() == files["0/00000"]
        reader.run("stop")
        server.stop()

        reader.mount()
        assert (mount / "datasets/data/latest/0/00000").read_bytes() == files["0/00000"]
        assert sorted(os.listdir(mount / "datasets")) == ["data", "other"]
        assert reader.state("datasets/other") == "built"
        for path in ["data/v1/0/00002", "other/v1/file", "other/v1/absent", "other/v2", "unknown"]:
            started = time.monotonic()
            with fails_with(errno.EIO):
                (mount / "datasets" / path).read_bytes()
            assert time.monotonic() - started < 30
        with fails_with(errno.EIO):
            os.listdir(mount / "datasets/other/v1")

        server.start()
        eventually(lambda: "store_error" not in reader.status())
        assert (mount / "datasets/data/v1/0/00002").read_bytes() == files["0/00002"]
        assert os.listdir(mount / "datasets/other/v1") == ["file"]


@pytest.mark.s3
def test_a_store_that_never_answers_gives_eio_and_holds_up_no_other_name(cold, relay):
    files = random_files(2, 300_000)
    home, folder = cold(files)
    (folder / "0/00000").read_bytes()
    remount(home)
    rule = relay.add(hang())
    stuck = [home.start("cat", path) for path in (folder / "0/00001", folder.parent / "v2/file")]
    eventually(lambda: rule.hits >= 2)
    assert (folder.parent / "latest/0/00000").read_bytes() == files["0/00000"]
    assert [reader.poll() for reader in stuck] == [None, None]
    for reader in stuck:
        assert "Input/output error" in reader.communicate(timeout=30)[1]


@pytest.mark.s3
def test_the_cache_survives_a_restart(cold, relay):
    files = random_files(300, 5000)
    home, folder = cold(files)
    read_shuffled(folder, files)
    remount(home)
    relay.reset_counts()
    read_shuffled(folder, files)
    assert fetches(relay) == 0


@pytest.mark.s3
@pytest.mark.parametrize("harm", ["flipped", "truncated", "deleted"])
def test_harm_to_the_cache_never_reaches_a_reader(cold, harm):
    files = random_files(100, 20_000)
    home, folder = cold(files)
    read_shuffled(folder, files)
    home.run("unmount")
    for segment in (home.folder / "cache/blocks").iterdir():
        data = bytearray(segment.read_bytes())
        data[::1000] = bytes(byte ^ 1 for byte in data[::1000])
        segment.write_bytes(data if harm == "flipped" else data[:1000])
        if harm == "deleted":
            segment.unlink()
    home.mount()
    read_shuffled(folder, files)


@pytest.mark.s3
@pytest.mark.parametrize(("count", "size"), [(2000, 4096), (80, 110_000)])
def test_a_version_larger_than_the_cache_keeps_to_its_size_and_fetches_little_extra(
    cold, relay, count, size
):
    files = random_files(count, size)
    home, folder = cold(files, "--cache-size", "2M")
    read_shuffled(folder, files)
    assert 0 < disk_use(home) <= 2 * MIB * 1.1
    assert relay.bytes_down < 2 * count * size


@pytest.mark.s3
def test_a_smaller_cache_size_takes_effect_at_once(cold):
    files = random_files(1, 8 * MIB)
    home, folder = cold(files, "--cache-size", "64M")
    read_shuffled(folder, files)
    assert disk_use(home) >= 8 * MIB
    home.run("status", "--cache-size", "2M")
    assert disk_use(home) <= 2 * MIB


@pytest.mark.s3
def test_a_shuffled_epoch_takes_few_requests(cold, relay):
    files = random_files(10_000, 800)
    read_shuffled(cold(files)[1], files)
    assert fetches(relay) <= len(files) / 250
    assert relay.bytes_down < 1.5 * sum(map(len, files.values()))


@pytest.mark.s3
def test_a_look_at_one_file_fetches_little_else(cold, relay):
    files = random_files(5000, 2000) | {"large": random.randbytes(16 * MIB)}
    _, folder = cold(files)
    assert (folder / "42/04242").read_bytes() == files["42/04242"]
    assert fetches(relay) <= 4
    run("head", "-c", "1", folder / "large")
    assert relay.bytes_down < MIB


@pytest.mark.s3
def test_a_large_file_is_read_ahead_and_fetched_once(cold, relay):
    files = random_files(1, 48 * MIB)
    read_shuffled(cold(files)[1], files)
    assert fetches(relay) < 48
    assert relay.bytes_down < 1.1 * 48 * MIB


@pytest.mark.s3
def test_a_damaged_block_of_a_pinned_version_is_mended_and_stays_pinned(cold, relay):
    files = random_files(10, 20_000)
    home, folder = cold(files, "--cache-size", "4M")
    home.run("pin", "datasets/data")
    for segment in (home.folder / "cache/blocks").iterdir():
        segment.write_bytes(bytes(segment.stat().st_size))
    remount(home)
    read_shuffled(folder, files)
    home.run("evict", "--all")
    remount(home)
    relay.reset_counts()
    read_shuffled(folder, files)
    assert fetches(relay) == 0
