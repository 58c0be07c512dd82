"""Arrow's columns as PySpark's values and rows. It gives what the client would, in less time."""

import gc
import time
from collections import deque
from itertools import repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute
from pyspark.sql import Row, types
from pyspark.sql.conversion import ArrowTableToRowsConversion

# Below this, numpy's set-up costs more than it saves.
_MANY_ROWS = 50


def values(column: Any, declared: types.DataType, binary_as_bytes: bool) -> list[Any]:
    if len(column) >= _MANY_ROWS and _is_like_numpy(declared):
        # A year that Python lacks raises here, where numpy would give a number.
        pyarrow.compute.min_max(column).as_py()
        return list(column.to_numpy(zero_copy_only=False).tolist())
    convert = ArrowTableToRowsConversion._create_converter(
        declared, none_on_identity=True, binary_as_bytes=binary_as_bytes
    )
    found: list[Any] = column.to_pylist()
    return found if convert is None else list(map(convert, found))


def _is_like_numpy(declared: types.DataType) -> bool:
    """PySpark gives a timestamp in the process's zone, and numpy in UTC."""
    if isinstance(declared, types.TimestampType):
        return time.tzname == ("UTC", "UTC")
    return isinstance(declared, types.DateType | types.TimestampNTZType)


def rows(table: pa.Table, schema: types.StructType, binary_as_bytes: bool) -> list[Row]:
    # Or the collector would walk the rows again and again as they are made.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        columns = [
            values(column, field.dataType, binary_as_bytes)
            for column, field in zip(table.columns, schema, strict=True)
        ]
        tuples = zip(*columns, strict=True) if columns else repeat((), len(table))
        made = list(map(tuple.__new__, repeat(Row), tuples))
        deque(map(object.__setattr__, made, repeat("__fields__"), repeat(schema.names[:])), 0)
        return made
    finally:
        if was_collecting:
            gc.enable()
