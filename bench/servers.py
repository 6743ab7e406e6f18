"""MinIO, and the relays in front of it."""

import importlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import BUILD, BenchError

# The tests' module has no type hints, so this file is the only one to touch it.
_minio = importlib.import_module("tests.servers.minio")
BUCKET: str = _minio.BUCKET


@dataclass(frozen=True)
class Traffic:
    """What passed a relay. Unless a name says log, it leaves out requests for a store's log."""

    requests: int
    log_requests: int
    fetched: int
    log_fetched: int
    trips: int
    trips_with_log: int


@dataclass(frozen=True)
class Route:
    """A way to MinIO: direct, or through a relay."""

    address: str
    relay: subprocess.Popen[str] | None = None

    @property
    def endpoint(self) -> str:
        return f"http://{self.address}"

    @property
    def env(self) -> dict[str, str]:
        """For a client whose HOME is empty. Not all take the tests' blank values for unset."""
        env: dict[str, str] = _minio.client_env(self.endpoint)
        return {
            key: value for key, value in env.items() if value not in ("", "default", os.devnull)
        }

    def signed_get(self, key: str) -> tuple[str, dict[str, str]]:
        """The path and headers of a request for an object."""
        path = f"/{BUCKET}/{key}"
        return path, _minio.sign("GET", self.address, path, "", b"")

    def take_traffic(self) -> Traffic | None:
        """What has passed since the last call, or None on the direct route."""
        if self.relay is None:
            return None
        assert self.relay.stdin and self.relay.stdout
        print(file=self.relay.stdin, flush=True)
        line = self.relay.stdout.readline()
        if not line:
            raise BenchError("the relay has ended")
        return Traffic(**json.loads(line))


@contextmanager
def relayed(direct: Route, milliseconds: int) -> Iterator[Route]:
    with subprocess.Popen(
        [BUILD / "bench-programs/relay", direct.address.partition(":")[2], str(milliseconds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as relay:
        assert relay.stdout
        yield Route(f"127.0.0.1:{int(relay.stdout.readline())}", relay)


class Bucket:
    """MinIO's one bucket, which lasts between runs. The server runs until stop()."""

    def __init__(self, folder: Path) -> None:
        self._server = _minio.Minio(folder)
        self._objects = folder / "data" / BUCKET
        self.direct = Route(self._server.address)

    def start(self) -> None:
        self._server.start()

    def stop(self) -> None:
        self._server.stop()

    def upload(self, prefix: str, folder: Path, names: Iterable[str]) -> None:
        def put(name: str) -> None:
            self._server.put(f"s3://{BUCKET}/{prefix}/{name}", (folder / name).read_bytes())

        pool = ThreadPoolExecutor(8)
        try:
            list(pool.map(put, names))
        finally:
            pool.shutdown(cancel_futures=True)

    def count(self, prefix: str) -> int:
        return len(self._server.list(f"s3://{BUCKET}/{prefix}"))

    def remove(self, prefix: str) -> None:
        """Behind MinIO's back, which is many times faster, and safe on a single drive."""
        shutil.rmtree(self._objects / prefix, ignore_errors=True)
