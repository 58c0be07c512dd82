"""`notebookutils.variableLibrary`, for a workspace on disk. It gives the default set of values."""

import json
import re
from pathlib import Path
from typing import Any

from lakewarden_worker.channel import UtilityError

__all__ = ["get", "getLibrary"]

REFERENCE = re.compile(r"\$\(/\*\*/([^/]+)/([^/]+)\)")

# The workspace's folder.
workspace = Path()


class Library:
    def __init__(self, name: str, values: dict[str, Any]) -> None:
        vars(self).update(values)
        self._name, self._values = name, values

    def getVariable(self, name: str) -> Any:
        if name not in self._values:
            raise UtilityError(f"the variable library {self._name} has no `{name}`")
        return self._values[name]

    __getitem__ = getVariable


def getLibrary(variableLibraryName: str) -> Library:
    folder = f"{variableLibraryName}.VariableLibrary"
    files = [it for it in workspace.glob("**/*/variables.json") if it.parent.name == folder]
    if len(files) != 1:
        raise UtilityError(f"{workspace} must hold one {folder}, and holds {len(files)}")
    variables = json.loads(files[0].read_text("utf-8-sig"))["variables"]
    return Library(variableLibraryName, {it["name"]: it["value"] for it in variables})


def get(variableReference: str) -> Any:
    if (found := REFERENCE.fullmatch(variableReference)) is None:
        raise ValueError(f"write $(/**/LIBRARY/VARIABLE), not {variableReference}")
    return getLibrary(found[1]).getVariable(found[2])
