"""Replies that a healthy Hadoop does not give, against a stand-in."""

import getpass
import json

import pytest
from servers.common import NO_PROXY
from servers.relay import answer, hdfs_error
from store_driver import fails


@pytest.fixture
def store(open_store, stand_in):
    return open_store(f"webhdfs://{stand_in.address}/store", NO_PROXY)


def test_login_name_is_the_default_user(stand_in, store):
    stand_in.add(hdfs_error(404, "FileNotFoundException"))
    with fails("not_found"):
        store.stat("key")
    assert stand_in.log[0].endswith(f"&user.name={getpass.getuser()}")


def test_404_from_something_else_is_not_absence(stand_in, store):
    stand_in.add(answer(404, "<html>Not Found</html>"))
    for call in (store.get, store.stat, store.listing, lambda key: store.call("remove", key)):
        with fails("failed", "HTTP 404", "not as WebHDFS does"):
            call("key")


def test_tokens_stay_out_of_messages(open_store, stand_in):
    stand_in.add(hdfs_error(403, "InvalidToken", "bad hush in /x?delegation=made-by-hdfs"))
    store = open_store(f"webhdfs://{stand_in.address}/s", NO_PROXY | {"VERCD_HDFS_TOKEN": "hush"})
    with fails("denied", "InvalidToken", hiding=["hush", "made-by-hdfs"]):
        store.get("key")


def test_missing_token_file_is_not_a_missing_key(open_store, stand_in, tmp_path):
    env = NO_PROXY | {"VERCD_HDFS_TOKEN_FILE": tmp_path / "absent"}
    with fails("denied", "VERCD_HDFS_TOKEN_FILE"):
        open_store(f"webhdfs://{stand_in.address}/store", env).get("key")


@pytest.mark.parametrize(
    "names, remaining", [([], 1), (["same"], 1), (["a"], None), ([".."], 0), (["a/b"], 0)]
)
def test_doubtful_listing_is_an_error(stand_in, store, names, remaining):
    entries = [{"pathSuffix": name, "type": "FILE", "length": 0} for name in names]
    page = {"partialListing": {"FileStatuses": {"FileStatus": entries}}}
    body = json.dumps({"DirectoryListing": page | {"remainingEntries": remaining}})
    stand_in.add(answer(200, body))
    with fails("failed", "cannot list"):
        store.listing()
