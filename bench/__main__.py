"""Runs the benchmark's cases, and prints a Markdown table. `make bench` builds what it needs.

Data and results.json are kept in VERCD_BENCH_DATA (build/bench), and the largest trees in
/dev/shm/vercd-bench-*. Delete those to have them made again.
"""

import argparse
import inspect
import os
import signal
import sys
import time
from pathlib import Path

from .cases import CASES
from .processes import BUILD, REPOSITORY, BenchError
from .report import write_report
from .results import Outcome, Results
from .rows import Row
from .table import format_table
from .workspace import Options, Workspace, say


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (all)")
    add("--list", action="store_true", help="say what each case times")
    add("--report", action="store_true", help="write saved results into docs/performance.*")
    add("--repeats", type=int, metavar="N", help="of each figure (1 to 5, by its cost)")
    add(
        "--scale", type=float, default=1, help="shrink the data; it is kept apart, with its results"
    )
    add(
        "--no-peers",
        action="store_true",
        help="show saved figures for rclone, s3fs and DVC, and save no case that uses them",
    )
    add("--keep-stores", action="store_true", help="read stores that another build published")
    add("--peer-seconds", type=float, default=4, metavar="S", help="length of a peer's sample (4)")
    add("--vercd-seconds", type=float, default=60, metavar="S", help="limit of one reading (60)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(CASES)}")
    if not 0 < arguments.scale <= 1:
        parser.error("--scale must be over 0, and at most 1")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if min(arguments.peer_seconds, arguments.vercd_seconds) < 0.1:
        parser.error("a time limit must be at least 0.1 s")
    return arguments


def run_case(work: Workspace, name: str, results: Results) -> list[Row]:
    say(name)
    start = time.monotonic()
    work.skipped_peers = False
    rows = list(CASES[name](work))
    seconds = time.monotonic() - start
    say(f"  took {seconds:.0f} s")
    if work.skipped_peers:
        for row in rows:
            row.notes.append("Not saved: any figure for rclone, s3fs or DVC is an earlier run's")
    else:
        results.cases[name] = Outcome.here(work.folder, seconds, rows)
        results.save(work.folder / "results.json")
    return rows


def run_cases(folder: Path, options: Options, names: list[str]) -> bool:
    """Goes on after a case that fails, and returns whether none did."""
    rows: list[Row] = []
    failed = []
    with Workspace(folder, options) as work:
        work.claim()
        results = Results.load(folder / "results.json")
        work.peer_figures = results.peers
        try:
            for name in names:
                try:
                    rows += run_case(work, name, results)
                except BenchError as error:
                    say(f"  failed: {error}")
                    failed.append(name)
        finally:
            print(format_table(rows))
    if failed:
        say(f"Failed: {' '.join(failed)}")
    return not failed


def main() -> int:
    arguments = parse_arguments()
    names = arguments.cases or list(CASES)
    folder = Path(os.environ.get("VERCD_BENCH_DATA") or BUILD / "bench").resolve()
    if arguments.scale != 1:
        folder /= f"scale-{arguments.scale:g}"
    if arguments.list:
        print("\n\n".join(f"{name}: {inspect.getdoc(CASES[name])}" for name in names))
        return 0
    if arguments.report:
        docs = REPOSITORY / "docs" if arguments.scale == 1 else folder
        write_report(Results.load(folder / "results.json"), docs)
        say(f"Wrote performance.md and performance.svg in {docs}")
        return 0
    options = Options(
        scale=arguments.scale,
        repeats=arguments.repeats,
        peers=not arguments.no_peers,
        keep_stores=arguments.keep_stores,
        peer_seconds=arguments.peer_seconds,
        vercd_seconds=arguments.vercd_seconds,
    )
    return 0 if run_cases(folder, options, names) else 1


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except BenchError as problem:
        sys.exit(str(problem))
    except KeyboardInterrupt:
        sys.exit(130)
