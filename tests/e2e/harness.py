"""Homes, projects and readers, driven as a user drives them."""

import errno
import json
import os
import signal
import subprocess
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from servers.common import REPOSITORY

VERCD = Path(os.environ.get("VERCD_BUILD", REPOSITORY / "build")).resolve() / "vercd"
DEADLINE = 60
SANITIZER_OPTIONS = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS", "G_SLICE")
CRASH_MARKS = ("Sanitizer", "runtime error:", "-CRITICAL **", "-ERROR **", "Bail out!")


def plain_env(user_home):
    """Nothing of the machine's own settings, and Debian's tools."""
    return {name: os.environ[name] for name in SANITIZER_OPTIONS if name in os.environ} | {
        "PATH": "/usr/bin:/bin",
        "HOME": str(user_home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "test",
        "GIT_AUTHOR_EMAIL": "test@localhost",
        "GIT_COMMITTER_NAME": "test",
        "GIT_COMMITTER_EMAIL": "test@localhost",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def run(*command, status=0, timeout=DEADLINE, **options):
    """Runs a program to its end. With status=None, any exit status will do."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
        check=False,
        **options,
    )
    assert not any(mark in done.stderr for mark in CRASH_MARKS), done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def eventually(check, seconds=DEADLINE):
    """Polls until check gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s: {check}"
        time.sleep(0.02)
    return result


@contextmanager
def fails_with(number):
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno] == errno.errorcode[number]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def mounts_below(folder):
    lines = Path("/proc/self/mounts").read_text().splitlines()
    points = [line.split()[1].replace("\\040", " ") for line in lines if " fuse.vercd" in line]
    return [point for point in points if Path(point).is_relative_to(folder)]


def write_tree(folder, files):
    """files maps each path to text or bytes."""
    for name, content in files.items():
        path = Path(folder) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def snapshot(folder):
    """All that a version keeps of a tree: names, kinds, bytes, executable bits, link targets."""
    found = {}
    with os.scandir(os.fsencode(folder)) as entries:
        for entry in entries:
            if entry.is_symlink():
                found[entry.name] = ("link", os.readlink(entry.path))
            elif entry.is_dir():
                found[entry.name] = snapshot(entry.path)
            else:
                with open(entry.path, "rb") as file:
                    found[entry.name] = (bool(entry.stat().st_mode & 0o100), file.read())
    return found


class Home:
    """One vercd home, which stands for one machine."""

    def __init__(self, folder, env):
        self.folder = folder
        self.mountpoint = folder / "mount"
        self.store = folder / "store"
        self.env = env | {"VERCD_HOME": str(folder)}
        self.children = []
        self.server = None  # a child that runs `serve`, and is stopped rather than killed
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, *arguments, env=None, **options):
        options.setdefault("cwd", self.folder)
        return run(VERCD, *arguments, env=self.env | (env or {}), **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def refuses(self, *arguments, status=1, **options):
        """Returns what a command that must fail says."""
        return self.run(*arguments, status=status, **options).stderr

    def start(self, *command, **options):
        """Starts any program in the background. It is killed when the test ends."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"env": self.env, "cwd": self.folder, "text": True} | pipes | options
        self.children.append(subprocess.Popen([str(word) for word in command], **options))
        return self.children[-1]

    def mount(self, *flags):
        if not os.access("/dev/fuse", os.R_OK | os.W_OK):
            pytest.skip("/dev/fuse cannot be used")
        self.run("mount", self.mountpoint, *flags)
        return self.mountpoint

    def register(self, project, *flags, **options):
        """Returns the versions that are new."""
        result = self.json("register", *flags, cwd=project.folder, **options)
        return [version["ref"] for version in result["versions"] if version["new"]]

    def add(self, artifact, path, *flags):
        return self.json("add", artifact, path, *flags)["versions"][0]["ref"]

    def show(self, ref):
        return self.json("show", ref)

    def state(self, ref):
        return self.show(ref)["state"]

    def states(self):
        return {version["ref"]: version["state"] for version in self.json("ls")["versions"]}

    def status(self):
        return self.json("status")

    def daemon_pid(self):
        """Of the process that holds the home's lock, or None. It starts and asks nothing."""
        try:
            inode = (self.folder / "config").stat().st_ino
        except FileNotFoundError:
            return None
        # The kernel gives the list in pieces, and skips a line if another lock goes between two.
        for _ in range(5):
            for fields in map(str.split, Path("/proc/locks").read_text().splitlines()):
                if fields[1] == "FLOCK" and fields[5].endswith(f":{inode}"):
                    return int(fields[4])
        return None

    def kill(self, number=signal.SIGKILL):
        pid = self.daemon_pid()
        os.kill(pid, number)
        if number == signal.SIGKILL:
            eventually(lambda: not is_alive(pid) and self.daemon_pid() is None)

    def close(self):
        """Ends all that the test started, and fails if the daemon hung or crashed."""
        daemon = self.daemon_pid()
        for child in self.children:
            if child is not self.server:
                child.kill()
                if child.pid == daemon:
                    eventually(lambda: self.daemon_pid() is None)
        try:
            if self.daemon_pid():
                self.kill(signal.SIGCONT)
                self.run("stop")
        finally:
            if self.daemon_pid():
                self.kill()
            for point in mounts_below(self.folder):
                run("fusermount3", "-uz", point, status=None)
            said = {child: child.communicate()[1] for child in self.children}
        log = self.folder / "index/daemon.log"
        text = log.read_text(errors="replace") if log.exists() else ""
        text += said.get(self.server, "")
        assert not any(mark in text for mark in CRASH_MARKS), text


class Project:
    """A git repository with a vercd.yaml."""

    def __init__(self, folder, env):
        self.folder = folder
        self.env = env
        folder.mkdir(parents=True, exist_ok=True)

    def git(self, *arguments):
        return run("git", *arguments, cwd=self.folder, env=self.env).stdout.strip()

    def write(self, recipes=None, files=None):
        if recipes is not None:
            files = (files or {}) | {"vercd.yaml": textwrap.dedent(recipes).lstrip("\n")}
        write_tree(self.folder, files)

    def commit(self, recipes=None, files=None):
        self.write(recipes, files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", f"work in {self.folder}")
        return self.git("rev-parse", "HEAD")


class Gate:
    """Lets a test count a recipe's runs, and hold each until it is opened.

    A recipe's command starts with gate.count, or with gate.hold, which counts and then waits.
    """

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.count = f"echo run >> {folder}/runs"
        self.hold = f"{self.count}; until test -e {folder}/open; do sleep 0.05; done"

    @property
    def runs(self):
        runs = self.folder / "runs"
        return len(runs.read_text().splitlines()) if runs.exists() else 0

    def await_runs(self, count=1):
        eventually(lambda: self.runs >= count)

    def open(self):
        (self.folder / "open").touch()
