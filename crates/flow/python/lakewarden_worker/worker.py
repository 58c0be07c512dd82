"""A worker: carries out Lakewarden's orders, one at a time."""

import atexit
import socket
import sys
from typing import Any, NoReturn

import lakewarden_udf
import numpy.random

from lakewarden_worker import chains, charts, classic, mounts, results, review, session, utilities
from lakewarden_worker.cells import CellError, Notebook
from lakewarden_worker.channel import Channel


def prepare(has_host: bool, workspace: str | None) -> None:
    """Makes this Python look like Fabric's."""
    for part in (session, classic, chains, results, charts):
        part.install()
    utilities.install(has_host, workspace)
    mounts.install()
    __import__("delta.tables")
    # Last, so that a notebook's name never hides a library.
    sys.path += [workspace] if workspace else []


class Worker:
    notebook: Notebook

    def obey(self, order: str, **fields: Any) -> object:
        if order == "review":
            return review.findings(**fields)
        if order == "begin":
            session.connect(**fields.pop("connection"), is_cluster=fields.pop("is_cluster"))
            self.notebook = Notebook(**fields)
            return None
        return getattr(self.notebook, order)(**fields)


def serve(control: socket.socket, output: socket.socket) -> NoReturn:
    channel, worker = Channel(control, output), Worker()
    # Those of the launcher are not a notebook's to run.
    atexit._clear()
    # Or every fork would draw the same numbers.
    numpy.random.seed()
    while True:
        fields, payload = channel.orders.get()
        if fields["order"] == "evaluate":
            mounts.forget()
            channel.reply({}, lakewarden_udf.evaluate(payload))
            continue
        reply: dict[str, object]
        try:
            reply = {"value": worker.obey(**fields)}
        except CellError as error:
            reply = {"error": {"line": error.line, "message": str(error)}}
        except Exception as error:
            reply = {"error": {"message": f"{type(error).__name__}: {error}"}}
        channel.reply(reply)
