"""The other ways to read from S3: rclone mount, s3fs and curl."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .processes import TOOLS, Command, plain_env, serving, timed
from .reading import Way
from .servers import BUCKET, Route
from .stores import as_objects
from .trees import Tree, write_list
from .workspace import Workspace

MOUNTS = ("rclone", "s3fs")
CURL_CONNECTIONS = 8
CURL_PIECES_PER_RANGE = 32


def _rclone(prefix: str, route: Route, cache: Path, mount: Path) -> Command:
    """What the manual's "VFS Performance" and "VFS Chunked Reading" advise for S3."""
    return [
        *(TOOLS / "mounts/bin/rclone", "mount", f":s3:{BUCKET}/{prefix}", mount),
        *("--config=/dev/null", "--s3-provider=Minio", f"--s3-endpoint={route.endpoint}"),
        f"--s3-access-key-id={route.env['AWS_ACCESS_KEY_ID']}",
        f"--s3-secret-access-key={route.env['AWS_SECRET_ACCESS_KEY']}",
        *("--read-only", "--vfs-cache-mode=full", f"--cache-dir={cache}"),
        *("--use-server-modtime", "--no-modtime", "--vfs-fast-fingerprint"),
        *("--dir-cache-time=24h", "--attr-timeout=24h", "--poll-interval=0"),
        *("--vfs-read-chunk-streams=16", "--vfs-read-chunk-size=4M"),
    ]


def _s3fs(prefix: str, route: Route, cache: Path, mount: Path) -> Command:
    """With its disk cache, the kernel's cache, a stat cache that holds all, and more threads."""
    options = [
        *(f"url={route.endpoint}", "use_path_request_style", "compat_dir", "ro"),
        *(f"use_cache={cache}", "kernel_cache", "max_thread_count=16"),
        *("max_stat_cache_size=1000000", "stat_cache_expire=86400"),
        *("entry_timeout=86400", "attr_timeout=86400"),
    ]
    program = TOOLS / "mounts/bin/s3fs"
    return [program, f"{BUCKET}:/{prefix}", mount, "-f", "-o", ",".join(options)]


@contextmanager
def peer_mount(work: Workspace, name: str, tree: Tree, route: Route) -> Iterator[Path]:
    """A new mount of the tree's objects, with an empty cache."""
    prefix = as_objects(work, tree)
    with work.scratch() as folder, work.scratch() as mount:
        (folder / "cache").mkdir()
        command = {"rclone": _rclone, "s3fs": _s3fs}[name](prefix, route, folder / "cache", mount)
        with serving(command, plain_env(folder) | route.env, mount, folder / "log"):
            yield mount


def visit_folders(work: Workspace, tree: Tree, mount: Path) -> None:
    """Reads a file in each folder, so that a short sample does not pay for all the listings."""
    firsts = {piece.path.rpartition("/")[0]: piece for piece in tree.pieces()}
    with work.scratch() as folder:
        Way(readers=4).read(mount, write_list(folder / "sums", firsts.values()))


def curl_bytes_a_second(work: Workspace, tree: Tree, route: Route) -> float:
    """Downloads one large file in parallel ranges to the local disk, and then checks them."""
    pieces = list(tree.pieces())
    path, headers = route.signed_get(f"{as_objects(work, tree)}/{pieces[0].path}")
    step = CURL_PIECES_PER_RANGE
    ranges = [pieces[first : first + step] for first in range(0, len(pieces), step)]
    command = [
        "curl",
        "--parallel",
        "--parallel-immediate",
        "--parallel-max",
        str(CURL_CONNECTIONS),
    ]
    for number, part in enumerate(ranges):
        command += ["--next"] * (number > 0) + ["--silent", "--show-error", "--fail"]
        command += [word for key, value in headers.items() for word in ("-H", f"{key}: {value}")]
        command += ["--range", f"{part[0].offset}-{part[-1].offset + part[-1].size - 1}"]
        command += ["--output", str(number), route.endpoint + path]
    with work.scratch() as folder:
        seconds = timed(*command, env=plain_env(folder), cwd=folder)
        for number, part in enumerate(ranges):
            moved = [replace(p, offset=p.offset - part[0].offset, path=str(number)) for p in part]
            Way("read").read(folder, write_list(folder / "sums", moved))
    return tree.size() / seconds
