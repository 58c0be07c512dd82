"""The same work through each way into the engine, beside Sail over Spark Connect."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.context import Context
from bench.graph.command import lakewarden
from bench.graph.work import TABLES
from bench.interfaces import client
from bench.markdown import Row, ratio, table
from bench.package import install
from bench.verify import require
from tests.support.serve import serving

# The seconds taken and a number that stands for the result, by work.
Measures = dict[str, tuple[float, int]]

SAIL = """
import subprocess, sys
from pysail.spark import SparkConnectServer
server = SparkConnectServer("127.0.0.1", 0)
server.start()
address = f"sc://127.0.0.1:{server.listening_address[1]}"
subprocess.run([sys.executable, sys.argv[1], address], check=True)
server.stop()
"""
API = """
import json, sys, time, lakewarden, pandas, pyarrow
lakewarden.sql("SELECT 1").to_pandas()
measures = {}
for name, query in json.load(sys.stdin).items():
    start = time.perf_counter()
    result = lakewarden.sql(query)
    count = len(result.to_pandas() if name.endswith("pandas") else result.rows)
    measures[name] = time.perf_counter() - start, count
print(json.dumps(measures))
"""
AS_ROWS = {"A trivial query": client.TRIVIAL} | {
    f"{name}, as rows": query for name, query in client.QUERIES.items()
}
IN_PANDAS = {f"{name}, in pandas": query for name, query in client.QUERIES.items()}


def python(context: Context, *arguments: str, given: str = "", **variables: str) -> Measures:
    variables |= {"HOME": str(context.scratch), "TZ": "UTC", "PYTHONWARNINGS": "ignore"}
    output = subprocess.check_output(
        [sys.executable, *arguments], input=given, env=variables, cwd=context.scratch, text=True
    )
    measures: Measures = json.loads(output)
    return measures


def sail(context: Context, _: Path) -> Measures:
    return python(context, "-c", SAIL, client.__file__, RUST_LOG="error")


def served(context: Context, workspace: Path) -> Measures:
    with serving(context.binaries / "lakewarden", workspace) as server:
        return python(context, client.__file__, server.url)


def notebook(context: Context, workspace: Path) -> Measures:
    _, report = lakewarden(context, workspace, "run", client.__file__, f"--python={sys.executable}")
    measures: Measures = json.loads(report["activities"]["client"]["exitVal"])
    return measures


def api(context: Context, _: Path) -> Measures:
    queries = json.dumps(AS_ROWS | IN_PANDAS)
    return python(context, "-c", API, given=queries, PYTHONPATH=str(install(context)))


def command(context: Context, workspace: Path) -> Measures:
    """Each is a whole process, which prints JSON."""
    runs = {name: lakewarden(context, workspace, "sql", query) for name, query in AS_ROWS.items()}
    return {name: (timing.seconds, len(rows)) for name, (timing, rows) in runs.items()}


WAYS: dict[str, Callable[[Context, Path], Measures]] = {
    "Sail": sail,
    "A notebook": notebook,
    "`serve`": served,
    "`lakewarden.sql`": api,
    "`sql --json`": command,
}


def interfaces(context: Context) -> Iterator[str]:
    workspace = context.scratch / "interfaces"
    (workspace / TABLES).mkdir(parents=True)
    rounds = [
        {name: way(context, workspace) for name, way in WAYS.items()} for _ in range(context.repeat)
    ]

    def seconds(work: str, way: str) -> float:
        return statistics.median(each[way][work][0] for each in rounds)

    def row(work: str) -> Row:
        ways = [way for way in WAYS if work in rounds[0][way]]
        answers = {each[way][work][1] for each in rounds for way in ways}
        require(len(answers) == 1, f"the answers differ for {work}: {answers}")
        took = partial(seconds, work)
        cells = {way: f"{took(way) * 1000:,.1f} ms" for way in ways}
        for way in ways[1:]:
            cells[way] += f", {ratio(took('Sail'), took(way))}"
        return {"Work": work, **cells}

    yield table("Each way in, and how many times as fast as Sail", [*map(row, rounds[0]["Sail"])])


CASES = {"interfaces": interfaces}
