"""Compares vectors lane by lane, and finds their extremes, without a branch."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types

from foldwise.engine.kernels.vectors import INT32, INT64, Vector, broadcast, primitive


@primitive
def where_above(_typing: Any, first: Any, second: Any, chosen: Any, otherwise: Any) -> Any:
    """Gives, lane by lane, `chosen if first > second else otherwise`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vectors = [broadcast(builder, value, first.width) for value in values]
        return builder.select(_above(builder, first, *vectors[:2]), *vectors[2:])

    return chosen(first, second, chosen, otherwise), emit


def _compared(counted: bool) -> Callable[..., Any]:
    """Counts the lanes in which `first > second`, or gives them as bits. Either may be a scalar."""

    def define(_typing: Any, first: Any, second: Any) -> Any:
        vector = first if isinstance(first, Vector) else second

        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            above = _above(builder, vector, *(broadcast(builder, value, vector.width) for value in values))
            bits = builder.bitcast(above, ir.IntType(vector.width))
            return builder.zext(builder.ctpop(bits) if counted else bits, INT64)

        return types.int64(
            *(each if isinstance(each, Vector) else vector.element for each in (first, second))
        ), emit

    return primitive(define)


count_above, lanes_above = _compared(counted=True), _compared(counted=False)


def _above(builder: Any, vector: Vector, first: Any, second: Any) -> Any:
    compare = builder.fcmp_ordered if isinstance(vector.element, types.Float) else builder.icmp_unsigned
    return compare(">", first, second)


def _of_two(keep_higher: bool) -> Callable[..., Any]:
    """Keeps, lane by lane, one of two vectors. Where the first is NaN, it keeps the second."""

    def define(_typing: Any, first: Any, second: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return builder.select(_above(builder, first, *(values if keep_higher else values[::-1])), *values)

        return first(first, second), emit

    return primitive(define)


lesser, greater = _of_two(keep_higher=False), _of_two(keep_higher=True)


def _extreme(keep_higher: bool) -> Callable[..., Any]:
    def define(_typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            kept, width = values[0], vector.width
            while width := width // 2:
                lanes = ir.VectorType(INT32, vector.width)([lane ^ width for lane in range(vector.width)])
                other = builder.shuffle_vector(kept, kept, lanes)
                pair = (kept, other) if keep_higher else (other, kept)
                kept = builder.select(_above(builder, vector, *pair), kept, other)
            return context.cast(builder, builder.extract_element(kept, INT32(0)), vector.element, result)

        result = vector.element if isinstance(vector.element, types.Float) else types.int64
        return result(vector), emit

    return primitive(define)


lowest, highest = _extreme(keep_higher=False), _extreme(keep_higher=True)
