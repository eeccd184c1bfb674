"""Every kind of chart, in the order that a report shows them."""

from collections.abc import Callable
from functools import partial

from foldwise.reports.charts import confusion, curves, residuals, scores, splits
from foldwise.reports.charts.sheet import Chart, Sheet, render
from foldwise.reports.evidence import ChartFormat, ChartKind, Evidence

CHARTS: dict[ChartKind, Callable[[Evidence, Sheet], None]] = {
    "comparison": scores.draw_comparison,
    "scores": scores.draw_scores,
    "confusion": confusion.draw_confusion,
    "roc": curves.draw_roc,
    "calibration": curves.draw_calibration,
    "residuals": residuals.draw_residuals,
    "splits": splits.draw_evaluated_splits,
}


def draw(evidence: Evidence, kind: ChartKind, form: ChartFormat) -> Chart:
    return render(partial(CHARTS[kind], evidence), form)
