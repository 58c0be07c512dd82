"""Ways to change a library in the worker's memory."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from inspect import getattr_static
from types import ModuleType
from typing import Any

Function = Callable[..., Any]


def around(owner: Any, *names: str) -> Callable[[Function], Function]:
    """Puts the decorated function in place of each one named. It gets the real one first."""

    def replace(name: str, wrapper: Function) -> None:
        real = getattr(owner, name)

        @wraps(real)
        def replacement(*arguments: Any, **named: Any) -> Any:
            return wrapper(real, *arguments, **named)

        is_unbound = isinstance(getattr_static(owner, name), staticmethod | classmethod)
        setattr(owner, name, staticmethod(replacement) if is_unbound else replacement)

    def decorate(wrapper: Function) -> Function:
        for name in names:
            replace(name, wrapper)
        return wrapper

    return decorate


class AfterImport:
    """Changes each of these modules when a notebook imports it, so that others do not wait."""

    def __init__(self, changes: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self.changes = changes

    def install(self) -> None:
        for name in self.changes.keys() & sys.modules.keys():
            self.changes[name](sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.changes else None
        if spec is not None and spec.origin is not None:

            @around(spec.loader, "exec_module")
            def _(execute: Function, module: ModuleType) -> None:
                execute(module)
                self.changes[name](module)

        return spec
