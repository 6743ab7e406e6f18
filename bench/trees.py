"""The files that are read and published, each tree with the list of its sums."""

import gzip
import hashlib
import os
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .processes import BUILD, run
from .workspace import Workspace

READER = BUILD / "bench-programs/reader"
ARCHIVES = Path("/usr/share/datasets/fashion-mnist")
MIB = 1 << 20
# Raise it when a change here alters the names or bytes of a tree.
GENERATION = 1

Files = Iterable[tuple[str, bytes]]


@dataclass(frozen=True)
class Piece:
    """A line of a list, as reader.c describes it."""

    sum: str
    offset: int
    size: int
    path: str


def write_list(path: Path, pieces: Iterable[Piece]) -> Path:
    with path.open("w") as output:
        output.writelines(f"{p.sum} {p.offset} {p.size} {p.path}\n" for p in pieces)
    return path


def read_list(path: Path) -> Iterator[Piece]:
    with path.open() as lines:
        for digest, offset, size, name in map(str.split, lines):
            yield Piece(digest, int(offset), int(size), name)


@dataclass(frozen=True)
class Tree:
    name: str
    title: str
    definition: str
    folder: Path

    @property
    def artifact(self) -> str:
        return f"datasets/{self.name}"

    @property
    def root(self) -> Path:
        """As deep as the version is in a mount, so that both paths take as many steps."""
        return self.folder / self.artifact / "v1"

    @property
    def sums(self) -> Path:
        return self.folder / "sums"

    def pieces(self) -> Iterator[Piece]:
        return read_list(self.sums)

    def size(self) -> int:
        return sum(piece.size for piece in self.pieces())


def write_files(root: Path, files: Files, sums: Path) -> None:
    """Names that come more than once are appended to."""

    def write() -> Iterator[Piece]:
        folders = set()
        for name, data in files:
            if (folder := os.path.dirname(name)) not in folders:
                (root / folder).mkdir(parents=True, exist_ok=True)
                folders.add(folder)
            with open(f"{root}/{name}", "ab", buffering=0) as file:
                yield Piece("0", file.tell(), file.write(data), name)

    write_list(sums, write())
    sums.write_text(run(READER, "sums", root, sums))


def _keep(
    work: Workspace, name: str, title: str, files: Callable[[], Files], base: Path | None = None
) -> Tree:
    definition = f"{GENERATION} {title}"

    def make(folder: Path) -> None:
        tree = Tree(name, title, definition, folder)
        write_files(tree.root, files(), tree.sums)
        run("sync", "--file-system", folder)

    return Tree(name, title, definition, work.keep(name, definition, make, base))


def _random_files(count: int, size: int) -> Files:
    """Incompressible and all different, a thousand to a folder."""
    source = random.Random(size)
    for number in range(count):
        name = f"{number // 100_000}/{number // 1000 % 100:02}/{number:07}.bin"
        yield name, source.randbytes(size)


def _images(split: str, count: int) -> Files:
    pixels = gzip.decompress((ARCHIVES / f"{split}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((ARCHIVES / f"{split}-labels-idx1-ubyte.gz").read_bytes())[8:]
    for number, label in enumerate(labels[:count]):
        image = pixels[number * 28 * 28 : (number + 1) * 28 * 28]
        yield f"{split}/{label}/{number:05}.pgm", b"P5\n28 28\n255\n" + image


def fashion(work: Workspace) -> Tree:
    """One PGM file of 797 bytes for each image, as examples/fashion extracts them."""
    train, test = work.scaled(60_000), work.scaled(10_000)
    title = f"{train + test:,} Fashion-MNIST files"
    return _keep(work, "fashion", title, lambda: [*_images("train", train), *_images("t10k", test)])


def fashion_test(work: Workspace) -> Tree:
    count = work.scaled(10_000)
    title = f"{count:,} Fashion-MNIST files"
    return _keep(work, "fashion-test", title, lambda: _images("t10k", count))


def small(work: Workspace) -> Tree:
    count = work.scaled(30_000)
    return _keep(work, "small", f"{count:,} files of 4 KB", lambda: _random_files(count, 4096))


def medium(work: Workspace) -> Tree:
    count = work.scaled(5_000)
    title = f"{count:,} files of 110 KB"
    return _keep(work, "medium", title, lambda: _random_files(count, 110_000))


def large(work: Workspace) -> Tree:
    count = work.scaled(1024)
    title = "1 GiB" if count == 1024 else f"{count} MiB"
    return _keep(
        work, "large", title, lambda: (("weights", data) for _, data in _random_files(count, MIB))
    )


def tiny(work: Workspace, full_count: int) -> Tree:
    """Files of 100 bytes, kept in memory: a disk takes minutes to make or delete a million."""
    count = work.scaled(full_count)
    base = Path("/dev/shm") / f"vercd-bench-{hashlib.sha256(bytes(work.folder)).hexdigest()[:8]}"
    title = f"{count:,} files"
    return _keep(work, f"tiny-{full_count}", title, lambda: _random_files(count, 100), base)
