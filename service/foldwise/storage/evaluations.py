"""Stored evaluations: a record, and the named parts that hold what it produced."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Executable, delete, insert, or_, select

from foldwise.storage import blobs
from foldwise.storage.blobs import Blob, File
from foldwise.storage.database import Database, newest_first, timestamp
from foldwise.storage.folders import not_found, strays
from foldwise.storage.schema import evaluations, parts

RESULT, PREDICTIONS = "result.json", "predictions.arrow"
UNFINISHED = ("queued", "running")
_REPLACE = insert(evaluations).prefix_with("OR REPLACE")
_ADD_PARTS = insert(parts)


def pipeline_part(model: str) -> str:
    # Names that differ only in case are different models, but one file on some systems.
    return f"{model.encode().hex()}.skops"


def card_part(model: str) -> str:
    return f"{model.encode().hex()}.card.json"


@dataclass
class Record:
    id: str
    owner: str
    created_at: str
    status: str = "queued"
    done: int = 0
    total: int = 0
    expires_at: str | None = None
    error: bytes | None = None
    """A problem, as JSON."""
    idempotency_key: str | None = None
    request_digest: str | None = None

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    def summary(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "status": self.status,
            "progress": {"done": self.done, "total": self.total},
            "created_at": self.created_at,
            "expires_at": self.expires_at,
            "error": self.error and orjson.loads(self.error),
        }


_RECORDS = select(*(evaluations.c[field.name] for field in fields(Record)))


def _unexpired() -> ColumnElement[bool]:
    return or_(evaluations.c.expires_at.is_(None), evaluations.c.expires_at > timestamp())


class StoredEvaluations:
    def __init__(self, database: Database) -> None:
        self._database, self._folder = database, database.folders.evaluations
        with database.transaction() as connection:
            known = set(connection.scalars(select(parts.c.evaluation_id).where(parts.c.content.is_(None))))
        unfinished = {record.id for record in self.unfinished()}
        for folder in strays(self._folder, known) + strays(database.folders.work, unfinished):
            blobs.remove(folder)

    def save(self, record: Record, produced: dict[str, Blob]) -> None:
        """Writes the record and its parts, all or nothing. The parts are sealed, and get moved."""
        n_bytes = sum(map(blobs.size, produced.values()))
        if produced:
            self._database.check_quota(record.owner, n_bytes)
        rows = [
            {"evaluation_id": record.id, "name": name, "content": blob if isinstance(blob, bytes) else None}
            for name, blob in produced.items()
        ]
        try:
            with self._database.transaction() as connection:
                self._move_in(
                    record.id, {name: blob.path for name, blob in produced.items() if isinstance(blob, File)}
                )
                connection.execute(_REPLACE, vars(record) | {"n_bytes": n_bytes})
                if rows:
                    connection.execute(_ADD_PARTS, rows)
        except BaseException:
            blobs.remove(self._folder / record.id)
            raise
        self._database.used[record.owner] += n_bytes

    def check_quota(self, owner: str) -> None:
        """Refuses an owner who has no room for any result."""
        self._database.check_quota(owner, 1)

    def get(self, owner: str, evaluation: str) -> Record:
        for record in self._records(
            evaluations.c.owner == owner, evaluations.c.id == evaluation, _unexpired()
        ):
            return record
        raise not_found("evaluation", evaluation)

    def with_key(self, owner: str, key: str) -> Record | None:
        found = self._records(evaluations.c.owner == owner, evaluations.c.idempotency_key == key)
        if found and found[0].expires_at and found[0].expires_at <= timestamp():
            self.delete_expired()
            return None
        return found[0] if found else None

    def unfinished(self) -> list[Record]:
        return self._records(evaluations.c.status.in_(UNFINISHED))

    def newest(self, owner: str, before: str | None, count: int) -> list[Record]:
        return self._fetch(newest_first(_RECORDS.where(_unexpired()), evaluations, owner, before, count))

    def part(self, evaluation: str, name: str) -> Blob | None:
        query = select(parts.c.content).where(parts.c.evaluation_id == evaluation, parts.c.name == name)
        with self._database.transaction() as connection:
            row = connection.execute(query).first()
        return row and (File(self._folder / evaluation / name) if row.content is None else bytes(row.content))

    def delete(self, evaluation: str) -> None:
        self._delete(evaluations.c.id == evaluation)

    def delete_expired(self) -> None:
        self._delete(evaluations.c.expires_at <= timestamp())

    def _records(self, *conditions: ColumnElement[bool]) -> list[Record]:
        return self._fetch(_RECORDS.where(*conditions))

    def _fetch(self, query: Executable) -> list[Record]:
        with self._database.transaction() as connection:
            return [Record(*row) for row in connection.execute(query)]

    def _move_in(self, evaluation: str, files: dict[str, Path]) -> None:
        if files:
            folder = self._folder / evaluation
            folder.mkdir(mode=0o700)
            for name, path in files.items():
                path.rename(folder / name)
            blobs.sync(folder, self._folder)

    def _delete(self, condition: ColumnElement[bool]) -> None:
        returned = (evaluations.c.id, evaluations.c.owner, evaluations.c.n_bytes)
        with self._database.transaction() as connection:
            deleted = connection.execute(delete(evaluations).where(condition).returning(*returned)).all()
        for evaluation, owner, n_bytes in deleted:
            self._database.used[owner] -= n_bytes
            blobs.remove(self._folder / evaluation)
        if deleted:
            self._database.forget_deleted()
