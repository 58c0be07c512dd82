"""Single queries, each as a whole `lakewarden sql` command, beside DuckDB and Sail."""

import math
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path

from bench.context import Context
from bench.graph import peers
from bench.graph.command import lakewarden
from bench.graph.peers import Peer, Rows
from bench.markdown import Row, ratio
from bench.verify import require

# A query, after the statements that it needs.
Script = list[str]
# A script's seconds and rows.
Attempt = Callable[[Script], tuple[float, Rows]]
# Each contender's seconds.
Times = dict[str, float]

OURS = "Lakewarden"


def same_rows(found: Rows, expected: Rows) -> bool:
    """Spark rounds a quotient of decimals to six places, where DuckDB gives a double."""

    def same(value: object, other: object) -> bool:
        if value is None or other is None or isinstance(other, str | date | int):
            return str(value) == str(other)
        return math.isclose(float(str(value)), float(str(other)), rel_tol=1e-14, abs_tol=1.1e-6)

    def key(row: tuple[object, ...]) -> list[str]:
        """Ties leave the order open, so rows are matched by their names and keys."""
        pairs = zip(row, expected[0], strict=True)
        return [str(value) for value, like in pairs if isinstance(like, str | date | int)]

    return len(found) == len(expected) > 0 and all(
        all(same(*pair) for pair in zip(row, other, strict=True))
        for row, other in zip(sorted(found, key=key), sorted(expected, key=key), strict=True)
    )


def ours(context: Context, workspace: Path, script: Script) -> tuple[float, Rows]:
    timing, objects = lakewarden(context, workspace, "sql", ";\n".join(script))
    return timing.seconds, [tuple(row.values()) for row in objects]


def theirs(peer: Peer, workspace: Path, script: Script) -> tuple[float, Rows]:
    seconds, answers = peer(script[:-1], {"": script[-1]}, False, workspace)
    return seconds, answers[""]


@contextmanager
def contenders(
    context: Context, workspace: Path, settings: Mapping[str, list[Peer]]
) -> Iterator[dict[str, list[Attempt]]]:
    """Lakewarden, and each chosen peer in each of its settings."""
    with peers.own_process() as process:

        def apart(peer: Peer, script: Script) -> tuple[float, Rows]:
            return process.submit(theirs, peer, workspace, script).result()

        sides: dict[str, list[Attempt]] = {OURS: [partial(ours, context, workspace)]}
        for name, each in settings.items():
            if context.peers is None or name.lower() in context.peers:
                sides[name] = [partial(apart, setting) for setting in each]
        yield sides


def measure(
    context: Context, sides: Mapping[str, list[Attempt]], title: str, script: Script, expected: Rows
) -> Times:
    """The median of each side's better setting."""

    def median(name: str, attempt: Attempt) -> float:
        runs = [attempt(script) for _ in range(context.repeat)]
        is_right = all(same_rows(rows, expected) for _, rows in runs)
        require(is_right, f"{name} and DuckDB disagree on {title}: {runs[0][1][:1]}")
        return statistics.median(seconds for seconds, _ in runs)

    times = {name: min(median(name, it) for it in attempts) for name, attempts in sides.items()}
    print(f"{title}: {times}", file=sys.stderr)
    return times


def cells(times: Times) -> Row:
    against = {f"vs {name}": ratio(times[name], times[OURS]) for name in times if name != OURS}
    return {name: f"{seconds:.3f} s" for name, seconds in times.items()} | against
