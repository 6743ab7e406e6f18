"""How much memory a process has, and how much of some files is in the page cache."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import run


@dataclass
class Peak:
    size: int = 0


def _anonymous(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon:"))


@contextmanager
def peak_of(pid: int) -> Iterator[Peak]:
    """The most RssAnon that a child has, looking 20 times a second and at the end."""
    peak, done = Peak(_anonymous(pid)), threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            peak.size = max(peak.size, _anonymous(pid))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
    peak.size = max(peak.size, _anonymous(pid))


def files_below(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def resident(files: list[Path]) -> int:
    return sum(map(int, run("fincore", "--bytes", "--noheadings", "--output=RES", *files).split()))


def drop_from_page_cache(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
