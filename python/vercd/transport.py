"""HTTP to a daemon. Each request has a connection of its own, and there are no threads or locks, so
a fork inherits nothing that it could misuse."""

import functools
import http.client
import ipaddress
import json
import os
import re
import socket
import ssl
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from vercd.errors import Error, Unreachable, from_reply

CONNECT_SECONDS = 30
Json = dict[str, Any]


@dataclass(frozen=True)
class Local:
    """The daemon of this user's home, on its unix socket."""

    def connect(self) -> http.client.HTTPConnection:
        if "VERCD_OUT" in os.environ and not _socket_path().exists():
            raise Error(
                "a recipe cannot call the daemon; list what it needs under 'inputs' in "
                "vercd.yaml, and use vercd.recipe.input(ALIAS)",
                "usage",
            )
        try:
            _check_daemon(os.environ.get("VERCD_STORE"), _socket_path())
            sock = _connect_unix(_socket_path())
        except (FileNotFoundError, ConnectionRefusedError):
            _start_daemon()
            sock = _connect_unix(_socket_path())
        connection = http.client.HTTPConnection("localhost")
        connection.sock = sock
        return connection

    def headers(self) -> dict[str, str]:
        return {}

    def __str__(self) -> str:
        return f"the daemon at {_socket_path()}"


def _socket_path() -> Path:
    if home := os.environ.get("VERCD_HOME"):
        return Path(home).expanduser().absolute() / "index/socket"
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "vercd/socket"


def _connect_unix(path: Path) -> socket.socket:
    # By way of a descriptor, since a socket's address holds only 107 bytes.
    place = os.open(path, getattr(os, "O_PATH", os.O_RDONLY))
    try:
        if os.fstat(place).st_uid != os.geteuid():
            raise Error(f"{path} is another user's; set VERCD_HOME to a folder of yours", "denied")
        with socket.socket(socket.AF_UNIX) as sock:
            sock.connect(f"/proc/self/fd/{place}")
            copy = sock.dup()
    finally:
        os.close(place)
    copy.settimeout(None)
    return copy


def _start_daemon() -> None:
    """Any command starts it, and refuses a running one that has other settings."""
    try:
        done = subprocess.run(
            ["vercd", "status"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError:
        raise Unreachable(
            "the program vercd is not on PATH, and is needed to start or check the daemon; add it, "
            "or set VERCD_URL and VERCD_TOKEN to use another machine's"
        ) from None
    if done.returncode != 0:
        raise Error(done.stderr.strip().removeprefix("vercd: "))


@functools.cache
def _check_daemon(store: str | None, path: Path) -> None:
    """Once for each store that is named, so that another store's versions are never read for it."""
    if store:
        _start_daemon()


@dataclass(frozen=True)
class Remote:
    """A daemon that was started with `serve --listen`."""

    url: str
    token: str = field(repr=False)
    ca_file: str | None

    def __post_init__(self) -> None:
        place = urlsplit(self.url)
        is_plain = re.fullmatch(r"(\[[^]]+]|[^:@]+)(:[0-9]+)?", place.netloc)
        if place.scheme not in ("http", "https") or not place.hostname or not is_plain:
            raise Error("the daemon's URL must have the form https://HOST:PORT", "usage")
        if place.scheme == "http" and not _is_loopback(place.hostname):
            raise Error(f"{self.url} would get the token in the clear; use https://", "usage")
        if not self.token or not all("!" <= letter <= "~" for letter in self.token):
            raise Error(
                f"{self.url} needs a token, which is one word; give token=, or set VERCD_URL with "
                "VERCD_TOKEN or VERCD_TOKEN_FILE",
                "usage",
            )

    def connect(self) -> http.client.HTTPConnection:
        place = urlsplit(self.url)
        connection = (
            http.client.HTTPSConnection(
                place.netloc, timeout=CONNECT_SECONDS, context=_tls_context(self.ca_file)
            )
            if place.scheme == "https"
            else http.client.HTTPConnection(place.netloc, timeout=CONNECT_SECONDS)
        )
        connection.connect()
        # A build may be silent for hours.
        connection.sock.settimeout(None)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def __str__(self) -> str:
        return self.url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@functools.cache
def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file and os.path.expanduser(ca_file))
    except OSError as error:
        raise Error(
            f"cannot read certificates from {ca_file} ({error.strerror}); ca_file or "
            "VERCD_CA_BUNDLE must name a PEM file",
            "usage",
        ) from None


def _read_token(file: str) -> str:
    try:
        return Path(file).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Error(
            f"cannot read {file} ({error.strerror}); set VERCD_TOKEN_FILE to a copy of a token",
            "usage",
        ) from None


Daemon = Local | Remote


def find_daemon(url: str | None, token: str | None, ca_file: str | None) -> Daemon:
    """The environment fills in what is not given. Its token goes only to its own URL."""
    own_url = os.environ.get("VERCD_URL", "").strip().rstrip("/")
    url = url.rstrip("/") if url else own_url
    if not url:
        return Local()
    if token is None and url == own_url:
        token = os.environ.get("VERCD_TOKEN")
        if not token and (file := os.environ.get("VERCD_TOKEN_FILE")):
            token = _read_token(file)
    return Remote(url, (token or "").strip(), ca_file or os.environ.get("VERCD_CA_BUNDLE") or None)


def _encode_query(arguments: Mapping[str, Any]) -> str:
    words = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in arguments.items()}
    return urlencode(words, doseq=True, errors="surrogateescape")


@contextmanager
def request(
    daemon: Daemon,
    method: str,
    path: str,
    arguments: Mapping[str, Any],
    headers: Mapping[str, str],
) -> Iterator[http.client.HTTPResponse]:
    """Gives a response that is no error. Arguments that are None are left out."""
    given = {key: value for key, value in arguments.items() if value is not None}
    body = None if method in ("GET", "DELETE") else json.dumps(given)
    if body is None and given:
        path += "?" + _encode_query(given)
    if isinstance(daemon, Remote):
        path = urlsplit(daemon.url).path + path
    try:
        with closing(daemon.connect()) as connection:
            own = daemon.headers() | {"Content-Type": "application/json"}
            connection.request(method, path, body, own | dict(headers))
            with connection.getresponse() as response:
                if response.status >= 300:
                    raise _read_error(daemon, response)
                yield response
    except ssl.SSLCertVerificationError as error:
        raise Error(
            f"the certificate of {daemon} is not trusted ({error.verify_message}); if it is your "
            "own, give ca_file= or set VERCD_CA_BUNDLE",
            "denied",
        ) from error
    except http.client.IncompleteRead as error:
        raise Unreachable(
            f"the answer of {daemon} was cut short; if that happens again, 'vercd verify' there "
            "tells whether the version is damaged"
        ) from error
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(f"no answer from {daemon}: {error}") from error


def _read_error(daemon: Daemon, response: http.client.HTTPResponse) -> Error:
    try:
        return from_reply(json.load(response)["error"])
    except (ValueError, KeyError, TypeError):
        return Unreachable(f"{daemon} answered {response.status} {response.reason}, not as vercd")
