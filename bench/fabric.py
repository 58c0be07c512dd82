"""Cases that maintain a tenant served by fake-fabric, with latency added to every request."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench.context import FULL_MAINTENANCE, MEMORY_LIMIT, Context
from bench.markdown import growth_table, our_cells, peer_cells, table
from bench.peers import deltalake_loop
from bench.race import Contender, Timing, fresh_copy
from bench.verify import maintained_estate, tables_in

LATENCY = "30ms"
IN_FLIGHT = 64
TENANT = ("fabric:*", "--yes", "--max-requests", str(IN_FLIGHT), *FULL_MAINTENANCE)


@contextmanager
def serve(
    context: Context, estate: Path, *options: str | Path, latency: str = LATENCY
) -> Iterator[dict[str, str]]:
    """Yields the variables that point a client at the tenant."""
    command: list[str | Path] = [context.binaries / "fake-fabric", estate, "--latency", latency]
    command += ["--max-in-flight", str(IN_FLIGHT), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())
        finally:
            server.kill()


def storage_options(variables: dict[str, str]) -> dict[str, str]:
    """Points deltalake at the tenant."""
    return {
        "azure_storage_account_name": "onelake",
        "azure_storage_endpoint": variables["LAKEWARDEN_ONELAKE_URL"],
        "azure_storage_token": variables["LAKEWARDEN_STORAGE_TOKEN"],
        "allow_http": "true",
    }


def lakewarden(context: Context, source: Path, *options: str) -> Contender:
    def maintain(estate: Path) -> Timing:
        with serve(context, estate) as variables:
            return context.maintain(*TENANT, *options, variables=variables)

    return Contender("lakewarden", {"": maintain}, maintained_estate(source))


def fragmented_tenant(context: Context) -> Iterator[str]:
    def loop(threads: int, estate: Path) -> Timing:
        tables = [f"az://{path.relative_to(estate)}" for path in tables_in(estate)]
        with serve(context, estate, "--accept-batch-delete") as variables:
            return deltalake_loop(tables, threads, storage_options=storage_options(variables))

    source = context.data["estate-200"]
    settings = {f"{threads} threads": partial(loop, threads) for threads in (32, 64, 128)}
    deltalake = Contender("deltalake", settings, maintained_estate(source))
    ours, peer = context.race(source, lakewarden(context, source), deltalake, most=2)
    row = {"Work": "Compact, vacuum, checkpoint"} | our_cells(ours)
    title = f"200 tables in 20 workspaces, {LATENCY} latency, {IN_FLIGHT} requests in flight"
    yield table(title, [row | peer_cells("deltalake", peer, ours)])


def unchanged_tenant(context: Context) -> Iterator[str]:
    source = context.data["estate-200"]
    estate = fresh_copy(source, context.scratch / "tenant")
    tables = len(tables_in(estate))
    requests, state = context.scratch / "requests.log", context.scratch / "tenant-state.json"
    remembering: list[str | Path] = ["--state", state]
    runs = [
        ("First, with work to do", remembering, []),
        ("Unchanged, with the last run's state", remembering, []),
        ("The same, shortcuts API forbidden", remembering, ["--forbid-shortcuts"]),
        ("Unchanged, state lost", [], []),
    ]
    rows = []
    for name, options, behaviour in runs:
        requests.write_text("")
        with serve(context, estate, "--log", requests, *behaviour) as variables:
            timing = context.maintain(*TENANT, *options, variables=variables)
        lines = requests.read_text().splitlines()
        storage = sum(" /onelake" in line for line in lines)
        rows.append(
            {
                "Run": name,
                "Lakewarden": f"{timing.seconds:.3f} s",
                "Storage requests per table": f"{storage / tables:.2f}",
                "API requests": str(len(lines) - storage),
            }
        )
    maintained_estate(source)(estate)
    yield table(f"Requests for {tables} tables, discovery included", rows)


def large_tenants(context: Context) -> Iterator[str]:
    results = {}
    for tables in 1000, 10000:
        source = context.data[f"estate-{tables}"]
        side = lakewarden(context, source, *MEMORY_LIMIT)
        (results[f"{tables:,} tables of 3 commits"],) = context.race(source, side, most=1)
    yield growth_table(f"Ten times the tables, {LATENCY} latency (one run each)", results)
