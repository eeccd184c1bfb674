"""Short vectors for compiled code, which LLVM maps to whatever the processor has.

Most nodes hold a few rows. A loop that the compiler vectorises by itself leaves so few to its scalar
remainder, and there turns each minimum and maximum into a branch that cannot be predicted.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES_32 = 16
"""How many 32-bit numbers a vector holds. Arrays have this much padding, as vectors read past the end."""
LANES_64 = 8
"""How many 64-bit numbers a vector holds. A lane is the place of one number."""
QUAD = 4
"""How many doubles a short vector holds."""

INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))  # type: ignore[no-untyped-call]


def primitive(define: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an intrinsic. `define` takes the arguments' types, and gives a signature and a code emitter."""
    primitive: Callable[..., Any] = intrinsic(define)
    return primitive


def broadcast(builder: Any, value: Any, width: int) -> Any:
    """Puts a scalar in every lane. A vector stays as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, width)(None))


def _address(context: Any, builder: Any, array: Any, values: Any, width: int) -> Any:
    first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(first, ir.VectorType(context.get_value_type(array.dtype), width).as_pointer())


def _width(array: Any) -> int:
    return LANES_64 if array.dtype.bitwidth == 64 else LANES_32


@primitive
def load(_typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, _width(array)), align=4)

    return Vector(array.dtype, _width(array))(array, types.intp), emit


@primitive
def load_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """Loads `LANES_64` numbers of any size. `start` counts them from the first, whatever the array's shape."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, LANES_64), align=4)

    return Vector(array.dtype, LANES_64)(array, types.intp), emit


@primitive
def gather(_typing: Any, array: Any, start: Any, offsets: Any) -> Any:
    """Loads the numbers at a vector of offsets from `start`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        vector = context.get_value_type(signature.return_type)(None)
        for lane in map(INT32, range(offsets.width)):
            address = builder.gep(first, [builder.extract_element(values[2], lane)])
            vector = builder.insert_element(vector, builder.load(address), lane)
        return vector

    return Vector(array.dtype, offsets.width)(array, types.intp, offsets), emit


@primitive
def look_up(_typing: Any, array: Any, stride: Any, places: Any, start: Any) -> Any:
    """Loads `array[place * stride]` for `LANES_64` unsigned places from `start` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(array)(context, builder, values[0]).data
        listed = builder.gep(context.make_array(places)(context, builder, values[2]).data, [values[3]])
        vector = context.get_value_type(signature.return_type)(None)
        for lane in map(INT32, range(LANES_64)):
            place = builder.zext(builder.load(builder.gep(listed, [lane])), INT64)
            address = builder.gep(first, [builder.mul(place, values[1])])
            vector = builder.insert_element(vector, builder.load(address), lane)
        return vector

    return Vector(array.dtype, LANES_64)(array, types.intp, places, types.intp), emit


@primitive
def permuted(_typing: Any, vector: Any, order: Any) -> Any:
    """Reorders eight lanes. Each octal digit of `order`, from the lowest, names the lane that comes next."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        shifts = ir.VectorType(INT32, LANES_64)([3 * lane for lane in range(LANES_64)])
        digits = builder.lshr(broadcast(builder, values[1], LANES_64), shifts)
        digits, result = builder.and_(digits, shifts.type([7] * LANES_64)), values[0]
        for lane in map(INT32, range(LANES_64)):
            chosen = builder.extract_element(values[0], builder.extract_element(digits, lane))
            result = builder.insert_element(result, chosen, lane)
        return result

    return vector(vector, types.uint32), emit


@primitive
def converted(_typing: Any, vector: Any, kind: Any) -> Any:
    """Widens 32-bit numbers to doubles, or cuts floats down to whole numbers."""
    element = kind.instance_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        widen = builder.fpext if isinstance(vector.element, types.Float) else builder.sitofp
        convert = widen if isinstance(element, types.Float) else builder.fptosi
        return convert(values[0], context.get_value_type(signature.return_type))

    return Vector(element, vector.width)(vector, kind), emit


@primitive
def lanes_of(_typing: Any, value: Any) -> Any:
    """Puts a number in each of `LANES_64` lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return broadcast(builder, values[0], LANES_64)

    return Vector(types.unliteral(value), LANES_64)(types.unliteral(value)), emit


@primitive
def load_quad(_typing: Any, array: Any, start: Any) -> Any:
    """Loads four floats of either precision as doubles."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        floats = builder.load(_address(context, builder, array, values, QUAD), align=4)
        return builder.fpext(floats, ir.VectorType(ir.DoubleType(), QUAD))

    return Vector(types.float64, QUAD)(array, types.intp), emit


@primitive
def load_transposed(_typing: Any, array: Any, start: Any) -> Any:
    """Loads four rows of four doubles, and gives the four columns."""
    columns = types.UniTuple(Vector(types.float64, QUAD), QUAD)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        rows = builder.load(_address(context, builder, array, values, QUAD * QUAD), align=4)
        picks = [ir.VectorType(INT32, QUAD)(list(range(first, QUAD * QUAD, QUAD))) for first in range(QUAD)]
        return context.make_tuple(builder, columns, [builder.shuffle_vector(rows, rows, at) for at in picks])

    return columns(array, types.intp), emit


@primitive
def quad_of(_typing: Any, value: Any) -> Any:
    """Puts a double in each of four lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return broadcast(builder, values[0], QUAD)

    return Vector(types.float64, QUAD)(types.float64), emit


@primitive
def lane_of(_typing: Any, vector: Any, lane: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.element(vector, types.intp), emit


@primitive
def store(_typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Stores a vector, or a scalar in every lane."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        width = value.width if isinstance(value, Vector) else _width(array)
        address = _address(context, builder, array, values, width)
        builder.store(broadcast(builder, values[2], width), address, align=4)

    return types.none(array, types.intp, value if isinstance(value, Vector) else array.dtype), emit


def _bits(high: bool) -> Callable[..., Any]:
    """Parts packed whole numbers at a bit, and gives the signed high part or the low part as floats."""

    def define(_typing: Any, vector: Any, position: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            shift = broadcast(builder, values[1], LANES_64)
            part = builder.ashr(values[0], shift)
            if not high:
                part = builder.sub(values[0], builder.shl(part, shift))
            # Few processors convert 64-bit vectors. Added to the bits of this float, a part becomes its mantissa.
            origin = broadcast(builder, ir.DoubleType()(1.5 * 2**52), LANES_64)
            shifted = builder.add(part, builder.bitcast(origin, part.type))
            return builder.fsub(builder.bitcast(shifted, origin.type), origin)

        return Vector(types.float64, LANES_64)(vector, types.int64), emit

    return primitive(define)


low_bits, high_bits = _bits(high=False), _bits(high=True)


def _arithmetic(operation: Any, on_floats: str, on_integers: str) -> None:
    """Lets one formula serve numbers and vectors of them. Each lane rounds as a scalar would."""

    def result(first: Any, second: Any) -> Any:
        vector, other = (first, second) if isinstance(first, Vector) else (second, first)
        return vector if isinstance(vector, Vector) and other in (vector, vector.element) else None

    def emit(_context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        instruction = getattr(builder, on_floats if isinstance(vector.element, types.Float) else on_integers)
        return instruction(*(broadcast(builder, value, vector.width) for value in values))

    type_callable(operation)(lambda _context: result)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *operands)(emit)


_arithmetic(operator.add, "fadd", "add")
_arithmetic(operator.sub, "fsub", "sub")
_arithmetic(operator.mul, "fmul", "mul")
_arithmetic(operator.truediv, "fdiv", "sdiv")
