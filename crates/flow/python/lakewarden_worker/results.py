"""Quicker ways for a query's rows to reach a notebook."""

from typing import Any

import lakewarden_rows
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType, Row, _has_type


def collect(frame: Any) -> list[Row]:
    table, schema = frame._to_table()
    schema = schema or from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    # Asking for the setting takes as long as a small query.
    as_bytes = not _has_type(schema, BinaryType) or frame._get_binary_as_bytes()
    return lakewarden_rows.rows(table, schema, as_bytes)


def install() -> None:
    DataFrame.collect = collect  # type: ignore[method-assign, assignment]
