"""What the tests of several machines on one store share."""

import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import eventually, write_tree

S3 = pytest.param("minio", marks=pytest.mark.s3)
HDFS = pytest.param("hdfs", marks=pytest.mark.hdfs)
FILES = {"a.txt": b"alpha\n", "empty": b"", "deep/er/b c.bin": os.urandom(200_000)}
# Each run gives other bytes, so two results cannot pass for one.
MODEL = """
models:
  m:
    run: echo begun; {first}; echo ended; cat /proc/sys/kernel/random/uuid > "$VERCD_OUT/id"
    code: []
"""


@dataclass
class Place:
    """A folder, or a prefix on a server."""

    url: str
    env: dict
    server: object

    def fill(self, files):
        if self.server is None:
            write_tree(self.url, files)
        for name, content in files.items() if self.server else ():
            self.server.put(f"{self.url}/{name}", content)
        return self.url

    def contents(self):
        if self.server is None:
            return read_all(self.url)
        return {key: self.server.get(f"{self.url}/{key}") for key in self.server.list(self.url)}


def new_place(request, kind):
    name = uuid.uuid4().hex
    if kind == "folder":
        return Place(str(request.getfixturevalue("tmp_path") / name), {}, None)
    server = request.getfixturevalue(kind)
    return Place(server.url(name), server.env, server)


def read_all(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def add_files(home, artifact="datasets/d", files=None):
    folder = home.folder.parent / uuid.uuid4().hex
    return home.add(artifact, write_tree(folder, files or FILES))


def locations(home, ref):
    return {(place["type"], place["url"]) for place in home.show(ref)["locations"]}


def refusals(home):
    return "\n".join(refusal["message"] for refusal in home.status()["refusals"])


def await_phase(home, phase):
    eventually(lambda: any(build["phase"] == phase for build in home.status()["builds"]))


def entry_paths(store):
    return sorted(Path(store).glob("log/*/*.json"))


def logged_ops(store):
    entries = (json.loads(path.read_text())["entry"] for path in entry_paths(store))
    return [op for entry in entries for op in entry["ops"]]


def append_entry(store, ops, times=1, **fields):
    """Writes the next entry of a folder's log, as another program might."""
    last = json.loads(entry_paths(store)[-1].read_text())
    digest, first = last["sha256"], last["entry"]["number"] + 1
    for number in range(first, first + times):
        entry = last["entry"] | {"number": number, "previous": digest, "ops": ops} | fields
        body = json.dumps(entry)
        digest = hashlib.sha256(body.encode()).hexdigest()
        name = f"log/{number // 1000:06}/{number:012}"
        write_tree(store, {name: f'{{"sha256":"{digest}","entry":{body}}}\n'})
        Path(store, name).rename(Path(store, f"{name}.json"))
