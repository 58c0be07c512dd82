"""`run_multiple(dag, spark=spark)`, on classic Spark with a stand-in for `runMultiple`."""

import re
from importlib import import_module

import pytest
from pyarrow import parquet, table

from tests.notebooks.workspace import Workspace, activity
from tests.support.manual import examples

DECLARE = (
    "CREATE OR REPLACE TEMP VIEW totals AS SELECT id % 3 k, sum(id) n FROM range(9) GROUP BY 1"
)
READ = "SELECT max(n) FROM totals"
BINDING = "spark.sql.legacy.storeAnalyzedPlanForView"
FAN = [activity("Base"), activity("A", "Base"), activity("B", "Base")]


class RunMultipleFailedException(Exception):
    def __init__(self, result):
        self.result = result


class Fabric:
    """Each notebook's exit value is the first value of its last query."""

    def __init__(self, spark, workspace):
        self.spark, self.workspace = spark, workspace
        self.cells, self.calls, self.cached_reads, self.arguments = {}, [], [], {}

    def add(self, name, *cells):
        self.cells[name] = cells
        is_python = re.compile(r"spark\.").match
        texts = [it if is_python(it) else f"# MAGIC %%sql\n# MAGIC {it}" for it in cells]
        self.workspace.add(name, *texts)

    def run(self, name):
        value = ""
        for cell in self.cells[name]:
            frame = (
                eval(cell, {"spark": self.spark}) if cell[:6] == "spark." else self.spark.sql(cell)
            )
            if cell.startswith("SELECT"):
                value = str(frame.collect()[0][0])
                plan = frame._jdf.queryExecution().optimizedPlan().toString()
                self.cached_reads += [name] * ("InMemoryRelation" in plan)
        return value

    def run_multiple(self, dag):
        self.calls.append([it["name"] for it in dag["activities"]])
        results = {}
        for it in dag["activities"]:
            self.arguments[it["name"]] = it["args"]
            try:
                assert all(results[name]["exception"] is None for name in it["dependencies"])
                results[it["name"]] = {"exitVal": self.run(it["path"]), "exception": None}
            except Exception as failure:
                results[it["name"]] = {"exitVal": None, "exception": failure}
        if any(result["exception"] for result in results.values()):
            raise RunMultipleFailedException(results)
        return results


@pytest.fixture
def fabric(spark, enter_fabric, tmp_path):
    fabric = Fabric(spark, Workspace(None, tmp_path / "estate"))
    enter_fabric(fabric.workspace.root)
    import_module("notebookutils").notebook.runMultiple = fabric.run_multiple
    yield fabric
    is_left_cached = spark.catalog.tableExists("totals") and spark.catalog.isCached("totals")
    spark.catalog.dropTempView("totals")
    assert not is_left_cached
    assert spark.conf.get(BINDING) == "false"


def test_a_shared_view_is_cached_for_its_readers(api, spark, fabric):
    fabric.add("Base", f"spark.sql({DECLARE!r})", "SELECT 'first'")
    for name in "A", "B":
        fabric.add(name, READ)
    # Fabric may run a notebook that the caller may not read.
    fabric.cells["Alone"] = ["SELECT 1"]
    passed = {"x": "@activity('Base').exitValue()", "y": "@activity('A').exitValue()"}
    graph = [*FAN[:2], activity("B", "A", args=passed), activity("Alone")]
    result = api.run_multiple({"activities": graph}, spark=spark)

    assert [sorted(call) for call in fabric.calls] == [["Base"], ["A", "Alone", "B"]]
    assert fabric.cached_reads == ["A", "B"]
    assert fabric.arguments["B"] == passed | {"x": "first"}
    assert (result["A"]["exitVal"], result["A"]["exception"]) == ("15", None)
    assert [(view["name"], view["reads"]) for view in result.data["views"]] == [("totals", 2)]
    assert api.runs().rows[0]["summary"] == "4 succeeded"


@pytest.mark.parametrize(
    ("again", "answer", "cached_reads"),
    [(DECLARE, "15", ["A", "B"]), (DECLARE.replace("9", "12"), "26", [])],
    ids=["identical", "different"],
)
def test_only_an_identical_declaration_keeps_the_cache(
    api, spark, fabric, again, answer, cached_reads
):
    fabric.add("Base", DECLARE)
    for name in "A", "B":
        fabric.add(name, again, READ)
    result = api.run_multiple({"activities": FAN}, spark=spark)
    assert (result["B"]["exitVal"], sorted(fabric.cached_reads)) == (answer, cached_reads)


@pytest.mark.parametrize("change", [("sum(id)", "sum(id) + rand()"), ("range(9)", "parquet.`{}`")])
def test_a_view_that_may_change_is_not_cached(api, spark, fabric, tmp_path, change):
    parquet.write_table(table({"id": [1]}), tmp_path / "ids.parquet")
    fabric.add("Base", DECLARE.replace(*change).format(tmp_path / "ids.parquet"))
    for name in "A", "B":
        fabric.add(name, READ)
    assert api.run_multiple({"activities": FAN}, spark=spark).data["views"] == []
    assert fabric.cached_reads == []


def test_a_failure_skips_only_its_dependants(api, spark, fabric):
    fabric.add("Base", DECLARE, "SELECT nowhere")
    for name in "A", "B", "Alone":
        fabric.add(name, "SELECT 1" if name == "Alone" else READ)
    with pytest.raises(api.Failed, match="nowhere") as failure:
        api.run_multiple({"activities": [*FAN, activity("Alone")]}, spark=spark)
    ended = {row["name"]: row["status"] for row in failure.value.result}
    assert ended == {"Base": "failed", "A": "skipped", "B": "skipped", "Alone": "succeeded"}
    with pytest.raises(api.UsageError, match="write_to"):
        api.run_multiple(["Alone"], spark=spark, write_to="trial")


def test_an_interrupt_releases_the_cache_and_is_raised(api, spark, fabric):
    fabric.add("Base", DECLARE)
    for name in "A", "B":
        fabric.add(name, READ, "spark.range(__import__('signal').raise_signal(2))")
    with pytest.raises(KeyboardInterrupt):
        api.run_multiple({"activities": FAN}, spark=spark)
    assert len(fabric.cached_reads) == 1


def test_outside_fabric_it_says_what_to_use(api, spark):
    with pytest.raises(api.UsageError, match="engine="):
        api.run_multiple(["Alone"], spark=spark)


def test_the_guides_example_runs(api, spark, fabric):
    fabric.add("Base", "SELECT 'first'")
    names = {"lakewarden": api, "spark": spark, "dag": ["Base"]}
    exec(examples("docs/spark.md", "python")[1], names)
    assert names["result"]["Base"]["exitVal"] == "first"
