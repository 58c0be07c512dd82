"""The keyword options, for editors and type checkers. Each is the flag of the same name."""

from collections.abc import Sequence
from datetime import timedelta
from os import PathLike
from typing import Literal, TypedDict

Path = str | PathLike[str]
Target = Path | Sequence[Path]
Duration = str | timedelta | Literal[0]
Size = str | int
Several = str | Sequence[str]
Argument = str | int | float | bool | None


class General(TypedDict, total=False):
    config: Path | None
    verbose: bool | None
    sign_in: Literal["auto", "cli", "service-principal", "managed-identity", "token"] | None
    max_requests: int | None


class Recorded(General, total=False):
    history: Path | None


class Selection(General, total=False):
    admin: bool | None
    include: Several | None
    exclude: Several | None


class Survey(Selection, Recorded, total=False):
    memory_limit: Size | None
    retain: Duration | None
    orphan_age: Duration | None
    target_size: Size | None
    min_small_files: int | None
    max_deleted: str | None
    checkpoint_interval: int | None
    min_row_group: int | None
    pin: str | int | Sequence[str | int] | None


class Maintain(Survey, total=False):
    dry_run: bool | None
    deadline: Duration | None
    max_rewrite: Size | None
    state: Path | None
    only: Several | None
    allow_short_retention: bool | None
    vorder: Literal["preserve", "skip", "drop", "add"] | None
    zorder: Several | None
    recluster: bool | None
    purge: bool | None
    partitions: str | None
    verify: Literal["quick", "full"] | None
    enforce: bool | None
    fabric_jobs: int | None
    job_timeout: Duration | None


class Audit(Survey, total=False):
    capacity: str | None
    fail_on: Literal["info", "warning", "error"] | None


class Catalog(Survey, total=False):
    capacity: str | None
    out: Path | None
    since: Path | None


class Runs(Recorded, total=False):
    table: str | None
    vacuumed: bool | None
    limit: int | None


class Session(General, total=False):
    workspace: Path | None
    lakehouse: Path | None
    write_to: Path | None
    memory_limit: Size | None
    cache: Literal["auto", "off"] | None
    python: Path | None


class Run(Session, Recorded, total=False):
    dry_run: bool | None
    resume: bool | None
    engine: str | None
