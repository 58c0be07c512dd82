"""DataFrame calls through `lakewarden serve` give the answers that real Spark recorded."""

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from tests.frames import cases

REFUSAL = "is not supported by the embedded engine"

pytestmark = pytest.mark.filterwarnings("ignore:WARN WindowExpression")


def difference(case, expected, names):
    try:
        found = cases.answer(case, names)
    except PySparkException as error:
        is_right = case.is_refused if REFUSAL in str(error) else "error" in expected
        return None if is_right else str(error)
    return None if {"code": case.code} | found == expected and not case.is_refused else found


@pytest.mark.parametrize("suite", cases.SUITES)
def test_answers_are_sparks(connect, suite):
    recorded, names = cases.recorded(suite), cases.scope(connect)
    wrong = []
    for case in cases.read(suite):
        assert case.code in recorded, "record new cases with `python -m tests.frames`"
        expected = recorded[case.code]
        if (found := difference(case, expected, names)) is not None:
            spark = {key: value for key, value in expected.items() if key != "code"}
            wrong.append(f"{case.code}\n   Spark: {spark}\n  engine: {found}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_sample_is_fair_and_the_same_each_time(connect, is_ordered):
    ids = connect.range(20_000) if is_ordered else connect.sql("SELECT id FROM range(20000)")
    first, second = ({row.id for row in part.collect()} for part in ids.randomSplit([1.0, 3.0], 5))
    assert first | second == set(range(20_000))
    assert not first & second
    assert 4_700 < len(first) < 5_300
    assert ids.sample(0.25, 6).exceptAll(ids.sample(0.25, 5)).count() > 3_000

    equal_rows = ids.select((F.col("id") % 2).alias("k"))
    assert 1_800 < equal_rows.sample(0.1, 5).count() < 2_200
    assert 49_000 < equal_rows.sample(True, 2.5, 5).count() < 51_000
    ((key, count),) = equal_rows.sampleBy("k", {1: 0.5}, 5).groupBy("k").count().collect()
    assert key == 1
    assert 4_700 < count < 5_300


def test_percentiles_of_a_large_frame_are_within_their_error(connect):
    low, high = connect.range(1, 120_001).approxQuantile("id", [0.1, 0.9], 0.01)
    assert abs(low - 12_000) <= 1_200
    assert abs(high - 108_000) <= 1_200


def test_a_view_of_files(connect):
    connect.range(3).write.csv("Files/viewed", header=True)
    connect.sql("CREATE TEMP VIEW v (n INT) USING csv OPTIONS (path 'Files/viewed', header true)")
    assert sorted(connect.table("v").collect()) == [(0,), (1,), (2,)]


def test_the_current_schema_is_the_catalogs(connect):
    names = connect.range(1).select(F.current_database(), F.current_catalog())
    assert names.columns == ["current_schema()", "current_catalog()"]
    assert names.first() == (connect.catalog.currentDatabase(), connect.catalog.currentCatalog())


def test_a_filter_over_values_that_each_read_the_last_twice(connect):
    frame = connect.range(3).select(F.col("id").cast("string").alias("code"))
    for n in range(2, 80):
        frame = frame.withColumn("code", F.expr(f"if(code = '{n}', '{n + 1}', code)"))
    assert frame.filter("code <> '0'").collect() == [("1",), ("80",)]


def test_a_lakehouse_without_schemas_is_a_database(connect, server):
    connect.sql("CREATE DATABASE IF NOT EXISTS Lake")
    assert not (server.lakehouse / "Tables/lake").exists()


def test_metadata_cannot_change_how_a_table_is_stored(connect):
    metadata = {"comment": "x", "delta.generationExpression": "1"}
    connect.range(2).withMetadata("id", metadata).write.saveAsTable("annotated")
    connect.sql("INSERT INTO annotated VALUES (5)")
    assert connect.table("annotated").schema["id"].metadata == {"comment": "x"}
