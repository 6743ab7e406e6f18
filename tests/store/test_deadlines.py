"""The retry policy, against a stand-in."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers.common import NO_PROXY, Reply
from servers.minio import client_env
from servers.relay import Relay, answer, hang, s3_error
from store_driver import DEADLINE, fails

OBJECT = {"etag": '"tag"', "last-modified": "Wed, 01 Jan 2025 00:00:00 GMT"}
STATUS = json.dumps({"FileStatus": {"type": "FILE", "length": 5}})


def open_s3(open_store, relay):
    return open_store("s3://bucket", client_env(f"http://{relay.address}"))


def open_hdfs(open_store, *relays):
    return open_store(f"webhdfs://{','.join(r.address for r in relays)}/store", NO_PROXY)


def drip(status, seconds):
    """Sends a byte of its body every half second."""

    def action(exchange):
        exchange.send_head(Reply(status, OBJECT), seconds * 2)
        for _ in range(seconds * 2):
            exchange.cleared.wait(0.5)
            exchange.send_body(b"x")
        exchange.cleared.wait(0.5)

    return action


def test_only_progress_keeps_a_call_alive(open_store):
    """The cases run side by side, since each takes the whole deadline."""

    def gives_up(opener, action, writes):
        with Relay() as relay:
            relay.add(action)
            store = opener(open_store, relay)
            with fails("unavailable", "key", within=DEADLINE):
                store.create("key", b"data") if writes else store.get("key")
            relay.reset_counts()
            with fails("unavailable", "key", within=2.5):
                store.stat("key")
            assert relay.requests == 1

    def keeps_going():
        with Relay() as relay:
            relay.add(drip(200, DEADLINE + 1))
            assert open_s3(open_store, relay).get("key") == b"xx" * (DEADLINE + 1)

    with ThreadPoolExecutor(20) as pool:
        cases = [pool.submit(keeps_going)] + [
            pool.submit(gives_up, opener, action, writes)
            for opener in (open_s3, open_hdfs)
            for action in (hang(), answer(500), drip(503, 60), answer(200, "<html>Log in</html>"))
            for writes in (False, True)
        ]
    for case in cases:
        case.result()


@pytest.mark.parametrize("opener", [open_s3, open_hdfs])
def test_refused_connections_fail_soon_and_recover_at_once(open_store, stand_in, opener):
    store = opener(open_store, stand_in)
    stand_in.stop()
    with fails("unavailable", stand_in.address, within=3):
        store.stat("key")
    with fails("unavailable", stand_in.address, within=1.5):
        store.stat("key")
    stand_in.start()
    stand_in.add(answer(200, STATUS), match="GETFILESTATUS")
    stand_in.add(answer(200, "value", OBJECT))
    assert store.stat("key")["size"] == 5

    stand_in.clear()
    passing = stand_in.add(s3_error(503, "SlowDown"), times=2)
    stand_in.add(answer(200, STATUS), match="GETFILESTATUS")
    stand_in.add(answer(200, "value", OBJECT))
    assert (store.stat("key")["size"], passing.hits) == (5, 2)


def test_silent_name_node_is_left_for_the_next(open_store, stand_in):
    with Relay() as silent:
        silent.add(hang())
        stand_in.add(answer(200, STATUS))
        store = open_hdfs(open_store, silent, stand_in)
        assert [store.stat("key")["size"] for _ in range(3)] == [5, 5, 5]
        assert silent.requests == 1


@pytest.mark.parametrize("opener", [open_s3, open_hdfs])
def test_interrupt_ends_a_call_that_waits(open_store, stand_in, opener):
    stand_in.add(hang())
    with fails("cancelled", "closed"):
        opener(open_store, stand_in).call("interrupted-stat", "key")
