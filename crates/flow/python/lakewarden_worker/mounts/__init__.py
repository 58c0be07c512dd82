"""`/lakehouse/default` and other mount points.

A path in a lakehouse on this disk becomes its real path. In Fabric, and in a trial whose writes go
elsewhere, each call is passed to Lakewarden instead.
"""

from lakewarden_worker.mounts import far, importing, native, places, standard

__all__ = ["far", "forget", "install", "places"]


def install() -> None:
    for part in (standard, native, importing):
        part.install()


def forget() -> None:
    places.local_folder.cache_clear()
    far.failed_writes.clear()
