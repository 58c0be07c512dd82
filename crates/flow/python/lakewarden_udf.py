"""Evaluates one batch of a Python UDF for the engine.

A request is the length of the pickled function as four little-endian bytes, that function, and an
Arrow stream of its arguments, whose metadata holds the settings. A reply is a zero byte and a
stream of one column, or a one and the error.

Arrow and pandas functions run through PySpark's own worker code, which is given the bytes that
the JVM would send it. `lakewarden_values` converts the results of plain ones.
"""

import functools
import io
import pickle
import struct
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import lakewarden_rows
import pyarrow as pa
import pyspark
from lakewarden_values import as_they_are, converter, refusal
from pyspark import worker
from pyspark.serializers import CPickleSerializer
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type, to_arrow_type
from pyspark.util import PythonEvalType as Kind

_PARTITIONS = (Kind.SQL_MAP_PANDAS_ITER_UDF, Kind.SQL_MAP_ARROW_ITER_UDF)
_ARROW_GROUPS = (Kind.SQL_GROUPED_MAP_ARROW_UDF, Kind.SQL_GROUPED_MAP_ARROW_ITER_UDF)
_GROUPS = (Kind.SQL_GROUPED_MAP_PANDAS_UDF, Kind.SQL_GROUPED_MAP_PANDAS_ITER_UDF, *_ARROW_GROUPS)
_ITERATING_GROUPS = (Kind.SQL_GROUPED_MAP_PANDAS_ITER_UDF, Kind.SQL_GROUPED_MAP_ARROW_ITER_UDF)
_AGGREGATES = (Kind.SQL_GROUPED_AGG_PANDAS_UDF, Kind.SQL_GROUPED_AGG_ARROW_UDF)
_COGROUPS = (Kind.SQL_COGROUPED_MAP_PANDAS_UDF, Kind.SQL_COGROUPED_MAP_ARROW_UDF)


def evaluate(request: bytes) -> bytes:
    try:
        end = 4 + int.from_bytes(request[:4], "little")
        arguments = pa.ipc.open_stream(memoryview(request)[end:]).read_next_batch()
        values = _Call(bytes(request[4:end]), arguments).values()
        result = pa.record_batch([values], ["_0"])
        return b"\0" + _stream(result.schema, [result])
    except BaseException as error:
        return b"\1" + _describe(error).encode(errors="replace")


def _describe(error: BaseException) -> str:
    """The traceback from where the user's code begins, if it got that far."""
    frame = error.__traceback__
    while frame and frame.tb_frame.f_globals.get("__name__", "").startswith(("pyspark.", __name__)):
        frame = frame.tb_next
    return "".join(traceback.format_exception(type(error), error, frame))


@functools.lru_cache(maxsize=16)
def _load(command: bytes) -> tuple[Callable[..., Any], types.DataType]:
    function, returns = pickle.loads(command)
    return function, returns


class _Loaded(CPickleSerializer):
    """Unpickles a function once for all of its batches."""

    def loads(self, obj: bytes, encoding: str = "bytes") -> Any:
        return _load(obj)


@functools.lru_cache(maxsize=16)
def _prepare(description: bytes, kind: int) -> Any:
    """PySpark's wrappers and serialisers, which take as long to make as a batch takes to run."""
    read: Any = worker.read_udfs
    return read(_Loaded(), io.BytesIO(description), kind)


class _Call:
    def __init__(self, command: bytes, arguments: pa.RecordBatch) -> None:
        metadata = arguments.schema.metadata.items()
        self.settings = {key.decode(): value.decode() for key, value in metadata}
        theirs, ours = self.settings.pop("python_version"), "{}.{}".format(*sys.version_info)
        if theirs != ours:
            raise RuntimeError(
                f"the client has Python {theirs} and its UDFs run in {ours}: "
                "name the same version with --python"
            )
        self.kind = int(self.settings.pop("eval_type"))
        count = int(self.settings.pop("arguments"))
        if self.kind in _AGGREGATES:
            count = arguments.column(0).type.value_type.num_fields
        named = self.settings.pop("keywords").split()
        self.keywords = [""] * (count - len(named)) + named
        self.command = command
        self.arguments = arguments

    def values(self) -> pa.Array:
        if self.kind == Kind.SQL_BATCHED_UDF:
            return self._plain()
        if not pyspark.__version__.startswith("4.1."):
            raise RuntimeError("pandas and Arrow UDFs need `pip install 'pyspark-client==4.1.*'`")
        if self.kind in (*_PARTITIONS, *_GROUPS, *_COGROUPS):
            return self._of_groups()
        offsets = b"".join(
            _int(position) + (b"\1" + _text(keyword) if keyword else b"\0")
            for position, keyword in enumerate(self.keywords)
        )
        if self.kind not in _AGGREGATES:
            data = _stream(self.arguments.schema, self._pieces(self.arguments))
        elif len(self.arguments.column(0).flatten()):
            data = b"".join(self._groups([], self.arguments.columns)) + _int(0)
        else:
            raise refusal("an aggregating UDF over no rows")
        return self._through_pyspark(len(self.keywords), offsets, data)

    def _plain(self) -> pa.Array:
        function, returns = _load(self.command)
        as_bytes = self.settings["spark.sql.execution.pyspark.binaryAsBytes"] == "true"
        columns = [
            lakewarden_rows.values(column, field.dataType, as_bytes)
            for column, field in zip(self.arguments.columns, self._schema(), strict=True)
        ]
        count = self.keywords.count("")
        names = self.keywords[count:]
        # Not `map`, which would take a function's StopIteration for the end of the rows.
        if names or not count:
            results = [
                function(*row[:count], **dict(zip(names, row[count:], strict=False)))
                for row in zip(*columns, strict=True)
            ]
        elif count == 1:
            results = [function(value) for value in columns[0]]
        else:
            results = [function(*row) for row in zip(*columns, strict=True)]
        if returns.needConversion():
            results = list(map(returns.toInternal, results))
        if (array := as_they_are(results, returns)) is not None:
            return array
        return pa.array(list(map(converter(returns), results)), to_arrow_type(returns))

    def _of_groups(self) -> pa.Array:
        """The arguments are a group's keys, and then a list of its rows for each side."""
        sides = 2 if self.kind in _COGROUPS else 1
        keys, lists = self.arguments.columns[:-sides], self.arguments.columns[-sides:]
        if self.kind in _PARTITIONS:
            rows = pa.record_batch([lists[0].flatten()], ["_0"])
            offsets, data = [0], _stream(rows.schema, self._pieces(rows))
        else:
            offsets = []
            for side in lists:
                width = len(keys) + side.type.value_type.num_fields
                offsets += [width + 1, len(keys), *range(width)]
            data = b"".join(self._groups(keys, lists)) + _int(0)
        rows = self._through_pyspark(len(offsets), b"".join(map(_int, offsets)), data)
        rows = _as_declared(rows, to_arrow_type(_load(self.command)[1]))
        # The lists are about to be joined, so the first may as well hold every row.
        return pa.ListArray.from_arrays([0] + [len(rows)] * len(self.arguments), rows)

    def _groups(self, keys: Sequence[pa.Array], lists: Sequence[pa.Array]) -> Iterator[bytes]:
        for group in range(len(self.arguments)):
            sides = [side.slice(group, 1).flatten() for side in lists]
            if not any(map(len, sides)):
                continue
            yield _int(len(sides))
            for rows in sides:
                batch = pa.record_batch(
                    [*(pa.repeat(key[group], len(rows)) for key in keys), *rows.flatten()],
                    [*(f"_key{at}" for at in range(len(keys))), *(it.name for it in rows.type)],
                )
                if self.kind in _ARROW_GROUPS:
                    batch = pa.record_batch([batch.to_struct_array()], ["_0"])
                pieces = self._pieces(batch) if self.kind in _ITERATING_GROUPS else [batch]
                yield _stream(batch.schema, pieces)

    def _pieces(self, batch: pa.RecordBatch) -> list[pa.RecordBatch]:
        size = int(self.settings["spark.sql.execution.arrow.maxRecordsPerBatch"])
        size = size if size > 0 else max(len(batch), 1)
        return [batch.slice(start, size) for start in range(0, len(batch), size)]

    def _through_pyspark(self, count: int, offsets: bytes, data: bytes) -> pa.Array:
        settings = [_text(key) + _text(value) for key, value in self.settings.items()]
        described = [_int(len(settings)), *settings]
        if self.kind == Kind.SQL_ARROW_BATCHED_UDF:
            described.append(_text(self._schema().json()))
        # No profiler, and one UDF of one function.
        described += [b"\0", _int(1), _int(count), offsets, _int(1), _sized(self.command)]
        function, _, reader, writer = _prepare(b"".join(described), self.kind)
        output = io.BytesIO()
        writer.dump_stream(function(0, reader.load_stream(io.BytesIO(data))), output)
        if not output.tell():
            return pa.array([], to_arrow_type(_load(self.command)[1]))
        # A marker of four bytes comes before the stream.
        column = pa.ipc.open_stream(output.getbuffer()[4:]).read_all().column(0)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def _schema(self) -> types.StructType:
        return from_arrow_schema(self.arguments.schema, prefer_timestamp_ntz=True)


def _as_declared(rows: pa.StructArray, declared: pa.StructType) -> pa.StructArray:
    """`mapInArrow` converts no value, and its columns count by position."""
    given, wanted = (
        [from_arrow_type(field.type).simpleString() for field in row]
        for row in (rows.type, declared)
    )
    if given != wanted:
        raise TypeError(f"the function gave columns of {given}, but declared {wanted}")
    return pa.StructArray.from_arrays(rows.flatten(), [field.name for field in declared])


def _stream(schema: pa.Schema, batches: Sequence[pa.RecordBatch]) -> bytes:
    output = io.BytesIO()
    with pa.ipc.new_stream(output, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return output.getvalue()


def _int(number: int) -> bytes:
    return struct.pack("!i", number)


def _sized(data: bytes) -> bytes:
    return _int(len(data)) + data


def _text(text: str) -> bytes:
    return _sized(text.encode())
