"""An HTTP relay in front of a Minio or an Hdfs, which counts traffic and injects faults.

    with Relay(server) as relay:                      # clients use relay.env and relay.url(name)
        rule = relay.add(lose_reply(), "PUT", "/log/", times=1)
        ...
        assert rule.hits == 1

An action is a function of an Exchange. It returns the Reply to send, or None to drop the
connection. With no server, the relay is a stand-in that knows only its rules.
"""

import json
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .common import Reply, Server, free_port, request
from .minio import sign

DATA_NODE = "&data-node="  # marks the second leg of a WebHDFS transfer, and says where it goes
LISTING = "list-type=2|op=LISTSTATUS_BATCH"
HOP_HEADERS = {"connection", "content-length", "expect", "keep-alive", "transfer-encoding"}


@dataclass
class Rule:
    action: Callable
    method: str | None
    match: str
    times: int | None
    every: int
    seen: int = 0
    hits: int = 0

    def takes(self, method, target):
        if self.method not in (None, method) or not re.search(self.match, target):
            return False
        self.seen += 1
        if self.seen % self.every != 0 or self.hits == self.times:
            return False
        self.hits += 1
        return True


class Exchange(BaseHTTPRequestHandler):
    """One request: command, path (with its query), fields (its headers) and body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def serve(self):
        self.relay = self.server.relay
        self.fields = {name.lower(): value for name, value in self.headers.items()}
        size = int(self.fields.get("content-length", 0))
        self.body = self.rfile.read(size)
        action = self.relay.choose_action(self)
        try:
            reply = action(self) if len(self.body) == size else None
        except (OSError, HTTPException):
            reply = None
        if reply is None:
            self.reset()
        else:
            self.send_head(reply, len(reply.body))
            self.send_body(reply.body)

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def forward(self):
        """Passes the request on, and returns the server's reply."""
        if self.relay.server is None:
            return Reply(501, {}, b"no rule of the stand-in matches")
        target, _, data_node = self.path.partition(DATA_NODE)
        origin = f"http://{data_node}" if data_node else self.relay.server.endpoint
        fields = {k: v for k, v in self.fields.items() if k not in HOP_HEADERS}
        reply = request(self.command, origin + target, self.body, fields)
        if reply.status == 307:
            to = urlsplit(reply.headers["location"])
            reply.headers["location"] = (
                f"http://{self.relay.address}{to.path}?{to.query}{DATA_NODE}{to.netloc}"
            )
        return reply

    def send_head(self, reply, length):
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name not in HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("content-length", str(length))
        self.end_headers()

    def send_body(self, data):
        with self.relay.lock:
            self.relay.bytes_down += len(data)
        self.wfile.write(data)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


class Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def process_request(self, connection, address):
        with self.relay.lock:
            self.relay.connections += 1
            self.open_connections.add(connection)
        super().process_request(connection, address)

    def shutdown_request(self, connection):
        # No orderly shutdown first, which would turn a reset into an ordinary end.
        with self.relay.lock:
            self.open_connections.discard(connection)
            connection.close()

    def handle_error(self, connection, address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(connection, address)


class Relay(Server):
    """Counts connections, requests, bytes_up and bytes_down; log holds "METHOD target" lines.

    While it is stopped, connections are refused. It starts again on the same port.
    """

    def __init__(self, server=None):
        self.server = server
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        if server is not None:
            self.env, self.url = server.via(self.address)
        self.lock = threading.Lock()
        self.cleared = threading.Event()
        self._rules = []
        self._listener = None
        self.reset_counts()

    def start(self):
        self._listener = Listener(("127.0.0.1", self.port), Exchange)
        self._listener.relay = self
        self._listener.open_connections = set()
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        listener, self._listener = self._listener, None
        if listener is None:
            return
        listener.shutdown()
        listener.server_close()
        self.clear()
        with self.lock:
            for connection in listener.open_connections:
                try:
                    connection.shutdown(socket.SHUT_RDWR)
                except OSError:
                    pass

    def add(self, action, method=None, match="", times=None, every=1):
        """Applies action to every nth request whose path and query match, at most `times` times.

        The first rule that takes a request wins.
        """
        rule = Rule(action, method, match, times, every)
        with self.lock:
            self._rules.append(rule)
        return rule

    def clear(self):
        """Drops all rules, and the connections that hang."""
        with self.lock:
            self._rules = []
            self.cleared.set()
            self.cleared = threading.Event()

    def reset_counts(self):
        with self.lock:
            self.connections = self.requests = self.bytes_up = self.bytes_down = 0
            self.log = []

    def choose_action(self, exchange):
        with self.lock:
            self.requests += 1
            self.bytes_up += len(exchange.body)
            self.log.append(f"{exchange.command} {exchange.path}")
            exchange.cleared = self.cleared
            taking = (rule for rule in self._rules if rule.takes(exchange.command, exchange.path))
            return next((rule.action for rule in taking), Exchange.forward)


def answer(status, body=b"", headers=None):
    """Answers without asking the server."""
    body = body.encode() if isinstance(body, str) else body
    return lambda exchange: Reply(status, dict(headers or {}), body)


def s3_error(status, code, message="injected", headers=None):
    return answer(
        status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>", headers
    )


def hdfs_error(status, exception, message="injected"):
    fields = {"exception": exception, "message": message}
    return answer(status, json.dumps({"RemoteException": fields}))


def hang():
    """Takes the request and never answers."""

    def action(exchange):
        exchange.cleared.wait()

    return action


def lose_reply():
    """Lets the server do the work, then drops the connection."""

    def action(exchange):
        exchange.forward()

    return action


def after_effect(action):
    """Lets the server do the work, and then answers as action does."""

    def both(exchange):
        exchange.forward()
        return action(exchange)

    return both


def _cut(body, after):
    return body[: len(body) // 2 if after is None else min(after, len(body) - 1)]


def reset_mid_body(after=None):
    """Resets the connection after so many bytes of the reply's body, by default half."""

    def action(exchange):
        reply = exchange.forward()
        if not reply.body:
            return reply
        exchange.send_head(reply, len(reply.body))
        exchange.send_body(_cut(reply.body, after))
        return None

    return action


def end_early(after=None):
    """Sends the start of the body as if it were all, with a Content-Length to match."""

    def action(exchange):
        reply = exchange.forward()
        return Reply(reply.status, reply.headers, _cut(reply.body, after))

    return action


def _resign(exchange, path, query):
    exchange.path = f"{path}?{query}"
    exchange.fields |= sign(exchange.command, exchange.fields["host"], path, query, exchange.body)


def small_pages(size):
    """Cuts listings into pages of size entries. Add it with match=LISTING."""

    def action(exchange):
        path, _, query = exchange.path.partition("?")
        if "list-type=2" in query:
            _resign(exchange, path, "&".join(sorted([*query.split("&"), f"max-keys={size}"])))
        reply = exchange.forward()
        if "op=LISTSTATUS_BATCH" in query and reply.status == 200:
            document = json.loads(reply.body)
            page = document["DirectoryListing"]
            entries = page["partialListing"]["FileStatuses"]["FileStatus"]
            page["remainingEntries"] += len(entries[size:])
            del entries[size:]
            reply.body = json.dumps(document).encode()
        return reply

    return action


def ignore_conditions():
    """Makes S3 behave like a server that does not know If-None-Match and If-Match."""

    def action(exchange):
        exchange.fields.pop("if-none-match", None)
        exchange.fields.pop("if-match", None)
        path, _, query = exchange.path.partition("?")
        _resign(exchange, path, query)
        return exchange.forward()

    return action
