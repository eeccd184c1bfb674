"""Stored format 2: a checksum of all content, and each evaluation's labels, subject and best model.

Files of format 1 are read but never changed, so a migration that stops half done can simply run again.
"""

from pathlib import Path
from typing import Any

import msgspec
from alembic import context, op
from sqlalchemy import JSON, Column, Connection, Text, text

from foldwise.storage import blobs
from foldwise.storage.checksums import checksum_of

revision = "2"
down_revision = "1"
DAMAGED = "damaged"
"""The checksum of content that format 1 had already lost. Nothing matches it."""


def upgrade() -> None:
    op.add_column("datasets", Column("profile_checksum", Text, nullable=False, server_default=DAMAGED))
    op.add_column("parts", Column("checksum", Text, nullable=False, server_default=DAMAGED))
    for name in ("data_digest", "retention", "name", "dataset", "target"):
        op.add_column("evaluations", Column(name, Text))
    op.add_column("evaluations", Column("tags", JSON, nullable=False, server_default="{}"))
    op.add_column("evaluations", Column("best", JSON))
    root: Path = context.config.attributes["root"]
    _upgrade_datasets(op.get_bind(), root / "datasets")
    _upgrade_parts(op.get_bind(), root / "evaluations")


def _upgrade_datasets(connection: Connection, folder: Path) -> None:
    tables = {path.name.partition(".")[0]: path for path in folder.glob("ds_*.arrow")}
    for dataset in connection.scalars(text("SELECT id FROM datasets")).all():
        profile = connection.scalar(text("SELECT profile FROM datasets WHERE id = :id"), {"id": dataset})
        if _parsed(profile):
            update = text("UPDATE datasets SET profile_checksum = :checksum WHERE id = :id")
            connection.execute(update, {"id": dataset, "checksum": checksum_of(profile)})
        if table := tables.get(dataset):
            table.with_suffix(".checksum").write_text(_checksum(table.name, table))
            blobs.sync(table.with_suffix(".checksum"))
    blobs.sync(folder)


def _upgrade_parts(connection: Connection, folder: Path) -> None:
    where = "WHERE evaluation_id = :id AND name = :name"
    for evaluation, name in connection.execute(text("SELECT evaluation_id, name FROM parts")).all():
        key = {"id": evaluation, "name": name}
        content = connection.scalar(text(f"SELECT content FROM parts {where}"), key)
        stored = folder / evaluation / name if content is None else content
        checksum = _checksum(name, stored)
        connection.execute(
            text(f"UPDATE parts SET checksum = :checksum {where}"), key | {"checksum": checksum}
        )
        if name == "result.json" and checksum != DAMAGED:
            spec = _parsed(_view(stored))["spec"]
            update = text("UPDATE evaluations SET dataset = :dataset, target = :target WHERE id = :id")
            connection.execute(
                update, key | {"dataset": spec["data"].get("dataset"), "target": spec["target"]}
            )


def _checksum(name: str, content: bytes | Path) -> str:
    """Content is taken to be sound unless it is plainly missing or cut short."""
    if isinstance(content, Path) and not (content.exists() and content.stat().st_size):
        return DAMAGED
    view = _view(content)
    if (name.endswith(".json") and not _parsed(view)) or (
        name.endswith(".arrow") and bytes(view[-6:]) != b"ARROW1"
    ):
        return DAMAGED
    return checksum_of(content)


def _view(content: bytes | Path) -> memoryview:
    return blobs.view(content if isinstance(content, bytes) else blobs.File(content))


def _parsed(content: bytes | memoryview) -> Any:
    """A JSON object's fields, or None if it is damaged. A result's long lists of indices are only skipped over."""
    try:
        fields = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        return {name: msgspec.json.decode(raw) for name, raw in fields.items() if name != "splits"}
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
