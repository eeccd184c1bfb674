"""The SQLite database of one data folder: its lock, migrations, transactions and quota."""

import fcntl
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Select, Table, create_engine, event, func, select
from sqlalchemy.exc import OperationalError

from foldwise.errors import StartupError, StorageFullError
from foldwise.storage import blobs, schema
from foldwise.storage.folders import Folders

PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


def timestamp(after: timedelta = timedelta()) -> str:
    """RFC 3339 at a fixed width, so that the texts sort as the times do."""
    return (datetime.now(UTC) + after).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Database:
    """It has one connection, and so serves one thread at a time."""

    def __init__(self, root: Path, quota: int) -> None:
        self.folders, self._quota = Folders(root.resolve()), quota
        with ExitStack() as opened:
            self._claim_folder(opened)
            engine = create_engine(
                URL.create("sqlite", database=str(self.folders.database)), hide_parameters=True
            )
            opened.callback(engine.dispose)
            event.listen(engine, "connect", _configure)
            event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
            self._connection = opened.enter_context(engine.connect())
            self._migrate()
            self.used = self._usage()
            self.close = opened.pop_all().close

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with blobs.full_disk_reported(), self._connection.begin():
                yield self._connection
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) not in NO_ROOM:
                raise
            raise blobs.disk_full() from None

    def forget_deleted(self) -> None:
        """Deleted rows are zeroed in the database, but their old pages linger in the log until this."""
        driver: Any = self._connection.connection.driver_connection
        driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").close()

    def check_quota(self, owner: str, more: int) -> None:
        if self.used[owner] + more > self._quota:
            raise StorageFullError(
                f"This would pass your storage quota of {self._quota:,} bytes (FOLDWISE_STORAGE_QUOTA_BYTES). "
                "Delete datasets or evaluations, or evaluate with `retention: none`.",
                code="quota_exceeded",
            )

    def _claim_folder(self, opened: ExitStack) -> None:
        folders = self.folders
        try:
            for folder in (folders.root, folders.datasets, folders.evaluations, folders.work):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(
                opened.enter_context((folders.root / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
            )
        except BlockingIOError:
            raise StartupError(
                f"Another server is using {folders.root}. Stop it, or set another FOLDWISE_DATA_DIR."
            ) from None
        except OSError as error:
            raise StartupError(
                f"Cannot use {folders.root}: {error.strerror}. Set FOLDWISE_DATA_DIR."
            ) from None
        if not folders.database.exists() and any(folders.datasets.glob("ds_*.arrow")):
            # An empty database would take every table for a crash's leftover, and delete it.
            raise StartupError(f"{folders.root} holds datasets but no foldwise.db. Restore it from a backup.")
        if not folders.database.exists():
            folders.database.touch(mode=0o600)
        blobs.sync(folders.root, folders.root.parent)

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "foldwise.storage:migrations")
        with self.transaction() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise StartupError(f"{self.folders.root} was written by a later Foldwise. Upgrade.") from None

    def _usage(self) -> Counter[str]:
        used: Counter[str] = Counter()
        with self.transaction() as connection:
            for table in (schema.datasets, schema.evaluations):
                totals = select(table.c.owner, func.sum(table.c.n_bytes)).group_by(table.c.owner)
                used.update({owner: int(total) for owner, total in connection.execute(totals)})
        return used


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself, the driver commits before a schema change, and a migration could stop half done.
    connection.isolation_level = None
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()


def newest_first(query: Select[Any], table: Table, owner: str, before: str | None, count: int) -> Select[Any]:
    query = query.where(table.c.owner == owner).order_by(table.c.id.desc()).limit(count)
    return query.where(table.c.id < before) if before else query
