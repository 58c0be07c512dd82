"""Tables with the habits of real data: hot keys, nulls, long text, nesting and width."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FILES = 8
WIDE_COLUMNS = 1000
FIRST_SECOND = 1_767_225_600
SECONDS = 365 * 86_400
KINDS = ["view", "click", "scroll", "search", "basket", "purchase", "return", "review"]


def text(*parts: object) -> pa.Array:
    """Joins constants and arrays."""
    texts = [it if isinstance(it, str) else pa.array(it).cast(pa.string()) for it in parts]
    return pc.binary_join_element_wise(*texts, "")


def lists(values: pa.Array, length: int) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, length, dtype=np.int32), values)


def tables(events: int) -> Iterator[tuple[str, pa.Table]]:
    """Every table grows with the number of events."""
    random = np.random.default_rng(0)
    users, visits = events // 10, random.integers(events // 2, size=events)
    user = random.integers(users * 5 // 4, size=events)
    columns = {
        "id": np.arange(events),
        "user_id": pa.array(user, mask=random.random(events) < 0.02),
        "hot_id": np.where(random.random(events) < 0.8, 7, user),
        "visit": visits * 2_654_435_761,
        "token": text("visit-", visits * 2_654_435_761, "-web"),
        "kind": pa.array(KINDS).take(random.integers(len(KINDS), size=events)),
        "second": FIRST_SECOND + random.integers(SECONDS, size=events),
        "amount": random.integers(100_000, size=events),
    }
    yield "events", pa.table(columns)

    ids = np.arange(users)
    name, team = text("Customer ", ids), ids % (users // 20)
    yield "users", pa.table({"user_id": ids, "name": name, "team": team, "score": ids * 7 % 1000})

    periods = events // 1000
    edges = FIRST_SECOND + np.arange(periods + 1) * SECONDS // periods
    yield "periods", pa.table({"period": np.arange(periods), "lo": edges[:-1], "hi": edges[1:]})

    count = events // 200
    words = text("w", random.zipf(1.3, size=count * 800) % 50_000)
    body = pc.binary_join(lists(words, 800), " ")
    yield "documents", pa.table({"id": np.arange(count), "body": body})

    count = events // 5
    numbers = random.integers(1000, size=count * 5)
    items = pa.StructArray.from_arrays([text("sku-", numbers), numbers % 9], ["sku", "units"])
    deep = pa.array(numbers[:count])
    for _ in range(8):
        deep = pa.StructArray.from_arrays([deep, pa.array(numbers[:count] % 7)], ["x", "y"])
    payload = text('{"user":{"id":', user[:count], ',"tags":["a","b"]},"n":', numbers[:count], "}")
    columns = {"id": np.arange(count), "items": lists(items, 5), "deep": deep, "payload": payload}
    yield "baskets", pa.table(columns)

    values = random.integers(100, size=(WIDE_COLUMNS, events // 200), dtype=np.int32)
    yield "wide", pa.table({f"c{number}": column for number, column in enumerate(values)})


def files(rows: pa.Table) -> Iterator[pa.Table]:
    """Small tables have one file."""
    size = len(rows) if len(rows) < 100_000 else -(-len(rows) // FILES)
    return (rows.slice(start, size) for start in range(0, len(rows), size))
