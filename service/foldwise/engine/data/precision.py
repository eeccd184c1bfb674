"""Finds the numeric columns whose values a model that works in single precision could not tell apart."""

import numpy as np
from sklearn.preprocessing import robust_scale

from foldwise.engine.arrays import Floats, Mask
from foldwise.engine.data.training_data import Features

SAMPLE_ROWS = 1000
# scikit-learn's trees take values this close for equal.
NEARLY_EQUAL = np.float32(1e-7)
# Values this close, for their size, differ by the rounding of double precision alone.
ROUNDING = 1e-15
# Whole numbers are exact, so it matters once this share of rows is confused with others.
CONFUSED_SHARE = 0.01
# Measurements lose nothing of use while this many distinct values are left.
ENOUGH_VALUES = 1000


def precision_repairs(features: Features) -> dict[int, str]:
    """For each such column, by position: `centre` if moving and scaling it is enough, and else `rank`."""
    sample = np.sort(features.numbers(slice(None, None, features.n_rows // SAMPLE_ROWS + 1)), axis=0)
    suspects = np.flatnonzero(_confused(sample, sample).any(axis=0)).tolist()
    return {at: repair for at in suspects if (repair := _repair(features.numeric[at]))}


def _repair(column: Floats) -> str | None:
    present = column[~np.isnan(column)]
    values, first, counts = np.unique(present, return_index=True, return_counts=True)
    confused = _confused(values, values)
    if (values % 1).any():
        kept = np.count_nonzero(_apart(values)) + 1
        harmed = kept < ENOUGH_VALUES and np.count_nonzero(confused) >= kept
    else:
        harmed = counts[np.r_[confused, False] | np.r_[False, confused]].sum() >= CONFUSED_SHARE * len(
            present
        )
    if not harmed:
        return None
    return "rank" if _confused(values, robust_scale(present)[first]).any() else "centre"


def _confused(values: Floats, seen_as: Floats) -> Mask:
    """For each pair of neighbours among ascending values, whether they differ and yet are seen as equal."""
    return (np.diff(values, axis=0) > ROUNDING * np.abs(values[1:])) & ~_apart(seen_as)


@np.errstate(over="ignore")
def _apart(values: Floats) -> Mask:
    single = values.astype(np.float32)
    return single[1:] > single[:-1] + NEARLY_EQUAL
