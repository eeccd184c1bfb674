"""Finding stored evaluations, and comparing their models."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from foldwise.client.session import EVALUATIONS, Session
from foldwise.reports.wording import Json, printable

if TYPE_CHECKING:
    import pandas as pd


def summaries(session: Session, filters: Json) -> Iterator[Json]:
    """The evaluations that pass the filters, newest first. A page is fetched when it is reached."""
    query = {name: value for name, value in filters.items() if value is not None}
    while True:
        page = session.ask("GET", EVALUATIONS, params=query)
        yield from page["items"]
        if page["next_page_token"] is None:
            return
        query["page_token"] = page["next_page_token"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """The models of several evaluations, on the rows that all of them tested. Each is named `<id>/<model>`."""

    result: Json
    """The whole answer of `POST /v1/comparisons`."""

    @property
    def scores(self) -> "pd.DataFrame":
        from foldwise.client.tabulate import scores_frame

        return scores_frame(self.result["models"])

    @property
    def comparisons(self) -> "pd.DataFrame":
        from foldwise.client.tabulate import comparisons_frame

        return comparisons_frame(self.result["comparisons"])

    @property
    def diagnostics(self) -> "pd.DataFrame":
        from foldwise.client.tabulate import diagnostics_frame

        return diagnostics_frame(self.result["diagnostics"])

    @property
    def best(self) -> Json | None:
        return self.result.get("best")

    def __repr__(self) -> str:
        table = self.comparisons[["a", "b", "difference", "verdict"]].to_string(index=False)
        notes = (printable(each["message"]) for each in self.result["diagnostics"])
        heading = f"Compared by {self.result['spec']['metrics'][0]} on {self.result['n_rows']:,} rows"
        return "\n".join([heading, table, *notes])
