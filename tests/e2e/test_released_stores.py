"""A store that a released vercd wrote opens whole.

tests/stores/ has one for each released format, never to be changed. The JSON beside it is what
that release showed of each version: its record, its log, its mtime, its files and its code.
"""

import hashlib
import json
import shutil

import pytest
from harness import snapshot
from servers.common import REPOSITORY

STORES = sorted(path for path in (REPOSITORY / "tests/stores").iterdir() if path.is_dir())


def digest(found):
    """A snapshot in the form of the JSON."""
    if isinstance(found, dict):
        return {name.decode(errors="surrogateescape"): digest(each) for name, each in found.items()}
    if found[0] == "link":
        return f"-> {found[1].decode()}"
    return f"{'x' if found[0] else 'f'} {hashlib.sha256(found[1]).hexdigest()}"


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def expected(request, home):
    shutil.copytree(request.param, home.store)
    return json.loads(request.param.with_suffix(".json").read_text())


def check_all(home, mount, expected):
    for ref, then in expected.items():
        now = home.show(ref)
        now["locations"] = [place for place in now["locations"] if place["type"] != "store"]
        assert {key: now[key] for key in then["show"]} == then["show"]
        assert (mount / "meta" / ref / "log").read_text() == then["log"]
        assert (mount / ref).stat().st_mtime == then["mtime"]
        for key, folder in (("files", mount / ref), ("code", mount / "meta" / ref / "code")):
            assert key not in then or digest(snapshot(folder)) == then[key]


def test_it_shows_what_its_release_showed(home, expected):
    assert list(home.states()) == list(expected)
    check_all(home, home.mount(), expected)
    assert home.json("verify")["versions"] == len(expected)


def test_it_can_be_collected_and_built_on(home, expected):
    home.run("gc", "--min-age", "0")
    home.run("verify")
    mount = home.mount()
    check_all(home, mount, expected)
    home.run("build", "metrics/unbuilt", "--yes")
    assert (mount / "metrics/unbuilt/v1/count").read_text() == "14000\n"
