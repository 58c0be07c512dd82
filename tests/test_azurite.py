"""Discovery and maintenance over the real Blob protocol, served by Azurite on loopback."""

import base64
import os
import re
import subprocess
import uuid
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pytest
from azure.storage.blob import ContainerClient
from deltalake import DeltaTable, write_deltalake

from tests.support import TOOLS
from tests.support.binary import ALWAYS_CHECKPOINT, ZERO_RETENTION
from tests.support.manual import examples
from tests.support.serve import serving

ACCOUNT = "testaccount"
KEY = base64.b64encode(os.urandom(64)).decode()


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    command = [TOOLS / "azurite/node_modules/.bin/azurite-blob", "--blobHost", "127.0.0.1"]
    command += ["--blobPort", "0", "--inMemoryPersistence", "--disableTelemetry", "--silent"]
    with subprocess.Popen(
        [*command, "--skipApiVersionCheck"],
        env={"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"},
        cwd=tmp_path_factory.mktemp("azurite"),
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            announcements = (re.search(r"listens on (http://\S+)", line) for line in server.stdout)
            yield f"{next(filter(None, announcements))[1]}/{ACCOUNT}"
        finally:
            server.kill()


@dataclass
class Lake:
    """One container."""

    client: ContainerClient
    variables: dict[str, str]

    def url(self, path):
        return f"az://{self.client.container_name}/{path}"

    @property
    def options(self):
        # Azurite ignores the offset of a listing, which deltalake allows for only in this mode.
        return self.variables | {"use_emulator": "true"}

    def append(self, path, rows, **options):
        write_deltalake(
            self.url(path), rows, mode="append", storage_options=self.options, **options
        )

    def rows(self, path):
        table = DeltaTable(self.url(path), storage_options=self.options)
        return sorted(table.to_pyarrow_table(engine="datafusion").to_pylist(), key=itemgetter("id"))

    def blobs(self, prefix=None):
        return {blob.name: blob.etag for blob in self.client.list_blobs(prefix)}

    def data_files(self, path):
        return [name for name in self.blobs(f"{path}/") if "_delta_log" not in name]


@pytest.fixture
def lake(endpoint, monkeypatch):
    monkeypatch.setenv("AZURITE_BLOB_STORAGE_URL", endpoint.removesuffix(f"/{ACCOUNT}"))
    credential = {"account_name": ACCOUNT, "account_key": KEY}
    client = ContainerClient(endpoint, uuid.uuid4().hex, credential)
    client.create_container()
    variables = {
        "AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT,
        "AZURE_STORAGE_ACCOUNT_KEY": KEY,
        "AZURE_STORAGE_ENDPOINT": endpoint,
    }
    return Lake(client, variables)


@pytest.fixture
def signed_in(lakewarden, lake):
    return replace(lakewarden, variables=lake.variables)


def fragment(lake, path, **options):
    for start in range(0, 40, 10):
        rows = pa.table({"id": range(start, start + 10), "key": ["a b", "100%/é"] * 5})
        lake.append(path, rows, **options)
    return lake.rows(path)


def test_an_estate_is_discovered_and_maintained(lake, signed_in):
    tables = "estate/Sales Team/Gold.Lakehouse/Tables"
    plain, partitioned, excluded = (f"{tables}/{n}" for n in ("orders", "finance/ledger", "tmp_1"))
    before = {plain: fragment(lake, plain), excluded: fragment(lake, excluded)}
    before[partitioned] = fragment(lake, partitioned, partition_by="key")
    lake.client.upload_blob(f"{tables}/loose/notes.csv", b"a,b\n")
    others = lake.blobs(excluded) | lake.blobs(f"{tables}/loose")
    command = (lake.url("estate"), "--exclude", "tmp_*", *ZERO_RETENTION, *ALWAYS_CHECKPOINT)

    untouched = lake.blobs()
    planned = signed_in.maintain(*command, "--dry-run").require_success()
    assert planned.table("orders")["status"] == "planned"
    assert lake.blobs() == untouched

    run = signed_in.maintain(*command).require_success()
    assert {table["name"] for table in run.tables if table["status"] == "maintained"} == {
        "Sales Team/Gold/orders",
        "Sales Team/Gold/finance/ledger",
    }
    assert [len(lake.data_files(path)) for path in (plain, partitioned)] == [1, 2]
    assert {path: lake.rows(path) for path in before} == before
    maintained = lake.blobs()
    assert f"{plain}/_delta_log/_last_checkpoint" in maintained
    assert others.items() <= maintained.items()

    again = signed_in.maintain(*command).require_success()
    assert again.table("ledger")["status"] == "healthy"
    assert lake.blobs() == maintained

    lake.append(plain, pa.table({"id": [40], "key": ["later"]}))
    assert lake.rows(plain) == [*before[plain], {"id": 40, "key": "later"}]


def test_a_large_file_is_uploaded_in_blocks(lake, signed_in):
    random, rows = np.random.default_rng(0), 1000
    for start in range(0, 6 * rows, rows):
        noise = [random.bytes(8000) for _ in range(rows)]
        lake.append("large", pa.table({"id": range(start, start + rows), "noise": noise}))
    before = lake.rows("large")

    signed_in.maintain(lake.url("large"), *ZERO_RETENTION).require_success()

    (merged,) = lake.data_files("large")
    blocks, _ = lake.client.get_blob_client(merged).get_block_list()
    assert len(blocks) > 1
    assert lake.rows("large") == before


def test_a_wrong_key_fails_without_being_shown(lake, lakewarden):
    fragment(lake, "orders")
    untouched, wrong = lake.blobs(), base64.b64encode(b"not the key" * 4).decode()
    stranger = replace(lakewarden, variables=lake.variables | {"AZURE_STORAGE_ACCOUNT_KEY": wrong})

    run = stranger.maintain(lake.url("orders"))

    assert run.code == 1
    assert [table["status"] for table in run.tables] == ["failed"]
    assert wrong not in f"{run.tables}{run.stderr}"
    assert lake.blobs() == untouched


def test_files_are_written_and_read(lake, lakewarden, tmp_path):
    lake.client.upload_blob("in/a b.csv", "id,name\n1,é\n" + "2,x\n" * 1_200_000)
    with (
        serving(lakewarden.binary, tmp_path, **lake.variables) as server,
        server.session() as spark,
    ):
        rows = spark.read.csv(lake.url("in/*.csv"), header=True).groupBy("id", "name").count()
        for _ in range(2):
            rows.write.mode("overwrite").partitionBy("name").parquet(lake.url("out"))
        saved = spark.read.parquet(lake.url("out")).collect()
    assert sorted(saved) == [("1", 1, "é"), ("2", 1_200_000, "x")]
    assert len(lake.blobs("out/")) == 3


def test_the_guides_example_runs(lake, lakewarden, tmp_path):
    fragment(lake, "silver/orders")
    (script,) = examples("docs/targets.md", "sh")
    for name, value in lake.variables.items():
        script = re.sub(f"{name}=.*", f"{name}={value}", script)
    printed = subprocess.check_output(
        ["/bin/sh", "-c", script.replace("az://lake/", lake.url(""))],
        env={"HOME": tmp_path, "PATH": lakewarden.binary.parent},
        cwd=tmp_path,
        text=True,
    )
    assert re.search(r"planned .*orders", printed)
