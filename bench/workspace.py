"""A run's options, its folders and its servers."""

import fcntl
import hashlib
import itertools
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .processes import unmount_below
from .servers import Bucket, Route, relayed

LATENCY_MS = 20


@dataclass(frozen=True)
class Options:
    scale: float
    repeats: int | None
    peers: bool
    keep_stores: bool
    peer_seconds: float
    vercd_seconds: float


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Workspace(ExitStack):
    """Holds the data folder for one run, and starts each server when it is first needed."""

    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__()
        self.folder = folder
        self.options = options
        self.peer_figures: dict[str, float] = {}
        self.skipped_peers = False
        self._numbers = itertools.count()

    def claim(self) -> None:
        """Waits for any other run, and clears what a killed one left."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = self.enter_context((self.folder / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another run in {self.folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        self._clear_scratch()
        self.callback(self._clear_scratch)

    def _clear_scratch(self) -> None:
        unmount_below(self.folder / "scratch")
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)

    @cached_property
    def bucket(self) -> Bucket:
        bucket = Bucket(self.folder / "minio")
        bucket.remove("scratch")
        self.callback(bucket.stop)
        bucket.start()
        return bucket

    @cached_property
    def near(self) -> Route:
        """Counts requests, and adds no delay."""
        return self.enter_context(relayed(self.bucket.direct, 0))

    @cached_property
    def far(self) -> Route:
        return self.enter_context(relayed(self.bucket.direct, LATENCY_MS))

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.options.scale))

    def repeats(self, usual: int) -> range:
        return range(self.options.repeats or usual)

    def peer(self, name: str, measure: Callable[[], float]) -> float | None:
        """A slow peer's figure. With --no-peers it is an earlier run's, if there is one."""
        if self.options.peers:
            self.peer_figures[name] = measure()
        else:
            self.skipped_peers = True
        return self.peer_figures.get(name)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = self.folder / "scratch" / str(next(self._numbers))
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            unmount_below(folder)
            shutil.rmtree(folder)

    @contextmanager
    def scratch_prefix(self) -> Iterator[str]:
        prefix = f"scratch/{uuid.uuid4().hex}"
        try:
            yield prefix
        finally:
            self.bucket.remove(prefix)

    def keep(
        self, name: str, definition: str, make: Callable[[Path], None], base: Path | None = None
    ) -> Path:
        """A folder that make() fills once for each definition."""
        folder = (base or self.folder / "kept") / name
        stamp = folder / "definition"
        digest = hashlib.sha256(definition.encode()).hexdigest()
        if not stamp.exists() or stamp.read_text() != digest:
            say(f"  making {name}")
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            stamp.write_text(digest)
        return folder

    def keep_objects(self, name: str, definition: str, make: Callable[[str], None]) -> str:
        """Likewise, a prefix in the bucket."""

        def fill(_: Path) -> None:
            self.bucket.remove(f"kept/{name}")
            make(f"kept/{name}")

        self.keep(name, definition, fill)
        return f"kept/{name}"
