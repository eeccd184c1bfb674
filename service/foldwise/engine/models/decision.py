"""What a request says about a model's threshold and calibration."""

from dataclasses import dataclass, replace
from typing import Literal

from foldwise.engine.models.contract import Outputs


@dataclass(frozen=True)
class Decision:
    threshold: float | Literal["tune"] | None = None
    calibrate: str | None = None
    has_margins: bool = False
    """Whether the estimator has a decision function, which scikit-learn calibrates in place of probabilities."""
    n_folds: int = 5

    @property
    def learnt(self) -> bool:
        """Whether each training set needs inner folds to settle it."""
        return self.threshold == "tune" or self.calibrate is not None

    @property
    def fixed_threshold(self) -> float | None:
        return None if self.threshold == "tune" else self.threshold

    def outputs(self, wanted: Outputs) -> Outputs:
        return (
            replace(wanted, margins=True, only_margins=True)
            if self.calibrate and self.has_margins
            else wanted
        )
