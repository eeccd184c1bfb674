import pyarrow as pa
import pytest

from foldwise.errors import FoldwiseError
from foldwise.tables.arrow_file import map_table, write_table
from tests.tables.helpers import cells, described, inline

COLUMNS = {
    "number": [1.5, None, float("inf")],
    "": ["b", None, "é"],
    "date": ["2024-01-31T10:00:00.5", None, "0001-01-01"],
    "boolean": [True, None, False],
    "spelled": ["1.50", 2, None],
    "long": [10**20, 1, None],
    "doubtful": [1, 2, "x"],
    "no levels": [None, None, None],
}


def test_a_stored_table_comes_back_as_read_only_views(tmp_path):
    table = inline(COLUMNS, missing_values=[], types={"no levels": "category"})
    write_table(table, tmp_path / "table")
    with pa.memory_map(str(tmp_path / "table")) as file:
        buffer = file.read_buffer()
    mapped = map_table(buffer)
    assert (described(mapped), repr(cells(mapped))) == (described(table), repr(cells(table)))
    assert (mapped.n_rows, mapped.missing_settled) == (3, True)
    addresses = [each.values.ctypes.data for each in mapped.columns] + [
        mapped.columns[1].levels.buffers()[2].address
    ]
    assert all(buffer.address <= address < buffer.address + buffer.size for address in addresses)
    assert not any(each.values.flags.writeable for each in mapped.columns)


def stored(version):
    """A table spelled out as the format describes it, so that no change to the writer can go unseen."""
    fields = {
        "values_0": pa.array([[0, -1]], pa.large_list(pa.int32())),
        "levels_0": pa.array([["7"]], pa.large_list(pa.large_string())),
        "values_1": pa.array([[86_400_000_000, -(2**63)]], pa.large_list(pa.int64())),
    }
    description = """{"n_rows": 2, "missing_settled": true, "missing_values": ["-"], "columns": [
        {"name": "c", "type": "category", "doubt": null, "spellings": [[0, 7]], "sent_as": null,
         "notation": {"decimal": ",", "date_format": null, "unit": null}},
        {"name": "d", "type": "datetime", "doubt": null, "spellings": [], "sent_as": null,
         "notation": {"decimal": ",", "date_format": "%d/%m/%Y", "unit": null}}]}"""
    batch = pa.record_batch(fields, metadata={"foldwise.format": version, "foldwise.table": description})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def test_format_1_stays_readable_and_a_later_one_is_refused():
    table = map_table(stored("1"))
    assert cells(table) == {"c": [7, None], "d": ["1970-01-02T00:00:00", None]}
    assert (table.columns[1].notation.date_format, table.columns[1].missing_values) == ("%d/%m/%Y", ("-",))
    with pytest.raises(FoldwiseError, match="Upgrade"):
        map_table(stored("2"))
