"""`run --engine sc://…` against real Spark's Connect server."""

import json
import shlex
import subprocess
import sys
import time
import uuid

import pytest

from tests.support.manual import examples
from tests.support.serve import connected

TOTALS = "SELECT id % 3 AS k, sum(id) AS total FROM range(10) GROUP BY k"


@pytest.fixture
def run(lakewarden, tmp_path):
    def run_graph(address, notebooks, *activities):
        for name, text in notebooks.items():
            (tmp_path / name).write_text(text)
        graph = [{"path": activity["name"], **activity} for activity in activities]
        (tmp_path / "dag.json").write_text(json.dumps({"activities": graph}))
        command = [lakewarden.binary, "run", "dag.json", "--json", "--verbose"]
        command += ["--engine", address, "--python", sys.executable]
        return subprocess.run(
            command,
            env={"HOME": tmp_path},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run_graph


def test_sql_and_python_share_a_session_and_its_cached_views(run, cluster, spark):
    address = f"{cluster};session_id={uuid.uuid4()};user_id=tester"
    notebooks = {
        "views.sql": f"""CREATE TEMP VIEW totals AS {TOTALS};
            CREATE TEMP VIEW drawn AS SELECT *, rand() AS r FROM totals;
            CREATE TEMP VIEW cheap AS SELECT 1""",
        "store.sql": """CREATE TABLE on_cluster USING delta AS
            SELECT total * :factor AS total, '${label}' AS label, :text AS text
            FROM totals WHERE k = -:minus;
            SELECT * FROM drawn, cheap""",
        "look.py": """cached = [spark.catalog.isCached(it) for it in ("totals", "drawn", "cheap")]
notebookutils.notebook.exit(str(cached))""",
    }
    arguments = {"factor": 2.0, "label": "x", "minus": -1, "text": "it's \\n ${label} :factor"}
    done = run(
        address,
        notebooks,
        {"name": "views"},
        {"name": "store", "dependencies": ["views"], "args": arguments},
        {"name": "look", "dependencies": ["views"]},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["activities"]["look"]["exitVal"] == "[True, False, False]"
    assert [(view["name"], view["reads"]) for view in report["views"]] == [("totals", 2)]
    assert spark.table("on_cluster").collect() == [(24.0, "x", arguments["text"])]
    with connected(address) as session:
        assert not session.catalog.isCached("totals")
    assert cluster.split("token=")[1] not in done.stdout + done.stderr


def test_an_orchestrator_shares_its_view_and_its_children_use_delta_and_ml(run, cluster):
    notebooks = {
        "main.py": f"""spark.sql("{TOTALS}").createTempView("totals")
results = notebookutils.notebook.runMultiple(["merge", "learn"])
notebookutils.notebook.exit([it["exitVal"] for it in results.values()])""",
        "merge.py": """from delta.tables import DeltaTable
totals = spark.table("totals")
totals.limit(0).write.format("delta").saveAsTable("merged")
target = DeltaTable.forName(spark, "merged")
target.alias("t").merge(totals.alias("s"), "t.k = s.k").whenNotMatchedInsertAll().execute()
notebookutils.notebook.exit(target.toDF().count())""",
        "learn.py": """from pyspark.ml.feature import StringIndexer
model = StringIndexer(inputCol="k", outputCol="n").fit(spark.table("totals"))
notebookutils.notebook.exit(len(model.labels))""",
    }
    done = run(cluster, notebooks, {"name": "main", "timeoutPerCellInSeconds": 240})
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["activities"]["main"]["exitVal"] == "['3', '3']"
    assert [view["name"] for view in report["views"]] == ["totals"]


def test_a_failure_names_its_line_and_a_timeout_stops_the_job(run, cluster, spark):
    notebooks = {
        "fails.sql": "SELECT 1;\nSELECT raise_error('on purpose')",
        "slow.sql": "SELECT sum(hash(id)) FROM range(0, 100000000000000, 1, 1)",
        "slower.py": "spark.range(0, 10**14, 1, 1).selectExpr('sum(hash(id))').collect()",
    }
    limited = [{"name": name, "timeoutPerCellInSeconds": 6} for name in ("slow", "slower")]
    done = run(cluster, notebooks, {"name": "fails"}, *limited)
    activities = json.loads(done.stdout)["activities"]
    assert [activity["status"] for activity in activities.values()] == ["failed"] * 3
    assert "line 2" in activities["fails"]["exception"]
    assert "on purpose" in activities["fails"]["exception"]
    assert all("timed out" in activities[it["name"]]["exception"] for it in limited)
    deadline = time.monotonic() + 60
    while spark.sparkContext.statusTracker().getActiveJobsIds():
        assert time.monotonic() < deadline, "the job is still running"
        time.sleep(0.1)


def test_a_wrong_address_stops_the_run_and_shows_no_token(run, cluster):
    server = cluster.split("/;")[0]
    for address, cause in [
        (f"{server}/;token=not-the-token", "cannot use Spark at localhost"),
        (f"{server}/path;token=not-the-token", "write the address as sc://HOST"),
    ]:
        done = run(address, {"one.sql": "SELECT 1"}, {"name": "one"})
        assert done.returncode != 0
        assert cause in done.stderr
        assert "not-the-token" not in done.stdout + done.stderr


def test_the_guides_command_runs(lakewarden, cluster, tmp_path):
    (example,) = [it for it in examples("docs/notebooks.md", "console") if "--engine" in it]
    arguments = [cluster if it.startswith("sc://") else it for it in shlex.split(example)[2:]]
    (tmp_path / "dag.json").write_text('["totals"]')
    (tmp_path / "totals.sql").write_text(TOTALS)
    printed = subprocess.check_output(
        [lakewarden.binary, *arguments], env={"HOME": tmp_path}, cwd=tmp_path, text=True
    )
    assert "1 succeeded" in printed
