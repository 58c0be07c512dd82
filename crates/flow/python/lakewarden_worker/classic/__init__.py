"""What notebooks expect of classic PySpark in Fabric, and the Spark Connect client lacks."""

from lakewarden_worker.classic import arguments, driver, eagerness, exports, local_rows


def install() -> None:
    for part in (driver, exports, arguments, local_rows, eagerness):
        part.install()
