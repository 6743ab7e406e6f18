"""A built version reads as a read-only local disk does."""

import errno
import fcntl
import json
import mmap
import os
import random
import shutil
import signal

import pytest
from harness import fails_with, run, snapshot, write_tree

BLOCK = 65536
SIZES = [0, 1, 4095, 4096, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK, (1 << 20) + 1]


@pytest.fixture
def tree(tmp_path):
    """Every kind of thing that a version keeps."""
    generator = random.Random(1)
    folder = write_tree(tmp_path / "tree", {f"sizes/{n}": generator.randbytes(n) for n in SIZES})
    odd = ["with space", "ünïcødé/データ", "new\nline", "back\\slash", "-", ".hidden", "x" * 255]
    write_tree(folder, {name: name for name in odd} | {os.fsdecode(b"not-utf8-\xff"): "bytes"})
    write_tree(folder, {"tool": "#!/bin/sh\necho ran\n", "a/b/c/d/deep": "deep"})
    (folder / "tool").chmod(0o755)
    (folder / "empty").mkdir()
    (folder / "link").symlink_to("a/b/c/d/deep")
    (folder / "a/up").symlink_to("../sizes")
    (folder / "dangling").symlink_to("nowhere")
    return folder


@pytest.fixture
def version(home, mount, tree):
    return mount / home.add("datasets/tree", tree)


def test_version_is_exactly_what_was_added(make_home, shared_store, tree):
    ref = make_home(**shared_store.env).add("datasets/tree", tree)
    assert snapshot(make_home(**shared_store.env).mount() / ref) == snapshot(tree)


def test_reads_at_any_offset_across_blocks_and_packs(home, mount, tmp_path):
    generator = random.Random(2)
    data = generator.randbytes(70 << 20)
    ref = home.add("datasets/big", write_tree(tmp_path / "big", {"file": data}))
    with open(mount / ref / "file", "rb") as file:
        for _ in range(200):
            offset, size = generator.randrange(len(data) + 10), generator.randrange(3 * BLOCK)
            assert os.pread(file.fileno(), size, offset) == data[offset : offset + size]
        with mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED, mmap.PROT_READ) as mapped:
            assert mapped[:] == data
        assert file.seek(0, os.SEEK_END) == len(data)


def test_programs_run_and_links_lead_where_they_did(version):
    assert run(version / "tool").stdout == "ran\n"
    assert (version / "link").read_text() == "deep"
    assert (version / "a/up/4096").stat().st_size == 4096


@pytest.mark.parametrize(
    "change",
    [
        lambda top: os.open(top / "tool", os.O_RDWR),
        lambda top: (top / "new").touch(),
        lambda top: os.mkdir(top / "new"),
        lambda top: os.unlink(top / "tool"),
        lambda top: os.rename(top / "tool", top / "new"),
        lambda top: os.chmod(top / "tool", 0o600),
        lambda top: os.truncate(top / "tool", 0),
        lambda top: os.symlink("tool", top / "new"),
    ],
)
def test_every_change_is_refused_as_on_a_read_only_disk(version, change):
    with fails_with(errno.EROFS):
        change(version)


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("absent", errno.ENOENT),
        ("dangling", errno.ENOENT),
        ("tool/below", errno.ENOTDIR),
        ("empty", errno.EISDIR),
        ("y" * 256, errno.ENAMETOOLONG),
        ("../v2/tool", errno.ENOENT),
        ("../v01/tool", errno.ENOENT),
        ("../../other/v1", errno.ENOENT),
    ],
)
def test_bad_paths_give_the_usual_errors(version, path, number):
    with fails_with(number):
        (version / path).read_bytes()


def test_locks_and_fsync_work(version):
    with open(version / "tool") as first, open(version / "tool") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        os.fsync(first.fileno())
        with fails_with(errno.EWOULDBLOCK):
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_copy_can_be_changed_and_removed(version, tree, tmp_path):
    run("cp", "-a", version, tmp_path / "copy")
    assert snapshot(tmp_path / "copy") == snapshot(tree)
    assert all(p.lstat().st_mode & 0o200 for p in (tmp_path / "copy").rglob("*"))


def test_a_folder_of_many_pages_lists_each_name_once(make_home, shared_store, tmp_path):
    names = {f"many/{i:05}-{'n' * 100}": str(i) for i in range(3000)}
    ref = make_home(**shared_store.env).add("datasets/many", write_tree(tmp_path / "many", names))
    folder = make_home(**shared_store.env).mount() / ref
    assert [f"many/{name}" for name in os.listdir(folder / "many")] == list(names)
    assert all((folder / name).read_text() == text for name, text in list(names.items())[::97])


def test_inodes_are_distinct_and_times_are_the_same_on_every_machine(home, make_home, version):
    def identities(top):
        paths = [top, *top.rglob("*")]
        return {p.relative_to(top): (p.lstat().st_ino, p.lstat().st_mtime_ns) for p in paths}

    here = identities(version)
    assert len({inode for inode, _ in here.values()}) == len(here)
    assert identities(make_home(VERCD_STORE=str(home.store)).mount() / "datasets/tree/v1") == here


def test_latest_moves_at_once_and_each_version_has_its_own_second(home, mount, tmp_path):
    latest = mount / "datasets/notes/latest"
    seconds = set()
    for number in range(1, 5):
        home.add("datasets/notes", write_tree(tmp_path / "notes", {"text": str(number)}))
        assert (os.readlink(latest), (latest / "text").read_text()) == (f"v{number}", str(number))
        seconds.add(int((latest / "text").stat().st_mtime))
    assert len(seconds) == 4
    assert set(os.listdir(latest.parent)) == {"v1", "v2", "v3", "v4", "latest", "ready"}


def test_a_warm_read_sends_the_daemon_nothing(home, version):
    command = ["cat", version / "sizes/4096", version / "link"]
    before = run(*command).stdout
    home.kill(signal.SIGSTOP)
    assert run(*command, timeout=20).stdout == before


def test_sha256sums_checks_the_version(mount, version):
    sums = mount / "meta/datasets/tree/v1/SHA256SUMS"
    checked = run("sha256sum", "--check", "--strict", sums, cwd=version).stdout
    files = [p for p in version.rglob("*") if p.is_file() and not p.is_symlink()]
    assert checked.count(": OK") == len(files)


def test_info_json_is_what_show_prints(home, mount, version):
    info = json.loads((mount / "meta/datasets/tree/latest/info.json").read_text())
    assert info == home.show("datasets/tree")


def test_a_version_does_not_follow_its_source(home, mount, tree):
    expected = snapshot(tree)
    ref = home.add("datasets/tree", tree)
    shutil.rmtree(tree)
    assert snapshot(mount / ref) == expected


def test_a_damaged_block_gives_eio_for_that_file_alone(home, mount, tmp_path):
    files = {name: name.encode() * 1000 for name in ("first", "second", "third")}
    ref = home.add("datasets/three", write_tree(tmp_path / "three", files))
    (pack,) = (p for p in home.store.glob("objects/*/*") if files["second"] in p.read_bytes())
    pack.chmod(0o644)
    pack.write_bytes(pack.read_bytes().replace(b"secondsecond", b"secondSECOND", 1))
    assert (mount / ref / "first").read_bytes() == files["first"]
    with fails_with(errno.EIO):
        (mount / ref / "second").read_bytes()
    assert (mount / ref / "third").read_bytes() == files["third"]
    assert f"{ref}/second" in home.status()["refusals"][-1]["message"]


def test_a_new_version_stores_only_what_changed(home, tmp_path):
    def stored():
        return sum(p.stat().st_size for p in home.store.glob("objects/*/*"))

    generator = random.Random(3)
    files = {f"{i:03}": generator.randbytes(110_000) for i in range(100)}
    folder = write_tree(tmp_path / "photos", files)
    home.add("datasets/photos", folder)
    first = stored()
    home.add("datasets/photos", write_tree(folder, {"042": generator.randbytes(110_000)}))
    assert 110_000 < stored() - first < 0.03 * first


def test_an_edit_that_keeps_size_and_mtime_is_a_new_version(home, mount, tmp_path):
    file = write_tree(tmp_path / "data", {"file": "one"}) / "file"
    before = file.stat()
    home.add("datasets/data", file.parent)
    file.write_text("two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (mount / home.add("datasets/data", file.parent) / "file").read_text() == "two"


@pytest.mark.parametrize("extra", [{}, {"new": "file"}], ids=["same tree", "shared files"])
def test_a_new_version_never_relies_on_a_pack_that_is_lost(home, mount, tmp_path, extra):
    files = {"kept": b"precious" * 1000}
    folder = write_tree(tmp_path / "data", files)
    first = home.add("datasets/data", folder)
    (pack,) = (p for p in home.store.glob("objects/*/*") if files["kept"] in p.read_bytes())
    pack.unlink()
    with fails_with(errno.EIO):
        (mount / first / "kept").read_bytes()
    second = home.add("datasets/data", write_tree(folder, extra), "--description", "again")
    assert snapshot(mount / second) == snapshot(folder)
