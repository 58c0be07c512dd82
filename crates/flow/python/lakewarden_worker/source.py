"""A cell's text as a syntax tree, and what can be told from the tree alone."""

import ast
import re
from collections.abc import Iterator

# What a line's magic command becomes a call of.
MAGIC = "__magic__"
MAGIC_LINE = re.compile(r"(\s*)((?:\w+\s*=\s*)?[%!]\s*[\w./].*)")
INSTALLATION = re.compile(r"[%!]\s*(pip3?|conda)\b")
# These change only what a notebook's editor shows.
IGNORED_MAGIC = re.compile(r"%(matplotlib|(re)?load_ext|autoreload|config|xmode|precision)\b")
ENVIRONMENT_MAGIC = re.compile(r"%(?:set_)?env\s+(\w+)[=\s]\s*([^${]*)$")


def parse(text: str, name: str) -> ast.Module:
    """Only a line that Python cannot read is taken for a magic command, so strings stay whole."""
    lines = text.split("\n")
    first = next((line for line in lines if line.strip()), "")
    # As IPython does, also for a stray space before only the first line.
    margin = first.removesuffix(first.lstrip())
    lines = [line.removeprefix(margin) for line in lines]
    while True:
        try:
            return ast.parse("\n".join(lines), name)
        except SyntaxError as error:
            at = (error.lineno or 0) - 1
            found = MAGIC_LINE.fullmatch(lines[at]) if 0 <= at < len(lines) else None
            if found is None:
                raise
            indent, command = found.groups()
            timed = command.removeprefix("%time ")
            lines[at] = indent + (timed.strip() if timed != command else f"{MAGIC}({command!r})")


def magic_notice(command: str) -> str | None:
    if not INSTALLATION.match(command):
        return None
    return f"{command} was not run: install packages beforehand, for the Python that runs the graph"


def magic_refusal(command: str) -> str | None:
    if any(known.match(command) for known in (INSTALLATION, IGNORED_MAGIC, ENVIRONMENT_MAGIC)):
        return None
    word = re.sub(r"^\w+\s*=\s*", "", command).split()[0]
    if word == "%run":
        return "%run must start its cell"
    if word.startswith("!"):
        return f"the shell command {word} is not supported; use subprocess"
    return f"the magic command {word} is not supported here"


def imported(node: ast.AST) -> Iterator[str]:
    """The whole name of each module, or thing in one, that a statement imports."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)


def guarded_lines(tree: ast.AST) -> set[int]:
    """The lines whose exceptions the cell may catch."""

    def catches(node: ast.Try | ast.With) -> bool:
        if isinstance(node, ast.Try):
            return bool(node.handlers)
        return any("suppress(" in ast.unparse(item) for item in node.items)

    blocks = (
        it.body for it in ast.walk(tree) if isinstance(it, ast.Try | ast.With) and catches(it)
    )
    spans = (range(body[0].lineno, (body[-1].end_lineno or 0) + 1) for body in blocks)
    return {line for span in spans for line in span}
