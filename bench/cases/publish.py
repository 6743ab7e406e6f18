"""Making versions from files."""

import os
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from .. import trees
from ..dvc import DvcProject
from ..home import Home, Trial, new_mount
from ..memory import files_below
from ..processes import BenchError, run
from ..reading import Way
from ..rows import Row, Target
from ..stores import s3_url
from ..trees import READER, Tree
from ..workspace import Workspace


def _publish_with_vercd(work: Workspace, tree: Tree) -> Trial[float]:
    with work.scratch_prefix() as prefix:
        with new_mount(work, s3_url(prefix), work.near) as home:
            trial = home.time("add", tree.artifact, tree.root)
        with new_mount(work, s3_url(prefix), work.near) as other:
            other.read(tree, Way(readers=4, walk=True))
    return trial


def _publish_with_dvc(work: Workspace, tree: Tree) -> float:
    route = work.bucket.direct
    with work.scratch() as folder, work.scratch_prefix() as prefix:
        project = DvcProject(folder, route)
        project.time("remote", "add", "--default", "store", s3_url(prefix))
        project.time("remote", "modify", "store", "endpointurl", route.endpoint)
        shutil.copytree(tree.root, project.folder / "data")
        seconds = project.time("add", "data") + project.time("push")
        if work.bucket.count(prefix) <= len({piece.sum for piece in tree.pieces()}):
            raise BenchError("DVC did not push an object for each file, and one for their folder")
    return seconds


def publish(work: Workspace) -> Iterator[Row]:
    """`vercd add` of 10,000 Fashion-MNIST files to a new store in S3, beside `dvc add` and `push`.

    The daemon is running, and `dvc init` is done. No delay is added; only vercd goes through the
    relay, to be counted. Another home then reads the version back. DVC is measured once.
    """
    tree = trees.fashion_test(work)
    Way().read(tree.root, tree.sums)
    trials = [_publish_with_vercd(work, tree) for _ in work.repeats(3)]
    theirs = work.peer("publish: DVC", lambda: _publish_with_dvc(work, tree))
    title, ours = f"Publishing {tree.title} to S3", [trial.result for trial in trials]
    yield Row(
        title, "s", ours, "DVC add and push", theirs, Target("at least", 20), is_speedup=True
    ).with_costs(trials)


def _change_one_percent(tree: Tree, copy: Path) -> None:
    shutil.copytree(tree.root, copy, copy_function=os.link)
    pieces, source = list(tree.pieces()), random.Random(0)
    for piece in source.sample(pieces, max(1, len(pieces) // 100)):
        (copy / piece.path).unlink()
        (copy / piece.path).write_bytes(source.randbytes(piece.size))


def _stored(home: Home) -> int:
    return sum(path.stat().st_size for path in files_below(home.folder / "store"))


def small_change(work: Workspace) -> Iterator[Row]:
    """The bytes that a local store gains from a version with 1% of its 110 KB files replaced.

    All of the store's files count: packs, manifest and log. The new version is read back.
    """
    tree = trees.medium(work)
    with work.scratch() as folder, new_mount(work, None, None) as home:
        changed, sums = folder / "files", folder / "sums"
        _change_one_percent(tree, changed)
        sums.write_text(run(READER, "sums", changed, tree.sums))
        home.json("add", tree.artifact, tree.root)
        before = _stored(home)
        trial = home.time("add", tree.artifact, changed)
        gained = _stored(home) - before
        Way(readers=4, walk=True).read(home.mount / tree.artifact / "v2", sums)
    title = f"Stored for a change to 1% of {tree.title}"
    yield Row(title, "B", [gained], "first version", before, Target("at most", 0.03)).with_costs(
        [trial]
    )
