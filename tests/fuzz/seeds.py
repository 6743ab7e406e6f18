"""The inputs that each fuzz target starts from. fuzz_NAME.c says what its input is."""

import json
import struct

from servers.common import REPOSITORY

HASH, OTHER_HASH, ID = "ab" * 32, "cd" * 32, "ef" * 16


def join(*parts):
    return b"\n--\n".join(part if isinstance(part, bytes) else part.encode() for part in parts)


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def extent(offset, length):
    return b"o" * 16 + number(offset) + number(length)


def manifest():
    def stored(kind, *lengths):
        return kind + b"h" * 32 + number(sum(lengths)) + b"".join(extent(0, n) for n in lengths)

    def encode(*pages):
        root = b"vercdmf1"
        for index, page in enumerate(pages, 1):
            parent, name, _ = page[0]
            root += number(len(page)) + number(parent) + name + b"\0" + extent(index, 1) + b"h" * 32
        bodies = [b"".join(number(p) + n + b"\0" + rest for p, n, rest in page) for page in pages]
        return join(root, *bodies)

    folder = b"d" + b"h" * 32
    entries = [
        (0, b"", folder),
        (0, b"a", folder),
        (0, b"b", b"la/../a/c/f\0"),
        (0, b"loop", b"lloop\0"),
        (0, b"pin", b"p\x05s3://bucket/key\0tag\0"),
        (1, b"c", folder),
        (1, b"d", stored(b"x", 65536, 5)),
        (1, b"e", stored(b"f")),
        (5, b"f", stored(b"f", 1)),
    ]
    return [encode(entries[:1]), encode(entries), encode(entries[:3], entries[3:6], entries[6:])]


def blocks():
    shapes = [
        (0, 0, 0, 0),
        (7, 65535, 65535, 0),
        (99, 65536, 65535, 1),
        (0, 150_000, 70_000, 70_000),
    ]
    flips = [b"", struct.pack("<IB", 8, 1), struct.pack("<IBIB", 65548, 2, 65548, 2)]
    return [struct.pack("<4I", *shape) + flip for shape in shapes for flip in flips]


def log():
    blob = {"object": ID, "offset": 0, "length": 1, "sha256": HASH}

    def op(name, **fields):
        return json.dumps({"op": name} | fields, separators=(",", ":"))

    def version(artifact, number, **fields):
        fields |= {"owner": {"repository": "r"}, "recipe": blob, "identity": HASH}
        return op("version", artifact=artifact, number=number, **fields)

    def on(name, number=1, **fields):
        return op(name, version=f"models/m/v{number}", **fields)

    def step(name, number=1, **fields):
        return on(name, number, key=HASH, claim=ID, **fields)

    def verdict(status):
        return on("validation", run=ID, status=status, report=blob, log=blob)

    tree = op("tree", id=HASH, manifest=blob, files=1, bytes=1)
    start = [tree, version("sources/s", 1, tree=HASH)]
    start += [version("models/m", n, code=HASH, inputs={"in": "sources/s/v1"}) for n in (1, 2)]
    built = [
        *start,
        step("claim"),
        step("outcome", tree=HASH, log=blob, build={}),
        step("reuse", 2),
    ]
    failures = [step("claim"), step("outcome"), step("claim", retry=6), step("release")]
    failures += [step("claim"), step("abort"), step("report", build={"error": "e"}, log=blob)]
    releases = [on("promote", release=f"production/a/b/{number}") for number in ("1.10", "1.9")]
    ends = [on("tag", tag="t"), on("tag", 2, tag="t"), on("tag", 2, tag="t", remove=True)]
    ends += [on("deprecate"), on("deprecate", undo=True), on("retire", 2), on("delete", 2)]
    entry = {"format": 1, "number": 1, "time": 9, "by": "a@b", "ops": [*map(json.loads, start)]}
    return [
        json.dumps(entry),
        join(
            *start, *failures, on("delete"), on("delete", 2), op("delete", version="sources/s/v1")
        ),
        join(*built, verdict("running"), verdict("failed"), verdict("passed"), *releases, *ends),
        join(*built, *ends, op("collect", after=14, objects=[ID], trees=[OTHER_HASH], items=[])),
        join(
            *built,
            version("models/m", 3, code=HASH, experiment=True, inputs={"m": "models/m/v1"}),
            on("location", type="replica", url="/copy"),
            on("annotate", annotations=blob, keys="k"),
            on("reproduction", report=blob, identical=True),
            on("item", key=HASH, tree=HASH),
            op("damage", objects=[ID], mended=[ID]),
            op("take_over", artifact="models/m", owner={}),
            op("tree", id=HASH, manifest=blob | {"sha256": OTHER_HASH}, replaces=HASH),
        ),
    ]


def numbers():
    return [
        '\ufeff{"loss": NaN, "by": {"bag": [0.9, -Infinity, 1e-7]}, "a\\"": true, "n": null}',
        '{"a.b": 123456789012345678901234567890, "a": {"c": "text"}, "e\u0301": -0}',
    ]


def recipe():
    every_key = """\
branch: main
sources:
  a: ~/data
  b: {url: "s3://bucket/raw/", copy: true, description: text}
datasets:
  c: &base
    run: |
      make
    code: [x.py, lib/, ../y]
    config: c.yaml
    each: raw
    checks: [{key: "recall.*", min: 0.5, max_drop: 2%, baseline: models/m, in: metrics/x}]
    params: {lr: 0.1, on: yes}
    env: {A: b}
    pass_env: [TOKEN]
    inputs: {raw: sources/a, old: models/m/v3}
    outputs: [w.npz]
    validate: check
    fingerprint: pip freeze
    lazy: false
    timeout: 1h30m
    retries: 2
    resources: {cpus: 0.5, memory: 2G, gpus: 1}
models:
  d:
    <<: [*base]
    inputs: {raw: datasets/c}
"""
    circle = "models: {a: {run: a, inputs: {b: models/b}}, b: {run: b, inputs: {a: models/a}}}"
    examples = [path.read_text() for path in sorted(REPOSITORY.glob("examples/*/vercd.yaml"))]
    slips = "models: {a: {run: [x]}}", "models: {a: {runn: x}}"
    return [every_key, circle, *slips, "\ufeffmodel:\r\n\té: !!str ~\n---\n", *examples]


def words():
    return [
        "models/classifier/v12/",
        "datasets/cafe\u0301.1/latest",
        "production/team/model/1.2",
        "s3://bucket/a b//c?profile=team",
        "s3://bucket/what??unsigned",
        "swebhdfs://alice@one:9871,[::1]/stores/x/",
        "webhdfs://node/x",
        "file:///data/../a%20b",
        "~/data",
        "1.5 GiB",
        "2d1h30m0.5s",
    ]


def aws_profile():
    config = """\
[default]
region = eu-west-1 ; comment
[profile "my team"]
services = local
s3 =
  endpoint_url = http://127.0.0.1:1
[services local]
s3 =\r
\tendpoint_url = http://127.0.0.1:2
"""
    return [join(config, "# keys\n[ my team ]\naws_access_key_id=dummy\n")]


def s3():
    def error(status, code, more=""):
        return f"{status}\n\n<Error><Code>{code}</Code><Message>m</Message>{more}</Error>"

    def part(span, body):
        date = "Last-Modified: Fri, 01 Jan 2021 00:00:00 GMT"
        return f'206\nETag: W/"7-9-1000"\nContent-Range: bytes {span}\n{date}\n\n{body}'

    def page(key, size, end):
        return (
            "200\n\n<ListBucketResult><EncodingType>url</EncodingType><Contents>"
            f"<Key>store/log/{key}</Key><Size>{size}</Size><ETag>&quot;t&quot;</ETag>"
            f"<LastModified>2021-01-01T00:00:00.000Z</LastModified></Contents>{end}"
            "</ListBucketResult>"
        )

    stored = '200\nETag: "t"\n\n'
    start = "InitiateMultipartUploadResult"
    upload = ["u", f"200\n\n<{start}><UploadId>i</UploadId></{start}>", stored, stored]
    more = "<NextContinuationToken>n</NextContinuationToken>"
    return [
        join("c", error(503, "SlowDown"), error(400, "Moved", "<Region>r</Region>"), stored),
        join("c", error(412, "PreconditionFailed")),
        join("g", part("0-8/9", "1234!"), part("4-8/9", "56789")),
        join("g", '200\nETag: "t"\nContent-Length: 2\n\nab'),
        join("g", error(404, "NoSuchKey")),
        join("r", part("2-6/9", "12345")),
        join("t", error(416, "InvalidRange"), part("0-0/1", "1")),
        join("s", error(416, "InvalidRange"), error(403, "ExpiredToken")),
        join("l", page("a+b%2F", 0, more), page("c", 5, "<IsTruncated>false</IsTruncated>")),
        join("d", error(404, "NoSuchBucket")),
        join(*upload, "200\n\n<CompleteMultipartUploadResult/>"),
        join(*upload, error(404, "NoSuchUpload"), part("0-0/9", "1"), "204\n\n"),
    ]


def webhdfs():
    def reply(value, status=200):
        return f"{status}\n\n{json.dumps(value, separators=(',', ':'))}"

    def error(status, name):
        return reply({"RemoteException": {"exception": name, "message": "m\nat x"}}, status)

    def status(size, kind="FILE", name=""):
        fields = {"length": size, "fileId": 7, "modificationTime": 1000}
        return fields | {"type": kind, "pathSuffix": name}

    def page(remaining, *entries):
        listing = {"FileStatuses": {"FileStatus": entries}}
        return reply(
            {"DirectoryListing": {"partialListing": listing, "remainingEntries": remaining}}
        )

    five, nine = (reply({"FileStatus": status(size)}) for size in (5, 9))
    moved = "307\nLocation: http://127.0.0.1:3/data\n\n"
    return [
        join("c", moved, "201\n\n", five, "200\n\n"),
        join("ct", moved, "201\n\n", five, error(403, "FileAlreadyExistsException"), five),
        join("g", error(403, "StandbyException"), five, moved, "200\nContent-Length: 5\n\n12345"),
        join("r", moved, "200\n\n12!", nine, moved, "200\n\n12345", nine),
        join("t", moved, "", nine, moved, "200\n\n12345", nine),
        join("s", "401\nWWW-Authenticate: Negotiate\n\n", five),
        join("st", error(403, "AccessControlException")),
        join("l", page(1, status(0, "DIRECTORY", "a")), page(0), page(0, status(1, name="b"))),
        join("d", error(404, "FileNotFoundException")),
        join("d", reply({"boolean": True})),
    ]


def split():
    table = (
        "id,time,lat,lon,weather,speed\n"
        'a,2024-01-02T03:04:05.5+01:00,48.1,11.5,"rain, ""light""",10\n'
        "a,2024-01-02 03:04:06Z,48.2,11.6,snow,1e1\r\n"
        "b,2024-01-03,-90,179.9,,NaN\n"
        'c,2024-01-03,48.15,11.55,"two\nlines",3\n'
    )
    spreadsheet = "sep=;\nReport\nLog ID;Latitude;Longitude;Time;City\n"
    spreadsheet += "007;48,1;11,5;01/02/2024 1:02 PM;Köln\n007;48,2;1.011,5;13.02.2024 13:03;köln\n"
    lines = '{"id": 1, "lat": 1.5, "lon": 2, "t": 1700000000, "car": "x", "more": {"a": []}}\n'
    lines += '{"id": "b", "lat": "1", "lon": -2, "t": 5, "car": true}\n'
    return [
        join("distance=200m\nwhere=speed >= 3\nratios=80/10/10", table),
        join("group=weather\nwhere=weather != rain|snow", table, "a\nb\n\nc"),
        join("distance=2mi\nwhere=time < 2024-01-04", table.replace(",", "\t"), "id,x\na,1\n"),
        join("distance=1km\ngroup=city\ndecimal=comma", spreadsheet.replace("1.011", "11")),
        join("distance=1km", spreadsheet.encode("utf-16")),
        join("distance=0m\ngroup=car\ncolumn=time=t\nratios=0.5,0.5", lines),
    ]


def cron():
    return [
        "30 2 * * *",
        "*/15 0-6/2,23 1,31 jan-MAR mon-fri",
        "0 0 29 2 7",
        "0 0 30 2 *",
        "@daily",
    ]
