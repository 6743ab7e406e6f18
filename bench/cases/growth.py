"""How time and memory grow with the files in a version and the entries in a log."""

import http.client
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from statistics import median

from .. import stores, trees
from ..home import Home, Trial, new_home, new_mount
from ..memory import peak_of
from ..processes import BenchError
from ..reading import Reading, Way
from ..rows import Row, Target
from ..servers import Route
from ..stores import HISTORY, HISTORY_FILE, s3_url
from ..trees import MIB, Piece, Tree, write_list
from ..workspace import LATENCY_MS, Workspace

ONE_BY_ONE_SAMPLE = 100

Trials = Sequence[Trial[float | Reading]]


def _seconds(trials: Trials) -> list[float]:
    results = (trial.result for trial in trials)
    return [each.seconds if isinstance(each, Reading) else each for each in results]


def _growth_row(title: str, fewer: str, before: Trials, after: Trials) -> Row:
    title, target = f"{title}, beside a tenth as many", Target("at most", 12)
    return Row(title, "s", _seconds(after), fewer, median(_seconds(before)), target).with_costs(
        after
    )


def _memory_row(title: str, trials: Trials) -> Row:
    peak = max(trial.memory for trial in trials)
    return Row(f"Memory, serving {title}", "B", [peak], "limit", 256 * MIB, Target("under", 1))


def _add_and_read(work: Workspace, tree: Tree, seed: int) -> tuple[Trial[float], Trial[Reading]]:
    with work.scratch_prefix() as prefix:
        with new_mount(work, s3_url(prefix), work.near) as home:
            added = home.time("add", tree.artifact, tree.root)
        with new_mount(work, s3_url(prefix), work.near) as home:
            return added, home.read(tree, Way(readers=4, walk=True), seed)


def many_files(work: Workspace) -> Iterator[Row]:
    """100,000 and then 1,000,000 files of 100 bytes, in S3 with no delay added.

    First `vercd add` from a tmpfs to a new store. Then, in a new home, a walk and a cold shuffled
    epoch by 4 readers, during which the daemon's memory is watched.
    """
    few, many = trees.tiny(work, 100_000), trees.tiny(work, 1_000_000)
    turns = [(_add_and_read(work, few, n), _add_and_read(work, many, n)) for n in work.repeats(1)]
    for step, title in enumerate(("Publishing", "Walk and cold epoch of")):
        before, after = [turn[0][step] for turn in turns], [turn[1][step] for turn in turns]
        yield _growth_row(f"{title} {many.title}", few.title, before, after)
    yield _memory_row(many.title, [read for _, (_, read) in turns])


def _time_join(home: Home, count: int) -> Trial[float]:
    """For a new home that has just mounted, and whose route's counts were taken before that."""
    assert home.route
    traffic = home.route.take_traffic()
    with peak_of(home.pid) as peak:
        listed = len(home.json("ls", HISTORY)["versions"])
    if listed != count:
        raise BenchError(f"the store's log made {listed} versions, not {count}")
    return Trial(home.seconds_to_mount, traffic, peak.size)


def _use_history(work: Workspace, count: int) -> list[Trial[float | Reading]]:
    store = s3_url(stores.with_history(work, count))
    name, data = HISTORY_FILE
    with new_home(work, store, work.near) as home:
        trees.write_files(home.folder / "sample", [HISTORY_FILE], home.folder / "sums")
        digest = next(trees.read_list(home.folder / "sums")).sum
        pieces = (Piece(digest, 0, len(data), f"v{n}/{name}") for n in range(1, count + 1))
        sums = write_list(home.folder / "sums", pieces)
        work.near.take_traffic()
        with home.mounted():
            return [
                _time_join(home, count),
                home.time("ls", HISTORY),
                home.watch(partial(Way().read, home.mount / HISTORY, sums)),
            ]


def many_versions(work: Workspace) -> Iterator[Row]:
    """1,000 and then 10,000 versions of one name, an entry each, in S3 with no delay added.

    A new home's time from `vercd serve` to its mount; `vercd ls`; and a shuffled read of the one
    file in every version.
    """
    few, many = work.scaled(1_000), work.scaled(10_000)
    turns = [(_use_history(work, few), _use_history(work, many)) for _ in work.repeats(3)]
    for step, title in enumerate(("Joining a store of", "`vercd ls` of", "A file from each of")):
        before, after = [turn[0][step] for turn in turns], [turn[1][step] for turn in turns]
        yield _growth_row(f"{title} {many:,} versions", f"{few:,} versions", before, after)
    yield _memory_row(f"{many:,} versions", [trial for _, trials in turns for trial in trials])


def _one_by_one(route: Route, prefix: str, count: int) -> float:
    sample = range(1, min(count, ONE_BY_ONE_SAMPLE) + 1)
    requests = [route.signed_get(f"{prefix}/{stores.log_key(number)}") for number in sample]
    with closing(http.client.HTTPConnection(route.address, timeout=60)) as connection:
        start = time.perf_counter()
        for number, (path, headers) in enumerate(requests, 1):
            connection.request("GET", path, headers=headers)
            if f'"number":{number},'.encode() not in connection.getresponse().read():
                raise BenchError(f"wrong bytes in {path}")
        return (time.perf_counter() - start) * count / len(sample)


def join(work: Workspace) -> Iterator[Row]:
    """A new home's time from `vercd serve` to its mount, with 10,000 log entries at 20 ms a request.

    It takes turns with fetching the first 100 entries one by one, over one connection.
    """
    count = work.scaled(10_000)
    prefix = stores.with_history(work, count)
    trials, one_by_one = [], []
    for _ in work.repeats(3):
        one_by_one.append(_one_by_one(work.far, prefix, count))
        work.far.take_traffic()
        with new_mount(work, s3_url(prefix), work.far) as home:
            trials.append(_time_join(home, count))
    yield Row(
        f"Joining a store of {count:,} log entries at {LATENCY_MS} ms",
        "s",
        _seconds(trials),
        "one by one",
        median(one_by_one),
        Target("at least", 20),
        is_speedup=True,
        notes=[f"One by one is at the pace of the first {min(count, ONE_BY_ONE_SAMPLE)} entries"],
    ).with_costs(trials)
