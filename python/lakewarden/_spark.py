"""The caller's Spark session, as the native code uses it."""

from __future__ import annotations

import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock, get_ident
from typing import TYPE_CHECKING

from lakewarden._errors import Error, UsageError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from lakewarden._fabric import Fabric

# The driver has a thread for each task under way.
MOST_SLOTS = 1024
# Spark takes up to four seconds to end a cancelled task's Python process.
SECONDS_TO_END = 6

_shipping = Lock()
_shipped_to: set[str] = set()


class Session:
    """The native module calls these methods by name, from its own threads."""

    def __init__(self, spark: SparkSession, fabric: Fabric | None) -> None:
        self.spark, self.fabric = spark, fabric
        self.group = f"lakewarden-{uuid.uuid4()}"
        self.callers_thread = get_ident()
        self.cancelled_at: float | None = None
        self.awaiting = Lock()

    def run_task(self, order: str, label: str) -> str:
        """A job for each order, so that its tokens are fresh and its result comes back at once."""
        context = self.spark.sparkContext
        with briefly():
            task = task_for(order, self.ship(), self.speculates())
            self.join_group(label)
            try:
                return context.parallelize([0], 1).map(task).collect()[0]
            finally:
                self.await_cancelled_tasks()

    def await_cancelled_tasks(self) -> None:
        """A cancelled job returns at once, but its tables can be read back only once it ends."""
        if self.cancelled_at is None:
            return
        tracker = self.spark.sparkContext.statusTracker()

        def is_busy() -> bool:
            jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self.group)))
            stages = (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)
            return any(stage and stage.numActiveTasks for stage in stages)

        with self.awaiting:
            while time.monotonic() < self.cancelled_at + SECONDS_TO_END and is_busy():
                time.sleep(0.1)

    def join_group(self, label: str) -> None:
        """Lets `cancel` reach this thread's jobs. A Spark Connect session has no groups."""
        with suppress(Exception):
            self.spark.sparkContext.setJobGroup(self.group, label, interruptOnCancel=True)

    def cancel(self) -> None:
        self.cancelled_at = time.monotonic()
        self.spark.sparkContext.cancelJobGroup(self.group)

    def sql(self, statement: str) -> str:
        with briefly():
            if get_ident() != self.callers_thread:
                self.join_group(statement)
            rows = self.spark.sql(statement).collect()
        return str(rows[0][0]) if rows and rows[0] else ""

    def set(self, key: str, value: str | None) -> str | None:
        before = self.spark.conf.get(key, None)
        if value is None:
            self.spark.conf.unset(key)
        else:
            self.spark.conf.set(key, value)
        return before

    def run_multiple(self, graph: str) -> str:
        assert self.fabric
        try:
            results = self.fabric.utilities.notebook.runMultiple(json.loads(graph))
        except Exception as failure:  # Its class has had several homes.
            results = getattr(failure, "result", None)
            if not isinstance(results, Mapping):
                raise
        endings = {}
        for name, result in results.items():
            value, exception = result.get("exitVal"), result.get("exception")
            endings[name] = {
                "exitVal": "" if value is None else str(value),
                "exception": str(exception) if exception else None,
            }
        return json.dumps(endings)

    def speculates(self) -> bool:
        return str(self.spark.conf.get("spark.speculation", None)).lower() == "true"

    def ship(self) -> str:
        """Sends executors the native module, which is all they need, and gives its name."""
        from lakewarden import _native

        context = self.spark.sparkContext
        with _shipping:
            if context.applicationId not in _shipped_to:
                context.addFile(os.fspath(_native.__file__))
                _shipped_to.add(context.applicationId)
        return Path(_native.__file__).name


def slots(spark: SparkSession) -> int:
    """How many tasks can run at once, counting executors that Spark would add on demand."""
    try:
        context = spark.sparkContext
    except Exception:  # Each version of the Connect client raises its own.
        raise UsageError("scale_out needs a classic Spark session, not Spark Connect") from None
    setting = context.getConf().get
    count = context.defaultParallelism
    if setting("spark.dynamicAllocation.enabled", "false").lower() == "true":
        executors = int(setting("spark.dynamicAllocation.maxExecutors", "0"))
        count = max(count, executors * int(setting("spark.executor.cores", "1")))
    return min(count, MOST_SLOTS)


def task_for(order: str, module_file: str, speculates: bool) -> Callable[[int], str]:
    """The order travels inside the function, which Spark neither logs nor shows.

    The function may name nothing of this package, which an executor need not have.
    """

    def task(_: int) -> str:
        import sys
        from importlib.util import module_from_spec, spec_from_file_location

        from pyspark import SparkFiles, TaskContext

        name = "lakewarden_task._native"
        if name not in sys.modules:
            spec = spec_from_file_location(name, SparkFiles.get(module_file))
            assert spec
            assert spec.loader
            module = module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[name] = module
        context = TaskContext.get()
        may_be_repeat = speculates or bool(context and context.attemptNumber())
        return str(sys.modules[name].carry_out(order, may_be_repeat))

    return task


@contextmanager
def briefly() -> Iterator[None]:
    """Leaves the stack frames out of Spark's messages."""
    try:
        yield
    except Exception as failure:
        lines = [line for line in str(failure).splitlines() if line[:1].strip()]
        raise Error(" ".join(lines[:5])[:2000] or type(failure).__name__) from None
