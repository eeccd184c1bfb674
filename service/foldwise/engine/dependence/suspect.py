"""A way in which rows may depend on each other, with a sample of rows to measure it on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.engine.arrays import Ints, dense_codes

Cause = Literal["time", "group", "copies", "file_order"]
FEWEST_ROWS, SAMPLE_ROWS = 20, 1200
N_BLOCKS, N_FOLDS = 30, 5
N_STRETCHES = 10
# Less evidence will do where a column's name or shape already points to it, and a mistake costs little.
LIKELY, PLAUSIBLE, UNLIKELY = 1.0, 2.0, 3.0
# With large groups, a sample holds a few rows of each of this many.
SAMPLE_GROUPS = 300


@dataclass(frozen=True, eq=False)
class Suspect:
    cause: Cause
    column: str | None
    rows: Ints
    """The sample."""
    blocks: Ints
    """For each sampled row, one of up to `N_BLOCKS` blocks. Rows that may depend on each other share one."""
    folds: Ints
    """For each sampled row, one of `N_FOLDS` folds, which keep blocks whole."""
    least_t: float
    """How many standard errors its measured effect must reach."""
    only_names: bool = False
    """Whether its column only names the groups, and so is no feature on folds that respect them."""


def stretches(n_rows: int, size: int = SAMPLE_ROWS) -> Ints:
    """A sample of runs of consecutive rows, which keeps rows beside their neighbours."""
    if n_rows <= size:
        return np.arange(n_rows)
    length = size // N_STRETCHES
    starts = np.linspace(0, n_rows - length, N_STRETCHES).astype(np.intp)
    return (starts[:, None] + np.arange(length)).ravel()


def by_groups(cause: Cause, column: str | None, rows: Ints, groups: Ints, least_t: float) -> Suspect:
    """A suspect whose sample holds whole groups, or several rows of each. `groups` count from 0."""
    random, n_groups = np.random.default_rng(0), int(groups.max()) + 1
    shuffled = random.permutation(n_groups)[groups]
    chosen = np.flatnonzero(shuffled < max(SAMPLE_GROUPS, SAMPLE_ROWS * n_groups / len(groups)))
    chosen = random.choice(chosen, min(len(chosen), SAMPLE_ROWS), replace=False)
    blocks = dense_codes(shuffled[chosen]) % N_BLOCKS
    return Suspect(cause, column, rows[chosen], blocks, blocks % N_FOLDS, least_t)
