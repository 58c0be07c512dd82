"""What an activity costs when its SQL costs nothing, in wide and deep graphs of two sizes."""

import statistics
from collections.abc import Callable, Iterator
from itertools import pairwise

from bench.context import MIB, Context
from bench.graph.command import lakewarden
from bench.graph.work import TABLES, write_graph
from bench.markdown import Row, ratio, table
from bench.race import Timing
from bench.verify import require

COUNT = 1000
VIEW = "CREATE TEMPORARY VIEW {} AS SELECT id % 10 AS k, count(*) AS n FROM range(1000) GROUP BY 1"

# Each notebook's SQL, and what each depends on.
Graph = tuple[dict[str, str], dict[str, list[str]]]


def independent(names: list[str]) -> Graph:
    return {name: f"SELECT '{name}' AS name" for name in names}, {}


def chain(names: list[str]) -> Graph:
    return independent(names)[0], {later: [earlier] for earlier, later in pairwise(names)}


def one_view(names: list[str]) -> Graph:
    first, *readers = names
    notebooks = dict.fromkeys(readers, f"SELECT sum(n) FROM {first}")
    return {first: VIEW.format(first), **notebooks}, {name: [first] for name in readers}


def chain_of_views(names: list[str]) -> Graph:
    notebooks = {
        later: f"{VIEW.format(later)}; SELECT sum(n) FROM {earlier}"
        for earlier, later in pairwise(names)
    }
    return {names[0]: VIEW.format(names[0]), **notebooks}, chain(names)[1]


SHAPES: dict[str, Callable[[list[str]], Graph]] = {
    "Independent": independent,
    "One chain": chain,
    "All read one view": one_view,
    "Each reads the last one's view": chain_of_views,
}


def measure(context: Context, shape: str, count: int) -> Timing:
    workspace = context.scratch / f"activities-{count}"
    (workspace / TABLES).mkdir(parents=True, exist_ok=True)
    graph = write_graph(workspace, *SHAPES[shape]([f"step{number}" for number in range(count)]))
    runs = [lakewarden(context, workspace, "run", str(graph)) for _ in range(context.repeat)]
    for _, report in runs:
        statuses = [activity["status"] for activity in report["activities"].values()]
        require(statuses == ["succeeded"] * count, "not every activity succeeded")
    return Timing(statistics.median(it.seconds for it, _ in runs), runs[0][0].peak_bytes)


def trivial(context: Context) -> Iterator[str]:
    def row(shape: str) -> Row:
        small, large = (measure(context, shape, count) for count in (COUNT, 10 * COUNT))
        return {
            "Graph": shape,
            "Whole command": f"{small.seconds:.3f} s",
            "Each activity": f"{small.seconds / COUNT * 1000:.2f} ms",
            "Ten times as many": f"{large.seconds:.3f} s, {(large.peak_bytes or 0) // MIB} MiB",
            "Time": ratio(large.seconds, small.seconds),
        }

    yield table(f"{COUNT:,} activities, each a notebook of one SELECT", [*map(row, SHAPES)])
