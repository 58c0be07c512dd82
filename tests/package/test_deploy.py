"""What `deploy` puts in the fake tenant, run from the real wheel."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from deltalake import DeltaTable

from tests.notebooks.workspace import Workspace, activity
from tests.package.estates import estate_of, fragmented, ids_in, table_in
from tests.support import ROOT, log
from tests.support.files import fingerprint
from tests.support.manual import examples
from tests.support.tenant import serve_tenant

SPECIFICATION = ROOT.parent / "shared/reference/fabric-api"
HOME = "--home=fabric:Admin/Home"
# It would end a string, a cell or a line, if it were taken for code.
AWKWARD = "a\"'''\\\n# CELL ********************\n%pip {x} é\u2028😀 HOME"


class Fabric:
    """A tenant that runs its items with `python`, and a machine to deploy from."""

    def __init__(self, folder, servers, program, wheel):
        self.folder, self.servers, self.program, self.wheel = folder, servers, program, wheel
        self.estate, self.machine = folder / "estate", folder / "machine"
        self.home = self.estate / "Admin/Home.Lakehouse"
        self.session = folder / "session"
        for made in (self.home / "Tables", self.machine, self.session):
            made.mkdir(parents=True)

    def start(self, python, *options, pause=1, **session):
        """Without a `pause`, a run of five seconds would use up a minute's status reads."""
        variables = {"HOME": self.session, "TMPDIR": self.session / "tmp", "PYTHONPATH": ""}
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), python]
        command = shlex.join(map(str, [*command, Path(__file__).with_name("item_runner.py")]))
        runner = self.folder / "runner"
        runner.write_text(
            f'#!/bin/sh\ncd {shlex.quote(str(self.session))} && mkdir tmp && {command} "$@"\n'
            "code=$?; rm -rf tmp; exit $code\n"
        )
        runner.chmod(0o755)
        if SPECIFICATION.is_dir():
            options = [*options, "--specification", SPECIFICATION]
        served = serve_tenant(self.estate, "--runner", runner, f"--retry-after={pause}", *options)
        self.tenant = self.servers.enter_context(served)
        session["workspace"] = self.tenant.find("workspaces", "Admin")
        (self.session / "session.json").write_text(json.dumps(session))

    def call(self, *arguments):
        variables = {"HOME": self.machine, "PATH": os.defpath, **self.tenant.variables}
        variables |= {"LAKEWARDEN_WHEEL": self.wheel} if self.wheel else {}
        command = [self.program, *arguments]
        return subprocess.run(
            command, cwd=self.machine, env=variables, capture_output=True, text=True, timeout=300
        )

    def deploy(self, *arguments, code=0):
        done = self.call("deploy", "--json", *arguments)
        assert done.returncode == code, done.stderr + done.stdout.replace("\\n", "\n")
        return json.loads(done.stdout)

    def exit_value(self):
        return json.loads((self.session / "exit-value").read_text())

    def table(self, name):
        return table_in(self.estate, name)


@pytest.fixture
def fabric(lakewarden, wheel, tmp_path):
    with ExitStack() as servers:
        yield Fabric(tmp_path, servers, lakewarden.binary, wheel)
    for copy in tmp_path.rglob("*.whl"):
        copy.unlink()


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """It has no package at all, not even pip."""
    environment = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    return environment / "bin/python"


def is_compacted(table):
    assert ids_in(table) == list(range(30))
    return len(log.files_live(table)) == 1


def test_the_notebook_looks_after_its_targets(fabric, bare_python):
    names = [
        "Sales/Lake/orders",
        'O\'Neil "é" {x}/Lake/notes',
        "Sales/Lake/tmp_a",
        "Staff/Lake/pay",
    ]
    orders, notes, excluded, pay = (fragmented(fabric.table(name)) for name in names)
    (fabric.home / "Tables/dbo").mkdir()
    policy = "exclude = ['tmp_*']\nhistory = 'runs'\nstate = 's.json'\n[access]\nsign-in = 'cli'\n"
    (fabric.machine / "lakewarden.toml").write_text(policy)
    fabric.start(bare_python, "--token-uses=25")
    sign_in = "--sign-in=service-principal"

    targets = ["fabric:Sales", "fabric:" + names[1].split("/")[0]]
    fabric.deploy(*targets, HOME, sign_in, "--cores=4", "--run", '--set=dry_run="True"')
    assert fabric.exit_value()["maintain"] == {"planned": 2}
    files = fabric.home / "Files/lakewarden"
    assert [*files.iterdir(), *(fabric.home / "Tables/dbo").iterdir()] == [files / "lakewarden"]
    assert not (files / "lakewarden/reports").exists()
    assert not is_compacted(orders)

    fabric.deploy(HOME, sign_in, "--run-only")
    assert [is_compacted(it) for it in (orders, notes, excluded, pay)] == [True, True, False, False]
    assert fabric.exit_value()["maintain"] == {"maintained": 2}
    assert json.loads((files / "state.json").read_text())["tables"]
    catalog = json.loads((files / "lakewarden/reports/catalog.json").read_text())
    assert sorted(table["name"] for table in catalog["tables"]) == sorted(names[:2])
    assert "<html" in (files / "lakewarden/reports/index.html").read_text()
    history = "--history=fabric:Admin/Home/dbo/lakewarden_history"
    runs = json.loads(fabric.call("runs", "--json", history, sign_in).stdout)["runs"]
    assert sorted(run["command"] for run in runs) == ["audit", "maintain"]

    log.commit_path(orders, log.commit_versions(orders)[-1] + 1).write_text("{")
    parameters = ['--set=targets=["fabric:Sales", "fabric:Staff"]', "--set=steps=catalog, maintain"]
    run = fabric.deploy(HOME, sign_in, "--run-only", *parameters, code=1)["run"]
    assert re.search(r"maintain failed:.*Sales/Lake/orders", run["failure"], re.S)
    assert is_compacted(pay)
    assert "Staff/Lake/pay" in (files / "lakewarden/reports/catalog.json").read_text()


def test_the_spark_job_looks_after_the_linked_lakehouses(fabric):
    names = ["Admin/Home/own", "Sales/Gold/orders", "Sales/Logs/clicks"]
    estate_of(fabric.estate, *names)
    linked = "abfss://Sales@onelake.dfs.fabric.microsoft.com/Gold.Lakehouse"
    fabric.start(sys.executable, pause=2, spark={"spark.pbi.lakehouse.Gold": linked})

    fabric.deploy(HOME, "--as=spark-job", "--scale-out", "--run", "--set=only=optimize")
    assert [is_compacted(fabric.table(name)) for name in names] == [True, True, False]
    printed = (fabric.session / "output").read_text()
    assert re.findall(r"^maintained +(\S+)", printed, re.M) == names[:2]
    assert log.commit_versions(fabric.table("Admin/Home/lakewarden_history"))
    catalog = fabric.home / "Files/lakewarden/lakewarden/reports/catalog.json"
    assert [table["name"] for table in json.loads(catalog.read_text())["tables"]] == names[:2]


def test_a_pyspark_graph_runs_where_full_pyspark_is_installed(fabric):
    sales = Workspace(None, fabric.estate)
    fragmented(sales.lakehouse / "Tables/orders", days=3)
    sales.add(
        "Base",
        """
        from importlib import metadata
        from pyspark.sql import functions as F
        import rates

        priced = spark.table("orders").where(F.col("day") >= since)
        priced.withColumn("amount", F.col("id") * rates.RATE).createOrReplaceTempView("priced")
        notebookutils.notebook.exit(metadata.version("pyspark"))
        """,
        parameters="since = 0",
    )
    sales.add(
        "Totals",
        """
        from pyspark.sql import functions as F

        totals = spark.table("priced").groupBy("day").agg(F.sum("amount").alias("amount"))
        totals.withColumn("note", F.lit(note + unset)).write.mode("overwrite").saveAsTable("totals")
        """,
        parameters="note = ''\nunset = '!'",
    )
    graph = {"activities": [activity("Base"), activity("Totals", "Base")]}
    (fabric.machine / "dag.json").write_text(json.dumps(graph), encoding="utf-8-sig")
    with zipfile.ZipFile(fabric.machine / "rates-1-py3-none-any.whl", "w") as library:
        library.writestr("rates.py", "RATE = 2")
    fabric.start(sys.executable)

    arguments = ["--arg=since=0", f"--arg=note={AWKWARD}", "--arg=unset", "--arg=sys=1"]
    place = [HOME, "--graph=dag.json", "--workspace=fabric:Sales", "--library=."]
    fabric.deploy(*place, *arguments, "--run", "--set=since=1")
    totals = DeltaTable(sales.lakehouse / "Tables/totals").to_pyarrow_dataset().sort_by("day")
    assert totals.to_table().to_pylist() == [
        {"day": day, "amount": 2 * sum(range(day, 90, 3)), "note": AWKWARD + "!"} for day in (1, 2)
    ]
    assert fabric.exit_value()["Base"].startswith("4.")
    history = "--history=fabric:Admin/Home/lakewarden_history"
    (run,) = json.loads(fabric.call("runs", "--json", history).stdout)["runs"]
    assert (run["name"], run["status"]) == ("lakewarden-graph", "succeeded")


def test_a_graph_without_the_client_is_told_how_to_get_it(fabric, bare_python):
    Workspace(None, fabric.estate).add("Load", "spark.range(1).count()")
    fabric.start(bare_python)
    run = fabric.deploy(HOME, "--graph=Load", "--workspace=fabric:Sales", "--run", code=1)["run"]
    assert "lakewarden deploy --library" in run["failure"]


def test_a_bundle_from_a_pip_installation_runs_once_uploaded(fabric, bare_python, tmp_path):
    environment = tmp_path / "installed"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment, "install", "--no-index", "-q"]
    subprocess.run([*pip, fabric.wheel], check=True)
    original, fabric.wheel, fabric.program = fabric.wheel, None, environment / "bin/lakewarden"
    orders = fragmented(fabric.table("Sales/Lake/orders"))
    fabric.start(bare_python)

    fabric.deploy("fabric:Sales", "--bundle=out", "--steps=maintain")
    bundle = fabric.machine / "out"
    with zipfile.ZipFile(original) as built, zipfile.ZipFile(bundle / original.name) as packed:
        sums = [{it.filename: it.CRC for it in one.filelist} for one in (built, packed)]
    assert [name for name in sums[0] | sums[1] if sums[0].get(name) != sums[1].get(name)] in (
        [],
        [next(name for name in sums[0] if name.endswith("/RECORD"))],
    )
    compile((bundle / "main.py").read_text(), "main.py", "exec")

    # What somebody does in the portal.
    uploaded = shutil.copytree(bundle, fabric.home / "Files/lakewarden/lakewarden")
    item = fabric.estate / "Admin/lakewarden.Notebook"
    item.mkdir()
    notebook = json.loads((bundle / "lakewarden.ipynb").read_text())

    def run():
        (item / "notebook-content.ipynb").write_text(json.dumps(notebook))
        variables = {"PATH": os.defpath, **fabric.tenant.variables}
        command = [fabric.folder / "runner", item, "{}"]
        return subprocess.run(command, env=variables, capture_output=True, text=True).stderr

    assert "make it the default" in run()
    workspace, lakehouse = fabric.tenant.ids("Admin", "Home")
    attached = {"default_lakehouse": lakehouse, "default_lakehouse_workspace_id": workspace}
    notebook["metadata"]["dependencies"] = {"lakehouse": attached}
    assert run() == ""
    assert is_compacted(orders)
    assert fabric.exit_value() == {"maintain": {"maintained": 1}}
    (uploaded / original.name).write_bytes(b"another")
    assert "is not the wheel that was deployed" in run()
    shutil.rmtree(environment)


@pytest.mark.parametrize(
    ("parameters", "arguments", "cause"),
    [
        ({"dry_run": "maybe"}, [], "dry_run must be true or false"),
        ({"steps": "vacuum"}, [], "steps must be some of"),
        ({"steps": ""}, [], "steps must be some of"),
        ({"targets": "[]"}, [], "targets is an empty list"),
        ({"targets": '["fabric:A",'}, [], "targets must be one text, or a list"),
        ({}, ["dryrun=true"], "argument 1 must be NAME=VALUE"),
        ({}, ["steps=audit", "--dry-run"], "argument 2 must be NAME=VALUE"),
    ],
)
def test_a_wrong_parameter_stops_the_run(
    api, enter_fabric, tmp_path, monkeypatch, parameters, arguments, cause
):
    from lakewarden.deployed import Home

    estate = estate_of(tmp_path / "estate", "Sales/Lake/orders")
    enter_fabric(estate)
    before = fingerprint(estate)
    monkeypatch.setattr(sys, "argv", ["main.py", *arguments])
    home = Home("abfss://Sales@onelake.dfs.fabric.microsoft.com/Lake.Lakehouse/Files/lakewarden/x")
    usual = {"steps": "maintain", "targets": "", "dry_run": False}
    with pytest.raises(api.UsageError, match=cause):
        home.look_after(usual | parameters, as_job=bool(arguments))
    assert fingerprint(estate) == before


def test_a_parameter_that_a_pipeline_misspells_stops_the_run(api):
    from lakewarden.deployed import Home

    parameters = {"dry_run": False, "targets": ""}
    Home.check_spelling(parameters, {**parameters, "region": "EU", "target": object()})
    with pytest.raises(api.UsageError, match="did you mean dry_run"):
        Home.check_spelling(parameters, {**parameters, "DryRun": True})


def test_the_guides_commands_work(fabric, bare_python):
    """With a wheel that holds nothing, and runs that do nothing."""
    guide = "".join(examples("docs/deploy.md", "sh")).replace("\\\n", "")
    fabric.wheel = fabric.machine / fabric.wheel.name
    with zipfile.ZipFile(fabric.wheel, "w") as wheel:
        wheel.writestr("lakewarden/deployed.py", "")
    (fabric.machine / "client").mkdir()
    shutil.copy(fabric.wheel, fabric.machine / "client/client-1-py3-none-any.whl")
    (fabric.machine / "dag.json").write_text('["Load"]')
    Workspace(None, fabric.estate).add("Load", "pass")
    fabric.start("true", pause=0)
    commands = re.findall(r"^lakewarden (deploy .*)", guide, re.M)
    assert len(commands) >= 8
    for command in commands:
        done = fabric.call(*shlex.split(command, comments=True))
        assert done.returncode == 0, command + done.stderr
