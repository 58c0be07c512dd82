"""Results, as text, rows, Arrow, pandas and HTML."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from lakewarden._native import Outcome

Row = dict[str, Any]

ROWS_SHOWN = 100


class Result:
    """A command's result. Iterating gives its rows."""

    __module__ = "lakewarden"

    def __init__(
        self, outcome: Outcome, rows_in: Callable[[Any], list[Row]], shown: Sequence[str] = ()
    ) -> None:
        self._outcome, self._rows_in, self._shown = outcome, rows_in, shown

    @property
    def ok(self) -> bool:
        """Whether the command would have exited with 0."""
        return self._outcome.exit_code == 0

    @cached_property
    def data(self) -> Any:
        """What the command prints with `--json`."""
        return json.loads(self._outcome.json())

    @cached_property
    def rows(self) -> list[Row]:
        """One for each table, finding, run, activity or lakehouse."""
        return self._rows_in(self.data)

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        names = names_in(self.rows) or self._shown
        return pyarrow.table({name: [row.get(name) for row in self.rows] for name in names})

    def to_pandas(self) -> pandas.DataFrame:
        return self.to_arrow().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        """Not whether it has rows, since a clean audit has none."""
        return self.ok

    def __str__(self) -> str:
        """What the command prints."""
        return self._outcome.text().rstrip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # What went wrong must not fall among the rows that are left out.
        rows = sorted(self.rows, key=is_fine) if len(self.rows) > ROWS_SHOWN else self.rows
        names = [name for name in names_in(rows) if name in self._shown or not self._shown]
        cells = [[row.get(name) for name in names] for row in rows[:ROWS_SHOWN]]
        failures = [f"{it['name']}: {it['reason']}" for it in self.data.get("failures", [])]
        return html(names, cells, len(rows), [] if self.ok else ["Something failed.", *failures])


class GraphResult(Result):
    """As with `runMultiple`, `result[name]` has an activity's `exitVal` and `exception`."""

    __module__ = "lakewarden"

    def __getitem__(self, activity: str) -> Row:
        return dict(self.data["activities"][activity])


class Rows(Result):
    """A query's result. Arrow and pandas keep its types, and `rows` has them as JSON does."""

    __module__ = "lakewarden"

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome, list)

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        return pyarrow.table(self)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._outcome.arrow()

    def __repr__(self) -> str:
        *lines, count = str(self).splitlines() or [""]
        return "\n".join([*lines[:ROWS_SHOWN], *["…"] * (len(lines) > ROWS_SHOWN), count])

    def _repr_html_(self) -> str:
        try:
            table = self.to_arrow()
        except ImportError:
            cells = [list(row.values()) for row in self.rows[:ROWS_SHOWN]]
            return html(names_in(self.rows), cells, len(self.rows), [])
        columns = [column.to_pylist() for column in table.slice(0, ROWS_SHOWN).columns]
        return html(table.column_names, list(zip(*columns, strict=True)), table.num_rows, [])


def names_in(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def is_fine(row: Row) -> bool:
    return row.get("status") != "failed" and row.get("severity") != "error"


def cell_text(value: object) -> str:
    """A table's actions are shown by name, and its shapes as counts."""
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    if isinstance(value, dict) and "action" in value:
        return str(value["action"])
    if isinstance(value, dict) and set(value) == {"version", "files", "bytes"}:
        return f"{value['files']:,} files, {value['bytes']:,} bytes"
    return "" if value is None else str(value)


def html(
    names: Sequence[str], rows: Sequence[Sequence[object]], count: int, notes: list[str]
) -> str:
    from html import escape

    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (escape(cell_text(cell)) for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{t}</{tag}>' for t in texts) + "</tr>"
        )

    shown = f"The first {len(rows)} of " if count > len(rows) else ""
    notes = [f"{shown}{count:,} row{'' if count == 1 else 's'}.", *notes]
    body = "".join(line("td", row) for row in rows)
    table = f"<table><thead>{line('th', names)}</thead><tbody>{body}</tbody></table>"
    return table + "".join(f"<p>{escape(note)}</p>" for note in notes)
