"""The SQLite database of one data folder: its lock, migrations, transactions and quota."""

import fcntl
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Select, Table, create_engine, event, func, select
from sqlalchemy.exc import DBAPIError

from foldwise.errors import DamagedError, StartupError, StorageFullError
from foldwise.schemas.encoding import to_json
from foldwise.storage import blobs, schema
from foldwise.storage.folders import Folders, own_entries
from foldwise.storage.reserve import Reserve

T = TypeVar("T")
BUSY_TIMEOUT = "busy_timeout = 5000"
PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    BUSY_TIMEOUT,
)
CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


def timestamp(after: timedelta = timedelta()) -> str:
    """RFC 3339 at a fixed width, so that the texts sort as the times do."""
    return (datetime.now(UTC) + after).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Database:
    """It has one connection, and so serves one thread at a time."""

    def __init__(self, root: Path, quota: int) -> None:
        self.folders, self._quota = Folders(root.resolve()), quota
        self.reserve = Reserve(self.folders.reserve)
        self.log_holds_deleted = False
        """Whether the write-ahead log may still hold pages of deleted rows."""
        with ExitStack() as opened:
            self._claim_folder(opened)
            try:
                opened.enter_context(self.reserve.lend(self._open))
            except DamagedError as error:
                raise StartupError(f"Cannot use {self.folders.root}. {error}") from None
            except StorageFullError:
                raise StartupError(f"The disk of {self.folders.root} is full. Make room on it.") from None
            self.used = self._usage()
            self.forget_deleted()
            self.close = opened.pop_all().close

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with _faults_reported(), self._connection.begin():
            yield self._connection

    def delete(self, deletion: Callable[[], T]) -> T:
        """Runs a deletion, even on a full disk, and leaves none of its bytes in the log."""
        try:
            return self.reserve.lend(deletion)
        finally:
            self.forget_deleted()

    def forget_deleted(self) -> None:
        """Empties the log, unless another program is reading it. Then the caller must try again later."""
        try:
            self.log_holds_deleted = not self.reserve.lend(self._checkpoint)
        except StorageFullError:
            self.log_holds_deleted = True
        self.reserve.refill()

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
        self._create_database()
        blobs.sync(folders.root, folders.root.parent)

    def _create_database(self) -> None:
        """Only in a new folder, since SQLite would take a lost database for a new one, and drop its log."""
        folders, database = self.folders, self.folders.database
        if database.exists():
            if not database.stat().st_size:
                raise StartupError(
                    f"{database} is empty. Restore the data folder from a backup, or start on a new one."
                )
        elif (
            own_entries(folders.datasets)
            or own_entries(folders.evaluations)
            or own_entries(folders.work)
            or any(folders.root.glob("*.db-wal"))
        ):
            raise StartupError(f"{folders.root} holds data but no foldwise.db. Restore it from a backup.")
        else:
            database.touch(mode=0o600)

    def _open(self) -> ExitStack:
        with ExitStack() as opened, _faults_reported():
            engine = create_engine(
                URL.create("sqlite", database=str(self.folders.database)),
                hide_parameters=True,
                json_serializer=lambda value: to_json(value).decode(),
            )
            opened.callback(engine.dispose)
            event.listen(engine, "connect", _configure)
            event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
            self._connection = opened.enter_context(engine.connect())
            if self._outside_transaction("PRAGMA quick_check(1)") != "ok":
                raise _corrupt()
            self._migrate()
            self._shrink_on_delete()
            return opened.pop_all()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "foldwise.storage:migrations")
        with self.transaction() as connection:
            config.attributes.update(connection=connection, root=self.folders.root)
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise StartupError(f"{self.folders.root} was written by a later Foldwise. Upgrade.") from None

    def _shrink_on_delete(self) -> None:
        """Has deletions give room back to the disk. That takes one rewrite, which waits for a start with room."""
        if not self._outside_transaction("PRAGMA auto_vacuum"):
            with suppress(StorageFullError):
                self._outside_transaction("PRAGMA auto_vacuum = FULL")
                self._outside_transaction("VACUUM")

    def _checkpoint(self) -> bool:
        """Whether the log could be emptied. It does not wait for readers, which would hold up every caller."""
        self._outside_transaction("PRAGMA busy_timeout = 0")
        try:
            return not self._outside_transaction("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self._outside_transaction(f"PRAGMA {BUSY_TIMEOUT}")

    def _outside_transaction(self, statement: str) -> Any:
        """Runs a statement, and returns its first value, if any."""
        driver: Any = self._connection.connection.driver_connection
        with _faults_reported():
            rows = driver.execute(statement).fetchall()
        return rows[0][0] if rows else None

    def _usage(self) -> Counter[str]:
        used: Counter[str] = Counter()
        with self.transaction() as connection:
            for table in (schema.datasets, schema.evaluations):
                totals = select(table.c.owner, func.sum(table.c.n_bytes)).group_by(table.c.owner)
                used.update({owner: int(total) for owner, total in connection.execute(totals)})
        return used


@contextmanager
def _faults_reported() -> Iterator[None]:
    try:
        with blobs.full_disk_reported():
            yield
    except (DBAPIError, sqlite3.Error) as error:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)
        if code in NO_ROOM:
            raise blobs.disk_full() from None
        if code & 0xFF in CORRUPT:  # The upper bits tell kinds of corruption apart.
            raise _corrupt() from None
        raise


def _corrupt() -> DamagedError:
    return DamagedError("The database foldwise.db is damaged. The operator must restore it from a backup.")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself, the driver commits before a schema change, and a migration could stop half done.
    connection.isolation_level = None
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()


def newest_first(query: Select[Any], table: Table, owner: str, before: str | None, count: int) -> Select[Any]:
    query = query.where(table.c.owner == owner).order_by(table.c.id.desc()).limit(count)
    return query.where(table.c.id < before) if before else query
