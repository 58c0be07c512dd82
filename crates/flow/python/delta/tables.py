"""`DeltaTable`. Each call is one SQL statement on the session.

There is no `__all__`, because notebooks use the PySpark names that `import *` brings along.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Dict, List, NoReturn, Optional, Tuple, Union  # noqa: F401, UP035

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, functions  # noqa: F401
from pyspark.sql.types import DataType, StructField, StructType  # noqa: F401

from . import _merge, _spelling
from . import exceptions as _exceptions  # noqa: F401
from ._create import DeltaTableBuilder, IdentityGenerator  # noqa: F401
from ._merge import DeltaMergeBuilder

if TYPE_CHECKING:
    from typing import Self

# Any other failure, such as a refused sign-in, must not pass for a missing table.
_ABSENCES = {
    "DELTA_MISSING_DELTA_TABLE",
    "DELTA_ONLY_OPERATION",
    "DELTA_PATH_DOES_NOT_EXIST",
    "DELTA_TABLE_NOT_FOUND",
    "PATH_NOT_FOUND",
    "TABLE_OR_VIEW_NOT_FOUND",
}
_UNSUPPORTED = {
    "clone",
    "cloneAtTimestamp",
    "cloneAtVersion",
    "dropFeatureSupport",
    "generate",
}


def _exists(spark: SparkSession, table: str) -> bool:
    try:
        spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1")
    except AnalysisException as error:
        if error.getCondition() in _ABSENCES:
            return False
        raise
    return True


class DeltaTable:
    def __init__(self, spark: SparkSession, table: str, alias: str | None = None) -> None:
        """`table` is its name as SQL text. Use `forName` or `forPath`."""
        self._spark = spark
        self._table = table
        self._alias = alias
        # The plan ids of the DataFrames that `toDF` has given, whose columns are the table's.
        self._frames: set[int] = set()

    @classmethod
    def forName(cls, sparkSession: SparkSession, tableOrViewName: str) -> Self:
        return cls._existing(sparkSession, _spelling.dotted_name(tableOrViewName.strip()))

    @classmethod
    def forPath(
        cls, sparkSession: SparkSession, path: str, hadoopConf: dict[str, str] | None = None
    ) -> Self:
        if hadoopConf:
            raise _spelling.refusal("hadoopConf")
        return cls._existing(sparkSession, _spelling.path_name(path))

    @classmethod
    def isDeltaTable(cls, sparkSession: SparkSession, identifier: str) -> bool:
        return _exists(sparkSession, _spelling.path_name(identifier))

    @classmethod
    def create(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder[Self]:
        return cls._builder(sparkSession, "CREATE TABLE")

    @classmethod
    def createIfNotExists(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder[Self]:
        return cls._builder(sparkSession, "CREATE TABLE IF NOT EXISTS")

    @classmethod
    def replace(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder[Self]:
        return cls._builder(sparkSession, "REPLACE TABLE")

    @classmethod
    def createOrReplace(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder[Self]:
        return cls._builder(sparkSession, "CREATE OR REPLACE TABLE")

    @classmethod
    def convertToDelta(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise _spelling.refusal("convertToDelta")

    def __getattr__(self, method: str) -> NoReturn:
        if method in _UNSUPPORTED:
            raise _spelling.refusal(method)
        raise AttributeError(f"'DeltaTable' object has no attribute '{method}'")

    def toDF(self) -> DataFrame:
        frame = self._spark.table(self._table)
        frame = frame if self._alias is None else frame.alias(self._alias)
        self._frames.update(plan._plan_id for plan in _merge.plans_beneath(frame))
        return frame

    def alias(self, aliasName: str) -> Self:
        aliased = type(self)(self._spark, self._table, aliasName)
        aliased._frames = self._frames
        return aliased

    def delete(self, condition: str | Column | None = None) -> None:
        where = self._speller().condition("WHERE", condition)
        self._spark.sql(f"DELETE FROM {self._target()}{where}")

    def update(
        self, condition: str | Column | None = None, set: dict[str, Any] | None = None
    ) -> None:
        speller = self._speller()
        changes, where = speller.assignments(set), speller.condition("WHERE", condition)
        self._spark.sql(f"UPDATE {self._target()} SET {changes}{where}")

    def merge(self, source: DataFrame, condition: str | Column) -> DeltaMergeBuilder:
        if not isinstance(source, DataFrame):
            raise TypeError("the source of a merge must be a DataFrame")
        speller = self._speller(source)
        return DeltaMergeBuilder(self._target(), source, speller, speller.spell(condition))

    def history(self, limit: int | None = None) -> DataFrame:
        most = "" if limit is None else f" LIMIT {int(limit)}"
        return self._spark.sql(f"DESCRIBE HISTORY {self._table}{most}")

    def detail(self) -> DataFrame:
        return self._spark.sql(f"DESCRIBE DETAIL {self._table}")

    def optimize(self) -> DeltaOptimizeBuilder:
        return DeltaOptimizeBuilder(self._spark, self._table)

    def vacuum(self, retentionHours: float | None = None) -> DataFrame:
        retain = "" if retentionHours is None else f" RETAIN {float(retentionHours):f} HOURS"
        self._spark.sql(f"VACUUM {self._table}{retain}")
        return self._spark.range(0).select()

    def restoreToVersion(self, version: int) -> DataFrame:
        return self._spark.sql(f"RESTORE TABLE {self._table} TO VERSION AS OF {int(version)}")

    def restoreToTimestamp(self, timestamp: str) -> DataFrame:
        time = _spelling.text(timestamp)
        return self._spark.sql(f"RESTORE TABLE {self._table} TO TIMESTAMP AS OF {time}")

    def upgradeTableProtocol(self, readerVersion: int, writerVersion: int) -> None:
        self._set(
            f"'delta.minReaderVersion' = '{int(readerVersion)}', "
            f"'delta.minWriterVersion' = '{int(writerVersion)}'"
        )

    def addFeatureSupport(self, featureName: str) -> None:
        self._set(f"{_spelling.text(f'delta.feature.{featureName}')} = 'supported'")

    @classmethod
    def _existing(cls, spark: SparkSession, table: str) -> Self:
        if not _exists(spark, table):
            raise AnalysisException(f"[DELTA_MISSING_DELTA_TABLE] {table} is not a Delta table.")
        return cls(spark, table)

    @classmethod
    def _builder(cls, spark: SparkSession | None, verb: str) -> DeltaTableBuilder[Self]:
        session = spark or SparkSession.active()
        return DeltaTableBuilder(session, verb, lambda table: cls(session, table))

    def _set(self, properties: str) -> None:
        self._spark.sql(f"ALTER TABLE {self._table} SET TBLPROPERTIES ({properties})")

    def _qualifier(self) -> str:
        if self._alias is not None:
            return _spelling.name(self._alias)
        return "_target" if "/" in self._table else self._table

    def _target(self) -> str:
        qualifier = self._qualifier()
        return self._table if qualifier == self._table else f"{self._table} AS {qualifier}"

    def _speller(self, source: DataFrame | None = None) -> _spelling.Speller:
        def qualifier(plan_id: int) -> str | None:
            if plan_id in self._frames:
                return self._qualifier()
            if source is None or all(it._plan_id != plan_id for it in _merge.plans_beneath(source)):
                return None
            return _merge.alias_of(source)

        return _spelling.Speller(self._spark, qualifier)


class DeltaOptimizeBuilder:
    def __init__(self, spark: SparkSession, table: str, filters: tuple[str, ...] = ()) -> None:
        self._spark = spark
        self._table = table
        self._filters = filters

    def where(self, partitionFilter: str) -> Self:
        filters = (*self._filters, _spelling.fragment(partitionFilter))
        return type(self)(self._spark, self._table, filters)

    def executeCompaction(self) -> DataFrame:
        return self._execute("")

    def executeZOrderBy(self, *cols: str | Iterable[str]) -> DataFrame:
        return self._execute(f" ZORDER BY ({_spelling.names(cols)})")

    def _execute(self, order: str) -> DataFrame:
        where = f" WHERE {' AND '.join(self._filters)}" if self._filters else ""
        return self._spark.sql(f"OPTIMIZE {self._table}{where}{order}")
