import json
import sqlite3
from contextlib import closing

import pytest
import sklearn

from foldwise.storage.checksums import checksum_of
from foldwise.storage.parts import card_part, pipeline_part
from tests.samples import IRIS
from tests.server import problem


def older_card(content):
    card = json.loads(content)
    assert card["versions"] == {"scikit-learn": sklearn.__version__}
    return json.dumps(card | {"versions": {"scikit-learn": "1.8.0"}}).encode()


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        (card_part, older_card, "scikit-learn 1.8.0"),
        (pipeline_part, lambda _: b"another layout", "fail on it"),
    ],
)
def test_a_model_that_cannot_load_says_so_and_can_still_be_exported(server, client, part, change, words):
    evaluation = client.evaluation(data=IRIS, models=[{"type": "lda"}], refit=True)["id"]
    where, key = "WHERE evaluation_id = ? AND name = ?", (evaluation, part("lda"))
    with closing(sqlite3.connect(server.data_dir / "foldwise.db")) as database, database:
        content = change(database.execute(f"SELECT content FROM parts {where}", key).fetchone()[0])
        database.execute(
            f"UPDATE parts SET content = ?, checksum = ? {where}", (content, checksum_of(content), *key)
        )
    model = f"/v1/evaluations/{evaluation}/models/lda"
    for call in ("predict", "check"):
        refusal = problem(client.post(f"{model}/{call}", json={"data": IRIS}), 409)
        assert refusal["code"] == "model_unloadable" and words in refusal["detail"]
    assert client.get(f"{model}/export").status_code == 200
