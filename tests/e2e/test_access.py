"""Credentials, weak stores, lost replies and outages, as a user of a remote store meets them."""

import json
import os
import time
import uuid

import pytest
from harness import DEADLINE, VERCD, eventually
from servers.hdfs import Hdfs
from servers.relay import Relay, hdfs_error, ignore_conditions, lose_reply, s3_error
from teamwork import FILES, HDFS, MODEL, S3, add_files, locations, read_all

REF = "models/m/v1"
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
s3_only = pytest.mark.parametrize("relay", [S3], indirect=True)


@pytest.fixture(params=[S3, HDFS])
def relay(request):
    with Relay(request.getfixturevalue(request.param)) as relay:
        relay.is_s3 = request.param == "minio"
        yield relay


@pytest.fixture
def store(relay):
    return relay.env | {"VERCD_STORE": relay.url(uuid.uuid4().hex)}


def test_reader_without_write_access_joins_reads_and_exports(make_home, relay, store, tmp_path):
    ref = add_files(make_home(**store))
    denial = (
        s3_error(403, "AccessDenied") if relay.is_s3 else hdfs_error(403, "AccessControlException")
    )
    writes = relay.add(denial, "PUT")
    reader = make_home(**store)
    assert read_all(reader.mount() / ref) == FILES
    assert writes.hits == 0
    assert "not recorded" in reader.run("export", ref, tmp_path / "out").stderr
    assert len(locations(reader, ref)) == 1
    assert store["VERCD_STORE"] in reader.refuses("add", "datasets/e", tmp_path / "out")
    assert "read-only for you" in reader.run("doctor", status=None).stdout


@pytest.mark.s3
def test_public_store_is_read_with_no_keys(make_home, minio, tmp_path):
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": ["*"]},
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": ["arn:aws:s3:::open-store", "arn:aws:s3:::open-store/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]}).encode()
    minio.call("PUT", "open-store").checked()
    minio.call("PUT", "open-store", {"policy": ""}, policy).checked()
    ref = add_files(make_home(**minio.env, VERCD_STORE="s3://open-store/v"))
    reader = make_home(**(minio.env | NO_KEYS))
    reader.run("init", "--store", "s3://open-store/v?unsigned")
    assert read_all(reader.mount() / ref) == FILES
    assert "unsigned" in reader.refuses("add", "datasets/e", tmp_path / "user")


@s3_only
def test_temporary_keys_renew_in_mid_build_and_are_kept_nowhere(
    make_home, make_project, gate, relay, store, tmp_path
):
    keys, config = tmp_path / "keys.json", tmp_path / "aws-config"
    config.write_text(f"[default]\ncredential_process = /bin/cat {keys}\n")
    old, new = relay.server.temporary_keys(), relay.server.temporary_keys()
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 6))
    keys.write_text(json.dumps(old | {"Expiration": soon}))
    tokens = []

    def note_token(exchange):
        tokens.append(exchange.fields["x-amz-security-token"])
        return exchange.forward()

    relay.add(note_token)
    home = make_home(**(store | NO_KEYS | {"AWS_CONFIG_FILE": str(config)}))
    home.register(make_project(MODEL.format(first=gate.hold)))
    home.run("build", REF, "--detach")
    gate.await_runs()
    (tmp_path / "next").write_text(json.dumps(new))
    (tmp_path / "next").rename(keys)
    eventually(lambda: tokens[-1] == new["SessionToken"])
    gate.open()
    home.run("build", REF)
    assert (tokens[0], gate.runs) == (old["SessionToken"], 1)
    home.run("stop")
    kept = b"".join(read_all(home.folder).values())
    assert not any(each["SecretAccessKey"].encode() in kept for each in (old, new))


@s3_only
def test_store_without_create_if_absent_is_refused_with_nothing_written(make_home, relay, store):
    relay.add(ignore_conditions(), "PUT")
    home = make_home(**store)
    assert "If-None-Match" in home.refuses("init")
    assert relay.server.list(store["VERCD_STORE"]) == []
    assert "FAILED  store" in home.run("doctor", status=1).stdout


@s3_only
def test_joined_store_without_create_if_absent_is_not_written_to(make_home, relay, store, tmp_path):
    add_files(make_home(**store))
    before = relay.server.list(store["VERCD_STORE"])
    relay.add(ignore_conditions(), "PUT")
    (tmp_path / "file").write_text("new")
    assert "If-None-Match" in make_home(**store).refuses("add", "datasets/e", tmp_path / "file")
    assert relay.server.list(store["VERCD_STORE"]) == before


def test_commits_whose_replies_are_lost_land_exactly_once(
    make_home, make_project, gate, relay, store
):
    commit = "/log/" if relay.is_s3 else "/log/.*op=RENAME"
    rules = [relay.add(lose_reply(), "PUT", f"(?=.*{n:012}).*{commit}", times=1) for n in (1, 2, 3)]
    home = make_home(**store)
    assert home.register(make_project(MODEL.format(first=gate.count))) == [REF]
    home.run("build", REF)
    assert [rule.hits for rule in rules] == [1, 1, 1]
    assert (home.states(), home.status()["log_entries"], gate.runs) == ({REF: "built"}, 3, 1)


def test_finished_build_waits_out_a_short_outage(make_home, make_project, gate, relay, store):
    home = make_home(**store)
    home.register(make_project(MODEL.format(first=gate.hold)))
    home.run("build", REF, "--detach")
    gate.await_runs()
    relay.stop()
    gate.open()
    eventually(lambda: home.status()["builds"][0]["detail"] == "waiting for the store")
    relay.start()
    eventually(lambda: home.state(REF) == "built")
    assert gate.runs == 1


def test_finished_build_outlasts_a_long_outage_and_a_restart(
    make_home, make_project, gate, shared_store, tmp_path
):
    with Relay(shared_store.server) as relay:
        store = shared_store.env
        if shared_store.server:
            store = relay.env | {"VERCD_STORE": relay.url(uuid.uuid4().hex)}
        home = make_home(**store, VERCD_CLAIM_TIMEOUT="1")
        home.register(make_project(MODEL.format(first=gate.hold)))
        build = home.start(VERCD, "build", REF)
        gate.await_runs()
        relay.stop()
        if not shared_store.server:
            os.rename(shared_store.url, tmp_path / "away")
        gate.open()
        assert build.wait(DEADLINE) == 1
        home.run("stop")
        relay.start()
        if not shared_store.server:
            os.rename(tmp_path / "away", shared_store.url)
        home.run("build", REF)
        assert (home.state(REF), gate.runs) == ("built", 1)
        assert "ended" in home.run("log", REF).stdout


@pytest.mark.hdfs
def test_homes_with_a_ticket_and_a_token_share_a_secure_cluster(make_home, tmp_path):
    with Hdfs(tmp_path / "hdfs", secure=True) as cluster:
        store, token = cluster.env | {"VERCD_STORE": cluster.url("team")}, cluster.token()
        no_ticket = store | {"KRB5CCNAME": str(tmp_path / "none")}
        ref = add_files(make_home(**store))
        reader = make_home(**(no_ticket | {"VERCD_HDFS_TOKEN": token}))
        assert read_all(reader.mount() / ref) == FILES
        reader.run("stop")
        assert token.encode() not in b"".join(read_all(reader.folder).values())
        assert "kinit" in make_home(**no_ticket).run("doctor", status=1).stdout
