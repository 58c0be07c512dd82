"""Imports the Spark client once, then starts and ends workers as it is told."""

import contextlib
import gc
import importlib
import json
import os
import shlex
import signal
import socket
import sys
import time
import warnings
from importlib import metadata
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from typing import NoReturn

# What the client imports only when it is first used, and each worker would import again.
PRELOADED = (
    "pyspark.sql.connect.session",
    "pyspark.sql.connect.catalog",
    "pyspark.sql.connect.udf",
    "pyspark.sql.connect.window",
    "pyspark.sql.functions",
    "pyspark.sql.window",
    "pyarrow.compute",
    "pyarrow.pandas_compat",
    "grpc._channel",
)
# Elsewhere, system libraries may not survive a fork, so each worker imports the client itself.
CAN_FORK = sys.platform == "linux"
PROCESSES = get_context("fork") if CAN_FORK else get_context("spawn")

# Whether a host answers for `notebookutils`, and the workspace's folder.
Surroundings = tuple[bool, str | None]


def install_command(requirement: str) -> str:
    return f'{shlex.quote(sys.executable)} -m pip install "{requirement}"'


def missing_client(client: str, cause: BaseException) -> str:
    """The client and full PySpark share their files, so one must not be put over the other."""
    full = next((found.version for found in metadata.distributions(name="pyspark")), None)
    if full is None:
        remedy = install_command(client)
    elif is_supported(full):
        remedy = install_command(f"pyspark[connect]=={full}")
    else:
        remedy = (
            f'{shlex.quote(sys.executable)} -m venv spark4 && spark4/bin/pip install "{client}"'
        )
    return (
        f"Python cells need the Spark Connect client, which cannot be imported ({cause}). "
        f"Run: {remedy}. To choose another Python or environment, give --python PATH"
    )


def is_supported(version: str) -> bool:
    return not version.startswith(("2.", "3.", "4.0."))


def import_client() -> None:
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    # Otherwise gRPC logs a line whenever a notebook starts a process.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    warnings.filterwarnings("ignore", ".*use of fork.. may lead to deadlocks")
    warnings.filterwarnings("ignore", "Cannot infer the eval type from type hints")
    # The pandas API on Spark asks for it.
    os.environ.setdefault("PYARROW_IGNORE_TIMEZONE", "1")
    if not is_supported(version := importlib.import_module("pyspark").__version__):
        raise ImportError(f"PySpark {version} is older than 4.1")
    for module in PRELOADED:
        importlib.import_module(module)


def run_worker(control: socket.socket, output: socket.socket, surroundings: Surroundings) -> None:
    import_client()
    from lakewarden_worker.worker import prepare, serve

    if not CAN_FORK:
        prepare(*surroundings)
    serve(control, output)


class Launcher:
    def __init__(self, port: int, surroundings: Surroundings) -> None:
        self.port, self.surroundings = port, surroundings
        self.workers: dict[str, BaseProcess] = {}
        # The standard streams are the notebooks', so the pipes move out of their way.
        self.orders = os.fdopen(os.dup(0))
        self.replies = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def reply(self, kind: str, value: object) -> None:
        print("\nlakewarden:" + json.dumps({kind: value}), file=self.replies, flush=True)

    def serve(self) -> None:
        if CAN_FORK:
            os.register_at_fork(after_in_child=self.close_pipes)
        try:
            for line in self.orders:
                verb, name = line.split()
                {"start": self.start, "status": self.status, "end": self.end}[verb](name)
        finally:
            for name in list(self.workers):
                self.end(name)

    def close_pipes(self) -> None:
        self.orders.close()
        self.replies.close()

    def start(self, name: str) -> None:
        """It connects for the worker, so that a death at any moment closes the connections."""
        address = ("127.0.0.1", self.port)
        try:
            with (
                socket.create_connection(address) as control,
                socket.create_connection(address) as output,
            ):
                worker = PROCESSES.Process(
                    target=run_worker, args=(control, output, self.surroundings)
                )
                worker.start()
                self.workers[name] = worker
                addresses = ["{}:{}".format(*end.getsockname()) for end in (control, output)]
        except OSError as cause:
            self.reply("error", f"cannot start a Python worker: {cause}; lower the concurrency")
        else:
            self.reply("started", addresses)

    def status(self, name: str) -> None:
        worker = self.workers[name]
        worker.join(1)
        if worker.exitcode is None:
            self.reply("status", "it closed its connection")
        elif worker.exitcode == -9:
            self.reply("status", "it was killed, as when memory runs out")
        elif worker.exitcode < 0:
            self.reply("status", f"{signal.strsignal(-worker.exitcode)}")
        else:
            self.reply("status", f"it exited with code {worker.exitcode}")

    def end(self, name: str) -> None:
        worker = self.workers.pop(name, None)
        # A dead worker's number may be another process's by now.
        if worker is None or worker.pid is None or not worker.is_alive():
            return
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(worker.pid, signal.SIGKILL)
        worker.kill()


def main(client: str, port: int, has_host: bool, workspace: str | None = None) -> NoReturn:
    launcher = Launcher(port, (has_host, workspace))
    # Nothing is garbage yet, and a collection in a worker would copy every page that it visits.
    gc.disable()
    try:
        import_client()
    except Exception as cause:
        launcher.reply("error", missing_client(client, cause))
        os._exit(0)
    from lakewarden_worker.worker import prepare

    prepare(has_host, workspace)
    gc.freeze()
    gc.enable()
    launcher.reply("ready", time.time())
    launcher.serve()
    os._exit(0)
