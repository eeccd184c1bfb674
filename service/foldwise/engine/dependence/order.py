"""Screens for an order that matters: by a date, or in the file."""

from collections.abc import Iterator

import numpy as np

from foldwise.engine.arrays import Array, Ints
from foldwise.engine.data.names import words_of
from foldwise.engine.dependence.suspect import N_BLOCKS, N_FOLDS, PLAUSIBLE, UNLIKELY, Suspect, stretches
from foldwise.tables.table import Column

# Neighbours are suspect when their targets' ranks correlate by more than this.
AUTOCORRELATION = 0.2
FEWEST_TIMES = 10
MOST_DATES = 2
# The share of steps that go one way in a file that is sorted by date, even series by series.
SORTED_SHARE = 0.75
BIRTH_WORDS = {"birth", "born", "dob", "birthday", "birthdate", "bday", "dateofbirth"}
DATE_WORDS = {"date", "timestamp", "datetime"}


def dates(columns: list[Column], y: Array, classes: bool) -> Iterator[Suspect]:
    """Dates by which the file is sorted, and after them dates along which the target changes slowly."""
    dated = [column for column in columns if _holds_dates(column)]
    rows = stretches(len(y)) if dated else np.empty(0, np.intp)
    found = [suspect for column in dated if (suspect := _by_date(column, rows, y, classes))]
    yield from sorted(found, key=lambda suspect: suspect.least_t)[:MOST_DATES]


def file_order(y: Array, classes: bool) -> Iterator[Suspect]:
    rows = stretches(len(y))
    if _autocorrelation(y[rows], classes) > AUTOCORRELATION and not _sorted_by_target(y[rows], classes):
        blocks = np.arange(len(rows)) * N_BLOCKS // len(rows)
        yield Suspect("file_order", None, rows, blocks, blocks % N_FOLDS, UNLIKELY)


def _holds_dates(column: Column) -> bool:
    """Whether it holds dates other than births, or numbers such as 20240131 under a name that says so."""
    if column.type not in ("datetime", "number") or (column.type == "number" and not column.values[0] > 1e7):
        return False
    words = set(words_of(column.name))
    return not words & BIRTH_WORDS and (column.type == "datetime" or bool(words & DATE_WORDS))


def _by_date(column: Column, rows: Ints, y: Array, classes: bool) -> Suspect | None:
    rows = rows[np.isfinite(column.values[rows])]
    times, firsts, ranks = np.unique(column.values[rows], return_index=True, return_inverse=True)
    if len(times) < FEWEST_TIMES:
        return None
    steps = np.sign(np.diff(ranks))
    in_order = abs(steps.sum()) >= (2 * SORTED_SHARE - 1) * np.count_nonzero(steps)
    # One row stands for each date, since rows that merely share a date are a group and show no order.
    if not in_order and _autocorrelation(y[rows[firsts]], classes) <= max(
        AUTOCORRELATION, 3 / len(times) ** 0.5
    ):
        return None
    blocks = np.searchsorted(np.sort(ranks), ranks) * N_BLOCKS // len(rows)
    # A sorted file is likely to grow at its end, so it must also pass on long stretches that it has not seen.
    folds = blocks * N_FOLDS // N_BLOCKS if in_order else blocks % N_FOLDS
    return Suspect("time", column.name, rows, blocks, folds, PLAUSIBLE if in_order else UNLIKELY)


def _autocorrelation(y: Array, classes: bool) -> float:
    """How alike neighbours are: 1 if they are equal, and 0 as by chance."""
    if classes:
        shares = np.bincount(y) / len(y)
        unlike, by_chance = np.mean(y[1:] != y[:-1]), 1 - shares @ shares
    else:
        ranks = np.searchsorted(np.sort(y), y)
        unlike, by_chance = np.mean(np.diff(ranks) ** 2), 2 * ranks.var()
    return float(1 - unlike / by_chance) if by_chance > 0 else 0.0


def _sorted_by_target(y: Array, classes: bool) -> bool:
    if classes:
        return bool(np.count_nonzero(y[1:] != y[:-1]) < 2 * len(np.unique(y)))
    steps = np.sign(np.diff(y))
    return bool(
        abs(steps.sum()) >= 0.9 * np.count_nonzero(steps) and abs(np.corrcoef(y, np.sort(y))[0, 1]) > 0.5
    )
