from contextlib import closing

import pytest

from foldwise.errors import NotFoundError
from foldwise.storage import blobs
from foldwise.storage.folders import new_id
from foldwise.storage.scratch import TABLE
from foldwise.storage.store import Store


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, quota=1 << 30)) as opened:
        yield opened


@pytest.mark.parametrize("size", [10, blobs.SMALL + 1])
def test_a_kept_request_comes_back_until_the_space_is_cleared(store, size):
    scratch = store.scratch("ann", new_id("ev"))
    body = scratch.hold([b"a", b"b" * size])
    assert scratch.used == (size > blobs.SMALL)
    scratch.keep_request(body)
    assert blobs.read(store.scratch("ann", scratch.id).kept_request()) == b"a" + b"b" * size
    scratch.clear()
    assert scratch.kept_request() is None and not scratch.used


@pytest.mark.parametrize("size", [10, blobs.SMALL + 1])
def test_a_table_is_its_owners_alone_and_outlives_its_dataset(store, size):
    scratch = store.scratch("ann", new_id("rq"))
    file = scratch.new_file()
    with file.writer() as writer:
        writer.write(b"t" * size)
    dataset = store.datasets.add("ann", "table", blobs.seal(file), 1, b"{}")
    with pytest.raises(NotFoundError):
        store.scratch("bob", new_id("rq")).keep_table(dataset, TABLE, durable=False)
    table = scratch.keep_table(dataset, TABLE, durable=False)
    store.datasets.delete("ann", dataset)
    assert blobs.buffer(table).to_pybytes() == b"t" * size
