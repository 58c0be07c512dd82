"""One notebook's namespace, and the running of its cells in it."""

import ast
import asyncio
import atexit
import concurrent.futures.thread
import gc
import linecache
import logging
import math
import os
import sys
import threading
import traceback
from types import ModuleType
from typing import Any

from lakewarden_worker import mounts, session, source, utilities
from lakewarden_worker.classic import driver, eagerness, origins
from lakewarden_worker.launcher import install_command
from lakewarden_worker.reuse import Watch
from lakewarden_worker.utilities import runtime
from lakewarden_worker.utilities.notebook import NotebookExit

# How long the threads that a notebook leaves running may take to end.
THREAD_SECONDS = 10
FABRIC_LIBRARIES = ("com", "sempy", "synapse")


class CellError(Exception):
    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class Notebook:
    def __init__(self, notebook: str, ancestors: list[str]) -> None:
        runtime.begin(notebook, ancestors)
        mounts.forget()
        eagerness.guarded.clear()
        sys.argv = [notebook]
        # Functions of `__main__` are pickled whole, which is how a UDF reaches the engine.
        module = sys.modules["__main__"] = ModuleType("__main__")
        self.namespace = vars(module)
        self.namespace.update(
            spark=session.shared(),
            sqlContext=session.shared(),
            sc=driver.Context(),
            display=driver.display,
            displayHTML=print,
            notebookutils=sys.modules[utilities.ROOT],
            mssparkutils=sys.modules[utilities.OLD_ROOT],
        )
        self.namespace[source.MAGIC] = run_magic
        self.watch = Watch()

    def assign(self, values: dict[str, object]) -> None:
        self.namespace.update(values)

    def variables(self, pasted: list[str], typed: list[str]) -> dict[str, object]:
        """For a SQL cell. In Fabric `${name}` reads a setting, so a setting comes first."""
        held = {name: self.namespace[name] for name in pasted + typed if name in self.namespace}
        conf = session.shared().conf
        return {
            name: value
            for name, value in held.items()
            if is_literal(value) and (name in typed or conf.get(name, None) is None)
        }

    def cell(self, place: dict[str, Any], text: str) -> str | None:
        """Gives the exit value, if the notebook exits."""
        name = "<notebook {notebook}, cell {cell}>".format(**place)
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        exit_value = None
        try:
            tree = source.parse(text, name)
            self.watch.look_at(tree)
            eagerness.guarded[name] = source.guarded_lines(tree)
            code = compile(tree, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            if (coroutine := eval(code, self.namespace)) is not None:
                asyncio.run(coroutine)
        except NotebookExit as ending:
            exit_value = ending.value
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                raise located(error, name) from None
            exit_value = ""
        mounts.places.check_nothing_strayed()
        return exit_value

    def finish(self) -> bool:
        """Does what Python does as it ends. True if the worker may run another notebook."""
        if has_changed := self.watch.has_changed():
            await_threads()
            atexit._run_exitfuncs()
            logging.shutdown()
        # This closes, and so writes, the files that were left open.
        self.namespace.clear()
        gc.collect()
        mounts.far.check_all_written()
        return not has_changed


def is_literal(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return (
        value is None or isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**63)
    )


def run_magic(command: str) -> None:
    if refusal := source.magic_refusal(command):
        raise driver.Unsupported(refusal)
    if notice := source.magic_notice(command):
        print(notice)
    elif setting := source.ENVIRONMENT_MAGIC.match(command):
        os.environ[setting[1]] = setting[2].strip()


def await_threads() -> None:
    def join_all() -> None:
        concurrent.futures.thread._python_exit()
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.main_thread():
                thread.join()

    waiter = threading.Thread(target=join_all, daemon=True)
    waiter.start()
    waiter.join(THREAD_SECONDS)
    if waiter.is_alive():
        print(f"threads were still running {THREAD_SECONDS} s after the last cell, and were ended")


def located(error: BaseException, cell: str) -> CellError:
    """Names the line of the cell that ran, and of any notebook's function that it called."""
    if isinstance(error, SyntaxError) and error.filename == cell:
        return CellError(error.lineno, f"{type(error).__name__}: {error.msg}")
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    places = [(name, line) for name, line in places if name in eagerness.guarded]
    # A cluster's errors end with pages of this.
    message = f"{type(error).__name__}: {error}".partition("\n\nJVM stacktrace:")[0].strip(": \n")
    if isinstance(error, ModuleNotFoundError) and error.name:
        message += f"; {module_advice(error.name)}"
    if places and places[-1] != places[0]:
        message += f"\nraised in {described(places[-1])}"
    if (origin := origins.of_error(error)) and origin not in places:
        message += f"\nthe wrong call is in {described(origin)}"
    return CellError(places[0][1] if places else None, message)


def described(place: origins.Place) -> str:
    return f"{place[0].strip('<>')}, line {place[1]}"


def module_advice(module: str) -> str:
    package = module.partition(".")[0]
    if package in (*FABRIC_LIBRARIES, utilities.ROOT, utilities.OLD_ROOT):
        return "it is part of Fabric, so run this notebook there"
    if package in ("pyspark", "py4j"):
        return session.refusal(f"RDD or JVM code, such as {module},")
    return f"install the package that has it: {install_command('PACKAGE')}"
