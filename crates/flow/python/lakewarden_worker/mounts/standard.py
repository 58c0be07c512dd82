"""Mounted paths in the standard library, and so in whatever opens its files through that."""

import builtins
import io
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from lakewarden_worker.channel import call
from lakewarden_worker.mounts.far import (
    Entries,
    far_list,
    far_mkdir,
    far_open,
    far_refusal,
    far_remove,
    far_rename,
    far_rmdir,
    far_stat,
)
from lakewarden_worker.mounts.places import Far, resolve


def redirect(owner: Any, name: str, far: Callable[..., Any], *paths: str) -> None:
    """`paths` name the leading parameters."""
    real = getattr(owner, name)

    @wraps(real)
    def redirected(*arguments: Any, **named: Any) -> Any:
        leading = [*arguments[: len(paths)]]
        leading += [named.pop(path) for path in paths[len(leading) :] if path in named]
        places = [resolve(path) for path in leading]
        rest = arguments[len(paths) :]
        if not any(isinstance(place, Far) for place in places):
            return real(*places, *rest, **named)
        if far is Entries:
            return Entries(places[0], os.fspath(leading[0]))
        return far(*places, *rest, **named)

    for support in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if real in support:
            support.add(redirected)
    setattr(owner, name, redirected)


def install() -> None:
    redirect(builtins, "open", far_open, "file")
    redirect(io, "open", far_open, "file")
    calls: dict[str, Callable[..., Any]] = {
        "stat": far_stat,
        "lstat": far_stat,
        "access": lambda place, *_, **__: call("stat", path=place.path) is not None,
        "listdir": lambda place: [info["name"] for info in far_list(place)],
        "scandir": Entries,
        "mkdir": far_mkdir,
        "remove": far_remove,
        "unlink": far_remove,
        "rmdir": far_rmdir,
        "open": far_refusal,
        "chdir": far_refusal,
        # OneLake keeps none of these.
        **dict.fromkeys(("chmod", "utime"), lambda *_, **__: None),
    }
    if hasattr(os, "listxattr"):
        calls["listxattr"] = lambda *_, **__: []
    for name, far in calls.items():
        redirect(os, name, far, "path")
    for name in ("rename", "replace"):
        redirect(os, name, far_rename, "src", "dst")
