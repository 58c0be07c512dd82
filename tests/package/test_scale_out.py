"""Maintenance of the fake tenant by a real standalone cluster, whose workers lack the package."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from select import select

import pytest
from deltalake import DeltaTable

from tests.package.estates import fragmented, ids_in, table_in
from tests.support import ROOT, log
from tests.support.binary import ZERO_RETENTION, Lakewarden
from tests.support.files import link_tree
from tests.support.standalone import QUICK_START, Standalone, standalone_cluster
from tests.support.tenant import STAND_IN, serve_tenant

SMALL = [f"Sales/Lake/t{number}" for number in range(5)] + ["Sales/Lake/a b%c", "Staff/HR/t"]
LARGE = "Sales/Lake/large"
POLICY = """
[[override]]
table = "large"
target-size = "64KiB"

[[override]]
table = "t1"
only = ["optimize"]
"""


@dataclass
class Driver:
    process: subprocess.Popen
    cluster: Standalone
    folder: Path

    def start(self, tenant, *arguments):
        variables = tenant.inside("Sales", "Lake", issued=str(self.folder / "issued"))
        print(json.dumps([variables, [*map(str, arguments)]]), file=self.process.stdin, flush=True)

    def finish(self):
        reply = self.process.stdout.readline()
        assert reply, (self.folder / "logs" / "driver.log").read_text()[-3000:]
        code, printed = json.loads(reply)
        assert code == 0, printed or (self.folder / "logs" / "driver.log").read_text()[-3000:]
        return json.loads(printed)["tables"]

    def task_endings(self):
        (events,) = (self.folder / "logs" / "events").glob("app-*")
        lines = [it for it in events.read_text().splitlines() if '"SparkListenerTaskEnd"' in it]
        ends = map(json.loads, lines)
        return [(it["Task Info"]["Executor ID"], it["Task End Reason"]["Reason"]) for it in ends]


@pytest.fixture(scope="module")
def driver(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("standalone")
    logs = folder / "logs"
    with standalone_cluster(logs) as cluster:
        (logs / "events").mkdir()
        settings = cluster.settings() | {
            "spark.driver.memory": "1g",
            "spark.driver.extraJavaOptions": QUICK_START,
            "spark.executor.extraJavaOptions": QUICK_START,
            "spark.log.level": "INFO",
            # Spark's UI shows what these events hold.
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": (logs / "events").as_uri(),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        kept = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ}
        command = [sys.executable, "-m", "tests.package.driver", folder, json.dumps(settings)]
        with (
            (logs / "driver.log").open("wb") as errors,
            subprocess.Popen(
                [*command, site, STAND_IN],
                cwd=ROOT,
                env={"HOME": folder, **kept},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):
            yield Driver(process, cluster, folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for name in SMALL:
        link_tree(
            fragmented(folder / "small") if name == SMALL[0] else folder / "small",
            table_in(folder / "estate", name),
        )
    fragmented(table_in(folder / "estate", LARGE), commits=8, days=24)
    (folder / "policy.toml").write_text(POLICY)
    return folder


def arguments(model, folder):
    options = ["--config", model / "policy.toml", "--history", folder / "history"]
    return ["fabric:*", *ZERO_RETENTION, *options, "--state", folder / "state.json"]


@pytest.fixture(scope="module")
def local(lakewarden, model, tmp_path_factory):
    """What the command reports and records of the same work."""
    folder = tmp_path_factory.mktemp("local")
    link_tree(model / "estate", folder / "estate")
    with serve_tenant(folder / "estate") as tenant:
        run = Lakewarden(lakewarden.binary, tenant.variables).maintain(*arguments(model, folder))
    return essence(run.require_success().tables), recorded(folder)


@pytest.fixture
def estate(model, tmp_path):
    link_tree(model / "estate", tmp_path / "estate")
    return tmp_path / "estate"


def essence(tables):
    """All but times, versions and checkpoints' sizes, which depend on the number of commits."""

    def action(it):
        return it["action"] if it["action"] == "checkpoint" else it

    def lasting(table):
        after = table["after"] | {"version": None}
        return table | {
            "seconds": None,
            "after": after,
            "actions": [*map(action, table["actions"])],
        }

    return [*map(lasting, tables)]


def recorded(folder):
    fields = [
        "kind",
        "name",
        "status",
        "action",
        "path",
        "files_before",
        "files_after",
        "bytes_after",
    ]
    rows = DeltaTable(folder / "history").to_pyarrow_dataset().to_table(columns=fields).to_pylist()
    return sorted(map(str, rows))


def assert_same_rows(model, estate):
    for name in SMALL[0], *SMALL[1:5], SMALL[6], LARGE:
        assert ids_in(table_in(estate, name)) == ids_in(table_in(model / "estate", name))


def test_both_workers_work_and_the_result_is_a_local_runs(driver, model, local, estate, tmp_path):
    with serve_tenant(estate, "--token-lifetime", "1h", "--log", tmp_path / "requests") as tenant:
        driver.start(tenant, *arguments(model, tmp_path))
        assert (essence(driver.finish()), recorded(tmp_path)) == local
        (tmp_path / "requests").write_text("")
        driver.start(tenant, *arguments(model, tmp_path))
        assert {table["status"] for table in driver.finish()} == {"healthy"}
    assert ".parquet" not in (tmp_path / "requests").read_text(), "the state was not remembered"
    assert_same_rows(model, estate)
    assert set(driver.task_endings()) == {("0", "Success"), ("1", "Success")}
    assert len(log.commits_after(table_in(estate, LARGE), 7)) > 1, "its partitions were not spread"


def test_work_outlasts_the_tokens_that_it_was_sent(driver, model, estate, tmp_path):
    tasks = len(driver.task_endings())
    with serve_tenant(estate, "--token-uses", "150") as tenant:
        driver.start(tenant, *arguments(model, tmp_path), "--max-requests=4", "--exclude=**/large")
        assert {table["after"]["files"] for table in driver.finish()} == {1}
    assert_same_rows(model, estate)
    assert len(driver.task_endings()) > tasks + 4


def await_commit(driver, requests):
    while not any("PUT" in it and ".json" in it for it in requests.read_text().splitlines()):
        assert not select([driver.process.stdout], [], [], 0.01)[0], "it ended too soon"


def test_ctrl_c_ends_the_tasks_and_reports_what_they_committed(driver, model, estate, tmp_path):
    requests = tmp_path / "requests"
    with serve_tenant(
        estate, "--token-lifetime=1h", "--latency=150ms", "--log", requests
    ) as tenant:
        driver.start(tenant, *arguments(model, tmp_path))
        await_commit(driver, requests)
        driver.process.send_signal(signal.SIGINT)
        tables = driver.finish()
        heard = requests.read_text()
        select([], [], [], 1.5)
        assert requests.read_text() == heard, "a task went on"
    assert {table["status"] for table in tables} == {"maintained", "skipped"}
    for table in (it for it in tables if "%" not in it["name"]):
        rewrites = [it for it in table["actions"] if it["action"] == "optimize"]
        fewer = sum(it["files"] - it["files_written"] for it in rewrites)
        assert table["before"]["files"] - fewer == len(
            log.files_live(table_in(estate, table["name"]))
        )
    assert_same_rows(model, estate)


def test_a_worker_is_killed_midway(driver, model, local, estate, tmp_path):
    requests = tmp_path / "requests"
    with serve_tenant(estate, "--token-lifetime=1h", "--latency=40ms", "--log", requests) as tenant:
        driver.start(tenant, *arguments(model, tmp_path))
        await_commit(driver, requests)
        driver.cluster.kill(0)
        assert (essence(driver.finish()), recorded(tmp_path)) == local
    assert_same_rows(model, estate)
    assert "ExecutorLostFailure" in {reason for _, reason in driver.task_endings()}


def test_no_token_is_in_any_log_or_event(driver, model, estate, tmp_path):
    with serve_tenant(estate, "--token-lifetime=1h") as tenant:
        driver.start(tenant, "--verbose", "fabric:Staff")
        driver.finish()
    assert "fake-token-" in (driver.folder / "issued").read_text()
    files = [
        it for it in (driver.folder / "logs").rglob("*") if it.is_file() and it.suffix != ".so"
    ]
    assert {"driver.log", "stderr"} <= {file.name for file in files}
    logs = [file for file in files if "local" not in file.relative_to(driver.folder).parts]
    assert [file for file in logs if b"fake-token-" in file.read_bytes()] == []
