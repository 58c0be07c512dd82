"""The embedded engine changes tables as Spark does, and Spark then reads and writes them."""

import importlib.util
import json
import shutil
import sys
import time

import pytest
from delta.tables import DeltaTable, IdentityGenerator
from pyspark.sql.functions import col, lit, udf

from tests.changes.cases import read_answers, read_cases, run
from tests.support import ROOT
from tests.support.answers import ask
from tests.support.manual import examples
from tests.support.serve import as_current
from tests.support.spark import sql_name
from tests.test_engine_tables import UNREADABLE, sql  # noqa: F401
from tests.test_features import features, rows_by_id, rows_query, written  # noqa: F401

CASES = list(read_cases())

# Notebooks test for these by name.
SAME_CONDITIONS = {
    "DELTA_FAILED_TO_MERGE_FIELDS",
    "DELTA_METADATA_MISMATCH",
    "DELTA_MISSING_DELTA_TABLE",
    "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
    "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
    "TABLE_OR_VIEW_ALREADY_EXISTS",
    "TABLE_OR_VIEW_NOT_FOUND",
}


@pytest.fixture(scope="module")
def own_delta():
    """The package that notebooks get, under another name since Delta's own is installed here."""
    file = ROOT / "crates/flow/python/delta/__init__.py"
    spec = importlib.util.spec_from_file_location("own_delta", file)
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


@pytest.fixture(scope="module")
def outcomes(server, own_delta, selected, tmp_path_factory):
    """By case, its steps' outcomes and the folders of the tables that it left."""
    folder, results = tmp_path_factory.mktemp("changes"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        for case in selected("case", CASES):
            with server.session() as session, as_current(session):
                steps = list(run(case, session, own_delta.DeltaTable, folder))
            homes = (server.lakehouse / "Tables" / case.name, folder / case.name)
            results[case] = (
                steps,
                [log.parent for home in homes for log in home.rglob("_delta_log")],
            )
    time.tzset()
    return results


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_step_ends_as_in_spark(outcomes, case):
    answers, differences = read_answers(case.group), []
    for at, (step, ours) in enumerate(zip(case.steps, outcomes[case][0], strict=True)):
        theirs = answers[case.name, step.removeprefix("!"), at]
        if step.startswith("!"):
            agrees = "is not supported by" in ours.get("message", "")
        elif "error" in theirs:
            must_match = theirs["error"] in SAME_CONDITIONS
            agrees = ours.get("error") == theirs["error"] if must_match else "error" in ours
        else:
            agrees = ours == theirs
        if not agrees:
            differences.append(f"{step}\n   ours: {ours}\n  Spark: {theirs}")
    assert not differences, "\n".join(differences)


@pytest.fixture(scope="module")
def handed_over(spark, sql, outcomes, start_each):  # noqa: F811
    def rows(table):
        return sorted(map(json.dumps, sql(f"TABLE {sql_name(table)}")))

    def hand_over(table):
        """Spark adds the rows that it reads, so any that it reads differently will show."""
        before = rows(table)
        spark.sql(f"INSERT INTO {sql_name(table)} TABLE {sql_name(table)}")
        return before, rows(table)

    return start_each(hand_over, [table for _, tables in outcomes.values() for table in tables])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_spark_reads_and_writes_every_table_that_was_left(outcomes, handed_over, case):
    for table in outcomes[case][1]:
        before, after = handed_over[table].result()
        assert after == sorted(before * 2), table
    assert outcomes[case][1] or case.name == "schemas"


class TestSparksTables:
    """The engine changes a table with each feature, and Spark sees just those changes."""

    @pytest.fixture(scope="class")
    @classmethod
    def changed(cls, spark, sql, written, start_each, tmp_path_factory):  # noqa: F811
        folder = tmp_path_factory.mktemp("changed")

        def change(feature):
            table = shutil.copytree(written[feature].table, folder / feature.name)
            name, version = sql_name(table), written[feature].version
            sql(
                f"DELETE FROM {name} WHERE id % 5 = 1",
                f"UPDATE {name} SET id = id + 1000 WHERE id % 5 = 2",
                f"""MERGE INTO {name} t USING (SELECT * FROM {name} WHERE id % 5 IN (2, 3)) s
                    ON t.id = s.id WHEN MATCHED AND t.id % 10 = 3 THEN DELETE
                    WHEN MATCHED AND t.id % 10 = 2 THEN UPDATE SET id = s.id + 1000""",
            )
            answers = ask(spark, {"rows": rows_query(feature, table)})
            if feature.uses("ChangeDataFeed"):
                feed = f"table_changes('{name}', {version + 1})"
                whole = f"SELECT * FROM table_changes('{name}', 0)"
                copy = sql_name(folder / f"{feature.name}-feed")
                sql(f"CREATE TABLE {copy} AS {whole}")
                answers |= ask(spark, {"our feed": f"TABLE {copy}", "Spark's feed": whole})
                columns = f"id, _change_type AS kind, _commit_version - {version} AS step"
                answers |= ask(spark, {"changes": f"SELECT {columns} FROM {feed}"})
            if feature.uses("DeletionVectors") or feature.uses("RowTracking"):
                spark.sql(f"DELETE FROM {name} WHERE id % 5 = 4")
                answers["later"] = sql(f"SELECT id FROM {name} ORDER BY id")
            return answers

        return start_each(change, written)

    @features()
    def test_rows_row_ids_and_the_change_feed_are_right(self, written, changed, feature):  # noqa: F811
        if feature.name in UNREADABLE:
            assert "not supported by the embedded engine" in str(changed[feature].exception())
            return
        answers, version = changed[feature].result(), written[feature].version
        rows, changes = {}, []
        for old, row in written[feature].rows().items():
            if old % 5 == 1 or old % 10 == 3:
                changes.append((old, "delete", 1 if old % 5 == 1 else 3))
                continue
            for step in [2] * (old % 5 == 2) + [3] * (old % 10 == 2):
                changes.append((row["id"], "update_preimage", step))
                row["id"] += 1000
                changes.append((row["id"], "update_postimage", step))
                if "row_commit_version" in row:
                    row["row_commit_version"] = version + step
            rows[row["id"]] = row
        assert rows_by_id(answers["rows"]) == rows
        if "changes" in answers:
            feed = [tuple(json.loads(text).values()) for text in answers["changes"]]
            assert sorted(feed) == sorted(changes)
            assert answers["our feed"] == answers["Spark's feed"]
        if "later" in answers:
            assert [row["id"] for row in answers["later"]] == sorted(n for n in rows if n % 5 != 4)


def test_identities_are_shared_with_spark(spark, connect, tmp_path):
    created = DeltaTable.create(spark).location(str(tmp_path)).addColumn("v", "INT")
    created.addColumn("up", "BIGINT", generatedAlwaysAs=IdentityGenerator(100, 3))
    created.addColumn("down", "BIGINT", generatedByDefaultAs=IdentityGenerator(-1, -2)).execute()
    name = sql_name(tmp_path)
    connect.sql(f"INSERT INTO {name} (v) VALUES (0), (1)")
    assert sorted(connect.table(name).collect()) == [(0, 100, -1), (1, 103, -3)]
    spark.sql(f"INSERT INTO {name} (v) VALUES (2), (3)")
    connect.sql(f"""MERGE INTO {name} USING range(3, 20000) ON v = id
        WHEN MATCHED THEN UPDATE SET v = id WHEN NOT MATCHED THEN INSERT (v) VALUES (id)""")
    connect.sql("SELECT 20000 AS v").write.mode("append").save(str(tmp_path))
    connect.sql(f"INSERT INTO {name} (v, down) VALUES (20001, 7)")
    spark.sql(f"INSERT INTO {name} (v) VALUES (20002)")
    v, up, down = zip(*sorted(spark.table(name).collect()), strict=True)
    assert v == tuple(range(20003))
    assert len(set(up)) == len(set(down)) == len(v)
    assert {it % 3 for it in up} == {it % 2 for it in down} == {1}
    assert down[-2] == 7

    for statement, condition in {
        f"INSERT INTO {name} VALUES (1, 2, 3)": "EXPLICIT_INSERT",
        f"UPDATE {name} SET down = 1": "UPDATE",
    }.items():
        for session in spark, connect:
            with pytest.raises(
                Exception, match=f"DELTA_IDENTITY_COLUMNS_{condition}_NOT_SUPPORTED"
            ):
                session.sql(statement)


def test_text_stays_text(connect, own_delta, tmp_path):
    odd = "'; DROP TABLE t; -- \\ ` ${x} {y} \n"
    path = str(tmp_path / "a`b' c")
    created = own_delta.DeltaTable.create(connect).location(path).comment(odd).property(odd, odd)
    created.addColumn("v` --", "string", comment=odd).property("delta.columnMapping.mode", "name")
    table = created.execute()
    source = connect.range(1).select(lit("old").alias("v` --"))
    table.alias("t` x").merge(source, "false").whenNotMatchedInsertAll().execute()
    table.update(col("`v`` --`") != odd, {"`v`` --`": lit(odd)})
    assert table.toDF().first()[0] == table.detail().first().description == odd


def test_the_manuals_example_runs(connect, own_delta):
    (example,) = examples("docs/tables.md", "python")
    connect.sql("CREATE SCHEMA manual")
    connect.sql("USE manual")
    exec(example.replace("from delta.", "from own_delta."), {"spark": connect})
    assert connect.sql("DESCRIBE HISTORY orders").count() == 3


def test_a_lost_race_raises_deltas_exception(connect, own_delta, tmp_path):
    table, exceptions = tmp_path / "raced", sys.modules["own_delta.exceptions"]
    connect.range(2).write.save(str(table))
    first, rival = (table / "_delta_log" / f"{version:020}.json" for version in (0, 1))

    @udf("long")
    def while_another_commits(value):
        add = json.loads(first.read_text().splitlines()[-1])["add"]
        shutil.copy(table / add["path"], table / "rival.parquet")
        rival.write_text(json.dumps({"add": add | {"path": "rival.parquet"}}))
        return value

    source = connect.range(1).select(while_another_commits("id").alias("k"))
    merge = own_delta.DeltaTable.forPath(connect, str(table)).merge(source, "id = k")
    with pytest.raises(exceptions.ConcurrentAppendException, match="ConcurrentAppendException"):
        merge.whenMatchedDelete().execute()
    assert connect.sql(f"TABLE {sql_name(table)}").count() == 4
