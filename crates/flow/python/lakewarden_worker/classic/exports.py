"""The names that `import` gives, as in PySpark 3.5."""

import sys
import typing
from importlib import import_module
from typing import Any

import numpy
import pyspark.sql
from pyspark.sql import functions

# Where the client has a class of its own that is not a subclass of the public one.
UNRELATED_CLASSES = {
    "catalog": ["Catalog"],
    "group": ["GroupedData"],
    "readwriter": ["DataFrameReader", "DataFrameWriter", "DataFrameWriterV2"],
}
# PySpark 3.5 lets `import *` bring these from its own imports.
TYPING_NAMES = ("Dict", "List", "Tuple", "Type")


def install() -> None:
    for module, names in UNRELATED_CLASSES.items():
        own = {
            name: getattr(import_module(f"pyspark.sql.connect.{module}"), name) for name in names
        }
        vars(pyspark.sql).update(own)
        vars(import_module(f"pyspark.sql.{module}")).update(own)

    members = vars(functions)
    members.update({name: getattr(typing, name) for name in TYPING_NAMES})
    members.update(DataFrame=pyspark.sql.DataFrame, SparkContext=pyspark.SparkContext, np=numpy)
    public = [name for name in members if not name.startswith("_")]
    old = {name for name in members.pop("__all__") if not is_new(members[name])}

    def attribute(name: str) -> Any:
        """The rest hides nothing that the importer has, as `uuid` or `quote` would."""
        if name != "__all__":
            raise AttributeError(f"module {functions.__name__!r} has no attribute {name!r}")
        taken = sys._getframe(1).f_globals
        return [name for name in public if name in old or name not in taken]

    members["__getattr__"] = attribute


def is_new(member: object) -> bool:
    _, _, versions = (member.__doc__ or "").partition("versionadded:: ")
    return versions.startswith("4.")
