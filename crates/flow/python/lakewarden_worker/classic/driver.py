"""The driver's objects, and `display`. Harmless uses work, and the rest is refused by name."""

import os
import sys
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import functions
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.session import SparkSession

from lakewarden_worker.session import refusal, shared
from lakewarden_worker.utilities import runtime

DISPLAYED_ROWS = 20
DISPLAYED_WIDTH = 60
SESSION_HANDLES = ("_jvm", "_jconf", "_gateway")
FRAME_HANDLES = ("rdd", "_jdf")
DRIVER_CLASSES = ("Broadcast", "RDD", "RDDBarrier", "SparkFiles")


class Unsupported(NotImplementedError):
    pass


class UnsupportedAttribute(Unsupported, AttributeError):
    """Libraries ask `hasattr` about the driver's handles."""


def refuse(attribute: str) -> NoReturn:
    raise UnsupportedAttribute(refusal(f"`{attribute}`"))


class Partial:
    """Stands for an object of the driver, and refuses whatever it was not given."""

    def __init__(self, spelling: str, /, **members: object) -> None:
        vars(self).update(members, _spelling=spelling)

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"{vars(self).get('_spelling')}.{name}")


def ignore(*_: object, **__: object) -> None:
    """For calls about logs, a cluster's web pages and its resources."""


def setting(key: str, defaultValue: str | None = None) -> str | None:
    return shared().conf.get(key, defaultValue)


class Context(Partial):
    """`sc`."""

    setLogLevel = setJobGroup = setJobDescription = staticmethod(ignore)
    setLocalProperty = setCheckpointDir = stop = staticmethod(ignore)
    defaultParallelism = os.cpu_count() or 1
    applicationId = runtime.RUN_ID
    master = runtime.MASTER

    def __init__(self) -> None:
        super().__init__("sparkContext")

    @property
    def appName(self) -> str:
        return runtime.context.notebook

    @property
    def version(self) -> str:
        return shared().version

    @property
    def _conf(self) -> Partial:
        def get_all() -> list[tuple[str, str]]:
            return list(shared().conf.getAll.items())

        return Partial("sparkContext.getConf()", get=setting, getAll=get_all)

    @property
    def _jsc(self) -> Partial:
        hadoop = Partial("_jsc.hadoopConfiguration()", get=setting)
        return Partial("_jsc", hadoopConfiguration=lambda: hadoop)

    def getConf(self) -> Partial:
        return self._conf

    def broadcast(self, value: object) -> SimpleNamespace:
        """The value travels with each function that uses it."""
        return SimpleNamespace(value=value, unpersist=lambda *_: None, destroy=lambda *_: None)


def session_attribute(spark: SparkSession, name: str) -> object:
    if name in ("sparkContext", "_sc"):
        return Context()
    if name == "_jsc":
        return Context()._jsc
    if name in ("getConf", "setConf"):
        return setting if name == "getConf" else spark.conf.set
    if name == "_jsparkSession":
        catalog = Partial(
            "_jsparkSession.catalog()",
            tableExists=lambda *parts: spark.catalog.tableExists(".".join(parts)),
            databaseExists=spark.catalog.databaseExists,
        )
        return Partial("_jsparkSession", catalog=lambda: catalog)
    if name in (*SESSION_HANDLES, "newSession"):
        refuse(f"spark.{name}")
    return object.__getattribute__(spark, name)


def display(*things: Any, **_options: object) -> None:
    for thing in things:
        if isinstance(thing, DataFrame):
            thing.show(DISPLAYED_ROWS, truncate=DISPLAYED_WIDTH)
        else:
            print(thing)


def to_json(frame: DataFrame, use_unicode: bool = True) -> Partial:
    texts = frame.select(functions.to_json(functions.struct("*")))
    return Partial(
        "toJSON()",
        collect=lambda: [row[0] for row in texts.collect()],
        take=lambda num: [row[0] for row in texts.take(num)],
        first=lambda: texts.take(1)[0][0],
        count=frame.count,
    )


def absent_class(name: str) -> type:
    class Refusing(type):
        def __getattr__(cls, attribute: str) -> NoReturn:
            refuse(f"{name}.{attribute}")

    return Refusing(name, (), {})


def install() -> None:
    column_named = DataFrame.__getattr__

    def frame_attribute(frame: DataFrame, name: str) -> object:
        if name == "display" and name not in frame.columns:
            return partial(display, frame)
        return refuse(f"DataFrame.{name}") if name in FRAME_HANDLES else column_named(frame, name)

    # `pyspark-client` leaves these out, but notebooks import them whether they use them or not.
    if not hasattr(pyspark, "SparkContext"):
        module = sys.modules["pyspark.context"] = ModuleType("pyspark.context")
        vars(module)["SparkContext"] = type("SparkContext", (), {"_active_spark_context": None})
        vars(pyspark).update(
            context=module, SparkContext=module.SparkContext, SQLContext=pyspark.sql.SQLContext
        )
        for name in DRIVER_CLASSES:
            vars(pyspark).setdefault(name, absent_class(name))
        pyspark.__all__ = [name for name in pyspark.__all__ if hasattr(pyspark, name)]
    changes: dict[tuple[Any, str], object] = {
        (SparkSession, "__getattr__"): session_attribute,
        (DataFrame, "__getattr__"): frame_attribute,
        (DataFrame, "rdd"): property(lambda _: refuse("DataFrame.rdd")),
        (PySparkException, "desc"): property(str),
        (DataFrame, "toJSON"): to_json,
        (pyspark.SparkContext, "__new__"): lambda *_, **__: Context(),
        (pyspark.SparkContext, "getOrCreate"): staticmethod(lambda *_, **__: Context()),
    }
    for (kind, name), value in changes.items():
        setattr(kind, name, value)
