"""A faster way through the commonest large body: `data.rows` with the same keys and types in every row.

Rows are decoded in small batches straight into tuples, so no dictionary is built and the same memory is
used again and again. Whatever is irregular or wrong is left to the general path, which reports it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.settings import Limits
from foldwise.tables.inference.typed import Untyped
from foldwise.tables.readers.json.records import Sent, untyped
from foldwise.tables.table import check_size

MIN_BYTES = 200_000
"""Below this, building a decoder costs more than it saves."""
_MAX_COLUMNS = 500
"""Keys that come in another order are found by linear search."""
_BATCH_CELLS = 10_000
# Python writes a missing float as NaN, which msgspec refuses. Being as long, null leaves offsets alone.
_NAN, _NULL = b": NaN", b":null"
_TYPES: dict[frozenset[type], tuple[Any, pa.DataType]] = {
    frozenset({int, float}): (int | float | None, pa.float64()),
    frozenset({str}): (str | None, pa.large_string()),
    frozenset({bool}): (bool | None, pa.bool_()),
}


class _Data(msgspec.Struct):
    rows: list[msgspec.Raw]


class _Body(msgspec.Struct):
    data: _Data


class _Irregular(Exception):
    pass


def split_uniform_rows(body: bytes, limits: Limits) -> tuple[bytes, Untyped] | None:
    """The body with `rows` emptied, and their columns. None if the general path must read it."""
    if len(body) < MIN_BYTES:
        return None
    readable = body.replace(_NAN, _NULL) if b"N" in body else body
    try:
        rows = msgspec.json.decode(readable, type=_Body).data.rows
        source = _columns(rows, readable is not body, limits)
    except (_Irregular, msgspec.MsgspecError, ValueError, OverflowError, RecursionError):
        return None
    start, last = (pa.py_buffer(row).address - pa.py_buffer(readable).address for row in (rows[0], rows[-1]))
    return body[:start] + body[last + len(rows[-1]) :], source


def _columns(rows: Sequence[msgspec.Raw], nan_replaced: bool, limits: Limits) -> Untyped:
    kinds = _kinds(rows[:: len(rows) // 100 + 1])
    check_size(len(rows), len(kinds), limits)
    arrays, n_colons = _decode(rows, kinds)
    texts = [array for array in arrays if array.type == pa.large_string()]
    # Every key has one colon, so one too many is a key that a row repeats.
    in_keys = sum(name.count(":") + 1 for name in kinds) * len(rows)
    if n_colons != in_keys + sum(_count(array, ":") for array in texts):
        raise _Irregular
    if nan_replaced and any(_count(array, _NULL.decode()) for array in (*texts, pa.array(list(kinds)))):
        raise _Irregular
    sent = [
        Sent(array, _confirmed(kinds[name], array), partial(_cell, rows, name))
        for name, array in zip(kinds, arrays, strict=True)
    ]
    return untyped(list(kinds), sent, len(rows), limits)


def _kinds(some_rows: Sequence[msgspec.Raw]) -> dict[str, frozenset[type]]:
    """What each column holds, judged from some rows. Decoding holds all the others to it."""
    decoded = [msgspec.json.decode(row, type=dict[str, Any]) for row in some_rows]
    if not decoded or not 0 < len(decoded[0]) <= _MAX_COLUMNS:
        raise _Irregular
    return {name: frozenset(type(row.get(name)) for row in decoded) - {type(None)} for name in decoded[0]}


def _types_for(seen: frozenset[type]) -> tuple[Any, pa.DataType]:
    for known, types in _TYPES.items():
        if seen <= known:
            return types
    raise _Irregular


def _confirmed(seen: frozenset[type], array: pa.Array) -> frozenset[type]:
    """The rows that were not looked at may hold fractions where the others hold integers."""
    if array.type != pa.float64() or (seen == {int} and pc.all(pc.equal(pc.floor(array), array)).as_py()):
        return seen
    return frozenset({int, float})


def _decode(rows: Sequence[msgspec.Raw], kinds: dict[str, frozenset[type]]) -> tuple[list[pa.Array], int]:
    fields = {f"f{index}": _types_for(each) for index, each in enumerate(kinds.values())}
    row_type = msgspec.defstruct(
        "Row",
        [(field, python) for field, (python, _) in fields.items()],
        rename=dict(zip(fields, kinds, strict=True)),
        forbid_unknown_fields=True,
        gc=False,
    )
    decoder = msgspec.json.Decoder(row_type)
    arrow_type = pa.struct([(field, arrow) for field, (_, arrow) in fields.items()])
    batches, n_colons, size = [], 0, _BATCH_CELLS // len(fields)
    for start in range(0, len(rows), size):
        lines = b"\n".join(rows[start : start + size])
        n_colons += int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord(":")))
        # Arrow refuses an integer that a float would round, so long ids go the general way.
        batches.append(pa.array(list(map(msgspec.structs.astuple, decoder.decode_lines(lines))), arrow_type))
    return pa.concat_arrays(batches).flatten(), n_colons


def _count(texts: pa.Array, part: str) -> int:
    return int(pc.sum(pc.count_substring(texts, part), min_count=0).as_py())


def _cell(rows: Sequence[msgspec.Raw], name: str, row: int) -> Any:
    return msgspec.json.decode(rows[row])[name]
