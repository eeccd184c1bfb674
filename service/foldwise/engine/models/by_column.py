"""Transformers that give a matrix's columns different treatments."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from sklearn.compose import ColumnTransformer

Part = tuple[Any, int | list[int]]
"""A transformer with its columns' positions. A lone position gives it a vector, as a text vectoriser wants."""


def runs_of(settings: Sequence[Any]) -> list[tuple[Any, list[int]]]:
    """Each setting, with the positions of the neighbouring columns that share it."""
    return [(setting, list(run)) for setting, run in groupby(range(len(settings)), settings.__getitem__)]


def by_parts(parts: list[Part], sparse: bool = False) -> ColumnTransformer:
    named = [(f"part_{at}", transformer, columns) for at, (transformer, columns) in enumerate(parts)]
    return ColumnTransformer(named, sparse_threshold=float(sparse))


def by_column(settings: Sequence[Any], make: Callable[[Any], Any]) -> ColumnTransformer:
    """Treats each column by its own setting, and keeps their order. The setting None leaves a column as it is."""
    return by_parts(
        [(make(setting) if setting else "passthrough", run) for setting, run in runs_of(settings)]
    )
