"""What S3 and WebHDFS must both do, on real servers."""

import random

import pytest
from servers.relay import (
    LISTING,
    answer,
    end_early,
    lose_reply,
    reset_mid_body,
    small_pages,
)
from store_driver import StoreError, check_conformance, fails

DATA = random.Random(1).randbytes(1 << 20)
# Requests whose replies carry an object's bytes.
BYTES = r"^/vercd-test/[^?]*$|op=OPEN.*data-node="


def test_conformance(server, name):
    check_conformance(server.url(name), server.env)


def test_conformance_under_faults_and_small_pages(relay, name):
    rules = [
        relay.add(answer(503), every=17),
        relay.add(reset_mid_body(), "GET", every=10),
        relay.add(end_early(64 << 10), "GET", every=10),
        relay.add(small_pages(7), "GET", LISTING),
    ]
    check_conformance(relay.url(name), relay.env)
    assert all(rule.hits > 10 for rule in rules)


@pytest.mark.parametrize("fault", [reset_mid_body, end_early])
def test_broken_bodies_are_never_returned_short(relay, store, fault):
    store.create("pack", DATA)
    tag = store.stat("pack")["tag"]
    rules = [relay.add(fault(64 << 10), "GET", BYTES, times=3)]
    assert store.get("pack") == DATA
    for wanted in (None, tag):
        rules.append(relay.add(fault(64 << 10), "GET", BYTES, times=3))
        assert store.read("pack", 5, 900_000, wanted) == DATA[5:900_005]
    assert [rule.hits for rule in rules] == [3, 3, 3]


def test_resumed_read_never_mixes_two_objects(server, relay, store, name):
    def cut_and_replace(exchange):
        reply = exchange.forward()
        server.put(server.url(name) + "/pack", DATA[::-1])
        exchange.send_head(reply, len(reply.body))
        exchange.send_body(reply.body[:500_000])

    for read in (lambda: store.get("pack"), lambda: store.read("pack", 0, len(DATA))):
        store.replace("pack", DATA)
        relay.add(cut_and_replace, "GET", BYTES, times=1)
        assert read() == DATA[::-1]

    store.replace("pack", DATA)
    tag = store.stat("pack")["tag"]
    relay.add(cut_and_replace, "GET", BYTES, times=1)
    with fails("changed", "pack"):
        store.read("pack", 0, len(DATA), tag)


@pytest.mark.parametrize("step", ["/entry$|op=RENAME", "/entry$|data-node="])
def test_create_whose_reply_is_lost_happens_once(server, relay, store, name, step):
    rule = relay.add(lose_reply(), "PUT", step, times=1)
    try:
        store.create("entry", b"mine")
    except StoreError as error:
        assert error.code == "exists"
    assert rule.hits == 1
    assert store.get("entry") == b"mine"
    assert server.list(server.url(name)) == ["entry"]


def test_replace_whose_reply_is_lost_succeeds(server, relay, store, name):
    store.create("beat", b"old")
    rule = relay.add(lose_reply(), "PUT", "/beat$|op=RENAME", times=1)
    store.replace("beat", b"new")
    assert (rule.hits, store.get("beat")) == (1, b"new")
    assert server.list(server.url(name)) == ["beat"]


def test_failed_page_fails_the_listing(relay, store):
    for number in range(5):
        store.create(f"log/{number}", b"")
    relay.add(answer(403), "GET", "continuation-token|startafter")
    relay.add(small_pages(2), "GET", LISTING)
    with fails("denied", "cannot list"):
        store.listing("log")


def test_awkward_names_survive_page_breaks(relay, store):
    names = sorted(["a b", "a+b", "a%2Bb", "a&b=c", "a;b", "a#b", "é", "{x}"])
    for key in names:
        store.create(key, b"")
    relay.add(small_pages(1), "GET", LISTING)
    assert store.listing() == names


def test_connections_are_reused(relay, store):
    store.create("key", b"value")
    relay.reset_counts()
    assert [store.get("key") for _ in range(10)] == [b"value"] * 10
    assert relay.connections == 0


def test_store_recovers_when_its_server_is_back(store, relay):
    store.create("key", b"value")
    relay.stop()
    with fails("unavailable", relay.address, within=3):
        store.get("key")
    relay.start()
    assert store.get("key") == b"value"


def test_helpers_agree_with_the_store(server, store, name):
    url = server.url(name)
    server.put(f"{url}/a/b c", b"theirs")
    store.create("d", b"ours")
    assert (store.get("a/b c"), server.get(f"{url}/d")) == (b"theirs", b"ours")
    server.delete(f"{url}/d")
    assert server.list(url) == store.listing() == ["a/b c"]
