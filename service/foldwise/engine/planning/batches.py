"""Cuts a model's splits into batches, each of which is one worker's task."""

from math import ceil

from foldwise.engine.fitting import paths
from foldwise.engine.fitting.prepared import prepare
from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.planning.plan import Plan

MOST_BATCHES = 256
# On tables this small, most fits cost about as much as handing out a task does.
SMALL_CELLS = 20_000
SMALL_FITS_TOGETHER = 5


def batches_of(plan: Plan, model: PlannedModel) -> list[range]:
    """Cuts the splits by the plan alone, since a shared path's rounding may depend on its batch."""
    if not model.candidates:
        return []
    splits = range(len(plan.resampling.splits))
    size = max(_batch_size(plan, model), ceil(len(splits) / MOST_BATCHES))
    return [splits[start : start + size] for start in splits[::size]]


def _batch_size(plan: Plan, model: PlannedModel) -> int:
    if plan.fits_apart(model):
        return 1
    data, candidate = prepare(plan.data, model.candidates[0])
    splits, features = plan.resampling.splits, data.features
    if path := paths.shared_path(data, candidate, splits, plan.wanted):
        return path.batch_size(data, candidate, splits)
    small = features.n_rows * (len(features.numeric) + len(features.categories)) <= SMALL_CELLS
    # A column of text is many columns to the model.
    small &= isinstance(candidate.steps["encode"], str)
    quick = small and not MODEL_TYPES[candidate.type].tree and candidate.type != "mlp"
    return min(SMALL_FITS_TOGETHER, ceil(len(splits) / 2)) if quick else 1
