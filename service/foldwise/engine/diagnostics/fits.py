"""Diagnostics that come from the fits and their scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foldwise.engine.diagnostics.diagnostic import Diagnostic, warning
from foldwise.engine.planning.plan import Plan
from foldwise.engine.results.summary import ScoredModel
from foldwise.engine.statistics.estimates import Estimate
from foldwise.errors import quoted

# The share of its lead over the baseline that a model may lose between training and test rows.
OVERFIT_SHARE = 0.25
OWN_CONSTANT = (
    "Check the features and the strength of its regularisation, and for a rare class try `class_weight` "
    "or `threshold`."
)
EXTERNAL_CONSTANT = (
    "Check its columns. A `score` above 0 means the positive class, so probabilities go in `probabilities`."
)


def check_fits(
    plan: Plan, model_scores: list[ScoredModel], described: dict[str, Any]
) -> Iterator[Diagnostic]:
    metric = plan.scoring.metrics[0]
    baseline = described["baseline"]["metrics"][metric]["estimate"]
    for each, model in zip(model_scores, described["models"], strict=False):
        name, figures = f"Model {quoted(model['name'])}", model["metrics"][metric]
        if unconverged := each.run.warnings["not_converged"]:
            yield warning(
                "not_converged",
                f"{name} stopped before converging in {unconverged:,} of {len(model['folds']):,} folds. "
                "Scale the features, regularise more, or raise `max_iter` if it has one.",
            )
        if figures["estimate"] is None or baseline is None:
            continue
        if _predicts_one_value(each):
            advice = EXTERNAL_CONSTANT if model["method"] == "external" else OWN_CONSTANT
            yield warning("constant_predictions", f"{name} predicts the same for every row. {advice}")
        if model["versus_baseline"]["verdict"] != "better" and each.primary and model_scores[-1].primary:
            yield _not_better(name, each.primary, model_scores[-1].primary, plan.spec["margin"])
        yield from _overfit(name, metric, figures, baseline)


def _not_better(name: str, estimate: Estimate, baseline: Estimate, margin: float) -> Diagnostic:
    rival, advice = "a constant prediction", "Do not rely on it without better features or more rows."
    leads = estimate.metric.sign * (estimate.scores - baseline.scores)
    if estimate.like_guessing:
        rival = "guessing, which can beat a constant on this metric"
    elif len(leads) > 1 and (leads > margin).all():
        advice = (
            f"It leads in all {len(leads):,} folds, but by amounts too uneven for the test to be sure of. "
            "More folds or more rows may settle it."
        )
    return warning(
        "no_better_than_baseline",
        f"{name} is not shown to beat {rival}: {estimate.name} {estimate.value:.4g} against the "
        f"baseline's {baseline.value:.4g}. {advice}",
    )


def _predicts_one_value(model_scores: ScoredModel) -> bool:
    scored = next(iter(model_scores.estimates.values())).views.by_fold
    values = scored.labelled.predicted.values
    if scored.labelled.n_classes or scored.sizes.max() == 1:
        return bool(values.min() == values.max())
    return not scored.varies(values).any()


def _overfit(name: str, metric: str, figures: dict[str, Any], baseline: float) -> Iterator[Diagnostic]:
    scores, interval = figures.get("train_scores"), figures["interval"]
    if scores is None or interval is None or np.isnan(scores).all():
        return
    train, sign = float(np.nanmean(scores)), 1 if figures["greater_is_better"] else -1
    gap = sign * (train - figures["estimate"])
    if gap > OVERFIT_SHARE * abs(train - baseline) and not interval["lower"] <= train <= interval["upper"]:
        yield warning(
            "overfit",
            f"{name} has {metric} {train:.4g} on its training rows and {figures['estimate']:.4g} on held-out "
            "rows. Quote the second. A simpler model or more rows may raise it.",
        )
