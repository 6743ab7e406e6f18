"""Reads of what this machine has already, beside the local disk."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from statistics import median

from .. import stores, trees
from ..home import Home, Trial, new_home, new_mount
from ..memory import drop_from_page_cache, files_below, resident
from ..peers import MOUNTS, peer_mount
from ..reading import Reading, Way
from ..rows import Row, Target
from ..trees import Tree, write_list
from ..workspace import Workspace

PEER_SAMPLE = 1000


def _against_disk(title: str, pairs: Sequence[tuple[Trial[Reading], Reading]], bound: float) -> Row:
    ours = [trial.result.seconds for trial, _ in pairs]
    local = median(reading.seconds for _, reading in pairs)
    row = Row(title, "s", ours, "local disk", local, Target("at most", bound))
    return row.with_costs([trial for trial, _ in pairs])


def _warm_row(work: Workspace, home: Home, tree: Tree, way: Way, bound: float) -> Row:
    """The first turn of each is not counted."""
    pairs = [
        (home.read(tree, way, seed), way.read(tree.root, tree.sums, seed))
        for seed in range(len(work.repeats(5)) + 1)
    ]
    return _against_disk(f"Warm, {tree.title}, {way}", pairs[1:], bound)


def _warm_rows(work: Workspace, ways: Sequence[Way], bound: float) -> Iterator[Row]:
    for tree in (trees.small(work), trees.medium(work), trees.fashion(work)):
        with new_mount(work, stores.in_s3(work, tree), work.near) as home:
            home.json("prefetch", tree.artifact)
            home.read(tree, Way(readers=4, walk=True))
            for way in ways:
                yield _warm_row(work, home, tree, way, bound)


def warm_small(work: Workspace) -> Iterator[Row]:
    """Open, read to the end, XXH3 and close of every file, by its absolute path, in C.

    The mount has been prefetched, walked and read before. vercd and the local disk take turns, in
    the same shuffled order, which is new each turn.
    """
    return _warm_rows(work, [Way(readers=1), Way(readers=4)], 1.5)


def warm_python(work: Workspace) -> Iterator[Row]:
    """As warm_small, with `open(path, "rb")` and `read()` in one Python process.

    Bytes are checked with the clock stopped.
    """
    return _warm_rows(work, [Way("python")], 4)


def warm_peers(work: Workspace) -> Iterator[Row]:
    """As warm_small with one reader, on 1,000 Fashion-MNIST files, beside rclone and s3fs.

    The files are read once beforehand. This case has no target.
    """
    tree = trees.fashion(work)
    with work.scratch() as folder:
        sums = write_list(folder / "sums", islice(tree.pieces(), work.scaled(PEER_SAMPLE)))

        def measure(name: str) -> float:
            with peer_mount(work, name, tree, work.bucket.direct) as mount:
                Way(readers=4).read(mount, sums)
                return median(Way().read(mount, sums, n).files_a_second for n in work.repeats(3))

        with new_mount(work, stores.in_s3(work, tree), work.near) as home:
            read = partial(Way().read, home.path(tree), sums)
            read()
            trials = [home.watch(partial(read, seed)) for seed in work.repeats(3)]
        for name in MOUNTS:
            theirs = work.peer(f"warm_peers {name}", partial(measure, name))
            title = f"Warm, {trials[0].result.listed:,} Fashion-MNIST files, beside {name}"
            ours = [trial.result.files_a_second for trial in trials]
            yield Row(title, "files/s", ours, name, theirs, None).with_costs(trials)


def remount(work: Workspace) -> Iterator[Row]:
    """A walk (every folder listed, no stat) and then a shuffled epoch by one reader.

    The version was prefetched. Each turn has a new daemon and mount, whose start is not timed;
    nothing else is dropped. The local disk is warm, and is walked too.
    """
    way = Way(walk=True)
    for tree in (trees.small(work), trees.medium(work), trees.fashion(work)):
        pairs = []
        with new_home(work, stores.in_s3(work, tree), work.near) as home:
            with home.mounted():
                home.json("prefetch", tree.artifact)
            way.read(tree.root, tree.sums)
            for seed in work.repeats(3):
                with home.mounted():
                    pairs.append((home.read(tree, way, seed), way.read(tree.root, tree.sums, seed)))
        yield _against_disk(f"First epoch after a remount, {tree.title}", pairs, 4)


def warm_large(work: Workspace) -> Iterator[Row]:
    """Open, read in 1 MiB pieces or mmap, and XXH3 of a file that was read once through the mount.

    vercd and the local disk take turns. Then fincore adds up what the page cache holds of the
    mount's file, vercd's cache and, if it is a folder, the store, which was first dropped from it.
    """
    tree = trees.large(work)
    folder = stores.in_folder(work, tree)
    for kind, store in (("S3", stores.in_s3(work, tree)), ("a folder", str(folder))):
        store_files = [] if kind == "S3" else files_below(folder)
        drop_from_page_cache(store_files)
        with new_mount(work, store, work.near if kind == "S3" else None) as home:
            first = home.read(tree, Way("read"))
            if kind == "S3":
                yield _warm_row(work, home, tree, Way("read"), 1.2)
                yield _warm_row(work, home, tree, Way("mmap", 4), 1.2)
            in_mount = home.path(tree) / next(tree.pieces()).path
            held = resident([in_mount, *files_below(home.folder / "cache"), *store_files])
        title = f"Page cache held for {tree.title}, store in {kind}"
        yield Row(title, "B", [held], "the file", tree.size(), Target("at most", 1.1)).with_costs(
            [first]
        )
