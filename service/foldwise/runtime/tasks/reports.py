"""Charts and reports, as workers make them.

Each task imports the drawing code itself. matplotlib takes half a second to load, and most workers never draw.
"""

from dataclasses import dataclass
from functools import partial

from foldwise.engine.resampling.diagram import diagram_of
from foldwise.engine.results.arrow_file import HeldOut
from foldwise.reports.evidence import ChartFormat, ChartKind, Choice, Evidence, read_result
from foldwise.reports.table import TableFormat, write_table
from foldwise.runtime.tasks.splits import resampling_of
from foldwise.runtime.workspace import Workspace
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob


@dataclass(frozen=True)
class StoredEvaluation:
    id: str
    title: str
    result: Blob
    predictions: Blob

    def evidence(self, choice: Choice) -> Evidence:
        return Evidence(
            read_result(blobs.view(self.result)), HeldOut.from_file(blobs.view(self.predictions)), choice
        )


def chart(kind: ChartKind, form: ChartFormat, choice: Choice, stored: StoredEvaluation) -> bytes:
    from foldwise.reports.charts.catalogue import draw

    return draw(stored.evidence(choice), kind, form).content


def report(stored: StoredEvaluation) -> bytes:
    from foldwise.reports.report import write_report

    return write_report(stored.id, stored.title, stored.evidence(Choice())).encode()


def table(form: TableFormat, stored: StoredEvaluation) -> bytes:
    return write_table(stored.evidence(Choice()).result, form).encode()


def splits_chart(space: Workspace, body: Blob, form: ChartFormat) -> bytes:
    from foldwise.reports.charts.sheet import render
    from foldwise.reports.charts.splits import draw_splits

    resampling = resampling_of(space, body)
    return render(partial(draw_splits, diagram_of(resampling), resampling.spec), form).content
