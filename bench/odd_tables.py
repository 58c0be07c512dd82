"""Tables of unusual shapes. Their logs are written directly, which is quick.

Every table is years old, and its last commit removes a tenth of its files. Unless a shape says
otherwise, the version before has a checkpoint. So each kind of maintenance has work to do.
"""

import io
import json
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema
from numpy.random import Generator

from bench.large_logs import WRITTEN_AT
from bench.shapes import labels
from tests.support import log

# Where the table lies in each input, so that fake-fabric can serve it.
TABLE = Path("workspace/odd.Lakehouse/Tables/odd")
# Every shape has these integer columns.
KEYS = ["id", "key"]
DEPTH = 24
LONG_STRING = 128 << 10
# More files than this repeat the same contents.
DISTINCT_FILES = 200

Action = dict[str, Any]
Columns = dict[str, pa.Array]


def narrow(random: Generator, rows: int) -> Columns:
    return {"name": labels(random, rows, 100), "amount": pa.array(random.random(rows))}


def wide(columns: int, random: Generator, rows: int) -> Columns:
    kinds: list[Callable[[], pa.Array]] = [
        lambda: pa.array(random.integers(1000, size=rows)),
        lambda: pa.array(random.random(rows), mask=random.random(rows) < 0.3),
        lambda: labels(random, rows, 50),
    ]
    return {f"c{number}": kinds[number % 3]() for number in range(columns - len(KEYS))}


def deep(random: Generator, rows: int) -> Columns:
    """Structs within structs, with a list at every fourth level."""
    inner = labels(random, rows, 100)
    for level in range(DEPTH):
        if level % 4 == 3:
            ends = np.sort(random.integers(rows + 1, size=rows - 1))
            inner = pa.ListArray.from_arrays(pa.array([0, *ends, rows], pa.int32()), inner)
        else:
            number = pa.array(random.integers(1000, size=rows))
            absent = pa.array(random.random(rows) < 0.01)
            inner = pa.StructArray.from_arrays([number, inner], ["number", "inner"], mask=absent)
    return {"tree": inner}


def long_strings(random: Generator, rows: int) -> Columns:
    words = LONG_STRING // len("label-1234 ")
    ends = pa.array(np.arange(rows + 1) * words, pa.int32())
    text = pa.ListArray.from_arrays(ends, labels(random, rows * words, 9999).fill_null("-"))
    return {"document": pc.binary_join(text, " ")}


@dataclass(frozen=True)
class OddShape:
    title: str
    columns: Callable[[Generator, int], Columns]
    rows_per_file: int
    files: int
    # Commits beyond one for each file each replace the oldest, which is no longer on disk.
    commits: int
    partitions: int = 0
    has_checkpoint: bool = True


LONG_LOG = OddShape("100,000 commits", narrow, 10, files=1000, commits=100_000)
ODD_SHAPES = {
    "odd-tiny": OddShape("A tiny table", narrow, 10, files=10, commits=2),
    "odd-wide": OddShape("1,000 columns", partial(wide, 1000), 500, files=50, commits=50),
    "odd-deep": OddShape(f"{DEPTH} levels of nesting", deep, 5000, files=50, commits=50),
    "odd-strings": OddShape("Strings of 128 KiB", long_strings, 20, files=50, commits=50),
    "odd-partitions": OddShape("10,000 partitions", narrow, 10, 22_222, 10, partitions=10_000),
    "odd-commits": LONG_LOG,
    "odd-commits-bare": replace(
        LONG_LOG, title="100,000 commits, no checkpoint", has_checkpoint=False
    ),
    "odd-remote-log": OddShape("500 commits, no checkpoint", narrow, 10, 20, 500, 0, False),
    "odd-remote-files": OddShape("500 files", narrow, 1000, files=500, commits=5),
}
# A tenth of each large shape, to see how time and memory grow.
TENTHS: dict[str, dict[str, Any]] = {
    "odd-wide": {"columns": partial(wide, 100)},
    "odd-deep": {"files": 5, "commits": 5},
    "odd-strings": {"files": 5, "commits": 5},
    "odd-partitions": {"files": 2222, "partitions": 1000},
    "odd-commits": {"commits": 10_000},
    "odd-commits-bare": {"commits": 10_000},
    "odd-remote-files": {"files": 50},
}


def make_file(shape: OddShape, random: Generator) -> tuple[pa.Schema, bytes, str]:
    """A file's schema, contents and statistics."""
    keys = {name: pa.array(random.integers(10**9, size=shape.rows_per_file)) for name in KEYS}
    rows = pa.table(keys | shape.columns(random, shape.rows_per_file))
    pq.write_table(rows, content := io.BytesIO(), compression="snappy")
    stats = {
        "numRecords": len(rows),
        "minValues": {name: pc.min(values).as_py() for name, values in keys.items()},
        "maxValues": {name: pc.max(values).as_py() for name, values in keys.items()},
        "nullCount": dict.fromkeys(keys, 0),
    }
    return rows.schema, content.getvalue(), json.dumps(stats)


def definition(schema: pa.Schema, is_partitioned: bool) -> list[Action]:
    if is_partitioned:
        schema = schema.append(pa.field("part", pa.int32()))
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": Schema.from_arrow(schema).to_json(),
        "partitionColumns": ["part"] if is_partitioned else [],
        "configuration": {},
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def write_odd_table(shape: OddShape, estate: Path) -> None:
    table, random = estate / TABLE, np.random.default_rng(0)
    table.mkdir(parents=True)
    files = [make_file(shape, random) for _ in range(min(shape.files, DISTINCT_FILES))]
    total = max(shape.files, shape.commits)
    first_on_disk = total - shape.files

    def describe(number: int) -> Action:
        part = {"part": str(number % shape.partitions)} if shape.partitions else {}
        folder = f"part={part['part']}/" if part else ""
        return {
            "path": f"{folder}part-00000-{uuid.UUID(int=number)}-c000.snappy.parquet",
            "partitionValues": part,
            "size": len(files[number % len(files)][1]),
            "dataChange": True,
        }

    def add(number: int) -> Action:
        _, content, stats = files[number % len(files)]
        file = describe(number)
        if number >= first_on_disk:
            (table / file["path"]).parent.mkdir(exist_ok=True)
            (table / file["path"]).write_bytes(content)
        return {"add": file | {"modificationTime": WRITTEN_AT, "stats": stats}}

    def remove(number: int) -> Action:
        return {"remove": describe(number) | {"deletionTimestamp": WRITTEN_AT}}

    def commit(version: int, actions: list[Action]) -> None:
        info = {"commitInfo": {"timestamp": WRITTEN_AT + version, "operation": "WRITE"}}
        log.write_commit(table, log.Commit(version, [info, *actions]))

    for version in range(shape.commits):
        numbers = range(total * version // shape.commits, total * (version + 1) // shape.commits)
        actions = definition(files[0][0], bool(shape.partitions)) if version == 0 else []
        actions += map(add, numbers)
        actions += [remove(number - shape.files) for number in numbers if number >= shape.files]
        commit(version, actions)
    if shape.has_checkpoint:
        DeltaTable(table).create_checkpoint()
    commit(shape.commits, [remove(first_on_disk + n) for n in range(max(1, shape.files // 10))])
    for path in table.rglob("*"):
        os.utime(path, (WRITTEN_AT / 1000, WRITTEN_AT / 1000))


BUILDERS: dict[str, Callable[[Path], None]] = {
    **{name: partial(write_odd_table, shape) for name, shape in ODD_SHAPES.items()},
    **{
        f"{name}-tenth": partial(write_odd_table, replace(ODD_SHAPES[name], **change))
        for name, change in TENTHS.items()
    },
}
