"""`lakewarden serve`, through the official client."""

import signal
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyspark import StorageLevel, errors
from pyspark.sql import functions as F
from pyspark.sql.connect import proto

from tests.support.serve import connected, serving

ENDLESS = "SELECT sum(hash(id)) FROM range(100000000000000)"


def values(frame):
    return [row[0] for row in frame.collect()]


def test_a_client_needs_the_token(server):
    address = server.url.split("/;")[0]
    for url, cause in [(address, "add ;token="), (f"{address}/;token=other", "token is wrong")]:
        with connected(url) as session, pytest.raises(errors.PySparkException, match=cause):
            session.sql("SELECT 1")


def test_a_given_token_is_never_printed(lakewarden, tmp_path, capfd):
    token = "chosen-by-the-user"
    with serving(lakewarden.binary, tmp_path, "-v", LAKEWARDEN_SERVE_TOKEN=token) as server:
        with connected(f"{server.url}/;token={token}") as session:
            assert values(session.sql("SELECT 1")) == [1]
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
    assert token not in server.url + capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--no-token", "--listen", "0.0.0.0:TAKEN"], 2, "only for a loopback address"),
        (["--listen", "127.0.0.1:TAKEN"], 1, "choose another with --listen"),
    ],
)
def test_a_wrong_call_says_why(lakewarden, server, tmp_path, arguments, code, cause):
    # The port is in use, so nothing can listen even if a check is missing.
    taken = server.url.removeprefix("sc://localhost:").split("/")[0]
    command = [lakewarden.binary, "serve", *(it.replace("TAKEN", taken) for it in arguments)]
    done = subprocess.run(
        command, env={"HOME": tmp_path}, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr


def test_sessions_share_tables_and_global_views_only(server, connect):
    connect.range(2).createTempView("own")
    connect.range(3).createGlobalTempView("everyones")
    connect.range(4).write.saveAsTable("between_sessions")
    connect.conf.set("mine", "1")
    with server.session() as other:
        assert not other.catalog.tableExists("own")
        assert other.conf.get("mine", None) is None
        assert other.table("global_temp.everyones").count() == 3
        assert other.table("between_sessions").count() == 4
        assert other.catalog.dropGlobalTempView("everyones")
    assert not connect.catalog.tableExists("global_temp.everyones")


def test_a_shared_session_has_one_set_of_views(lakewarden, tmp_path):
    with serving(lakewarden.binary, tmp_path, "--shared-session", "--no-token") as server:
        with server.session() as first:
            first.range(3).createTempView("numbers")
        with server.session() as second:
            assert values(second.sql("SELECT sum(id) FROM numbers")) == [3]


def test_two_processes_on_one_session_keep_their_dataframes_apart(server):
    url = f"{server.url};session_id={uuid.uuid4()}"
    options = [("grpc.use_local_subchannel_pool", 1)]
    with connected(url, options) as first, connected(url, options) as second:
        first.range(1).createTempView("v")
        one, same_id = first.table("v"), second.table("v")
        same_id._plan._root_plan_id = one._plan._plan_id
        assert one.count() == 1
        first.range(2).createOrReplaceTempView("v")
        assert (one.count(), same_id.count()) == (1, 2)


def test_a_dataframe_keeps_the_view_that_it_was_made_from(connect):
    connect.range(3).createTempView("v")
    doubled = connect.sql("SELECT V.id * 2 AS id FROM v")
    doubled.createOrReplaceTempView("v")
    raised = connect.table("v").select((F.col("id") + 1).alias("id"))
    raised.createOrReplaceTempView("v")
    assert values(connect.sql("SELECT * FROM v")) == [1, 3, 5]
    connect.catalog.dropTempView("v")
    assert (values(doubled), values(raised)) == ([0, 2, 4], [1, 3, 5])


def test_a_dataframe_keeps_the_table_that_it_was_made_from(connect):
    connect.sql("CREATE TABLE shadowed AS SELECT id FROM range(3)")
    connect.sql("CREATE SCHEMA elsewhere")
    connect.sql("CREATE TABLE elsewhere.shadowed AS SELECT 9 AS id")
    read = connect.table("shadowed").filter("shadowed.id > 0")
    queried = connect.sql("SELECT id * 2 AS id FROM Shadowed VERSION AS OF 0")
    read.createTempView("shadowed")
    connect.sql("USE elsewhere")
    assert values(connect.sql("SELECT * FROM shadowed")) == values(read) == [1, 2]
    assert values(queried) == [0, 2, 4]


def test_a_statement_runs_once_however_its_result_is_used(connect):
    connect.sql("CREATE TABLE once (n INT)")
    inserted = connect.sql("INSERT INTO once SELECT * FROM {rows}", rows=connect.sql("SELECT 7"))
    inserted.collect()
    inserted.count()
    assert values(connect.sql("SELECT n FROM once WHERE n = :n", {"n": 7})) == [7]


def test_a_large_result_arrives_whole_and_in_order(connect):
    rows = connect.range(600_000).selectExpr("id", "repeat('x', 40) AS text").orderBy(F.desc("id"))
    table = rows.toArrow()
    assert table.schema.types == [pa.int64(), pa.string()]
    assert table["id"].to_pylist() == list(range(599_999, -1, -1))
    assert table["id"].num_chunks > 4


def test_wide_rows_are_split_to_fit_in_messages(connect):
    table = connect.range(150).selectExpr("repeat(string(id % 10), 1000000) AS text").toArrow()
    assert table.nbytes > 128 << 20
    assert [text.as_py()[-1] for text in table["text"]] == [str(n % 10) for n in range(150)]


def test_a_half_read_result_holds_up_no_other_query(lakewarden, tmp_path):
    with (
        serving(lakewarden.binary, tmp_path, "--memory-limit", "300MiB") as server,
        server.session() as session,
    ):
        rows = session.range(3_000_000).toLocalIterator()
        assert next(rows).id == 0
        assert session.range(5).count() == 5
        assert next(rows).id == 1


def test_a_large_local_dataframe_is_uploaded(connect):
    data = pd.DataFrame({"n": range(200_000), "text": [f"row {n}" for n in range(200_000)]})
    frame = connect.createDataFrame(data, "n long, text string")
    assert "chunked_cached_local_relation" in str(frame._plan.plan(connect.client))
    assert frame.toPandas().equals(data)


def test_a_long_chain_of_calls_is_decoded(connect):
    frame = connect.range(1)
    for _ in range(150):
        frame = frame.withColumn("id", F.col("id") + 1)
    assert values(frame) == [150]


def test_a_client_reattaches_where_it_left_off(connect):
    client = connect.client
    request = client._execute_plan_request_with_metadata(str(uuid.uuid4()))
    request.plan.CopyFrom(connect.range(1_000_000)._plan.to_proto(client))
    request.request_options.add().reattach_options.reattachable = True
    ids = {"session_id": request.session_id, "operation_id": request.operation_id}
    stream = client._stub.ExecutePlan(request)
    first = next(stream)
    stream.cancel()

    again = proto.ReattachExecuteRequest(**ids, last_response_id=first.response_id)
    *rest, last = client._stub.ReattachExecute(again)
    assert last.HasField("result_complete")
    assert sum(it.arrow_batch.row_count for it in [first, *rest]) == 1_000_000

    client._stub.ReleaseExecute(proto.ReleaseExecuteRequest(**ids, release_all={}))
    with pytest.raises(grpc.RpcError, match="OPERATION_NOT_FOUND"):
        list(client._stub.ReattachExecute(again))


def test_an_interrupt_stops_only_the_tagged_query(connect):
    def run(tag):
        connect.addTag(tag)
        connect.sql(ENDLESS).collect()

    def stop(query, interrupt):
        while not query.done():
            interrupt()
            time.sleep(0.05)
        assert query.exception().getCondition() == "OPERATION_CANCELED"

    with ThreadPoolExecutor() as pool:
        first, second = pool.submit(run, "first"), pool.submit(run, "second")
        stop(first, lambda: connect.interruptTag("first"))
        was_running = not second.done()
        stop(second, connect.interruptAll)
    assert was_running


def test_a_persisted_dataframe_keeps_its_random_values(connect):
    frame = connect.range(50).selectExpr("uuid() AS u")
    assert frame.storageLevel == StorageLevel.NONE
    frame.persist(StorageLevel.DISK_ONLY)
    assert frame.storageLevel == StorageLevel.DISK_ONLY
    frame.createTempView("kept")
    assert connect.catalog.isCached("kept")
    assert values(frame) == values(frame.filter("u IS NOT NULL")) == values(connect.table("kept"))
    assert not frame.unpersist().is_cached
    assert frame.cache().storageLevel == StorageLevel.MEMORY_AND_DISK_DESER
    connect.catalog.clearCache()
    assert not frame.is_cached


def test_a_checkpoint_survives_the_overwriting_of_its_table(connect):
    connect.sql("CREATE TABLE checkpointed AS SELECT id, array(string(id)) AS a FROM range(3)")
    frozen = connect.table("checkpointed").orderBy("id").localCheckpoint()
    frozen.filter("id > 0").write.mode("overwrite").saveAsTable("checkpointed")
    assert frozen.collect() == [(0, ["0"]), (1, ["1"]), (2, ["2"])]
    assert frozen.select("a").count() == 3
    frozen.createTempView("frozen")
    del frozen
    assert (connect.table("frozen").count(), connect.table("checkpointed").count()) == (3, 2)


def test_settings_are_honoured_accepted_or_refused(connect):
    accepted = {
        "spark.sql.shuffle.partitions": "8",
        "spark.sql.parquet.vorder.enabled": "true",
        "spark.microsoft.delta.optimizeWrite.binSize": "1073741824",
        "spark.sql.legacy.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "my.own": "value",
    }
    for key, value in accepted.items():
        connect.conf.set(key, value)
    assert {key: connect.conf.get(key) for key in accepted} == accepted
    assert connect.conf.getAll["my.own"] == "value"
    assert values(connect.sql("SELECT hour(timestamp_seconds(0))")) == [9]
    connect.conf.unset("spark.sql.session.timeZone")
    assert connect.conf.get("spark.sql.session.timeZone") == "UTC"
    for silent in (False, True):
        with pytest.raises(errors.UnsupportedOperationException, match="sizeOfNull"):
            connect.conf._set_all({"spark.sql.legacy.sizeOfNull": "false"}, silent)


def test_the_legacy_calendar_is_assumed_only_of_files_that_name_none(connect, server):
    # The first is 1 January of the year 1 in the Julian calendar.
    days = pa.table({"day": pa.array([-719_164, 0], pa.date32()), "n": [1, 2]})
    write_deltalake(server.lakehouse / "Tables" / "unmarked", days)
    pq.write_table(days, server.lakehouse / "Files" / "unmarked.parquet")
    connect.sql("CREATE TABLE marked AS SELECT DATE'0001-01-01' AS day")
    connect.table("marked").write.parquet("Files/marked")
    connect.sql("CREATE TEMPORARY VIEW earlier AS SELECT * FROM unmarked")

    def first_days():
        sources = ("unmarked", "earlier", "parquet.`Files/unmarked.parquet`")
        sources += ("marked", "parquet.`Files/marked`")
        return [connect.sql(f"SELECT string(min(day)) FROM {it}").first()[0] for it in sources]

    assert first_days() == ["0000-12-30"] * 3 + ["0001-01-01"] * 2
    connect.conf.set("spark.sql.legacy.parquet.datetimeRebaseModeInRead", "LEGACY")
    assert first_days() == ["0001-01-01"] * 5
    connect.sql("DELETE FROM unmarked WHERE n = 2")
    assert first_days() == ["0001-01-01"] * 5


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda spark: spark.range(1).inputFiles(), "inputFiles"),
        (lambda spark: spark.range(1).semanticHash(), "semanticHash"),
        (lambda spark: spark.catalog.listFunctions(), "listFunctions"),
        (lambda spark: spark.streams.active, "Structured Streaming"),
        (lambda spark: spark.addArtifact(__file__, pyfile=True), "test_serve.py"),
        (lambda spark: spark.udf.registerJavaFunction("f", "a.B"), "Java or Scala function f"),
    ],
)
def test_a_refusal_names_the_call_and_is_no_analysis_error(connect, call, name):
    with pytest.raises(errors.UnsupportedOperationException, match=f"{name}.*--engine sc://"):
        call(connect)


def test_a_long_error_arrives_whole(connect):
    with pytest.raises(errors.SparkRuntimeException, match="é" * 20_000):
        connect.sql("SELECT raise_error(repeat('é', 20000))").collect()
