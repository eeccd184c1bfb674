import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foldwise.errors import StartupError
from foldwise.storage.database import Database
from foldwise.storage.schema import metadata
from foldwise.storage.store import Store
from tests.server import Client, Server
from tests.storage.sample_store import FORMATS, SETTINGS, ask


def assert_holds(found, earlier):
    """A later release may add fields, and another processor may round otherwise."""
    if isinstance(earlier, dict):
        for key in earlier.keys() - {"message"}:
            assert_holds(found[key], earlier[key])
    elif isinstance(earlier, list):
        for one, other in zip(found, earlier, strict=True):
            assert_holds(one, other)
    else:
        assert found == (pytest.approx(earlier) if isinstance(earlier, float) else earlier)


@pytest.mark.parametrize("sample", sorted(FORMATS.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_of_each_format_opens_whole(tmp_path, sample):
    with tarfile.open(sample) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Server(tmp_path, **SETTINGS) as server, Client(server.url, "sample") as client:
        for path, body, answer in expected["calls"]:
            assert_holds(ask(client, path, body), answer)
        assert "random_forest" in client.get(expected["report"]).text
        assert client.outcome(expected["unfinished"])["status"] == "succeeded"


def test_the_migrations_make_the_schema_and_their_last_has_a_sample(tmp_path):
    with closing(Database(tmp_path, quota=1)) as database, database.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert (FORMATS / f"{context.get_current_revision()}.tar.xz").exists()


def test_a_later_releases_store_is_refused(tmp_path):
    Database(tmp_path, quota=1).close()
    with closing(sqlite3.connect(tmp_path / "foldwise.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(StartupError, match="later Foldwise"):
        Database(tmp_path, quota=1)


def test_a_start_removes_a_crashs_leftovers_and_nothing_else(tmp_path):
    Store(tmp_path, quota=1).close()
    leftover, foreign = tmp_path / f"datasets/ds_{'0' * 32}.x.arrow", tmp_path / "datasets/mine.csv"
    leftover.touch()
    foreign.touch()
    (tmp_path / "foldwise.db").rename(tmp_path / "aside")
    with pytest.raises(StartupError, match="backup"):
        Store(tmp_path, quota=1)
    (tmp_path / "aside").rename(tmp_path / "foldwise.db")
    Store(tmp_path, quota=1).close()
    assert (leftover.exists(), foreign.exists()) == (False, True)
