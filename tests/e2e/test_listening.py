"""Who may reach the daemon over TCP, and what a client can cost it."""

import http.client
import json
import os
import select
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import VERCD, eventually, write_tree
from serving import Api, make_certificate, serve, token_of

BUILD = '{"refs": ["models/m"]}'


def raw_request(api, line, body=""):
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {api.token}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def tcp_sockets(pid):
    links = set()
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            links.add(os.readlink(fd))
    tables = [Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6")]
    rows = [row.split() for t in tables if t.exists() for row in t.read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in links]


def page_of(home, *flags):
    url, token = home.json("ui", *flags)["url"].split("/#token=")
    return Api(url, token)


def is_closed(connection):
    with suppress(ConnectionError):
        return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(1)
    return True


def test_there_is_no_tcp_until_it_is_asked_for_and_then_only_loopback(home):
    home.run("status")
    assert tcp_sockets(home.daemon_pid()) == []
    home.run("stop")
    serve(home)
    assert tcp_sockets(home.daemon_pid()) == ["0100007F"]


def test_every_call_needs_a_token(home):
    api = serve(home)
    for token in (None, "x", api.token[:-1], api.token + "0", api.token.swapcase()):
        for path in ("/v1/status", "/metrics", "/v1/openapi.json", "/v1/nothing"):
            reply = api.using(token).get(path)
            assert "Authorization: Bearer" in reply.error(401, "denied")
            assert reply.headers["WWW-Authenticate"] == "Bearer"
    stranger = api.using(None)
    stranger.get(f"/v1/status?token={api.token}", Cookie=f"token={api.token}").error(401, "denied")
    assert api.get("/v1/status").json()["pid"] == home.daemon_pid()


def test_a_read_only_token_can_only_get(home):
    api = serve(home)
    reader = api.using(token_of(home, "read"))
    refused = 0
    for path, item in reader.get("/v1/openapi.json").json()["paths"].items():
        path = path.format(kind="models", namespace="n", name="m", version="v1", release="1.0")
        for method in item.keys() - {"get", "parameters"}:
            assert "read-only" in reader.call(method.upper(), path).error(403, "denied")
            refused += 1
    assert refused >= 15
    reader.get("/v1/daemon").error(403, "denied")
    assert reader.get("/v1/versions").json()["versions"] == []


def test_tokens_stay_out_of_sight_of_other_users_and_of_builds(home, make_project):
    api = serve(home)
    tokens = home.folder / "config/tokens"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (tokens, *tokens.iterdir())]
    assert modes == [0o700, 0o600, 0o600]
    look = f"cat {tokens}/* /proc/[0-9]*/environ /proc/[0-9]*/cmdline >$VERCD_OUT/seen || true"
    home.register(make_project(f"models:\n  m:\n    run: {look}\n"))
    api.post("/v1/build", refs=["models/m"]).json()
    seen = api.get("/v1/models/m/v1/content?path=seen").body.decode()
    assert "VERCD_OUT" in seen
    home.run("stop")
    said = home.server.stderr.read()
    assert not any(token_of(home, name) in seen + said for name in ("read", "write"))


def test_a_token_outlasts_the_daemon_and_a_change_holds_at_once(home):
    first = serve(home).token
    home.run("stop")
    api = serve(home)
    assert api.token == first
    (home.folder / "config/tokens/write").write_bytes(
        b"\xef\xbb\xbf an-own-token-of-some-length\r\n"
    )
    api.get("/v1/status").error(401, "denied")
    api.using("an-own-token-of-some-length").post("/v1/evict", all=True).json()
    (home.folder / "config/tokens/write").write_text("")
    api.using(None).get("/v1/status", Authorization="Bearer ").error(401, "denied")


@pytest.mark.parametrize(
    "text, mode, complaint",
    [
        ("short", 0o600, "at least 20"),
        ("a" * 32, 0o644, "chmod 600"),
        ("a" * 32, 0o600, "the same"),
    ],
)
def test_a_weak_token_is_refused(home, text, mode, complaint):
    for path in write_tree(home.folder / "config/tokens", {"read": text, "write": text}).iterdir():
        path.chmod(mode)
    assert complaint in home.refuses("serve", "--listen", "0")
    assert home.daemon_pid() is None


def test_an_address_beyond_loopback_needs_tls(home, tmp_path):
    alone = ("unshare", "--user", "--map-root-user", "--net")
    for address in ("0.0.0.0:0", "[::]:0"):
        daemon = home.start(*alone, VERCD, "serve", "--listen", address)
        assert "--tls-cert" in daemon.communicate()[1] and daemon.returncode == 2
    _, flags = make_certificate(tmp_path / "tls")
    assert serve(home, *flags, address="0.0.0.0:0", inside=alone).url.startswith("https://0.0.0.0:")


def test_tls_serves_the_api_and_nothing_in_the_clear(home, tmp_path):
    certificate, flags = make_certificate(tmp_path / "tls")
    api = serve(home, *flags, certificate=certificate)
    assert api.get("/v1/status", Host="vercd.test", Origin="https://vercd.test").json()
    api.get("/v1/status", Origin=api.url.replace("https", "http")).error(403, "denied")
    with pytest.raises((ConnectionError, http.client.BadStatusLine)):
        Api(api.url, api.token).get("/v1/status")


def test_mistakes_in_the_flags_are_named(home, make_home, tmp_path):
    certificate, flags = make_certificate(tmp_path / "tls")
    _, others = make_certificate(tmp_path / "other")
    for address in ("", "localhost", "70000", "::1:80", "http://127.0.0.1:80", "127.0.0.1:"):
        assert "HOST:PORT" in home.refuses("serve", "--listen", address, status=2)
    assert "--listen" in home.refuses("serve", *flags, status=2)
    assert "both" in home.refuses("serve", "--listen", "0", "--tls-cert", certificate, status=2)
    assert "its own key" in home.refuses("serve", "--listen", "0", *flags[:2], *others[2:])
    taken = urlsplit(serve(make_home()).url).netloc
    assert "already in use" in home.refuses("serve", "--listen", taken)


def test_other_sites_cannot_use_a_browser_against_it(home):
    api = serve(home)
    for host in ("site.test", "localhost.site.test:80", "127.0.0.1.site.test", ""):
        for path in ("/", "/v1/status"):
            assert "Host" in api.get(path, Host=host).error(403, "denied")
    for origin in ("https://site.test", "null", "http://127.0.0.1:1", api.url + "0"):
        api.call("POST", "/v1/evict", {"all": True}, {"Origin": origin}).error(403, "denied")
        asked = api.using(None).call("OPTIONS", "/v1/status", None, {"Origin": origin})
        assert asked.status == 403 and "Access-Control" not in str(asked.headers)
    for host in ("localhost:9", "[::1]:9", "127.0.0.1"):
        reply = api.get("/v1/status", Host=host, Origin=f"http://{host}")
        assert reply.json() and "Set-Cookie" not in reply.headers


def test_a_body_past_the_limit_is_refused(home):
    api = serve(home)
    with api.open("POST", "/v1/evict", None, {"Content-Length": str(2**40)}) as unsent:
        assert unsent.status == 413 and "16 MiB" in json.load(unsent)["error"]["message"]
    api.call("POST", "/v1/evict", iter([b" " * 2**20] * 17)).error(413, "usage")
    assert api.call("POST", "/v1/evict", b'{"all": true}'.ljust(2**24)).json()


def test_a_client_that_leaves_a_silent_call_frees_its_connection(home, make_project, gate):
    api = serve(home)
    home.register(make_project(f"models:\n  m:\n    run: {gate.hold}\n"))
    with api.connect() as waiter:
        waiter.sendall(raw_request(api, "POST /v1/build", BUILD))
        gate.await_runs()
        assert len(tcp_sockets(home.daemon_pid())) == 2
    eventually(lambda: len(tcp_sockets(home.daemon_pid())) == 1)
    assert home.state("models/m") == "building"


def test_a_crowd_without_tokens_makes_way(home):
    api = serve(home)
    with ExitStack() as stack:
        first = stack.enter_context(api.connect())
        for _ in range(600):
            stack.enter_context(api.connect())
        assert api.get("/v1/status").json()
        assert is_closed(first)


@pytest.mark.slow
def test_slow_clients_are_sent_away_and_a_long_call_is_not(home, make_project, gate, tmp_path):
    api = serve(home)
    home.add("sources/s", write_tree(tmp_path / "data", {"big": os.urandom(32 << 20)}))
    home.register(make_project(f"models:\n  m:\n    run: {gate.hold}; touch $VERCD_OUT/x\n"))
    with api.connect() as waiter, api.connect() as deaf, api.connect() as a, api.connect() as b:
        waiter.sendall(raw_request(api, "POST /v1/build", BUILD))
        deaf.sendall(raw_request(api, "GET /v1/sources/s/v1/content?path=big"))
        a.sendall(raw_request(api, "GET /v1/status")[:-2] + b"X-Padding: ")
        b.sendall(raw_request(api, "POST /v1/evict", "x" * 100_000).rstrip(b"x"))
        gate.await_runs()

        def trickle():
            for slow in (a, b):
                with suppress(ConnectionError):
                    slow.send(b"x")
            return len(tcp_sockets(home.daemon_pid())) == 2

        eventually(trickle, 180)
        gate.open()
        assert waiter.recv(12) == b"HTTP/1.1 200"


def test_ui_gives_a_link_that_reads_until_the_daemon_stops(home):
    page = page_of(home)
    assert page == page_of(home) and tcp_sockets(home.daemon_pid()) == ["0100007F"]
    assert page.get("/v1/versions").json()["versions"] == []
    page.post("/v1/ui").error(403, "denied")
    assert not (home.folder / "config/tokens").exists()
    home.run("stop")
    again = page_of(home, "--port", urlsplit(page.url).port)
    assert again.url == page.url
    page.get("/v1/versions").error(401, "denied")


def test_ui_keeps_its_token_out_of_the_browsers_arguments(home, tmp_path):
    opener = f'#!/bin/sh\necho "$@" >{tmp_path}/part && mv {tmp_path}/part {tmp_path}/opened\n'
    (write_tree(tmp_path / "bin", {"xdg-open": opener}) / "xdg-open").chmod(0o755)
    link = home.run("ui", env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}).stdout.strip()
    eventually((tmp_path / "opened").exists)
    opened = Path((tmp_path / "opened").read_text().strip())
    assert link in opened.read_text() and stat.S_IMODE(opened.stat().st_mode) == 0o600
    assert "Open that link" in home.run("ui", env={"PATH": str(tmp_path / "none")}).stderr
