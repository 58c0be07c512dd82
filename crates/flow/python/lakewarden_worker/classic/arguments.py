"""Arguments that classic PySpark takes, and the client rejects or takes to mean something else."""

from typing import Any

import numpy
from pyspark.errors import AnalysisException
from pyspark.sql.connect import column, functions
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.group import GroupedData
from pyspark.sql.types import NumericType

from lakewarden_worker.patching import Function, around


def is_empty(subset: object) -> bool:
    """The client sends no columns for all of them."""
    return isinstance(subset, list | tuple) and not subset


def fill(real: Function, frame: DataFrame, value: Any, subset: Any = None) -> Any:
    if not value if isinstance(value, dict) else is_empty(subset):
        return frame
    filled = real(frame, value, subset)
    # Sent with one entry, a mapping looks like a single value, which is not cast to fit.
    if isinstance(value, dict) and len(value) == 1:
        filled._plan.cols *= 2
        filled._plan.values *= 2
    return filled


def drop_missing(
    real: Function, frame: DataFrame, how: str = "any", thresh: Any = None, subset: Any = None
) -> Any:
    if not is_empty(subset):
        return real(frame, how, thresh, subset)
    least = int(how == "all") if thresh is None else thresh
    return frame.limit(0) if least > 0 else frame


def replace(real: Function, frame: DataFrame, *arguments: Any, **named: Any) -> Any:
    subset = arguments[2] if arguments[2:] else named.get("subset")
    return frame if is_empty(subset) else real(frame, *arguments, **named)


def with_columns(real: Function, frame: DataFrame, *mappings: Any) -> Any:
    return frame if mappings == ({},) else real(frame, *mappings)


def spread(real: Function, frame: DataFrame, *arguments: Any, **named: Any) -> Any:
    """The columns may come as one list."""
    if arguments and isinstance(arguments[-1], list):
        arguments = (*arguments[:-1], *arguments[-1])
    return real(frame, *arguments, **named)


def aggregate_numbers(real: Function, groups: GroupedData, function: str, names: list[str]) -> Any:
    """The client looks for the names itself, and knows neither aliases nor another case."""
    if not names:
        return real(groups, function, names)
    for name, field in zip(names, groups._df.select(*names).schema, strict=True):
        if not isinstance(field.dataType, NumericType):
            raise AnalysisException(f'"{name}" is not a numeric column, as {function} needs')
    return groups.agg(*map(getattr(functions, function), names))


def pivot(real: Function, groups: GroupedData, pivot_col: str, values: Any = None) -> Any:
    pivoted = real(groups, pivot_col)
    if values is not None:
        pivoted._pivot_values = [functions.lit(value) for value in values]
    return pivoted


def operate(real: Function, name: str, left: Any, right: Any, reverse: bool = False) -> Any:
    is_numpy = isinstance(right, numpy.generic)
    return real(name, left, functions.lit(right) if is_numpy else right, reverse)


def install() -> None:
    around(DataFrame, "fillna")(fill)
    around(DataFrame, "dropna")(drop_missing)
    around(DataFrame, "replace")(replace)
    around(DataFrame, "withColumns")(with_columns)
    around(DataFrame, "cube", "rollup", "repartition", "repartitionByRange")(spread)
    around(GroupedData, "_numeric_agg")(aggregate_numbers)
    around(GroupedData, "pivot")(pivot)
    around(column, "_bin_op")(operate)
