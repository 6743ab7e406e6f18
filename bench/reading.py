"""Timed, checked reads, by reader.c or python_reader.py."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from .processes import REPOSITORY, run
from .trees import READER


@dataclass(frozen=True)
class Reading:
    walking: float
    reading: float
    pieces: int
    listed: int
    size: int

    @property
    def is_sample(self) -> bool:
        return self.pieces < self.listed

    @property
    def seconds(self) -> float:
        """For the whole list; of a sample, at the sample's pace."""
        return self.walking + self.reading * self.listed / self.pieces

    @property
    def files_a_second(self) -> float:
        return self.listed / self.seconds

    @property
    def bytes_a_second(self) -> float:
        return self.size / self.reading


@dataclass(frozen=True)
class Way:
    """How to read: one of reader.c's modes, or "python"."""

    mode: str = "files"
    readers: int = 1
    walk: bool = False

    def __str__(self) -> str:
        if self.mode == "python":
            return "Python's `open()`"
        if self.mode == "files":
            return f"{self.readers} reader{'s' * (self.readers > 1)}"
        return f"{self.mode}, {self.readers} thread{'s' * (self.readers > 1)}"

    def read(self, root: Path, sums: Path, seed: int = 0, limit: float = 1e9) -> Reading:
        """Fails on any wrong byte. reader.c stops after limit seconds."""
        if self.mode == "python":
            output = run(sys.executable, REPOSITORY / "bench/python_reader.py", root, sums, seed)
        else:
            flags = [f"--readers={self.readers}", f"--seed={seed}", f"--seconds={limit}"]
            output = run(READER, self.mode, root, sums, *flags, *["--walk"] * self.walk)
        return Reading(**json.loads(output))
