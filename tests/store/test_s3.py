"""S3's own behaviour, on MinIO."""

import json
import random

import pytest
from servers.minio import BUCKET, KEY_ID, SECRET, Minio
from servers.relay import (
    answer,
    end_early,
    ignore_conditions,
    lose_reply,
    s3_error,
)
from store_driver import fails

pytestmark = pytest.mark.s3

LARGE = random.Random(2).randbytes(17 << 20)


@pytest.fixture
def server(minio):
    return minio


def test_probe_refuses_a_server_that_ignores_conditions(minio, relay, store, name):
    relay.add(ignore_conditions())
    with fails("unsupported", "does not honour create-if-absent"):
        store.call("probe")
    assert minio.list(minio.url(name)) == []


def test_probe_passes_though_a_reply_is_lost(relay, store):
    rule = relay.add(lose_reply(), "PUT", times=1)
    store.call("probe")
    assert rule.hits == 1


def test_change_is_noticed_on_a_server_that_ignores_conditions(relay, store):
    store.create("source", b"old")
    tag = store.stat("source")["tag"]
    store.replace("source", b"new")
    relay.add(ignore_conditions())
    with fails("changed"):
        store.read("source", 0, 3, tag)


@pytest.mark.parametrize(
    "status, code",
    [
        (409, "ConditionalRequestConflict"),
        (503, "SlowDown"),
        (500, "InternalError"),
        (400, "RequestTimeout"),
        (200, "InternalError"),
    ],
)
def test_passing_errors_are_retried(relay, store, status, code):
    rules = [relay.add(s3_error(status, code), method, times=2) for method in ("PUT", "GET")]
    store.create("entry", b"value")
    assert store.get("entry") == b"value"
    assert [rule.hits for rule in rules] == [2, 2]


def test_short_bodies_are_resumed_not_repeated(relay, store):
    data = LARGE[: 1 << 20]
    store.create("pack", data)
    relay.reset_counts()
    rule = relay.add(end_early(64 << 10), "GET", times=15)
    assert store.get("pack") == data
    assert (rule.hits, relay.bytes_down) == (15, len(data))


@pytest.mark.parametrize(
    "fault", [lose_reply(), answer(200, "  \n<Error><Code>InternalError</Code></Error>")]
)
def test_multipart_completion_is_settled(relay, store, fault):
    rule = relay.add(fault, "POST", "uploadId=", times=1)
    store.replace("large", LARGE)
    assert rule.hits == 1
    assert store.get("large") == LARGE


def test_upload_that_vanished_is_not_taken_for_done(relay, store):
    store.replace("large", LARGE)
    relay.add(s3_error(404, "NoSuchUpload"), "POST", "uploadId=")
    with fails("failed", "NoSuchUpload"):
        store.replace("large", LARGE[::-1])


def test_failed_multipart_upload_is_aborted(minio, relay, store, name):
    def uploads():
        query = {"uploads": "", "prefix": f"stores/{name}/large"}
        return minio.call("GET", BUCKET, query).checked().body.count(b"<UploadId>")

    def refuse(exchange):
        seen.append(uploads())
        return s3_error(403, "AccessDenied")(exchange)

    seen = []
    relay.add(refuse, "PUT", "partNumber=2")
    with fails("denied", "s3:PutObject"):
        store.replace("large", LARGE)
    assert (seen, uploads(), store.listing()) == ([1], 0, [])


def test_listing_crosses_the_servers_own_page_size(minio, relay, store, name):
    keys = [f"{number:04}" for number in range(1005)]
    for key in keys:
        minio.put(f"{minio.url(name)}/{key}", b"")
    assert store.listing() == keys
    assert relay.requests == 2


def test_folder_markers_are_listed_as_folders(minio, store, name):
    minio.put(minio.url(name) + "/a/empty/", b"")
    assert store.listing("a") == ["a/empty/"]
    assert store.listing("a/empty") == []


def test_missing_bucket_is_not_a_missing_key(minio, open_store):
    store = open_store("s3://no-such-bucket/store", minio.env)
    calls = [store.get, store.stat, store.listing, lambda key: store.create(key, b"")]
    for call in [*calls, lambda key: store.call("remove", key)]:
        with fails("invalid", "no bucket 'no-such-bucket'", "create it"):
            call("key")


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_keys_are_named_by_origin(minio, open_store, name, variable):
    store = open_store(minio.url(name), minio.env | {variable: "not-this-one"})
    with fails("denied", "keys from the environment are wrong", hiding=["not-this-one", SECRET]):
        store.get("key")


def test_session_token_is_sent(minio, open_store, name):
    keys = minio.temporary_keys()
    env = minio.env | {
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
    }
    with fails("denied"):
        open_store(minio.url(name), env).listing()
    store = open_store(minio.url(name), env | {"AWS_SESSION_TOKEN": keys["SessionToken"]})
    store.create("key", b"value")
    assert store.get("key") == b"value"


def test_profile_in_the_url_beats_the_environment(minio, open_store, stand_in, name, tmp_path):
    config = tmp_path / "config"
    config.write_text(
        f"[profile replica]\nendpoint_url = {minio.endpoint}\n"
        f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    )
    env = minio.via(stand_in.address)[0] | {"AWS_CONFIG_FILE": config, "AWS_ACCESS_KEY_ID": "other"}
    open_store(minio.url(name) + "?profile=replica", env).create("key", b"value")
    assert (minio.get(minio.url(name) + "/key"), stand_in.requests) == (b"value", 0)


@pytest.mark.parametrize("option, env", [("?unsigned", {}), ("", {"VERCD_S3_UNSIGNED": "1"})])
def test_public_bucket_is_read_unsigned(minio, open_store, name, option, env):
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": ["*"]},
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]}).encode()
    minio.call("PUT", name).checked()
    minio.call("PUT", name, {"policy": ""}, policy).checked()
    minio.put(f"s3://{name}/key", b"public")
    store = open_store(f"s3://{name}{option}", minio.env | env)
    assert (store.listing(), store.get("key")) == (["key"], b"public")
    with fails("denied", "unsigned"):
        store.create("other", b"")


def test_tls_needs_a_trusted_authority(open_store, tmp_path):
    with Minio(tmp_path / "minio", tls=True) as minio:
        store = open_store(minio.url("store"), minio.env)
        store.create("key", b"value")
        assert store.get("key") == b"value"
        with fails("failed", "cannot trust", "AWS_CA_BUNDLE"):
            open_store(minio.url("store"), minio.env | {"AWS_CA_BUNDLE": None}).get("key")

        config = tmp_path / "config"
        config.write_text(f"[default]\nca_bundle = {minio.ca_bundle}\n")
        env = minio.env | {"AWS_CA_BUNDLE": None, "AWS_CONFIG_FILE": config}
        assert open_store(minio.url("store"), env).get("key") == b"value"


def test_open_store_outlives_a_restart(open_store, tmp_path):
    with Minio(tmp_path / "minio") as minio:
        store = open_store(minio.url("store"), minio.env)
        store.create("key", b"value")
        minio.stop()
        minio.start()
        assert store.get("key") == b"value"
