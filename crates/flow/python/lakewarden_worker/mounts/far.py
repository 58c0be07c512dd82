"""The calls of `os` and `open` for a place that only Lakewarden can reach."""

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from lakewarden_worker.channel import UtilityError, call, exchange
from lakewarden_worker.mounts.places import Far

failed_writes: list[str] = []


def check_all_written() -> None:
    """Python hides an error in closing a file that was left open."""
    if failed_writes:
        raise UtilityError(failed_writes[0])


def failure(code: int, place: Far) -> OSError:
    return OSError(code, os.strerror(code), place.path)


def status_of(info: dict[str, Any]) -> os.stat_result:
    mode = stat.S_IFDIR | 0o755 if info["is_folder"] else stat.S_IFREG | 0o644
    seconds = info["modified"] / 1000
    times = {f"st_{kind}time": seconds for kind in "amc"}
    times |= {f"{name}_ns": info["modified"] * 10**6 for name in times}
    inode = hash(info["path"]) % 2**62
    return os.stat_result((mode, inode, 0, 1, 0, 0, info["size"], *[int(seconds)] * 3), times)


def far_stat(place: Far, **_: object) -> os.stat_result:
    if (info := call("stat", path=place.path)) is None:
        raise failure(errno.ENOENT, place)
    return status_of(info)


def is_folder(place: Far) -> bool:
    return stat.S_ISDIR(far_stat(place).st_mode)


@dataclass
class Entry:
    """As `os.DirEntry`."""

    name: str
    path: str
    status: os.stat_result

    def __fspath__(self) -> str:
        return self.path

    def stat(self, **_: bool) -> os.stat_result:
        return self.status

    def is_dir(self, **_: bool) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    def is_file(self, **_: bool) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink


class Entries(nullcontext[Any]):
    """As the result of `os.scandir`."""

    def __init__(self, place: Far, shown: str) -> None:
        super().__init__(self)
        self.entries = (
            Entry(info["name"], f"{shown.rstrip('/')}/{info['name']}", status_of(info))
            for info in far_list(place)
        )

    def __iter__(self) -> Iterator[Entry]:
        return self

    def __next__(self) -> Entry:
        return next(self.entries)

    def close(self) -> None:
        self.entries.close()


def far_list(place: Far) -> list[dict[str, Any]]:
    if not is_folder(place):
        raise failure(errno.ENOTDIR, place)
    infos: list[dict[str, Any]] = call("list", path=place.path)
    return infos


def far_mkdir(place: Far, *_: object, **__: object) -> None:
    if call("stat", path=place.path) is not None:
        raise failure(errno.EEXIST, place)
    call("mkdirs", path=place.path)


def far_remove(place: Far, **_: object) -> None:
    if is_folder(place):
        raise failure(errno.EISDIR, place)
    call("remove", path=place.path, recurse=False)


def far_rmdir(place: Far, **_: object) -> None:
    if far_list(place):
        raise failure(errno.ENOTEMPTY, place)
    call("remove", path=place.path, recurse=False)


def far_rename(source: Far | str, target: Far | str, **_: object) -> None:
    if not (isinstance(source, Far) and isinstance(target, Far)):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
    call("move", path=source.path, to=target.path, overwrite=not is_folder(source))


class FarFile(io.BytesIO):
    """A whole file in memory, which is sent when it is closed."""

    def __init__(self, place: Far, mode: str) -> None:
        self.place, self.is_written = place, False
        exists = call("stat", path=place.path) is not None
        if exists and ("x" in mode or is_folder(place)):
            raise failure(errno.EEXIST if "x" in mode else errno.EISDIR, place)
        if not exists and "r" in mode:
            raise failure(errno.ENOENT, place)
        super().__init__(
            exchange("read", path=place.path)[1] if exists and "w" not in mode else b""
        )
        self.is_written = "r" not in mode or "+" in mode
        if "a" in mode:
            self.seek(0, os.SEEK_END)

    def writable(self) -> bool:
        return self.is_written

    def write(self, data: Any, /) -> int:
        if not self.is_written:
            raise io.UnsupportedOperation("not writable")
        return super().write(data)

    def close(self) -> None:
        if self.closed:
            return
        content = self.getvalue()
        super().close()
        if self.is_written:
            call("write", content, path=self.place.path, overwrite=True)

    def __del__(self) -> None:
        try:
            self.close()
        except OSError as error:
            failed_writes.append(str(error))


def far_open(
    place: Far,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_: object,
    **__: object,
) -> io.IOBase:
    file = FarFile(place, mode)
    return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)


def far_refusal(place: Far, *_: object, **__: object) -> None:
    raise OSError(errno.ENOTSUP, "this call needs a lakehouse on this disk", place.path)
