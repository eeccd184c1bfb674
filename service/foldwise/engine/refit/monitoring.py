"""What a final model's score on new rows is held against."""

from collections.abc import Iterator
from dataclasses import replace
from math import hypot, inf, isfinite
from typing import Any

import numpy as np

from foldwise.engine.diagnostics.diagnostic import Diagnostic, warning
from foldwise.engine.metrics.catalogue import METRICS, Metric
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.engine.results.predictions import constant, predict_constants
from foldwise.engine.statistics.sampling import Bounds, RowSample
from foldwise.errors import ConflictError


def no_better_than_constant(name: str, score: float, live: LabelledPredictions) -> Iterator[Diagnostic]:
    """Warns if a constant does as well on the new rows, since a wide range calls almost any score consistent."""
    shares = constant(live.y, live.weight, live.n_classes)
    plain = replace(live, predicted=predict_constants([shares], np.array([len(live.y)]), live.n_classes))
    rival = float(METRICS[name].score(plain.whole())[0])
    if METRICS[name].sign * (score - rival) <= 0:
        yield warning(
            "no_better_than_baseline",
            f"On these rows the model does not beat a constant taken from them: {name} {score:.4g} against "
            f"{rival:.4g}. Whatever the verdict, check it on more rows before you rely on it.",
        )


def expected_range(
    metric: Metric,
    estimate: float,
    interval: dict[str, Any],
    held_out: LabelledPredictions,
    live: LabelledPredictions,
) -> Bounds:
    """The range of scores to expect on the new rows, from the held-out predictions counted as that many rows."""
    assert metric.row_interval is not None
    earlier = RowSample(held_out.whole(), 1, interval["level"])
    copies = earlier.size / replace(earlier, scored=live.whole()).size
    if interval["approximate"]:
        # Rows of a group or a time are worth less than as many independent ones, by as much as the folds showed.
        low, high = metric.row_interval.bounds(earlier, estimate)
        copies *= max((interval["upper"] - interval["lower"]) / (high - low or inf), 1) ** 2
    low, high = metric.row_interval.bounds(replace(earlier, copies=copies), estimate)
    # An interval for the truth leans further than a sample's score does, which would make a perfect few too rare.
    below, above = (max(reach, (high - low) / 2) for reach in (estimate - low, high - estimate))
    lower = max(estimate - hypot(below, estimate - interval["lower"]), metric.lowest)
    upper = min(estimate + hypot(above, interval["upper"] - estimate), metric.highest)
    if not isfinite(upper - lower):
        raise ConflictError("The held-out rows were too few to say what to expect.", code="no_estimate")
    return lower, upper
