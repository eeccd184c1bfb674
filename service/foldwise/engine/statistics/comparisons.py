"""Verdicts on families of paired differences."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr

from foldwise.engine.statistics.differences import BETWEEN_MODELS, FROM_ROWS, Difference, difference
from foldwise.engine.statistics.estimates import Estimate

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
    "rows_needed",
)
# Repeats reuse the same rows, so a test of folds has fewer degrees of freedom than scores. With them all, two
# equally good models get a winner more often than the level allows.
VERDICT_FREEDOM = 10
POWER = 0.8
# The rows that a comparison needs, as a multiple of those that it has. Past the second, no figure is given.
LEAST_GROWTH, MOST_GROWTH = 1.5, 1000


def compare_all(
    pairs: list[tuple[Contender, Contender]], metric: str, margin: float, training: float = BETWEEN_MODELS
) -> list[dict[str, Any]]:
    """One family of comparisons. A model that is not complete has no estimate."""
    found: list[dict[str, Any]] = [
        {"a": a, "b": b, "metric": metric, **dict.fromkeys(FIGURES), "verdict": "inconclusive"}
        | _compare(first, second, margin, training)
        for (a, first), (b, second) in pairs
    ]
    tested = [each for each in found if each["p_value"] is not None]
    adjusted = holm([each["p_value"] for each in tested])
    cautious = holm([_cautious_p_value(each) for each in tested])
    for each, p_adjusted, p_cautious in zip(tested, adjusted, cautious, strict=True):
        each |= {"p_adjusted": p_adjusted, "verdict": _verdict(each, p_cautious, margin)}
        each["rows_needed"] = each["rows_needed"] if each["verdict"] == "inconclusive" else None
    return found


def holm(p_values: list[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min((len(p_values) - rank) * p_values[at], 1.0))
        adjusted[at] = highest
    return adjusted


def _compare(a: Estimate | None, b: Estimate | None, margin: float, training: float) -> dict[str, Any]:
    if a is None or b is None or a.value is None or b.value is None:
        return {}
    found = difference(a, b, training)
    return {"difference": a.value - b.value} | (_figures(found, a.metric.sign, margin) if found else {})


def _figures(found: Difference, sign: int, margin: float) -> dict[str, Any]:
    better, worse = (found.probability_above(margin), found.probability_below(-margin))[::sign]
    return {
        "interval": found.interval,
        "t": found.t(),
        "p_value": _p_value(found.t(), found.error.degrees_of_freedom),
        "probability_better": better,
        "probability_equivalent": max(1 - better - worse, 0.0) if margin else 0.0,
        "probability_worse": worse,
        "rows_needed": _rows_needed(found, margin),
    }


def _rows_needed(found: Difference, margin: float) -> int | None:
    """About how many rows would give four chances in five of a verdict, were the difference to stay as it is."""
    design, distance = found.design, abs(abs(found.value) - margin)
    quantile = ndtri((1 + design.level) / 2) + ndtri(POWER)
    if not quantile * found.null_error < MOST_GROWTH**0.5 * distance:
        return None
    growth = max((quantile * found.null_error / distance) ** 2, LEAST_GROWTH)
    return int(float(f"{growth * (design.n_train + np.diff(design.offsets)).max():.2g}"))


def _p_value(t: float, degrees_of_freedom: float) -> float:
    return 2 * float(stdtr(degrees_of_freedom, -abs(t)))


def _cautious_p_value(comparison: dict[str, Any]) -> float:
    p_value: float = comparison["p_value"]
    if comparison["interval"]["method"] == FROM_ROWS:
        return p_value
    return max(p_value, _p_value(comparison["t"], VERDICT_FREEDOM))


def _verdict(comparison: dict[str, Any], p_value: float, margin: float) -> str:
    interval = comparison["interval"]
    if -margin < interval["lower"] and interval["upper"] < margin:
        return "equivalent"
    if p_value < 1 - interval["level"]:
        for verdict in ("better", "worse"):
            if comparison[f"probability_{verdict}"] >= interval["level"]:
                return verdict
    return "inconclusive"
