"""Estimates from bare arrays, with no plan behind them."""

import numpy as np

from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.statistics.design import Design
from foldwise.engine.statistics.estimates import Estimate
from foldwise.engine.statistics.views import Views


def estimate_of(name, y, predicted, n_folds=5, **more):
    """The rows are tested in order, in equal folds. Classes are 0 and 1."""
    offsets = np.linspace(0, len(y), n_folds + 1).astype(int)
    design = Design(np.arange(len(y)), offsets, np.zeros(n_folds, int), len(y) - np.diff(offsets), **more)
    n_classes, positive = (0, None) if METRICS[name].needs == "numbers" else (2, 1)
    labelled = LabelledPredictions(y, Predictions(predicted), None, n_classes, positive)
    return Estimate(name, Views(labelled, design))
