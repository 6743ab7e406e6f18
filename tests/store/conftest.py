import uuid

import pytest
from servers.relay import Relay
from store_driver import Store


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
