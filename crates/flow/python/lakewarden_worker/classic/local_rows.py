"""`createDataFrame`, with classic PySpark's conversions, and a column at a time where it can."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from types import NoneType
from typing import Any

import pandas
import pyarrow
from lakewarden_values import Converter, java_double
from pyspark.errors import PySparkTypeError, PySparkValueError
from pyspark.sql import Row, types
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.conversion import LocalDataToArrowConversion as Conversion
from pyspark.sql.pandas.types import to_arrow_type

from lakewarden_worker.patching import Function, around

# For each type, the one kind of value that Arrow takes as it is.
DIRECT: dict[type, type] = {
    types.BooleanType: bool,
    types.ByteType: int,
    types.ShortType: int,
    types.IntegerType: int,
    types.LongType: int,
    types.FloatType: float,
    types.DoubleType: float,
    types.StringType: str,
    types.DateType: date,
}
# A value of one of these kinds has the same type as any other of its kind.
UNIFORM = {*DIRECT.values(), bytes, datetime, Decimal, NoneType}


def create(real: Function, spark: SparkSession, data: Any, *rest: Any, **named: Any) -> Any:
    if isinstance(data, Iterator):
        data = list(data)
    if not isinstance(data, pandas.DataFrame):
        return real(spark, data, *rest, **named)
    data = data.copy(deep=False)
    for position, (_, column) in enumerate(data.items()):
        if (fitted := fit_for_spark(column)) is not column:
            data.isetitem(position, fitted)
    try:
        return real(spark, data, *rest, **named)
    except (PySparkTypeError, PySparkValueError, pyarrow.ArrowException):
        # As classic PySpark does for a column that mixes numbers and text.
        schema = rest[0] if rest else named.get("schema")
        rows = list(zip(*(plain_values(column) for _, column in data.items()), strict=True))
        return real(spark, rows, list(map(str, data.columns)) if schema is None else schema)


def fit_for_spark(column: pandas.Series) -> pandas.Series:
    """It has no unsigned numbers or nanoseconds, and the client takes no column in pieces."""
    if column.dtype.kind == "u":
        return column.astype("Int64")
    if isinstance(column.array, pandas.arrays.DatetimeArray):
        return column - pandas.to_timedelta(column.dt.nanosecond.fillna(0))
    if isinstance(column.array, pandas.arrays.ArrowExtensionArray):
        whole = pyarrow.chunked_array(column.array.__arrow_array__()).combine_chunks()
        return pandas.Series(pandas.arrays.ArrowExtensionArray(whole), column.index)
    return column


def plain_values(column: pandas.Series) -> list[object]:
    def plain(value: object) -> object:
        if value is pandas.NA or value is pandas.NaT:
            return None
        return value.to_pydatetime() if isinstance(value, pandas.Timestamp) else value

    return list(map(plain, column.tolist()))


def infer_schema(real: Function, spark: SparkSession, rows: list[Any], *rest: Any) -> Any:
    """One row stands for all that have the same kinds of value."""
    kinds = set(map(type, rows))
    if kinds <= {tuple, list}:
        examples = {tuple(map(type, row)): row for row in rows}
    elif kinds == {dict}:
        examples = {(*row, *map(type, row.values())): row for row in rows}
    else:
        return real(spark, rows, *rest)
    found = {part for shape in examples for part in shape if isinstance(part, type)}
    return real(spark, list(examples.values()) if found <= UNIFORM else rows, *rest)


def to_table(real: Function, rows: list[Any], schema: types.StructType, is_large: bool) -> Any:
    is_positional = set(map(type, rows)) <= {tuple, list, Row}
    if is_large or not schema or not is_positional or set(map(len, rows)) != {len(schema)}:
        return real(rows, schema, is_large)

    def column(field: types.StructField, values: Sequence[Any]) -> Any:
        direct = {DIRECT.get(type(field.dataType)), NoneType if field.nullable else None}
        if set(map(type, values)) <= direct:
            return pyarrow.array(values, to_arrow_type(field.dataType))
        return real([(value,) for value in values], types.StructType([field]), False).column(0)

    columns = [column(field, [row[at] for row in rows]) for at, field in enumerate(schema)]
    fields = [
        pyarrow.field(field.name, values.type, field.nullable)
        for field, values in zip(schema, columns, strict=True)
    ]
    return pyarrow.table(columns, schema=pyarrow.schema(fields))


def preparation(declared: types.DataType) -> Converter | None:
    """Where the client would give another value than the JVM does."""

    def whole(value: Any) -> Any:
        if isinstance(value, float) and not value.is_integer():
            raise PySparkTypeError(f"{declared} can not accept object {value} in type float")
        return value

    match declared:
        case types.StringType():
            return lambda it: java_double(float(it)) if isinstance(it, float) else it
        case types.DecimalType():
            step, rule = (
                Decimal(1).scaleb(-declared.scale),
                Context(declared.precision, ROUND_HALF_UP),
            )
            return lambda it: it.quantize(step, context=rule) if isinstance(it, Decimal) else it
        case types.IntegralType():
            return whole
    return None


def converter(real: Function, declared: types.DataType, *rest: Any, **named: Any) -> Any:
    convert, prepare = real(declared, *rest, **named), preparation(declared)
    if prepare is None or convert is None:
        return prepare or convert
    return lambda value: convert(prepare(value))


def install() -> None:
    around(SparkSession, "createDataFrame")(create)
    around(SparkSession, "_inferSchemaFromList")(infer_schema)
    around(Conversion, "convert")(to_table)
    around(Conversion, "_create_converter")(converter)
