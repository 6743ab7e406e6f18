"""Sources that stay where they are, in S3 or HDFS."""

import errno
import threading
import time
import uuid

import pytest
from harness import fails_with
from servers.relay import Relay, answer
from teamwork import FILES, HDFS, S3, locations, new_place, read_all, refusals

DOWNLOAD = r"/stores/[^?]*/[^?]*(\?$|$|\?.*op=OPEN)"


@pytest.fixture(params=[S3, HDFS])
def source(request):
    return new_place(request, request.param)


@pytest.fixture
def home(make_home, source):
    return make_home(**source.env)


@pytest.fixture
def relay(source):
    with Relay(source.server) as relay:
        relay.source_url = relay.url(source.url.rpartition("/")[2])
        yield relay


def test_registering_downloads_nothing_and_a_read_only_its_file(make_home, source, relay):
    source.fill(FILES)
    home = make_home(**relay.env)
    ref = home.add("sources/s", relay.source_url)
    assert relay.bytes_down < 20_000
    assert locations(home, ref) == {("pinned", relay.source_url)}
    assert (home.mount() / ref / "a.txt").read_bytes() == FILES["a.txt"]
    assert relay.bytes_down < 20_000
    assert read_all(home.mountpoint / ref) == FILES
    assert sum(map(len, read_all(home.store).values())) < 20_000


def test_neighbours_are_fetched_in_parallel(make_home, source, relay):
    files = {f"{number:03}": uuid.uuid4().bytes for number in range(40)}
    source.fill(files)
    home = make_home(**relay.env)
    folder = home.mount() / home.add("sources/s", relay.source_url)
    under_way, overlaps = set(), []

    def slowly(exchange):
        under_way.add(threading.get_ident())
        time.sleep(0.1)
        overlaps.append(len(under_way))
        under_way.discard(threading.get_ident())
        return exchange.forward()

    relay.add(slowly, "GET", DOWNLOAD)
    assert {name: (folder / name).read_bytes() for name in files} == files
    assert max(overlaps) >= 4


@pytest.mark.parametrize("how", ["changed", "been deleted"])
def test_object_that_is_no_longer_the_pinned_one_gives_eio_and_is_named(home, source, how):
    folder = home.mount() / home.add("sources/s", source.fill(FILES))
    if how == "changed":
        source.fill({"a.txt": b"ALPHA\n"})
    else:
        source.server.delete(f"{source.url}/a.txt")
    with fails_with(errno.EIO):
        (folder / "a.txt").read_bytes()
    assert f"{source.url}/a.txt has {how}" in refusals(home)
    assert (folder / "deep/er/b c.bin").read_bytes() == FILES["deep/er/b c.bin"]


def test_object_that_changes_in_mid_read_is_never_mixed(home, source):
    size = 4 << 20
    folder = home.mount() / home.add("sources/s", source.fill({"big": b"o" * size}))
    with open(folder / "big", "rb", buffering=0) as file:
        assert file.read(10) == b"o" * 10
        source.fill({"big": b"n" * size})
        file.seek(size - 10)
        with fails_with(errno.EIO):
            file.read(10)


def test_source_gets_a_new_version_only_when_an_object_changes(home, source, make_project):
    project = make_project(f"sources:\n  s: {source.fill(FILES)}/\n")
    assert [home.register(project), home.register(project)] == [["sources/s/v1"], []]
    source.fill({"a.txt": b"ALPHA\n"})
    assert home.register(project) == ["sources/s/v2"]
    assert (home.mount() / "sources/s/v2/a.txt").read_bytes() == b"ALPHA\n"


def test_one_object_can_be_pinned(home, source):
    ref = home.add("sources/s", f"{source.fill(FILES)}/a.txt")
    assert read_all(home.mount() / ref) == {"a.txt": FILES["a.txt"]}


def test_copied_source_outlives_its_objects(home, source):
    ref = home.add("sources/s", source.fill(FILES), "--copy")
    for name in FILES:
        source.server.delete(f"{source.url}/{name}")
    assert read_all(home.mount() / ref) == FILES


def test_url_with_nothing_at_it_is_refused(home, source):
    assert "there is nothing at" in home.refuses("add", "sources/s", source.url)


def test_source_that_holds_the_store_is_refused(make_home, source):
    home = make_home(**source.env, VERCD_STORE=f"{source.fill(FILES)}/vercd")
    assert "overlaps the store" in home.refuses("add", "sources/s", source.url)


def test_build_that_carried_on_past_a_failed_read_is_not_published(home, source, make_project):
    recipes = f"""
    sources:
      s: {source.fill(FILES)}
    datasets:
      d:
        run: cat "$VERCD_IN_S/a.txt" > "$VERCD_OUT/copy" || true
        inputs: {{s: sources/s}}
    """
    home.register(make_project(recipes))
    source.fill({"a.txt": b"ALPHA\n"})
    assert f"{source.url}/a.txt has changed" in home.refuses("build", "datasets/d")
    assert home.state("datasets/d") == "registered"


@pytest.mark.parametrize("source", [S3], indirect=True)
def test_key_that_cannot_be_a_file_name_is_reported(home, source, make_home):
    listing = "".join(
        f"<Contents><Key>raw/{key}</Key><Size>1</Size><ETag>e</ETag>"
        "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"
        for key in ("good", "a//b", "../up", "x" * 300, "both", "both/file")
    )
    page = f"<ListBucketResult><IsTruncated>false</IsTruncated>{listing}</ListBucketResult>"
    with Relay(source.server) as relay:
        relay.add(answer(200, page), "GET", "list-type=2")
        home = make_home(**relay.env)
        said = home.refuses("add", "sources/s", "s3://bucket/raw")
    assert "raw/a//b" in said and "raw/../up" in said and "good" not in said
    assert home.states() == {}


@pytest.mark.parametrize("source", [HDFS], indirect=True)
def test_cluster_named_only_by_a_manifest_is_not_contacted(home, make_home, source, relay):
    source.fill(FILES)
    ref = home.add("sources/s", relay.source_url)
    other = make_home(**source.env, VERCD_STORE=str(home.store))
    relay.reset_counts()
    with pytest.raises(OSError):
        (other.mount() / ref / "a.txt").read_bytes()
    assert f"vercd init --allow webhdfs://{relay.address}" in refusals(other)
    assert relay.connections == 0
    other.run("init", "--allow", f"webhdfs://{relay.address}")
    assert read_all(other.mountpoint / ref) == FILES
