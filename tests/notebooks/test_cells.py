"""What a notebook's Python may do. Each case is one activity of the same run."""

import json

import pytest

from tests.notebooks.workspace import activity

# Each case's cells, and the value of `answer` after them.
WORKING = {
    "builder": (
        """
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession, SQLContext
        built = (SparkSession.builder.appName("a").master("local[2]").enableHiveSupport()
            .config("spark.executor.memory", "8g").config("own.key", "set")
            .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
            .getOrCreate())
        built.stop()
        others = [SparkSession.getActiveSession(), SQLContext(SparkContext.getOrCreate()), built]
        answer = all(other is spark for other in others), spark.conf.get("own.key")
        """,
        "(True, 'set')",
    ),
    "context": (
        """
        sc.setLogLevel("ERROR")
        spark.sparkContext.setJobDescription("loading")
        answer = sc.broadcast({"a": 1}).value, sc.getConf().get("absent", "x"), sc.appName
        """,
        "({'a': 1}, 'x', 'context')",
    ),
    "jvm-table-test": (
        "%%sql\nCREATE TABLE present AS SELECT 1 AS n",
        """
        catalog = spark._jsparkSession.catalog()
        answer = catalog.tableExists("Lake", "present"), catalog.tableExists("absent")
        """,
        "(True, False)",
    ),
    "delta": (
        """
        from delta.tables import *
        spark.range(3).write.format("delta").save("Tables/three")
        answer = DeltaTable.forName(spark, "three").toDF().count()
        """,
        "3",
    ),
    "errors-are-caught-where-classic-spark-raises-them": (
        """
        from pyspark.sql.utils import AnalysisException
        def fails(call):
            try:
                call()
            except AnalysisException:
                return True
            return False
        answer = [
            fails(lambda: spark.table("absent")),
            fails(lambda: spark.read.format("delta").load("Tables/absent")),
            fails(lambda: spark.sql("SELECT * FROM absent")),
            fails(lambda: spark.range(1).select("absent")),
            fails(lambda: spark.range(1).select("id")),
        ]
        """,
        "[True, True, True, True, False]",
    ),
    "a-missing-column-is-caught-in-a-module-too": (
        """
        from contextlib import suppress
        from helpers import has_column
        frame, reached = spark.range(1), False
        with suppress(Exception):
            frame.filter("absent")
            reached = True
        answer = has_column(frame, "id"), has_column(frame, "absent"), reached
        """,
        "(True, False, False)",
    ),
    "a-function-keeps-the-values-of-its-first-call": (
        """
        from pyspark.sql.functions import udf
        frame = spark.range(1)
        for step in (1, 10):
            frame = frame.withColumn("id", udf(lambda n: n + step, "long")("id"))
        answer = frame.first().id
        """,
        "11",
    ),
    "for-each": (
        """
        def keep(rows):
            with open("/lakehouse/default/Files/each.txt", "a") as file:
                file.writelines(str(row.id) for row in rows)
        spark.range(3).foreachPartition(keep)
        spark.range(3, 5).foreach(lambda row: keep([row]))
        answer = sorted(notebookutils.fs.head("Files/each.txt"))
        """,
        "['0', '1', '2', '3', '4']",
    ),
    "fabrics-settings": (
        "%%sql\nCREATE TEMP VIEW home AS SELECT '${trident.lakehouse.name}' AS name",
        "answer = spark.table('home').first().name, spark.conf.get('spark.app.name')",
        "('Lake', 'fabrics-settings')",
    ),
    "sql-reads-variables-and-settings": (
        "day, own = 3 + 4, 'variable'\nspark.conf.set('own', 'setting')",
        "%%sql\nCREATE TEMP VIEW seen AS SELECT :day + 1 AS n, '${own}' AS pasted",
        "%%pyspark\nanswer = tuple(spark.table('seen').first())",
        "(8, 'setting')",
    ),
    "magics": (
        "%pip install absent\n%matplotlib inline\ntext = '''\n%sql\n!x'''",
        "%%time\nif text:\n    !pip install other\n%env COLOUR=red\n%time n = (7\n% 4)",
        "import os\nanswer = text.split(), n, os.environ['COLOUR']",
        "(['%sql', '!x'], 3, 'red')",
    ),
    "missing-folder": (
        """
        from py4j.protocol import Py4JJavaError
        try:
            mssparkutils.fs.ls("Files/absent")
        except Py4JJavaError as error:
            answer = "FileNotFoundException" in str(error)
        """,
        "True",
    ),
    "one-entry-is-cast-to-fill": (
        "answer = spark.sql('SELECT date(null) d').na.fill({'d': '1900-01-01'}).first().d",
        "1900-01-01",
    ),
    "await": ("import asyncio\nanswer = await asyncio.sleep(0, 'woken')", "woken"),
    "time-zone": (
        "answer = spark.sql(\"SELECT timestamp'2026-07-01 12:00:00'\").first()[0]",
        "2026-07-01 12:00:00",
    ),
    "json-rows": ("answer = spark.range(2).toJSON().collect()", """['{"id":0}', '{"id":1}']"""),
    "function-from-a-module": (
        """
        from pyspark.sql.functions import udf
        from helpers import double
        spark.udf.register("doubled", udf(lambda n: double(n), "long"))
        """,
        "%%sql\nCREATE TABLE doubles AS SELECT doubled(id) AS n FROM range(3)",
        "answer = sorted(row.n for row in spark.table('doubles').collect())",
        "[0, 2, 4]",
    ),
    "swallowed-exit": (
        "try:\n    mssparkutils.notebook.exit('early')\nexcept Exception:\n    answer = 'late'",
        "late",
    ),
    "scratch-after-exit": ("notebookutils.notebook.exit(str(1 + 1))", "%%spark\nval a = 1", "2"),
    "stray-space": ("%%pyspark\n answer = (\n    1\n)", "1"),
    "star-imports": (
        """
        import uuid
        from urllib.parse import quote
        from pyspark.sql.functions import *
        counted = spark.range(3).agg(countDistinct(col("id").cast(StringType()))).first()[0]
        answer = counted, uuid.__name__, hasattr(uuid, "uuid4"), quote(" "), max.__module__[:7]
        """,
        "(3, 'uuid', True, '%20', 'pyspark')",
    ),
    "merge-that-updates-nothing": (
        """
        from delta.tables import DeltaTable
        spark.sql("CREATE TABLE merged AS SELECT 1L AS id, 'old' AS kind")
        merge = DeltaTable.forName(spark, "merged").alias("t")
        merge = merge.merge(spark.range(2).alias("s"), "t.id = s.id").whenMatchedUpdate(set={})
        merge.whenNotMatchedInsert(values={"id": "s.id", "kind": "'new'"}).execute()
        answer = sorted(map(tuple, spark.table("merged").collect()))
        """,
        "[(0, 'new'), (1, 'old')]",
    ),
    "collect-gives-the-clients-rows": (
        """
        import pickle
        frame = spark.range(200).selectExpr(
            "id", "if(id % 3 = 0, null, date_add(DATE'0001-01-01', int(id * 9999))) AS day",
            "if(id % 5 = 0, null, timestamp_micros(id * -77777777777777)) AS time",
            "TIMESTAMP_NTZ'2020-01-02 03:04:05.678' AS local", "x'01' AS raw", "struct(id) AS s",
        )
        rows, stock = frame.collect(), list(frame.toLocalIterator())
        answer = repr(pickle.loads(pickle.dumps(rows))) == repr(stock), rows[7].s.id
        """,
        "(True, 7)",
    ),
    "variable-library": (
        """
        libraries = notebookutils.variableLibrary
        stage = libraries.getLibrary("Stage")
        answer = stage.tier, stage["days"], libraries.get("$(/**/Stage/days)")
        """,
        "('test', 7, 7)",
    ),
    "configured-delta-setting": (
        '%%configure {"conf": {"spark.microsoft.delta.properties.defaults.checkpointInterval": 7}}',
        """
        spark.sql("CREATE TABLE configured (n INT)")
        answer = spark.sql("DESCRIBE DETAIL configured").first().properties
        """,
        "{'delta.checkpointInterval': '7'}",
    ),
    "shown": ("display(spark.sql('SELECT 41 + 1 AS shown'))\nanswer = print('a', end='')", "None"),
}

# Each case's cells, and words of its error.
FAILING = {
    "raises": ("a = 1", "\nprint(a)\n1 / 0", "notebook raises, cell 2, line 2: ZeroDivisionError"),
    "in-function": (
        "def load():\n    return {}['key']",
        "load()",
        "cell 2, line 1: KeyError: 'key'\nraised in notebook in-function, cell 1, line 2",
    ),
    "syntax": ("print(1)\nif True print(2)", "cell 1, line 2: SyntaxError"),
    "in-sql": ("print(1)", "%%sql\nSELECT absent FROM range(1)", "cell 2, line 2: "),
    "column": ("frame = spark.range(1)\nframe.select('absent').collect()", "line 2: AnalysisExc"),
    "wrong-call": (
        "left = spark.range(1)\nright = left.select('absent')\nright = right.filter('true')",
        "left.join(right).limit(1).write.saveAsTable('never')",
        "the wrong call is in notebook wrong-call, cell 1, line 2",
    ),
    "rdd": ("spark.range(1).rdd.map(str)", "`DataFrame.rdd` is not supported"),
    "parallelize": ("sc.parallelize([1])", "--engine"),
    "jvm": ("spark._jvm.org.apache", "`spark._jvm` is not supported"),
    "ml": (
        "from pyspark.ml.feature import StringIndexer\n"
        "StringIndexer(inputCol='id', outputCol='n').fit(spark.range(1))",
        "--engine",
    ),
    "run-in-function": (
        """
        from pyspark.sql.functions import udf
        spark.range(1).select(udf(lambda: notebookutils.notebook.run("rdd"))()).collect()
        """,
        "a user-defined function cannot run notebooks",
    ),
    "function-over-window": (
        """
        from pyspark.sql import Window, functions
        mean = functions.pandas_udf(lambda it: it.mean(), "double", 202)
        spark.range(1).select(mean("id").over(Window.partitionBy("id"))).collect()
        """,
        "over a window is not supported",
    ),
    "shell": ("print(1)\n!ls", "line 2: Unsupported: the shell command !ls"),
    "module": ("import absent_module", "-m pip install"),
    "secret": ("notebookutils.credentials.getSecret('a', 'b')", "credentials.getSecret is not"),
    "builder-setting": (
        "spark.builder.config('spark.sql.unknown', 'true').getOrCreate()",
        "spark.sql.unknown",
    ),
    "exit-code": ("import sys\nsys.exit(3)", "line 2: SystemExit: 3"),
}

HELPERS = """
from pyspark.errors import AnalysisException

def double(n):
    return 2 * n

def has_column(frame, name):
    try:
        frame[name]
    except AnalysisException:
        return False
    return True
"""


@pytest.fixture(scope="module")
def outcome(shared_workspace):
    (shared_workspace.folder / "helpers.py").write_text(HELPERS)
    library = shared_workspace.folder / "Stage.VariableLibrary"
    library.mkdir()
    variables = [{"name": "tier", "value": "test"}, {"name": "days", "value": 7}]
    (library / "variables.json").write_text(json.dumps({"variables": variables}))
    for name, (*cells, _) in WORKING.items():
        shared_workspace.add(name, *cells, "notebookutils.notebook.exit(answer)")
    for name, (*cells, _) in FAILING.items():
        shared_workspace.add(name, *cells)
    return shared_workspace.run([*WORKING, *FAILING], TZ="Asia/Tokyo")


@pytest.mark.parametrize("name", WORKING)
def test_idiom_works(outcome, name):
    assert outcome.exit_value(name) == WORKING[name][-1]


@pytest.mark.parametrize("name", FAILING)
def test_error_names_its_place_and_cause(outcome, name):
    assert FAILING[name][-1] in outcome.failure(name)


def test_output_and_notices_go_to_standard_error(outcome):
    assert "[shown] |   42|\n" in outcome.stderr
    assert "[shown] a\n" in outcome.stderr
    assert "cell 1, line 1: %pip install absent was not run" in outcome.stderr
    assert "[magics] !pip install other was not run" in outcome.stderr


def test_languages_share_views_arguments_and_exit_values(workspace):
    workspace.add("Common", "def scaled(n):\n    return n * factor", parameters="factor = 1")
    (workspace.folder / "First.sql").write_text("CREATE TEMP VIEW ids AS SELECT id FROM range(4)")
    workspace.add(
        "Second",
        '%run Common {"factor": 10}',
        """
        from pyspark.sql.functions import col
        spark.table("ids").where(col("id") >= least).select(scaled(col("id")).alias("n")) \\
            .createOrReplaceTempView("scaled")
        notebookutils.notebook.exit(f"t_{least}")
        """,
        parameters="least = len('')",
    )
    third = "CREATE TABLE ${name} AS SELECT sum(n) AS n FROM scaled"
    (workspace.folder / "Third.sql").write_text(third)
    (workspace.folder / "Fourth.py").write_text("print('total', spark.table('t_2').first().n)")
    graph = [
        "First",
        activity("Second", "First", args={"least": 2}),
        activity("Third", "Second", args={"name": "@activity('Second').exitValue()"}),
        activity("Fourth", "Third"),
    ]
    assert workspace.run(graph, "--dry-run").report["problems"] == []
    outcome = workspace.run(graph)
    assert "[Fourth] total 50\n" in outcome.stderr, outcome
    assert outcome["Third"]["dependencies"] == ["Second"]
    assert (
        outcome["Third"]["started"] >= outcome["Second"]["started"] + outcome["Second"]["seconds"]
    )
