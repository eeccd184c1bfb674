import json
import tarfile
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foldwise.storage.database import Database
from foldwise.storage.schema import metadata
from tests.server import Client, Server
from tests.storage.sample_store import FORMATS, SETTINGS, ask


def assert_holds(found, earlier):
    """A later release may add fields, and another processor may round otherwise."""
    if isinstance(earlier, dict):
        for key in earlier.keys() - {"message"}:
            assert_holds(found[key], earlier[key])
    elif isinstance(earlier, list):
        for one, other in zip(found, earlier, strict=True):
            assert_holds(one, other)
    else:
        assert found == (pytest.approx(earlier) if isinstance(earlier, float) else earlier)


@pytest.mark.parametrize("sample", sorted(FORMATS.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_of_each_format_opens_whole(tmp_path, sample):
    with tarfile.open(sample) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Server(tmp_path, **SETTINGS) as server, Client(server.url, "sample") as client:
        for path, body, answer in expected["calls"]:
            assert_holds(ask(client, path, body), answer)
        assert "random_forest" in client.get(expected["report"]).text
        assert client.outcome(expected["unfinished"])["status"] == "succeeded"


def test_the_migrations_make_the_schema_and_their_last_has_a_sample(tmp_path):
    with closing(Database(tmp_path, quota=1)) as database, database.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert (FORMATS / f"{context.get_current_revision()}.tar.xz").exists()
