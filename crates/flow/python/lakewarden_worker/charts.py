"""A run has no screen, so showing a chart must not wait for a window or a browser."""

import os
from typing import Any

from lakewarden_worker.patching import AfterImport


def show_nowhere(plotly_io: Any) -> None:
    plotly_io.renderers.default = None


def install() -> None:
    os.environ["MPLBACKEND"] = "agg"
    AfterImport({"plotly.io._renderers": show_nowhere}).install()
