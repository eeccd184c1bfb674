"""The kernel's rows that the solver has asked for, in single precision as scikit-learn keeps them."""

from typing import NamedTuple

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.fitting.shared.svm.kernel import GROUP, Factors, Kernel, fill
from foldwise.engine.fitting.shared.trees.compiled import called

MAX_BYTES = 1 << 28
# The wider the table, the more of a row's cost is in reading it, and the more rows are worth a guess.
FACTORS_PER_GROUP, MAX_GROUPS = 64, 8


class Cache(NamedTuple):
    """When it is full, the oldest rows make way."""

    kernel: Kernel
    members: Ints
    """The table's row for each of the kernel's rows and columns."""
    diagonal: Floats
    entries: Array
    slots: Ints
    """Where each row is in `entries`, or -1. Its spare last entry is the slot that is filled next."""
    owners: Ints
    """The row in each slot, or -1."""
    batch: Ints
    """The rows that are being worked out."""

    @staticmethod
    def of(factors: Factors, members: Ints) -> "Cache":
        kernel = factors.kernel(members)
        size, width = len(members), kernel.codes.shape[1]
        batch = GROUP * min(1 + factors.left.shape[1] // FACTORS_PER_GROUP, MAX_GROUPS)
        n_slots = batch * max(min(MAX_BYTES // (4 * width), 2 * size) // batch, 1)
        entries, slots = np.empty((n_slots, width), np.float32), np.full(size + 1, -1)
        # The solver's first pass multiplies the first slot by 0.
        entries[0], slots[-1] = 0, 0
        return Cache(
            kernel,
            members,
            factors.diagonal[members],
            entries,
            slots,
            np.full(n_slots, -1),
            np.empty(batch, np.intp),
        )


@called
def fetch(cache: Cache, position: int, rows: Array, merits: Floats, count: int) -> int:
    """Gives the slot of `rows[position]`, which holds it until the next call.

    If it is missing, those of most merit among the first `count` rows are worked out with it.
    """
    slots, batch, row = cache.slots, cache.batch, rows[position]
    if slots[row] < 0:
        top = slots[-1]
        _guess(slots, position, rows, merits, count, batch)
        _assign(slots, cache.owners, cache.members, rows, batch)
        fill(cache.kernel, batch, cache.entries, top)
    return int(slots[row])


@called
def _guess(slots: Ints, asked: int, rows: Array, merits: Floats, count: int, batch: Ints) -> None:
    """Lists the position that is asked for, and the missing ones by merit. If too few are, it is repeated."""
    least, listed = -np.inf, 1
    for at in range(len(batch)):
        batch[at] = asked
    for position in range(count):
        if merits[position] > least and slots[rows[position]] < 0 and rows[position] != rows[asked]:
            listed += listed < len(batch)
            at = listed - 1
            while at > 1 and merits[batch[at - 1]] < merits[position]:
                batch[at] = batch[at - 1]
                at -= 1
            batch[at] = position
            if listed == len(batch):
                least = merits[batch[-1]]


@called
def _assign(slots: Ints, owners: Ints, members: Ints, rows: Array, batch: Ints) -> None:
    """Gives the batch the oldest slots, and turns its positions into rows of the table."""
    for at in range(len(batch)):
        slot, row = slots[-1], rows[batch[at]]
        if owners[slot] >= 0 and slots[owners[slot]] == slot:
            slots[owners[slot]] = -1
        owners[slot], slots[row], batch[at] = row, slot, members[row]
        slots[-1] = slot + 1 if slot + 1 < len(owners) else 0
