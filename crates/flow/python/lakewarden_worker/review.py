"""The dry run's look at an activity's Python. It runs none of it."""

import ast
import builtins
import importlib.util
import re
import sys
from collections.abc import Iterator

from lakewarden_worker import source, utilities
from lakewarden_worker.cells import module_advice
from lakewarden_worker.classic import driver
from lakewarden_worker.session import refusal

# A line, a kind of finding and its text.
Finding = tuple[int, str, str]

PREDEFINED = {"spark", "sqlContext", "sc", "display", "displayHTML", source.MAGIC}
PREDEFINED |= {utilities.ROOT, utilities.OLD_ROOT, *dir(builtins)}
MACHINE_LEARNING = re.compile(r"(pyspark\.ml|synapse\.ml|xgboost\.spark)(\.|$)")
DRIVER_MODULES = re.compile(r"(pyspark\.(mllib|rdd|streaming)|com\.microsoft\.spark)(\.|$)")
READ = re.compile(r"(spark|sqlContext)\b.*\.(table|load)$|.*\.read\b.*\.table$")
REPLACES = re.compile(r"""overwrite['"]|overwrite=True|\.(createOrReplace|replace)\(""", re.I)
UTILITY = re.compile(r"(?:notebookutils\.)?(?:notebookutils|mssparkutils)\.(\w+)\.(\w+)$")


def findings(cells: list[str], is_cluster: bool) -> list[dict[str, object]]:
    found: list[tuple[int, Finding]] = []
    trees: dict[int, ast.Module] = {}
    for position, text in enumerate(cells):
        try:
            tree = source.parse(text, "<cell>")
            compile(tree, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except SyntaxError as error:
            problem = f"{type(error).__name__}: {error.msg}"
            found.append((position, (error.lineno or 1, "problem", problem)))
        else:
            trees[position] = tree
    known = bound_names(list(trees.values())) if len(trees) == len(cells) else None
    contexts = {"sparkContext"} | (set() if any(map(takes_sc, trees.values())) else {"sc"})
    for position, tree in trees.items():
        in_cell = Cell(tree, is_cluster, known, contexts).findings()
        found += [(position, finding) for finding in dict.fromkeys(in_cell)]
    return [
        {"cell": cell, "line": line, "kind": kind, "text": text}
        for cell, (line, kind, text) in sorted(found)
    ]


def bound_names(trees: list[ast.Module]) -> set[str] | None:
    """Every name that any scope binds, unless `import *` brings some that cannot be told."""
    names = set(PREDEFINED)
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                if node.module not in sys.modules:
                    return None
                names.update(dir(sys.modules[node.module]))
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.Name(ctx=ast.Store()):
                names.add(node.id)
            case ast.arg():
                names.add(node.arg)
            case _:
                names.add(getattr(node, "name", None) or getattr(node, "rest", ""))
    return names


def takes_sc(tree: ast.Module) -> bool:
    """Whether the cell uses that name for something of its own."""
    return any(
        getattr(node.targets[0], "id", None) == "sc" and "Context" not in ast.unparse(node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
    )


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class Cell:
    def __init__(
        self, tree: ast.Module, is_cluster: bool, known: set[str] | None, contexts: set[str]
    ) -> None:
        self.tree, self.is_cluster, self.known, self.contexts = tree, is_cluster, known, contexts
        self.guarded = source.guarded_lines(tree)

    def findings(self) -> Iterator[Finding]:
        for node in ast.walk(self.tree):
            line = getattr(node, "lineno", 1)
            if isinstance(node, ast.Call) and node.args and text_of(node.args[0]) is not None:
                line = node.args[0].lineno
            elif isinstance(node, ast.Attribute):
                line = node.end_lineno or line
            for kind, text in self.about(node):
                # A notebook that catches the error may have another way.
                is_caught = line in self.guarded and kind == "problem"
                yield line, "note" if is_caught else kind, text

    def about(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        for module in source.imported(node):
            yield from self.about_import(module)
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if self.known and name not in self.known:
                self.known.add(name)
                yield "note", f"`{name}` is never defined, so it must be given as an argument"
            case ast.Attribute():
                yield from about_attribute(node, self.contexts)
            case ast.Call():
                yield from about_call(node)
            case ast.Dict():
                fields = dict(zip(map(text_of, node.keys), node.values, strict=True))
                path = text_of(fields.get("path"))
                is_activity = fields.keys() & {"args", "dependencies", "timeoutPerCellInSeconds"}
                if path and is_activity and "workspace" not in fields:
                    yield "run", path

    def about_import(self, module: str) -> Iterator[tuple[str, str]]:
        package = module.partition(".")[0]
        if driver := DRIVER_MODULES.match(module):
            yield "cluster", refusal(driver[1])
        elif (learning := MACHINE_LEARNING.match(module)) and not self.is_cluster:
            advice = "use `run --engine sc://…`"
            yield "cluster", f"{learning[1]} is not supported by the embedded engine; {advice}"
        elif package not in sys.modules and importlib.util.find_spec(package) is None:
            yield "note", f"the module {package} is not installed; {module_advice(package)}"


def about_attribute(node: ast.Attribute, contexts: set[str]) -> Iterator[tuple[str, str]]:
    owner = getattr(node.value, "id", None) or getattr(node.value, "attr", None)
    if node.attr in driver.FRAME_HANDLES + driver.SESSION_HANDLES:
        yield "cluster", refusal(f"`{node.attr}`")
    elif owner in contexts and node.attr not in dir(driver.Context):
        yield "cluster", refusal(f"`sparkContext.{node.attr}`")
    elif owner == "_jsparkSession" and node.attr != "catalog":
        yield "cluster", refusal(f"`_jsparkSession.{node.attr}`")


def about_call(node: ast.Call) -> Iterator[tuple[str, str]]:
    method = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    first = node.args[0] if node.args else None
    text = text_of(first)
    # Only the start of a long chain matters, and writing all of it out is quadratic.
    writers = ("saveAsTable", "save", "insertInto", "writeTo")
    is_of_interest = method in ("table", "load", "sql", *writers) or is_short(node.func)
    called = ast.unparse(node.func) if is_of_interest else ""
    if method == source.MAGIC and text:
        if refused := source.magic_refusal(text):
            yield "problem", refused
        elif notice := source.magic_notice(text):
            yield "note", notice
    elif utility := UTILITY.match(called):
        if refused := utilities.refusal_of(utility[1], utility[2]):
            yield "problem", refused
        elif method == "run" and text and len(node.args) < 4 and not names_workspace(node):
            yield "run", text
        elif method == "runMultiple" and isinstance(first, ast.List):
            yield from (("run", name) for name in map(text_of, first.elts) if name)
    elif method in ("forName", "forPath") and (table := text_of(node.args[-1] if first else None)):
        yield "change", table
    elif text is None:
        return
    elif called in ("spark.sql", "sqlContext.sql"):
        if len(node.args) == 1 and not node.keywords and "${" not in text:
            yield "sql", text
    elif READ.match(called):
        yield "read", text
    elif method in writers:
        whole = ast.unparse(node)
        is_whole = REPLACES.search(whole) and "replaceWhere" not in whole
        yield "fill" if is_whole else "change", text


def is_short(node: ast.AST) -> bool:
    """Whether it is only names and dots."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


def names_workspace(node: ast.Call) -> bool:
    return any(keyword.arg == "workspace" for keyword in node.keywords)
