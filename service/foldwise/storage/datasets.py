"""Stored datasets: a row in the database, and a table file that workers map."""

from typing import Any

import orjson
from sqlalchemy import delete, insert, select

from foldwise.storage import blobs
from foldwise.storage.blobs import File
from foldwise.storage.database import Database, newest_first, timestamp
from foldwise.storage.folders import new_id, not_found, strays
from foldwise.storage.schema import datasets

SUMMARY = (datasets.c.id, datasets.c.name, datasets.c.created_at, datasets.c.n_rows, datasets.c.n_bytes)


class StoredDatasets:
    """The row is the truth: it is written after the file, and deleted before it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.transaction() as connection:
            known = set(connection.scalars(select(datasets.c.id)))
        for path in strays(database.folders.datasets, known):
            path.unlink()

    def add(self, owner: str, name: str, table: File, n_rows: int, profile: bytes) -> str:
        """`table` is sealed, and is moved into the store."""
        dataset, n_bytes = new_id("ds"), blobs.size(table) + len(profile)
        self._database.check_quota(owner, n_bytes)
        row = {"id": dataset, "owner": owner, "name": name, "created_at": timestamp(), "profile": profile}
        stored = self._database.folders.table(owner, dataset)
        try:
            with self._database.transaction() as connection:
                table.path.rename(stored)
                blobs.sync(stored.parent)
                connection.execute(insert(datasets), row | {"n_rows": n_rows, "n_bytes": n_bytes})
        except BaseException:
            stored.unlink(missing_ok=True)
            raise
        self._database.used[owner] += n_bytes
        return dataset

    def get(self, owner: str, dataset: str) -> dict[str, Any]:
        query = select(*SUMMARY, datasets.c.profile).where(
            datasets.c.owner == owner, datasets.c.id == dataset
        )
        with self._database.transaction() as connection:
            row = connection.execute(query).mappings().first()
        if row is None:
            raise not_found("dataset", dataset)
        return {str(column.name): row[column] for column in SUMMARY} | dict(orjson.loads(row["profile"]))

    def newest(self, owner: str, before: str | None, count: int) -> list[dict[str, Any]]:
        with self._database.transaction() as connection:
            rows = connection.execute(newest_first(select(*SUMMARY), datasets, owner, before, count))
            return [{str(name): value for name, value in row.items()} for row in rows.mappings()]

    def delete(self, owner: str, dataset: str) -> None:
        """An evaluation that is using the table has a link of its own to it, until it ends."""
        statement = delete(datasets).where(datasets.c.owner == owner, datasets.c.id == dataset)
        with self._database.transaction() as connection:
            freed = connection.scalar(statement.returning(datasets.c.n_bytes))
        if freed is None:
            raise not_found("dataset", dataset)
        self._database.used[owner] -= freed
        self._database.folders.table(owner, dataset).unlink(missing_ok=True)
        self._database.forget_deleted()
