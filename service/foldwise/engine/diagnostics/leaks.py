"""Ways in which a model can score well without learning anything that will hold."""

from collections.abc import Iterator

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.data.target import Target
from foldwise.engine.diagnostics.columns import words_of
from foldwise.engine.diagnostics.diagnostic import Diagnostic, listed, warning
from foldwise.engine.diagnostics.sample import MISSING, TableSample, unlikeness
from foldwise.engine.resampling.resampling import Resampling
from foldwise.errors import quoted

FEWEST_ROWS = 30
FEWEST_PAIRS = 20
# Neighbours in a leaking feature are this much as unlike in the target as random rows are, or less.
LEAK_FOR_CLASSES, LEAK_FOR_NUMBERS = 0.02, 0.005
EXACT_FIT = 1e-5
MOST_COMBINED = 100
FEWEST_GROUPS = 8
MOST_SUSPECTS, MOST_WITNESSES = 8, 24
GROUP_WORDS = {"id", "#", "uuid", "subject", "patient", "participant", "user", "customer", "person", "group"}


def target_leak(sample: TableSample, n_features: int, target: Target) -> Iterator[Diagnostic]:
    if len(sample.rows) < FEWEST_ROWS:
        return
    y = target.y[sample.rows]
    # In ranks, any rising function of the target is a straight line.
    ranks = y if target.classes else np.searchsorted(np.sort(y), y)
    alone = np.flatnonzero(_determines_target(sample, ranks, len(target.classes))[:n_features])
    together = [] if target.classes else _exact_combination(sample, n_features, y)
    names = [sample.columns[at].name for at in sorted({*alone.tolist(), *together})]
    if names:
        yield warning(
            "target_leak",
            f"{quoted(target.name)} follows almost exactly from {listed(names)}. If that is computed from the "
            "target, or is not known when you would predict, `exclude` it.",
            names,
        )


def _determines_target(sample: TableSample, y: Array, n_classes: int) -> Array:
    unlike, by_chance = unlikeness(y, n_classes > 0, sample.order)
    n_pairs, n_ties = unlike.shape[1], sample.ties.sum(axis=1)
    limit = by_chance * (LEAK_FOR_CLASSES if n_classes else LEAK_FOR_NUMBERS)
    if n_classes and by_chance * n_pairs < FEWEST_PAIRS * 0.7:
        return np.zeros(len(unlike), dtype=bool)
    # A column with few values is judged within each value. Any other is judged along its order,
    # in which the class has to change once for each class but the first.
    within = (unlike * sample.ties).sum(axis=1) < limit * n_ties
    along = unlike.sum(axis=1) - max(n_classes - 1, 0) < limit * n_pairs
    ordered = np.array([column.type != "category" for column in sample.columns])
    leaking: Array = np.where(n_ties >= n_pairs * 0.75, within, along & ordered) & (sample.n_distinct > 1)
    return leaking


def _exact_combination(sample: TableSample, n_features: int, y: Floats) -> list[int]:
    """The numeric features of which the target is a weighted sum."""
    numeric = np.array([column.type in ("number", "boolean") for column in sample.columns])
    usable = numeric & (sample.n_distinct > 1) & ((sample.cells == MISSING).mean(axis=1) < 0.05)
    chosen = np.flatnonzero(usable[:n_features])
    complete = (sample.cells[chosen] != MISSING).all(axis=0)
    if not len(chosen) or complete.sum() < FEWEST_ROWS or not np.ptp(y[complete]):
        return []
    x, y = _unit_length(sample.cells[chosen][:, complete]), _unit_length(y[None, complete])[0]
    likeliest = np.sort(np.argsort(-np.abs(x @ y))[: min(MOST_COMBINED, len(y) // 3)])
    x = x[likeliest]
    weights = np.linalg.solve(x @ x.T + 1e-10 * np.eye(len(x)), x @ y)
    residual = y - weights @ x
    if residual @ residual > EXACT_FIT:
        return []
    involved: list[int] = chosen[likeliest][np.abs(weights) > 0.01].tolist()
    return involved


def _unit_length(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    scaled: Floats = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    return scaled


def possible_groups(resampling: Resampling, sample: TableSample, n_features: int) -> Iterator[Diagnostic]:
    """Looks at unused columns too: leaving a patient's id out does not make the patient's rows independent."""
    if resampling.layout.groups is not None or resampling.scheme.timed or resampling.forward:
        return
    suspects = np.flatnonzero(sample.whole & (sample.n_distinct >= FEWEST_GROUPS) & sample.ties.any(axis=1))
    named = [at for at in suspects.tolist() if _called_a_group(sample, at)]
    found = named or _by_evidence(resampling, sample, suspects, n_features)
    if found:
        names = [sample.columns[at].name for at in found]
        yield warning(
            "possible_groups",
            f"Rows seem to come in groups, by {listed(names)}, and the folds put rows of one group on both "
            "sides. If the model is for new groups, these scores are too good: set `group`.",
            names,
        )


def _called_a_group(sample: TableSample, at: int) -> bool:
    column = sample.columns[at]
    words = words_of(column.name)
    if not words or not (words[-1] in GROUP_WORDS - {"group"} or words == ["group"]):
        return False
    known = column.values[~column.missing()]
    return len(known) >= 1.5 * len(np.unique(known))


def _by_evidence(resampling: Resampling, sample: TableSample, suspects: Ints, n_features: int) -> list[int]:
    """A column whose rows are alike in the target and in most features, or that fixes several features."""
    suspects = suspects[sample.ties[suspects].sum(axis=1) >= FEWEST_PAIRS]
    if resampling.target is None or not len(suspects):
        return []
    target = resampling.target
    in_target = _likeness(sample, suspects, target.y[sample.rows], bool(target.classes))
    suspects = suspects[np.argsort(-in_target)[: min(MOST_SUSPECTS, np.count_nonzero(in_target > 0.5))]]
    witnesses = np.flatnonzero((sample.n_distinct > 1) & (sample.cells != MISSING).all(axis=1))
    witnesses = witnesses[witnesses < n_features][:MOST_WITNESSES]
    if not len(suspects) or len(witnesses) < 2:
        return []
    categorical = [column.type == "category" for column in sample.columns]
    alike = np.array([_likeness(sample, suspects, sample.cells[at], categorical[at]) for at in witnesses]).T
    others = witnesses != suspects[:, None]
    fixed = ((alike > 1 - 1e-9) & others).sum(axis=1)
    # Features that all measure one thing are alike along any of them. A group's id has no such order.
    mostly = ((alike > 0.5) & others).sum(axis=1) > others.sum(axis=1) / 2
    unordered = _likeness(sample, suspects, target.y[sample.rows], bool(target.classes), tied=False) < 0.3
    grouping = suspects[(fixed >= 2) | (mostly & unordered)]
    return [int(grouping[sample.n_distinct[grouping].argmax()])] if len(grouping) else []


def _likeness(
    sample: TableSample, columns: Ints, values: Array, categorical: bool, tied: bool = True
) -> Floats:
    """For rows that tie in each column (or that are next in its order): 1 if `values` agree, 0 as by chance."""
    unlike, by_chance = unlikeness(values, categorical, sample.order[columns])
    pairs = sample.ties[columns] == tied
    likeness: Floats = 1 - (unlike * pairs).sum(axis=1) / np.maximum(pairs.sum(axis=1) * by_chance, 1e-300)
    return likeness if by_chance else np.zeros(len(columns))
