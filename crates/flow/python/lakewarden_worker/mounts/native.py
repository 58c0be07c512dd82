"""Mounted paths in libraries that open files in native code."""

import io
import re
import sys
from functools import partial
from typing import Any

import pandas

from lakewarden_worker.channel import call
from lakewarden_worker.mounts.far import far_open, far_refusal
from lakewarden_worker.mounts.places import Far, resolve
from lakewarden_worker.mounts.standard import redirect
from lakewarden_worker.patching import AfterImport, Function, around

POLARS_FORMATS = ("avro", "csv", "excel", "ipc", "json", "ndjson", "parquet")
SQL_TEXT = r"'(?:[^']|'')*'"
# Where DuckDB's SQL names files. Any other text, which may be data, is skipped.
DUCKDB_FILES = re.compile(
    rf"\b((?:from|join|to|attach)\s+|(?:read_\w+|\w+_scan|glob)\s*\(\s*)"
    rf"({SQL_TEXT}|\[(?:\s*{SQL_TEXT}\s*,?)*\s*\])|{SQL_TEXT}",
    re.IGNORECASE,
)


def redirect_reader(owner: Any, name: str, parameter: str) -> None:
    """For one that also takes an open file."""
    real = getattr(owner, name)

    def from_far(place: Far, *arguments: Any, **named: Any) -> Any:
        with far_open(place, "rb") as file:
            return real(io.BytesIO(file.read()), *arguments, **named)

    redirect(owner, name, from_far, parameter)


def redirect_writer(owner: Any, name: str, *parameters: str) -> None:
    """For one that takes the rows, and then a path or an open file."""
    real = getattr(owner, name)

    def to_far(rows: Any, place: Far, *arguments: Any, **named: Any) -> None:
        content = io.BytesIO()
        real(rows, content, *arguments, **named)
        call("write", content.getvalue(), path=place.path, overwrite=True)

    redirect(owner, name, to_far, *parameters)


def on_disk(given: Any) -> Any:
    if type(given) in (list, tuple):
        return type(given)(map(on_disk, given))
    place = resolve(given)
    return far_refusal(place) if isinstance(place, Far) else place


def with_real_paths(owner: Any, *names: str) -> None:
    """For calls in which any mounted path that is an argument names a file."""

    @around(owner, *(name for name in names if hasattr(owner, name)))
    def _(real: Function, *arguments: Any, **named: Any) -> Any:
        return real(*on_disk(arguments), **{key: on_disk(it) for key, it in named.items()})


def change_parquet(parquet: Any) -> None:
    redirect_reader(parquet, "read_table", "source")
    redirect_writer(parquet, "write_table", "table", "where")


def change_polars(polars: Any) -> None:
    for kind in (*POLARS_FORMATS, "delta"):
        with_real_paths(polars, f"scan_{kind}")
        with_real_paths(polars.LazyFrame, f"sink_{kind}")
    with_real_paths(polars, "read_delta")
    with_real_paths(polars.DataFrame, "write_delta")
    for kind in POLARS_FORMATS:
        redirect_reader(polars, f"read_{kind}", "source")
        target = "workbook" if kind == "excel" else "file"
        redirect_writer(polars.DataFrame, f"write_{kind}", "self", target)


def change_deltalake(deltalake: Any) -> None:
    with_real_paths(deltalake.DeltaTable, "__init__", "create", "is_deltatable")
    for module in (deltalake, deltalake.writer):
        with_real_paths(module, "write_deltalake", "convert_to_deltalake")


def change_duckdb(duckdb: Any) -> None:
    def real_path(text: re.Match[str]) -> str:
        return "'{}'".format(on_disk(text[0][1:-1].replace("''", "'")).replace("'", "''"))

    def real_paths(found: re.Match[str]) -> str:
        return found[1] + re.sub(SQL_TEXT, real_path, found[2]) if found[1] else found[0]

    def query(real: Function, *arguments: Any, **named: Any) -> Any:
        texts = (
            DUCKDB_FILES.sub(real_paths, it) if isinstance(it, str) else it for it in arguments
        )
        # DuckDB finds a DataFrame that the query names among its caller's variables.
        caller = sys._getframe(2)
        call = {"_call_": partial(real, *texts, **named)}
        return eval("_call_()", caller.f_globals, dict(caller.f_locals) | call)

    for owner in (duckdb, duckdb.DuckDBPyConnection):
        around(owner, "execute", "query", "sql")(query)
        with_real_paths(owner, "connect", "read_csv", "read_json", "read_parquet")
    with_real_paths(duckdb.DuckDBPyRelation, "to_csv", "to_parquet", "write_csv", "write_parquet")


def install() -> None:
    redirect_reader(pandas, "read_parquet", "path")
    redirect_writer(pandas.DataFrame, "to_parquet", "self", "path")
    changes = {"deltalake": change_deltalake, "duckdb": change_duckdb, "polars": change_polars}
    AfterImport(changes | {"pyarrow.parquet": change_parquet}).install()
