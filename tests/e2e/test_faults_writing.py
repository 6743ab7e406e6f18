"""Writes that go wrong on the way, and files that change under them: once and whole, or an error."""

import mmap
import os
import re
import time
from pathlib import Path

import pytest
from building import WRITE, model
from faulty import new_tree, random_files
from harness import DEADLINE, VERCD, eventually
from servers.relay import after_effect, answer, hang, lose_reply
from teamwork import FILES, S3, add_files, read_all

s3_only = pytest.mark.parametrize("remote", [S3], indirect=True)


def at_first_attempts(action, hit):
    """Applies action once to each object. HDFS names the object in a rename's destination."""

    def choose(exchange):
        key = exchange.path.rpartition("destination=")[2]
        if key in hit:
            return exchange.forward()
        hit.add(key)
        return action(exchange)

    return choose


FAULTS = {
    "lost reply": lambda remote: lose_reply(),
    "409": lambda remote: remote.error(409),
    "409 though written": lambda remote: after_effect(remote.error(409)),
    "503": lambda remote: remote.error(503),
    "503 though written": lambda remote: after_effect(remote.error(503)),
    "error inside 200": lambda remote: remote.error(200),
    "error inside 200 though written": lambda remote: after_effect(remote.error(200)),
    "page inside 200": lambda remote: answer(200, "<html>Log in</html>"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_write_meets_a_fault_and_is_committed_exactly_once(
    make_home, make_project, gate, remote, fault
):
    home = make_home(**remote.settings)
    home.status()
    action, hit = FAULTS[fault](remote), set()
    remote.add(at_first_attempts(action, hit), "PUT", remote.naming("(log|objects)"))
    # HDFS takes the bytes in a request of their own.
    transfers = remote.add(action, "PUT", "data-node=", every=3)
    assert add_files(home) == "datasets/d/v1"
    assert home.register(make_project(model(f"{gate.count}; {WRITE}"))) == ["models/m/v1"]
    home.run("build", "models/m")
    stored = remote.server.list(remote.store)
    assert len(hit) == sum(bool(re.match(r"(log|objects)/[^.]*(\.json)?$", key)) for key in stored)
    assert remote.is_s3 or transfers.hits > 2

    other = make_home(**remote.settings)
    assert (len(other.states()), other.status()["log_entries"], gate.runs) == (2, 4, 1)
    assert read_all(other.mount() / "datasets/d/v1") == FILES
    assert read_all(other.mountpoint / "models/m/v1") == {"file": b"done\n"}


@pytest.mark.parametrize("is_written", [True, False])
def test_a_commit_that_cannot_be_settled_is_reported_and_safe_to_repeat(
    make_home, remote, is_written
):
    def cut_off(exchange):
        if is_written:
            exchange.forward()
        remote.stop()

    home = make_home(**remote.settings)
    folder = new_tree(home, FILES)
    rule = remote.add(cut_off, "PUT", remote.naming("log"), times=1)
    assert "may or may not have been recorded" in home.refuses("add", "datasets/d", folder)
    remote.start()
    (version,) = home.json("add", "datasets/d", folder)["versions"]
    assert (version["ref"], version["new"], rule.hits) == ("datasets/d/v1", not is_written, 1)
    assert home.status()["log_entries"] == 1
    assert read_all(make_home(**remote.settings).mount() / "datasets/d/v1") == FILES


@s3_only
def test_a_store_that_falls_silent_is_not_waited_for_once_for_each_pack(make_home, remote):
    home, files = make_home(**remote.settings), {}
    for number in range(12):
        files[f"{number}"] = os.urandom(1000)
        add_files(home, files=files)
    known = [key for key in remote.server.list(remote.store) if key.startswith("objects/")]
    remote.add(hang(), match="/objects/")
    remote.reset_counts()
    complaint = home.refuses("add", "datasets/d", new_tree(home, files | {"new": "new"}))
    assert "no answer in time" in complaint
    assert sum(any(key in line for line in remote.log) for key in known) == 1


def has_open(pid, path):
    return any(os.path.realpath(fd) == str(path) for fd in Path(f"/proc/{pid}/fd").iterdir())


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"changed")


def overwrite_keeping_times(path):
    before = path.stat()
    overwrite(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(path):
    with path.open("ab") as file:
        file.write(b"more")


def shorten(path):
    os.truncate(path, 10)


def replace(path):
    path.with_name("new").write_text("another file")
    path.with_name("new").rename(path)


CHANGES = [overwrite, overwrite_keeping_times, append, shorten, replace, Path.unlink]


@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_changes_while_it_is_hashed_is_named(home, change):
    folder = new_tree(home, {"file": "start"})
    # Holes take no room, and minutes to hash.
    os.truncate(folder / "file", 1 << 40)
    pid = home.status()["pid"]
    add = home.start(VERCD, "add", "datasets/d", folder)
    eventually(lambda: has_open(pid, folder / "file"))
    change(folder / "file")
    assert f"{folder}/file changed while it was being read" in add.communicate(timeout=DEADLINE)[1]
    assert (add.returncode, home.states()) == (1, {})


def map_and_dirty(path):
    """Further writes to the first page of the result leave the file's times as they are."""
    with path.open("r+b") as file:
        pages = mmap.mmap(file.fileno(), 0)
    pages[:5] = b"first"
    return pages


@s3_only
@pytest.mark.parametrize("change", [*CHANGES, "through a mapping"])
def test_a_file_that_changes_between_hashing_and_storing_is_named(make_home, remote, change):
    make_home(**remote.settings).status()
    home = make_home(**remote.settings)
    folder = new_tree(home, random_files(1, 100_000, seed=1) | {"file": os.urandom(100_000)})
    pages = map_and_dirty(folder / "file")

    def meddle(exchange):
        change(folder / "file") if callable(change) else pages.write(b"again")
        return exchange.forward()

    # A home probes the store just before its first upload.
    rule = remote.add(meddle, "PUT", "/probes/", times=1)
    complaint = home.refuses("add", "datasets/d", folder)
    assert f"{folder}/file changed while it was being read" in complaint
    assert (rule.hits, home.states()) == (1, {})
    assert read_all(home.mount() / home.add("datasets/d", folder)) == read_all(folder)


def test_a_change_through_a_mapping_is_not_taken_for_no_change(home, mount):
    folder = new_tree(home, {"array": bytes(4096)})
    pages = map_and_dirty(folder / "array")
    # Until its hash would be remembered.
    time.sleep(2.1)
    home.add("datasets/d", folder)
    pages[:5] = b"again"
    assert (mount / home.add("datasets/d", folder) / "array").read_bytes()[:5] == b"again"
