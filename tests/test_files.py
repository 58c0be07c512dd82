"""Files are read and written as Spark recorded: see tests/files."""

import datetime

import pyarrow
import pytest
from pyarrow import parquet
from pyspark.errors import PySparkException, UnsupportedOperationException

from tests.files.cases import configured, contents, recorded
from tests.files.every import CASES
from tests.support.manual import examples

ANSWERS = recorded()


@pytest.fixture(scope="module")
def session(server):
    with server.session() as session:
        yield session


@pytest.mark.parametrize("name", CASES)
def test_sparks_answer(name, session, tmp_path):
    case, expected = CASES[name], dict(ANSWERS.get(name, {}))
    assert expected.pop("checksum", None) == case.checksum(), "run `python -m tests.files`"
    if case.refused:
        with pytest.raises(UnsupportedOperationException):
            case.answer(session, tmp_path)
    elif "error" in expected:
        with pytest.raises(PySparkException) as failure:
            case.answer(session, tmp_path)
        assert "nternal error" not in str(failure.value)
    else:
        assert case.answer(session, tmp_path) == expected


EVERY_TYPE = """SELECT id, 1.5F f, double('NaN') n, 3.25 d, 'é' s, X'00FF' b, DATE'1500-01-02' day,
    TIMESTAMP'2024-03-04 05:06:07.8' t, TIMESTAMP_NTZ'2024-03-04 05:06' l, array('x', NULL) a,
    map('k', array(1Y)) m, named_struct('u', array(named_struct('v', 2S))) r,
    string(id % 2) p FROM range(4)"""
OLD_PARQUET = {
    "spark.sql.parquet.writeLegacyFormat": "true",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
}


def test_spark_and_the_engine_read_each_others_parquet(session, spark, tmp_path):
    def read(reader, name):
        return contents(reader.read.parquet(str(tmp_path / name)).where("n > 5").orderBy("id"))

    session.sql(EVERY_TYPE).write.partitionBy("p").parquet(str(tmp_path / "ours"))
    with configured(spark, OLD_PARQUET):
        spark.sql(EVERY_TYPE).write.partitionBy("p").parquet(str(tmp_path / "theirs"))
    expected = read(session, "theirs")
    assert len(expected["rows"]) == 4
    assert read(spark, "theirs") == read(spark, "ours") == read(session, "ours") == expected


OLD_CALENDAR = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInRead": "LEGACY",
}


def test_the_old_calendar_applies_only_to_files_that_name_none(session, spark, tmp_path):
    days = [datetime.date(1, 1, 3), datetime.date(1500, 1, 2), datetime.date(2024, 1, 31)]
    (tmp_path / "unmarked").mkdir()
    parquet.write_table(pyarrow.table({"day": days}), tmp_path / "unmarked/part.parquet")
    session.read.parquet(str(tmp_path / "unmarked")).write.parquet(str(tmp_path / "marked"))

    def read(reader, name):
        with configured(reader, OLD_CALENDAR):
            rows = reader.read.parquet(str(tmp_path / name)).selectExpr("string(day)").collect()
        return sorted(row[0] for row in rows)

    written = [day.isoformat() for day in days]
    assert read(session, "unmarked") == read(spark, "unmarked") != written
    assert read(session, "marked") == read(spark, "marked") == written


def test_the_manuals_example_runs(connect, server):
    (example,) = examples("docs/files.md", "python")
    landing = server.lakehouse / "Files/landing"
    landing.mkdir()
    (landing / "jan.csv").write_bytes('id;day;note\r\n7;31/01/2024;"é ""x"""\r\n'.encode("cp1252"))
    exec(example, {"spark": connect})
    saved = connect.sql("SELECT * FROM parquet.`/lakehouse/default/Files/orders`")
    assert saved.collect() == [(7, 'é "x"', "jan.csv", datetime.date(2024, 1, 31))]
