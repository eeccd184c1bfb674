"""Calibration by scikit-learn's `CalibratedClassifierCV`, from held-out scores that are already made."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.models.predictions import LOWEST_MARGIN, Predictions, predict_with


class _GivenScores(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for a model: its input is that model's score for each class."""

    def fit(self, scores: Floats, y: Array, sample_weight: Floats | None = None) -> Self:
        self.classes_ = np.unique(y)
        return self

    def predict(self, scores: Floats) -> Array:
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    def decision_function(self, scores: Floats) -> Floats:
        return scores[:, 1] if len(self.classes_) == 2 else scores


@dataclass(frozen=True, eq=False)
class Calibration:
    calibrator: Any
    seen: Ints
    """The classes that it was fitted on. Others get probability 0."""

    @staticmethod
    def fit(method: str, scores: Floats, y: Ints, weight: Floats | None) -> "Calibration":
        seen, every = np.unique(y), np.arange(len(y))
        if len(seen) < 2:
            raise ValueError("The inner folds test only one class, so there is nothing to calibrate on.")
        given = _usable(scores[:, seen])
        stand_in = FrozenEstimator(_GivenScores().fit(given, y))
        calibrator = CalibratedClassifierCV(stand_in, method=method, cv=[(every, every)], ensemble=True)
        return Calibration(calibrator.fit(given, y, sample_weight=weight).set_params(cv=None), seen)

    def apply(self, predicted: Predictions) -> Predictions:
        assert predicted.scores is not None
        given = _usable(predicted.scores[:, self.seen])
        return predict_with(self.calibrator, given, self.seen, predicted.scores.shape[1], margins=False)

    def around(self, pipeline: Any) -> Any:
        """The calibrator with a fitted pipeline in the stand-in's place, so that it holds library classes alone."""
        if len(self.seen) < len(pipeline.classes_):
            raise ValueError("The inner folds do not test every class, so one cannot be calibrated.")
        [fitted] = self.calibrator.calibrated_classifiers_
        fitted.estimator = self.calibrator.estimator = FrozenEstimator(pipeline)
        fitted.classes = self.calibrator.classes_ = pipeline.classes_
        return self.calibrator


def _usable(scores: Floats) -> Floats:
    """A class that a fold did not train on has no margin, and gets the lowest real one."""
    return scores.clip(min=scores[scores > LOWEST_MARGIN].min(initial=0))
