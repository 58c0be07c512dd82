"""Queries of many shapes over the tables of `events`. Each gives a few rows of exact values."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from bench.context import Context
from bench.graph import peers
from bench.graph.events import WIDE_COLUMNS
from bench.graph.single import OURS, cells, contenders, measure, ours, theirs
from bench.markdown import ratio, table

WIDE = [f"c{number}" for number in range(WIDE_COLUMNS)]
BY_USER = "PARTITION BY user_id ORDER BY second, id"
TIME = "timestamp_seconds(second)"
SOME = "(SELECT * FROM users WHERE user_id % 10 = 0)"
LAST_KNOWN = "last_value(IF(id % 1000 = 0, id, NULL)) IGNORE NULLS"


def summary(value: str, rows: str) -> str:
    """Depends on every row's value, so that no engine can skip the work."""
    return f"SELECT count(*), count(v), sum(v) FROM (SELECT {value} AS v FROM {rows}) AS result"


def joined(kind: str, on: str = "e.user_id = u.user_id", value: str = "amount") -> str:
    return summary(value, f"events e {kind} JOIN users u ON {on}")


def window(call: str, over: str) -> str:
    return summary(f"{call} OVER ({over})", "events")


def grouped(keys: str) -> str:
    return summary("sum(amount) % 1000 * count(*)", f"events GROUP BY {keys}")


JOINS = {
    "One hot key": joined("INNER", "hot_id = u.user_id", "amount + score"),
    "Many to many": summary("a.score * b.score", "users a JOIN users b ON a.team = b.team"),
    "Large with large": summary("a.amount - b.id", "events a JOIN events b ON a.visit = b.visit"),
    "Large with large, on text": summary("b.id", "events a JOIN events b ON a.token = b.token"),
    "On two columns": joined("INNER", "e.user_id = u.user_id AND amount % 20 = team % 20"),
    "Left": joined("LEFT", value="amount + score"),
    "Left, with a condition": joined("LEFT", "e.user_id = u.user_id AND amount > score", "team"),
    "Left, from the smaller side": joined("RIGHT"),
    "Full": joined("FULL", value="score"),
    "Semi, from the smaller side": summary("score", "users SEMI JOIN events USING (user_id)"),
    "Semi, with a hot key on both sides": summary(
        "amount", "events WHERE hot_id IN (SELECT hot_id FROM events WHERE amount > 9)"
    ),
    "Anti": joined("ANTI"),
    "Null-safe": joined("INNER", "e.user_id IS NOT DISTINCT FROM u.user_id"),
    "`NOT IN`": summary("amount", "events WHERE user_id NOT IN (SELECT user_id FROM users)"),
    "`EXISTS` or a condition": summary(
        "amount",
        "events e WHERE amount < 9 OR EXISTS (SELECT 1 FROM users u WHERE u.user_id = e.user_id)",
    ),
    "On either of two keys": summary(
        "a.score - b.score % 7", f"{SOME} a JOIN {SOME} b ON a.team = b.team OR a.name = b.name"
    ),
    "On `LIKE`": summary(
        "score",
        "users JOIN (SELECT concat('%', period, '7%') AS pattern FROM periods WHERE period < 9) p "
        "ON name LIKE pattern",
    ),
    "Range": summary("period", "events JOIN periods ON second >= lo AND second < hi"),
    "`EXCEPT`": summary("visit % 9", "(SELECT visit FROM events EXCEPT SELECT id FROM events) t"),
}
GROUPS = {
    "By a dense integer": grouped("user_id"),
    "By a sparse integer": grouped("visit"),
    "By unique text": grouped("token"),
    "By three columns": grouped("user_id, kind, amount % 3"),
    "`ROLLUP`": grouped("ROLLUP (kind, user_id)"),
    "`CUBE` of few groups": grouped("CUBE (kind, amount % 10, user_id % 7)"),
    "Distinct count": "SELECT count(DISTINCT visit) FROM events",
    "Three distinct counts": summary(
        "count(DISTINCT user_id) + count(DISTINCT token) + count(DISTINCT amount)",
        "events GROUP BY kind",
    ),
    "Distinct count in many groups": summary("count(DISTINCT token)", "events GROUP BY user_id"),
    "`DISTINCT`": summary("amount", "(SELECT DISTINCT token, amount % 2 AS amount FROM events) t"),
    "`max_by`": summary("max_by(amount, id)", "events GROUP BY user_id"),
    "`collect_list`": summary("cardinality(array_agg(kind))", "events GROUP BY user_id"),
    "`collect_set`": summary("cardinality(array_agg(DISTINCT kind))", "events GROUP BY user_id"),
    "`string_agg`": summary("length(string_agg(kind, ','))", "events GROUP BY user_id"),
    "Median": summary("median(amount)", "events GROUP BY user_id % 1000"),
    "Mode": summary("mode(least(amount, 999))", "events GROUP BY kind"),
    "Deviation and correlation": summary(
        "floor(stddev(amount) + 1000 * corr(amount, id))", "events GROUP BY kind"
    ),
}
ORDER = {
    "Latest row of each key": summary(
        "amount", f"(SELECT *, row_number() OVER ({BY_USER} DESC) AS n FROM events) t WHERE n = 1"
    ),
    "Latest row of each text key": summary(
        "amount + length(kind)",
        "(SELECT *, row_number() OVER (PARTITION BY token ORDER BY id DESC) AS n FROM events) t "
        "WHERE n = 1",
    ),
    "Best three of few keys": summary(
        "id",
        "(SELECT *, rank() OVER (PARTITION BY kind ORDER BY amount) AS n FROM events) t "
        "WHERE n <= 3",
    ),
    "`lag`": window("lag(amount)", BY_USER),
    "Running total": window("sum(amount)", BY_USER),
    "Moving maximum": window("max(amount)", "ORDER BY id ROWS 100 PRECEDING"),
    "Fill forward": window(LAST_KNOWN, "ORDER BY id"),
    "Total of each key": window("sum(amount)", "PARTITION BY user_id"),
    "Sort by numbers": summary("id % 9 * row_number() OVER (ORDER BY amount, id)", "events"),
    "Sort by text": summary("id % 9 * row_number() OVER (ORDER BY token, id)", "events"),
    "First hundred": "SELECT * FROM events ORDER BY amount DESC, id LIMIT 100",
}
VALUES = {
    "A few whole rows": "SELECT * FROM events WHERE amount = 777",
    "Rounding": summary("CAST(round(amount / 7, 2) AS DECIMAL(12, 2))", "events"),
    "Search in long text": summary("id", "documents WHERE body LIKE '%w77 w1 %'"),
    "Group by long text": summary("max(id)", "documents GROUP BY body"),
    "Word count": summary(
        "count(*)", "(SELECT explode(split(body, ' ')) AS word FROM documents) t GROUP BY word"
    ),
    "`explode`": summary("id * item.units", "(SELECT id, explode(items) AS item FROM baskets) t"),
    "Lambda functions": summary(
        "cardinality(filter(transform(items, x -> x.units + id), x -> x % 3 = 0))", "baskets"
    ),
    "Deep field": summary("deep.x.x.x.x.x.x.x.x + deep.x.y", "baskets"),
    "Sums of 1,000 columns": f"SELECT {', '.join(f'sum({it})' for it in WIDE)} FROM wide",
    "`DISTINCT` on 1,000 columns": summary("c7", "(SELECT DISTINCT * FROM wide) t"),
    "String functions": summary("length(upper(replace(substr(token, 3), '-', kind)))", "events"),
    "Regular expression": summary("length(regexp_extract(token, '-([0-9]+)-', 1))", "events"),
    "Dates": summary(f"month({TIME}) + length(date_format({TIME}, 'yyyy-MM-dd'))", "events"),
    "JSON": summary("CAST(get_json_object(payload, '$.user.id') AS BIGINT)", "baskets"),
    "`md5`": summary("ascii(md5(token))", "events"),
}
QUERIES = {"Joins": JOINS, "Groups": GROUPS, "Windows and sorts": ORDER, "Values": VALUES}

# What DuckDB spells differently.
DUCKDB_WORDS = {
    "explode(": "unnest(",
    "cardinality(": "len(",
    "transform(": "list_transform(",
    "filter(": "list_filter(",
    "x -> ": "lambda x: ",
    "get_json_object(": "json_extract_string(",
    TIME: "make_timestamp(second * 1000000)",
    "date_format(": "strftime(",
    "yyyy-MM-dd": "%Y-%m-%d",
    ") IGNORE NULLS": " IGNORE NULLS)",
}
# Sail's time on these grows with the square of the rows.
NOT_FOR_SAIL = {"Semi, with a hot key on both sides", "Null-safe", "Range", "Fill forward"}


def duckdb(
    first: list[str], queries: Mapping[str, str], together: bool, folder: Path
) -> peers.Answers:
    for word, its_own in DUCKDB_WORDS.items():
        queries = {name: query.replace(word, its_own) for name, query in queries.items()}
    return peers.duckdb(first, queries, together, folder)


def shapes(context: Context) -> Iterator[str]:
    """Growth is against one run on a tenth of the rows, so it includes the start of the process."""
    workspace, tenth = context.data["events-2m"], context.data["events-200k"]
    with contenders(context, workspace, {"DuckDB": [duckdb], "Sail": [peers.sail]}) as everyone:
        for kind, queries in QUERIES.items():
            rows = []
            for title, query in queries.items():
                left_out = "Sail" if title in NOT_FOR_SAIL else None
                sides = {name: side for name, side in everyone.items() if name != left_out}
                _, expected = theirs(duckdb, workspace, [query])
                times = measure(context, sides, title, [query], expected)
                growth = ratio(times[OURS], ours(context, tenth, [query])[0])
                rows.append({"Query": title, **cells(times), "Growth for 10x": growth})
            yield table(f"{kind}, on two million events", rows)
