"""Features that say nothing, features that only name a row, and rows that occur twice."""

import re
from collections.abc import Iterator

import numpy as np

from foldwise.engine.arrays import Array, Ints
from foldwise.engine.diagnostics.diagnostic import Diagnostic, info, listed, warning
from foldwise.engine.diagnostics.sample import TableSample, as_numbers, row_hashes
from foldwise.engine.resampling.resampling import Resampling
from foldwise.tables.table import Column

FEWEST_ROWS = 20
NEARLY_ALL = 0.9
ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "row", "unnamed"}
# Fewer copies than this many, or than this share of the rows, cannot move a score by much.
FEW_COPIES, SMALL_SHARE = 5, 0.02
# Real columns are correlated, so real rows coincide several times as often as shuffled ones.
NATURAL_FACTOR = 5
SHUFFLED_ROWS = 20_000


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)]


def constant_features(sample: TableSample, n_features: int) -> Iterator[Diagnostic]:
    suspects = [sample.columns[at] for at in np.flatnonzero(sample.n_distinct[:n_features] == 1)]
    names = [column.name for column in suspects if len(np.unique(column.values)) == 1]
    if names:
        message = (
            f"Every row has the same value in {listed(names)}, so no model can use it. You can `exclude` it."
        )
        yield info("constant_feature", message, names)


def id_like_features(sample: TableSample, n_features: int) -> Iterator[Diagnostic]:
    if len(sample.rows) < FEWEST_ROWS:
        return
    unique = sample.whole & (sample.n_distinct >= NEARLY_ALL * len(sample.rows))
    names = [
        sample.columns[at].name
        for at in np.flatnonzero(unique[:n_features])
        if _names_rows(sample.columns[at])
    ]
    if names:
        yield warning(
            "id_like_feature",
            f"Nearly every row has its own value in {listed(names)}, as with an id. A model can learn the order "
            "of the rows from it, and nothing that holds for new ones. Set it as `id`, or `exclude` it.",
            names,
        )


def _names_rows(column: Column) -> bool:
    """Text, a counter, or numbers called an id. Other whole numbers, such as prices, may well be distinct."""
    values = column.values
    n_distinct = np.count_nonzero(np.diff(np.sort(values))) + 1
    if n_distinct < NEARLY_ALL * len(values) or column.type == "category":
        return bool(n_distinct >= NEARLY_ALL * len(values))
    steps = np.diff(values)
    counter = (steps > 0).all() or (steps < 0).all() or (n_distinct == len(values) > np.ptp(values) / 1.5)
    return bool(counter or ID_WORDS.intersection(words_of(column.name)))


def duplicate_rows(resampling: Resampling, sample: TableSample, n_features: int) -> Iterator[Diagnostic]:
    varied_first = np.argsort(-sample.n_distinct[:n_features], kind="stable")
    columns = [sample.columns[at].values for at in varied_first]
    columns += [resampling.target.y] if resampling.target else []
    n_copies = _count_copies(columns, resampling.layout.groups)
    if not n_copies:
        return
    seen = f"Rows that repeat another in every feature and the target: {n_copies:,} of {resampling.columns.n_rows:,}."
    if n_copies < max(FEW_COPIES, SMALL_SHARE * resampling.columns.n_rows):
        yield info("duplicate_rows", f"{seen} That is too few to move the scores much.")
    elif _natural(columns):
        yield info("duplicate_rows", f"{seen} The columns have so few values that this happens by chance.")
    else:
        yield warning(
            "duplicate_rows",
            f"{seen} A model that is tested on copies of its training rows scores too well. "
            "Remove the copies, or give them the same `group`.",
        )


def _count_copies(columns: list[Array], groups: Ints | None = None) -> int:
    """Rows that are already unique are dropped as columns are added, so one continuous column settles it."""
    rows: Ints | slice = slice(None)
    hashes, used = None, 0
    while used < len(columns):
        more = columns[used : 4 * used + 1]
        hashes, used = row_hashes([values[rows] for values in more], hashes), used + len(more)
        ordered = np.sort(hashes)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(repeated):
            return 0
        if len(repeated) < len(hashes) / 8:
            kept = np.flatnonzero(np.isin(hashes, repeated))
            rows, hashes = kept if isinstance(rows, slice) else rows[kept], hashes[kept]
    assert hashes is not None
    # Copies within one group never cross a split.
    apart = len(hashes) if groups is None else len(np.unique(row_hashes([groups[rows]], hashes)))
    return len(repeated) - (len(hashes) - apart)


def _natural(columns: list[Array]) -> bool:
    """Whether rows would coincide about as often if the columns had nothing to do with each other."""
    random, n_rows = np.random.default_rng(0), len(columns[0])
    rows = random.choice(n_rows, min(n_rows, SHUFFLED_ROWS), replace=False)
    sampled = [as_numbers(values[rows]) for values in columns]
    by_chance = _count_copies([random.permutation(values) for values in sampled])
    return NATURAL_FACTOR * by_chance >= _count_copies(sampled)
