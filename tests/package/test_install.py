"""Each way of installing, in a new environment outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

API = """
import lakewarden
assert lakewarden.maintain("demo", config="demo/lakewarden.toml").ok
assert lakewarden.sql("SELECT 6 * 7 answer").rows == [{"answer": 42}]
print(lakewarden.__file__)
"""


def run(folder, *command):
    variables = {"HOME": folder, "TMPDIR": folder, "PATH": os.defpath}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


@pytest.fixture
def prefix(request, tmp_path):
    if request.param == "wheel":
        environment = tmp_path / "environment"
        run(tmp_path, sys.executable, "-m", "venv", "--without-pip", environment)
        pip = [sys.executable, "-m", "pip", "--python", environment, "install", "--no-index"]
        run(tmp_path, *pip, request.getfixturevalue("wheel"))
        return environment
    if "INSTALLED_IN" not in os.environ:
        pytest.skip("scripts/check-install builds and tests this")
    return Path(os.environ["INSTALLED_IN"]) / request.param


@pytest.mark.parametrize("prefix", ["wheel", "git", "cargo"], indirect=True)
def test_the_demo_and_the_api_run(prefix, tmp_path):
    tables = json.loads(run(tmp_path, prefix / "bin/lakewarden", "demo", "demo", "--json"))[
        "tables"
    ]
    assert "maintained" in {table["status"] for table in tables}
    if prefix.name != "cargo":
        assert run(tmp_path, prefix / "bin/python", "-c", API).startswith(str(prefix))


def test_the_wheel_is_abi3_manylinux_typed_and_needs_nothing(wheel, site):
    assert "-cp310-abi3-manylinux_" in wheel.name
    assert (site / "lakewarden" / "py.typed").exists()
    metadata = next(site.glob("*.dist-info/METADATA")).read_text().splitlines()
    needed = [line for line in metadata if line.startswith("Requires-Dist")]
    # With a least version, or by the client's own name, pip would replace Fabric's PySpark.
    extra = [line.split()[1] for line in needed if "pyspark" in line.split()[1]]
    assert extra == ["pyspark[connect]<4.2"]
    assert all("extra ==" in line for line in needed)


def test_bash_completes_commands_and_options(lakewarden, tmp_path):
    script = f"""
        source <('{lakewarden.binary}' completions bash)
        complete_line() {{
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _lakewarden lakewarden "${{@: -1}}" "${{@: -2:1}}"
            echo "${{COMPREPLY[@]}}"
        }}
        complete_line lakewarden mai
        complete_line lakewarden maintain --dry
    """
    assert run(tmp_path, "bash", "-c", script).split() == ["maintain", "--dry-run"]
