"""Notebooks that run notebooks, and the dry run's look at them."""

import shutil

from tests.notebooks.workspace import activity
from tests.support import ROOT
from tests.support.readers import connect_duckdb, live_files


def test_run_and_run_multiple_keep_fabrics_contract(workspace):
    workspace.add("Echo", "mssparkutils.notebook.exit(f'{value!r}')", parameters="value = None")
    workspace.add("Silent", "%%sql\nSELECT 1")
    workspace.add("Fails", "raise ValueError('no good')")
    workspace.add("Sleeps", "import time\ntime.sleep(600)")
    workspace.add("Elsewhere", "%%sql\nSELECT 1", lakehouse="Other")
    workspace.add("Loops", "print(notebookutils.notebook.run('Loops'))")
    workspace.add("Where", "notebookutils.notebook.exit(notebookutils.runtime.context[key])")
    workspace.add(
        "Main",
        """
        from notebookutils.common.exceptions import RunMultipleFailedException
        from notebookutils.mssparkutils.handlers import notebookHandler
        from notebookutils.notebook import run, runMultiple, validateDAG
        assert notebookHandler.RunMultipleFailedException is RunMultipleFailedException

        def error_of(call, *arguments):
            try:
                call(*arguments)
            except Exception as error:
                return error

        assert [run("Echo", 90, {"value": it}) for it in (1, "1", True)] == ["1", "'1'", "True"]
        assert run("Silent") == ""
        assert "cell 1, line 1: ValueError: no good" in str(error_of(run, "Fails"))
        assert "raise timeout_seconds" in str(error_of(run, "Sleeps", 1))
        assert "did you mean `Echo`" in str(error_of(run, "Ecko"))
        assert "useRootDefaultLakehouse" in str(error_of(run, "Elsewhere"))
        assert run("Elsewhere", 90, {"useRootDefaultLakehouse": True}) == ""
        assert "runs itself" in str(error_of(run, "Loops"))
        here = notebookutils.runtime.context["currentWorkspaceId"]
        assert run("Where", 90, {"key": "rootNotebookName"}, here) == "Main"
        """,
        """
        assert runMultiple(["Echo", "Silent"], {"displayDAGViaGraphviz": False}) == {
            "Echo": {"exitVal": "None", "exception": None},
            "Silent": {"exitVal": "", "exception": None},
        }
        assert list(runMultiple(["Silent", "Silent"])) == ["0", "1"]
        dag = {"activities": [
            {"name": "a", "path": "Echo", "args": {"value": 1}, "colour": "red"},
            {"name": "b", "path": "Echo", "args": {"value": "@activity('a').exitValue()"},
             "dependencies": ["a"]},
            {"name": "c", "path": "Fails"},
            {"name": "d", "path": "Echo", "dependencies": ["c"]},
        ]}
        assert validateDAG(dag) is True
        result = error_of(runMultiple, dag).result
        assert [it["exitVal"] for it in result.values()] == ["1", "'1'", "", ""]
        assert [it["exception"] is None for it in result.values()] == [True, True, False, False]
        assert "no good" in str(result["c"]["exception"])
        dag["activities"][0]["dependencies"] = ["b"]
        assert "cycle" in str(error_of(validateDAG, dag))
        """,
    )
    outcome = workspace.run("Main")
    assert (outcome.exit_value("Main"), outcome.code) == ("", 0)
    assert list(outcome.report["activities"]) == ["Main"]
    children = outcome["Main"]["children"]
    assert (children["Echo (2)"]["exitVal"], children["b"]["dependencies"]) == ("'1'", ["a"])
    assert "no field `colour`" in outcome.stderr


def test_nested_graphs_and_threads_neither_deadlock_nor_meet_a_cap(workspace):
    workspace.add("Leaf", "notebookutils.notebook.exit(n * 2)")
    workspace.add(
        "Middle",
        """
        leaves = [{"name": str(n), "path": "Leaf", "args": {"n": n}} for n in range(60)]
        results = notebookutils.notebook.runMultiple({"activities": leaves, "concurrency": limit})
        notebookutils.notebook.exit(sum(int(it["exitVal"]) for it in results.values()))
        """,
    )
    workspace.add(
        "Main",
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(3)
        run = mssparkutils.notebook.run
        calls = [pool.submit(run, "Middle", 90, {"limit": n}) for n in range(3)]
        """,
        "%%sql\nSELECT 1",
        "notebookutils.notebook.exit([call.result() for call in calls])",
    )
    outcome = workspace.run({"activities": ["Main"], "concurrency": 1})
    assert outcome.exit_value("Main") == "['3540', '3540', '3540']"


def test_the_example_in_pyspark_gives_its_sql_forms_tables_from_one_fill(workspace):
    shutil.copytree(ROOT / "examples" / "star-schema", workspace.folder, dirs_exist_ok=True)
    tables = workspace.folder / "Retail.Lakehouse" / "Tables"

    def results_of(subject, *options):
        outcome = workspace.run(subject, "--lakehouse=Retail", *options)
        assert outcome.code == 0, outcome
        written = sorted(tables.glob("sales_by_*"))
        with connect_duckdb() as database:
            rows = [sorted(database.read_parquet(live_files(it)).fetchall()) for it in written]
        for table in written:
            shutil.rmtree(table)
        return outcome.report["views"], rows

    results_of("GenerateSales.ipynb", "--arg=sales=2000", "--arg=customers=50")
    (in_sql,), expected = results_of("dag.json")
    views, rows = results_of("InPySpark.py")
    assert rows == expected
    assert len(rows) == 2
    (view,) = (view for view in views if view["name"] == "customer_sales")
    assert (view["computed"], view["reads"]) == (1, 2)
    assert 0 < view["bytes"] < 1.5 * in_sql["bytes"]


def test_a_dry_run_reads_python_and_runs_none(workspace):
    workspace.add(
        "Stage", "open('ran', 'w')\nspark.range(1).write.mode('overwrite').saveAsTable('s')"
    )
    workspace.add(
        "Reads", "sc = spark.sql('SELECT * FROM s')\nsc.write.mode('append').saveAsTable('log')"
    )
    workspace.add("Rdd", "# sc.parallelize\nsc.setLogLevel('WARN')\nspark.range(1).rdd.count()")
    workspace.add("Ml", "from pyspark.ml import Pipeline")
    workspace.add("Wrong", "%pip install x\nprint(dya)", "spark.sql('''\nSELEC 1''')")
    workspace.add("Syntax", "print(1)", "def f(:")
    workspace.add("Main", "mssparkutils.notebook.run('Ml')\nmssparkutils.notebook.run('Absent')")
    graph = ["Stage", activity("Reads", "Stage"), "Rdd", "Wrong", "Syntax", "Main"]
    outcome = workspace.run(graph, "--dry-run")

    def places(kind):
        return {
            (it["notebook"], it["cell"], it["line"]): it["message"] for it in outcome.report[kind]
        }

    problems, notes = places("problems"), places("notes")
    expected = [("Rdd", 1, 3), ("Wrong", 2, 2), ("Syntax", 2, 1), ("Ml", 1, 1), ("Main", 1, 2)]
    assert list(problems) == expected
    assert "--engine" in problems["Ml", 1, 1]
    assert sorted(outcome.report["needs_cluster"]) == ["Ml", "Rdd"]
    assert list(notes) == [("Wrong", 1, 1), ("Wrong", 1, 2), ("Stage", 1, 2)]
    assert "the table s is written here and read back by `Reads`" in notes["Stage", 1, 2]
    assert outcome.code == 1
    assert not (workspace.folder / "ran").exists()
