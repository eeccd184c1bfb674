"""An estimate's error as a sum of terms, one for each prediction, and the variance that follows from them."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.metrics.influence import Influence
from foldwise.engine.metrics.labels import ratio
from foldwise.engine.metrics.scored import Scored
from foldwise.engine.statistics.views import Views

LARGEST_SHARE = 0.75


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
        design = views.design
        rows = terms if design.copies == 1 else np.bincount(design.rows, terms).astype(np.float64)
        return Contributions(terms, rows, _cluster_sums(terms, views), design.copies)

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


def pooled_contributions(influence: Influence, views: Views, parts: Scored) -> Contributions:
    """Those of a mean over `parts`, from each row's influence within its repeat."""
    return Contributions.of(_mean_terms(influence(views.by_repeat), parts), views)


def fold_contributions(influence: Influence, views: Views, scores: Floats) -> Contributions:
    """Those of the mean of the defined `scores`, from each row's influence within its own fold."""
    folds, within = views.by_fold, influence(views.by_fold)
    distances, defined = _fold_distances(folds, scores), float(np.mean(~np.isnan(scores)))
    found = Contributions.of(_mean_terms(within + distances, folds) / defined, views)
    if views.design.groups is None:
        return found
    # A group that fills much of its fold is mostly compared with itself, which hides how far it moves the score.
    share = views.design.group_totals(folds.labelled.weight_or_ones) / folds.per_row(folds.mass)
    left_out = _mean_terms(within / (1 - np.minimum(share, LARGEST_SHARE)) + distances, folds) / defined
    return replace(found, clusters=_cluster_sums(left_out, views))


def _fold_distances(folds: Scored, scores: Floats) -> Floats:
    """Each fold's distance from the mean score, shared among its rows, since their influences add up to 0.

    A class's part in it falls with its size, as its part in the variance does.
    """
    share = np.ones(len(folds.part))
    if folds.labelled.n_classes:
        share = ratio(share, (folds.actual / folds.mass[:, None])[folds.part, folds.labelled.y] ** 2)
    distances: Floats = share * folds.per_row((scores - np.nanmean(scores)) / folds.mean(share))
    return distances


def _mean_terms(influence: Floats, parts: Scored) -> Floats:
    """Each part weighs its own rows, and the parts count equally. An undefined influence counts as 0."""
    weighted = influence if parts.labelled.weight is None else influence * parts.labelled.weight
    terms: Floats = weighted / parts.per_row(parts.mass * parts.n_parts)
    terms[np.isnan(terms)] = 0
    return terms


def _cluster_sums(terms: Floats, views: Views) -> Floats | None:
    clusters = views.design.clusters
    return None if clusters is None else ratio(np.bincount(clusters, terms), 1 - views.cluster_shares)
