"""Cases that audit and catalog many tables, and change none."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from bench.context import CORES, Context
from bench.datasets import SMALL_COMMITS, write_estate
from bench.markdown import our_cells, peer_cells, table
from bench.race import Contender, Timing, timed
from bench.verify import tables_in
from tests.support.files import link_tree

# Each table's columns and number of files, by its folder's name.
Inventory = dict[str, tuple[list[str], int]]


def inventory(tables: list[Path], threads: int) -> Inventory:
    def describe(location: Path) -> tuple[str, tuple[list[str], int]]:
        opened = DeltaTable(location)
        columns = [field.name for field in opened.schema().fields]
        return location.name, (columns, len(opened.file_uris()))

    with ThreadPoolExecutor(threads) as pool:
        return dict(pool.map(describe, tables))


def deltalake_inventory() -> Contender:
    """Only collects schemas and file lists, of tables that it is handed."""

    def loop(threads: int, estate: Path) -> Timing:
        return timed(partial(inventory, tables_in(estate), threads))

    settings = {f"{n} threads": partial(loop, n) for n in (CORES, 4 * CORES, 16 * CORES)}
    return Contender("deltalake", settings, lambda _: None)


def audit(context: Context) -> Contender:
    fragmented: set[str] = set()

    def run(estate: Path) -> Timing:
        timing, printed = context.command("audit", estate, "--json")
        findings = json.loads(printed)["findings"]
        fragmented.update(it["subject"] for it in findings if it["rule"] == "small-files")
        return timing

    def verify(estate: Path) -> None:
        if len(fragmented) != len(tables_in(estate)):
            raise RuntimeError("the audit missed small files")

    return Contender("audit", {"": run}, verify)


def catalog(context: Context) -> Contender:
    out = context.scratch / "site"

    def verify(estate: Path) -> None:
        listed = {
            it["table"]: ([column["name"] for column in it["columns"]], it["files"])
            for it in json.loads((out / "catalog.json").read_text())["tables"]
        }
        if listed != inventory(tables_in(estate), CORES):
            raise RuntimeError("the catalog differs from what deltalake reads")

    return Contender(
        "catalog", {"": lambda it: context.command("catalog", it, "--out", out)[0]}, verify
    )


def write_many_columns(estate: Path) -> None:
    rows = pa.table({f"column_{number}": [1] for number in range(1000)})
    model = estate / "workspace/sales.Lakehouse/Tables/table0"
    write_deltalake(model, rows)
    write_deltalake(model, rows, mode="append")
    for number in range(1, 200):
        link_tree(model, model.with_name(f"table{number}"))


def against_deltalake(dataset: str, title: str, context: Context) -> Iterator[str]:
    context.data.builders["estate-1000-long"] = partial(
        write_estate, tables=1000, commits=SMALL_COMMITS
    )
    context.data.builders["estate-many-columns"] = write_many_columns
    sides = audit(context), catalog(context), deltalake_inventory()
    *results, peer = context.race(context.data[dataset], *sides)
    rows = [
        {"Command": name} | our_cells(ours) | peer_cells("deltalake", peer, ours)
        for name, ours in zip(("audit", "catalog"), results, strict=True)
    ]
    yield table(title, rows)


def scale(context: Context) -> Iterator[str]:
    rows = []
    for tables in (1000, 10000):
        [ours] = context.race(context.data[f"estate-{tables}"], audit(context), most=1)
        rows.append({"Tables": f"{tables:,}"} | our_cells(ours))
    yield table("Audit of tables of 3 small commits", rows)


CASES: dict[str, Callable[[Context], Iterator[str]]] = {
    "audit": partial(against_deltalake, "estate-1000", "1,000 tables of 3 small commits"),
    "audit-long-logs": partial(
        against_deltalake, "estate-1000-long", f"1,000 tables of {SMALL_COMMITS} small commits"
    ),
    "audit-wide": partial(against_deltalake, "estate-many-columns", "200 tables of 1,000 columns"),
    "audit-scale": scale,
}
