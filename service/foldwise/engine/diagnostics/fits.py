"""Diagnostics that come from the fits and their scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foldwise.engine.diagnostics.diagnostic import DiagnosticDict, info, warning
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.planning.plan import Plan
from foldwise.engine.results.summary import ScoredModel
from foldwise.engine.statistics.estimates import Estimate
from foldwise.errors import quoted, rounded

# The share of its lead over the baseline that a model may lose between training and test rows.
OVERFIT_SHARE = 0.25
OWN_CONSTANT = (
    "Check the features and the strength of its regularisation, and for a rare class try `class_weight` "
    "or `threshold`."
)
EXTERNAL_CONSTANT = (
    "Check its columns. A `score` above 0 means the positive class, so probabilities go in `probabilities`."
)
UNVERIFIED = (
    "was run elsewhere, so its predictions cannot be verified. If it was trained or tuned on any row that it "
    "was tested on, its scores are too good."
)


def check_fits(
    plan: Plan, model_scores: list[ScoredModel], described: dict[str, Any]
) -> Iterator[DiagnosticDict]:
    metric = plan.scoring.metrics[0]
    baseline = described["baseline"]["metrics"][metric]["estimate"]
    for each, model in zip(model_scores, described["models"], strict=False):
        name, figures = f"Model {quoted(model['name'])}", model["metrics"][metric]
        if model["method"] == "external":
            yield info("unverified_predictions", f"{name} {UNVERIFIED}")
        if unconverged := each.run.warnings["not_converged"]:
            yield warning(
                "not_converged",
                f"{name} stopped before converging in {unconverged:,} of {len(model['folds']):,} folds. "
                "Scale the features, regularise more, or raise `max_iter` if it has one.",
            )
        if figures["estimate"] is None or baseline is None:
            continue
        if _predicts_one_value(each, any(METRICS[asked].needs == "labels" for asked in plan.scoring.metrics)):
            advice = EXTERNAL_CONSTANT if model["method"] == "external" else OWN_CONSTANT
            yield warning("constant_predictions", f"{name} predicts the same for every row. {advice}")
        if model["versus_baseline"]["verdict"] != "better" and each.primary:
            yield _not_better(name, each.primary, model["versus_baseline"], described["baseline"])
        yield from _overfit(name, metric, figures, baseline)


def _not_better(
    name: str, estimate: Estimate, versus: dict[str, Any], baseline: dict[str, Any]
) -> DiagnosticDict:
    metric = estimate.name
    assert estimate.value is not None
    scores = f"{metric} {rounded(estimate.value)} against {rounded(baseline['metrics'][metric]['estimate'])}"
    rival = "a constant prediction" if baseline["method"] == "constant" else "the naive forecast"
    leads = METRICS[metric].sign * (versus["difference"] or 0) > 0 and versus["verdict"] == "inconclusive"
    if not leads:
        message = f"{name} is no better than {rival}: {scores}. It needs better features or another model."
    elif estimate.like_guessing:
        message = f"{name} is not shown to beat guessing, which can beat a constant on this metric: {scores}."
    else:
        message = (
            f"{name} leads {rival}, but is not shown to beat it: {scores}. A lead of this size could be luck, "
            "and more rows would settle it."
        )
    untuned = " Costs alone do not move the threshold, so first make sure that its `threshold` is `tune`."
    return warning("no_better_than_baseline", message + untuned * (metric == "cost"))


def _predicts_one_value(model_scores: ScoredModel, reads_labels: bool) -> bool:
    """Whether the predictions are all the same, as far as the requested metrics read them."""
    scored = model_scores.views.by_fold
    predicted = scored.labelled.predicted
    if scored.labelled.n_classes and not reads_labels:
        return (
            not any(scored.varies(scores).any() for scores in scored.labelled.scores.T)
            and scored.sizes.max() > 1
        )
    if scored.labelled.n_classes or scored.sizes.max() == 1:
        return bool(predicted.values.min() == predicted.values.max())
    return not scored.varies(predicted.values).any()


def _overfit(name: str, metric: str, figures: dict[str, Any], baseline: float) -> Iterator[DiagnosticDict]:
    scores, interval = figures.get("train_scores"), figures["interval"]
    if scores is None or interval is None or np.isnan(scores).all():
        return
    train, sign = float(np.nanmean(scores)), 1 if figures["greater_is_better"] else -1
    gap = sign * (train - figures["estimate"])
    if gap > OVERFIT_SHARE * abs(train - baseline) and not interval["lower"] <= train <= interval["upper"]:
        yield warning(
            "overfit",
            f"{name} has {metric} {rounded(train)} on its training rows and {rounded(figures['estimate'])} on held-out "
            "rows. Quote the second. A simpler model or more rows may raise it.",
        )
