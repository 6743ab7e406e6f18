"""The REST API, as a program on another machine uses it."""

import base64
import hashlib
import http.client
import json
import os
import re

import pytest
from harness import eventually, write_tree
from serving import serve, token_of

CONTENT = "/v1/sources/s/v1/content?path="


@pytest.fixture
def api(home):
    return serve(home)


@pytest.fixture
def reader(api, home):
    return api.using(token_of(home, "read"))


def add(api, folder, files):
    return api.post("/v1/add", artifact="sources/s", path=str(write_tree(folder, files))).json()


def register(api, project):
    return api.post("/v1/register", folder=str(project.folder)).json()


def get_everything(api, kind):
    """The reply of each GET in the document, for KIND/m/v1."""
    given = {"path": "x", "refs": f"{kind}/m/v1", "follow": "true"}
    for path, item in api.get("/v1/openapi.json").json()["paths"].items():
        if "get" in item:
            path = path.format(kind=kind, namespace="n", name="m", version="v1", release="1.0")
            names = [one["name"] for one in item["get"].get("parameters", [])]
            yield api.get(f"{path}?" + "&".join(f"{n}={given[n]}" for n in names if n in given))


def test_folders_are_listed_in_pages(api, reader, tmp_path):
    names = [f"{number:03}" for number in range(25)]
    add(api, tmp_path / "data", {f"in/{name}": name for name in names})
    found, after = [], ""
    while after is not None:
        page = reader.get(f"/v1/sources/s/v1/files?path=in&limit=10{after}").json()
        assert page["total"] == 25 and len(page["entries"]) <= 10
        found += page["entries"]
        after = page["next"] and f"&after={page['next']}"
    assert [entry["path"] for entry in found] == [f"in/{name}" for name in names]
    assert found[7]["sha256"] == hashlib.sha256(b"007").hexdigest()
    assert reader.get("/v1/sources/s/v1/files?path=in/007").json()["entry"] == found[7]


def test_any_name_can_be_read_by_the_path_that_its_listing_gives(api, reader, tmp_path):
    names = ["a b+c", "50%25", "q?x=1&y#z", "new\nline", "é", os.fsdecode(b"\xff\xfe"), "<b>.html"]
    files = {name: os.fsencode(name) for name in names}
    add(api, tmp_path / "data", files)
    entries = reader.get("/v1/sources/s/latest/files").json()["entries"]
    assert [reader.get(CONTENT + entry["path"]).body for entry in entries] == sorted(files.values())


def test_no_path_or_symlink_leads_out_of_a_version(api, reader, make_project, tmp_path):
    secret = write_tree(tmp_path, {"secret": "secret"}) / "secret"
    run = f"cd $VERCD_OUT; mkdir d; echo in >d/f; ln -s d/f near; ln -s {secret} far"
    register(api, make_project(f"models:\n  m:\n    run: {run}\n"))
    api.post("/v1/build", refs=["models/m"]).json()
    content = "/v1/models/m/v1/content?path="
    assert reader.get(content + "near").body == b"in\n"
    for path in ("far", str(secret), "../" * 20 + str(secret), "d/f/x"):
        assert "models/m/v1 has no" in reader.get(content + path).error(404, "not_found")
    assert "folder" in reader.get(content + "d").error(400, "invalid")
    reader.get(content + "near%00").error(400, "usage")


def test_content_comes_in_ranges(api, reader, tmp_path):
    data = os.urandom(700_000)
    add(api, tmp_path / "data", {"f": data, "empty": ""})
    whole = reader.get(CONTENT + "f")
    assert (whole.status, whole.body) == (200, data)
    for asked, first, end in [
        ("0-0", 0, 1),
        ("65530-400000", 65530, 400001),
        ("699990-", 699990, 700000),
        ("699990-999999", 699990, 700000),
        ("-5", 699995, 700000),
        ("-999999", 0, 700000),
    ]:
        part = reader.get(CONTENT + "f", Range=f"bytes={asked}", If_Range=whole.headers["ETag"])
        assert (part.status, part.body) == (206, data[first:end])
        assert part.headers["Content-Range"] == f"bytes {first}-{end - 1}/700000"
    for asked in ("700000-", "-0"):
        reader.get(CONTENT + "f", Range=f"bytes={asked}").error(416, "usage")
    for asked in ("5-2", "0-1,5-6", "-", "x"):
        assert reader.get(CONTENT + "f", Range=f"bytes={asked}").body == data
    assert reader.get(CONTENT + "f", Range="bytes=0-0", If_Range='"other"').body == data
    head = reader.call("HEAD", CONTENT + "f")
    assert (head.headers["Content-Length"], head.body) == ("700000", b"")
    empty = reader.get(CONTENT + "empty")
    assert (empty.status, empty.body) == (200, b"")


def test_recorded_code_can_be_read_before_a_build(api, reader, make_project):
    register(api, make_project("models:\n  m:\n    run: sh train.sh\n", {"train.sh": "true"}))
    assert reader.get("/v1/models/m/v1/content?code=true&path=train.sh").body == b"true"


def test_a_build_without_variables_keeps_the_tools_of_the_registration(api, home, make_project):
    recipe = "models:\n  m:\n    run: echo $CUDA_HOME ${#KEY} >$VERCD_OUT/x\n    pass_env: [KEY]\n"
    home.register(make_project(recipe), env={"CUDA_HOME": "/registered"})
    api.post("/v1/build", refs=["models/m"], env={"KEY": "12345678"}).json()
    assert api.get("/v1/models/m/v1/content?path=x").body == b"/registered 8\n"


def test_a_registration_without_variables_takes_the_daemons_tools(make_home, make_project):
    api = serve(make_home(CUDA_HOME="/daemon", UNRELATED="secret"))
    run = "echo $CUDA_HOME $UNRELATED >$VERCD_OUT/x"
    register(
        api, make_project(f"models:\n  m:\n    run: {run}\n    fingerprint: echo $CUDA_HOME\n")
    )
    api.post("/v1/build", refs=["models/m"]).json()
    assert api.get("/v1/models/m/v1/content?path=x").body == b"/daemon\n"


def test_no_path_is_taken_from_the_daemons_own_folder(api):
    api.post("/v1/add", artifact="sources/s", path="config").error(400, "usage")
    api.post("/v1/register").error(400, "usage")


def test_content_is_never_active(api, reader, tmp_path):
    add(api, tmp_path / "data", {"page.html": "<script>alert(1)</script>"})
    headers = reader.get(CONTENT + "page.html").headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Content-Disposition"] == "attachment"
    assert "sandbox" in headers["Content-Security-Policy"]


def test_a_read_that_fails_midway_never_looks_like_a_whole_file(api, reader, home, tmp_path):
    data = os.urandom(3_000_000)
    add(api, tmp_path / "data", {"f": data})
    pack = max((p for p in home.store.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)
    pack.chmod(0o600)
    with open(pack, "r+b") as file:
        file.seek(2_000_000)
        file.write(bytes(200_000))
    with pytest.raises(http.client.IncompleteRead) as cut:
        reader.get(CONTENT + "f")
    assert data.startswith(cut.value.partial)
    assert "'f'" in reader.get(CONTENT + "f", Range="bytes=2100000-").error(500, "damaged")


def test_no_get_builds(api, reader, make_project, gate, home):
    register(
        api, make_project(f"metrics:\n  m:\n    run: {gate.count}\n    validate: {gate.count}\n")
    )
    entries = home.status()["log_entries"]
    assert all(reply.status < 500 for reply in get_everything(reader, "metrics"))
    assert "vercd build" in reader.get("/v1/metrics/m/v1/files").error(409, "not_yet")
    assert (gate.runs, home.status()["log_entries"]) == (0, entries)


def test_no_get_shows_a_reader_a_secret(make_home, make_project):
    home = make_home(AWS_SECRET_ACCESS_KEY="hush-of-the-daemon")
    api = serve(home)
    project = make_project("models:\n  m:\n    run: echo $KEY; false\n    pass_env: [KEY]\n")
    env = {"KEY": "hush-of-the-caller"}
    flags = ("--on-failure", "true hush-of-a-webhook")
    home.run("schedule", "add", "s", "0 0 29 2 *", *flags, cwd=project.folder, env=env)
    home.run("schedule", "run", "s", env=env, status=1)
    assert home.state("models/m") == "failed" and b"hush" in api.get("/v1/schedules").body
    secrets = [b"hush", api.token.encode(), api.get("/v1/daemon").json()["access"].encode()]
    for reply in get_everything(api.using(token_of(home, "read")), "models"):
        assert not any(secret in reply.body for secret in secrets), reply


def test_a_log_streams_as_it_is_written(api, reader, make_project, gate):
    run = f"echo first; {gate.hold}; printf 'last \\377'; touch $VERCD_OUT/x"
    register(api, make_project(f"models:\n  m:\n    run: {run}\n"))
    api.post("/v1/build", refs=["models/m"], detach=True).json()
    gate.await_runs()
    with reader.open("GET", "/v1/models/m/v1/log?follow=true") as log:
        assert log.headers["Content-Type"] == "text/plain; charset=utf-8"
        while log.readline() != b"first\n":
            assert not log.isclosed()
        assert b"first" in reader.get("/v1/models/m/v1/log?follow=false").body
        gate.open()
        assert b"last \xff" in log.read()
    events = reader.get("/v1/models/m/v1/log", Accept="application/x-ndjson").body.splitlines()
    assert b"last \xff" in base64.b64decode(json.loads(events[0])["output"])
    assert json.loads(events[-1])["result"]["state"] == "built"
    reader.get("/v1/models/m/v2/log").error(404, "not_found")


def test_a_build_goes_on_when_its_client_leaves(api, home, make_project, gate):
    register(api, make_project(f"models:\n  m:\n    run: {gate.hold}; touch $VERCD_OUT/x\n"))
    with api.open(
        "POST", "/v1/build", {"refs": ["models/m"]}, {"Accept": "application/x-ndjson"}
    ) as events:
        assert json.loads(events.readline())["unit"] == "versions"
    gate.await_runs()
    gate.open()
    eventually(lambda: home.state("models/m") == "built")


def test_a_build_can_be_aborted(api, make_project, gate):
    register(api, make_project(f"models:\n  m:\n    run: {gate.hold}\n"))
    api.post("/v1/build", refs=["models/m"], detach=True).json()
    gate.await_runs()
    assert api.post("/v1/abort", refs=["models/m"]).json()["versions"][0]["state"] == "aborted"
    api.get("/v1/models/m/v1/files").error(409, "build_failed")


def test_metrics_follow_reads_and_builds(api, reader, make_project, gate, tmp_path):
    def figures():
        text = reader.get("/metrics").body.decode()
        found = dict(re.findall(r"(?m)^vercd_(\S+) (\d+)$", text))
        assert len(found) == len([line for line in text.splitlines() if line[0] != "#"])
        return {name: int(value) for name, value in found.items()}

    add(api, tmp_path / "data", {"f": bytes(100_000)})
    before = figures()["read_bytes_total"]
    reader.get(CONTENT + "f")
    assert figures()["read_bytes_total"] >= before + 100_000
    register(api, make_project(f"models:\n  m:\n    run: {gate.hold}; false\n"))
    api.post("/v1/build", refs=["models/m"], detach=True).json()
    gate.await_runs()
    assert figures()['builds{phase="building"}'] == 1
    gate.open()
    eventually(lambda: figures()['store_build_events_total{event="failed"}'] == 1)
    assert figures()["cache_capacity_bytes"] == 20 << 30


def test_an_argument_is_never_silently_ignored(api, tmp_path):
    add(api, tmp_path / "data", {"f": ""})
    refs = ["sources/s/v1"]
    for reply, complaint in [
        (api.post("/v1/delete", refs=refs, dry_run=True), "no argument 'dry_run'; this takes refs"),
        (api.post("/v1/gc?dry_run=true"), "as a JSON body"),
        (api.post("/v1/gc", dry_run="true"), "'dry_run' must be true or false"),
        (api.post("/v1/delete", refs=refs[0]), "'refs' must be a list"),
        (api.post("/v1/delete", refs=[*refs, 2]), "'refs[1]' must be text"),
        (api.post("/v1/delete"), "'refs' is missing"),
        (api.post("/v1/export", refs=refs, url="here"), "an absolute path or a URL"),
        (api.call("DELETE", "/v1/sources/s/v1", {"dry_run": True}), "as a query"),
        (api.call("DELETE", "/v1/sources/s/v1?dry_run"), "this takes none"),
        (api.get("/v1/versions?limit=ten"), "'limit' must be a whole number"),
        (api.get("/v1/versions?limit=0"), "at least 1"),
        (api.get("/v1/versions?limit=1&limit=2"), "more than once"),
        (api.get("/v1/versions?tag=%ff"), "UTF-8"),
    ]:
        assert complaint in reply.error(400, "usage")
    assert api.get("/v1/versions?tag=123").json()["versions"] == []
    found = api.get("/v1/versions?state=failed&state=built&limit=5").json()["versions"]
    assert [version["ref"] for version in found] == refs


def test_a_wrong_path_or_method_is_told_in_json(api):
    for path in ("/v1/nothing", "/v1/{ref}", "/v1/models/m/", "/../openapi.yaml", "/x.js"):
        assert "openapi.json" in api.get(path).error(404, "not_found")
    reply = api.get("/v1/build")
    assert "POST" in reply.error(405, "usage") and reply.headers["Allow"] == "POST"
    for body in (b"[]", b"{", b'{"all": true, "all": false}', b'{"all": "\xff"}'):
        assert "JSON object" in api.call("POST", "/v1/evict", body).error(400, "usage")


def test_a_command_with_very_many_arguments_works_or_says_why_not(home, tmp_path):
    home.add("sources/s", write_tree(tmp_path / "data", {"f": ""}))
    assert home.json("graph", *["sources/s"] * 2000)["nodes"]
    assert home.json("ls", *["--where=a"] * 4000)["versions"] == []
    assert "name fewer" in home.refuses("graph", *["sources/s"] * 3000, status=2)
