"""vercd's stores, and the plain copies of trees that its peers read. All last between runs."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .home import VERCD, new_mount
from .memory import files_below
from .servers import BUCKET
from .trees import Tree, write_files
from .workspace import Workspace

HISTORY = "datasets/history"
HISTORY_FILE = ("note.txt", b"One of many versions.\n")


def s3_url(prefix: str) -> str:
    return f"s3://{BUCKET}/{prefix}"


def _definition(work: Workspace, tree: Tree) -> str:
    """Another build of vercd may lay out its packs and manifests differently."""
    note = work.folder / f"publisher-of-{tree.name}"
    if not (work.options.keep_stores and note.exists()):
        note.write_text(hashlib.sha256(VERCD.read_bytes()).hexdigest())
    return f"{tree.definition} {note.read_text()}"


def in_s3(work: Workspace, tree: Tree) -> str:
    """The URL of a store that holds the tree as its one version."""

    def make(prefix: str) -> None:
        with new_mount(work, s3_url(prefix), work.bucket.direct) as home:
            home.json("add", tree.artifact, tree.root)

    return s3_url(work.keep_objects(f"{tree.name}-in-s3", _definition(work, tree), make))


def in_folder(work: Workspace, tree: Tree) -> Path:
    def make(folder: Path) -> None:
        with new_mount(work, str(folder / "store"), None) as home:
            home.json("add", tree.artifact, tree.root)

    return work.keep(f"{tree.name}-in-folder", _definition(work, tree), make) / "store"


def as_objects(work: Workspace, tree: Tree) -> str:
    """A prefix with an object for each file."""
    return work.keep_objects(
        f"{tree.name}-as-objects",
        tree.definition,
        lambda prefix: work.bucket.upload(prefix, tree.root, {p.path for p in tree.pieces()}),
    )


def log_key(number: int) -> str:
    return f"log/{number // 1000:06}/{number:012}.json"


def _extend_log(store: Path, count: int) -> None:
    """Repeats the first entry, as versions 2 to count."""
    first = json.loads((store / log_key(1)).read_bytes())
    previous: str = first["sha256"]
    entry: dict[str, Any] = first["entry"]
    version = next(op for op in entry["ops"] if op["op"] == "version")
    for number in range(2, count + 1):
        unique = hashlib.sha256(previous.encode()).hexdigest()
        version |= {"number": number, "identity": unique}
        entry |= {"number": number, "previous": previous, "transaction": unique[:32]}
        body = json.dumps(entry, separators=(",", ":"), sort_keys=True)
        previous = hashlib.sha256(body.encode()).hexdigest()
        path = store / log_key(number)
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'{{"sha256":"{previous}","entry":{body}}}\n')


def with_history(work: Workspace, count: int) -> str:
    """The prefix of a store with count log entries, each of which adds a version of HISTORY.

    vercd writes the first. The rest are copies, renumbered and chained, so that all versions have
    the same one file; vercd checks each against its rules when it joins.
    """

    def make(prefix: str) -> None:
        with work.scratch() as folder:
            store = folder / "store"
            write_files(folder / "files", [HISTORY_FILE], folder / "sums")
            with new_mount(work, str(store), None) as home:
                home.json("add", HISTORY, folder / "files")
            _extend_log(store, count)
            names = [str(path.relative_to(store)) for path in files_below(store)]
            work.bucket.upload(prefix, store, names)

    return work.keep_objects(f"history-{count}", repr(HISTORY_FILE), make)
