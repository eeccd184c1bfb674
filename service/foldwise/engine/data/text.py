"""Free text: which columns hold it, and each cell's words, counted once for all folds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from foldwise.engine.arrays import offsets_of
from foldwise.tables.table import Column

SAMPLED_TEXTS = 200
FEWEST_TEXTS = 20
# Short phrases are text if they seldom repeat. Sentences are, once one-hot columns could not hold them all.
PHRASE_WORDS, PHRASE_DISTINCT = 3, 0.2
SENTENCE_WORDS, SENTENCE_TEXTS = 6, 64


def is_free_text(column: Column) -> bool:
    if column.levels is None or (n_texts := len(column.levels)) < FEWEST_TEXTS:
        return False
    sample = column.levels.take(np.arange(0, n_texts, n_texts // SAMPLED_TEXTS + 1))
    n_words = np.mean(pc.count_substring_regex(sample, r"\S*\pL\S*").to_numpy())
    varied = n_texts >= PHRASE_DISTINCT * np.count_nonzero(column.values >= 0)
    return bool(
        (n_words >= PHRASE_WORDS and varied) or (n_words >= SENTENCE_WORDS and n_texts > SENTENCE_TEXTS)
    )


@dataclass(frozen=True, eq=False)
class WordCounts:
    name: str
    by_code: Any = field(repr=False)
    """A sparse row for each of the column's texts, and an empty last one for the code -1. Words are in order."""


def count_words(column: Column) -> WordCounts:
    """Counts as `CountVectorizer` does. No word spans a space, so it need only read each distinct piece once."""
    assert column.levels is not None
    split = pc.ascii_split_whitespace(column.levels)
    pieces = pc.dictionary_encode(split.flatten())
    offsets = offsets_of(np.append(pc.list_value_length(split).to_numpy(), 0))
    shape = len(offsets) - 1, len(pieces.dictionary)
    of_texts = sparse.csr_matrix((np.ones(offsets[-1]), pieces.indices.to_numpy(), offsets), shape)
    try:
        of_pieces = CountVectorizer().fit_transform(pieces.dictionary.to_pylist())
    except ValueError:  # There is no word at all.
        of_pieces = sparse.csr_matrix((shape[1], 0))
    return WordCounts(column.name, (of_texts @ of_pieces).sorted_indices())
