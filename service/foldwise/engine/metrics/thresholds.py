"""A metric of two classes at many thresholds, from one sort of the probabilities."""

from dataclasses import replace

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.metrics.catalogue import Metric
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.models.predictions import Predictions


def scores_by_threshold(metric: Metric, labelled: LabelledPredictions, thresholds: Floats) -> Floats:
    """Scores each ascending threshold's confusion matrix, as four rows that are weighted by its cells."""
    positive, count = labelled.positive, len(thresholds)
    assert positive is not None
    reached = np.searchsorted(thresholds, labelled.scores[:, positive], side="right")
    mass = np.bincount(2 * reached + labelled.y, labelled.weight_or_ones, 2 * count + 2).reshape(-1, 2)
    below, above = mass.cumsum(axis=0)[:-1], mass[::-1].cumsum(axis=0)[-2::-1]
    called = Predictions(np.tile([1 - positive, 1 - positive, positive, positive], count))
    cells = replace(
        labelled, y=np.tile([0, 1], 2 * count), predicted=called, weight=np.hstack([below, above]).ravel()
    )
    return metric.score(Scored(cells, 4 * np.arange(count + 1)))
