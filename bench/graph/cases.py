"""The cases of `lakewarden run` and `lakewarden sql`."""

from collections.abc import Callable, Iterator
from functools import partial

from bench.context import Context
from bench.graph import activities, beyond_memory, python, queries, star, tpch

PEERS = list(star.WAYS)
# At 50 million sales Spark takes many minutes and Sail fails, so they run only when asked for.
QUICK_PEERS = ["duckdb"]

CASES: dict[str, Callable[[Context], Iterator[str]]] = {
    "star-5m-2": partial(star.readers, 5, 2, PEERS),
    "star-5m-8": partial(star.readers, 5, 8, PEERS),
    "star-50m-2": partial(star.readers, 50, 2, QUICK_PEERS),
    "star-50m-8": partial(star.readers, 50, 8, QUICK_PEERS),
    "star-every-column": star.every_column,
    "star-short-of-memory": star.short_of_memory,
    "activities": activities.trivial,
    "star-pyspark": python.star_schema,
    "python-activities": python.trivial,
    "queries": queries.shapes,
    "beyond-memory": beyond_memory.spilling,
    "tpch": tpch.scale_one,
}
