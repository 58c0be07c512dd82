"""`DeltaTable.merge`, as a MERGE statement over a temporary view of the source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame

from ._spelling import Speller, name, name_parts, refusal

if TYPE_CHECKING:
    from typing import Self

Condition = str | Column | None
Values = dict[str, Any] | None

# In the order that SQL wants them.
MATCHED, NOT_MATCHED, BY_SOURCE = KINDS = ("MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE")


def plans_beneath(frame: DataFrame) -> Iterator[Any]:
    """The client's plans that make up a DataFrame, its own first."""
    pending = [vars(frame)["_plan"]]
    while pending:
        plan = pending.pop()
        yield plan
        inputs = (getattr(plan, side, None) for side in ("other", "right", "left", "_child"))
        pending.extend({id(it): it for it in inputs if hasattr(it, "_plan_id")}.values())


def alias_of(frame: DataFrame) -> str:
    """What conditions may call the DataFrame: its last alias, or the table that it reads."""
    plan = vars(frame)["_plan"]
    while plan is not None:
        if hasattr(plan, "_alias"):
            return name(plan._alias)
        if hasattr(plan, "table_name"):
            return name(name_parts(plan.table_name)[-1])
        plan = plan._child
    return "_source"


@dataclass(frozen=True)
class DeltaMergeBuilder:
    _target: str
    _source: DataFrame
    _speller: Speller
    _on: str
    _clauses: tuple[tuple[str, str], ...] = ()
    _evolves: bool = False

    def whenMatchedUpdate(self, condition: Condition = None, set: Values = None) -> Self:
        return self._update(MATCHED, condition, set)

    def whenMatchedUpdateAll(self, condition: Condition = None) -> Self:
        return self._when(MATCHED, condition, "UPDATE SET *")

    def whenMatchedDelete(self, condition: Condition = None) -> Self:
        return self._when(MATCHED, condition, "DELETE")

    def whenNotMatchedInsert(self, condition: Condition = None, values: Values = None) -> Self:
        pairs = self._speller.pairs(values, "values")
        columns, given = (", ".join(pair[side] for pair in pairs) for side in (0, 1))
        return self._when(NOT_MATCHED, condition, f"INSERT ({columns}) VALUES ({given})")

    def whenNotMatchedInsertAll(self, condition: Condition = None) -> Self:
        return self._when(NOT_MATCHED, condition, "INSERT *")

    def whenNotMatchedBySourceUpdate(self, condition: Condition = None, set: Values = None) -> Self:
        return self._update(BY_SOURCE, condition, set)

    def whenNotMatchedBySourceDelete(self, condition: Condition = None) -> Self:
        return self._when(BY_SOURCE, condition, "DELETE")

    def withSchemaEvolution(self) -> Self:
        return replace(self, _evolves=True)

    def execute(self) -> DataFrame:
        """Returns the numbers of rows affected, updated, deleted and inserted."""
        spark, view = self._source.sparkSession, f"merge_source_{uuid4().hex}"
        clauses = sorted(self._clauses, key=lambda clause: KINDS.index(clause[0]))
        statement = (
            f"MERGE {'WITH SCHEMA EVOLUTION ' if self._evolves else ''}INTO {self._target} "
            f"USING {view} AS {alias_of(self._source)} ON {self._on} "
            + " ".join(f"WHEN {kind}{rest}" for kind, rest in clauses)
        )
        self._source.createTempView(view)
        try:
            return spark.sql(statement)
        except AnalysisException as error:
            # The view has one name, and hides those of a join's sides.
            sides = [getattr(plan, "_alias", None) for plan in plans_beneath(self._source)]
            hidden = [side for side in sides if side and name(side) != alias_of(self._source)]
            mentions = (re.search(rf"\b{re.escape(side)}`?\.", str(error)) for side in hidden)
            if "UNRESOLVED_COLUMN" in str(error) and any(mentions):
                raise refusal("naming a source's columns by several aliases") from error
            raise
        finally:
            spark.sql(f"DROP VIEW {view}")

    def _update(self, kind: str, condition: Condition, values: Values) -> Self:
        if assignments := self._speller.assignments(values):
            return self._when(kind, condition, f"UPDATE SET {assignments}")
        if condition is not None:
            raise refusal("an update that has a condition and sets nothing")
        # Delta leaves such a clause out, and Microsoft's tutorials are written so.
        return self

    def _when(self, kind: str, condition: Condition, action: str) -> Self:
        rest = f"{self._speller.condition('AND', condition)} THEN {action}"
        return replace(self, _clauses=(*self._clauses, (kind, rest)))
