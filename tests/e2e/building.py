"""What the tests of registering and building share."""

import fcntl
import json
import os
import pty
import re
import select
import termios
from pathlib import Path

from harness import VERCD, eventually, is_alive

PYTHON = "/usr/bin/python3"
WRITE = 'echo done > "$VERCD_OUT/file"'


def spec(artifacts, **top):
    """A vercd.yaml. artifacts maps KIND/NAME to its keys, its command, or a source's path."""
    for artifact, keys in artifacts.items():
        kind, name = artifact.split("/")
        if kind != "sources":
            keys = {"code": []} | (keys if isinstance(keys, dict) else {"run": keys})
        top.setdefault(kind, {})[name] = keys
    return json.dumps(top, indent=1)


def model(run, **keys):
    """A vercd.yaml that defines models/m alone."""
    return spec({"models/m": {"run": run} | keys})


def output_of(home, ref="models/m", **options):
    """Builds a version, and returns what its command printed."""
    home.run("build", ref, **options)
    return home.run("log", ref).stdout


def await_waiters(home, count=1):
    eventually(lambda: home.status()["waiting_readers"] == count)


def phases(home):
    return {build["ref"]: build["phase"] for build in home.status()["builds"]}


def processes_named(word):
    """The living processes that have word as their first argument."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes().split(b"\0")[0] == os.fsencode(word):
                found.append(int(path.parent.name))
        except OSError:
            continue
    return [pid for pid in found if is_alive(pid)]


def files_holding(folder, text):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def serve_under(home, wrapper, *flags):
    """Starts the home's daemon by way of wrapper, a command that ends by running its arguments."""
    daemon = home.start(*wrapper, VERCD, "serve", *flags)
    line = daemon.stderr.readline()
    assert line.startswith("Serving"), line
    return daemon


class Terminal:
    """A program on a terminal of its own."""

    def __init__(self, home, *command, **options):
        self.master, slave = pty.openpty()
        self.text = ""
        self.seen = 0
        self.process = home.start(
            *command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=home.env | {"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **options,
        )
        self.slave = slave

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        print(repr(self.text))
        os.close(self.master)
        os.close(self.slave)

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.text += os.read(self.master, 65536).decode(errors="replace")
        return self.text

    def expect(self, pattern):
        """Waits for pattern to appear after whatever was last expected."""
        found = eventually(lambda: re.compile(pattern).search(self.read(), self.seen), 20)
        self.seen = found.end()

    def type(self, text):
        os.write(self.master, text.encode())

    def wait(self):
        eventually(lambda: (self.read(), self.process.poll())[1] is not None, 20)
        self.read()
        return self.process.returncode
