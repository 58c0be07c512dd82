"""Classic PySpark does at each call what the Spark Connect client leaves until an action.

Notebooks can tell the difference when they catch an error, and when a UDF reads a variable.
"""

import ast
import linecache
import pickle
import sys
from collections.abc import Callable
from copy import copy
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any

from pyspark.serializers import CloudPickleSerializer
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.group import GroupedData
from pyspark.sql.connect.readwriter import DataFrameReader
from pyspark.sql.connect.udf import UserDefinedFunction

from lakewarden_worker.classic import origins
from lakewarden_worker.source import guarded_lines

# For each cell that has run, by its file name, the lines that are in a `try`.
guarded: dict[str, set[int]] = {}

TRANSFORMATIONS = (
    *("agg", "dropDuplicates", "drop_duplicates", "exceptAll", "filter", "intersect", "join"),
    *("orderBy", "select", "selectExpr", "sort", "subtract", "toDF", "union", "unionAll"),
    *("unionByName", "where", "withColumn", "withColumns"),
)
# Their own calls are on the way to the user's, and their own `try` blocks are not about analysis.
LIBRARIES = {"pyspark", "delta", "lakewarden_worker", *sys.stdlib_module_names} - {"__main__"}


@cache
def guarded_in_module(file: str) -> set[int]:
    try:
        return guarded_lines(ast.parse("".join(linecache.getlines(file)), Path(file).name))
    except (SyntaxError, ValueError):
        return set()


def guarded_in(frame: FrameType) -> set[int] | None:
    """`None` for code that is not the user's."""
    file = frame.f_code.co_filename
    if file in guarded:
        return guarded[file]
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return None if package in LIBRARIES or package.startswith("__") else guarded_in_module(file)


def is_guarded(caller: FrameType) -> bool:
    """Whether the user made this call, and may be about to catch its error."""
    if guarded_in(caller) is None:
        return False
    frame: FrameType | None = caller
    while frame is not None and frame.f_lineno not in (guarded_in(frame) or ()):
        frame = frame.f_back
    return frame is not None


def analyse_at_once(kind: type, name: str, when: Callable[[FrameType], bool]) -> None:
    lazy = getattr(kind, name)

    @wraps(lazy)
    def eager(owner: Any, /, *arguments: Any, **named: Any) -> Any:
        result = lazy(owner, *arguments, **named)
        origins.note(result, sys._getframe(1), guarded)
        if when(sys._getframe(1)):
            _ = (result if isinstance(result, DataFrame) else owner.select(result)).schema
        return result

    setattr(kind, name, eager)


class Snapshot:
    """Is unpickled as the function, with the values that its variables had at this moment."""

    def __init__(self, function: object) -> None:
        self.pickled = CloudPickleSerializer().dumps(function)  # type: ignore[no-untyped-call]

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.pickled,)


def pickle_at_first_call() -> None:
    lazy = UserDefinedFunction._build_common_inline_user_defined_function

    def eager(udf: Any, /, *arguments: Any, **named: Any) -> Any:
        if "_snapshot" not in vars(udf):
            udf._snapshot = Snapshot(udf.func)
        frozen = copy(udf)
        frozen.func = udf._snapshot
        return lazy(frozen, *arguments, **named)

    UserDefinedFunction._build_common_inline_user_defined_function = eager  # type: ignore[assignment]


def install() -> None:
    for name in ("load", "table"):
        analyse_at_once(DataFrameReader, name, lambda _: True)
    for name in (*TRANSFORMATIONS, "__getitem__"):
        analyse_at_once(DataFrame, name, is_guarded)
    analyse_at_once(GroupedData, "agg", is_guarded)
    pickle_at_first_call()
