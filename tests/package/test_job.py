"""The Spark Job Definition's entry point, on real Spark and the fake tenant."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import generate_container_sas
from pyarrow import parquet

from tests.package.estates import AT_ONCE, estate_of, fragmented, ids_in, table_in
from tests.package.interrupts import interrupt_when
from tests.support import log
from tests.support.files import link_tree
from tests.support.manual import examples
from tests.support.spark import sql_name
from tests.test_azurite import ACCOUNT, KEY, endpoint, fragment, lake  # noqa: F401

HOST = "onelake.dfs.fabric.microsoft.com"


@pytest.fixture
def link(spark):
    keys = []

    def link(key, value):
        keys.append(key)
        spark.conf.set(key, value)

    yield link
    for key in keys:
        spark.conf.unset(key)


def lines_of(printed):
    return {name: status for status, name in re.findall(r"^(\w+) +(\w+/\w+/\w+)", printed, re.M)}


def test_it_takes_the_linked_lakehouses(api, enter_fabric, spark, link, tmp_path, capsys):
    linked = ["Sales/Lake/a", "Sales/Gold/b", "Staff/People/c"]
    estate = estate_of(tmp_path / "estate", *linked, "Sales/Logs/d")
    healthy = [f"Sales/Lake/healthy{number}" for number in range(30)]
    model = fragmented(tmp_path / "model", commits=1)
    for name in healthy:
        link_tree(model, table_in(estate, name))
    tenant = enter_fabric(estate)
    address = "abfss://{}@" + HOST + "/{}"
    link("spark.PBI.Lakehouse.gold", address.format(*tenant.ids("Sales", "Gold")))
    link("spark.pbi.People", f"https://{HOST}/Staff/People.Lakehouse/Tables/")
    link("spark.pbi.trace.folder", address.format(*tenant.ids("Sales", "Logs")))
    link("spark.pbi.Logs", "abfss://Sales@example.invalid/Logs.Lakehouse")
    link("spark.pbi.session", "hush-hush")

    assert api.job.main([], spark=spark) == 0
    printed, told = capsys.readouterr()
    assert lines_of(printed) == dict.fromkeys(linked, "maintained") | dict.fromkeys(
        healthy, "healthy"
    )
    assert (told.count("Linked by"), told.count("Ignored")) == (3, 3)
    assert "hush" not in told

    assert api.job.main(["fabric:Sales/Logs"], spark=spark) == 0
    assert lines_of(capsys.readouterr().out) == {"Sales/Logs/d": "maintained"}

    fragmented(table_in(estate, linked[1]))
    for file in table_in(estate, linked[1]).glob("*.parquet"):
        file.unlink()
    assert api.job.main([], spark=spark) == 1
    assert lines_of(capsys.readouterr().out)[linked[1]] == "failed"
    assert api.job.main(["--retain"], spark=spark) == 2


def tag_with_vorder(table, version):
    commit = log.read_commit(table, version)
    for add in commit.all("add"):
        add["tags"] = {"VORDER": "true"}
    log.write_commit(table, commit)


def mark_footers_with_vorder(table, version):
    commit = log.read_commit(table, version)
    for add in commit.all("add"):
        rows = parquet.read_table(table / add["path"])
        mark = {"com.microsoft.parquet.vorder.enabled": "true"}
        parquet.write_table(rows.replace_schema_metadata(mark), table / add["path"])
        add["size"] = (table / add["path"]).stat().st_size
    log.write_commit(table, commit)


class FabricSpark:
    """Real Spark, which is taught OneLake's addresses and to claim V-Order."""

    def __init__(self, spark, estate):
        self.spark, self.estate, self.statements = spark, estate, []

    def __getattr__(self, name):
        return getattr(self.spark, name)

    def sql(self, statement):
        found = re.fullmatch(r"OPTIMIZE delta\.`abfss://[^`]+/Tables/(\w+)`(.*) VORDER", statement)
        if not found:
            return self.spark.sql(statement)
        self.statements.append(statement)
        table = table_in(self.estate, f"Sales/Lake/{found[1]}")
        result = self.spark.sql(f"OPTIMIZE {sql_name(table)}{found[2]}")
        tag_with_vorder(table, log.commit_versions(table)[-1])
        return result


@pytest.mark.parametrize(
    ("mark", "options"),
    [(tag_with_vorder, ["--zorder=id"]), (mark_footers_with_vorder, ["--scale-out"])],
)
def test_vorder_is_written_in_its_own_session(
    api, enter_fabric, spark, tmp_path, capsys, mark, options
):
    estate = estate_of(tmp_path / "estate", "Sales/Lake/plain", "Sales/Lake/ordered")
    ordered = table_in(estate, "Sales/Lake/ordered")
    for version in log.commit_versions(ordered):
        mark(ordered, version)
    enter_fabric(estate, "--log", tmp_path / "requests")
    session = FabricSpark(spark, estate)

    assert api.job.main(options, spark=session) == 0
    printed = capsys.readouterr().out
    assert list(lines_of(printed).values()) == ["maintained"] * 2
    assert len(session.statements) == 1
    assert ("ZORDER BY (`id`)" in session.statements[0]) == ("--zorder=id" in options)
    assert (len(log.files_live(ordered)), ids_in(ordered)) == (1, list(range(30)))
    assert "/jobs/" not in (tmp_path / "requests").read_text()
    assert "billed" not in printed


def test_ctrl_c_cancels_the_tasks(api, enter_fabric, spark, tmp_path):
    """The task needs far longer than the few seconds that Spark takes to end it."""
    table = fragmented(table_in(tmp_path / "estate", "Sales/Lake/orders"), commits=80)
    enter_fabric(tmp_path / "estate", "--latency", "60ms")
    interrupt_when(spark.sparkContext.statusTracker().getActiveJobsIds)
    with pytest.raises(KeyboardInterrupt):
        api.maintain(spark=spark, scale_out=True, max_requests=1)
    assert api.runs().rows[0]["status"] == "interrupted"
    assert (len(log.files_live(table)), ids_in(table)) == (80, list(range(800)))


def test_a_signature_reaches_the_executors(api, spark, lake, monkeypatch):  # noqa: F811
    rows = fragment(lake, "estate/a b", partition_by="key")
    for name in "AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ENDPOINT":
        monkeypatch.setenv(name, lake.variables[name])
    expiry = datetime.now(UTC) + timedelta(hours=1)
    container = lake.client.container_name
    signature = generate_container_sas(ACCOUNT, container, KEY, permission="racwdl", expiry=expiry)
    url = f"{lake.url('estate')}?{signature}"
    (table,) = api.maintain(url, spark=spark, scale_out=True, sign_in="token", **AT_ONCE)
    assert (table["status"], len(lake.data_files("estate/a b"))) == ("maintained", 2)
    assert lake.rows("estate/a b") == rows


def test_the_guides_job_runs(enter_fabric, spark, tmp_path, monkeypatch, capsys):
    enter_fabric(estate_of(tmp_path / "estate", "Sales/Lake/a"))
    monkeypatch.setattr("sys.argv", ["main.py"])
    with pytest.raises(SystemExit, match=r"^0$"):
        exec(examples("docs/spark.md", "python")[0], {})
    assert lines_of(capsys.readouterr().out) == {"Sales/Lake/a": "maintained"}
