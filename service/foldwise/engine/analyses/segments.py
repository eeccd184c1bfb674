"""Adds each model's scores within segments of the rows, and warns of those where it is worse beyond chance."""

from collections.abc import Iterator
from dataclasses import replace
from math import hypot
from typing import Any

import numpy as np

from foldwise.engine.analyses.rounds import Round
from foldwise.engine.arrays import Ints
from foldwise.engine.diagnostics.diagnostic import DiagnosticDict, warning
from foldwise.engine.planning.plan import Plan
from foldwise.engine.results.result import Result
from foldwise.engine.results.summary import ScoredModel
from foldwise.engine.statistics.estimates import Estimate
from foldwise.errors import quoted

NAMED_AT_MOST = 3


def segments(plan: Plan, result: Result) -> Round | None:
    """It asks for no task of its own, since it only reads the held-out predictions."""
    return Round([], _conclude) if plan.segments else None


def _conclude(plan: Plan, result: Result, outcomes: list[Any]) -> None:
    n_tests = len(plan.models) * sum(len(each.values) for each in plan.segments)
    for scored, entry in zip(result.scored[:-1], result.fields["models"], strict=True):
        if scored.primary:
            # Bonferroni's level for one side of an interval, over every model and segment.
            level = 1 - 2 * (1 - plan.spec["confidence"]) / max(n_tests, 2)
            entry["segments"] = list(_scored_segments(plan, scored, level))
            result.diagnostics += _weak_segments(entry, scored.primary)


def _scored_segments(plan: Plan, scored: ScoredModel, level: float) -> Iterator[dict[str, Any]]:
    rows, primary = plan.resampling.splits.rows, scored.estimates[plan.scoring.metrics[0]]
    for cut in plan.segments:
        codes = cut.codes[rows]
        for code in np.unique(codes).tolist():
            at = np.flatnonzero(codes == code)
            views = primary.take(at).views
            estimates = {name: Estimate(name, views) for name in plan.scoring.metrics}
            yield {
                "column": cut.column.name,
                "value": cut.values[code],
                "n_rows": len(np.unique(rows[at])),
                "metrics": {
                    name: {"estimate": each.value, "interval": each.interval}
                    for name, each in estimates.items()
                },
                "weak": _worse_than_the_rest(
                    estimates[primary.name], primary, np.flatnonzero(codes != code), level
                ),
            }


def _worse_than_the_rest(segment: Estimate, whole: Estimate, others: Ints, level: float) -> bool:
    """Whether the gap to the other rows passes the two intervals' facing halves, added in quadrature."""
    if segment.value is None or not len(others) or segment.merit >= whole.merit:
        return False
    own, rest = (_at_level(each, level) for each in (segment, whole.take(others)))
    if own.interval is None or rest.interval is None or rest.value is None:
        return False
    upper, lower = ("upper", "lower")[:: segment.metric.sign]
    return rest.merit - own.merit > hypot(
        own.interval[upper] - segment.value, rest.interval[lower] - rest.value
    )


def _at_level(estimate: Estimate, level: float) -> Estimate:
    return replace(estimate, views=replace(estimate.views, design=replace(estimate.design, level=level)))


def _weak_segments(entry: dict[str, Any], primary: Estimate) -> Iterator[DiagnosticDict]:
    def score(segment: dict[str, Any]) -> float:
        return float(segment["metrics"][primary.name]["estimate"])

    weak = sorted(
        (each for each in entry["segments"] if each["weak"]),
        key=lambda each: primary.metric.sign * score(each),
    )
    if weak:
        named = ", and ".join(f"{score(each):.4g} where {_described(each)}" for each in weak[:NAMED_AT_MOST])
        yield warning(
            "weak_segment",
            f"Model {quoted(entry['name'])} has {primary.name} {primary.value:.4g} on all rows, but {named}. "
            "That is worse than the other rows beyond chance, so do not quote the overall score for them.",
            list(dict.fromkeys(each["column"] for each in weak)),
        )


def _described(segment: dict[str, Any]) -> str:
    return f"{quoted(segment['column'])} is {'missing' if segment['value'] is None else quoted(segment['value'])}"
