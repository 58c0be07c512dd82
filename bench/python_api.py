"""Lakewarden's Python API, for racing peers that are called within a running process."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from bench.context import Context
from bench.graph.peers import own_process
from bench.package import install


@contextmanager
def api_process(context: Context) -> Iterator[ProcessPoolExecutor]:
    """A process in which `sql` can be called, and has been."""
    with own_process() as process:
        process.submit(enter, install(context)).result()
        yield process


def enter(site: Path) -> None:
    sys.path.insert(0, str(site))
    os.environ.update(HOME=str(site.parent))
    os.chdir(site.parent)
    sql("SELECT 1")


def sql(text: str) -> Any:
    return import_module("lakewarden").sql(text).to_arrow()
