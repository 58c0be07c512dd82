"""A reader follows each page of the manual, example by example, beside a fake tenant."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from markdown_it import MarkdownIt

from tests.support import ROOT
from tests.support.manual import PAGES, blocks, commands
from tests.support.tenant import serve_tenant

# These need a cluster, a wheel or Azurite, or have answers that another module checks.
RUN_ELSEWHERE = {
    ("docs/api.md", "```python"): "package/test_api.py",
    ("docs/deploy.md", "```sh"): "package/test_deploy.py",
    ("docs/files.md", "```python"): "test_files.py",
    ("docs/notebooks.md", "--engine"): "test_cluster.py",
    ("docs/spark.md", "job.main"): "package/test_job.py",
    ("docs/spark.md", "run_multiple"): "package/test_run_multiple.py",
    ("docs/tables.md", "```python"): "test_changes.py",
    ("docs/targets.md", "```sh"): "test_azurite.py",
}
# A test cannot build, install or test the project again: `scripts/check` itself does those.
FOR_THE_PROJECT = re.compile(
    r"(python3 -m )?pipx? (install|wheel) |cargo (build|install|test)|scripts/|\.tools/venv/"
)
# These are shown because they find faults.
FAILING = re.compile(r"lakewarden audit .*(--fail-on warning|--config sample)")
# These go on until they are stopped, once they have printed their address.
SERVERS = re.compile(r"lakewarden serve |.*--bin fake-fabric ")

# `cargo run` gives the programs that are already built.
CARGO = """#!/bin/bash
program=lakewarden
while [ "$1" != -- ]; do [ "$1" = --bin ] && program=$2; shift; done
exec "$program" "${@:2}"
"""
NOTEBOOKS = {
    "BaseView.sql": "CREATE TEMP VIEW base AS SELECT * FROM range(3)",
    "Report.sql": "SELECT :year AS year, count(*) FROM base",
    "NextDay.py": "notebookutils.notebook.exit(source)",
}
# What a page's Python and SQL take for granted.
BEFORE = {
    "docs/notebookutils.md": "dag = ['BaseView']",
    "docs/serve.md": "spark.sql('CREATE OR REPLACE TEMP VIEW v AS SELECT 1 AS n')",
    "docs/sql.md": """CREATE SCHEMA IF NOT EXISTS silver;
        CREATE OR REPLACE TABLE silver.sales AS SELECT 1 AS key, DATE '2026-05-01' AS day;
        CREATE TEMP VIEW dim_store AS SELECT 1 AS key;""",
}
SQL_ARGUMENTS = "--arg dimension=store --arg first_day=2026-01-01 --arg rows=5"


def write_table(folder):
    for first in 0, 100:
        ids = range(first, first + 100)
        columns = dict.fromkeys(["id", "customer", "customer_id", "day"], ids)
        rows = pa.table(columns | {"year": [2025] * 100, "region": ["EU"] * 100})
        write_deltalake(folder, rows, mode="append", partition_by=["year", "region"])


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    """The tables and notebooks that the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    write_table(folder / "estate/sales")
    for table in (
        "Sales/Gold.Lakehouse/Tables/orders",
        "Sales/Gold.Lakehouse/Tables/sales",
        "Sales/Bronze.Lakehouse/Tables/legacy_orders",
        "Sandbox/Gold.Lakehouse/Tables/trials",
    ):
        shutil.copytree(folder / "estate/sales", folder / "tenant" / table)
    for lakehouse in "Admin/Lakewarden.Lakehouse", "Sandbox/Gold.Lakehouse":
        for part in "Files", "Tables":
            (folder / "tenant" / lakehouse / part).mkdir(parents=True, exist_ok=True)
    for name, text in NOTEBOOKS.items():
        (folder / name).write_text(text)
    (folder / "tenant/Sales/BaseView.Notebook").mkdir()
    (folder / "tenant/Sales/BaseView.Notebook/notebook-content.sql").write_text(
        "-- Fabric notebook source\n\n-- CELL ********************\n\nSELECT 1\n"
    )
    (folder / "dag.json").write_text('["BaseView"]')
    (folder / "secrets.sh").touch()
    for name in "Sales", "ESTATE_DIR":
        shutil.copytree(folder / "tenant/Sales", folder / name)
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


class Reader:
    def __init__(self, page, home, variables, servers):
        self.page, self.folder, self.variables, self.servers = page, home, variables, servers
        self.address = None

    def start(self, command, **streams):
        return subprocess.Popen(
            ["bash", "-c", command],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            **streams,
        )

    def type(self, command):
        if FOR_THE_PROJECT.match(command):
            for script in re.findall(r"^scripts/\S+", command):
                assert os.access(ROOT / script, os.X_OK)
        elif SERVERS.match(command):
            self.serve(command)
        elif moved := re.fullmatch(r"cd (\S+)", command):
            self.folder = (self.folder / moved[1]).resolve(strict=True)
        else:
            with self.start(command, stderr=subprocess.STDOUT) as process:
                printed, _ = process.communicate(timeout=300)
            assert process.returncode == bool(FAILING.match(command)), f"{command}\n{printed}"

    def serve(self, command):
        any_port = " --listen 127.0.0.1:0" if command.startswith("lakewarden") else ""
        server = self.servers.enter_context(self.start(f"exec {command}{any_port}"))
        self.servers.callback(server.kill)
        self.address = server.stdout.readline().strip()
        assert re.search(r"://(localhost|127\.0\.0\.1):\d+", self.address), command

    def save(self, name, text):
        (self.folder / name).write_text(text)

    def follow_sh(self, script):
        for command in commands(script):
            self.type(command)

    def follow_console(self, script):
        before = self.folder
        self.follow_sh("\n".join(re.findall(r"^\$ (.*)", script, re.MULTILINE)))
        self.folder = before

    def follow_toml(self, text):
        self.save("lakewarden.toml", text)
        self.type("lakewarden maintain --dry-run" + ("" if "targets =" in text else " estate"))

    def follow_json(self, graph):
        self.save("dag.json", graph)
        self.type("lakewarden run dag.json")

    def follow_sql(self, script):
        self.save("Example.sql", f"{BEFORE.get(self.page, '')}\n{script}")
        self.type(f"lakewarden run Example.sql --lakehouse Sales/Gold.Lakehouse {SQL_ARGUMENTS}")

    def follow_python(self, code):
        if "builder.remote" in code:
            self.save("Example.py", re.sub(r"sc://[^\"]+", self.address, code))
            self.type("python3 Example.py")
        else:
            self.save("Example.py", f"{BEFORE.get(self.page, '')}\n{code}")
            self.type("lakewarden run Example.py")

    def follow_crontab(self, line):
        self.type(re.sub(r"cd /\S+", "cd .", line.split(maxsplit=5)[-1]))
        assert "Sales/Gold/orders" in (self.folder / "maintain.log").read_text()

    def follow_yaml(self, workflow):
        self.follow_sh("\n".join(re.findall(r"- run: (.*)", workflow)))

    def prepare(self):
        """Does what the page's prose says has gone before."""
        if self.page.startswith("examples/"):
            self.type(f"cd {Path(self.page).parent}")
        if self.page == "docs/history.md":
            self.type("lakewarden maintain tenant")
        if self.page == "docs/report.md":
            self.save("lakewarden.toml", 'targets = ["estate"]')
            git = "git -c user.name=reader -c user.email=reader@localhost"
            self.type(f"lakewarden catalog --out catalog && {git} init && {git} add catalog")
            self.type(f"{git} commit --message Catalog")


@pytest.fixture
def reader(page, belongings, lakewarden, tmp_path):
    home = shutil.copytree(belongings, tmp_path / "home")
    programs = home / "venv/bin"
    programs.mkdir(parents=True)
    (programs / "lakewarden").symlink_to(lakewarden.binary)
    (programs / "cargo").write_text(CARGO)
    (programs / "cargo").chmod(0o755)
    path = [programs, lakewarden.binary.parent, Path(sys.executable).parent, os.defpath]
    with ExitStack() as servers:
        tenant = servers.enter_context(serve_tenant(home / "tenant"))
        variables = {"HOME": str(home), "PATH": os.pathsep.join(map(str, path))}
        yield Reader(page, home, variables | tenant.variables, servers)


def to_follow(page):
    """The page's examples, but for those that another module runs."""
    marks = [mark for its_page, mark in RUN_ELSEWHERE if its_page == page]
    return [
        (language, text)
        for language, text in blocks(page)
        if not any(mark in f"```{language}\n{text}" for mark in marks)
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if to_follow(page)])
def test_its_examples_work(page, reader):
    reader.prepare()
    for language, text in to_follow(page):
        getattr(reader, f"follow_{language}")(text)


@pytest.mark.parametrize(("page", "module"), [(it[0], name) for it, name in RUN_ELSEWHERE.items()])
def test_another_module_runs_the_rest(page, module):
    assert f'examples("{page}"' in (ROOT / "tests" / module).read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", it).lower().replace(" ", "-") for it in headings]


@pytest.mark.parametrize("page", PAGES)
def test_its_links_lead_somewhere(page):
    source = ROOT / page
    for target in re.findall(r'(?:href|src)="([^":]+)"', MarkdownIt().render(source.read_text())):
        path, _, anchor = target.partition("#")
        linked = source.parent / path if path else source
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target
