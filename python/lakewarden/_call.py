"""From a call's arguments to a command line, and on to the native module."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from lakewarden._errors import Error, UsageError
from lakewarden._fabric import Fabric
from lakewarden._forwarding import Forwarder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from lakewarden._native import Outcome
    from lakewarden._spark import Session

# These take no value. The other flags can also be set to false, against the configuration.
SWITCHES = {"dry_run", "lakehouses", "resume", "vacuumed", "verbose", "yes"}

QUOTED_FLAG = re.compile(r"'--([a-z-]+)[^']*'")

_first_process: int | None = None


class Caller:
    """What this process gives a command besides its line. The native module reads the fields."""

    def __init__(self, spark: SparkSession | None = None, **settings: object) -> None:
        fabric = Fabric.find(spark)
        self.tokens: Callable[[str], str] | None = fabric.token if fabric else None
        self.utilities = Forwarder(fabric.utilities) if fabric else None
        self.spark: Session | None = None
        self.is_direct = False
        defaults: dict[str, object] = {"python": sys.executable or None}
        defaults |= fabric.defaults() if fabric else {}
        if spark is not None:
            from lakewarden._spark import Session

            self.spark = Session(spark, fabric)
            defaults["writes_vorder"] = fabric is not None
        try:
            self.settings = json.dumps(defaults | settings, allow_nan=False)
        except (TypeError, ValueError) as cause:
            raise UsageError(f"pass text, numbers and booleans only: {cause}") from None

    def call(self, name: str, operands: Iterable[Any], options: Mapping[str, object]) -> Outcome:
        from lakewarden import _native

        line = ["lakewarden", name, *flags(options), "--", *words(operands)]
        refuse_fork()
        try:
            return _native.call(line, self)
        except UsageError as error:
            raise UsageError(QUOTED_FLAG.sub(as_keyword, str(error))) from None

    def command(self, arguments: Iterable[str]) -> int:
        from lakewarden import _native

        refuse_fork()
        return _native.command(["lakewarden", *arguments], self)


def as_keyword(flag: re.Match[str]) -> str:
    return repr(flag[1].replace("-", "_"))


def refuse_fork() -> None:
    """A forked process has lost the native threads, and would wait for them for ever."""
    global _first_process
    _first_process = _first_process or os.getpid()
    if _first_process != os.getpid():
        raise Error("this process was forked after Lakewarden was used: use threads, or spawn")


def words(operands: Iterable[Any]) -> Iterator[str]:
    for operand in operands:
        if isinstance(operand, str | os.PathLike):
            yield os.fsdecode(operand)
        elif not isinstance(operand, list | tuple | set):
            raise UsageError(f"expected text or a path, not {type(operand).__name__}")
        elif operand:
            yield from words(operand)
        else:
            # Taking it for no target at all would select the defaults.
            raise UsageError("the list of targets is empty")


def flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if name in SWITCHES:
            if not isinstance(value, bool):
                raise UsageError(f"{name} must be True or False")
            yield from [flag] * value
        elif not isinstance(value, list | tuple | set):
            yield f"{flag}={spell(name, value)}"
        elif value or name == "exclude":
            yield from (f"{flag}={spell(name, item)}" for item in value)
        elif name == "zorder":
            yield f"{flag}="
        else:
            raise UsageError(f"{name} is empty: give None to leave it open")


def spell(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int | float):
        return str(value)
    raise UsageError(f"{name} cannot be a {type(value).__name__}")
