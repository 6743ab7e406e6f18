"""Child processes and mounts that end with the block that started them."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("VERCD_BUILD", REPOSITORY / "build")).resolve()
TOOLS = Path(os.environ.get("VERCD_TOOLS", REPOSITORY / "build/tools")).resolve()
DEADLINE = 600

Command = Sequence[object]
Env = Mapping[str, str]


class BenchError(Exception):
    """A case could not be measured."""


def plain_env(home: Path) -> dict[str, str]:
    """None of the user's own settings, and Debian's tools."""
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def kill_group(process: subprocess.Popen[bytes]) -> None:
    """Does not wait: a reader that is stuck in a mount ends only after the mount's server."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


def run(*command: object, env: Env | None = None, cwd: Path | None = None) -> str:
    """Runs a program to its end, and returns its output."""
    words = [str(word) for word in command]
    process = subprocess.Popen(
        words,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        output, errors = process.communicate(timeout=DEADLINE)
    except subprocess.TimeoutExpired:
        raise BenchError(f"{' '.join(words)} took over {DEADLINE} s") from None
    finally:
        kill_group(process)
    if process.returncode != 0:
        said = (output + errors)[-3000:].decode(errors="replace")
        raise BenchError(f"{' '.join(words)} ended with {process.returncode}:\n{said}")
    return output.decode()


def timed(*command: object, env: Env, cwd: Path) -> float:
    start = time.perf_counter()
    run(*command, env=env, cwd=cwd)
    return time.perf_counter() - start


def mountpoints() -> list[Path]:
    lines = Path("/proc/self/mounts").read_text().splitlines()
    return [Path(line.split()[1].replace("\\040", " ")) for line in lines]


def unmount_below(folder: Path) -> None:
    for point in mountpoints():
        if point.is_relative_to(folder):
            run("fusermount3", "-uz", point)


@contextmanager
def serving(command: Command, env: Env, mountpoint: Path, log: Path) -> Iterator[int]:
    """Runs a file system in the foreground, and gives its process id once it is mounted."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            env=env,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + DEADLINE
        while mountpoint not in mountpoints():
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{command[0]} did not mount:\n{log.read_text()[-3000:]}")
            time.sleep(0.002)
        yield process.pid
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
        finally:
            kill_group(process)
            process.wait()
            unmount_below(mountpoint)
