"""Workspaces to query. pyarrow writes their tables, so no contender has chosen its files."""

import calendar
import hashlib
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bench.datasets import tpch_files, tpch_slices, write_with_pyarrow
from bench.graph import events
from bench.graph.work import TABLES

TPCH_ROWS_PER_FILE = 500_000
YEAR = 2026
PRODUCTS = 2000
STORES = 200
SALES_PER_CUSTOMER = 50
SEGMENTS = ["Consumer", "Corporate", "Home office", "Public sector", "Small business"]
CATEGORIES = ["Books", "Clothing", "Electronics", "Garden", "Grocery", "Home", "Sports", "Toys"]
REGIONS = ["Central", "East", "North", "South", "West"]
COUNTRIES = ["Australia", "Brazil", "Canada", "Denmark", "France", "Germany", "India", "Japan"]


def write_star(sales: int, workspace: Path) -> None:
    """The tables of examples/star-schema, with a file of sales for each month."""
    random = np.random.default_rng(0)

    def drawn(values: list[str], count: int) -> pa.Array:
        return pa.array(values).take(random.integers(len(values), size=count))

    customers = sales // SALES_PER_CUSTOMER
    days = [date(YEAR, 1, 1) + timedelta(number) for number in range(365)]
    dimensions = {
        "customer": {
            "customer_name": numbered("Customer", customers),
            "segment": drawn(SEGMENTS, customers),
            "country": drawn(COUNTRIES, customers),
        },
        "product": {
            "product_name": numbered("Product", PRODUCTS),
            "category": drawn(CATEGORIES, PRODUCTS),
            "brand": drawn(numbered("Brand", 40), PRODUCTS),
        },
        "store": {"store_name": numbered("Store", STORES), "region": drawn(REGIONS, STORES)},
        "date": {
            "sale_date": days,
            "sale_month": pa.array([day.month for day in days], pa.int32()),
            "weekday_name": [calendar.day_name[day.weekday()] for day in days],
        },
    }
    keys = {}
    for name, columns in dimensions.items():
        rows = pa.table(columns)
        texts = numbered(name, len(rows))
        keys[name] = pa.array(hashlib.sha256(text.encode()).hexdigest() for text in texts)
        write_with_pyarrow(
            folder(workspace, f"dim_{name}"), [rows.add_column(0, f"{name}_key", keys[name])]
        )

    prices = random.integers(199, 50_000, size=PRODUCTS)

    def month(number: int) -> pa.Table:
        ids = np.arange(sales * number // 12, sales * (number + 1) // 12)
        count = len(ids)
        products = random.integers(PRODUCTS, size=count)
        columns = {
            "sale_id": ids,
            "customer_key": keys["customer"].take(random.integers(customers, size=count)),
            "product_key": keys["product"].take(products),
            "store_key": keys["store"].take(random.integers(STORES, size=count)),
            "date_key": keys["date"].take(ids * len(days) // sales),
            "quantity": random.integers(1, 10, size=count, dtype=np.int32),
            "unit_price": money(prices[products]),
            "discount": money(random.integers(4, size=count) * 50),
        }
        return pa.table(columns)

    write_with_pyarrow(folder(workspace, "fact_sales"), map(month, range(12)))


def write_tpch(workspace: Path) -> None:
    for file in tpch_files("--scale-factor=1"):
        write_with_pyarrow(folder(workspace, file.stem), tpch_slices(file, TPCH_ROWS_PER_FILE))


def write_events(count: int, workspace: Path, tables: int | None = None) -> None:
    for name, rows in islice(events.tables(count), tables):
        write_with_pyarrow(folder(workspace, name), events.files(rows))


def folder(workspace: Path, name: str) -> Path:
    (workspace / TABLES / name).mkdir(parents=True)
    return workspace / TABLES / name


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix} {number}" for number in range(count)]


def money(cents: NDArray[np.int64]) -> pa.Array:
    return pa.array(cents).cast(pa.decimal128(19, 0)).view(pa.decimal128(10, 2))


WORKSPACES: dict[str, Callable[[Path], None]] = {
    "star-5m": partial(write_star, 5_000_000),
    "star-50m": partial(write_star, 50_000_000),
    "tpch-1": write_tpch,
    "events-200k": partial(write_events, 200_000),
    "events-2m": partial(write_events, 2_000_000),
    "events-20m": partial(write_events, 20_000_000, tables=1),
}
