"""The same calls on the embedded engine and on real Spark, which must agree."""

import datetime as dt
import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyspark.errors import PySparkException, PythonException
from pyspark.sql import Row, types
from pyspark.sql import functions as F

from tests.support.serve import as_current

AWKWARD = r"""SELECT * FROM VALUES
    (1, 'a\nb\t\u0007<é&"\'€', array(1, NULL), X'0A0B', map('k', 1.50)),
    (2, '日本語😀ｱ and then some more text', NULL, NULL, NULL) AS t(id, `s x`, a, b, m)"""

EVERY_TYPE = """SELECT true a, 1Y b, 2S c, 3 d, 4L e, 1.5F f, 2.5D g, 3.25 h, 'é' i, X'00FF' j,
    DATE'1500-01-02' k, TIMESTAMP'2024-03-04 05:06:07.8' l, TIMESTAMP_NTZ'2024-03-04 05:06' m,
    INTERVAL '1 02' DAY TO HOUR n, array('x', NULL) o, map('k', array('v')) p,
    named_struct('s', 'y', 't', array(named_struct('u', 'z'))) q, NULL r"""

SCORES = (
    "SELECT * FROM VALUES ('a', 1, 1.5D), ('a', 2, NULL), ('b', 3, 4D), (NULL, 4, 8D) t(k, n, x)"
)

ODD_RESULTS = [None, True, 7, 2**40 + 1, 2.5, 1e10, "8", Decimal("1.255"), [1, "x", None]]


def printed(call):
    with redirect_stdout(io.StringIO()) as text:
        call()
    return text.getvalue()


def table(frame):
    return frame.dtypes, sorted(frame.collect(), key=repr)


def html(spark):
    spark.conf.set("spark.sql.repl.eagerEval.enabled", "true")
    spark.conf.set("spark.sql.repl.eagerEval.maxNumRows", "1")
    try:
        return spark.sql(AWKWARD)._repr_html_()
    finally:
        spark.conf.unset("spark.sql.repl.eagerEval.enabled")
        spark.conf.unset("spark.sql.repl.eagerEval.maxNumRows")


def shows(spark):
    frame = spark.sql(AWKWARD)
    ways = [(), (1,), (0,), (5, False), (5, 3), (5, 7), (5, 7, True), (1, 0, True), (0, 9, True)]
    frames = [frame.select(), frame.limit(0), spark.sql(EVERY_TYPE)]
    return [frame._show_string(*way) for way in ways] + [it._show_string() for it in frames]


def trees(spark):
    ddl = "a tinyint not null, `b c` map<string, array<struct<d: decimal(5, 2), e: long>>>"
    frame = spark.createDataFrame([], ddl)
    return [printed(lambda level=level: frame.printSchema(level)) for level in (None, 1, 3)]


def as_ddl(_):
    inner = types.StructType().add("x", types.VarcharType(3), False)
    schema = types.StructType().add("a b", "integer", False, {"comment": "it's"})
    return schema.add("c", types.MapType(types.StringType(), inner)).toDDL()


def catalog(spark):
    spark.sql(
        "CREATE TABLE listed_table (a INT NOT NULL COMMENT 'first', p STRING) USING delta "
        "PARTITIONED BY (p) COMMENT 'about it'"
    )
    spark.range(1).select("id", "id").createTempView("listed_view")
    names = spark.catalog
    found = [it._replace(namespace=len(it.namespace)) for it in names.listTables(pattern="listed*")]
    found += [names.listColumns("listed_table"), names.listColumns("listed_view")]
    found += [names.getTable("listed_table").description, names.getTable("listed_view")]
    found += [names.tableExists(it) for it in ("LISTED_table", "listed_view", "no", "no.such")]
    found += [names.tableExists("listed_table", names.currentDatabase())]
    found += [names.databaseExists(it) for it in (names.currentDatabase(), "nowhere")]
    found += [names.currentDatabase() in [it.name for it in names.listDatabases()]]
    for change in (names.cacheTable, names.uncacheTable):
        change("listed_table")
        found.append(names.isCached("listed_table"))
    spark.sql("DROP TABLE listed_table")
    return [*found, names.dropTempView("listed_view"), names.dropTempView("listed_view")]


def plain_udf_arguments(spark):
    frame = spark.sql(EVERY_TYPE)
    described = F.udf(lambda *values, last: repr((values, last)))
    return table(frame.select(described(*frame.columns, last="d"), F.udf(lambda: "none")()))


def plain_udf_results(spark):
    kinds = ["string", "boolean", "int", "long", "double", "decimal(5,2)", "binary", "array<int>"]
    results = ODD_RESULTS
    columns = [F.udf(lambda n: results[n], kind)("id").alias(kind) for kind in kinds]
    kind = "struct<d: date, t: timestamp, m: map<string, int>, r: struct<a: int>>"
    nested = {"d": dt.date(2024, 2, 29), "t": dt.datetime(2024, 1, 2, 3), "m": {"k": 1}}
    columns.append(F.udf(lambda n: {**nested, "r": Row(a=n)}, kind)("id"))
    return table(spark.range(len(results)).select("id", *columns))


def batch_udfs(spark):
    @F.pandas_udf("double")
    def product(left: pd.Series, right: pd.Series) -> pd.Series:
        return left * right

    @F.pandas_udf("upper string, size int")
    def about(text: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"upper": text.str.upper(), "size": text.str.len()})

    @F.pandas_udf("long")
    def successors(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return (batch + 1 for batch in batches)

    @F.arrow_udf("int")
    def negated(numbers: pa.Array) -> pa.Array:
        return pc.negate(numbers)

    each = F.udf(lambda k, n: [k] * n, "array<string>", useArrow=True)
    calls = [product("n", right="x"), about("k"), successors("n"), negated("n"), each("k", "n")]
    return table(spark.sql(SCORES).select(*calls))


def registered_udf(spark):
    spark.udf.register("Twice", lambda n: n * 2, "int")
    query = f"SELECT twice(n), sum(TWICE(n + 1)) FROM ({SCORES}) WHERE twice(n) > 2 GROUP BY n"
    return table(spark.sql(query)), spark.catalog.functionExists("twice")


def aggregating_udf(spark):
    @F.pandas_udf("double")
    def weighted(numbers: pd.Series, weights: pd.Series) -> float:
        return (numbers * weights).sum() + weights.isna().sum()

    scores = spark.sql(SCORES)
    return table(scores.groupBy("k").agg(weighted("n", "x"))), table(scores.agg(weighted("n", "n")))


def grouped_udfs(spark):
    scores = spark.sql(SCORES)
    others = scores.filter("n > 2").withColumn("k", F.regexp_replace("k", "b", "c"))

    def centred(rows):
        return rows.assign(x=rows.x - rows.x.mean())[["x", "k"]]

    def keyed(key, rows):
        return pd.DataFrame([(repr([str(it) for it in key]), len(rows))])

    def counted(key, rows):
        return pa.table({"k": [str(key[0].as_py())], "rows": [len(rows)]})

    def both(key, left, right):
        return pd.DataFrame([(str(key[0]), len(left), len(right))])

    pairs = scores.groupBy("k").cogroup(others.groupBy("k"))
    frames = [
        scores.groupBy("k").applyInPandas(centred, "k string, x double"),
        scores.groupBy("k", F.col("n") % 2).applyInPandas(keyed, "key string, rows int"),
        scores.groupBy().applyInPandas(keyed, "key string, rows int"),
        scores.limit(0).groupBy().applyInPandas(keyed, "key string, rows int"),
        scores.groupBy("k").applyInArrow(counted, "k string, rows long"),
        pairs.applyInPandas(both, "k string, l int, r int"),
        scores.mapInPandas(lambda batches: (it[it.n > 1] for it in batches), scores.schema),
        scores.mapInPandas(lambda _: iter([]), "n int"),
        scores.mapInArrow(lambda batches: (it.select(["n"]) for it in batches), "other int"),
    ]
    return [table(frame) for frame in frames]


def failures(spark):
    spark.range(1).createOrReplaceTempView("taken")
    calls = [
        lambda: spark.sql("SELECT * FROM absent"),
        lambda: spark.sql("SELECT absent FROM range(1)"),
        lambda: spark.sql("SELEC 1"),
        lambda: spark.sql("SELECT 1; SELECT 2"),
        lambda: spark.sql("DROP VIEW absent"),
        lambda: spark.sql("SELECT raise_error('stop')").collect(),
        lambda: spark.table("absent").count(),
        lambda: spark.read.format("delta").load("/absent/table").count(),
        lambda: spark.read.parquet("/absent/files").count(),
        lambda: spark.range(1).createTempView("taken"),
        lambda: spark.range(1).createTempView("two.parts"),
        lambda: spark.catalog.listTables("absent"),
        lambda: spark.catalog.setCurrentDatabase("absent"),
        lambda: spark.catalog.getTable("absent"),
        lambda: spark.conf.get("absent"),
        lambda: spark.conf.set("spark.sql.ansi.enabled", "perhaps"),
    ]
    raised = []
    for call in calls:
        with pytest.raises(PySparkException) as caught:
            call()
        raised.append((caught.type.__name__, (caught.value.getCondition() or "").split(".")[0]))
    spark.catalog.dropTempView("taken")
    return raised


CASES = {
    "collect": lambda spark: spark.sql(EVERY_TYPE).collect(),
    "repeated_names": lambda spark: spark.sql("SELECT 1 a, 2 a, struct(3 b, 'x' b)").collect(),
    "no_rows": lambda spark: table(spark.sql(EVERY_TYPE).limit(0)),
    "to_pandas": lambda spark: repr(spark.sql(SCORES).toPandas().to_dict("list")),
    **{
        case.__name__: case
        for case in (
            *(shows, html, trees, as_ddl, catalog, failures),
            *(plain_udf_arguments, plain_udf_results, batch_udfs, registered_udf),
            *(aggregating_udf, grouped_udfs),
        )
    },
}


@pytest.mark.parametrize("name", CASES)
def test_the_engine_answers_as_spark_does(spark, server, name):
    expected = CASES[name](spark)
    with server.session() as session, as_current(session):
        assert CASES[name](session) == expected


def test_a_pandas_udf_gets_every_row_in_batches_of_the_set_size(connect):
    @F.pandas_udf("id long, size int")
    def measured(ids: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"id": ids, "size": len(ids)})

    rows = connect.range(250_000).filter("id % 5 > 0").select("id", measured("id").alias("seen"))
    summary = rows.selectExpr("count_if(id = seen.id)", "max(seen.size)")
    assert tuple(summary.first()) == (200_000, 10_000)
    connect.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "3000")
    assert tuple(summary.first()) == (200_000, 3000)


def test_a_udf_that_fails_shows_its_own_traceback(connect):
    def inverse(n):
        return 1 / n

    with pytest.raises(PythonException, match=r"in inverse\n(.|\n)*ZeroDivisionError") as caught:
        connect.range(2).select(F.udf(inverse)("id")).collect()
    assert "lakewarden_udf" not in str(caught.value)


def test_a_udf_that_kills_its_process_fails_only_its_query(connect):
    def leave(_):
        import os

        os._exit(3)

    with pytest.raises(PySparkException, match="cannot run the Python function leave"):
        connect.range(1).select(F.udf(leave)("id")).collect()
    many = connect.range(30_000).select(F.udf(lambda n: n % 3, "int")("id").alias("n"))
    assert many.agg(F.sum("n")).first()[0] == 30_000
