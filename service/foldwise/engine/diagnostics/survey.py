"""Everything that can be said of the data and the splits without fitting a model."""

from foldwise.engine.diagnostics import columns, leaks
from foldwise.engine.diagnostics.finding import Finding
from foldwise.engine.diagnostics.sample import TableSample
from foldwise.engine.diagnostics.setup import setup_findings
from foldwise.engine.study import Study


def data_findings(study: Study) -> list[Finding]:
    found, cast = list(setup_findings(study)), study.cast
    if not cast.features:
        return found
    # Features come first in the sample, and after them whatever else might name a group.
    others = [column for column in [*cast.unused, cast.roles.get("id")] if column is not None]
    classes = study.target.y if study.target and study.target.classes else None
    sample, n_features = TableSample.of(cast.features + others, cast.n_rows, classes), len(cast.features)
    found += columns.constant_features(sample, n_features)
    found += columns.duplicate_rows(study, sample, n_features)
    # Copies of a row agree in everything, and would pass for a leak or a group.
    sample = sample.without_copies()
    found += columns.id_like_features(sample, n_features)
    found += leaks.target_leak(sample, n_features, study.target) if study.target else []
    return found + list(leaks.possible_groups(study, sample, n_features))
