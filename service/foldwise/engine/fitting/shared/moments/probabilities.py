"""From class scores with a known error to probabilities and labels that can be vouched for."""

import numpy as np

from foldwise.engine.arrays import Floats, Mask
from foldwise.engine.fitting.shared.moments.path import Answer
from foldwise.engine.fitting.shared.moments.sets import RowSets
from foldwise.engine.models.predictions import Predictions

# The relative error of a sum of well-scaled terms.
ROUNDING = 1e-15
# An error in a difference of scores is the relative error of the probabilities.
SCORE_TOLERANCE = 5e-7
# A class this far behind has a probability below the rounding of 1.
OUT_OF_REACH = 37.0


def answer_from_scores(scores: Floats, error: Floats | float, sure: Mask, sets: RowSets) -> Answer:
    """`scores` are log probabilities up to a constant, by class and entry. They are overwritten."""
    labels = scores.argmax(axis=0)
    best = labels, np.arange(len(labels))
    scores -= scores[best]
    doubt = error + (error[best] if isinstance(error, np.ndarray) else error)
    settled = scores + doubt < np.where(doubt < SCORE_TOLERANCE, 0.0, -OUT_OF_REACH)
    settled[best] = scores[best] == 0
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return Answer(Predictions(labels, scores.T.copy()), sure & sets.all(settled))
