"""The steps of an evaluation, and of a splits request, as workers run them."""

import json
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from foldwise.engine.data.training_data import MANY_COLUMNS
from foldwise.engine.diagnostics.data_checks import check_data
from foldwise.engine.diagnostics.fits import check_fits
from foldwise.engine.fitting.reference import describe_failure
from foldwise.engine.planning.batches import Batch, make_batches, run_batch
from foldwise.engine.planning.plan import Plan, make_plan
from foldwise.engine.refit.predict import make_card
from foldwise.engine.refit.train import FinalModel, fit_final
from foldwise.engine.resampling.describe import describe_folds
from foldwise.engine.resampling.resampling import Resampling, make_resampling
from foldwise.engine.results.arrow_file import hold_out
from foldwise.engine.results.predictions import gather_runs
from foldwise.engine.results.summary import describe_models, score_models
from foldwise.errors import FoldwiseError, InvalidRequestError, check_limit, quoted
from foldwise.runtime.pool.payload import Payload, pack
from foldwise.runtime.pool.worker import report
from foldwise.runtime.workspace import Workspace, to_json
from foldwise.schemas.problem import validated
from foldwise.schemas.requests import EvaluationRequest, SplitsRequest
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob
from foldwise.storage.evaluations import PREDICTIONS, RESULT, card_part, pipeline_part
from foldwise.tables.readers.json.inline import parse_json, split_body
from foldwise.tables.table import Table

# Past this many cells, even the steps around the fits take a noticeable time.
HEAVY_CELLS = 2_000_000
FEW_CELLS = 20_000


@dataclass(frozen=True)
class Prepared:
    plan: Payload
    surveyed: Payload | None
    """Unless that is worth a task of its own."""
    batches: list[Batch]
    refits: list[int]
    timeout_seconds: float
    retention: str
    heavy: bool


@dataclass(frozen=True)
class Finished:
    parts: dict[str, Blob]
    error: FoldwiseError | None


def resampling_of(space: Workspace, body: Blob) -> Resampling:
    document, inline = split_body(blobs.read(body), space.limits)
    request = validated(SplitsRequest, document)
    if request.data:
        return make_resampling(space.table(request.data, inline)[0], request, space.limits)
    assert request.n_samples is not None
    check_limit("`n_samples` is", request.n_samples, space.limits.max_rows, "max_rows")
    return make_resampling(Table((), request.n_samples), request, space.limits)


def answer_splits(space: Workspace, body: Blob) -> Blob:
    resampling = resampling_of(space, body)
    return space.json(
        _about(resampling) | {"splits": describe_folds(resampling), "diagnostics": check_data(resampling)}
    )


def digest(space: Workspace, body: Blob) -> str:
    """Equal for bodies that differ only in spacing, or in the order of fields other than a row's columns."""
    document = parse_json(blobs.read(body), space.limits)
    data = document.get("data") if isinstance(document, dict) else None
    rows = data.pop("rows", None) if isinstance(data, dict) else None
    return sha256(json.dumps([json.dumps(document, sort_keys=True), rows]).encode()).hexdigest()


def prepare(space: Workspace, body: Blob, durable: bool) -> Prepared:
    document, inline = split_body(blobs.read(body), space.limits)
    request = validated(EvaluationRequest, document)
    table, mapped = space.table(request.data, inline, keep=durable)
    plan = make_plan(table, request, space.limits)
    refits = [at for at, entrant in enumerate(plan.models) if request.refit and entrant.candidates]
    heavy = table.n_rows * len(table.columns) + len(plan.resampling.splits.rows) > HEAVY_CELLS
    surveyed = None
    if (
        len(table.columns) > MANY_COLUMNS
        or len(table.columns) * table.n_rows + len(plan.resampling.splits) * 10 < FEW_CELLS
    ):
        # Handing these columns to another worker would cost as much as looking at them here.
        surveyed = _survey(plan.resampling, space.folder)
        plan = plan if refits else plan.without_columns()
    payload = pack(plan, space.folder, mapped)
    return Prepared(
        payload, surveyed, make_batches(plan), refits, request.timeout_seconds, plan.spec["retention"], heavy
    )


def survey(payload: Payload) -> Payload:
    """All that needs no fit, so that it can run beside them."""
    return _survey(payload.open().resampling, payload.folder)


def _survey(resampling: Resampling, folder: Path | None) -> Payload:
    folds = np.frombuffer(to_json(describe_folds(resampling)), dtype=np.uint8)
    return pack((folds, check_data(resampling)), folder)


def fit(batch: Batch, payload: Payload) -> Payload:
    return pack(run_batch(payload.open(), batch, report), payload.folder)


def refit(entrant: int, payload: Payload) -> Payload:
    """The final model with its pipeline as a skops file, or else why there is none."""
    import skops.io  # Its import takes most of a second, and few evaluations need it.

    plan: Plan = payload.open()
    try:
        final = fit_final(plan, plan.models[entrant])
    except MemoryError:
        raise
    except Exception as failure:
        return pack((entrant, describe_failure(failure)), payload.folder)
    saved = np.frombuffer(skops.io.dumps(final.pipeline), dtype=np.uint8)
    return pack(
        (entrant, FinalModel(saved, final.input_columns, final.predicts_labels, final.best_params)),
        payload.folder,
    )


def finish(payload: Payload, surveyed: Payload, fitted: list[Payload], refitted: list[Payload]) -> Finished:
    plan: Plan = payload.open()
    folds, findings = surveyed.open()
    runs = gather_runs(plan, [each.open() for each in fitted])
    if all(len(run.errors) == len(plan.resampling.splits) for run in runs):
        reasons = " ".join(f"Model {quoted(run.name)}: {run.errors[0]}" for run in runs[:3])
        return Finished({}, InvalidRequestError(f"Every fit failed. {reasons}", code="all_fits_failed"))
    judged = score_models(plan, runs)
    described = describe_models(plan, judged)
    findings += check_fits(plan, judged, described)
    produced: dict[str, Any] = {}
    for entrant, final in (each.open() for each in refitted):
        produced |= _final_parts(plan, entrant, final, described["models"][entrant])
    result = (
        _about(plan.resampling) | {"spec": plan.spec, "splits": orjson.Fragment(folds.tobytes())} | described
    )
    produced[RESULT] = to_json(result | {"diagnostics": findings, "versions": _versions(plan)})
    if plan.spec["retention"] != "none":
        produced[PREDICTIONS] = _arrow_file(hold_out(plan, runs).table)
    parts = {name: blobs.make_blob([content], payload.folder) for name, content in produced.items()}
    if plan.spec["retention"] != "none":
        blobs.sync(*(blob for blob in parts.values() if not isinstance(blob, bytes)))
    return Finished(parts, _failed_check(plan, findings))


def _about(resampling: Resampling) -> dict[str, Any]:
    return {
        "spec": resampling.spec,
        "n_rows": resampling.columns.n_rows,
        "classes": resampling.target and (resampling.target.classes or None),
    }


def _final_parts(plan: Plan, entrant: int, final: FinalModel | str, model: dict[str, Any]) -> dict[str, Any]:
    """Also adds to the model's entry in the result."""
    if isinstance(final, str):
        model["refit_error"] = final
        return {}
    predicts = "numbers" if not plan.target.classes else "labels" if final.predicts_labels else "positions"
    model |= {
        "input_columns": final.input_columns,
        "export_predicts": predicts,
        "best_params": final.best_params,
    }
    card = make_card(plan, plan.models[entrant].spec["type"], final, model["metrics"])
    return {
        pipeline_part(model["name"]): final.pipeline,
        card_part(model["name"]): card.model_dump_json().encode(),
    }


def _arrow_file(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _failed_check(plan: Plan, findings: list[dict[str, Any]]) -> FoldwiseError | None:
    for finding in findings:
        if finding["code"] in plan.spec["fail_on"]:
            detail = f"`fail_on` names `{finding['code']}`, which was found. Read the evaluation for its diagnostics."
            return InvalidRequestError(detail, code="diagnostic_failed")
    return None


def _versions(plan: Plan) -> dict[str, str]:
    boosting = {"lightgbm", "xgboost"} & {entrant.spec["type"] for entrant in plan.models}
    return {
        name: _version(name) for name in ["foldwise", "scikit-learn", "numpy", "scipy", *sorted(boosting)]
    }


@cache
def _version(name: str) -> str:
    return str(import_module({"scikit-learn": "sklearn"}.get(name, name)).__version__)
