"""results.json: the latest rows of each case, so that partial runs add up."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from .processes import REPOSITORY, run
from .rows import Row


@dataclass
class Outcome:
    """One run of one case."""

    date: str
    commit: str
    hardware: str
    seconds: float
    rows: list[Row]

    @staticmethod
    def here(data: Path, seconds: float, rows: list[Row]) -> "Outcome":
        commit = run("git", "describe", "--always", "--dirty", cwd=REPOSITORY).strip()
        date = datetime.now(UTC).isoformat(timespec="seconds")
        return Outcome(date, commit, _describe_hardware(data), round(seconds, 1), rows)


def _describe_hardware(data: Path) -> str:
    models = re.findall(r"^Model name:\s*(.+)$", run("lscpu", env={"LC_ALL": "C"}), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    disk = run("findmnt", "--noheadings", "--output=FSTYPE", "--target", data).split()[-1]
    kernel = ".".join(platform.release().split(".")[:2])
    return (
        f"{len(os.sched_getaffinity(0))} cores ({', '.join(models)}), {memory:.0f} GiB of memory, "
        f"{disk}, Linux {kernel}, Python {platform.python_version()}"
    )


@dataclass
class Results:
    cases: dict[str, Outcome] = field(default_factory=dict)
    peers: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "Results":
        if not path.exists():
            return Results()
        saved = json.loads(path.read_text())
        cases = {
            name: Outcome(**case | {"rows": [Row.from_json(row) for row in case["rows"]]})
            for name, case in saved["cases"].items()
        }
        return Results(cases, saved["peers"])

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n")
        partial.replace(path)
