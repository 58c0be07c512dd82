"""Where a mounted path leads: to a real path on this disk, or to a place that is far."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lakewarden_worker.channel import Channel, UtilityError, call

DEFAULT = "/lakehouse/default"
MOUNTED = "/synfs/notebook/lakewarden"
ROOTS = (DEFAULT, MOUNTED)
# Marks a stray folder, so that the next run does not take it for a real mount.
STRAY_MARK = ".not-a-lakehouse"
# Made here, they would only be local folders.
STRAY = [
    it for it in ("/lakehouse", "/synfs") if not Path(it).exists() or Path(it, STRAY_MARK).exists()
]
real_stat = os.stat


@dataclass(frozen=True)
class Far:
    """A place that only Lakewarden can reach."""

    path: str


@cache
def local_folder(root: str) -> str | None:
    folder: str | None = call("local", path=root)
    return folder


def unmounted(path: str) -> tuple[str, str] | None:
    """The root that a mounted path is under, as Lakewarden names it, and the rest of the path."""
    if not path.startswith(ROOTS):
        return None
    whole = os.path.normpath(path).replace(os.sep, "/") + "/"
    if whole.startswith(DEFAULT + "/"):
        return DEFAULT, whole[len(DEFAULT) : -1]
    mounts: dict[str, str] = call("mounts")
    for point in sorted(mounts, reverse=True):
        if whole.startswith(f"{MOUNTED}{point}/"):
            return mounts[point], whole[len(MOUNTED + point) : -1]
    return None


def resolve(given: Any) -> Any:
    path = os.fspath(given) if isinstance(given, os.PathLike) else given
    found = unmounted(path) if isinstance(path, str) and Channel.current else None
    if found is None:
        return given
    root, rest = found
    folder = local_folder(root)
    return Far(root + rest) if folder is None else folder + rest


def check_nothing_strayed() -> None:
    for folder in STRAY:
        try:
            real_stat(folder)
        except OSError:
            continue
        with suppress(OSError):
            Path(folder, STRAY_MARK).touch()
        raise UtilityError(
            f"a library has made the local folder {folder}, so what it wrote is not in the "
            "lakehouse. Move that folder away, and give the library an open file or a path under "
            "notebookutils.fs.getMountPath('/default')"
        )
