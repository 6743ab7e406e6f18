import itertools
import signal
import threading
import uuid
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from faulty import Remote
from harness import Gate, Home, Project, plain_env
from teamwork import HDFS, S3

# A test that hangs on a mount can be freed only by ending its daemons.
WATCHDOG_SECONDS = 400


@pytest.fixture
def env(tmp_path):
    (tmp_path / "user").mkdir()
    return plain_env(tmp_path / "user")


@pytest.fixture
def make_home(tmp_path, env):
    """make_home(**variables) gives another home."""
    homes = []

    def kill_all():
        for home in homes:
            if home.daemon_pid():
                home.kill(signal.SIGKILL)

    watchdog = threading.Timer(WATCHDOG_SECONDS, kill_all)
    watchdog.start()
    with ExitStack() as cleanup:
        cleanup.callback(watchdog.cancel)

        def make(**variables):
            homes.append(Home(tmp_path / f"home{len(homes) + 1}", env | variables))
            cleanup.callback(homes[-1].close)
            return homes[-1]

        yield make


@pytest.fixture
def home(make_home):
    return make_home()


@pytest.fixture
def mount(home):
    return home.mount()


@pytest.fixture
def make_project(tmp_path, env):
    """make_project(recipes, files) gives a new repository with those committed."""
    numbers = itertools.count(1)

    def make(recipes, files=None):
        project = Project(tmp_path / f"project{next(numbers)}", env)
        project.git("init", "-q", "-b", "main")
        project.commit(recipes, files)
        return project

    return make


@pytest.fixture
def make_gate(tmp_path):
    numbers = itertools.count(1)
    return lambda: Gate(tmp_path / f"gate{next(numbers)}")


@pytest.fixture
def gate(make_gate):
    return make_gate()


@dataclass
class SharedStore:
    url: str
    env: dict  # for make_home
    server: object  # None for a folder


@pytest.fixture(params=["folder", S3, HDFS])
def shared_store(request, tmp_path):
    """An empty place for a store, of each kind in turn."""
    if request.param == "folder":
        url = str(tmp_path / "shared")
        return SharedStore(url, {"VERCD_STORE": url}, None)
    server = request.getfixturevalue(request.param)
    url = server.url(uuid.uuid4().hex)
    return SharedStore(url, server.env | {"VERCD_STORE": url}, server)


@pytest.fixture(params=[S3, HDFS])
def remote(request):
    """A new store behind a relay that can inject faults, of each remote kind in turn."""
    with Remote(request.getfixturevalue(request.param)) as relay:
        yield relay
