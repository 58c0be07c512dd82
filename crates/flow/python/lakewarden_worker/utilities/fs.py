"""`notebookutils.fs`. Lakewarden does the work, so paths mean what they mean to Spark."""

import re
from dataclasses import dataclass

from lakewarden_worker.channel import UtilityError, call, exchange
from lakewarden_worker.mounts import places

__all__ = [
    *["append", "cp", "exists", "fastcp", "getMountPath", "head", "ls", "mkdirs", "mount"],
    *["mounts", "mv", "put", "rm", "unmount"],
]


@dataclass(frozen=True)
class FileInfo:
    path: str
    name: str
    size: int
    isDir: bool
    isFile: bool
    modifyTime: int


@dataclass(frozen=True)
class MountPointInfo:
    mountPoint: str
    source: str
    localPath: str
    scope: str = "job"


def place(path: str) -> str:
    """A mounted path becomes its source's."""
    found = places.unmounted(re.sub("^file:/+", "/", str(path)))
    return str(path) if found is None else "".join(found)


def existing(path: str) -> str:
    """Notebooks tell a missing path from other failures by the Java exception's name."""
    if not exists(path):
        raise UtilityError(f"there is nothing at {path} (java.io.FileNotFoundException, Not Found)")
    return place(path)


def ls(dir: str) -> list[FileInfo]:
    return [
        FileInfo(it["path"], it["name"], it["size"], folder, not folder, it["modified"])
        for it in call("list", path=existing(dir))
        for folder in [it["is_folder"]]
    ]


def exists(file: str) -> bool:
    return call("stat", path=place(file)) is not None


def head(file: str, max_bytes: int = 1024 * 100) -> str:
    return exchange("read", path=existing(file), limit=max_bytes)[1].decode(errors="replace")


def put(file: str, content: str, overwrite: bool = False) -> bool:
    call("write", content.encode(), path=place(file), overwrite=bool(overwrite))
    return True


def append(file: str, content: str, createFileIfNotExists: bool = False) -> bool:
    call("append", content.encode(), path=place(file), create=bool(createFileIfNotExists))
    return True


def mkdirs(dir: str) -> bool:
    call("mkdirs", path=place(dir))
    return True


def rm(dir: str, recurse: bool = False) -> bool:
    return bool(call("remove", path=place(dir), recurse=bool(recurse)))


def cp(src: str, dest: str, recurse: bool = False) -> bool:
    call("copy", path=place(src), to=place(dest), recurse=bool(recurse))
    return True


def fastcp(src: str, dest: str, recurse: bool = True, extraConfigs: object = None) -> bool:
    if extraConfigs:
        raise NotImplementedError("fastcp's extraConfigs is not supported outside Fabric")
    return cp(src, dest, recurse)


def mv(src: str, dest: str, create_path: bool = False, overwrite: bool = False) -> bool:
    """As in Fabric's Spark notebooks, a missing folder is created whatever `create_path` says."""
    call("move", path=place(src), to=place(dest), overwrite=bool(overwrite))
    return True


def point_of(mountPoint: str) -> str:
    return "/" + mountPoint.strip("/")


def sources() -> dict[str, str]:
    return {"/default": places.DEFAULT, **call("mounts")}


def mount(source: str, mountPoint: str, extraConfigs: object = None) -> bool:
    """Storage is reached with Lakewarden's own sign-in, so `extraConfigs` is not used."""
    call("mount", point=point_of(mountPoint), path=source.rstrip("/"))
    return True


def unmount(mountPoint: str, extraOptions: object = None) -> bool:
    return bool(call("unmount", point=point_of(mountPoint)))


def mounts(extraOptions: object = None) -> list[MountPointInfo]:
    found = [MountPointInfo(point, it, getMountPath(point)) for point, it in call("mounts").items()]
    if home := call("context")["lakehouse"]:
        found.insert(0, MountPointInfo("/default", home["uri"], places.DEFAULT, "default_lh"))
    return found


def getMountPath(mountPoint: str, scope: str = "") -> str:
    """A real folder where there is one, so that every library can use it."""
    wanted = point_of(mountPoint)
    for point, source in sorted(sources().items(), reverse=True):
        if f"{wanted}/".startswith(f"{point}/"):
            virtual = source if source == places.DEFAULT else places.MOUNTED + point
            return (places.local_folder(source) or virtual) + wanted[len(point) :]
    raise UtilityError(f"nothing is mounted at {wanted}")
