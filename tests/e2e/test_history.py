"""A store whose log was restored, swapped, damaged or written by another program."""

import errno
import json
import shutil

import pytest
from harness import fails_with
from teamwork import FILES, add_files, append_entry, entry_paths, logged_ops, read_all


@pytest.fixture
def other(home, make_home):
    return make_home(VERCD_STORE=str(home.store))


def add_marks(home, *marks):
    return [add_files(home, files={"mark": mark}) for mark in marks]


def refuses_to_add(home):
    (home.folder.parent / "more").write_text("more")
    return home.refuses("add", "datasets/more", home.folder.parent / "more")


def test_restored_store_is_refused_until_rejoined(make_home, shared_store):
    home = make_home(**shared_store.env)
    add_marks(home, "kept", "lost")
    last = f"{shared_store.url}/log/000000/{home.status()['log_entries']:012}.json"
    if shared_store.server:
        shared_store.server.delete(last)
    else:
        entry_paths(shared_store.url)[-1].unlink()
    assert "vercd init --rejoin" in home.refuses("ls")
    assert "vercd init --rejoin" in refuses_to_add(home)
    home.run("init", "--rejoin")
    assert add_marks(home, "new") == ["datasets/d/v2"]
    assert (home.mount() / "datasets/d/v2/mark").read_text() == "new"


@pytest.mark.parametrize("marks", [["x"], ["x", "y"]])
def test_restore_is_detected_after_others_have_written_on(home, other, marks):
    add_marks(home, "kept", "lost")
    entry_paths(home.store)[-1].unlink()
    add_marks(other, *marks)
    assert "vercd init --rejoin" in home.refuses("ls")


@pytest.mark.parametrize("marks", [[], ["mine"]])
def test_swapped_store_is_detected_and_not_written_to(home, make_home, marks):
    home.run("init")
    add_marks(home, *marks)
    stranger = make_home()
    add_marks(stranger, "theirs")
    shutil.rmtree(home.store)
    shutil.copytree(stranger.store, home.store)
    assert "vercd init --rejoin" in refuses_to_add(home)
    assert read_all(home.store) == read_all(stranger.store)


def test_hole_in_the_log_is_named_and_not_written_into(home, other):
    add_marks(home, "1", "2", "3")
    lost = entry_paths(home.store)[1]
    lost.unlink()
    assert f"{lost.name} is missing" in refuses_to_add(other)
    assert not lost.exists()


def test_hole_that_opens_during_an_outage_is_not_written_into(home, other, tmp_path):
    add_marks(other, "1")
    add_marks(home, "2", "3")
    lost = entry_paths(home.store)[1]
    home.store.rename(tmp_path / "away")
    assert other.status()["store_error"]
    (tmp_path / "away" / lost.relative_to(home.store)).unlink()
    (tmp_path / "away").rename(home.store)
    assert f"{lost.name} is missing" in refuses_to_add(other)
    assert not lost.exists()


def test_damaged_entry_is_named_and_mending_it_is_enough(home, other):
    ref = add_files(home)
    path = entry_paths(home.store)[0]
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole.replace(b"datasets/d", b"datasets/e"))
    assert f"{path.name} in the store is damaged" in other.refuses("ls")
    path.write_bytes(whole)
    assert read_all(other.mount() / ref) == FILES


def test_entry_that_breaks_a_rule_is_skipped_whole_by_everyone(home, other):
    add_marks(home, "1")
    version = logged_ops(home.store)[-1]
    append_entry(home.store, [version | {"number": 2}, version | {"number": 7}])
    assert add_marks(home, "2") == ["datasets/d/v2"]
    assert (other.mount() / "datasets/d/v2/mark").read_text() == "2"


@pytest.mark.parametrize("ops, fields", [([], {"format": 99}), ([{"op": "teleport"}], {})])
def test_entry_from_a_newer_program_asks_for_an_upgrade(home, ops, fields):
    add_files(home)
    append_entry(home.store, ops, **fields)
    assert "upgrade vercd" in refuses_to_add(home)


def test_store_of_a_newer_format_asks_for_an_upgrade(home, other):
    add_files(home)
    home.run("stop")
    header = home.store / "vercd.json"
    newer = json.loads(header.read_text()) | {"format": 99}
    header.unlink()
    header.write_text(json.dumps(newer))
    assert "upgrade vercd" in other.refuses("init")
    assert "upgrade vercd" in refuses_to_add(home)


def test_log_without_its_header_is_not_taken_for_a_new_store(home, other):
    add_files(home)
    (home.store / "vercd.json").unlink()
    assert "restore that file" in other.refuses("init")


def test_unreachable_store_does_not_say_that_a_version_is_absent(home, tmp_path):
    add_files(home)
    home.store.rename(tmp_path / "away")
    assert "'vercd ls" not in home.refuses("show", "datasets/unknown")
    assert not home.store.exists()


@pytest.mark.parametrize("number", [999, 1000])
def test_hole_is_found_where_one_folder_of_the_log_meets_the_next(home, other, number):
    add_marks(home, "1")
    append_entry(home.store, [], times=1002)
    assert add_marks(home, "2") == ["datasets/d/v2"]
    entry_paths(home.store)[number - 1].unlink()
    assert f"{number:012}.json is missing" in other.refuses("ls")


def test_mount_on_a_restored_store_gives_errors_for_unknown_names(home):
    add_marks(home, "kept", "lost")
    folder = home.mount() / "datasets/d"
    entry_paths(home.store)[-1].unlink()
    with fails_with(errno.EIO):
        (folder / "v3").stat()
    assert "vercd init --rejoin" in home.status()["store_error"]
