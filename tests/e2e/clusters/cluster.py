"""What the test clusters share."""

import os

from servers.common import Daemon, Server, run

# tests/e2e/clusters/isolate gives this to loopback.
ADDRESS = "192.0.2.1"


class Cluster(Server):
    """Keeps all its state in folder. env is what its commands need."""

    def __init__(self, folder):
        if not os.environ.get("VERCD_ISOLATED"):
            raise RuntimeError("a cluster starts only under tests/e2e/clusters/isolate; use make")
        self.folder = folder
        self.daemons = {}
        self.env = {}

    def spawn(self, name, *command):
        self.daemons[name] = Daemon(command, self.folder / f"{name}.log", self.env)

    def run(self, *command):
        return run(command, self.env)

    def stop(self):
        for daemon in reversed(self.daemons.values()):
            daemon.kill()
