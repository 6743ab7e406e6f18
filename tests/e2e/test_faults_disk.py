"""Disks that fill up, as real small file systems in a mount namespace of the test's own."""

import errno
import os
from pathlib import Path

import pytest
from building import model
from faulty import Remote, new_tree, random_files
from harness import CRASH_MARKS, VERCD, fails_with, run
from teamwork import FILES, add_files, read_all

MIB = 1 << 20
ALL = ("store", "cache", "index")
SETUP = """
    mount -t tmpfs -o size=100m tmpfs disk
    for name; do mkdir -p "disk/$name" "$name"; mount --bind "disk/$name" "$name"; done
    echo ready; exec sleep 3600
"""


class SmallDisk:
    """Holds some of a home's folders. The home's commands run where they can see it."""

    def __init__(self, home, folders):
        self.home = home
        (home.folder / "disk").mkdir()
        unshare = ("unshare", "--map-root-user", "--mount")
        self.holder = home.start(*unshare, "sh", "-ec", SETUP, "sh", *folders)
        assert self.holder.stdout.readline() == "ready\n", self.holder.stderr.read()
        self.ballast = self.reach(home.folder / "disk/ballast")
        home.run = self.run

    def run(self, *arguments, cwd=None, **options):
        enter = ("nsenter", "-t", self.holder.pid, "--user", "--mount", "--preserve-credentials")
        folder = cwd or self.home.folder
        return run(*enter, "env", "-C", folder, VERCD, *arguments, env=self.home.env, **options)

    def reach(self, path):
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def read(self, ref):
        return read_all(self.reach(self.home.mount() / ref))

    def fill(self, but=0):
        with self.ballast.open("ab", buffering=0) as file, fails_with(errno.ENOSPC):
            while True:
                file.write(bytes(MIB))
        os.truncate(self.ballast, self.ballast.stat().st_size - but)

    def free_bytes(self):
        status = os.statvfs(self.ballast)
        return status.f_bavail * status.f_frsize

    def make_room(self):
        self.ballast.unlink()

    def close(self):
        self.run("stop")
        del self.home.run
        log = self.reach(self.home.folder / "index/daemon.log").read_text()
        assert not any(mark in log for mark in CRASH_MARKS), log


@pytest.fixture
def make_disk(make_home):
    disks = []

    def make(*folders, **variables):
        disks.append(SmallDisk(make_home(**variables), folders))
        return disks[-1].home, disks[-1]

    yield make
    for disk in disks:
        disk.close()


def says_full(complaint):
    return "No space left" in complaint or "is full" in complaint or "filled up" in complaint


@pytest.mark.parametrize("folders", [["store"], ALL], ids="+".join)
def test_an_add_that_fills_the_store_gives_its_room_back_and_can_be_repeated(make_disk, folders):
    home, disk = make_disk(*folders)
    earlier = add_files(home)
    files = random_files(5, 10 * MIB)
    source = new_tree(home, files)
    disk.fill(but=40 * MIB)
    complaint = home.refuses("add", "datasets/big", source)
    assert says_full(complaint) and "make room" in complaint
    assert disk.free_bytes() > 39 * MIB
    assert (list(home.states()), disk.read(earlier), read_all(source)) == ([earlier], FILES, files)
    disk.make_room()
    assert disk.read(home.add("datasets/big", source)) == files


def test_no_amount_of_room_leaves_half_a_version(make_disk):
    home, disk = make_disk(*ALL)
    home.status()
    outcomes = set()
    for pages in range(12):
        artifact, files = f"datasets/d{pages}", random_files(1, 10_000, seed=pages)
        source = new_tree(home, files)
        disk.fill(but=pages * 4096)
        done = home.run("add", artifact, source, status=None)
        assert done.returncode == 0 or says_full(done.stderr), done.stderr
        outcomes.add(done.returncode)
        disk.make_room()
        assert home.add(artifact, source) == f"{artifact}/v1"
        assert disk.read(f"{artifact}/v1") == files
    assert outcomes == {0, 1}


@pytest.mark.parametrize("folders", [["cache"], ALL], ids="+".join)
@pytest.mark.parametrize("ending", ["", "|| true"], ids=["fails", "carries on"])
def test_a_build_that_fills_the_disk_is_neither_published_nor_failed(
    make_disk, make_project, folders, ending
):
    home, disk = make_disk(*folders)
    project = make_project(model(f'head -c 8M /dev/zero > "$VERCD_OUT/file" {ending}'))
    home.register(project)
    disk.fill(but=4 * MIB)
    assert says_full(home.refuses("build", "models/m"))
    assert project.git("status", "--porcelain") == ""
    disk.make_room()
    assert home.state("models/m") in ("registered", "building")
    home.run("build", "models/m")
    assert disk.read("models/m/v1") == {"file": bytes(8 * MIB)}


@pytest.mark.parametrize("folders", [["store"], ALL], ids="+".join)
def test_an_output_that_does_not_fit_in_the_store_is_kept_until_it_does(
    make_disk, make_project, gate, folders
):
    home, disk = make_disk(*folders)
    home.register(make_project(model(f'{gate.count}; head -c 8M /dev/zero > "$VERCD_OUT/file"')))
    disk.fill(but=(12 if "cache" in folders else 4) * MIB)
    assert says_full(home.refuses("build", "models/m"))
    assert home.state("models/m") == "registered"
    disk.make_room()
    home.run("build", "models/m")
    assert (disk.read("models/m/v1"), gate.runs) == ({"file": bytes(8 * MIB)}, 1)


@pytest.mark.s3
@pytest.mark.parametrize("folders", [["cache"], ["cache", "index"]], ids="+".join)
def test_with_no_room_to_cache_reads_are_right_and_fetching_ahead_says_so(
    make_disk, make_home, minio, folders
):
    files = random_files(20, 300_000)
    with Remote(minio) as remote:
        ref = add_files(make_home(**remote.settings), files=files)
        home, disk = make_disk(*folders, **remote.settings)
        home.mount()
        disk.fill(but=MIB)
        assert disk.read(ref) == files
        for command in ("prefetch", "pin"):
            assert says_full(home.refuses(command, ref))
        assert home.status()["cache"]["pins"] == []
        disk.make_room()
        home.run("prefetch", ref)
        home.run("stop")
        remote.stop()
        assert disk.read(ref) == files


def test_an_export_that_fills_its_disk_leaves_no_short_file(make_disk):
    home, disk = make_disk("exports")
    files = random_files(4, MIB)
    ref, target = add_files(home, files=files), home.folder / "exports/d"
    disk.fill(but=3 * MIB - 4096)
    assert says_full(home.refuses("export", ref, target))
    assert read_all(disk.reach(target)).items() <= files.items()
    disk.make_room()
    home.run("export", ref, target)
    assert read_all(disk.reach(target)) == files


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
def test_a_full_index_says_so_serves_what_it_knows_and_recovers(make_disk, restarts):
    home, disk = make_disk("index")
    earlier = add_files(home)
    if restarts:
        home.run("stop")
    disk.fill()
    # The last page of the index's log has room for a few more records.
    for number in range(20):
        artifact, source = f"datasets/d{number}", new_tree(home, {"file": f"{number}"})
        done = home.run("add", artifact, source, status=None)
        if done.returncode != 0:
            break
    assert "cannot write the index" in done.stderr and says_full(done.stderr)
    assert disk.read(earlier) == FILES
    assert home.state(earlier) == "built"
    home.run("evict", "--all")
    disk.make_room()
    assert home.add(artifact, source) == f"{artifact}/v1"
    assert disk.read(f"{artifact}/v1") == {"file": b"%d" % number}
