"""Reads and writes through the engine on tables of unusual shapes, beside the fastest peer.

Every side is running before it is timed, and meets the table at a path that it has never seen.
Libraries race libraries: Lakewarden's Python API against deltalake, Polars and DuckDB. Servers race
servers: `lakewarden serve` against Sail, through the same Spark Connect client.
"""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession

from bench import fabric
from bench.context import Context
from bench.datasets import SNAPPY
from bench.graph.peers import own_process, sail_session
from bench.markdown import Row, ratio, table
from bench.odd_tables import BUILDERS, ODD_SHAPES, TABLE
from bench.python_api import api_process, sql
from bench.race import fresh_copy, timed
from bench.verify import require
from tests.support.readers import connect_duckdb, live_files
from tests.support.serve import serving
from tests.support.spark import sql_name

SHAPES = ["odd-tiny", "odd-wide", "odd-deep", "odd-strings", "odd-partitions", "odd-commits"]
# Peers that take long on a shape, and were never the fastest there.
LEFT_OUT = {
    "odd-wide": {"DuckDB", "Sail"},
    "odd-partitions": {"DuckDB", "Polars", "Sail"},
}
# Statements that take long on a shape, and show little there that the others do not.
SKIPPED = {
    "odd-wide": {"Partitioned CTAS"},
    "odd-deep": {"Partitioned CTAS"},
    "odd-strings": {"Partitioned CTAS"},
    "odd-partitions": {"Time travel", "CTAS"},
    "odd-commits": {"A filter", "CTAS", "Partitioned CTAS"},
}
LATENCY_MS = 30
# A statement is repeated, up to this many times, until all sides have had this long in all.
QUICK_ROUNDS, QUICK_SECONDS = 5, 0.3
API, SERVER = "Python API", "Spark Connect"
# One row in a thousand.
FEW_IDS = 10**6
HISTORY = 100

READS = {
    "Every row": "SELECT * FROM {table}",
    "A filter": f"SELECT * FROM {{table}} WHERE id < {FEW_IDS}",
    "Count": "SELECT count(*) AS key FROM {table}",
    "Time travel": "SELECT sum(key) AS key FROM {table}",
}
WRITES = {
    "CTAS": "CREATE TABLE {new} USING delta AS SELECT * FROM {table}",
    "Partitioned CTAS": "CREATE TABLE {new} USING delta PARTITIONED BY (bucket) AS {bucketed}",
    "INSERT": "INSERT INTO {table} SELECT * FROM {few}",
    "MERGE": """MERGE INTO {table} t USING {few} s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
}
STATEMENTS = READS | {"History": f"DESCRIBE HISTORY {{table}} LIMIT {HISTORY}"} | WRITES


@dataclass(frozen=True)
class Job:
    kind: str
    table: str
    # Ten rows, of which five have ids that the table has.
    few: str
    new: str
    past_version: int
    buckets: int
    storage: dict[str, str] | None = None

    @property
    def version(self) -> int | None:
        return self.past_version if self.kind == "Time travel" else None

    def bucketed(self, name: str) -> str:
        return f"SELECT *, CAST(key % {self.buckets} AS INT) AS bucket FROM {name}"

    def sql(self, name: Callable[[str], str]) -> str:
        own = name(self.table) + ("" if self.version is None else f" VERSION AS OF {self.version}")
        names = {"few": name(self.few), "new": name(self.new), "bucketed": self.bucketed(own)}
        return STATEMENTS[self.kind].format(table=own, **names)

    def sql_by_path(self) -> str:
        return self.sql(lambda folder: sql_name(Path(folder)))

    def open(self) -> DeltaTable:
        return DeltaTable(self.table, self.version, self.storage)


# The seconds taken, and what every side must agree on.
Answer = tuple[float, object]
Side = Callable[[Job], Answer]


def answer(job: Job, work: Callable[[Job], Any]) -> Answer:
    results = []
    seconds = timed(lambda: results.append(work(job))).seconds
    if job.kind not in READS:
        return seconds, len(results[0]) if job.kind == "History" else None
    rows = results[0]
    keys = pa.array(rows["key"].to_list()) if isinstance(rows, pl.DataFrame) else rows["key"]
    return seconds, (rows.shape, int(pc.sum(keys).as_py() or 0))


def through_connect(session: SparkSession | ConnectSession, job: Job) -> Any:
    frame = session.sql(job.sql_by_path())
    return None if job.kind in WRITES else frame.toArrow()


def through_api(job: Job) -> Any:
    return sql(job.sql_by_path())


def sail(job: Job) -> Answer:
    session = sail_session(False, 8192)

    def named(folder: str) -> str:
        """Sail changes only tables that have names."""
        if folder != job.table:
            return sql_name(Path(folder))
        name = Path(folder).name.replace("-", "_")
        session.sql(f"CREATE TABLE {name} USING delta LOCATION '{folder}'")
        return name

    def work(job: Job) -> Any:
        read = session.read.format("delta").load
        match job.kind:
            case "CTAS":
                return read(job.table).write.format("delta").save(job.new)
            case "Partitioned CTAS":
                rows = session.sql(job.bucketed(sql_name(Path(job.table))))
                return rows.write.format("delta").partitionBy("bucket").save(job.new)
            case "INSERT":
                return read(job.few).write.format("delta").mode("append").save(job.table)
            case "MERGE":
                return session.sql(job.sql(named)).collect()
        return through_connect(session, job)

    return answer(job, work)


def deltalake(job: Job) -> Any:
    target = job.open()
    query = QueryBuilder().register("odd", target).execute
    write = partial(write_deltalake, writer_properties=SNAPPY, storage_options=job.storage)
    match job.kind:
        case "History":
            return list(target.history(HISTORY))
        case "CTAS":
            return write(job.new, query("SELECT * FROM odd"))
        case "Partitioned CTAS":
            return write(job.new, query(job.bucketed("odd")), partition_by=["bucket"])
        case "INSERT" | "MERGE":
            source = replace(job, table=job.few).open()
            few = QueryBuilder().register("few", source).execute("SELECT * FROM few").read_all()
            if job.kind == "INSERT":
                return write(target, few, mode="append")
            merger = target.merge(few, "t.id = s.id", "s", "t", writer_properties=SNAPPY)
            return merger.when_matched_update_all().when_not_matched_insert_all().execute()
    return pa.table(query(READS[job.kind].format(table="odd")).read_all())


def polars(job: Job) -> Any:
    rows = pl.scan_delta(job.table, version=job.version)
    return pl.SQLContext(odd=rows).execute(READS[job.kind].format(table="odd"), eager=True)


def duckdb(job: Job) -> Any:
    """deltalake reads the log for it."""
    with connect_duckdb() as database:
        database.read_parquet(job.open().file_uris()).create_view("odd")
        return database.sql(READS[job.kind].format(table="odd")).to_arrow_table()


def elsewhere(process: ProcessPoolExecutor, side: Side) -> Side:
    return lambda job: process.submit(side, job).result()


def able_to(kind: str, shape: str, sides: Mapping[str, Side]) -> dict[str, Side]:
    unable = {"Polars", "DuckDB"} if kind not in READS else set()
    unable |= {"Sail"} if kind == "History" else set()
    left_out = unable | LEFT_OUT.get(shape, set())
    left_out |= {SERVER} if "Sail" in left_out else set()
    return {name: side for name, side in sides.items() if name not in left_out}


def write_few(source: Path, few: Path) -> None:
    shutil.rmtree(few, ignore_errors=True)
    query = f"""SELECT * REPLACE (key + 1 AS key, id + row_number() OVER () % 2 AS id)
        FROM (FROM read_parquet('{live_files(source)[0]}') LIMIT 10)"""
    rows = connect_duckdb().sql(query).to_arrow_table()
    write_deltalake(few, rows.cast(pa.schema(DeltaTable(source).schema().to_arrow())))


def net_change(folder: Path, original: set[str]) -> tuple[int, int]:
    """In the number of rows and the sum of their keys. `original` names the former files."""

    def tally(files: set[str]) -> tuple[int, int]:
        query = "SELECT count(*), sum(key) FROM read_parquet(?)"
        paths = [str(folder / file) for file in files]
        return connect_duckdb().execute(query, [paths]).fetchall()[0] if files else (0, 0)

    live = files_of(folder)
    gained, lost = tally(live - original), tally(original - live)
    return gained[0] - lost[0], gained[1] - lost[1]


def files_of(folder: Path) -> set[str]:
    return {file.removeprefix(f"{folder}/") for file in live_files(folder)}


class Arena:
    """One copy of a table, which moves before every attempt."""

    def __init__(self, context: Context, shape: str) -> None:
        context.data.builders |= BUILDERS
        self.source, self.repeat = context.data[shape] / TABLE, context.repeat
        folder = Path(tempfile.mkdtemp(prefix=f"{shape}-", dir=context.scratch))
        self.places = (folder / f"{folder.name}-{number}" for number in count())
        self.copy, self.files = fresh_copy(self.source, next(self.places)), files_of(self.source)
        few = folder / "few"
        write_few(self.source, few)
        buckets = max(10, len({Path(file).parent for file in self.files}) // 10)
        self.job = Job("", "", str(few), "", DeltaTable(self.source).version() - 1, buckets)

    def attempt(self, kind: str, side: Side) -> Answer:
        self.copy = self.copy.rename(next(self.places))
        new = next(self.places)
        seconds, found = side(replace(self.job, kind=kind, table=str(self.copy), new=str(new)))
        if "CTAS" in kind:
            found = net_change(new, set())
            shutil.rmtree(new)
        elif kind in WRITES:
            found = net_change(self.copy, self.files)
            fresh_copy(self.source, self.copy)
        return seconds, found

    def race(self, kind: str, sides: Mapping[str, Side]) -> dict[str, float]:
        timings: dict[str, list[float]] = {name: [] for name in sides}
        answers = {}
        for done in range(max(self.repeat, QUICK_ROUNDS if kind not in WRITES else 0)):
            if done >= self.repeat and sum(map(sum, timings.values())) > QUICK_SECONDS:
                break
            for name, side in sides.items():
                seconds, answers[name] = self.attempt(kind, side)
                print(
                    f"{self.source.parents[3].name}: {kind}: {name}: {seconds:.3f} s",
                    file=sys.stderr,
                )
                timings[name].append(seconds)
        require(len(set(answers.values())) == 1, f"{kind}: the answers differ: {answers}")
        return {name: statistics.median(seconds) for name, seconds in timings.items()}

    def warm_up(self, sides: Mapping[str, Side]) -> None:
        """So that no side's first use of a library, a thread pool or a connection is timed."""
        for kind in "Every row", "CTAS":
            for side in able_to(kind, "", sides).values():
                side(replace(self.job, kind=kind, table=str(self.copy), new=str(next(self.places))))


def cells(timings: dict[str, float]) -> Row:
    api, server, sailed = timings.pop(API), timings.pop(SERVER, None), timings.pop("Sail", None)
    library, best = min(timings.items(), key=lambda timing: timing[1])
    row = {API: f"{api:.3f} s", "Fastest library": f"{best:.3f} s ({library})"}
    row["Ratio"] = ratio(best, api)
    if server and sailed:
        row |= {SERVER: f"{server:.3f} s", "Sail": f"{sailed:.3f} s"}
        row["vs Sail"] = ratio(sailed, server)
    return row


def statements(shape: str, context: Context) -> Iterator[str]:
    with (
        api_process(context) as package,
        own_process() as sailing,
        serving(context.binaries / "lakewarden", context.scratch / "served") as server,
        server.session() as session,
    ):
        sides: dict[str, Side] = {
            API: elsewhere(package, partial(answer, work=through_api)),
            SERVER: partial(answer, work=partial(through_connect, session)),
            "deltalake": partial(answer, work=deltalake),
            "Polars": partial(answer, work=polars),
            "DuckDB": partial(answer, work=duckdb),
            "Sail": elsewhere(sailing, sail),
        }
        Arena(context, "odd-tiny").warm_up(able_to("Count", shape, sides))
        arena = Arena(context, shape)
        tenth = Arena(context, f"{shape}-tenth") if f"{shape}-tenth" in BUILDERS else None
        rows = []
        for kind in STATEMENTS:
            if kind in SKIPPED.get(shape, ()):
                continue
            timings = arena.race(kind, able_to(kind, shape, sides))
            growth = tenth and ratio(timings[API], tenth.race(kind, {API: sides[API]})[API])
            growth_cell = {"Against a tenth": growth} if growth else {}
            rows.append({"Statement": kind} | cells(timings) | growth_cell)
    yield table(f"Statements. {ODD_SHAPES[shape].title}", rows)


def with_latency(context: Context) -> Iterator[str]:
    """Lakewarden's time is the whole command, which also finds the lakehouse by its name."""
    context.data.builders |= BUILDERS
    source, rows = context.data["odd-tiny"], []
    original = files_of(source / TABLE)

    def ours(job: Job, variables: dict[str, str]) -> float:
        where = (
            "--workspace",
            f"fabric:{TABLE.parts[0]}",
            "--lakehouse",
            Path(TABLE.parts[1]).stem,
        )
        statement = job.sql(lambda address: Path(address).name)
        return context.command("sql", *where, statement, variables=variables)[0].seconds

    def theirs(job: Job, variables: dict[str, str]) -> float:
        return answer(replace(job, storage=fabric.storage_options(variables)), deltalake)[0]

    def attempt(job: Job, side: Callable[[Job, dict[str, str]], float]) -> Answer:
        estate = fresh_copy(source, context.scratch / "tenant")
        write_few(source / TABLE, estate / TABLE.with_name("few"))
        with fabric.serve(
            context, estate, "--accept-batch-delete", latency=f"{LATENCY_MS}ms"
        ) as variables:
            seconds = side(job, variables)
        if job.kind == "CTAS":
            return seconds, net_change(estate / TABLE.with_name("new"), set())
        return seconds, net_change(estate / TABLE, original)

    for kind in "Every row", "INSERT", "MERGE", "CTAS":
        own, few, new = (f"az://{TABLE.with_name(name)}" for name in (TABLE.name, "few", "new"))
        job = Job(kind, own, few, new, past_version=0, buckets=0)
        turns = [(attempt(job, ours), attempt(job, theirs)) for _ in range(context.repeat)]
        require(all(us[1] == peer[1] for us, peer in turns), f"{kind}: the tables differ: {turns}")
        us, peer = (statistics.median(turn[side][0] for turn in turns) for side in (0, 1))
        times = {"Lakewarden": f"{us:.3f} s", "deltalake": f"{peer:.3f} s"}
        rows.append({"Statement": kind} | times | {"Ratio": ratio(peer, us)})
    yield table(f"Statements. A tiny table, {LATENCY_MS} ms away", rows)


CASES: dict[str, Callable[[Context], Iterator[str]]] = {
    **{shape.replace("odd", "statements"): partial(statements, shape) for shape in SHAPES},
    "statements-latency": with_latency,
}
