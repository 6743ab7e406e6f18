"""Ports, child processes, certificates and HTTP requests for the test servers."""

import atexit
import http.client
import os
import random
import socket
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

REPOSITORY = Path(__file__).resolve().parents[2]
NO_PROXY = {"no_proxy": "*", "NO_PROXY": "*"}
_given_ports = set()


def tool(name, part):
    """The path of something that scripts/install-NAME installs."""
    path = Path(os.environ.get("VERCD_TOOLS", REPOSITORY / "build/tools")).resolve() / name / part
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; run scripts/install-{name}")
    return path


def free_port():
    """A port below the kernel's own range, so that no client takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def run(command, env=None):
    """Runs a program to its end and returns its output, which a failure quotes."""
    command = [str(word) for word in command]
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=120, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


class Daemon:
    """A child process whose output goes to a file."""

    def __init__(self, command, log, env):
        self.log = log
        with open(log, "ab") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=env,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        atexit.register(self.kill)

    def kill(self):
        self.process.kill()
        self.process.wait()
        atexit.unregister(self.kill)

    def tail(self):
        return f"--- {self.log}\n{self.log.read_text(errors='replace')[-3000:]}"


def wait_until_ready(check, daemons, seconds=120):
    """Repeats check until it raises nothing. Fails at once if a daemon ends."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except (OSError, RuntimeError, http.client.HTTPException) as error:
            ended = any(daemon.process.poll() is not None for daemon in daemons)
            if ended or time.monotonic() > deadline:
                logs = "\n".join(daemon.tail() for daemon in daemons)
                raise RuntimeError(f"the server did not start: {error}\n{logs}") from error
        time.sleep(0.1)


def make_certificate(certificate, key):
    """Writes a self-signed certificate for localhost and 127.0.0.1."""
    certificate.parent.mkdir(parents=True, exist_ok=True)
    run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        + ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        + ["-keyout", key, "-out", certificate]
    )


@dataclass
class Reply:
    status: int
    headers: dict  # by lower-case name
    body: bytes = b""

    def checked(self):
        """Raises FileNotFoundError for 404, and RuntimeError for any other failure."""
        if self.status >= 300:
            kind = FileNotFoundError if self.status == 404 else RuntimeError
            raise kind(f"HTTP {self.status}: {self.body[:500]!r}")
        return self


def request(method, url, body=b"", headers=None, ca_bundle=None):
    """One request to loopback, through no proxy and following no redirect."""
    parts = urlsplit(url)
    if parts.hostname not in ("127.0.0.1", "localhost"):
        raise ValueError(f"{parts.hostname} is not loopback")
    if parts.scheme == "https":
        context = ssl.create_default_context(cafile=ca_bundle)
        connection = http.client.HTTPSConnection(parts.netloc, timeout=60, context=context)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        target = parts.path + ("?" + parts.query if parts.query else "")
        connection.request(method, target, body or None, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, {k.lower(): v for k, v in reply.getheaders()}, reply.read())
    finally:
        connection.close()


def split_store_url(url):
    """The bucket or cluster of a store URL, and its literal path."""
    rest = url.split("://", 1)[1].rsplit("?", 1)[0]
    authority, _, path = rest.partition("/")
    return authority, path


class Server:
    """Lets a server be started and stopped by a with statement."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
