import signal

import pytest
from hypothesis import settings

from tests.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), workers=2) as running:
        yield running
        assert '"fault"' not in running.log()


@pytest.fixture(scope="session")
def client(server):
    return server.client
