"""Finds a column that behaves like the id of a group, whatever it is called."""

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.data.target import Target
from foldwise.engine.dependence.subjects import FEWEST_GROUPS, names_categories
from foldwise.engine.diagnostics.sample import MISSING, TableSample, unlikeness
from foldwise.tables.table import Column

FEWEST_PAIRS = 20
MOST_SUSPECTS, MOST_WITNESSES = 8, 24


def look_grouped(sample: TableSample, n_features: int, target: Target) -> list[Column]:
    """A column whose rows are alike in the target and in most features, or that fixes several features."""
    repeating = (sample.n_distinct >= FEWEST_GROUPS) & (sample.ties.sum(axis=1) >= FEWEST_PAIRS)
    suspects = np.flatnonzero(sample.whole & repeating)
    suspects = suspects[[not names_categories(sample.columns[at]) for at in suspects.tolist()]]
    if not len(suspects):
        return []
    in_target = _likeness(sample, suspects, target.y[sample.rows], bool(target.classes))
    suspects = suspects[np.argsort(-in_target)[: min(MOST_SUSPECTS, np.count_nonzero(in_target > 0.5))]]
    categorical = [column.type == "category" for column in sample.columns]
    witnesses = np.flatnonzero(
        (sample.n_distinct > 1) & ((sample.cells != MISSING).all(axis=1) | categorical)
    )
    witnesses = witnesses[witnesses < n_features][:MOST_WITNESSES]
    if not len(suspects) or len(witnesses) < 2:
        return []
    alike = np.array([_likeness(sample, suspects, sample.cells[at], categorical[at]) for at in witnesses]).T
    others = witnesses != suspects[:, None]
    fixed = ((alike > 1 - 1e-9) & others).sum(axis=1)
    # Features that all measure one thing are alike along any of them. A group's id has no such order.
    mostly = ((alike > 0.5) & others).sum(axis=1) > others.sum(axis=1) / 2
    unordered = _likeness(sample, suspects, target.y[sample.rows], bool(target.classes), tied=False) < 0.3
    grouping = suspects[(fixed >= 2) | (mostly & unordered)]
    return [sample.columns[grouping[sample.n_distinct[grouping].argmax()]]] if len(grouping) else []


def _likeness(
    sample: TableSample, columns: Ints, values: Array, categorical: bool, tied: bool = True
) -> Floats:
    """For rows that tie in each column (or that are next in its order): 1 if `values` agree, 0 as by chance."""
    unlike, by_chance = unlikeness(values, categorical, sample.order[columns])
    pairs = sample.ties[columns] == tied
    likeness: Floats = 1 - (unlike * pairs).sum(axis=1) / np.maximum(pairs.sum(axis=1) * by_chance, 1e-300)
    return likeness if by_chance else np.zeros(len(columns))
