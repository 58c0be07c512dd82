"""The call that made a DataFrame wrong, which the client notices only at a later action."""

import traceback
from bisect import bisect_left
from collections.abc import Container
from types import FrameType
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql.connect.dataframe import DataFrame

from lakewarden_worker.session import shared

# A cell's file name, and a line of it.
Place = tuple[str, int]


def note(result: object, caller: FrameType | None, cells: Container[str]) -> None:
    while caller is not None and caller.f_code.co_filename not in cells:
        caller = caller.f_back
    if caller is not None and isinstance(result, DataFrame):
        vars(result._plan)["_origin"] = caller.f_code.co_filename, caller.f_lineno


def is_wrong(plan: Any) -> bool:
    try:
        _ = DataFrame(plan, shared()).schema
    except AnalysisException:
        return True
    return False


def first_wrong(last: Any) -> Any:
    """Whatever is built on a wrong call is wrong too, so a few requests find it."""
    chain = [last]
    while chain[-1]._child is not None:
        chain.append(chain[-1]._child)
    chain.reverse()
    if (position := bisect_left(chain, True, key=is_wrong)) == len(chain):
        return None
    other = getattr(chain[position], "right", None) or getattr(chain[position], "other", None)
    return (other and first_wrong(other)) or chain[position]


def of_error(error: BaseException) -> Place | None:
    if not isinstance(error, AnalysisException):
        return None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        owner = frame.f_locals.get("self")
        # A writer, or the groups of `groupBy`, holds its DataFrame's plan.
        members = getattr(owner, "__dict__", {})
        plan = members.get("_plan") or members.get("_df")
        if frame.f_globals.get("__name__", "").startswith("pyspark.") and plan is not None:
            try:
                wrong = first_wrong(plan._plan if isinstance(plan, DataFrame) else plan)
            except Exception:
                return None
            return getattr(wrong, "_origin", None)
    return None
