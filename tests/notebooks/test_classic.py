"""Calls for which the Spark Connect client alone would fail, or give another answer."""

import json
from pathlib import Path

import pytest

_, *LINES = Path(__file__).with_name("classic.txt").read_text().splitlines()
ANSWERS = dict(zip(LINES[::2], map(str.strip, LINES[1::2]), strict=True))

NOTEBOOK = """
    import json, numpy as np, pandas as pd
    from datetime import datetime
    from decimal import Decimal
    from math import nan
    from pyspark.sql import *
    from pyspark.sql import functions as F
    from pyspark.sql.types import *

    df = spark.createDataFrame(
        [(1, 1, "a", 1.5, Decimal("1.5")), (1, 2, "b", 2.5, None), (2, None, None, None, None)],
        "k int, n int, s string, x double, m decimal(2,1)",
    )
    table = lambda **columns: pd.DataFrame(columns)
    show = lambda frame: (frame.dtypes, sorted(repr(tuple(row)) for row in frame.collect()))
    create = lambda *arguments: show(spark.createDataFrame(*arguments))

    def answer(call):
        try:
            return repr(eval(call))
        except Exception:
            return "fails"

    notebookutils.notebook.exit(json.dumps({call: answer(call) for call in calls.splitlines()}))
"""


@pytest.fixture(scope="module")
def answers(shared_workspace):
    shared_workspace.add("Classic", NOTEBOOK)
    outcome = shared_workspace.run("Classic", "--arg", "calls=" + "\n".join(ANSWERS))
    return json.loads(outcome.exit_value("Classic"))


@pytest.mark.parametrize("call", ANSWERS)
def test_a_call_gives_the_classic_answer(answers, call):
    assert answers[call] == ANSWERS[call]
