"""The worker's client of the shared session, which is the only one that a notebook can get."""

import secrets
from typing import Any, ClassVar

import pyspark.errors.utils
import pyspark.sql
from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.plan import LogicalPlan
from pyspark.sql.connect.session import SparkSession

from lakewarden_worker.patching import AfterImport
from lakewarden_worker.utilities import runtime

# Without the first, gRPC would send loopback traffic to the user's proxy.
LOOPBACK_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
]
# A builder's options that a running session obeys. Spark ignores the others then, too.
LIVE_OPTIONS = ("spark.sql.", "spark.databricks.delta.", "spark.microsoft.delta.")
STATIC_OPTIONS = ("spark.sql.extensions", "spark.sql.catalog", "spark.sql.warehouse.dir")


class Shared:
    session: ClassVar[SparkSession | None] = None
    is_cluster = False


class Session(SparkSession):
    """Passes for the public class, which the client's does not descend from."""

    __class__ = pyspark.sql.SparkSession  # type: ignore[assignment]


def shared() -> SparkSession:
    if Shared.session is None:
        raise RuntimeError("a user-defined function cannot use the Spark session")
    return Shared.session


def refusal(what: str) -> str:
    """For code that needs the driver's own process."""
    return (
        f"{what} is not supported by the embedded engine, and needs Spark. `run --engine sc://…` "
        "runs ML on a cluster, but Spark Connect has no RDD or JVM API: write this with "
        "DataFrames, or run the notebook in Fabric"
    )


def connect(address: str, tag: str | None, is_cluster: bool) -> None:
    if Shared.session is None:
        builder = DefaultChannelBuilder(address, None if is_cluster else LOOPBACK_OPTIONS)
        Shared.session, Shared.is_cluster = Session(builder), is_cluster
        SparkSession._set_default_and_active_session(Shared.session)
        if is_cluster:
            # Spark tells a session's DataFrames apart by these, and each process counts from zero.
            LogicalPlan._nextPlanId = secrets.randbits(30) << 32
        else:
            # Nothing is lost or slow on loopback, and each of these costs a request.
            client = Shared.session.client.disable_reattachable_execute()
            client._plan_compression_threshold, client._plan_compression_algorithm = -1, "NONE"
    client = Shared.session.client
    client.clear_tags()
    if tag is not None:
        # Tags are kept for each thread, but the notebook's own threads must be stoppable too.
        own_tags = type(client).get_tags
        client.get_tags = lambda: own_tags(client) | {tag}  # type: ignore[method-assign]


def get_or_create(builder: Any) -> SparkSession:
    for key, value in builder._options.items():
        is_live = key.startswith(LIVE_OPTIONS) and not key.startswith(STATIC_OPTIONS)
        if is_live or not key.startswith("spark."):
            shared().conf.set(key, value)
    return shared()


def count_in_order(options: Any) -> None:
    """The usual index of the pandas API on Spark needs an operator that only Spark has."""
    if not Shared.is_cluster:
        options._options_dict["compute.default_index_type"].default = "sequence"


def install() -> None:
    AfterImport({"pyspark.pandas.config": count_in_order}).install()
    # It would ask the server for a setting, then look at the stack in every call on a column.
    vars(pyspark.errors.utils)["_enable_debugging_cache"] = False
    changes: dict[tuple[Any, str], object] = {
        (SparkSession, "stop"): lambda _: None,
        (SparkSession, "getActiveSession"): classmethod(lambda _: Shared.session),
        (SparkSession.Builder, "enableHiveSupport"): lambda builder: builder,
    }
    for builder in (SparkSession.Builder, pyspark.sql.SparkSession.Builder):
        changes[builder, "getOrCreate"] = get_or_create
    for kind in (pyspark.sql.SparkSession, pyspark.sql.context.SQLContext):
        changes[kind, "__new__"] = lambda *_, **__: shared()
    for (kind, name), value in changes.items():
        setattr(kind, name, value)

    server_get = RuntimeConf.get

    def get(conf: RuntimeConf, key: str, *default: Any, **named: Any) -> str | None:
        return runtime.setting(key) or server_get(conf, key, *default, **named)

    RuntimeConf.get = get  # type: ignore[method-assign, assignment]
