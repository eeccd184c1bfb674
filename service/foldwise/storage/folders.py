"""Where things lie in the data folder, and the ids that name them."""

import re
import secrets
import time
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from foldwise.errors import NotFoundError, quoted

ID = re.compile(r"(?:ds|ev|rq)_[0-9a-f]{32}")


def new_id(prefix: str) -> str:
    """Ids sort by age, which gives lists their order."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def not_found(kind: str, name: str) -> NotFoundError:
    return NotFoundError(
        f"There is no {kind} {quoted(name)}. It may have been deleted, or belong to another key."
    )


@dataclass(frozen=True)
class Folders:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "foldwise.db"

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def evaluations(self) -> Path:
        """A folder for each finished evaluation that has parts too large for the database."""
        return self.root / "evaluations"

    @property
    def work(self) -> Path:
        """A folder for each request or evaluation under way that needs files."""
        return self.root / "work"

    def table(self, owner: str, dataset: str) -> Path:
        """The owner is part of the name, so that a worker finds no table but its caller's."""
        if not ID.fullmatch(dataset):
            raise not_found("dataset", dataset)
        return self.datasets / f"{dataset}.{sha256(owner.encode()).hexdigest()[:16]}.arrow"


def strays(folder: Path, known: set[str]) -> list[Path]:
    """What a crash left behind. Anything not named like our own is somebody else's, and stays."""
    names = ((path, path.name.partition(".")[0]) for path in folder.iterdir())
    return [path for path, name in names if ID.fullmatch(name) and name not in known]
