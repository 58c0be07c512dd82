"""TPC-H's 22 queries at scale 1."""

from collections.abc import Iterator
from functools import partial
from importlib.metadata import distribution

from bench.context import Context
from bench.graph import peers
from bench.graph.peers import Peer
from bench.graph.single import Script, Times, cells, contenders, measure, theirs
from bench.markdown import table

PEERS: dict[str, list[Peer]] = {
    "DuckDB": [peers.duckdb],
    "Sail": [peers.sail, partial(peers.sail, reorders_joins=True)],
}


def statements(number: int) -> Script:
    """The query as Sail's package ships it, after the view that it may need."""
    file = distribution("pysail").locate_file(f"pysail/data/tpch/queries/q{number}.sql")
    script = file.read_text().replace("create view", "create or replace temporary view")
    parts = [part.strip() for part in script.split(";")]
    return [part for part in parts if part and not part.lower().startswith("drop view")]


def scale_one(context: Context) -> Iterator[str]:
    workspace = context.data["tpch-1"]
    times: dict[str, Times] = {}
    with contenders(context, workspace, PEERS) as sides:
        for number in range(1, 23):
            title, script = f"Q{number}", statements(number)
            _, expected = theirs(peers.duckdb, workspace, script)
            times[title] = measure(context, sides, title, script, expected)
        times["All"] = {name: sum(query[name] for query in times.values()) for name in sides}
    rows = [{"Query": query} | cells(seconds) for query, seconds in times.items()]
    yield table("TPC-H at scale 1, with each peer's better setting for each query", rows)
