"""Writes an answer as JSON."""

from typing import Any

import orjson


def to_json(answer: object) -> bytes:
    """NaN and infinities become null."""
    try:
        return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:  # It stops at whole numbers beyond 64 bits, which labels can be.
        return orjson.dumps(_spelt_out(answer), option=orjson.OPT_SERIALIZE_NUMPY)


def _spelt_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelt_out(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_spelt_out(each) for each in value]
    return orjson.Fragment(str(value)) if type(value) is int and abs(value) >= 2**63 else value
