"""Which rows each fold trains and tests on."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from foldwise.engine.resampling.diagram import TEST, TRAIN, UNUSED, Diagram
from foldwise.reports.charts.sheet import PALE, PLAIN_NUMBERS, RED, Sheet, fold_ticks
from foldwise.reports.evidence import Evidence
from foldwise.reports.wording import Json, design

PARTS = {TRAIN: ("Train", PALE), TEST: ("Test", RED), UNUSED: ("Not used", "#f1f3f5")}


def draw_evaluated_splits(evidence: Evidence, sheet: Sheet) -> None:
    draw_splits(evidence.held_out.picture, evidence.result["spec"], sheet)


def draw_splits(picture: Diagram, spec: Json, sheet: Sheet) -> None:
    marks = np.array([list(lane.encode()) for lane in picture.marks])
    parts = np.select([marks == mark for mark in PARTS], list(range(len(PARTS))))
    lanes = len(marks)
    (axes,) = sheet.panels("Train and test rows", _notes(picture, spec), min(0.5 + 0.34 * lanes, 6))
    axes.imshow(
        ListedColormap([colour for _, colour in PARTS.values()])(parts, bytes=True),
        extent=(0, picture.n_rows, lanes - 0.5, -0.5),
        aspect="auto",
        interpolation="none",
    )
    axes.hlines(np.arange(1, lanes) - 0.5, 0, picture.n_rows, "white", linewidth=min(4, 70 / lanes))
    by, names = fold_ticks(picture.repeats, picture.folds)
    axes.set_yticks(list(names), [f"{by} {name}" for name in names.values()])
    axes.xaxis.set(
        major_locator=MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]), major_formatter=PLAIN_NUMBERS
    )
    axes.set(xlabel="Rows, in time order" if picture.in_time_order else "Rows", xlim=(0, picture.n_rows))
    axes.spines[:].set_visible(False)
    sheet.legend(
        {
            name: Patch(color=colour)
            for mark, (name, colour) in PARTS.items()
            if mark != UNUSED or mark in marks
        }
    )


def _notes(picture: Diagram, spec: Json) -> list[str]:
    notes = [f"{design(spec, picture.n_rows)}."]
    if picture.n_splits > len(picture.marks):
        notes.append(f"The first {len(picture.marks)} of {picture.n_splits:,} splits.")
    if picture.n_rows > len(picture.marks[0]):
        notes.append(f"{len(picture.marks[0])} evenly spaced rows are drawn.")
    return notes
