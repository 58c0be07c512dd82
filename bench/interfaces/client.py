"""Times PySpark calls. It runs as a notebook, or as a program that is given a server's address.

Each piece of work gives a number that stands for its result. A line of JSON holds them all.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

import numpy
import pandas
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.pandas.functions import pandas_udf

MILLION = 1_000_000
TRIVIAL_RUNS = 50
TRIVIAL = "SELECT 1 AS id"
TALL = (
    "SELECT id, id / 7 AS share, concat('name ', id % 1000) AS name, "
    f"date_add(DATE'2020-01-01', int(id % 999)) AS day FROM range({MILLION})"
)
WIDE = f"SELECT id, {', '.join(f'id + {n} AS c{n}' for n in range(1, 1000))} FROM range(1000)"
LONG = "SELECT id, repeat(string(id % 10), 100000) AS text FROM range(500)"
QUERIES = {"A million rows": TALL, "1,000 columns": WIDE, "500 strings of 100 kB": LONG}


def total(frame: DataFrame, column: Any) -> int:
    return int(frame.agg(f.sum(column)).collect()[0][0])


def label(number: int) -> str:
    return f"item {number % 1000}"


def doubled(numbers: pandas.Series) -> pandas.Series:
    return numbers * 2


def doubled_ids() -> Any:
    return pandas_udf(doubled, "long")("id")  # type: ignore[call-overload]


def evens(frames: Any) -> Iterator[pandas.DataFrame]:
    return (frame[frame.id % 2 == 0] for frame in frames)


def largest(group: Any) -> Any:
    return group.tail(1)[["key"]]


def work(spark: SparkSession) -> Iterator[tuple[str, Callable[[], int]]]:
    rows = spark.range(MILLION)
    keyed = rows.withColumn("key", f.col("id") % 500)
    ids = numpy.arange(MILLION)
    frame = pandas.DataFrame({"id": ids, "share": ids / 7, "name": (ids % 1000).astype(str)})
    tuples = [(n, n / 7, label(n), date(2020, 1, 1 + n % 28)) for n in range(MILLION // 10)]
    for name, query in QUERIES.items():
        yield f"{name}, as rows", lambda q=query: len(spark.sql(q).collect())  # type: ignore[misc]
        yield f"{name}, in pandas", lambda q=query: len(spark.sql(q).toPandas())  # type: ignore[misc]
    yield from {
        "createDataFrame of a million rows in pandas": lambda: total(
            spark.createDataFrame(frame), "id"
        ),
        "createDataFrame of 100,000 tuples": lambda: total(
            spark.createDataFrame(tuples, ["id", "share", "name", "day"]), "id"
        ),
        "Python UDF, a million rows": lambda: total(rows, f.length(f.udf(label)("id"))),
        "pandas UDF, 10 million rows": lambda: total(
            spark.range(10 * MILLION),
            doubled_ids(),
        ),
        "mapInPandas, 10 million rows": lambda: total(
            spark.range(10 * MILLION).mapInPandas(evens, "id long"), "id"
        ),
        "applyInPandas, 500 groups": lambda: total(
            keyed.groupBy("key").applyInPandas(largest, "key long"), "key"
        ),
    }.items()


def measure(spark: SparkSession) -> Iterator[tuple[str, tuple[float, int]]]:
    # The processes of functions start here, untimed.
    total(spark.range(100_000), doubled_ids())
    start = time.perf_counter()
    found = [len(spark.sql(TRIVIAL).collect()) for _ in range(TRIVIAL_RUNS)]
    yield "A trivial query", ((time.perf_counter() - start) / TRIVIAL_RUNS, found[-1])
    for name, run in work(spark):
        start = time.perf_counter()
        answer = run()
        yield name, (time.perf_counter() - start, answer)


if __name__ == "__main__":
    builder = SparkSession.builder.remote(sys.argv[1]) if sys.argv[1:] else SparkSession.builder
    results = json.dumps(dict(measure(builder.getOrCreate())))
    if sys.argv[1:]:
        print(results)
    else:
        sys.modules["notebookutils"].notebook.exit(results)
