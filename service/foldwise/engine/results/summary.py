"""From predictions to the `models`, `baseline`, `comparisons` and `best` of a result."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.metrics.catalogue import RANKS
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.engine.models.preprocess import encoded_width
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.planning.plan import Plan
from foldwise.engine.results.predictions import FoldPredictions, baseline_run
from foldwise.engine.statistics.best import best_of
from foldwise.engine.statistics.comparisons import compare_all
from foldwise.engine.statistics.design import Design
from foldwise.engine.statistics.differences import AGAINST_BASELINE
from foldwise.engine.statistics.estimates import Estimate
from foldwise.engine.statistics.views import Views

SUMMARY = ("mean", "std", "min", "median", "max")


@dataclass(frozen=True, eq=False)
class ScoredModel:
    run: FoldPredictions
    estimates: dict[str, Estimate]

    @property
    def views(self) -> Views:
        """Its predictions, as all its metrics share them."""
        return next(iter(self.estimates.values())).views

    @property
    def primary(self) -> Estimate | None:
        return None if self.run.errors else next(iter(self.estimates.values()))


def design_of(plan: Plan) -> Design:
    resampling = plan.resampling
    splits, layout, times = resampling.splits, resampling.layout, None
    if layout.time is not None or resampling.scheme.timed:
        times = np.searchsorted(layout.time_starts(), splits.rows, side="right")
    return Design(
        splits.rows,
        splits.offsets,
        splits.repeat,
        resampling.n_train,
        groups=None if layout.groups is None else layout.groups[splits.rows],
        times=times,
        forward=resampling.forward,
        level=plan.spec["confidence"],
        inference=plan.spec["inference"],
        pooled=plan.data.score_factor is not None,
    )


def score_models(plan: Plan, runs: list[FoldPredictions]) -> list[ScoredModel]:
    """Scores each model's predictions, and after them the baseline's."""
    design, baselines = design_of(plan), [baseline_run(plan)]
    # A threshold can turn the constant into the rarer class, which noise would beat on accuracy.
    for threshold in _baseline_thresholds(plan):
        decided = baselines[0].predicted.at_threshold(threshold, plan.scoring.positive)
        baselines.append(replace(baselines[0], predicted=decided))
    widths = {model.name: _n_columns(plan, model) for model in plan.models}
    scored = [score_run(plan, run, design, widths.get(run.name, 0)) for run in runs]
    return [*scored, max((score_run(plan, run, design) for run in baselines), key=_merit)]


def score_run(plan: Plan, run: FoldPredictions, design: Design, n_columns: int = 0) -> ScoredModel:
    labelled = LabelledPredictions.of(plan.data, design.rows, run.predicted, plan.scoring.positive)
    views = Views(labelled, design, n_columns)
    return ScoredModel(run, {name: Estimate(name, views) for name in plan.scoring.metrics})


def _baseline_thresholds(plan: Plan) -> list[float]:
    """The models' own thresholds. Where costs or tuning choose one, the baseline may call all rows or none."""
    asked = [model.decision.threshold for model in plan.models]
    fixed = {each for each in asked if each is not None and each != "tune"}
    return sorted(fixed | ({0, np.inf} if plan.data.costs or "tune" in asked else set()))


def _n_columns(plan: Plan, model: PlannedModel) -> int:
    """Before any selection, since choosing among columns takes rows too."""
    widths = (encoded_width(each.steps, plan.data.features, plan.data.n_classes) for each in model.candidates)
    return max(widths, default=0)


def _merit(scored: ScoredModel) -> float:
    return -np.inf if scored.primary is None else scored.primary.merit


def describe_models(plan: Plan, scored: list[ScoredModel]) -> dict[str, Any]:
    *contenders, baseline = [(each.run.name, each.primary) for each in scored]
    metric, margin = plan.scoring.metrics[0], plan.spec["margin"]
    against_baseline = compare_all(
        [(each, baseline) for each in contenders], metric, margin, AGAINST_BASELINE
    )
    for (_, estimate), comparison in zip(contenders, against_baseline, strict=True):
        if estimate and comparison["verdict"] == "better" and estimate.like_guessing:
            comparison["verdict"] = "inconclusive"
    splits = plan.resampling.splits
    names = zip(splits.repeat.tolist(), splits.fold.tolist(), strict=True)
    folds = [{"repeat": repeat, "fold": fold, "error": None, "best_params": None} for repeat, fold in names]
    *models, last = [
        _describe_model(plan, each, folds) | {"versus_baseline": comparison}
        for each, comparison in zip(scored, [*against_baseline, None], strict=True)
    ]
    comparisons = compare_all(list(combinations(contenders, 2)), metric, margin)
    return {
        "models": models,
        "baseline": last,
        "comparisons": comparisons,
        "best": best_of(contenders, margin),
    }


def _describe_model(plan: Plan, scored: ScoredModel, clean_folds: list[dict[str, Any]]) -> dict[str, Any]:
    run, folds = scored.run, list(clean_folds)
    for split in run.errors.keys() | run.best_params.keys():
        folds[split] = folds[split] | {
            "error": run.errors.get(split),
            "best_params": run.best_params.get(split),
        }
    for split, threshold in run.thresholds.items():
        folds[split] = folds[split] | {"threshold": threshold}
    metrics = {name: _describe_metric(estimate, run, folds) for name, estimate in scored.estimates.items()}
    for name, figures in metrics.items():
        figures |= {"train_scores": run.train_scores and run.train_scores[name]} if plan.wanted.train else {}
    return {
        "name": run.name,
        "status": "complete" if not run.errors else "failed" if len(run.errors) == len(folds) else "partial",
        "metrics": metrics,
        "folds": folds,
        "confusion_matrix": _confusion_matrix(plan, run),
        "method": run.method,
        "exact": run.exact,
        "seconds": run.seconds,
    }


def _describe_metric(estimate: Estimate, run: FoldPredictions, folds: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns a metric's figures. Scores stay a numpy array, whose NaN the JSON writer turns into null."""
    scores, metric = estimate.scores.copy(), estimate.metric
    undefined = [
        {"repeat": folds[split]["repeat"], "fold": folds[split]["fold"], "reason": metric.undefined}
        for split in np.flatnonzero(np.isnan(scores)).tolist()
        if split not in run.errors
    ]
    scores[list(run.errors)] = np.nan
    valid = scores[~np.isnan(scores)]
    figures = {
        "greater_is_better": metric.greater_is_better,
        "scores": scores,
        "n_valid": len(valid),
        "undefined": undefined,
        **_summary(valid),
    }
    if run.errors or estimate.value is None:
        why = (
            "Some fits failed, and the rest are no fair sample."
            if run.errors
            else f"Undefined: {metric.undefined}."
        )
        return figures | dict.fromkeys(["estimate", "estimate_method", "pooled", "interval"]) | {"note": why}
    return figures | {
        "estimate": estimate.value,
        "estimate_method": "mean" if estimate.is_mean else "pooled",
        "pooled": estimate.pooled,
        "interval": estimate.interval,
        "note": _note(estimate),
    }


def _note(estimate: Estimate) -> str | None:
    if estimate.design.one_group:
        return "It has no interval, since one tested group cannot show how groups differ. Use `kfold`."
    if estimate.interval is None:
        return "It has no interval without several folds of several rows: the rows alone do not bound it."
    if estimate.views.wide:
        return (
            f"With {estimate.views.n_columns:,} encoded columns for {estimate.design.n_train.mean():,.0f} training "
            "rows, no interval is sure to hold: the model trained on all rows can score quite otherwise than the "
            "folds' models. Use fewer columns, more rows or more folds."
        )
    if estimate.name not in RANKS or estimate.is_mean:
        return None
    pooling = "It ranks the outputs of different folds' models against each other"
    if estimate.design.forward:
        return f"{pooling}, so a drifting target can pass for skill. Prefer larger test blocks."
    return f"{pooling}, so it is biased low. Prefer fewer folds, stratified if there are classes."


@np.errstate(over="ignore", invalid="ignore")
def _summary(valid: Floats) -> dict[str, float | None]:
    if not len(valid):
        return dict.fromkeys(SUMMARY)
    ordered, middle = np.sort(valid), len(valid) // 2
    return {
        "mean": float(valid.mean()),
        "std": float(valid.std(ddof=1)) if len(valid) > 1 else None,
        "min": float(ordered[0]),
        "median": float(ordered[middle] + ordered[~middle]) / 2,
        "max": float(ordered[-1]),
    }


def _confusion_matrix(plan: Plan, run: FoldPredictions) -> Any:
    k, splits = plan.data.n_classes, plan.resampling.splits
    if not k:
        return None
    cells = plan.data.y[splits.rows] * k + run.predicted.values
    if run.errors:
        cells = cells[~np.isin(splits.owners(), list(run.errors))]
    return np.bincount(cells, minlength=k * k).reshape(k, k)
