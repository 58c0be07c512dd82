"""Each kind of upkeep on tables of unusual shapes, beside the fastest peer.

Reading the log is much of this work, so deltalake's time includes opening the table. Polars is
handed the files, and commits nothing.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import polars as pl
from deltalake import DeltaTable, PostCommitHookProperties

from bench import fabric
from bench.context import MIB, Context
from bench.datasets import SNAPPY
from bench.markdown import Row, our_cells, peer_cells, ratio, table
from bench.odd_tables import BUILDERS, KEYS, ODD_SHAPES, TABLE, TENTHS, OddShape
from bench.peers import POLARS_OUTPUT
from bench.race import Contender, Result, Timing, timed
from bench.verify import checksum, require
from tests.support import log
from tests.support.binary import ALWAYS_CHECKPOINT

LATENCY = "100ms"
# By default each of deltalake's commits also cleans the log, which was not asked for.
NO_HOOKS: dict[str, Any] = {
    "post_commithook_properties": PostCommitHookProperties(
        create_checkpoint=False, cleanup_expired_logs=False
    )
}


class Before:
    """An input, and checks of what each kind of work has made of a copy."""

    def __init__(self, estate: Path) -> None:
        self.table = estate / TABLE
        self.version = log.commit_versions(self.table)[-1]
        self.stored = stored_files(self.table)
        self.live = self.after(self.stored, log.read_commit(self.table, self.version))

    @staticmethod
    def after(files: set[str], commit: log.Commit) -> set[str]:
        removed, added = ({it["path"] for it in commit.all(kind)} for kind in ("remove", "add"))
        return files - removed | added

    def new_commits(self, table: Path) -> list[log.Commit]:
        later = takewhile(lambda it: log.commit_path(table, it).exists(), count(self.version + 1))
        return [log.read_commit(table, version) for version in later]

    @cached_property
    def rows(self) -> object:
        return sampled_checksum(self.table, self.live)

    def rewritten(self, table: Path) -> None:
        live = self.live
        for commit in self.new_commits(table):
            live = self.after(live, commit)
        require(len(live) * 2 <= len(self.live), f"{table} still has {len(live)} files")
        require(sampled_checksum(table, live) == self.rows, f"the rows differ in {table}")

    def vacuumed(self, table: Path) -> None:
        require(stored_files(table) == self.live, f"{table} does not hold just its live files")

    def checkpointed(self, table: Path) -> None:
        name = f"{self.version:020}.checkpoint.parquet"
        adds = pl.read_parquet(table / "_delta_log" / name, columns=["add"])["add"]
        require(set(adds.struct.field("path").drop_nulls()) == self.live, f"{name} is wrong")

    def cleaned(self, table: Path) -> None:
        left = log.commit_versions(table)
        require(left == [self.version - 1, self.version], f"{table} has {len(left)} commits")

    def unchanged(self, table: Path) -> None:
        require(stored_files(table) == self.stored and not self.new_commits(table), "it changed")


def stored_files(table: Path) -> set[str]:
    files = [*table.glob("*.parquet"), *table.glob("part=*/*.parquet")]
    return {str(file).removeprefix(f"{table}/") for file in files}


def sampled_checksum(table: Path, files: set[str]) -> object:
    """Of a hundredth of the partitions, if there are any."""
    return checksum([str(table / file) for file in files if "/" not in file or "00/" in file])


def inventory(opened: DeltaTable) -> object:
    return opened.schema().fields, opened.file_uris()


@dataclass(frozen=True)
class Work:
    command: tuple[str, ...]
    deltalake: Callable[[DeltaTable], object]
    verify: Callable[[Before, Path], None]
    # Whether our JSON is right, for work that changes nothing.
    reports: Callable[[Before, str], bool] = lambda before, printed: True


def plans_vacuum(before: Before, printed: str) -> bool:
    actions = {it["action"]: it["files"] for it in json.loads(printed)["tables"][0]["actions"]}
    return bool(actions["vacuum"] == len(before.stored - before.live))


def finds_small_files(before: Before, printed: str) -> bool:
    return any(finding["rule"] == "small-files" for finding in json.loads(printed)["findings"])


def counts_files(before: Before, printed: str) -> bool:
    listed = Path(json.loads(printed)["report"]).with_name("catalog.json")
    return bool(json.loads(listed.read_text())["tables"][0]["files"] == len(before.live))


ONLY = ("maintain", "--only")
WORK = {
    "Compact": Work(
        (*ONLY, "optimize"),
        lambda it: it.optimize.compact(writer_properties=SNAPPY, **NO_HOOKS),
        Before.rewritten,
    ),
    "Z-order": Work(
        (*ONLY, "optimize", "--zorder", ",".join(KEYS)),
        lambda it: it.optimize.z_order(KEYS, writer_properties=SNAPPY, **NO_HOOKS),
        Before.rewritten,
    ),
    "Vacuum": Work(
        (*ONLY, "vacuum"), lambda it: it.vacuum(dry_run=False, **NO_HOOKS), Before.vacuumed
    ),
    "Checkpoint": Work(
        (*ONLY, "checkpoint", *ALWAYS_CHECKPOINT),
        DeltaTable.create_checkpoint,
        Before.checkpointed,
    ),
    "Clean the log": Work((*ONLY, "clean-log"), DeltaTable.cleanup_metadata, Before.cleaned),
    "Dry run": Work(
        ("maintain", "--dry-run"),
        lambda it: it.vacuum(full=True),
        Before.unchanged,
        plans_vacuum,
    ),
    "Audit": Work(("audit",), inventory, Before.unchanged, finds_small_files),
    "Catalog": Work(("catalog", "--out", "site"), inventory, Before.unchanged, counts_files),
}


@contextmanager
def reach(context: Context, name: str, estate: Path) -> Iterator[dict[str, str]]:
    """The variables of a tenant that serves the estate, or none for one on disk."""
    if "remote" not in name:
        yield {}
        return
    with fabric.serve(context, estate, "--accept-batch-delete", latency=LATENCY) as variables:
        yield variables


def lakewarden(context: Context, name: str, before: Before, work: Work) -> Contender:
    def run(estate: Path) -> Timing:
        (state := context.scratch / "forgotten.json").unlink(missing_ok=True)
        with reach(context, name, estate) as tenant:
            target = f"{tenant['LAKEWARDEN_ONELAKE_URL']}/{TABLE}" if tenant else estate / TABLE
            variables = {"LAKEWARDEN_STATE": str(state), **tenant}
            timing, printed = context.command(*work.command, target, "--json", variables=variables)
        require(work.reports(before, printed), f"{work.command} reported {printed[:2000]}")
        return timing

    return Contender("lakewarden", {"": run}, lambda estate: work.verify(before, estate / TABLE))


def deltalake(context: Context, name: str, before: Before, work: Work) -> Contender:
    def run(estate: Path) -> Timing:
        with reach(context, name, estate) as tenant:
            location = f"az://{TABLE}" if tenant else estate / TABLE
            options = fabric.storage_options(tenant) if tenant else None
            return timed(lambda: work.deltalake(DeltaTable(location, storage_options=options)))

    return Contender("deltalake", {"": run}, lambda estate: work.verify(before, estate / TABLE))


def polars(before: Before) -> Contender:
    def run(estate: Path) -> Timing:
        files = pl.scan_parquet([estate / TABLE / file for file in before.live])
        return timed(lambda: files.sink_parquet(estate / POLARS_OUTPUT, compression="snappy"))

    def verify(estate: Path) -> None:
        require(checksum([str(estate / POLARS_OUTPUT)]) == before.rows, "Polars changed rows")

    return Contender("polars", {"": run}, verify)


def work_for(shape: OddShape) -> dict[str, Work]:
    """Without a checkpoint, no part of the log can be cleaned."""
    return {key: it for key, it in WORK.items() if shape.has_checkpoint or key != "Clean the log"}


def is_too_slow_for_deltalake(name: str, title: str) -> bool:
    """Such work takes it minutes in all, so it is raced on a tenth of the table."""
    is_rewrite = WORK[title].verify is Before.rewritten
    return name == "odd-commits-bare" or (
        is_rewrite and name in ("odd-partitions", "odd-remote-files")
    )


def beside_peers(name: str, context: Context) -> Iterator[str]:
    context.data.builders |= BUILDERS
    shape, is_remote = ODD_SHAPES[name], "remote" in name
    inspect = cache(Before)
    rows = []
    for title, work in work_for(shape).items():
        is_tenth = is_too_slow_for_deltalake(name, title)
        source = context.data[f"{name}-tenth" if is_tenth else name]
        before = inspect(source)
        sides = [lakewarden(context, name, before, work), deltalake(context, name, before, work)]
        if title == "Compact" and not (shape.partitions or is_remote):
            sides.append(polars(before))
        ours, *others = context.race(source, *sides)
        row = {"Work": f"{title}, a tenth" if is_tenth else title} | our_cells(ours)
        for peer, result in zip(("deltalake", "Polars"), others, strict=False):
            row |= peer_cells(peer, result, ours)
        rows.append(row)
    yield table(shape.title + (f", {LATENCY} latency" if is_remote else ""), rows)


def growth(context: Context) -> Iterator[str]:
    context.data.builders |= BUILDERS

    def measure(name: str, shape: OddShape) -> dict[str, Result]:
        before = Before(context.data[name])
        sides = {it: lakewarden(context, name, before, WORK[it]) for it in work_for(shape)}
        return {it: context.race(context.data[name], side)[0] for it, side in sides.items()}

    rows: list[Row] = []
    for name in (name for name in TENTHS if "remote" not in name):
        shape = ODD_SHAPES[name]
        small, large = measure(f"{name}-tenth", shape), measure(name, shape)
        row = {"Table": shape.title}
        for title, result in large.items():
            time = ratio(result.seconds, small[title].seconds)
            memory = ratio(result.peak_bytes, small[title].peak_bytes)
            row[title] = (
                f"{result.seconds:.3f} s ({time}), {result.peak_bytes // MIB} MiB ({memory})"
            )
        rows.append(row)
    yield table("Time and peak memory, against a table a tenth the size", rows)


CASES = {**{name: partial(beside_peers, name) for name in ODD_SHAPES}, "odd-growth": growth}
