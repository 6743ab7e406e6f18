"""Random operations on a random tree give the same on the mount as on disk."""

import ctypes
import errno
import mmap
import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from chance import seeds
from harness import snapshot

PAGE, BLOCK, PACK = 1 << 12, 1 << 16, 1 << 25
# A pack holds this much, since each block has a header.
PACK_CONTENT = PACK // (BLOCK + 12) * BLOCK
ODD_NAMES = [b" ", b"-", b"...", b"a\n", b"a\\b", b"%2F", b"*", b"\xff", b"\xc3", b"A", b"a", b"a."]
ODD_NAMES += ["é".encode(), "e\u0301".encode(), b".git", b"latest", b"v1", b"n" * 255, b"\x01"]

LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.opendir.restype = LIBC.readdir.restype = ctypes.c_void_p
LIBC.telldir.restype = ctypes.c_long
D_NAME_OFFSET = 19


def random_name(rng):
    if rng.random() < 0.4:
        return rng.choice(ODD_NAMES)
    name = rng.randbytes(rng.choice([1, 2, 8, 255])).replace(b"/", b"_").replace(b"\0", b"0")
    return name if name.strip(b".") else b"dots"


def near(rng, *edges):
    return max(0, rng.choice(edges) + rng.choice([-12, -1, 0, 0, 1, 12, rng.randrange(PAGE)]))


class Tree:
    """A folder on disk that changes at random. Paths are relative to it, as bytes."""

    def __init__(self, rng, folder):
        self.rng = rng
        self.top = os.fsencode(folder) + b"/"
        self.folders, self.files, self.links = [b"."], [], []
        folder.mkdir()

    def new_path(self, folder=None):
        while True:
            path = (folder or self.rng.choice(self.folders)) + b"/" + random_name(self.rng)
            if len(path) < 2000 and not os.path.lexists(self.top + path):
                return path

    def write(self, path, size):
        makers = [self.rng.randbytes] * 3 + [bytes]
        with open(self.top + path, "wb") as file:
            file.write(self.rng.choice(makers)(size))
        os.chmod(self.top + path, self.rng.choice([0o644, 0o600, 0o755, 0o700, 0o654]))

    def add_file(self, size=None, folder=None):
        self.files.append(self.new_path(folder))
        edges = [0, 0, 0, PAGE, BLOCK, 2 * BLOCK, 16 * BLOCK]
        self.write(self.files[-1], near(self.rng, *edges) if size is None else size)

    def add_folder(self):
        self.folders.append(self.new_path())
        os.mkdir(self.top + self.folders[-1])

    def add_hard_link(self):
        self.files.append(self.new_path())
        os.link(self.top + self.rng.choice(self.files[:-1]), self.top + self.files[-1])

    def add_link(self):
        """To anything in the tree, to nothing, or to itself."""
        path = self.new_path()
        goal = self.rng.choice([self.any_path(), self.any_path(), self.new_path(), path])
        os.symlink(os.path.relpath(goal, os.path.dirname(path)), self.top + path)
        self.links.append(path)

    def change_file(self):
        self.write(self.rng.choice(self.files), near(self.rng, 0, BLOCK))

    def rename_file(self):
        old = self.files.pop(self.rng.randrange(len(self.files)))
        self.files.append(self.new_path())
        os.rename(self.top + old, self.top + self.files[-1])

    def change(self, count):
        steps = [self.add_file] * 4 + [self.add_folder, self.add_link] * 2
        steps += [self.add_hard_link, self.change_file, self.rename_file]
        for _ in range(count):
            self.rng.choice(steps)()

    def any_path(self):
        return self.rng.choice(self.rng.choice([self.files, self.folders, self.links or [b"."]]))


@contextmanager
def opened(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        yield fd
    finally:
        os.close(fd)


def look(path, rng):
    status = os.stat(path, follow_symlinks=rng.random() < 0.5)
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    return stat.S_IFMT(status.st_mode), status.st_size, status.st_mode & stat.S_IXUSR


def list_folder(path, rng):
    with os.scandir(path) as entries:
        return sorted((e.name, e.is_symlink(), e.is_dir(follow_symlinks=False)) for e in entries)


def seek_in_folder(path, rng):
    """The order is each file system's own, but going back to a place gives the same name."""
    folder = ctypes.c_void_p(LIBC.opendir(path))
    if not folder:
        raise OSError(ctypes.get_errno(), "opendir")

    def next_name():
        entry = LIBC.readdir(folder)
        return entry and ctypes.string_at(entry + D_NAME_OFFSET)

    try:
        places = []
        while not places or places[-1][1]:
            places.append((LIBC.telldir(folder), next_name()))
        for place, name in rng.choices(places, k=5):
            LIBC.seekdir(folder, ctypes.c_long(place))
            assert next_name() == name
        return sorted(name for _, name in places[:-1])
    finally:
        LIBC.closedir(folder)


def random_range(rng, size):
    block = rng.randrange(size + 1) // BLOCK * BLOCK
    return near(rng, 0, size, block, min(size, PACK_CONTENT)), near(rng, 1, PAGE, 3 * BLOCK)


def read_part(path, rng):
    with opened(path) as fd:
        offset, length = random_range(rng, os.fstat(fd).st_size)
        return os.pread(fd, length + 1, offset)


def map_part(path, rng):
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            return b""
        offset, length = random_range(rng, size)
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            return mapped[offset : offset + length]


def read_link(path, rng):
    return os.readlink(path)


OPERATIONS = [look, list_folder, seek_in_folder, read_part, read_part, map_part, read_link]


def outcome(operation, path, seed):
    try:
        return operation(path, random.Random(seed))
    except OSError as error:
        return errno.errorcode[error.errno]


def compare(tree, version, count):
    def trial():
        path = tree.any_path()
        if tree.rng.random() < 0.2:
            path += b"/" + tree.rng.choice([random_name(tree.rng), b"", b".", b"n" * 256])
        return tree.rng.choice(OPERATIONS), path, tree.rng.random()

    def check(operation, path, seed):
        found = outcome(operation, os.fsencode(version) + b"/" + path, seed)
        assert found == outcome(operation, tree.top + path, seed), (operation.__name__, path)

    with ThreadPoolExecutor(4) as readers:
        list(readers.map(check, *zip(*(trial() for _ in range(count)))))
    is_same = snapshot(version) == snapshot(tree.top)
    assert is_same


@seeds(2)
@pytest.mark.parametrize(
    "shared_store", ["folder", pytest.param("minio", marks=pytest.mark.s3)], indirect=True
)
def test_the_mount_is_as_the_disk_was(seed, shared_store, make_home, tmp_path):
    writer, reader = make_home(**shared_store.env), make_home(**shared_store.env)
    mount = reader.mount()
    rng = random.Random(seed)
    tree = Tree(rng, tmp_path / "tree")
    tree.add_file(near(rng, PACK_CONTENT, PACK) if seed % 2 else None)
    tree.change(120)
    # Enough long names for a folder to span the manifest's pages.
    crowded = rng.choice(tree.folders)
    for _ in range(0 if seed % 2 else 1200):
        tree.add_file(rng.randrange(3), crowded)
    for _ in range(2):
        compare(tree, mount / writer.add("datasets/random", tmp_path / "tree"), 1000)
        tree.change(30)
