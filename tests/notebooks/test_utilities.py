"""`notebookutils` beyond running notebooks, and the lakehouse as Python's own files."""

import importlib.util
from textwrap import dedent

import pytest

from tests.support.tenant import serve_tenant

FILES = """
    fs = notebookutils.fs
    assert fs.mkdirs("Files/in") and fs.put("Files/in/a.txt", "één\\n")
    assert fs.append("Files/in/a.txt", "two") and fs.head("Files/in/a.txt") == "één\\ntwo"
    assert fs.cp("Files/in", "Files/copy", True) and fs.mv("Files/copy/a.txt", "Files/copy/b.txt")
    (listed,) = fs.ls("Files/copy")
    assert (listed.name, listed.size, listed.isFile, listed.isDir) == ("b.txt", 9, True, False)
    assert spark.read.text(listed.path).count() == 2
    assert fs.rm("Files/copy", True) and not fs.exists("Files/copy")

    lakehouse = notebookutils.lakehouse.get("Lake")
    assert [it.displayName for it in notebookutils.lakehouse.list()] == ["Lake"]
    context = notebookutils.runtime.context
    assert lakehouse.id == context["defaultLakehouseId"] == spark.conf.get("trident.lakehouse.id")
    assert (context["currentWorkspaceName"], context["currentNotebookName"]) == ("Sales", "Files")
    root = f"abfss://{lakehouse.workspaceId}@onelake.dfs.fabric.microsoft.com/{lakehouse.id}"
    assert fs.exists(f"{root}/Files/in/a.txt")
    assert fs.mount(lakehouse["properties"]["abfsPath"], "/lake")
    assert [it.mountPoint for it in fs.mounts()] == ["/default", "/lake"]
    mounted = fs.getMountPath("/lake")
    assert open(f"{mounted}/Files/in/a.txt").read() == "één\\ntwo"
    assert fs.exists(f"file://{mounted}/Files/in/a.txt") and fs.unmount("/lake")
"""
PYTHON_FILES = """
    import glob, os, pathlib, shutil, sys
    import pandas as pd
    out = "/lakehouse/default/Files/out"
    os.makedirs(f"{out}/deep", exist_ok=True)
    frame = pd.read_csv("/lakehouse/default/Files/given.csv")
    frame.to_csv(f"{out}/a.csv", index=False)
    frame.to_parquet(f"{out}/a.parquet")
    assert pd.read_parquet(f"{out}/a.parquet").equals(frame)
    with open(f"{out}/a.csv", "a") as file:
        file.write("3\\n")
    assert spark.read.csv("Files/out/a.csv", header=True).count() == 3
    shutil.copy(f"{out}/a.csv", f"{out}/deep/b.csv")
    os.rename(f"{out}/deep/b.csv", f"{out}/deep/c.csv")
    os.remove(f"{out}/a.parquet")
    assert sorted(os.listdir(out)) == ["a.csv", "deep"]
    assert glob.glob(f"{out}/*/*.csv") == [f"{out}/deep/c.csv"]
    assert [files for _, _, files in os.walk(out)] == [["a.csv"], ["c.csv"]]
    assert pathlib.Path(out, "deep", "c.csv").read_text() == "n\\n1\\n2\\n3\\n"
    assert os.path.getsize(f"{out}/a.csv") == 8 and not os.path.exists(f"{out}/absent")
    os.makedirs(f"{out}/code/space")
    pathlib.Path(out, "code", "space", "inner.py").write_text("VALUE = 7")
    pathlib.Path(out, "code", "outer.py").write_text("from space.inner import VALUE")
    sys.path.append(f"{out}/code")
    assert __import__("outer").VALUE == 7
    unclosed = open(f"{out}/unclosed.txt", "w")
    unclosed.write("kept")
"""


@pytest.mark.parametrize("is_trial", [False, True])
def test_files_are_the_same_to_spark_to_notebookutils_and_to_python(workspace, is_trial):
    (workspace.lakehouse / "Files" / "given.csv").write_text("n\n1\n2\n")
    workspace.add("Files", FILES, PYTHON_FILES)
    trial = workspace.root / "trial"
    workspace.run("Files", *(["--write-to", trial] if is_trial else [])).exit_value("Files")
    (unclosed,) = (trial if is_trial else workspace.lakehouse).rglob("unclosed.txt")
    assert unclosed.read_text() == "kept"
    if is_trial:
        assert [it.name for it in (workspace.lakehouse / "Files").iterdir()] == ["given.csv"]


def test_the_same_notebook_runs_on_a_tenant(workspace):
    (workspace.lakehouse / "Files" / "given.csv").write_text("n\n1\n2\n")
    write = """
        spark.range(3).write.format("delta").save(f"{root}/Tables/numbers")
        assert lakehouse.properties["abfsPath"] == root
        assert notebookutils.credentials.getToken("storage")
        notebookutils.notebook.exit(spark.table("Lake.numbers").count())
    """
    workspace.add("Files", FILES, PYTHON_FILES, write)
    with serve_tenant(workspace.root) as tenant:
        options = ["--workspace=fabric:Sales", "--lakehouse=Lake"]
        assert workspace.run("Files", *options, **tenant.variables).exit_value("Files") == "3"
    assert (workspace.lakehouse / "Files" / "out" / "unclosed.txt").read_text() == "kept"


def test_the_ids_of_another_folder_lead_back_to_it(workspace):
    other = workspace.root / "Finance"
    (other / "Ledger.Lakehouse" / "Files").mkdir(parents=True)
    for folder in (workspace.folder, other):
        (folder / "Where.py").write_text(f"notebookutils.notebook.exit('{folder.name}')")
    workspace.add(
        "Main",
        """
        it = notebookutils.lakehouse.get("Ledger", "Finance")
        root = f"abfss://{it.workspaceId}@onelake.dfs.fabric.microsoft.com/{it.id}"
        notebookutils.fs.put(f"{root}/Files/a.txt", notebookutils.notebook.run(
            "Where", workspace=it.workspaceId))
        """,
    )
    workspace.run("Main").exit_value("Main")
    assert (other / "Ledger.Lakehouse" / "Files" / "a.txt").read_text() == "Finance"


def test_other_calls_go_to_the_hosts_own_utilities(workspace):
    host = workspace.root / "host" / "notebookutils"
    host.mkdir(parents=True)
    modules = {
        "__init__": "from notebookutils import credentials, notebook, variableLibrary",
        "notebook": "def run(*_): return 'host'\ndef list(): return ['listed']",
        "variableLibrary": "def getLibrary(name): return name.upper()",
        "vault": "PREFIX = 'hush-'",
        "credentials": """
            def getSecret(vault, name):
                from notebookutils.vault import PREFIX
                return PREFIX + name
        """,
    }
    for name, text in modules.items():
        (host / f"{name}.py").write_text(dedent(text))
    workspace.add("Child", "notebookutils.notebook.exit('ours')")
    workspace.add(
        "Main",
        """
        secret = mssparkutils.credentials.getSecret("vault", "word")
        print(secret)
        notebook, library = notebookutils.notebook, notebookutils.variableLibrary.getLibrary("a")
        notebook.exit([len(secret), library, notebook.list(), notebook.run("Child")])
        """,
    )
    outcome = workspace.run("Main", PYTHONPATH=host.parent)
    assert outcome.exit_value("Main") == "[9, 'A', ['listed'], 'ours']"
    assert "[Main] [redacted]\n" in outcome.stderr
    assert importlib.util.find_spec("notebookutils") is None

    # The package that Microsoft publishes for editors would answer with nothing.
    stub = host.parent / "dummy_notebookutils-1.0.dist-info"
    stub.mkdir()
    (stub / "METADATA").write_text("Name: dummy-notebookutils\nVersion: 1.0\n")
    assert "outside Fabric" in workspace.run("Main", PYTHONPATH=host.parent).failure("Main")


POLARS = """
    import polars
    files = "/lakehouse/default/Files"
    polars.DataFrame({"n": [1, 2]}).write_csv(f"{files}/it's.csv")
    polars.read_csv(f"{files}/it's.csv").write_parquet(file=f"{files}/a.parquet")
    assert spark.read.parquet("Files/a.parquet").count() == 2
"""
ON_DISK_ONLY = """
    import duckdb, deltalake, pandas
    from deltalake import write_deltalake
    local = pandas.DataFrame({"n": [2]})
    found = duckdb.connect().sql(f'''
        SELECT n, '{files}' FROM '{files}/it''s.csv' JOIN local USING (n)
        JOIN read_parquet(['{files}/a.parquet']) USING (n)
    ''').fetchall()
    assert found == [(2, files)], found
    assert polars.scan_parquet(f"{files}/*.parquet").collect().height == 2
    write_deltalake("/lakehouse/default/Tables/native", local)
    assert deltalake.DeltaTable("/lakehouse/default/Tables/native").version() == 0
    notebookutils.notebook.exit(spark.table("native").count())
"""


def test_libraries_that_open_files_natively_see_the_lakehouse(workspace):
    workspace.add("Native", POLARS, ON_DISK_ONLY)
    trial = workspace.run("Native", "--write-to", workspace.root / "trial")
    assert "cell 2, line 4: OSError: [Errno 95] this call needs a" in trial.failure("Native")
    assert not list((workspace.lakehouse / "Files").iterdir())
    assert workspace.run("Native").exit_value("Native") == "1"
