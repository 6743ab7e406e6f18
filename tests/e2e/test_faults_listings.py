"""However long a listing is, and however it is paged, it is exact."""

import os

import pytest
from building import WRITE, model
from faulty import Remote
from harness import run
from servers.relay import LISTING, small_pages
from teamwork import HDFS, S3, Place, add_files, read_all


@pytest.mark.parametrize("kind", [S3, HDFS])
def test_listings_of_seven_give_exact_counts(request, make_home, kind):
    with Remote(request.getfixturevalue(kind)) as remote:
        home = make_home(**remote.settings)
        home.run("ls")
        direct = remote.store.replace(remote.url(""), remote.server.url(""))
        files = {f"folder {i % 2}/{i}": b"%d" % i for i in range(2 * 21 + 1)}
        Place(f"{direct}-source", {}, remote.server).fill(files)
        orphans = {f"objects/00/{i:032x}": b"12345" for i in range(22)}
        Place(direct, {}, remote.server).fill(orphans)
        rule = remote.add(small_pages(7), "GET", LISTING)

        ref = home.add("sources/s", f"{remote.store}-source")
        assert rule.hits >= 7
        assert read_all(home.mount() / ref) == files
        assert home.json("gc", "--min-age", "0")["removed"] == {"objects": 22, "bytes": 110}
        assert not set(orphans) & set(remote.server.list(direct))
        home.run("verify")


def test_2500_versions_of_a_name_are_all_listed(home, make_home, make_project):
    project = make_project(model(WRITE, params={"a": "", "b": ""}))
    for first in range(0, 100, 20):
        values = [f"a={a}" for a in range(first, first + 20)] + [f"b={b}" for b in range(25)]
        home.register(project, *(f"--set=models/m:{value}" for value in values))
    names = [f"v{number}" for number in range(1, 2501)]
    other = make_home(VERCD_STORE=str(home.store))
    assert list(other.states()) == [f"models/m/{name}" for name in names]
    mount = other.mount()
    assert os.listdir(mount / "models/m") == os.listdir(mount / "meta/models/m") == names


def test_50000_files_of_a_folder_are_all_listed(make_home, shared_store):
    names = sorted(f"file {number}" for number in range(50_000))
    ref = add_files(make_home(**shared_store.env), files=dict.fromkeys(names, b""))
    folder = make_home(**shared_store.env).mount() / ref
    assert os.listdir(folder) == names
    assert run("find", folder, "-type", "f").stdout.count("\n") == 50_000
