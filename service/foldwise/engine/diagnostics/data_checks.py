"""Everything that can be said of the data and the splits without fitting a model."""

from foldwise.engine.diagnostics import leaks
from foldwise.engine.diagnostics.columns import constant_features, duplicate_rows, id_like_features
from foldwise.engine.diagnostics.diagnostic import Diagnostic
from foldwise.engine.diagnostics.sample import TableSample
from foldwise.engine.diagnostics.setup import check_setup
from foldwise.engine.resampling.resampling import Resampling


def check_data(resampling: Resampling) -> list[Diagnostic]:
    found, columns = list(check_setup(resampling)), resampling.columns
    if not columns.features:
        return found
    # Features come first in the sample, and after them whatever else might name a group.
    others = [column for column in [*columns.unused, columns.roles.get("id")] if column is not None]
    classes = resampling.target.y if resampling.target and resampling.target.classes else None
    sample, n_features = (
        TableSample.of(columns.features + others, columns.n_rows, classes),
        len(columns.features),
    )
    found += constant_features(sample, n_features)
    found += duplicate_rows(resampling, sample, n_features)
    # Copies of a row agree in everything, and would pass for a leak or a group.
    sample = sample.without_copies()
    found += id_like_features(sample, n_features)
    found += leaks.target_leak(sample, n_features, resampling.target) if resampling.target else []
    return found + list(leaks.possible_groups(resampling, sample, n_features))
