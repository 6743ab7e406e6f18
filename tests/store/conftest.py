import sys
import uuid
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from servers.hdfs import Hdfs
from servers.minio import Minio
from servers.relay import Relay
from store_driver import Store


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with Hdfs(tmp_path_factory.mktemp("hdfs")) as server:
        yield server


@pytest.fixture(
    params=[
        pytest.param("minio", marks=pytest.mark.s3),
        pytest.param("hdfs", marks=pytest.mark.hdfs),
    ]
)
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay


@pytest.fixture
def stand_in():
    """A server that knows only the rules that the test gives it."""
    with Relay() as relay:
        yield relay


@pytest.fixture
def name():
    """Of a store that no other test uses."""
    return uuid.uuid4().hex


@pytest.fixture
def open_store(tmp_path):
    stores = []

    def open_one(url, env):
        store = Store(url, env, tmp_path / uuid.uuid4().hex)
        stores.append(store)
        return store

    yield open_one
    for store in stores:
        store.close()


@pytest.fixture
def store(relay, name, open_store):
    """An empty store, reached through the relay."""
    return open_store(relay.url(name), relay.env)
