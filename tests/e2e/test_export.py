"""Exports: plain trees for other tools."""

import os

import pytest
from harness import snapshot, write_tree
from teamwork import FILES, HDFS, MODEL, S3, add_files, locations, new_place, read_all


@pytest.fixture
def tree(tmp_path):
    return write_tree(tmp_path / "tree", FILES)


@pytest.mark.parametrize("kind", ["folder", S3, HDFS])
def test_export_is_plain_recorded_and_overwrites_nothing(request, make_home, kind):
    target = new_place(request, kind)
    home = make_home(**target.env)
    ref = add_files(home)
    home.run("export", ref, target.url)
    assert ("export", target.url) in locations(make_home(VERCD_STORE=str(home.store)), ref)
    assert "is not empty" in home.refuses("export", add_files(home, files={"x": b""}), target.url)
    assert target.contents() == FILES


@pytest.mark.parametrize("exists", [False, True])
def test_folder_keeps_links_modes_empty_folders_and_odd_names(home, tree, exists):
    (tree / "link").symlink_to("a.txt")
    (tree / "hollow").mkdir()
    (tree / "a.txt").chmod(0o755)
    (tree / os.fsdecode(b"\xff\n")).write_text("odd")
    if exists:
        (home.folder / "out").mkdir()
    home.run("export", home.add("datasets/d", tree), "out")
    assert snapshot(home.folder / "out") == snapshot(tree)


@pytest.mark.parametrize("kind", [S3, HDFS])
def test_symlinks_become_copies_on_a_server(request, make_home, tree, kind):
    target = new_place(request, kind)
    home = make_home(**target.env)
    (tree / "file").symlink_to("a.txt")
    (tree / "folder").symlink_to("deep/er")
    home.run("export", home.add("datasets/d", tree), target.url)
    copies = {"file": FILES["a.txt"], "folder/b c.bin": FILES["deep/er/b c.bin"]}
    assert target.contents() == FILES | copies


@pytest.mark.s3
@pytest.mark.parametrize("leads_to", [".", "link", "../outside", "nothing"])
def test_symlink_that_has_no_copy_is_refused_before_any_upload(request, make_home, tree, leads_to):
    target = new_place(request, "minio")
    home = make_home(**target.env)
    (tree / "link").symlink_to(leads_to)
    assert "export to a folder" in home.refuses("export", home.add("datasets/d", tree), target.url)
    assert target.contents() == {}


def test_export_builds_what_is_unbuilt(home, make_project, tmp_path):
    home.register(make_project(MODEL.format(first="true")))
    home.run("export", "models/m", tmp_path / "out")
    assert read_all(tmp_path / "out") == read_all(home.mount() / "models/m/v1") != {}


def test_failed_export_leaves_nothing(home, tmp_path):
    ref = add_files(home)
    pack = max((path for path in home.store.rglob("*") if path.is_file()), key=os.path.getsize)
    damaged = bytearray(pack.read_bytes())
    damaged[100_000] ^= 1
    pack.unlink()
    pack.write_bytes(damaged)
    (tmp_path / "parent").mkdir()
    assert "damaged" in home.refuses("export", ref, tmp_path / "parent/out")
    assert os.listdir(tmp_path / "parent") == []
    assert locations(home, ref) == {("store", str(home.store))}


@pytest.mark.parametrize("own", ["store", "cache", "config", "mount"])
def test_export_into_vercds_own_folders_is_refused_also_through_a_symlink(home, tmp_path, own):
    ref = add_files(home)
    home.mount()
    (tmp_path / "link").symlink_to(home.folder / own)
    for folder in (home.folder / own, tmp_path / "link"):
        assert "vercd's own" in home.refuses("export", ref, folder / "out")
