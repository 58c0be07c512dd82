"""MERGE, UPDATE and DELETE of 1% of 10 million rows. Four in five merged rows update one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from bench.context import MIB, Context
from bench.datasets import SNAPPY
from bench.markdown import our_cells, peer_cells, ratio, table
from bench.python_api import api_process, sql
from bench.race import Attempt, Contender, Timing, timed
from tests.support.readers import connect_duckdb, live_files
from tests.support.spark import sql_name

ROWS = 10_000_000
FILES = 20
UPDATES, INSERTS = 80_000, 20_000

# The keys that are updated. The table is in the order of its key.
KEYS = {
    "spread": f"range(0, {ROWS}, {ROWS // UPDATES})",
    "clustered": f"range({ROWS - UPDATES}, {ROWS})",
}
# What a match sets, in SQL and for deltalake.
UPDATES_OF = {"every column": None, "two columns": {"status": "s.status", "amount": "s.amount"}}
# Each holds for 1% of the rows.
CONDITIONS = {"spread": "customer % 100 = 7", "clustered": f"id >= {ROWS - ROWS // 100}"}
LIMITS_IN_MIB = (256, 1024)


def orders(keys: str, seed: int) -> pa.Table:
    draw = f"hash(range, {seed})"
    query = f"""SELECT range AS id, ({draw} % 1000000)::BIGINT AS customer,
        DATE '2020-01-01' + (range // 6000)::INT AS day,
        make_timestamp((1600000000000000 + {draw} % 100000000000000)::BIGINT)::TIMESTAMPTZ
            AS changed,
        ['open', 'paid', 'shipped', 'returned'][1 + ({draw} // 7 % 4)::INT] AS status,
        ({draw} // 11 % 50)::INT AS quantity,
        ({draw} // 13 % 1000000 / 100)::DECIMAL(12, 2) AS amount,
        'order ' || hex({draw}) AS reference FROM {keys}"""
    connection = connect_duckdb()
    connection.execute("SET TimeZone = 'UTC'")
    return pa.table(connection.sql(query))


def write_tables(folder: Path) -> None:
    size = ROWS // FILES
    for start in range(0, ROWS, size):
        rows = orders(f"range({start}, {start + size})", 0)
        write_deltalake(folder / "orders", rows, mode="append", writer_properties=SNAPPY)
    for name, keys in KEYS.items():
        rows = pa.concat_tables([orders(keys, 1), orders(f"range({ROWS}, {ROWS + INSERTS})", 1)])
        write_deltalake(folder / name, rows, writer_properties=SNAPPY)


def source_of(context: Context) -> Path:
    context.data.builders["changed-orders"] = write_tables
    return context.data["changed-orders"]


def merge_text(keys: str, sets: dict[str, str] | None, folder: Path) -> str:
    changes = ", ".join(f"{column} = {value}" for column, value in (sets or {}).items())
    return f"""MERGE INTO {sql_name(folder / "orders")} t USING {sql_name(folder / keys)} s
        ON t.id = s.id WHEN MATCHED THEN UPDATE SET {changes or "*"}
        WHEN NOT MATCHED THEN INSERT *"""


def theirs(keys: str, sets: dict[str, str] | None, streamed: bool, folder: Path) -> Timing:
    target, source = DeltaTable(folder / "orders"), DeltaTable(folder / keys).to_pyarrow_table()

    def merge() -> object:
        merger = target.merge(
            source, "t.id = s.id", "s", "t", writer_properties=SNAPPY, streamed_exec=streamed
        )
        merger = merger.when_matched_update(sets) if sets else merger.when_matched_update_all()
        return merger.when_not_matched_insert_all().execute()

    return timed(merge)


def digest(rows: str, **tables: Path) -> object:
    query = f"SELECT count(*), bit_xor(hash(each)) FROM ({rows}) each"
    files = {name: live_files(folder) for name, folder in tables.items()}
    return connect_duckdb().execute(query, files).fetchone()


def expected_digest(folder: Path, keys: str, sets: dict[str, str] | None) -> object:
    replaced = ", ".join(f"{value} AS {column}" for column, value in (sets or {}).items())
    rows = f"""WITH t AS (FROM read_parquet($t)), s AS (FROM read_parquet($s))
        SELECT * FROM t ANTI JOIN s USING (id) UNION ALL SELECT * FROM s ANTI JOIN t USING (id)
        UNION ALL SELECT {f"t.* REPLACE ({replaced})" if sets else "s.*"}
        FROM t JOIN s ON t.id = s.id"""
    return digest(rows, t=folder / "orders", s=folder / keys)


def verify(expected: object, folder: Path) -> None:
    if digest("FROM read_parquet($t)", t=folder / "orders") != expected:
        raise RuntimeError(f"the wrong rows were left in {folder}")


def merge(keys: str, context: Context) -> Iterator[str]:
    """deltalake has opened the table and read the source before it is timed."""

    def command(sets: dict[str, str] | None, folder: Path) -> Timing:
        return context.command("sql", merge_text(keys, sets, folder))[0]

    def api(sets: dict[str, str] | None, folder: Path) -> Timing:
        return process.submit(timed, partial(sql, merge_text(keys, sets, folder))).result()

    source, results = source_of(context), []
    with api_process(context) as process:
        for title, sets in UPDATES_OF.items():
            check = partial(verify, expected_digest(source, keys, sets))
            settings = {
                "streamed": partial(theirs, keys, sets, True),
                "pruned by the source": partial(theirs, keys, sets, False),
            }
            own, called, peer = context.race(
                source,
                Contender("lakewarden", {"": partial(command, sets)}, check),
                Contender("api", {"": partial(api, sets)}, check),
                Contender("deltalake", settings, check),
            )
            row = {"Updates": title} | our_cells(own) | peer_cells("deltalake", peer, own)
            row["Python API"] = f"{called.seconds:.3f} s"
            results.append(row | {"API vs deltalake": ratio(peer.seconds, called.seconds)})
    yield table(f"MERGE of 1% into 10 million rows, keys {keys}", results)


def statement(context: Context, text: str, *options: str) -> Attempt:
    def attempt(folder: Path) -> Timing:
        return context.command("sql", text.format(sql_name(folder / "orders")), *options)[0]

    return attempt


def call(change: Callable[[DeltaTable], object], folder: Path) -> Timing:
    return timed(partial(change, DeltaTable(folder / "orders")))


def leaves(rows: str, source: Path) -> Callable[[Path], None]:
    """Checks for the rows that a query, given the table as `{}`, makes of the original."""
    return partial(verify, digest(rows.format("read_parquet($t)"), t=source / "orders"))


def update_and_delete(context: Context) -> Iterator[str]:
    source, results = source_of(context), []
    for keys, where in CONDITIONS.items():
        changes: dict[str, tuple[str, Callable[[DeltaTable], object], str]] = {
            "UPDATE": (
                f"UPDATE {{}} SET status = 'void' WHERE {where}",
                partial(
                    DeltaTable.update,
                    updates={"status": "'void'"},
                    predicate=where,
                    writer_properties=SNAPPY,
                ),
                f"SELECT * REPLACE (if({where}, 'void', status) AS status) FROM {{}}",
            ),
            "DELETE": (
                f"DELETE FROM {{}} WHERE {where}",
                partial(DeltaTable.delete, predicate=where, writer_properties=SNAPPY),
                f"FROM {{}} WHERE NOT ({where})",
            ),
        }
        for title, (text, change, rows) in changes.items():
            check = leaves(rows, source)
            own, peer = context.race(
                source,
                Contender("lakewarden", {"": statement(context, text)}, check),
                Contender("deltalake", {"": partial(call, change)}, check),
            )
            cells = our_cells(own) | peer_cells("deltalake", peer, own)
            results.append({"Statement": title, "Rows": keys} | cells)
    yield table("UPDATE and DELETE of 1% of 10 million rows", results)


def within_memory(context: Context) -> Iterator[str]:
    """Changes to every row, or every other, of a table that is larger than the limit."""
    source, results = source_of(context), []
    raised = "SELECT * REPLACE (quantity + 1 AS quantity) FROM {}"
    changes = {
        "MERGE of the table into itself": (
            """MERGE INTO {0} t USING {0} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET
            quantity = s.quantity + 1, reference = s.reference WHEN NOT MATCHED THEN INSERT *""",
            raised,
        ),
        "UPDATE of every row": ("UPDATE {} SET quantity = quantity + 1", raised),
        "DELETE of half": ("DELETE FROM {} WHERE id % 2 = 0", "FROM {} WHERE id % 2 = 1"),
    }
    for title, (text, rows) in changes.items():
        check = leaves(rows, source)
        for limit in LIMITS_IN_MIB:
            attempt = statement(context, text, "--memory-limit", f"{limit}MiB")
            [own] = context.race(source, Contender("lakewarden", {"": attempt}, check), most=1)
            if own.peak_bytes > limit * MIB:
                raise RuntimeError(f"{title} took {own.peak_bytes // MIB} of {limit} MiB")
            results.append({"Statement": title, "Limit": f"{limit} MiB"} | our_cells(own))
    yield table("Changes to 10 million rows within a memory limit", results)


CASES: dict[str, Callable[[Context], Iterator[str]]] = {
    **{f"merge-{keys}": partial(merge, keys) for keys in KEYS},
    "update-delete": update_and_delete,
    "change-memory": within_memory,
}
