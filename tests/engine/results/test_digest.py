import json

from foldwise.engine.results.digest import digest_of
from foldwise.schemas.requests import EvaluationRequest
from foldwise.settings import Limits
from foldwise.tables.readers.json.inline import split_body
from tests.samples import inline, mixed_table


def digest(frame):
    document, table = split_body(json.dumps({"data": inline(frame)}).encode(), Limits())
    return digest_of(table, EvaluationRequest.model_validate(document))


def test_any_change_of_a_cell_or_of_the_order_of_rows_changes_the_digest():
    frame = mixed_table(40)
    cells = {"plan": "gold", "size": 1.5, "joined": "2020-01-01", "active": not frame["active"][3]}
    changed = [
        frame.assign(**{name: frame[name].mask(frame.index == 3, cell)}) for name, cell in cells.items()
    ]
    changed += [frame, frame[::-1], frame[:39], frame.replace({"plan": {"pro": "prp"}})]
    assert len(set(map(digest, changed))) == len(changed)
    assert digest(frame.iloc[:, ::-1]) == digest(frame)
