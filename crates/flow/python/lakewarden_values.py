"""What Spark makes of a plain UDF's result: a value of the wrong kind is null, not converted."""

import decimal
import math
from collections.abc import Callable
from types import NoneType
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.pandas.types import to_arrow_type

Converter = Callable[[Any], Any]

_BITS: dict[type, int] = {
    types.ByteType: 8,
    types.ShortType: 16,
    types.IntegerType: 32,
    types.LongType: 64,
    # By now these are numbers of days or microseconds.
    types.DateType: 32,
    types.TimestampType: 64,
    types.TimestampNTZType: 64,
    types.DayTimeIntervalType: 64,
}

_PLAIN: dict[type, type] = {
    **dict.fromkeys(_BITS, int),
    types.BooleanType: bool,
    types.DoubleType: float,
    types.StringType: str,
}

_ROUNDING = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)


def converter(declared: types.DataType) -> Converter:
    kinds, convert = _rule(declared)

    def checked(value: Any) -> Any:
        if type(value) in kinds:
            return convert(value)
        if type(value).__module__ == "numpy":
            raise TypeError(f"a UDF cannot return numpy.{type(value).__name__}: use .item()")
        is_subclass = isinstance(value, kinds) and not isinstance(value, bool)
        return convert(value) if value is not None and (is_subclass or object in kinds) else None

    return checked


def as_they_are(results: list[Any], declared: types.DataType) -> pa.Array | None:
    """Most functions give only the declared kind of value, which needs no look at each one."""
    kinds = set(map(type, results)) - {NoneType}
    if not kinds <= {_PLAIN.get(type(declared))}:
        return None
    try:
        return pa.array(results, to_arrow_type(declared))
    except (OverflowError, pa.ArrowInvalid):
        return None


def _rule(declared: types.DataType) -> tuple[tuple[type, ...], Converter]:
    """The kinds of value that fit the type, and how each becomes one of it."""
    if bits := _BITS.get(type(declared)):
        half = 1 << (bits - 1)
        return (
            int,
        ), lambda it: (it + half) % (2 * half) - half if -(2**63) <= it < 2**63 else None
    match declared:
        case types.NullType():
            return (), _same
        case types.BooleanType():
            return (bool,), _same
        case types.FloatType() | types.DoubleType():
            return (float,), _same
        case types.DecimalType():
            step = decimal.Decimal(1).scaleb(-declared.scale)
            return (decimal.Decimal,), lambda it: it.quantize(step, context=_ROUNDING)
        case types.StringType():
            return (str, object), _java_text
        case types.BinaryType():
            return (bytes, bytearray, str), lambda it: it.encode() if isinstance(it, str) else it
        case types.ArrayType():
            element = converter(declared.elementType)
            return (list, tuple), lambda it: list(map(element, it))
        case types.MapType():
            key, value = converter(declared.keyType), converter(declared.valueType)
            return (dict,), lambda it: [(key(k), value(v)) for k, v in it.items()]
        case types.StructType():
            fields = [converter(field.dataType) for field in declared]
            return (tuple,), lambda it: tuple(f(v) for f, v in zip(fields, it, strict=True))
    raise refusal(f"a UDF that returns {declared.simpleString()}")


def _same(value: Any) -> Any:
    return value


def _java_text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int() | decimal.Decimal():
            return str(value)
        case float():
            return java_double(value)
        case list():
            return f"[{', '.join(map(_java_text, value))}]"
    # Java's text for the rest depends on addresses or hashes.
    raise refusal(f"a UDF that is declared to return a string and gives a {type(value).__name__}")


def java_double(number: float) -> str:
    if not math.isfinite(number):
        return repr(number).replace("nan", "NaN").replace("inf", "Infinity")
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{decimal.Decimal(repr(number)).normalize():E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def refusal(what: str) -> NotImplementedError:
    return NotImplementedError(
        f"{what} is not supported by the embedded engine; "
        "run the graph on Spark, with --engine sc://HOST"
    )
