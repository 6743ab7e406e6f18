"""The servers that all suites share, the order of the tests, and the rule on skipped tests."""

import copy
import fcntl
import os
import pickle
import signal
from contextlib import ExitStack

import pytest
from servers.hdfs import Hdfs
from servers.minio import Minio

pytest_plugins = ["sanitizers.reports"]


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would the programs that tests interrupt."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def share(tmp_path_factory):
    """share(Minio) gives the one server of that kind that all of xdist's workers use.

    The first to ask starts it, and stops it once the others have finished. They get a copy that can
    make requests, and cannot stop it.
    """
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent

    def find_or_start(kind):
        record = folder / f"{kind.__name__}.pickle"
        with open(folder / f"{kind.__name__}.lock", "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if not record.exists():
                server = started.enter_context(kind(tmp_path_factory.mktemp(kind.__name__.lower())))
                client = copy.copy(server)
                client._daemon = client._daemons = None
                record.write_bytes(pickle.dumps(client))
                started.callback(record.unlink)
                owned.append(kind)
            return pickle.loads(record.read_bytes())

    owned = []
    with open(folder / "users.lock", "w") as users, ExitStack() as started:
        fcntl.flock(users, fcntl.LOCK_SH)
        yield find_or_start
        fcntl.flock(users, fcntl.LOCK_UN)
        if owned:
            fcntl.flock(users, fcntl.LOCK_EX)


@pytest.fixture(scope="session")
def minio(share):
    """Other tests use it at the same time. One that stops a server starts its own."""
    return share(Minio)


@pytest.fixture(scope="session")
def hdfs(share):
    """As minio."""
    return share(Hdfs)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest start first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: not any(map(item.get_closest_marker, ("slow", "xdist_group"))))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Where everything is expected to run, as in CI, a skip is a failure."""
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())


def forbid_skip(report):
    if report.skipped and os.environ.get("VERCD_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which VERCD_FORBID_SKIPS forbids: {report.longrepr}"
