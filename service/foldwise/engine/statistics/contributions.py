"""An estimate's error as a sum of terms, one for each prediction, and the variance that follows from them."""

from dataclasses import dataclass

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.metrics.labels import ratio
from foldwise.engine.metrics.scored import Scored
from foldwise.engine.statistics.views import Views


@dataclass(frozen=True, eq=False)
class Contributions:
    predictions: Floats
    rows: Floats
    """Summed over each row's repeats."""
    clusters: Floats | None
    """Summed over each cluster, and scaled to what leaving the cluster out would change."""
    copies: float

    @staticmethod
    def of(terms: Floats, views: Views) -> "Contributions":
        design, clusters = views.design, None
        if design.clusters is not None:
            clusters = ratio(np.bincount(design.clusters, terms), 1 - views.cluster_shares)
        rows = terms if design.copies == 1 else np.bincount(design.rows, terms).astype(np.float64)
        return Contributions(terms, rows, clusters, design.copies)

    def minus(self, other: "Contributions", scale: float = 1) -> "Contributions":
        """Those of this estimate less `scale` times another on the same rows."""
        terms = self.predictions - scale * other.predictions
        rows = terms if self.copies == 1 else self.rows - scale * other.rows
        clusters = None
        if self.clusters is not None and other.clusters is not None:
            clusters = self.clusters - scale * other.clusters
        return Contributions(terms, rows, clusters, self.copies)

    @property
    def row_variance(self) -> float:
        """The variance if rows are independent.

        Repeats average away the luck of the folds, but not that of the training rows, so half of their gain counts.
        """
        return float(self.rows @ self.rows + self.copies * (self.predictions @ self.predictions)) / 2

    @property
    def design_effect(self) -> float:
        """How many times larger the variance is because the rows of a cluster err together."""
        if self.clusters is None or not (of_rows := float(self.rows @ self.rows)) > 0:
            return 1.0
        return max(float(self.clusters @ self.clusters) / of_rows, 1.0)


def mean_terms(influence: Floats, parts: Scored) -> Floats:
    """The terms of a mean over parts, each of which weighs its own rows. An undefined influence counts as 0."""
    weighted = influence if parts.labelled.weight is None else influence * parts.labelled.weight
    terms: Floats = weighted / parts.per_row(parts.mass * parts.n_parts)
    terms[np.isnan(terms)] = 0
    return terms


def fold_terms(influence: Floats, folds: Scored, scores: Floats) -> Floats:
    """The terms of the mean of the defined `scores`, from each row's influence within its own fold.

    Those add up to 0 in every fold, so the fold's own distance from the mean is shared among its rows. A class's
    part in it falls with its size, as its part in the variance does.
    """
    labelled, defined = folds.labelled, ~np.isnan(scores)
    share = np.ones(len(influence))
    if labelled.n_classes:
        share = ratio(share, (folds.actual / folds.mass[:, None])[folds.part, labelled.y] ** 2)
    distance = (scores - scores[defined].mean()) / folds.mean(share)
    return mean_terms(influence + share * folds.per_row(distance), folds) / float(defined.mean())
