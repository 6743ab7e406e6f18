"""Reads from S3, each by a new home with a new mount. Mounting is not timed."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from .. import stores, trees
from ..home import Trial, new_mount
from ..peers import MOUNTS, curl_bytes_a_second, peer_mount, visit_folders
from ..reading import Reading, Way
from ..rows import Row, Target, Unit, format_figure
from ..servers import Route, Traffic
from ..trees import MIB, Tree, write_list
from ..workspace import LATENCY_MS, Workspace

FAR = f"at {LATENCY_MS} ms"


def _read_cold(
    work: Workspace, tree: Tree, way: Way, route: Route, seed: int, *flags: str
) -> Trial[Reading]:
    with new_mount(work, stores.in_s3(work, tree), route, *flags) as home:
        return home.read(tree, way, seed)


def _traffic(trials: Sequence[Trial[Reading]]) -> list[Traffic]:
    return [trial.traffic for trial in trials if trial.traffic]


def _peer_pace(work: Workspace, name: str, tree: Tree, way: Way, route: Route) -> float:
    with peer_mount(work, name, tree, route) as mount:
        if way.mode == "files":
            visit_folders(work, tree, mount)
        reading = way.read(mount, tree.sums, 0, work.options.peer_seconds)
    return reading.files_a_second if way.mode == "files" else reading.bytes_a_second


def _best_peer(
    work: Workspace, title: str, unit: Unit, tree: Tree, way: Way, route: Route
) -> tuple[str, float | None]:
    """The faster mount's pace, under a name that gives the slower one's too."""
    paces = {
        name: work.peer(f"{title}: {name}", partial(_peer_pace, work, name, tree, way, route))
        for name in MOUNTS
    }
    known = sorted((pace, name) for name, pace in paces.items() if pace is not None)
    if not known:
        return "best peer", None
    slower = ", ".join(f"{name} {format_figure(pace, unit)}" for pace, name in known[:-1])
    return f"{known[-1][1]} (ahead of {slower})", known[-1][0]


def _sample_note(work: Workspace) -> str:
    return (
        f"rclone and s3fs are measured once, on what they read of the same order in "
        f"{work.options.peer_seconds:g} s"
    )


def cold_epoch(work: Workspace) -> Iterator[Row]:
    """A shuffled epoch of Fashion-MNIST by 4 readers, with no walk, at 20 ms a request.

    A peer first reads a file in each folder, untimed, and then a time-limited sample of the order.
    """
    tree, way = trees.fashion(work), Way(readers=4)
    trials = [_read_cold(work, tree, way, work.far, seed) for seed in work.repeats(3)]
    title = f"Cold epoch {FAR}, {tree.title}"
    paces = [trial.result.files_a_second for trial in trials]
    name, pace = _best_peer(work, title, "files/s", tree, way, work.far)
    target, notes = Target("at least", 100), [_sample_note(work)]
    yield Row(f"{title}, {way}", "files/s", paces, name, pace, target, notes=notes).with_costs(
        trials
    )
    requests = [float(traffic.requests) for traffic in _traffic(trials)]
    allowed = median(trial.result.pieces for trial in trials) / 500
    yield Row(
        f"{title}: requests", "count", requests, "1 per 500 files", allowed, Target("at most", 1)
    ).with_costs(trials)


def first_byte(work: Workspace) -> Iterator[Row]:
    """Open and read of one random 100-byte file of a million, at 20 ms a request.

    Round trips are the longest chain of requests for data, each sent after the reply to the one
    before had begun. Bytes are all that was fetched by the time the reader had ended.
    """
    tree = trees.tiny(work, 1_000_000)
    pieces = list(tree.pieces())
    trials = []
    for seed in work.repeats(5):
        with new_mount(work, stores.in_s3(work, tree), work.far) as home:
            sums = write_list(home.folder / "sums", [random.Random(seed).choice(pieces)])
            trials.append(home.watch(partial(Way().read, home.path(tree), sums)))
    title, traffic = f"First byte among {tree.title} {FAR}", _traffic(trials)
    seconds = format_figure(median(trial.result.seconds for trial in trials), "s")
    with_log = median(each.trips_with_log for each in traffic)
    notes = [f"It took {seconds}; counting requests for the log, {with_log:g} round trips"]
    trips = [float(each.trips) for each in traffic]
    yield Row(
        f"{title}: round trips", "count", trips, "limit", 5, Target("at most", 1), notes=notes
    ).with_costs(trials)
    fetched = [float(each.fetched + each.log_fetched) for each in traffic]
    yield Row(f"{title}: fetched", "B", fetched, "limit", 2 * MIB, Target("under", 1)).with_costs(
        trials
    )


def _large_rows(work: Workspace, route: Route, where: str, ways: Sequence[Way]) -> Iterator[Row]:
    tree = trees.large(work)
    curl = []
    trials: dict[Way, list[Trial[Reading]]] = {way: [] for way in ways}
    for seed in work.repeats(3):
        curl.append(curl_bytes_a_second(work, tree, route))
        for way in ways:
            trials[way].append(_read_cold(work, tree, way, route, seed))
    for way in ways:
        title = f"Cold {where}, {tree.title}, {way}"
        paces = [trial.result.bytes_a_second for trial in trials[way]]
        name, pace = _best_peer(work, title, "B/s", tree, way, route)
        notes = [_sample_note(work)]
        yield Row(
            f"{title}, beside mounts", "B/s", paces, name, pace, Target("over", 1), notes=notes
        ).with_costs(trials[way])
        yield Row(
            f"{title}, beside curl", "B/s", paces, "curl", median(curl), Target("at least", 0.7)
        ).with_costs(trials[way])


def cold_large(work: Workspace) -> Iterator[Row]:
    """Open, read in 1 MiB pieces or mmap, and XXH3 of 1 GiB, at 20 ms a request.

    Each thread takes its own contiguous part. curl takes turns with vercd: it saves 32 MiB ranges
    to the local disk over 8 connections, and they are checked afterwards.
    """
    return _large_rows(work, work.far, FAR, [Way("read"), Way("read", 4), Way("mmap", 4)])


def cold_large_direct(work: Workspace) -> Iterator[Row]:
    """As cold_large by read in one thread, straight from MinIO with no relay."""
    return _large_rows(work, work.bucket.direct, "with no delay", [Way("read")])


def small_cache(work: Workspace) -> Iterator[Row]:
    """The bytes fetched, HTTP headers included, in a shuffled epoch by 4 readers.

    --cache-size is a quarter of the version's size. The relay adds no delay.
    """
    for tree in (trees.small(work), trees.medium(work)):
        flag = f"--cache-size={max(tree.size() // 4, MIB)}"
        trials = [
            _read_cold(work, tree, Way(readers=4), work.near, seed, flag)
            for seed in work.repeats(1)
        ]
        fetched = [float(traffic.fetched) for traffic in _traffic(trials)]
        read = median(trial.result.size for trial in trials)
        title = f"Fetched in an epoch 4x the cache, {tree.title}"
        yield Row(title, "B", fetched, "bytes read", read, Target("at most", 2)).with_costs(trials)
