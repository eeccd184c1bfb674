"""Categories in a model's new rows that its training rows did not have."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from foldwise.engine.arrays import Mask
from foldwise.engine.diagnostics.diagnostic import DiagnosticDict, listed, warning
from foldwise.tables.inference.new_rows import with_levels
from foldwise.tables.inference.texts import Texts
from foldwise.tables.table import Column, loose

Known = dict[str, set[str]]
"""By column, the categories that a pipeline was fitted on. Free text has none."""


def respelt(column: Column, known: Known) -> Column:
    """Renames each new category that differs from just one known one in letter case alone."""
    if column.levels is None or column.name not in known:
        return column
    texts, seen = column.levels.to_pylist(), known[column.name]
    if seen.issuperset(texts):
        return column
    counts = Counter(map(loose, seen))
    sole = {loose(text): text for text in seen if counts[loose(text)] == 1}
    return with_levels(column, (text if text in seen else sole.get(loose(text), text) for text in texts))


def unseen_categories(columns: list[Column], known: Known) -> Iterator[DiagnosticDict]:
    unseen = {each.name: _unseen_rows(each, known) for each in columns if each.name in known}
    if names := [name for name, rows in unseen.items() if rows.any()]:
        rows = np.any(list(unseen.values()), axis=0)
        yield warning(
            "unseen_category",
            f"Rows with a category in {listed(names)} that training never saw: {rows.sum():,} of "
            f"{len(rows):,}. The model knows nothing of it, so check its spelling, or train again.",
            names,
        )


def _unseen_rows(column: Column, known: Known) -> Mask:
    assert column.levels is not None
    by_level = np.array([text not in known[column.name] for text in column.levels.to_pylist()], dtype=bool)
    return Texts(column.levels, column.values).by_row(by_level, False)
