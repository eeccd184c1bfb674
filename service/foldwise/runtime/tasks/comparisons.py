"""Compares stored evaluations, in a worker."""

from dataclasses import dataclass

from foldwise.engine.history.comparison import compare
from foldwise.engine.history.matching import PastEvaluation
from foldwise.engine.results.arrow_file import HeldOut
from foldwise.reports.evidence import read_result
from foldwise.runtime.workspace import Workspace
from foldwise.schemas.history import ComparisonRequest
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob


@dataclass(frozen=True)
class Compared:
    id: str
    data_digest: str | None
    result: Blob
    predictions: Blob

    def open(self) -> PastEvaluation:
        result, held_out = (
            read_result(blobs.view(self.result)),
            HeldOut.from_file(blobs.view(self.predictions)),
        )
        return PastEvaluation(self.id, self.data_digest, result["spec"], result["n_rows"], held_out)


def answer_comparison(space: Workspace, request: ComparisonRequest, compared: list[Compared]) -> Blob:
    return space.json(compare([each.open() for each in compared], request))
