"""Adds how much each model's primary score worsens when one of the table's columns is shuffled."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.engine.analyses.rounds import Round
from foldwise.engine.arrays import Ints, offsets_of
from foldwise.engine.fitting.shuffling import Shuffling
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.planning.plan import Plan
from foldwise.engine.results.result import Result
from foldwise.engine.statistics.design import Design
from foldwise.engine.statistics.differences import AGAINST_BASELINE, difference
from foldwise.engine.statistics.estimates import Estimate
from foldwise.engine.statistics.views import Views


def importance(plan: Plan, result: Result) -> Round | None:
    """It asks for no task of its own, since the folds' fits predict the shuffled rows too."""
    return Round([], _conclude) if plan.shuffling else None


def _conclude(plan: Plan, result: Result, outcomes: list[Any]) -> None:
    assert plan.shuffling is not None
    for model, scored, entry in zip(plan.models, result.scored, result.fields["models"], strict=False):
        if scored.run.shuffled and scored.primary and scored.primary.value is not None:
            used = model.spec.get("features") or plan.shuffling.columns
            found = _by_column(scored.primary, scored.run.shuffled, plan.shuffling)
            entry["importance"] = [each for each in found if each["column"] in used]


def _by_column(
    primary: Estimate, shuffled: dict[int, Predictions], shuffling: Shuffling
) -> list[dict[str, Any]]:
    """Each shuffle counts as one more repeat of the same rows."""
    at, n_repeats = np.flatnonzero(shuffling.sampled[primary.design.rows]), shuffling.n_repeats
    once = replace(primary.design.take(at), pooled=primary.design.pooled)
    design, labelled = _repeated(once, n_repeats), primary.views.labelled.take(np.tile(at, n_repeats))
    whole, found = Predictions.join([shuffled[split] for split in sorted(shuffled)]), []
    as_is = Estimate(primary.name, Views(labelled, design))
    for column, name in enumerate(shuffling.columns):
        predicted = whole.take(_positions(once.offsets, column, shuffling))
        changed = Estimate(primary.name, Views(replace(labelled, predicted=predicted), design))
        found.append({"column": name, **_worsening(as_is, changed)})
    return sorted(found, key=lambda each: -(each["estimate"] or 0))


def _positions(offsets: Ints, column: int, shuffling: Shuffling) -> Ints:
    """Where a column's predictions lie, by shuffle, split and row. They came by split, column, shuffle and row."""
    sizes, n_repeats = np.diff(offsets), shuffling.n_repeats
    size, start = np.repeat(sizes, sizes), np.repeat(offsets[:-1], sizes)
    first = (
        start * (len(shuffling.columns) * n_repeats - 1) + column * n_repeats * size + np.arange(offsets[-1])
    )
    positions: Ints = (first + np.arange(n_repeats)[:, None] * size).ravel()
    return positions


def _repeated(design: Design, times: int) -> Design:
    return replace(
        design,
        rows=np.tile(design.rows, times),
        offsets=offsets_of(np.tile(np.diff(design.offsets), times)),
        repeat=(design.repeat + (design.repeat[-1] + 1) * np.arange(times)[:, None]).ravel(),
        n_train=np.tile(design.n_train, times),
        groups=None if design.groups is None else np.tile(design.groups, times),
        times=None if design.times is None else np.tile(design.times, times),
    )


def _worsening(as_is: Estimate, changed: Estimate) -> dict[str, Any]:
    better, worse = (as_is, changed)[:: as_is.metric.sign]
    if better.value is None or worse.value is None:
        return {"estimate": None, "interval": None}
    before, after = as_is.views.labelled.predicted, changed.views.labelled.predicted
    if all(np.allclose(*pair, rtol=1e-12, atol=0) for pair in zip(before.arrays, after.arrays, strict=True)):
        return {"estimate": 0.0, "interval": as_is.design.describe((0, 0), "unchanged")}
    found = difference(better, worse, AGAINST_BASELINE)
    return {"estimate": better.value - worse.value, "interval": found.interval if found else None}
