"""Questions to a long history: `lakewarden runs`, and DuckDB's SQL on the same files."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.dataset
from deltalake import write_deltalake

from bench.context import Context
from bench.markdown import our_cells, peer_cells, table
from bench.race import Contender, Timing, timed
from bench.verify import require

RUNS = 2000
RUNS_IN_A_FILE = 500
LAST_START = datetime(2026, 12, 1, tzinfo=UTC)
ASKED_RUN = "20261126-200000-00000100"
ASKED_TABLE = "table00500"
QUESTIONS = {
    "The latest runs": ([], "runs", "kind = 'run' ORDER BY started_at DESC LIMIT 20"),
    "One run": ([ASKED_RUN], "rows", f"run_id = '{ASKED_RUN}' AND kind <> 'run'"),
    "One table's trend": (
        ["--table", ASKED_TABLE],
        "rows",
        f"kind = 'table' AND name LIKE '%/{ASKED_TABLE}' ORDER BY started_at DESC LIMIT 20",
    ),
}


def write_history(context: Context, history: Path) -> None:
    """One real audit of 1,000 tables, repeated as if it had run every hour."""
    context.command("audit", context.data["estate-1000"], "--history", history)
    audit = pyarrow.dataset.dataset(history / "segment=finished").to_table()

    def run(hours: int) -> pa.Table:
        rows = audit.drop_columns(["started_at", "run_id"])
        start = LAST_START - timedelta(hours=hours)
        own = {"started_at": start, "run_id": f"{start:%Y%m%d-%H%M%S}-{hours:08}"}
        for name, value in {**own, "segment": "finished"}.items():
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        return rows

    for oldest in range(RUNS, 0, -RUNS_IN_A_FILE):
        runs = map(run, range(oldest, oldest - RUNS_IN_A_FILE, -1))
        write_deltalake(history, pa.concat_tables(runs), mode="append", schema_mode="merge")


def questions(context: Context) -> Iterator[str]:
    context.data.builders["long-history"] = partial(write_history, context)
    rows = [{"Question": name} | ask(context, *question) for name, question in QUESTIONS.items()]
    yield table(f"A history of {RUNS:,} audits of 1,000 tables", rows)


def ask(context: Context, arguments: list[str], key: str, condition: str) -> dict[str, str]:
    answers: dict[str, list[Any]] = {}

    def ours(history: Path) -> Timing:
        timing, printed = context.command("runs", *arguments, "--json", "--history", history)
        answers["ours"] = json.loads(printed)[key]
        return timing

    def theirs(history: Path) -> Timing:
        files = f"read_parquet('{history}/segment=finished/*.parquet', union_by_name = true)"
        with duckdb.connect() as session:

            def query() -> None:
                found = session.sql(f"SELECT * FROM {files} WHERE {condition}")
                answers["theirs"] = found.to_arrow_table().to_pylist()

            return timed(query)

    def verify(_: Path) -> None:
        mine, peer = (
            sorted((row["run_id"], row["kind"], row["name"]) for row in answer)
            for answer in answers.values()
        )
        require(bool(mine) and mine == peer, "the answers differ")

    sides = Contender("runs", {"": ours}, verify), Contender("DuckDB", {"": theirs}, verify)
    result, peer = context.race(context.data["long-history"], *sides)
    return our_cells(result) | peer_cells("DuckDB", peer, result)


CASES = {"long-history": questions}
