"""The embedded engine and Spark read, and then write, each other's tables."""

import json
import shutil
import subprocess

import pytest

from tests.support.answers import ask
from tests.support.spark import sql_name
from tests.test_features import execute, features, written  # noqa: F401

UNREADABLE = {
    "variant": "variant",
    "variant_shredded": "variant",
    "legacy_calendar": "legacy calendar",
    "mixed_calendars": "legacy calendar",
}
UNWRITABLE = UNREADABLE | {"identity_and_generated": "generated always as identity"}


@pytest.fixture(scope="module")
def sql(lakewarden, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")

    def run(*statements):
        done = subprocess.run(
            [lakewarden.binary, "sql", "--json", ";\n".join(statements)],
            env={"HOME": str(home)},
            cwd=home,
            capture_output=True,
            text=True,
            timeout=300,
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    return run


def plain(texts):
    """Rows in one order, without the row tracking that only Spark can select."""
    rows = [json.loads(text, parse_float=str) for text in texts]
    kept = [{key: row[key] for key in row if not key.startswith("row_")} for row in rows]
    return sorted(kept, key=json.dumps)


class TestSparksTables:
    """The engine copies what it reads to a new table, so that Spark spells both sides."""

    @pytest.fixture(scope="class")
    @classmethod
    def seen(cls, spark, sql, written, start_each, tmp_path_factory):  # noqa: F811
        folder = tmp_path_factory.mktemp("sparks")

        def copy(feature):
            source, result = written[feature].table, folder / f"{feature.name}-copy"
            parts = [
                f"SELECT {number} AS row_query, * FROM {sql_name(source)} WHERE {where}"
                for number, where in enumerate(("true", *feature.filters))
            ]
            sql(f"CREATE TABLE {sql_name(result)} AS {' UNION ALL '.join(parts)}")
            return ask(spark, {"rows": f"SELECT * FROM {sql_name(result)}"})["rows"]

        def append(feature):
            table = shutil.copytree(written[feature].table, folder / feature.name)
            sql(f"INSERT INTO {sql_name(table)} SELECT * FROM {sql_name(table)}")
            return ask(spark, {"rows": f"SELECT * FROM {sql_name(table)}"})["rows"]

        return start_each(copy, written), start_each(append, written)

    @features()
    def test_the_engine_reads_the_same(self, written, seen, feature):  # noqa: F811
        if feature.name in UNREADABLE:
            assert UNREADABLE[feature.name] in str(seen[0][feature].exception()).lower()
            return
        copied = seen[0][feature].result()
        for number, query in enumerate(("rows", *feature.filters)):
            rows = [text for text in copied if json.loads(text)["row_query"] == number]
            assert plain(rows) == plain(written[feature].current[query]), query

    @features()
    def test_the_engine_appends(self, written, seen, feature):  # noqa: F811
        if feature.name in UNWRITABLE:
            assert UNWRITABLE[feature.name] in str(seen[1][feature].exception()).lower()
            return
        assert plain(seen[1][feature].result()) == plain(written[feature].current["rows"] * 2)


VALUES = """SELECT id, CAST(id % 3 AS INT) AS part, IF(id = 4, NULL, concat('é/= ', id % 2)) AS key,
    IF(id = 5, double('NaN'), id / 4) AS ratio, CAST(id / 8 AS DECIMAL(30, 3)) AS price,
    date_add(DATE'0001-01-01', CAST(id AS INT)) AS day, TIMESTAMP'9999-12-31 23:59:59.999999' AS at,
    array(named_struct('n', id)) AS list, map('k', id) AS lookup FROM range({}, {})"""

CLAUSES = {
    "plain": "",
    "by_values": "PARTITIONED BY (key, at, part)",
    "by_name": "PARTITIONED BY (part) TBLPROPERTIES (delta.columnMapping.mode = 'name')",
    "by_id": "TBLPROPERTIES (delta.columnMapping.mode = 'id', delta.enableDeletionVectors = true)",
    "tracked": (
        "PARTITIONED BY (part) TBLPROPERTIES (delta.enableRowTracking = true, "
        "delta.enableChangeDataFeed = true, delta.enableInCommitTimestamps = true, "
        "delta.checkpointPolicy = 'v2', delta.checkpointInterval = 2)"
    ),
}


def statements(clause):
    return (
        f"CREATE TABLE <table> USING delta {clause} AS {VALUES.format(100, 103)}",
        f"CREATE OR REPLACE TABLE <table> USING delta {clause} AS {VALUES.format(0, 9)}",
        f"INSERT INTO <table> {VALUES.format(9, 12)}",
        "SET spark.sql.sources.partitionOverwriteMode = dynamic",
        "INSERT OVERWRITE <table> SELECT * FROM <table> WHERE id <> 3 AND id <> 10",
        "OPTIMIZE <table>",
    )


def describe(spark, table):
    """What must not depend on who wrote a table."""
    name = sql_name(table)
    queries = {
        "now": f"SELECT * FROM {name}",
        "first": f"SELECT * FROM {name} VERSION AS OF 0",
        "skipping": f"SELECT id FROM {name} WHERE ratio > 100 OR day = DATE'0001-01-01'",
    }
    detail = spark.sql(f"DESCRIBE DETAIL {name}").first()
    protocol = (detail.minReaderVersion, detail.minWriterVersion, set(detail.tableFeatures))
    return ask(spark, queries), spark.table(name).dtypes, detail.partitionColumns, protocol


@pytest.fixture(scope="module")
def engines_tables(spark, sql, start_each, selected, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")

    def write_both(kind):
        ours, theirs, session = folder / kind, folder / f"{kind}-spark", spark.newSession()
        sql(*(text.replace("<table>", sql_name(ours)) for text in statements(CLAUSES[kind])))
        for text in statements(CLAUSES[kind])[:-1]:
            execute(session, theirs, text)
        descriptions = describe(spark, ours), describe(spark, theirs)
        execute(spark, ours, "UPDATE <table> SET id = -id WHERE id IN (1, 2)")
        ids = [row.id for row in spark.sql(f"SELECT id FROM {sql_name(ours)}").collect()]
        return descriptions, ids, sql(f"SELECT id FROM {sql_name(ours)} ORDER BY id")

    return start_each(write_both, selected("kind", CLAUSES))


@pytest.mark.parametrize("kind", CLAUSES)
def test_the_same_statements_make_the_same_table(engines_tables, kind):
    (ours, theirs), _, _ = engines_tables[kind].result()
    assert ours == theirs


@pytest.mark.parametrize("kind", CLAUSES)
def test_spark_updates_it_and_the_engine_reads_that(engines_tables, kind):
    _, ids, rows = engines_tables[kind].result()
    assert [row["id"] for row in rows] == sorted(ids)
    assert sorted(ids)[:2] == [-2, -1]
