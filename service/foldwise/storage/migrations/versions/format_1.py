"""Stored format 1: datasets, evaluations and their parts."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("owner", "name", "created_at")),
        *(Column(name, BigInteger, nullable=False) for name in ("n_rows", "n_bytes")),
        Column("profile", LargeBinary, nullable=False),
    )
    op.create_table(
        "evaluations",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("owner", "status", "created_at")),
        *(Column(name, Integer, nullable=False) for name in ("done", "total")),
        *(Column(name, Text) for name in ("expires_at", "idempotency_key", "request_digest")),
        Column("error", LargeBinary),
        Column("n_bytes", BigInteger, nullable=False),
    )
    op.create_table(
        "parts",
        Column("evaluation_id", Text, ForeignKey("evaluations.id", ondelete="CASCADE"), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("content", LargeBinary),
    )
    op.create_index("datasets_by_owner", "datasets", ["owner", "id"])
    op.create_index("evaluations_by_owner", "evaluations", ["owner", "id"])
    op.create_index("evaluations_by_key", "evaluations", ["owner", "idempotency_key"], unique=True)
    op.create_index("evaluations_by_expiry", "evaluations", ["expires_at"])
