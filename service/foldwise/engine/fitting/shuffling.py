"""Test rows with one of the table's columns shuffled, appended to the data so that any path can predict them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.arrays import Array, Ints, Mask
from foldwise.engine.data.features import numeric_sources
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting import paths
from foldwise.engine.models.contract import Candidate, Outcome, Outputs
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.splits.value import Splits
from foldwise.tables.table import Column

# The most cells that one fit predicts. Test rows are sampled to keep within it, but never below the second number.
MOST_CELLS, FEWEST_ROWS = 1 << 24, 1000
# A smaller test set borrows its shuffled values from the whole table.
FEWEST_TO_SHUFFLE = 20


@dataclass(frozen=True, eq=False)
class Shuffling:
    n_repeats: int
    columns: list[str]
    sources: Ints
    """For each numeric feature and then each category, its position in `columns`."""
    sampled: Mask
    """For each row, whether importance is measured on it."""
    seed: int

    @staticmethod
    def of(features: list[Column], n_repeats: int, splits: Splits, seed: int) -> "Shuffling":
        position = {column.name: at for at, column in enumerate(features)}
        expanded = [*numeric_sources(features), *(each for each in features if each.type == "category")]
        n_rows = max(MOST_CELLS // (n_repeats * len(features) * len(expanded)), FEWEST_ROWS)
        sampled = np.random.default_rng(seed).random(splits.n_rows) < n_rows / splits.n_test.max()
        sampled[splits.rows[splits.offsets[:-1]]] = True  # No split may be left empty.
        return Shuffling(
            n_repeats, list(position), np.array([position[each.name] for each in expanded]), sampled, seed
        )

    def chunks(self, n_test: int) -> list[Ints]:
        """The columns, in as few lists as keep each fit within `MOST_CELLS`."""
        size = max(MOST_CELLS // (self.n_repeats * n_test * len(self.sources)), 1)
        return [
            np.arange(len(self.columns))[start : start + size] for start in range(0, len(self.columns), size)
        ]

    def predict(
        self, data: TrainingData, candidate: Candidate, splits: Splits, split: int, wanted: Outputs
    ) -> tuple[Outcome, Predictions | None]:
        """One split's own outcome, and its predictions of the shuffled rows unless a fit failed."""
        n_test, parts = int(splits.n_test[split]), []
        for more, one in self._tables(data, splits, split):
            [outcome] = paths.predict(more, [candidate], one, wanted)
            if outcome.test is None:
                return outcome, None
            parts.append(outcome.test.take(slice(n_test, None)))
        return replace(outcome, test=outcome.test and outcome.test.take(np.arange(n_test))), Predictions.join(
            parts
        )

    def _tables(
        self, data: TrainingData, splits: Splits, split: int
    ) -> Iterator[tuple[TrainingData, Splits]]:
        """Data and one split, which tests its own rows, and then for each column and repeat the shuffled ones."""
        train, test = splits.train(split), splits.test(split)
        rows, random = test[self.sampled[test]], np.random.default_rng([self.seed, split])
        donors = [
            random.permutation(rows)
            if len(rows) >= FEWEST_TO_SHUFFLE
            else random.integers(data.n_rows, size=len(rows))
            for _ in range(self.n_repeats)
        ]
        for columns in self.chunks(len(rows)):
            more = self._appended(data, np.tile(rows, self.n_repeats), np.concatenate(donors), columns)
            tested = np.concatenate([test, np.arange(data.n_rows, more.n_rows)])
            one = splits.take(np.array([split]))
            yield (
                more,
                Splits(more.n_rows, one.repeat, one.fold, tested, np.array([0, len(tested)]), _Given(train)),
            )

    def _appended(self, data: TrainingData, rows: Ints, donors: Ints, columns: Ints) -> TrainingData:
        def extended(values: Array, source: int) -> Array:
            copies = np.tile(values[rows], (len(columns), 1))
            copies[columns == source] = values[donors]
            return np.concatenate([values, copies.ravel()])

        features, n_numeric = data.features, len(data.features.numeric)
        every = tuple(map(extended, features.numeric + features.categories, self.sources.tolist()))
        # Only the features of the new rows are read, so the rest of each is its original's.
        rest = replace(data, features=replace(features, numeric=(), categories=()), layout=None)
        more = rest.take(np.concatenate([np.arange(data.n_rows), np.tile(rows, len(columns))]))
        features = replace(
            features, n_rows=more.n_rows, numeric=every[:n_numeric], categories=every[n_numeric:]
        )
        return replace(more, features=features, layout=data.layout)


@dataclass(frozen=True, eq=False)
class _Given:
    rows: Ints

    def train(self, repeat: int, fold: int, test: Ints) -> Ints:
        return self.rows
