"""Which neighbour searches are shared, and the second look at rows that a first one leaves open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from foldwise.engine.arrays import Floats, Ints, Mask
from foldwise.engine.seam import Predictions
from foldwise.engine.shared.basis import Basis
from foldwise.engine.shared.designs import Designs
from foldwise.engine.shared.fitting import fit_designs
from foldwise.engine.shared.neighbors.ranking import Nearest, rank
from foldwise.engine.shared.neighbors.search import search
from foldwise.engine.shared.path import Answer, Batch, BatchedPath, Predictor, Shape
from foldwise.engine.shared.sets import RowSets, TrainingSets

# Shortlists are kept in order by insertion, which suits only short ones.
MAX_NEIGHBORS = 100
# How many rows past the last neighbour are kept, to see the far side of a tie.
SPARE = 8
# Where ties are common they show in this many rows, before a long search is wasted.
TRIAL_ROWS = 128
# When a common shortlist would hold this many rows for each neighbour, searching fold by fold is faster.
MAX_DEPTH_RATIO = 4
# The share of distinct rows in a bootstrap sample.
DRAWN_SHARE = 0.63
# Squares of larger values could overflow.
LARGEST_VALUE = 1e50


class Neighbors(BatchedPath):
    method = "shared_neighbors"
    rehearsal: ClassVar[dict[str, Any]] = {"n_neighbors": 3, "weights": "uniform"}
    rehearsed_classes = (2,)

    def accepts(self, params: dict[str, Any], shape: Shape) -> bool:
        euclidean = params["metric"] == "euclidean" or (params["metric"], params["p"]) == ("minkowski", 2)
        return bool(euclidean and params["n_neighbors"] <= MAX_NEIGHBORS)

    def cells(self, shape: Shape) -> int:
        return 8 * shape.width

    def outputs(self, shape: Shape, params: Sequence[dict[str, Any]]) -> int:
        return max(super().outputs(shape, params), max(int(each["n_neighbors"]) for each in params) + SPARE)

    def costs(self, shape: Shape) -> tuple[float, float]:
        # A task searches for each row that it tests just once, however many of its splits test that row.
        searched = shape.n_rows * (0.2 + shape.width / 50) + 2000
        return shape.n_rows * searched / 2.1, (shape.n_rows - shape.n_train) * 500.0

    def warm(self) -> None:
        super().warm()
        search(np.eye(3), np.arange(3), np.arange(3), 2, np.float64)

    def fit(self, batch: Batch) -> Predictor | None:
        basis = Basis(batch.problem.features, batch.training)
        designs = fit_designs(basis, batch.training, batch.options)
        if not designs.sure.any() or basis.whole.largest().max() > LARGEST_VALUE:
            return None
        return _Folds(batch, basis, designs).answers


@dataclass(frozen=True, eq=False)
class _Folds:
    batch: Batch
    basis: Basis
    designs: Designs

    def answers(self, sets: RowSets) -> list[Answer]:
        if self._ties_abound(sets):
            return []
        nearest = self._search_once(sets) or self._search_each(sets)
        settled = np.logical_and.reduce([nearest.settled(k) for k in self._ks])
        for split in np.flatnonzero(~sets.all(settled) & self.designs.sure).tolist():
            entries = sets.offsets[split] + np.flatnonzero(
                ~settled[sets.offsets[split] : sets.offsets[split + 1]]
            )
            for old, new in zip(
                nearest, self._search_split(split, sets.rows[entries], careful=True), strict=True
            ):
                old[entries] = new
        return [Answer(votes, sets.all(sure) & self.designs.sure) for votes, sure in self._votes(nearest)]

    @cached_property
    def _ks(self) -> list[int]:
        return sorted({params["n_neighbors"] for params in self.batch.params})

    @cached_property
    def _y(self) -> Floats:
        return self.batch.problem.y.astype(np.float64)

    def _votes(self, nearest: Nearest) -> Iterator[tuple[Predictions, Mask]]:
        for params in self.batch.params:
            yield nearest.vote(
                params["n_neighbors"], params["weights"] == "distance", self.batch.problem.n_classes
            )

    def _ties_abound(self, sets: RowSets) -> bool:
        split = int(self.designs.sure.argmax())
        if sets.sizes[split] < 8 * TRIAL_ROWS:
            return False
        trial = self._search_split(split, sets[split][:: sets.sizes[split] // TRIAL_ROWS], careful=True)
        return not any(sure.all() for _, sure in self._votes(trial))

    def _search_once(self, sets: RowSets) -> Nearest | None:
        """One search of the whole table, for folds that differ in nothing but the scale of each column."""
        training, numeric = self.batch.training, self.basis.width == 1 + self.basis.n_numeric
        if not numeric or len(sets) == 1 or not self.designs.sure.all():
            return None
        usual = np.median(self.designs.scale, axis=0)
        stretch = (usual / self.designs.scale)[:, 1:] ** 2
        depth = _depth(self._ks[-1], training, stretch)
        if depth is None:
            return None
        points, asked = (
            self.basis.whole.dense[:, 1:] / usual[1:],
            np.bincount(sets.rows, minlength=sets.n_rows) > 0,
        )
        shortlists = search(points, np.flatnonzero(asked), np.arange(sets.n_rows), depth, np.float32)
        places = (asked.cumsum() - 1)[sets.rows]
        distances, targets = rank(
            points, stretch, self._y, training, sets, places, shortlists, self._ks[-1] + SPARE
        )
        # The points are not centred on each fold's mean, so that mean's own length is allowed for.
        lengths = np.sqrt(np.einsum("ij,ij->i", points, points)[sets.rows] * stretch.max(axis=1)[sets.owners])
        lengths += np.linalg.norm(self.designs.mean / self.designs.scale, axis=1)[sets.owners]
        return Nearest(distances, targets, self._noise(lengths, distances, sets.owners))

    def _search_each(self, sets: RowSets) -> Nearest:
        distances, targets = np.zeros((2, len(sets.rows), self._ks[-1] + SPARE))
        nearest = Nearest(distances, targets, np.zeros(len(sets.rows)))
        for split in np.flatnonzero(self.designs.sure).tolist():
            for whole, part in zip(
                nearest, self._search_split(split, sets[split], careful=False), strict=True
            ):
                whole[sets.offsets[split] : sets.offsets[split + 1]] = part
        return nearest

    def _search_split(self, split: int, rows: Ints, careful: bool) -> Nearest:
        points, training = self.designs.matrix(split, self.basis.whole), self.batch.training.only(split)
        among, length = np.flatnonzero(training.weights(None)[0]), self._ks[-1] + SPARE
        depth, precision = (length, np.float64) if careful else (self._ks[-1] + 2, np.float32)
        shortlists = search(points, rows, among, depth, precision)
        asked, stretch = RowSets.of(len(points), [rows]), np.ones((1, points.shape[1]))
        distances, targets = rank(
            points, stretch, self._y, training, asked, np.arange(len(rows)), shortlists, length
        )
        lengths = np.linalg.norm(points[rows], axis=1)
        return Nearest(distances, targets, self._noise(lengths, distances, np.array([split])))

    def _noise(self, lengths: Floats, distances: Floats, splits: Ints) -> Floats:
        """The library expands `|x - y|^2`, so it errs in proportion to the rows' squared lengths.

        `lengths` are from the training mean, which preprocessing takes to 0 only under standard scaling.
        """
        offset, width = self._offsets[splits], self.designs.width
        origin = offset if self.batch.options.scale == "none" else np.sqrt(width)
        reach = np.sqrt(np.maximum(distances[:, self._ks[-1] - 1], 0.0))
        expansion = (np.sqrt(width) + 2) * (2 * (lengths + origin) + reach) ** 2
        return np.asarray(np.finfo(float).eps * (expansion + 4 * offset * reach))

    @cached_property
    def _offsets(self) -> Floats:
        return np.asarray(
            np.linalg.norm((self.designs.mean + self.designs.centre) / self.designs.scale, axis=1)
        )


def _depth(k: int, training: TrainingSets, stretch: Floats) -> int | None:
    """How long a common shortlist must be for nearly every row to find its neighbours in every fold."""
    share = training.sizes.min() / training.listed.n_rows * (1.0 if training.inverted.all() else DRAWN_SHARE)
    # A fold's distance is at least its least stretch times the common one. The number of rows within
    # that margin grows with the number of dimensions.
    crowding = np.median(stretch.mean(axis=1) / stretch.min(axis=1)) ** (min(stretch.shape[1], 30) / 2)
    if not crowding / share < MAX_DEPTH_RATIO:
        return None
    needed = (k + 1) * crowding
    return int((needed + 4 * np.sqrt(needed * (1 - share / crowding))) / share) + 2
