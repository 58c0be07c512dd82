"""The Spark driver of test_scale_out.py. Each line of input is a run: variables and arguments."""

import json
import os
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from tests.support.spark import spark_session

scratch, settings, *path = sys.argv[1:]
# As deployed code does, and so without telling the executors.
sys.path[:0] = path
from lakewarden import job  # noqa: E402

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
with spark_session(Path(scratch), json.loads(settings)) as spark:
    for line in sys.stdin:
        variables, arguments = json.loads(line)
        os.environ.update(variables)
        with redirect_stdout(StringIO()) as printed:
            try:
                code = job.main(["--scale-out", "--json", *arguments], spark=spark)
            except KeyboardInterrupt:
                code = 0
        print(json.dumps([code, printed.getvalue()]), file=replies, flush=True)
