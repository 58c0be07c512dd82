import ast
import json
import multiprocessing
import re
import subprocess
import sys
import time
from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.notebooks.workspace import Workspace, activity
from tests.package.estates import AT_ONCE, estate_of, fragmented, ids_in, statuses, table_in
from tests.package.interrupts import interrupt_when
from tests.support.files import fingerprint, link_tree
from tests.support.manual import examples

NAMES = ["Sales/Lake/orders", "Sales/Lake/returns", "Sales/Other/stock", "Staff/Lake/people"]


@pytest.fixture
def estate(tmp_path):
    return estate_of(tmp_path / "estate", *NAMES)


def test_maintain_gives_what_the_command_prints(api, lakewarden, estate, tmp_path):
    link_tree(estate, tmp_path / "copy")
    printed = lakewarden.maintain(tmp_path / "copy", "--retain=0", "--allow-short-retention")
    result = api.maintain(estate, **AT_ONCE)

    def lasting(table):
        steps = [(action["action"], action["files"]) for action in table["actions"]]
        return table["name"], table["status"], table["before"], table["after"], steps

    assert [*map(lasting, result)] == [*map(lasting, printed.tables)]
    assert statuses(result) == dict.fromkeys(NAMES, "maintained")
    assert "4 maintained in" in str(result)
    assert ids_in(table_in(estate, NAMES[0])) == list(range(30))
    assert result.to_arrow()["after"][0]["files"].as_py() == 1
    assert result.to_pandas()["name"].tolist() == NAMES
    (run,) = api.runs()
    assert (run["command"], run["status"]) == ("maintain", "succeeded")
    assert len(api.runs("last", vacuumed=True).rows) == 12
    assert api.runs(table="orders").rows[0]["files_after"] == 1


def test_options_of_every_type_reach_the_command(api, estate):
    before = fingerprint(estate)
    plan = api.maintain(
        [estate / "Sales", str(estate / "Staff")],
        dry_run=True,
        only=["optimize", "vacuum"],
        exclude=["**/returns", "**/stock"],
        retain=timedelta(days=8),
        target_size=1 << 20,
        purge=False,
        deadline=None,
    )
    assert statuses(plan) == dict.fromkeys([NAMES[0], NAMES[3]], "planned")
    settings = {it["name"]: it["value"] for it in plan.rows[0]["settings"]}
    assert (settings["only"], settings["purge"]) == ("optimize,vacuum", "false")
    assert fingerprint(estate) == before


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("maintain", "Maintain"),
        ("run", "Run"),
        ("runs", "Runs"),
        ("audit", "Audit"),
        ("catalog", "Catalog"),
    ],
)
def test_the_typed_options_are_the_flags(api, capsys, command, options):
    from lakewarden import _options

    assert api.command([command, "--help"]) == 0
    flags = set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", capsys.readouterr().out, re.M))
    typed = {name.replace("_", "-") for name in getattr(_options, options).__annotations__}
    assert typed == flags - {"help", "json", "yes", "arg"}


def test_a_result_without_rows_is_true_and_has_its_columns(api, estate):
    api.maintain(estate)
    result = api.audit(estate, retain="100d")
    assert (len(result), bool(result)) == (0, True)
    assert result.to_pandas()[["subject", "message"]].empty


def test_a_wrong_call_is_a_usage_error_and_changes_nothing(api, estate):
    before = fingerprint(estate)
    for targets, options, cause in [
        ([estate], {"retian": "7d"}, "'retain'"),
        ([estate], {"dryrun": True}, "'dry_run'"),
        ([estate], {"retain": 7}, "unit"),
        ([estate], {"retain": "1h"}, "allow-short-retention"),
        ([estate], {"dry_run": "no"}, "True or False"),
        ([estate], {"include": []}, "empty"),
        ([estate], {"scale_out": True}, "needs spark"),
        ([[]], {}, "empty"),
        ([None], {}, "NoneType"),
        ([], {}, "name a target"),
    ]:
        with pytest.raises(api.UsageError, match=cause):
            api.maintain(*targets, **options)
    assert fingerprint(estate) == before


def test_a_failed_table_raises_with_the_whole_result(api, estate):
    next(table_in(estate, NAMES[1]).glob("*.parquet")).unlink()
    with pytest.raises(api.Failed, match="returns") as failure:
        api.maintain(estate)
    assert sorted(statuses(failure.value.result).values()) == ["failed", *["maintained"] * 3]
    assert not api.maintain(estate, check=False).ok
    assert any(row["subject"] == NAMES[1] for row in api.audit(estate, check=False))
    with pytest.raises(api.Failed):
        api.maintain("--dry-run")


def test_catalog_and_listings(api, estate, tmp_path):
    assert api.catalog(estate, out=tmp_path / "pages").data["tables"] == 4
    assert "orders" in (tmp_path / "pages" / "index.html").read_text()
    lakehouses = [row["name"] for row in api.lakehouses(estate)]
    assert lakehouses == ["Sales/Lake", "Sales/Other", "Staff/Lake"]
    (table,) = api.tables(estate, include="**/stock")
    assert (table["lakehouse"], table["location"]) == ("Other", str(table_in(estate, NAMES[2])))


def test_names_stay_text_in_the_html_view(api, tmp_path):
    fragmented(tmp_path / "lake" / "<img src=x onerror=alert(1)>")
    rows = api.sql("SELECT '<b>' AS `<i>` FROM range(150)")
    for view in api.maintain(tmp_path / "lake")._repr_html_(), rows._repr_html_():
        assert "&lt;i" in view
        assert not re.search("<(img|b|i)[ >]", view)
    assert "The first 100 of 150 rows" in rows._repr_html_()


def test_sql_keeps_types_in_arguments_and_results(api, estate):
    rows = api.sql(
        """-- A comment looks like a flag.
        CREATE TEMP VIEW big AS SELECT * FROM orders WHERE id >= :least;
        SELECT count(*) n, :tiny tiny, :code code, :nothing IS NULL absent, DATE'2024-02-29' day,
          1.50 price, array('a') list FROM big""",
        args={"least": 20, "tiny": 1e-7, "code": "007", "nothing": None},
        lakehouse=estate / "Sales" / "Lake.Lakehouse",
    )
    expected = [10, 1e-7, "007", True, date(2024, 2, 29), Decimal("1.50"), ["a"]]
    assert [column[0].as_py() for column in rows.to_arrow().columns] == expected
    assert rows.rows[0]["day"] == "2024-02-29"
    assert list(api.sql("SELECT 1 a WHERE false").to_pandas().columns) == ["a"]
    with pytest.raises(api.Error, match="nowhere"):
        api.sql("SELECT nowhere")


def test_a_large_result_keeps_its_rows_in_order(api):
    rows = api.sql("SELECT id, repeat('x', 200) text FROM range(50000) ORDER BY id").to_arrow()
    assert rows["id"].to_pylist() == list(range(50000))


def test_nested_columns_outlive_their_result(api):
    query = """SELECT named_struct('ids', sequence(id, id + id % 3), 'by', map(string(id), id)) s
        FROM range(20000) ORDER BY id LIMIT 9000 OFFSET 8001"""
    rows = api.sql(query).to_arrow()
    api.sql(query.replace("20000", "30000")).to_arrow()
    assert rows["s"].to_pylist() == [
        {"ids": list(range(n, n + n % 3 + 1)), "by": [(str(n), n)]} for n in range(8001, 17001)
    ]


def test_python_cells_run_where_full_pyspark_is_installed(api, tmp_path):
    workspace = Workspace(None, tmp_path)
    workspace.add("Base", "spark.range(n).createOrReplaceTempView('v')", parameters="n = 1")
    workspace.add("Count", "notebookutils.notebook.exit(spark.table('v').count())")
    workspace.add("Bad", "1 / 0")
    dag = {"activities": [activity("Base"), activity("Count", "Base"), activity("Bad")]}
    with pytest.raises(api.Failed, match="ZeroDivisionError") as failure:
        api.run_multiple(dag, args={"n": 7}, workspace=workspace.folder)
    assert failure.value.result["Count"]["exitVal"] == "7"
    assert failure.value.result.to_pandas()["name"].tolist() == ["Base", "Count", "Bad"]
    with pytest.raises(api.UsageError, match="cycle"):
        api.run_multiple({"activities": [activity("Base", "Base")]})


def test_inside_fabric_nothing_is_set_up_and_tokens_are_renewed(api, enter_fabric, estate):
    issued = estate.parent / "issued"
    enter_fabric(estate, "--token-uses", "15", issued=str(issued))
    assert [row["name"] for row in api.lakehouses()] == ["Sales/Lake", "Sales/Other"]
    issued.write_text("")
    assert statuses(api.maintain(max_requests=1)) == dict.fromkeys(NAMES[:2], "maintained")
    assert len(issued.read_text().split()) > 2
    assert api.sql("SELECT count(*) n FROM orders").rows == [{"n": 30}]


def test_inside_fabric_a_graph_has_the_callers_lakehouse(api, enter_fabric, tmp_path):
    workspace = Workspace(None, tmp_path / "estate")
    estate_of(workspace.root, *NAMES[:3])
    save = "# MAGIC %%sql\n# MAGIC CREATE TABLE copy AS SELECT * FROM orders"
    workspace.add("Save", save, lakehouse="Other")
    enter_fabric(workspace.root)
    assert "useRootDefaultLakehouse" in api.run_multiple(["Save"], check=False)["Save"]["exception"]
    api.run_multiple({"activities": [activity("Save", args={"useRootDefaultLakehouse": True})]})
    assert ids_in(table_in(workspace.root, "Sales/Lake/copy")) == list(range(30))


def test_ctrl_c_stops_maintenance_in_good_order(api, enter_fabric, estate):
    log = estate.parent / "requests"
    enter_fabric(estate, "--latency", "50ms", "--log", log)
    interrupt_when(lambda: "PUT" in log.read_text())
    with pytest.raises(KeyboardInterrupt):
        api.maintain("fabric:*", max_requests=1)
    assert api.runs().rows[0]["status"] == "interrupted"
    assert "maintained" in statuses(api.maintain("fabric:*")).values()
    assert all(ids_in(table_in(estate, name)) == list(range(30)) for name in NAMES)


def test_ctrl_c_stops_a_catalog_before_it_writes(api, enter_fabric, estate):
    log = estate.parent / "requests"
    enter_fabric(estate, "--latency", "50ms", "--log", log)
    interrupt_when(lambda: "shortcuts" in log.read_text())
    with pytest.raises(KeyboardInterrupt):
        api.catalog("fabric:*", out="pages")
    assert list((estate.parent / "pages").iterdir()) == []
    assert ".json" not in log.read_text()


def test_ctrl_c_stops_a_query(api):
    later = time.monotonic() + 0.5
    interrupt_when(lambda: time.monotonic() > later)
    with pytest.raises(KeyboardInterrupt):
        api.sql("SELECT sum(id % 7) FROM range(1000000000000000)")
    assert api.sql("SELECT 1 one").rows == [{"one": 1}]


def test_a_forked_process_is_refused_and_does_not_hang(api, estate):
    api.tables(estate)

    def child():
        with pytest.raises(api.Error, match="forked"):
            api.tables(estate)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_the_import_loads_nothing_large(site):
    code = "import sys, lakewarden; print(list(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], env={"PYTHONPATH": site})
    assert not {"lakewarden._native", "pandas", "pyarrow", "pyspark"} & set(
        ast.literal_eval(printed.decode())
    )


def test_the_guides_examples_run(api, enter_fabric, estate, capsys):
    enter_fabric(estate)
    names = {}
    for example in examples("docs/api.md", "python"):
        exec(example, names)
    assert "Sales/Other/stock" in capsys.readouterr().out
    assert json.loads((estate.parent / "report" / "catalog.json").read_text())["tables"]
