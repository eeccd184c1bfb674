import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from foldwise.engine.data.text import count_words, is_free_text
from foldwise.tables.table import Column


def category(texts):
    levels, codes = np.unique(np.array(texts, dtype=object), return_inverse=True)
    return Column("c", "category", codes.astype(np.int32), pa.array(levels.tolist()))


@given(st.lists(st.text("aBΣİ9_é'.- \t\n\u00a0\u3000語", min_size=1, max_size=30), min_size=1, max_size=8))
def test_words_are_counted_as_scikit_learn_counts_them(texts):
    column = category([*texts, "one word"])
    expected = CountVectorizer().fit_transform([*column.levels.to_pylist(), ""])
    assert np.array_equal(count_words(column).by_code.toarray(), expected.toarray())


@pytest.mark.parametrize(
    ("pattern", "n_texts", "expected"),
    [
        ("call me at {} tonight", 1000, True),
        ("the parcel for order {} came late and was damaged", 100, True),
        ("Neither agree nor disagree {}", 5, False),
        ("Department of Area {}", 50, False),
        ("Firstname Lastname{}", 1000, False),
        ("AB-{}-XY", 1000, False),
        ("+44 20 7946 {}", 1000, False),
    ],
)
def test_free_text_is_told_from_labels_and_codes(pattern, n_texts, expected):
    assert is_free_text(category([pattern.format(at % n_texts) for at in range(1000)])) is expected
