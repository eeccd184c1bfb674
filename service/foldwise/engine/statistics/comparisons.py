"""Paired comparisons of models that were scored on the same folds."""

from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
from scipy.special import stdtr

from foldwise.engine.statistics.design import StandardError
from foldwise.engine.statistics.estimates import Estimate, describe_interval, t_bounds

Contender = tuple[str, Estimate | None]
FIGURES = (
    "difference",
    "interval",
    "t",
    "p_value",
    "p_adjusted",
    "probability_better",
    "probability_equivalent",
    "probability_worse",
)
ROUNDING = 1e-9
# Repeats reuse the same rows, so the test has fewer degrees of freedom than scores. With them all, two equally
# good models get a winner more often than the level allows.
VERDICT_FREEDOM = 10


def compare_all(pairs: list[tuple[Contender, Contender]], metric: str, margin: float) -> list[dict[str, Any]]:
    """Compares each pair, as one family of tests. A model that is not complete has no estimate."""
    found: list[dict[str, Any]] = [
        {"a": a, "b": b, "metric": metric, **dict.fromkeys(FIGURES), "verdict": "inconclusive"}
        | _compare(first, second, margin)
        for (a, first), (b, second) in pairs
    ]
    tested = [each for each in found if each["p_value"] is not None]
    adjusted = holm([each["p_value"] for each in tested])
    cautious = holm([max(each["p_value"], _p_value(each["t"], VERDICT_FREEDOM)) for each in tested])
    for each, p_adjusted, p_cautious in zip(tested, adjusted, cautious, strict=True):
        each |= {"p_adjusted": p_adjusted, "verdict": _verdict(each, p_cautious, margin)}
    return found


def holm(p_values: list[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min((len(p_values) - rank) * p_values[at], 1.0))
        adjusted[at] = highest
    return adjusted


def _compare(a: Estimate | None, b: Estimate | None, margin: float) -> dict[str, Any]:
    if a is None or b is None or a.value is None or b.value is None:
        return {}
    difference, error = a.value - b.value, _paired_error(a, b)
    if error is None:
        return {"difference": difference}
    df, gain = error.degrees_of_freedom, a.metric.sign * difference
    # Under a flat prior, the true gain follows this same t distribution (Corani and Benavoli).
    better, worse = (float(stdtr(df, (side * gain - margin) / error.value)) for side in (1, -1))
    return {
        "difference": difference,
        "interval": describe_interval(t_bounds(difference, error, a.design.level), error.method, a.design),
        "t": difference / error.value,
        "p_value": _p_value(difference / error.value, df),
        "probability_better": better,
        "probability_equivalent": max(1 - better - worse, 0.0) if margin else 0.0,
        "probability_worse": worse,
    }


def _paired_error(a: Estimate, b: Estimate) -> StandardError | None:
    design = a.design
    error: StandardError | None = None
    if a.has_fold_variance and b.has_fold_variance and len(a.defined) == len(b.defined):
        error = design.corrected_error(a.defined - b.defined)
    elif a.metric.row_interval:
        error = design.jackknife_error(a.replicates - b.replicates)
    if error is None or not isfinite(error.value):
        return None
    size = max(abs(a.value or 0), abs(b.value or 0))
    if error.value > ROUNDING * size:
        return error
    # Folds that all differ by the same amount do so by luck. Each model's own sampling error bounds the rest.
    widths = [bounds[1] - bounds[0] for each in (a, b) if (bounds := each.row_bounds())]
    unpaired = float(np.hypot.reduce(widths, initial=0.0)) / (2 * a.views.sample.z)
    return replace(error, value=unpaired, method="unpaired_t") if unpaired > 0 else None


def _p_value(t: float, degrees_of_freedom: int) -> float:
    return 2 * float(stdtr(degrees_of_freedom, -abs(t)))


def _verdict(comparison: dict[str, Any], p_value: float, margin: float) -> str:
    interval = comparison["interval"]
    if -margin < interval["lower"] and interval["upper"] < margin:
        return "equivalent"
    if p_value < 1 - interval["level"]:
        for verdict in ("better", "worse"):
            if comparison[f"probability_{verdict}"] >= interval["level"]:
                return verdict
    return "inconclusive"
