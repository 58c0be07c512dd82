"""`notebookutils` and `mssparkutils`, which exist only in a worker's memory.

Inside Fabric, every call that is not Lakewarden's goes to the host's: that of the process that
started the run, or else the one that this Python can import.
"""

import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from lakewarden_worker.channel import Channel, UtilityError, call
from lakewarden_worker.utilities import (
    credentials,
    forwarded,
    fs,
    lakehouse,
    notebook,
    runtime,
    variables,
)

ROOT = "notebookutils"
OLD_ROOT = "mssparkutils"
EXCEPTIONS = ("RunMultipleFailedException", "NotebookExecutionException", "NotebookExit")
EXCEPTION_MODULES = (f"{ROOT}.common.exceptions", f"{ROOT}.{OLD_ROOT}.handlers.notebookHandler")
SECRET_CALLS = ("getSecret", "getToken", "getConnectionStringOrCreds", "getFullConnectionString")


def members(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}


def leave_running(*_: object, **__: object) -> None:
    """The session is the whole graph's, and a worker ends with its notebook."""


AREAS: dict[str, dict[str, object]] = {
    "credentials": members(credentials),
    "env": {"getWorkspaceName": runtime.workspace_name, "getJobId": lambda: runtime.RUN_ID},
    "fs": members(fs),
    "lakehouse": members(lakehouse),
    "notebook": members(notebook),
    "runtime": members(runtime),
    "session": {"stop": leave_running, "restartPython": leave_running},
    **{name: {} for name in ("conf", "connections", "data", "udf", "variableLibrary")},
}


class Unavailable(NotImplementedError, AttributeError):
    pass


class Area(ModuleType):
    """Lakewarden's functions of one area, and behind them the host's."""

    def __init__(self, name: str, host: object) -> None:
        super().__init__(name)
        self._host = host

    def __reduce__(self) -> tuple[Any, ...]:
        """A UDF that names it gets its own worker's."""
        return importlib.import_module, (self.__name__,)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if self._host is None and name == "help":
            return lambda *_: print(", ".join(it for it in vars(self) if not it.startswith("_")))
        if self._host is None:
            raise Unavailable(unavailable(f"{self.__name__}.{name}"))
        found = getattr(self._host, name)
        return concealing(found) if name.startswith(SECRET_CALLS) else found


def unavailable(name: str) -> str:
    return f"{name} is not supported outside Fabric; run this notebook there"


def refusal_of(area: str, name: str) -> str | None:
    """Why a call would fail, if it would."""
    if hasattr(getattr(sys.modules[ROOT], area, None), name):
        return None
    return unavailable(f"{ROOT}.{area}.{name}")


def concealing(function: Callable[..., Any]) -> Callable[..., Any]:
    """What it returns is then removed from the run's output."""

    def concealed(*arguments: Any, **named: Any) -> Any:
        secret = function(*arguments, **named)
        if isinstance(secret, str) and Channel.current:
            call("conceal", secret=secret)
        return secret

    return concealed


def host_module(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except Exception:
        return None


def is_installed() -> bool:
    """Microsoft's package for editors has the same name, and answers every call with nothing."""
    if importlib.util.find_spec(ROOT) is None:
        return False
    return not any(importlib.metadata.distributions(name="dummy-notebookutils"))


def register(name: str, module: ModuleType) -> ModuleType:
    sys.modules[name] = module
    parent, _, last = name.rpartition(".")
    if parent:
        setattr(package(parent), last, module)
    return module


def package(name: str) -> ModuleType:
    """The host's, or else a new one."""
    if name not in sys.modules:
        vars(register(name, Area(name, None)))["__path__"] = []
    return sys.modules[name]


def install(has_host: bool, workspace: str | None) -> None:
    old_root = f"{ROOT}.{OLD_ROOT}"
    hosts: dict[str, object] = {}
    if has_host:
        for name in (ROOT, old_root):
            hosts[name] = forwarded.Named(name.partition(".")[2])
            hosts |= {f"{name}.{area}": getattr(hosts[name], area) for area in AREAS}
            vars(register(name, Area(name, hosts[name])))["__path__"] = []
    if not has_host and is_installed() and host_module(ROOT):
        for name in (old_root, *EXCEPTION_MODULES):
            host_module(name)
        for name in (f"{root}.{area}" for root in (ROOT, old_root) for area in AREAS):
            parent, _, area = name.rpartition(".")
            hosts[name] = getattr(sys.modules.get(parent), area, None) or host_module(name)
    else:
        # No JVM will raise it, and it is what notebooks catch when one of these calls fails.
        protocol = host_module("py4j.protocol") or package("py4j.protocol")
        vars(protocol)["Py4JJavaError"] = UtilityError
    areas = dict(AREAS)
    if workspace is not None:
        variables.workspace, areas["variableLibrary"] = Path(workspace), members(variables)
    for area, own in areas.items():
        for name in (f"{ROOT}.{area}", f"{old_root}.{area}"):
            host = hosts.get(name) or hosts.get(f"{ROOT}.{area}")
            # The host signs in as the notebook's user, and knows more audiences.
            is_hosts = host is not None and area in ("credentials", "env", "variableLibrary")
            vars(register(name, Area(name, host))).update({} if is_hosts else own)
        sys.modules[f"{OLD_ROOT}.{area}"] = sys.modules[f"{old_root}.{area}"]
    sys.modules[OLD_ROOT] = sys.modules[old_root]
    for name in EXCEPTION_MODULES:
        vars(package(name)).update({kind: getattr(notebook, kind) for kind in EXCEPTIONS})
