"""An evaluation's result, as its analyses fill it in."""

from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import orjson

from foldwise.engine.arrays import Array
from foldwise.engine.diagnostics.diagnostic import DiagnosticDict
from foldwise.engine.results.arrow_file import HeldOut
from foldwise.engine.results.summary import ScoredModel
from foldwise.errors import InvalidRequestError
from foldwise.schemas.encoding import to_json


@dataclass(eq=False)
class Result:
    fields: dict[str, Any]
    """The answer's fields, except `splits`, `diagnostics` and `versions`."""
    folds: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    """`splits`, already as JSON, since long lists of indices are written beside the fits."""
    diagnostics: list[DiagnosticDict] = field(default_factory=list)
    scored: list[ScoredModel] = field(default_factory=list)
    """Each model's predictions and estimates, and last the baseline's."""
    held_out: HeldOut | None = None
    """The predictions to store."""
    final_models: dict[str, tuple[bytes, Array]] = field(default_factory=dict)
    """The card and the skops file to store, by the model's name."""

    def to_json(self) -> bytes:
        boosters = {"lightgbm", "xgboost"} & {model["type"] for model in self.fields["spec"]["models"]}
        versions = {
            name: _version(name) for name in ["foldwise", "scikit-learn", "numpy", "scipy", *sorted(boosters)]
        }
        splits = orjson.Fragment(self.folds.tobytes())
        return to_json(
            self.fields | {"splits": splits, "diagnostics": self.diagnostics, "versions": versions}
        )

    def failure(self) -> InvalidRequestError | None:
        """The error for the first diagnostic that `fail_on` names."""
        for code in (each["code"] for each in self.diagnostics):
            if code in self.fields["spec"]["fail_on"]:
                detail = (
                    f"`fail_on` names `{code}`, which was found. Read the evaluation for its diagnostics."
                )
                return InvalidRequestError(detail, code="diagnostic_failed")
        return None


@cache
def _version(name: str) -> str:
    return str(import_module({"scikit-learn": "sklearn"}.get(name, name)).__version__)
