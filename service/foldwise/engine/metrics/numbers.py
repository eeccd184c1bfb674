"""Metrics of predicted numbers. NaN marks a score that the tested rows leave undefined."""

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.metrics.labels import ratio
from foldwise.engine.metrics.scored import LabelledPredictions, Scored


def rmse(s: Scored) -> Floats:
    return np.sqrt(s.mean(s.labelled.squared_error))


def r2(s: Scored) -> Floats:
    return 1 - s.mean(s.labelled.squared_error) / s.target_variance


def explained_variance(s: Scored) -> Floats:
    return 1 - s.mean(s.centred(s.labelled.error) ** 2) / s.target_variance


def relative_errors(labelled: LabelledPredictions) -> Floats:
    relative = np.where(labelled.y == 0, np.nan, labelled.absolute_error / np.abs(labelled.y))
    return np.where(labelled.weight_or_ones > 0, relative, 0)


def max_error(s: Scored) -> Floats:
    return s.largest(s.labelled.absolute_error)


def median_ae(s: Scored) -> Floats:
    return error_quantile(s, 0.5)


def error_quantile(s: Scored, share: float) -> Floats:
    """Midway between the first error that reaches this share of the weight and the first that passes it."""
    order, below = _weight_below(s, s.labelled.absolute_error)
    errors, reached = s.labelled.absolute_error[order], below + s.labelled.weight_or_ones[order]
    wanted = s.per_row(share * s.mass)
    slack = 1e-12 * s.per_row(s.mass)
    ends = [np.where(past, errors, np.inf) for past in (reached >= wanted - slack, reached > wanted + slack)]
    lower, upper = (np.minimum.reduceat(end, s.offsets[:-1]) for end in ends)
    return np.where(s.mass > 0, (lower + upper) / 2, np.nan)


def spearman(s: Scored) -> Floats:
    actual, predicted = (
        s.centred(_ranks(s, values)) for values in (s.labelled.y, s.labelled.predicted.values)
    )
    deviations = np.sqrt(s.mean(actual**2) * s.mean(predicted**2)) * s.varies(s.labelled.predicted.values)
    return np.where(s.varies(s.labelled.y), ratio(s.mean(actual * predicted), deviations), np.nan)


def _weight_below(s: Scored, values: Array) -> tuple[Ints, Floats]:
    """The order that sorts each part, and in that order the part's weight before each row."""
    order = np.lexsort((values, s.part))
    weight = s.labelled.weight_or_ones[order]
    before = np.cumsum(weight) - weight
    return order, before - s.per_row(before[s.offsets[:-1]])


def _ranks(s: Scored, values: Array) -> Floats:
    """Ranks within each part. Ties share their middle rank, and a row of weight 2 ranks as two rows would."""
    order, below = _weight_below(s, values)
    ordered = values[order]
    new = np.concatenate([[True], (ordered[1:] != ordered[:-1]) | (s.part[1:] != s.part[:-1])])
    ties = np.flatnonzero(new)
    middle = below[ties] + np.add.reduceat(s.labelled.weight_or_ones[order], ties) / 2
    ranks = np.empty(len(values))
    ranks[order] = middle[np.cumsum(new) - 1]
    return ranks
