"""A daemon that listens on TCP, and plain HTTP requests to it."""

import http.client
import json
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness import DEADLINE, VERCD, run


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self, status=200):
        assert (self.status, self.headers["Content-Type"]) == (status, "application/json"), self
        return json.loads(self.body)

    def error(self, status, code):
        """Returns the message."""
        error = self.json(status)["error"]
        assert error["code"] == code, error
        return error["message"]


@dataclass
class Api:
    url: str
    token: str | None
    certificate: object = None

    def using(self, token):
        return Api(self.url, token, self.certificate)

    def connect(self):
        place = urlsplit(self.url)
        return socket.create_connection((place.hostname, place.port), DEADLINE)

    def open(self, method, path, body=None, headers=None):
        """Returns the response with its body unread."""
        address = urlsplit(self.url).netloc
        if self.certificate:
            context = ssl.create_default_context(cafile=self.certificate)
            connection = http.client.HTTPSConnection(address, timeout=DEADLINE, context=context)
        else:
            connection = http.client.HTTPConnection(address, timeout=DEADLINE)
        own = {"Connection": "close"}
        if self.token:
            own["Authorization"] = f"Bearer {self.token}"
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, body, own | (headers or {}))
        return connection.getresponse()

    def call(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            return Reply(response.status, response.headers, response.read())

    def get(self, path, **headers):
        return self.call("GET", path, None, {k.replace("_", "-"): v for k, v in headers.items()})

    def post(self, path, /, **arguments):
        return self.call("POST", path, arguments)


def token_of(home, name):
    return (home.folder / "config/tokens" / name).read_text().strip()


def serve(home, *flags, address="0", certificate=None, inside=(), **options):
    """Starts the home's daemon on a free port, and returns its API with the write token."""
    daemon = home.start(*inside, VERCD, "serve", "--listen", address, "--json", *flags, **options)
    home.server = daemon
    said = ""
    while not said.endswith("}\n"):
        line = daemon.stdout.readline()
        assert line, daemon.stderr.read()
        said += line
    return Api(json.loads(said)["url"], token_of(home, "write"), certificate)


def make_certificate(folder):
    """For 127.0.0.1. Returns the certificate's file, and the flags of `serve`."""
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "cert.pem", folder / "key.pem"
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1"
    run("openssl", *words.split(), "-addext", names, "-keyout", key, "-out", certificate)
    return certificate, ("--tls-cert", certificate, "--tls-key", key)
