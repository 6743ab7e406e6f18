"""Credentials, and replies that MinIO does not give, against a stand-in."""

import json
import re
import time
from datetime import datetime, timedelta, timezone

import pytest
from servers.common import Reply
from servers.minio import client_env
from servers.relay import answer, s3_error
from store_driver import fails

OBJECT = {"etag": '"tag"', "last-modified": "Wed, 01 Jan 2025 00:00:00 GMT"}


def echo_signer(exchange):
    """Serves an object that reads "KEY_ID REGION TOKEN"."""
    key, region = re.search(r"=(.*?)/\d+/(.*?)/", exchange.fields["authorization"]).groups()
    token = exchange.fields.get("x-amz-security-token", "-")
    return Reply(200, OBJECT, f"{key} {region} {token}".encode())


@pytest.fixture
def env(stand_in, tmp_path):
    """Has no keys, and a PATH on which the only AWS CLI is one that the test writes."""
    return client_env(f"http://{stand_in.address}") | {
        "AWS_ACCESS_KEY_ID": None,
        "AWS_SECRET_ACCESS_KEY": None,
        "AWS_REGION": None,
        "AWS_PROFILE": None,
        "AWS_CONFIG_FILE": tmp_path / "config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
        "PATH": tmp_path,
    }


@pytest.fixture
def store(open_store, stand_in):
    return open_store("s3://bucket", client_env(f"http://{stand_in.address}"))


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def write_supplier(path, key, seconds=3600):
    """A program that prints temporary keys, and notes its arguments in PATH.calls."""
    zone = timezone(timedelta(hours=-5))
    expiration = (datetime.now(zone) + timedelta(seconds=seconds)).isoformat()
    keys = {"AccessKeyId": key, "SecretAccessKey": "hush", "SessionToken": f"token-{key}"}
    text = json.dumps(keys | {"Version": 1, "Expiration": expiration})
    write_program(path, f'echo "$*" >>"$0.calls"; echo \'{text}\'')


@pytest.fixture
def supplier(tmp_path):
    (tmp_path / "config").write_text(f"[default]\ncredential_process = '{tmp_path}/my keys' -x\n")
    return tmp_path / "my keys"


def test_profile_gives_keys_region_and_endpoint(open_store, stand_in, env, tmp_path):
    (tmp_path / "config").write_text(
        "; comment\n[default]\nregion = wrong\n"
        "[profile team]\nservices = local\ns3 =\n  region = nested\nregion=eu-west-1\n"
        f"[services local]\ns3 =\n  endpoint_url = http://{stand_in.address}/right/\n"
    )
    (tmp_path / "credentials").write_text(
        "[team]\r\naws_access_key_id = team\r\naws_secret_access_key = hush\r\n"
    )
    stand_in.add(echo_signer)
    assert open_store("s3://bucket?profile=team", env).get("key") == b"team eu-west-1 -"
    assert open_store("s3://bucket", env | {"AWS_PROFILE": "team"}).get("key").startswith(b"team")
    assert stand_in.log == ["GET /right/bucket/key", "GET /bucket/key"]


def test_bucket_can_be_part_of_the_host_name(open_store, stand_in, tmp_path):
    (tmp_path / "config").write_text("[default]\ns3 =\n  addressing_style = virtual\n")
    stand_in.add(lambda exchange: Reply(200, OBJECT, exchange.fields["host"].encode()))
    # libcurl takes every name under localhost for loopback, with no lookup.
    env = client_env(f"http://localhost:{stand_in.port}") | {"AWS_CONFIG_FILE": tmp_path / "config"}
    assert open_store("s3://bucket", env).get("key") == b"bucket.localhost:%d" % stand_in.port
    assert stand_in.log == ["GET /key"]


def test_unknown_profile_is_refused(open_store, env):
    with fails("invalid", "no AWS profile 'typo'"):
        open_store("s3://bucket?profile=typo", env).get("key")


def test_no_credentials_names_the_ways_out(open_store, stand_in, env):
    with fails("denied", "no AWS credentials", "AWS_ACCESS_KEY_ID", "?unsigned"):
        open_store("s3://bucket", env).get("key")
    assert stand_in.requests == 0


def test_roles_are_left_to_the_aws_cli(open_store, stand_in, env, tmp_path):
    (tmp_path / "config").write_text(
        "[profile job]\nrole_arn = role\naws_access_key_id = base\naws_secret_access_key = hush\n"
    )
    write_supplier(tmp_path / "aws", "role")
    stand_in.add(echo_signer)
    store = open_store("s3://bucket?profile=job", env)
    assert [store.get("key") for _ in range(3)] == [b"role us-east-1 token-role"] * 3
    calls = (tmp_path / "aws.calls").read_text()
    assert calls == "configure export-credentials --format process --profile job\n"


def test_temporary_keys_are_renewed_before_they_expire(open_store, stand_in, env, supplier):
    stand_in.add(echo_signer)
    store = open_store("s3://bucket", env)
    expiry = time.monotonic() + 6
    write_supplier(supplier, "first", seconds=6)
    assert store.get("key").startswith(b"first")
    write_supplier(supplier, "second")
    while store.get("key").startswith(b"first"):
        time.sleep(0.1)
    assert time.monotonic() < expiry - 1


def test_keys_are_renewed_when_the_server_says_expired(open_store, stand_in, env, supplier):
    write_supplier(supplier, "first")
    stand_in.add(echo_signer, times=1)
    stand_in.add(s3_error(400, "ExpiredToken"), times=1)
    stand_in.add(echo_signer)
    store = open_store("s3://bucket", env)
    assert store.get("key").startswith(b"first")
    write_supplier(supplier, "second")
    assert store.get("key") == b"second us-east-1 token-second"


def test_keys_that_stay_expired_are_reported_without_them(open_store, stand_in, env, supplier):
    write_supplier(supplier, "stale")
    stand_in.add(s3_error(400, "ExpiredToken", "token-stale is over"))
    with fails("denied", "credential_process", "expired", hiding=["token-stale", "hush"]):
        open_store("s3://bucket", env).get("key")
    assert stand_in.requests == 1


@pytest.mark.parametrize(
    "script, part",
    [
        ("echo 'log in first' >&2; exit 3", "log in first"),
        ("echo '{\"SecretAccessKey\": hush}'", "malformed"),
        ('printf %s \'{"AccessKeyId": "a\\nb", "SecretAccessKey": "hush"}\'', "malformed"),
    ],
)
def test_broken_credential_process_is_explained(open_store, env, supplier, script, part):
    write_program(supplier, script)
    with fails("denied", "credential_process", part, hiding=["hush"]):
        open_store("s3://bucket", env).get("key")


@pytest.mark.parametrize(
    "redirect",
    [
        s3_error(301, "PermanentRedirect", headers={"x-amz-bucket-region": "eu-north-1"}),
        answer(400, "<Error><Code>Malformed</Code><Region>eu-north-1</Region></Error>"),
    ],
)
def test_region_is_corrected_once(stand_in, store, redirect):
    stand_in.add(redirect, times=1)
    stand_in.add(echo_signer)
    assert [store.get("key").split()[1] for _ in range(2)] == [b"eu-north-1"] * 2
    assert stand_in.requests == 3


@pytest.mark.parametrize(
    "action, code, part",
    [
        (s3_error(404, "NoSuchKey"), "not_found", "s3://bucket/key"),
        (answer(404, "<html>Not Found</html>"), "failed", "check the endpoint"),
        (answer(404), "failed", "HTTP 404"),
        (s3_error(403, "AccessDenied"), "denied", "s3:ListBucket"),
        (s3_error(403, "RequestTimeTooSkewed"), "denied", "set this machine's clock"),
        (s3_error(403, "InvalidObjectState"), "denied", "archive"),
        (s3_error(507, "XMinioStorageFull"), "no_space", "StorageFull"),
        (s3_error(301, "Moved", headers={"x-amz-bucket-region": "a/b"}), "failed", "region"),
    ],
)
def test_errors_say_what_to_do(stand_in, store, action, code, part):
    stand_in.add(action)
    for call in (store.get, store.stat):
        with fails(code, part):
            call("key")
    assert stand_in.requests == 2


def test_server_that_ignores_ranges_gives_no_wrong_bytes(stand_in, store):
    stand_in.add(answer(200, "0123456789", OBJECT))
    with fails("unsupported", "Range"):
        store.read("key", 3, 4)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "<IsTruncated>true</IsTruncated>",
        "<IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken>",
        "<IsTruncated>false</IsTruncated><Contents><Key>no-size</Key></Contents>",
    ],
)
def test_doubtful_listing_is_an_error(stand_in, store, content):
    stand_in.add(answer(200, f"<ListBucketResult>{content}</ListBucketResult>"))
    with fails("failed", "listing"):
        store.listing()


def test_endpoint_with_a_password_is_refused_without_it(open_store, stand_in):
    store = open_store("s3://bucket", client_env(f"http://me:hush@{stand_in.address}"))
    with fails("invalid", "AWS_ENDPOINT_URL", hiding=["hush"]):
        store.get("key")
