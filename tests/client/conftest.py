import pytest

from foldwise.client import Client
from tests.client.samples import stored


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("FOLDWISE_API_KEY", raising=False)


@pytest.fixture
def service(server):
    before = stored(server.client, "datasets")
    with Client(server.url) as opened:
        yield opened
    assert stored(server.client, "datasets") == before, "The client left an upload on the service."
