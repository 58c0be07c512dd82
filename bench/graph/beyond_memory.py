"""Queries whose groups, sorted rows or smaller side do not fit in memory."""

import statistics
from collections.abc import Iterator

from bench.context import Context
from bench.graph import peers
from bench.graph.command import lakewarden
from bench.graph.queries import BY_USER, summary
from bench.graph.single import OURS, cells, same_rows, theirs
from bench.markdown import table
from bench.verify import require

LIMIT_MIB = 1024
QUERIES = {
    "Group by text": summary("count(*) * max(amount)", "events GROUP BY token"),
    "Distinct count": "SELECT count(DISTINCT token) FROM events",
    "Join on a number": summary(
        "length(a.token) + length(b.token)", "events a JOIN events b ON a.id = b.id + 1"
    ),
    "Left join on text": summary(
        "b.amount", "events a LEFT JOIN events b ON a.token = b.token AND a.kind = b.kind"
    ),
    "`INTERSECT`": summary(
        "length(token)",
        "(SELECT token FROM events INTERSECT SELECT token FROM events WHERE amount > 9) t",
    ),
    "Window": summary(f"length(token) * row_number() OVER ({BY_USER})", "events"),
}


def spilling(context: Context) -> Iterator[str]:
    workspace, rows = context.data["events-20m"], []
    with peers.own_process() as process:
        for title, query in QUERIES.items():
            script = [f"SET memory_limit = '{LIMIT_MIB}MiB'", query]
            ours, duckdb = [], []
            for _ in range(context.repeat):
                seconds, expected = process.submit(theirs, peers.duckdb, workspace, script).result()
                timing, found = lakewarden(context, workspace, "sql", query, memory=LIMIT_MIB << 20)
                is_same = same_rows([tuple(row.values()) for row in found], expected)
                require(is_same, f"Lakewarden and DuckDB disagree on {title}")
                ours.append(timing)
                duckdb.append(seconds)
            median = statistics.median(timing.seconds for timing in ours)
            times = cells({OURS: median, "DuckDB": statistics.median(duckdb)})
            peak = max(timing.peak_bytes or 0 for timing in ours) >> 20
            rows.append({"Query": title, **times, "Peak memory": f"{peak} MiB"})
    yield table(f"20 million events under a limit of {LIMIT_MIB} MiB", rows)
