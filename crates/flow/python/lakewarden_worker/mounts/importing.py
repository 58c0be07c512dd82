"""Lets `sys.path` hold a mounted folder. Python's importer opens files in native code."""

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

from lakewarden_worker.mounts import places


class Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def path_stats(self, path: str) -> dict[str, float]:
        raise OSError("no bytecode is kept in a lakehouse")


class Finder:
    def __init__(self, folder: str) -> None:
        if not folder.startswith(places.ROOTS):
            raise ImportError(f"{folder} is not mounted")
        self.folder = folder

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        place = places.resolve(self.folder)
        if isinstance(place, str):
            return PathFinder.find_spec(name, [place]) if place != self.folder else None
        folder = Path(self.folder, name.rpartition(".")[2])
        for file in (folder / "__init__.py", folder.with_suffix(".py")):
            if file.is_file():
                return spec_from_file_location(name, file, loader=Loader(name, str(file)))
        if not folder.is_dir():
            return None
        namespace = ModuleSpec(name, None)
        namespace.submodule_search_locations = [str(folder)]
        return namespace


def install() -> None:
    sys.path_hooks.insert(0, Finder)
