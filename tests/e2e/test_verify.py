"""Damage in the store is found, named, kept from spreading, and repaired."""

import errno
import shutil

import pytest
from building import model
from faulty import new_tree, random_files
from harness import fails_with
from teamwork import (
    HDFS,
    S3,
    Place,
    add_files,
    append_entry,
    entry_paths,
    logged_ops,
    new_place,
    read_all,
)

FILES = random_files(6, 100_000) | {"deep/er/big": random_files(1, 9_000_000).popitem()[1]}
NAMES = sorted(FILES)


def pack_of(place):
    objects = {key: data for key, data in place.contents().items() if key.startswith("objects/")}
    return max(objects.items(), key=lambda pair: len(pair[1]))


def flip(data, name):
    at = data.index(FILES[name][-50:])
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def findings(home, key="damaged", *refs, status=1):
    return {
        (each["ref"], each["part"], each.get("path"))
        for each in home.json("verify", *refs, status=status)[key]
    }


def folder(path):
    return Place(str(path), {}, None)


@pytest.mark.parametrize(
    "damage, lost",
    [
        (lambda data: flip(flip(data, NAMES[1]), NAMES[6]), [1, 6]),
        (lambda data: data[:450_000], [4, 5, 6]),
        (lambda data: data[::-1], range(7)),
    ],
    ids=["flipped", "cut short", "replaced"],
)
def test_only_damaged_files_give_eio_and_verify_names_them(make_home, shared_store, damage, lost):
    writer, reader = make_home(**shared_store.env), make_home(**shared_store.env)
    ref, whole = add_files(writer, files=FILES), add_files(writer, "datasets/whole")
    assert writer.json("verify")["files"] == 10
    place = Place(shared_store.url, {}, shared_store.server)
    key, data = pack_of(place)
    place.fill({key: damage(data)})
    top = reader.mount() / ref
    for index, name in enumerate(NAMES):
        if index in lost:
            with fails_with(errno.EIO):
                (top / name).read_bytes()
        else:
            assert (top / name).read_bytes() == FILES[name]
    # The writer has it all in its cache, which must not hide anything.
    assert findings(writer) == {(ref, "files", NAMES[index]) for index in lost}
    assert f"Damaged {ref}/deep/er/big: {key}" in writer.run("verify", ref, status=1).stdout
    writer.run("verify", whole)


def test_every_object_of_a_store_is_checked_and_repaired(home, make_project, tmp_path):
    home.register(
        make_project(model('echo said; echo 1 > "$VERCD_OUT/w"', code=["a.py"]), {"a.py": "1"})
    )
    home.run("build", "models/m")
    home.run("annotate", "models/m", "a=b")
    home.run("replicate", "models/m", tmp_path / "replica")
    home.run("stop")
    good, parts = read_all(home.store / "objects"), set()
    for key in good:
        (home.store / "objects" / key).unlink()
        parts |= {finding[1:] for finding in findings(home, "repaired", status=0)}
        assert read_all(home.store / "objects") == good
    assert parts == {
        ("files", "w"),
        ("files", None),
        ("code", "a.py"),
        ("code", None),
        ("recipe", None),
        ("log", None),
        ("annotations", None),
    }


def test_a_store_and_a_replica_that_are_both_damaged_mend_each_other(home, tmp_path):
    ref = add_files(home, files=FILES)
    home.run("replicate", ref, tmp_path / "replica")
    key, data = pack_of(folder(home.store))
    folder(tmp_path / "replica").fill({key: flip(data, NAMES[0])})
    folder(home.store).fill({key: flip(data, NAMES[0])})
    assert findings(home) == {(ref, "files", NAMES[0])}
    folder(home.store).fill({key: flip(data, NAMES[3])})
    assert findings(home, "repaired", status=0) == {(ref, "files", NAMES[3])}
    assert (home.store / key).read_bytes() == data


def test_adding_the_same_files_again_mends_every_version_that_has_them(home, make_home):
    source = new_tree(home, FILES)
    refs = [home.add(name, source) for name in ("datasets/a", "datasets/b")]
    key, data = pack_of(folder(home.store))
    folder(home.store).fill({key: flip(data, NAMES[2])})
    assert findings(home) == {(ref, "files", NAMES[2]) for ref in refs}
    later = add_files(home, "datasets/a", FILES | {"more": b"1"})
    home.run("verify", later)
    assert home.add("datasets/b", source) == refs[1]
    home.run("verify")
    assert read_all(make_home(VERCD_STORE=str(home.store)).mount() / refs[0]) == FILES


def test_a_backup_that_is_copied_back_is_shared_again(home):
    add_files(home, files=FILES)
    key, data = pack_of(folder(home.store))
    folder(home.store).fill({key: b"short"})
    home.refuses("verify")
    folder(home.store).fill({key: data})
    home.run("verify")
    add_files(home, files=FILES | {"more": b"1"})
    assert home.json("gc", "--dry-run")["kept"]["bytes"] < len(data) + 10_000


def test_a_manifest_that_lists_other_files_is_found(home):
    first, _ = add_files(home, files={"a": b"1"}), add_files(home, files={"a": b"2"})
    one, two = (op for op in logged_ops(home.store) if op["op"] == "tree")
    append_entry(
        home.store, [one | {"manifest": two["manifest"], "replaces": one["manifest"]["sha256"]}]
    )
    assert findings(home) == {(first, "files", None)}


def test_a_damaged_log_entry_is_named_or_repaired(home, tmp_path):
    refs = [add_files(home, files={"a": f"{number}"}) for number in range(3)]
    entry = entry_paths(home.store)[1]
    good, key = entry.read_bytes(), str(entry.relative_to(home.store))
    entry.write_bytes(good[:-9])
    assert findings(home) == {("", "log", key)}
    entry.write_bytes(good)
    home.run("replicate", refs[0], tmp_path / "replica")
    entry.unlink()
    assert findings(home, "repaired", status=0) == {("", "log", key)}
    assert entry.read_bytes() == good


@pytest.mark.parametrize("kind", [S3, HDFS])
def test_a_pinned_object_that_changed_is_named(request, make_home, kind):
    source = new_place(request, kind)
    home = make_home(**source.env)
    ref = home.add("sources/s", source.fill({"a": b"1", "b": b"2"}))
    home.run("verify")
    source.fill({"b": b"3"})
    assert findings(home) == {(ref, "files", "b")}


def test_a_store_that_cannot_be_read_is_not_called_damaged(home):
    add_files(home)
    shutil.move(home.store, home.folder / "away")
    done = home.run("verify", status=1)
    assert "Damaged" not in done.stdout and str(home.store) in done.stderr


def test_building_the_same_files_again_mends_them(home, make_project):
    project = make_project(model('seq 100000 > "$VERCD_OUT/w"'))
    home.register(project, "--build")
    (home.store / pack_of(folder(home.store))[0]).write_bytes(bytes(700_000))
    assert findings(home) == {("models/m/v1", "files", "w")}
    home.register(project, "--fresh", "--build")
    home.run("verify")
