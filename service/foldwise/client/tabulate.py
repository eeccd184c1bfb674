"""The service's answers as data frames."""

import warnings

import numpy as np
import pandas as pd

from foldwise.engine.data.target import label_key
from foldwise.reports.wording import Json, printable

SCORES = ["model", "metric", "estimate", "lower", "upper"]
SUMMARIES = ["id", "name", "tags", "status", "created_at", "target", "model", "estimate", "lower", "upper"]
COMPARISONS = ["a", "b", "metric", "difference", "lower", "upper", "p_value", "p_adjusted", "verdict"]


def scores_frame(models: list[Json]) -> pd.DataFrame:
    rows = [
        {"model": model["name"], "metric": metric, **_with_bounds(figures)}
        for model in models
        for metric, figures in model["metrics"].items()
    ]
    return pd.DataFrame(rows, columns=SCORES).astype(dict.fromkeys(SCORES[2:], float))


def comparisons_frame(comparisons: list[Json]) -> pd.DataFrame:
    rows = list(map(_with_bounds, comparisons))
    return pd.DataFrame(rows, columns=COMPARISONS).astype(dict.fromkeys(COMPARISONS[3:-1], float))


def diagnostics_frame(diagnostics: list[Json]) -> pd.DataFrame:
    return pd.DataFrame(diagnostics, columns=["severity", "code", "message"])


def summaries_frame(summaries: list[Json]) -> pd.DataFrame:
    """Each evaluation with its best model."""
    bests = (each["best"] or {"name": None, "interval": None} for each in summaries)
    rows = [
        _with_bounds(best) | {"model": best["name"]} | each
        for best, each in zip(bests, summaries, strict=True)
    ]
    frame = pd.DataFrame(rows, columns=SUMMARIES).astype(dict.fromkeys(SCORES[2:], float))
    return frame.assign(created_at=pd.to_datetime(frame["created_at"], format="ISO8601", utc=True))


def predictions_frame(answer: Json, table: object) -> pd.DataFrame:
    """A final model's answer, under the index of the frame that was sent. Its diagnostics become warnings."""
    for diagnostic in answer["diagnostics"]:
        warnings.warn(printable(diagnostic["message"]), stacklevel=3)
    columns = {"predicted": answer["predictions"]}
    if answer["probabilities"] is not None:
        unknown = [np.nan] * len(answer["classes"])
        by_class = np.array([row or unknown for row in answer["probabilities"]]).T
        names = (f"probability_{label_key(label)}" for label in answer["classes"])
        columns |= dict(zip(names, by_class, strict=True))
    return pd.DataFrame(columns, index=table.index if isinstance(table, pd.DataFrame) else None)


def _with_bounds(figures: Json) -> Json:
    return figures | {bound: (figures["interval"] or {}).get(bound) for bound in ("lower", "upper")}
