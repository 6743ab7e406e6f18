"""WebHDFS's own behaviour, on real Hadoop."""

import json

import pytest
from servers.common import Reply
from servers.hdfs import Hdfs
from servers.relay import hdfs_error
from store_driver import DEADLINE, check_conformance, fails

pytestmark = pytest.mark.hdfs


@pytest.fixture
def server(hdfs):
    return hdfs


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with Hdfs(tmp_path_factory.mktemp("secure"), secure=True) as server:
        yield server


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """For the tests that would disturb others on the shared cluster."""
    with Hdfs(tmp_path_factory.mktemp("own")) as server:
        yield server


def owner(hdfs, path):
    return json.loads(hdfs.call("GET", path, "GETFILESTATUS").checked().body)["FileStatus"]["owner"]


def test_user_in_the_url_beats_the_environment(hdfs, open_store, name):
    open_store(hdfs.url(name), hdfs.env).create("key", b"value")
    assert owner(hdfs, f"stores/{name}/key") == "alice"
    bob = open_store(hdfs.url(name).replace("://", "://bob@"), hdfs.env)
    assert bob.get("key") == b"value"
    for size in (1, 20 << 20):
        with fails("denied", "user=bob", "HADOOP_USER_NAME"):
            bob.create("other", bytes(size))


def test_unreadable_folder_does_not_look_absent(hdfs, open_store, name):
    hdfs.call("PUT", f"stores/{name}", "MKDIRS", permission="700").checked()
    store = open_store(hdfs.url(name), hdfs.env)
    for call in (store.get, store.stat, store.listing):
        with fails("denied", "Permission denied"):
            call("key")


def test_group_writable_store_is_shared(hdfs, open_store, name):
    hdfs.call("PUT", f"stores/{name}", "MKDIRS", permission="775").checked()
    alice = open_store(hdfs.url(name), hdfs.env)
    bob = open_store(hdfs.url(name), hdfs.env | {"HADOOP_USER_NAME": "bob"})
    alice.create("log/0/1", b"alice")
    bob.create("log/0/2", b"bob")
    bob.replace("log/0/1", b"bob")
    assert [alice.get(key) for key in alice.listing()] == [b"bob", b"bob"]


def test_append_changes_the_tag(hdfs, store, name):
    store.create("source", b"old")
    tag = store.stat("source")["tag"]
    hdfs.call("POST", f"stores/{name}/source", "APPEND", b"more").checked()
    assert store.stat("source")["tag"].split("-")[0] == tag.split("-")[0]
    with fails("changed"):
        store.read("source", 0, 3, tag)


def test_shortened_upload_never_gets_its_name(hdfs, relay, store, name):
    def shorten(exchange):
        exchange.body = exchange.body[:3]
        return exchange.forward()

    rule = relay.add(shorten, "PUT", "data-node=", times=1)
    store.create("pack", b"0123456789")
    assert (rule.hits, store.get("pack")) == (1, b"0123456789")
    assert hdfs.list(hdfs.url(name)) == ["pack"]


def test_empty_folders_are_listed_and_drafts_are_not(hdfs, store, name):
    hdfs.put(hdfs.url(name) + "/.vercd-tmp-0123", b"half")
    hdfs.call("PUT", f"stores/{name}/a/empty", "MKDIRS").checked()
    assert store.listing() == ["a/empty/"]


def test_sweep_removes_old_drafts_alone(hdfs, store, name):
    keys = ["a/.vercd-tmp-old", "a/.vercd-tmp-young", "a/old"]
    for key in keys:
        hdfs.put(f"{hdfs.url(name)}/{key}", b"bytes")
        if key.endswith("old"):
            hdfs.call("PUT", f"stores/{name}/{key}", "SETTIMES", modificationtime=1000).checked()
    store.call("sweep", 2)
    assert hdfs.list(hdfs.url(name)) == keys[1:]


def test_create_never_moves_into_a_folder(hdfs, store, name):
    store.create("folder/file", b"")
    with fails("failed", "folder"):
        store.create("folder", b"")
    assert hdfs.list(hdfs.url(name)) == ["folder/file"]


def test_gateway_that_ignores_rename_options_still_creates_once(relay, store):
    def plain_rename(exchange):
        exchange.path = exchange.path.replace("renameoptions=", "ignored=")
        return exchange.forward()

    relay.add(plain_rename, "PUT", "op=RENAME")
    store.create("entry", b"first")
    with fails("exists"):
        store.create("entry", b"second")
    with fails("failed", "refused to rename"):
        store.replace("entry", b"third")
    assert store.get("entry") == b"first"


def test_full_quota_is_no_space(hdfs, store, name):
    store.create("first", b"")
    hdfs.call("PUT", f"stores/{name}", "SETQUOTA", namespacequota=2).checked()
    with fails("no_space", "quota"):
        store.create("second", b"")


def test_dead_data_node_is_avoided_and_then_tried_again(relay, store, stand_in):
    store.create("key", b"value")
    stand_in.stop()
    dead = Reply(307, {"location": f"http://{stand_in.address}/webhdfs/v1/key"})
    relay.add(lambda exchange: dead, "GET", "op=OPEN", times=1)
    assert store.get("key") == b"value"
    assert any("excludedatanodes=127.0.0.1" in line for line in relay.log)


@pytest.mark.parametrize(
    "fault",
    [
        hdfs_error(403, "RetriableException"),
        hdfs_error(403, "SecurityException", "Failed: org.apache.hadoop.ipc.StandbyException"),
    ],
)
def test_name_node_that_is_not_ready_is_waited_for(relay, store, fault):
    rule = relay.add(fault, times=3)
    store.create("key", b"value")
    assert (rule.hits, store.get("key")) == (3, b"value")


@pytest.mark.xdist_group("own")
def test_safe_mode_stops_only_writes(own, open_store, name):
    store = open_store(own.url(name), own.env)
    store.create("old", b"value")
    own.set_safe_mode(True)
    try:
        assert store.get("old") == b"value"
        with fails("unavailable", "safe mode", within=DEADLINE):
            store.create("new", b"value")
    finally:
        own.set_safe_mode(False)
    assert store.listing() == ["old"]
    store.create("new", b"value")


def test_open_store_follows_a_failover(open_store, tmp_path):
    with Hdfs(tmp_path / "hdfs", name_nodes=2) as hdfs:
        store = open_store(hdfs.url("store"), hdfs.env)
        store.create("before", b"1")
        active, standby = hdfs.addresses
        assert open_store(f"webhdfs://{standby},{active}/stores/store", hdfs.env).listing() == [
            "before"
        ]
        hdfs.fail_over()
        store.create("after", b"2")
        assert [store.get(key) for key in store.listing()] == [b"2", b"1"]


@pytest.mark.xdist_group("own")
def test_open_store_outlives_a_restart(own, open_store, name):
    store = open_store(own.url(name), own.env)
    store.create("key", b"value")
    tag = store.stat("key")["tag"]
    own.stop()
    own.start()
    assert store.read("key", 0, 5, tag) == b"value"


@pytest.mark.xdist_group("secure")
def test_conformance_with_tls_and_kerberos(secure, name):
    check_conformance(secure.url(name), secure.env)


@pytest.mark.xdist_group("secure")
def test_no_ticket_says_to_run_kinit(secure, open_store, name, tmp_path):
    store = open_store(secure.url(name), secure.env | {"KRB5CCNAME": tmp_path / "none"})
    with fails("denied", "kinit"):
        store.get("key")


@pytest.mark.xdist_group("secure")
def test_tls_needs_a_trusted_authority(secure, open_store, name):
    with fails("failed", "cannot trust", "VERCD_HDFS_CA_BUNDLE"):
        open_store(secure.url(name), secure.env | {"VERCD_HDFS_CA_BUNDLE": None}).get("key")


@pytest.mark.xdist_group("secure")
def test_token_stands_in_for_a_ticket(secure, open_store, name, tmp_path):
    env = secure.env | {"KRB5CCNAME": tmp_path / "none", "VERCD_HDFS_TOKEN": secure.token()}
    store = open_store(secure.url(name), env)
    store.create("key", b"value")
    assert (store.get("key"), owner(secure, f"stores/{name}/key")) == (b"value", "alice")


@pytest.mark.xdist_group("secure")
def test_token_file_is_read_as_it_changes(secure, open_store, name, tmp_path):
    file, token = tmp_path / "token", secure.token()
    file.write_text(token + "\n")
    env = secure.env | {"KRB5CCNAME": tmp_path / "none", "VERCD_HDFS_TOKEN_FILE": file}
    store = open_store(secure.url(name), env)
    store.create("key", b"value")
    secure.cancel_token(token)
    with fails("denied", "delegation token", hiding=[token]):
        store.get("key")
    file.write_text(secure.token())
    assert store.get("key") == b"value"
