"""Reading JSON."""

import gzip
import itertools
import json
import random

from tests.files.cases import CASE_SENSITIVE, Read

EVENTS = """{"id": 1, "user": {"name": "Zoë", "tags": ["a", "b"]}, "at": "2024-01-31T10:30:00Z"}
{"id": 2, "user": {"age": 3.5, "tags": []}, "items": [{"n": 1}, {"m": null}], "none": null}

{"Z": true, "id": 3000000000, "user": null, "empty": {}, "lists": [[], [1]]}
"""
BROKEN = '{"a": 1, "b": "x"}\n{"a": "y", "b": "z"}\n{"a": 2,\n7\n[{"a": 3}, {"a": 4}]\n[]\nnull\n'
PRETTY = json.dumps([{"a": 1, "b": {"c": [1.50, "é"]}}, {"a": 2}], indent=2)
LOOSE = """{a: 1, b_$2: 2}\n{'a': 2}\n{"a": 007}\n{"a": /* c */ 3}\n{"a": NaN}\n{"b": "\\q\t"}\n"""
WHOLE = '{"a": 12, "b": "x", "c": {"d": [1, 2]}, "e": true}'
STATED = "a INT, b STRING"

VALUES = [
    *["null", "true", "1", "-0", "300", "3000000000", "1" * 20, "1" * 39, "1.50", "1e2", "1e400"],
    *['""', '"x"', '"1"', '"1.5"', '"NaN"', '"true"', '"2024-01-31"', '"2024-01-31 10:30:00"'],
    *['"2024-01-31T10:30:00.5+01:00"', '"AQI="', '"\\ud83d\\ude00\\n"', "[]", "[1]", '[1, "x"]'],
    *["[null]", "[[1]]", "{}", '{"k": 1}', '{"k": "x", "j": 2}', '[{"k": 1}, {"k": "x"}]'],
]
KINDS = ["null", "true", "1", "1" * 20, "1.5", '""', '"x"', "[]", "[1]", "{}", '{"k": 1}']
TYPES = [
    *[
        "BOOLEAN",
        "TINYINT",
        "INT",
        "BIGINT",
        "FLOAT",
        "DOUBLE",
        "DECIMAL(6,1)",
        "STRING",
        "DATE",
        "TIMESTAMP",
    ],
    *[
        "TIMESTAMP_NTZ",
        "ARRAY<INT>",
        "ARRAY<STRING>",
        "STRUCT<k:INT,j:INT>",
        "ARRAY<STRUCT<k:INT>>",
    ],
    "MAP<STRING,STRING>",
]


def read(content, schema=None, file="a.json", **options):
    return Read.of("json", files={file: content}, schema=schema, **options)


def record(values):
    return "{" + ", ".join(f'"c{index:03}": {it}' for index, it in enumerate(values)) + "}\n"


def damaged(seed, count, whole=WHOLE):
    """Records with one character dropped, doubled or replaced."""
    draw = random.Random(seed)
    for _ in range(count):
        at = draw.randrange(len(whole))
        yield whole[:at] + draw.choice(["", whole[at] * 2, *'{}[]",: 1x']) + whole[at + 1 :] + "\n"


EACH_TYPE = ", ".join(f"c{index:03} {name}" for index, name in enumerate(TYPES))
PAIRS = "".join(map(record, zip(*itertools.product(KINDS, repeat=2), strict=True)))
FLAT = '{"a":-10,"b": "x y","unread":1.5e3 ,"d":"2024-01-31","f":0.25,"e":true,"a":7,"g":null}'
# Sound records in between keep the reader expecting more of them.
FLAT_NOISE = "".join(f"{FLAT}\n{it}" for it in damaged(3, 120, FLAT))
NOISE_SCHEMA = "a INT, b STRING, c STRUCT<d: ARRAY<INT>>, e BOOLEAN, _corrupt_record STRING"

CASES = {
    "inferred": read(EVENTS),
    "nested field": read(EVENTS, select=("user.tags[0]", "items.n"), where="id < 3"),
    "counted": read(EVENTS, select=("count(*)",)),
    "as strings": read(EVENTS, primitivesAsString=True),
    "without null fields": read(EVENTS, dropFieldIfAllNull=True),
    "with timestamps": read(EVENTS, inferTimestamp=True),
    "each value inferred": read(record(VALUES)),
    "each value inferred with timestamps": read(record(VALUES), inferTimestamp=True),
    "each value inferred with decimals": read(record(VALUES), prefersDecimal=True),
    "each pair inferred": read(PAIRS),
    "each pair inferred with decimals": read(PAIRS, prefersDecimal=True),
    "each value as each type": read("".join(record([it] * len(TYPES)) for it in VALUES), EACH_TYPE),
    "map of another type": read('{"m": {"k": "x", "j": 2}, "n": 1}', "m MAP<STRING, INT>, n INT"),
    "source as a string": read(
        '{"a": { "b" : 1.50 ,"c":[ 1e2 ]}, "b": 1.50}', "a STRING, b STRING"
    ),
    "source as a string multi-line": read(PRETTY, "b STRING", multiLine=True),
    "source as a string with an encoding": read(
        '{"a": { "b" : 1.50 }, "b": 1e2}', "a STRING, b STRING", encoding="UTF-8"
    ),
    "broken inferred": read(BROKEN),
    "broken stated": read(BROKEN, STATED),
    "broken with its text": read(BROKEN, f"{STATED}, _corrupt_record STRING"),
    "broken named": read(BROKEN, columnNameOfCorruptRecord="bad"),
    "broken dropped": read(BROKEN, STATED, mode="DROPMALFORMED"),
    "broken dropped inferred": read(BROKEN, mode="DROPMALFORMED"),
    "broken dropped one column": read(BROKEN, STATED, mode="DROPMALFORMED", select=("b",)),
    "broken dropped counted": read(BROKEN, STATED, mode="DROPMALFORMED", select=("count(*)",)),
    "broken counted": read(BROKEN, STATED, select=("count(*)",)),
    "broken failing": read(BROKEN, STATED, mode="FAILFAST"),
    "broken failing inferred": read(BROKEN, mode="FAILFAST"),
    "array with a misfit": read(
        '[{"a": 1}, {"a": "x", "b": "y"}]\n[{"a": 1}, 2]\n[{"a": 1}, null]\n',
        f"{STATED}, _corrupt_record STRING",
    ),
    "two records on a line": read('{"a": 1} {"a": 2}\n{"a": 3},\n'),
    "pretty by line": read(PRETTY),
    "pretty": read(PRETTY, multiLine=True),
    "pretty object": read('{\n"value": [{"a": 1}],\n"@odata.count": 1\n}', multiline=True),
    "lines as one": read(EVENTS, multiLine=True),
    "pretty broken": read(PRETTY[:-9], "a INT, _corrupt_record STRING", multiLine=True),
    "empty": read(""),
    "empty array": read("[]", multiLine=True),
    "empty with a schema": read("", STATED),
    "names differ by case": read('{"a": 1}\n{"A": 2}\n'),
    "names in two cases": read('{"a": 1}\n{"A": 2}\n', settings=CASE_SENSITIVE),
    "name in another case": read('{"A": 1, "b": "x"}\n', STATED),
    "name repeated": read('{"a": 1, "a": 2}\n', STATED),
    "name repeated inferred": read('{"a": 1, "a": 2}\n'),
    "keys repeated in maps": read(
        '{"k": "a", "t": "a:1,b:2,a:3"}',
        select=(
            "map(k, 1, 'b', 2, k, 3) AS m",
            "str_to_map(t) AS s",
            "transform_keys(map(1, 1, 2, 2), (key, value) -> k) AS t",
        ),
        settings={"spark.sql.mapKeyDedupPolicy": "LAST_WIN"},
    ),
    "odd names": read('{"a.b": 1, "": 2, "c d": 3, "é": 4, "B": 5}\n'),
    "loose": read(LOOSE),
    **{
        f"loose {option}": read(LOOSE, **{option: True})
        for option in [
            "allowUnquotedFieldNames",
            "allowNumericLeadingZeros",
            "allowComments",
            "allowUnquotedControlChars",
        ]
    },
    "patterns": read(
        '{"d": "31/01/2024", "t": "31/01/2024 10:30"}\n{"d": "2024-01-31", "t": 60}\n',
        "d DATE, t TIMESTAMP",
        dateFormat="dd/MM/yyyy",
        timestampFormat="dd/MM/yyyy HH:mm",
        timeZone="Asia/Tokyo",
    ),
    "crlf": read(EVENTS.replace("\n", "\r\n")),
    "own line end": read('{"a":\n1};{"a": 2}', lineSep=";"),
    "byte order mark": read("\ufeff" + EVENTS),
    "byte order mark multi-line": read("\ufeff" + PRETTY, multiLine=True),
    "latin-1 as utf-8": read(EVENTS.encode("latin-1"), refused=True),
    "utf-16": read(PRETTY.encode("utf-16"), encoding="UTF-16", multiLine=True),
    "utf-16 unnamed": read(PRETTY.encode("utf-16"), multiLine=True, refused=True),
    "utf-16le by line": read(
        EVENTS.encode("utf-16-le"), encoding="UTF-16LE", lineSep="\n", refused=True
    ),
    "latin-1": read(EVENTS.encode("latin-1"), encoding="ISO-8859-1", lineSep="\n"),
    "latin-1 without a line end": read(EVENTS.encode("latin-1"), encoding="ISO-8859-1"),
    "bytes": read('{"a": "AQI="}\n{"a": ""}\n{"a": 1}\n', "a BINARY"),
    "decimals": read('{"a": 1.50, "b": 0.001, "c": "1,000.5", "d": "x"}', prefersDecimal=True),
    "noise": read("".join(damaged(1, 150)), "a INT, e BOOLEAN, _corrupt_record STRING"),
    "flat noise": read(FLAT_NOISE, "a INT, b STRING, d DATE, e BOOLEAN, f DECIMAL(4,2), g DOUBLE"),
    "flat records that widen": read(
        '{"m":1,"z":true}\n' * 3 + '{"m":2,"c":1}\n{"m":3,"z":false}\n{"m":1.5,"z":1}\n{"c":1e30}\n'
    ),
    "noise dropped": read("".join(damaged(2, 250)), NOISE_SCHEMA, mode="DROPMALFORMED"),
    "noise inferred": read("".join(damaged(2, 25)), mode="DROPMALFORMED"),
    "cut at each place": read("\n".join(WHOLE[:at] for at in range(len(WHOLE))), NOISE_SCHEMA),
    "values missing inside": read(
        "\n".join(WHOLE.replace("[1, 2]", it) for it in ["None", "", "01", "]"]), NOISE_SCHEMA
    ),
    "values missing inside a string": read('{"a": 1, "b": [{"c": True}], "e": true}', NOISE_SCHEMA),
    "broken inside": read(WHOLE.replace("1, 2", "1,, 2"), NOISE_SCHEMA, refused=True),
    "gzip": read(gzip.compress(EVENTS.encode(), mtime=0), file="a.json.gz"),
}
