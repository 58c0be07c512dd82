"""What the code that `lakewarden deploy` writes calls, once it has loaded this package."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from zipfile import ZipFile

from lakewarden._api import maintainer
from lakewarden._call import Caller
from lakewarden._errors import Error, UsageError
from lakewarden.job import linked_lakehouses

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from lakewarden._native import Outcome

POLICY = "lakewarden.toml"
GRAPH = "dag.json"
HISTORY = "lakewarden_history"
STEPS = ["maintain", "audit", "catalog"]


class Home:
    """A deployment's folder in its lakehouse: `abfss://…/LAKEHOUSE/Files/lakewarden/NAME`."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.shared, _, self.name = url.rpartition("/")
        self.lakehouse = url.rsplit("/", 3)[0]
        self.fs = import_module("notebookutils").fs

    @staticmethod
    def check_spelling(parameters: Mapping[str, Any], variables: Mapping[str, object]) -> None:
        """Whatever a pipeline sets becomes a variable, so `dryrun` would give a real run."""
        for name, value in variables.items():
            is_stray = name not in parameters and not name.startswith("_")
            if is_stray and isinstance(value, str | int | float):
                for meant in get_close_matches(name.lower(), parameters, n=1, cutoff=0.8):
                    raise UsageError(f"there is no parameter {name}: did you mean {meant}?")

    def look_after(
        self,
        parameters: Mapping[str, Any],
        *,
        as_job: bool = False,
        targets: Sequence[str] = (),
        history: str | None = None,
    ) -> str:
        """Maintains, audits and catalogs, and gives the counts as JSON.

        A step that fails stops none of the others, and the run fails at the end.
        """
        given = {**parameters, **(command_line(parameters) if as_job else {})}
        steps, dry_run = chosen_steps(given["steps"]), switch("dry_run", given["dry_run"])
        scale_out = switch("scale_out", given.get("scale_out"))
        targets = several("targets", given["targets"]) or targets
        spark = session() if as_job else None
        # These count only where neither the call nor the policy has a target.
        linked = {"targets": linked_lakehouses(spark)} if spark and not targets else {}
        summary, failures = {}, []
        with TemporaryDirectory() as scratch:
            shared = self.options(Path(scratch), history)
            shared |= {name: several(name, given[name]) or None for name in ("include", "exclude")}
            own = {
                name: text(given[name]) for name in ("only", "retain", "deadline", "max_rewrite")
            }
            options: dict[str, dict[str, object]] = {
                "maintain": {"yes": True, "dry_run": dry_run, "state": f"{self.shared}/state.json"},
                "audit": {"history": "off"} if dry_run else {},
                "catalog": {"out": Path(scratch, "reports") if dry_run else f"{self.url}/reports"},
            }
            options["maintain"] |= own
            for step in steps:
                spread = scale_out and step == "maintain"
                caller = maintainer(spark, spread, lists_every_table=as_job, **linked)
                try:
                    outcome = show(caller.call(step, targets, shared | options[step]))
                except Error as error:
                    print(f"error: {error}", file=sys.stderr, flush=True)
                    failures.append(f"{step} failed: {error}")
                    continue
                summary[step] = counts(step, json.loads(outcome.json()))
                failures += failure(step, outcome)
        return conclude(summary, failures)

    def run_graph(
        self,
        parameters: Mapping[str, Any],
        *,
        as_job: bool = False,
        notebook: str | None = None,
        workspace: str | None = None,
        lakehouse: str | None = None,
        libraries: Sequence[str] = (),
        history: str | None = None,
    ) -> str:
        """Runs the graph on the embedded engine, and gives each activity's exit value as JSON."""
        written = command_line(parameters) if as_job else {}
        dry_run = switch("dry_run", written.pop("dry_run", parameters["dry_run"]))
        unset = {"dry_run", *written}
        typed = {
            name: it for name, it in parameters.items() if it is not None and name not in unset
        }
        with TemporaryDirectory() as folder, self.libraries(libraries, Path(folder)):
            options = self.options(Path(folder), history) | {
                "workspace": workspace or f"fabric:{urlsplit(self.url).username}",
                "lakehouse": lakehouse,
                "dry_run": dry_run,
                "arg": [f"{name}={value}" for name, value in written.items()] or None,
            }
            graph = None if notebook else json.loads(self.fetch(GRAPH, Path(folder)).read_bytes())
            # A job's session only says where in Fabric this is.
            caller = Caller(session() if as_job else None, graph=graph, arguments=typed)
            caller.spark = None
            outcome = show(caller.call("run", [notebook or self.name], options))
        activities = json.loads(outcome.json())["activities"]
        summary = {name: activity["exitVal"] for name, activity in activities.items()}
        failures = failure("the graph", outcome)
        if failures and "need the Spark Connect client" in outcome.text():
            failures.append("A deployment gets that client from `lakewarden deploy --library`.")
        return conclude(summary, failures)

    def options(self, scratch: Path, history: str | None) -> dict[str, object]:
        # The policy's way to sign in is for the machine that it was written on.
        config = self.fetch(POLICY, scratch)
        return {"config": config, "sign_in": "auto", "history": history or self.history()}

    def history(self) -> str:
        """Only a lakehouse with schemas has `dbo`, and only there would the table be seen."""
        plain, schema = f"{self.lakehouse}/Tables/{HISTORY}", f"{self.lakehouse}/Tables/dbo"
        has_schemas = self.fs.exists(schema) and not self.fs.exists(plain)
        return f"{schema}/{HISTORY}" if has_schemas else plain

    def fetch(self, name: str, folder: Path) -> Path:
        self.fs.cp(f"{self.url}/{name}", f"file:{folder / name}")
        return folder / name

    @contextmanager
    def libraries(self, wheels: Sequence[str], scratch: Path) -> Iterator[None]:
        """Only the processes that run cells see them, so this one keeps Fabric's own PySpark."""
        site, usual = scratch / "site", os.environ.get("PYTHONPATH")
        for name in wheels:
            with ZipFile(self.fetch(name, scratch)) as wheel:
                wheel.extractall(site)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), usual]))
        try:
            yield
        finally:
            del os.environ["PYTHONPATH"]
            os.environ.update({"PYTHONPATH": usual} if usual else {})


def session() -> SparkSession:
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


def command_line(known: Mapping[str, Any]) -> dict[str, str]:
    """A Spark job's `NAME=VALUE` arguments. A misspelt `dry_run` must not become a real run."""
    given = {}
    for position, argument in enumerate(filter(None, sys.argv[1:]), 1):
        name, equals, value = argument.partition("=")
        if not equals or name not in known:
            names = ", ".join(known)
            raise UsageError(f"argument {position} must be NAME=VALUE, with one of {names}")
        given[name] = value
    return given


def text(value: object) -> str | None:
    return None if value is None else str(value).strip() or None


def switch(name: str, value: object) -> bool:
    """Pipelines often pass a boolean as text, and `"false"` is true in Python."""
    word = (text(value) or "false").lower()
    if word not in ("true", "false", "1", "0"):
        raise UsageError(f"{name} must be true or false")
    return word in ("true", "1")


def several(name: str, value: object) -> list[str]:
    """One text, or a list: pipelines have none, so it may be written as JSON."""
    if not isinstance(value, list | tuple):
        written = text(value)
        if not written or not written.replace(" ", "").startswith(('["', "[]")):
            return [written] if written else []
        try:
            value = json.loads(written)
        except ValueError:
            value = None
    if not isinstance(value, list | tuple) or not all(isinstance(it, str) for it in value):
        raise UsageError(f'{name} must be one text, or a list such as ["a", "b"]')
    # It would otherwise mean "as deployed", which is more than nothing.
    if not value and name != "exclude":
        raise UsageError(f"{name} is an empty list")
    return list(value)


def chosen_steps(value: object) -> list[str]:
    chosen = {step.strip().lower() for step in ",".join(several("steps", value)).split(",")}
    if not chosen <= set(STEPS):
        raise UsageError(f"steps must be some of {','.join(STEPS)}")
    return [step for step in STEPS if step in chosen]


def show(outcome: Outcome) -> Outcome:
    print(outcome.text(), flush=True)
    return outcome


def counts(step: str, data: Mapping[str, Any]) -> Mapping[str, object]:
    if step == "maintain":
        return Counter(table["status"] for table in data["tables"])
    if step == "audit":
        return Counter(finding["severity"] for finding in data["findings"])
    return {"tables": data["tables"]}


def failure(subject: str, outcome: Outcome) -> list[str]:
    """The failures and the totals come last."""
    ending = outcome.text().strip().splitlines()[-15:]
    return ["\n".join([f"{subject} failed:", *ending])] if outcome.exit_code else []


def conclude(summary: Mapping[str, object], failures: list[str]) -> str:
    if failures:
        raise Error("\n\n".join(failures))
    return json.dumps(summary)
