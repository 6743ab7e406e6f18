"""Runs the store's test binaries."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from servers.common import REPOSITORY

BINARIES = Path(os.environ.get("VERCD_BUILD", REPOSITORY / "build")).resolve() / "tests/unit"
DEADLINE = 12  # seconds without progress, as docs/stores.md promises


def client_environment(env):
    """The machine's environment without its own store settings, plus env. None unsets."""
    prefixes = ("AWS_", "VERCD_", "HADOOP_", "KRB5")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(prefixes)}
    return {k: str(v) for k, v in (inherited | env).items() if v is not None}


def check_conformance(url, env):
    env = client_environment(env | {"VERCD_TEST_STORE": url})
    done = subprocess.run(
        [BINARIES / "test_store"], env=env, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


class StoreError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


@contextmanager
def fails(code, *parts, within=None, hiding=()):
    """Expects an error of that code whose message has every one of parts and none of hiding."""
    start = time.monotonic()
    with pytest.raises(StoreError) as caught:
        yield
    assert caught.value.code == code, caught.value
    assert [part for part in parts if part not in caught.value.message] == [], caught.value
    assert [secret for secret in hiding if secret in caught.value.message] == []
    assert within is None or time.monotonic() - start <= within


class Store:
    """One open store, in a process of its own. A failed call raises StoreError."""

    def __init__(self, url, env, file):
        self.url = url
        self._file = file
        self._process = subprocess.Popen(
            [BINARIES / "tool_store", url],
            env=client_environment(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        try:
            self._process.communicate(timeout=30)
        finally:
            self._process.kill()
        assert self._process.returncode == 0

    def call(self, *command):
        print(json.dumps(command, default=str), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise StoreError(reply["error"], reply["message"])
        return reply["value"]

    def create(self, key, data):
        self._file.write_bytes(data)
        self.call("create", key, self._file)

    def replace(self, key, data):
        self._file.write_bytes(data)
        self.call("replace", key, self._file)

    def get(self, key):
        self.call("get", key, self._file)
        return self._file.read_bytes()

    def read(self, key, offset, length, tag=None):
        self.call("read", key, self._file, offset, length, tag)
        return self._file.read_bytes()

    def stat(self, key):
        return self.call("stat", key)[0]

    def listing(self, folder=""):
        """Sorted, with a slash after each folder."""
        return sorted(item["key"] + "/" * item["is_folder"] for item in self.call("list", folder))
