import sqlite3
from contextlib import closing

import pytest

from foldwise.errors import StartupError
from foldwise.storage.database import Database
from foldwise.storage.store import Store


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
