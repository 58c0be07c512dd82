"""Reading CSV and plain text."""

import bz2
import gzip
import itertools
import random
import zlib

import pyarrow as pa

from tests.files.cases import CASE_SENSITIVE, Read

LEGACY_TIMES = {"spark.sql.legacy.timeParserPolicy": "LEGACY"}
ANY_CHARSET = {"spark.sql.legacy.javaCharsets": "true"}
INFER = {"header": True, "inferSchema": True}
STRINGS = "a STRING, b STRING, c STRING"
TYPED = "id INT, name STRING, day DATE"

ORDERS = """id,name,amount,day,at,paid
1,"Müller, Zoë",12.50,2024-01-31,2024-01-31 10:30:00,true
2,,7,2024-02-01,2024-02-01T11:00:00.123Z,FALSE
3,"",,,,
"""
RAGGED = "id,name,day\n1,a,2024-01-31\nx,b,2024-01-31\n3,c\n4,d,2024-01-31,more\n5,e,soon\n\n6\n"
QUOTED = 'a,b\n"one\ntwo","say ""hi"""\n"back\\"slash","x\r\ny"\n last , " padded " \n'

VALUES = [
    *["", "1", "-0", "007", "+5", "2147483648", "9223372036854775808", "1" * 39, "1.5", "1.", ".5"],
    *["1e3", "1E+2", "1.0e1", "1e400", "1d", "2F", "1L", "1,000", "1,5", " 1", "1 ", "NaN", "Inf"],
    *["-Inf", "Infinity", "nan", "0x1F", "$5", "5%", "true", "False", "yes", "null", "٣᭓"],
    *["2024-01-31", "2024-1-5", "2024-01", "2024-02-30", "20240131", "2024/01/31", "31/01/2024"],
    *["2024-01-31 10:30", "2024-01-31T10:30:00Z", "2024-01-31 10:30:00.123456789", "0001-01-01"],
    *["2024-01-31T10:30:00+05:30", "2024-01-31 10:30:00 UTC", "2024-01-31 24:00:00", " 2024-01-31"],
    *["2024-01-31 junk", "1582-10-10", "2024-01-31T", "2024-01-31 10:30:00 PM", "12024-01-31"],
]
KINDS = [
    "1",
    "3000000000",
    "1" * 20,
    "1.5",
    "1e3",
    "true",
    "2024-01-31",
    "2024-01-31 10:30:00",
    "x",
]
TYPES = [
    "TINYINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(6,1)",
    "BOOLEAN",
    "DATE",
    "TIMESTAMP",
    "TIMESTAMP_NTZ",
]


def csv(content, schema=None, file="a.csv", **options):
    return Read.of("csv", files={file: content}, schema=schema, **options)


def text(content, **options):
    return Read("text", {"a.txt": content}, options)


def lines(rows):
    return "".join("|".join(row) + "\n" for row in rows)


def noise(seed, letters, count):
    """Lines of the characters that give CSV its structure."""
    draw = random.Random(seed)
    return "".join(
        "".join(draw.choices(letters, k=draw.randint(1, 9))) + "\n" for _ in range(count)
    )


ODD_DAYS = ["2024-02-30", "0001-01-01", "1582-10-10", "12024-01-31"]
EACH_TYPE = ", ".join(f"c{index} {name}" for index, name in enumerate(TYPES))
EACH_VALUE = lines([value] * len(TYPES) for value in VALUES)
PAIRS = lines(zip(*itertools.product(KINDS, repeat=2), strict=True))
DIALECTS = {
    "defaults": {},
    "doubled quotes": {"escape": '"'},
    "no quotes": {"quote": ""},
    "no escape": {"escape": ""},
    "trimmed": {"ignoreLeadingWhiteSpace": True, "ignoreTrailingWhiteSpace": True},
    "stand-ins": {"nullValue": "a", "emptyValue": "-"},
}

CASES = {
    "plain": csv(ORDERS),
    "header": csv(ORDERS, header=True),
    "inferred": csv(ORDERS, **INFER),
    "inferred without a header": csv(ORDERS, inferSchema=True),
    "inferred in a zone": csv(
        ORDERS, **INFER, settings={"spark.sql.session.timeZone": "Asia/Tokyo"}
    ),
    "inferred without dates": csv(ORDERS, **INFER, preferDate=False),
    "inferred from a sample": csv(ORDERS, **INFER, samplingRatio=0.1, refused=True),
    "inferred legacy": csv(ORDERS, **INFER, settings=LEGACY_TIMES),
    "option timeZone": csv(ORDERS, **INFER, timeZone="America/New_York"),
    "unknown options": csv(ORDERS, HEADER="TRUE", skipRows=1, badRecordsPath="x"),
    "wrong flag": csv(ORDERS, header="yes"),
    "each value inferred": csv(lines([VALUES]), sep="|", inferSchema=True),
    "each value inferred legacy": csv(
        lines([VALUES]), sep="|", inferSchema=True, settings=LEGACY_TIMES
    ),
    "each pair inferred": csv(PAIRS, sep="|", inferSchema=True),
    "each value as each type": csv(EACH_VALUE, EACH_TYPE, sep="|"),
    "each value as each type legacy": csv(
        lines([it] * len(TYPES) for it in VALUES if it not in ODD_DAYS),
        EACH_TYPE,
        sep="|",
        settings=LEGACY_TIMES,
    ),
    "impossible day legacy": csv("2024-02-30\n", "d DATE", settings=LEGACY_TIMES, refused=True),
    "full-width digits": csv("\uff11\uff12\n-\u0969\n", inferSchema=True),
    "schema binary": csv("é\n", "a BINARY", refused=True),
    "time of day": csv("10:30:00\n", inferSchema=True, select=("hour(_c0)", "typeof(_c0)")),
    "patterns inferred": csv(
        "31/01/2024,31/01/2024 10:30,2024-01-31\n01/02/2024,01/02/2024 00:00,2024-02-01\n",
        inferSchema=True,
        dateFormat="dd/MM/yyyy",
        timestampFormat="dd/MM/yyyy HH:mm",
    ),
    "patterns stated": csv(
        "1/31/2024,1/31/2024 1:30 PM\n2024-01-31,2024-01-31\n13/1/2024,x\n",
        "d DATE, t TIMESTAMP",
        dateFormat="M/d/yyyy",
        timestampFormat="M/d/yyyy h:mm a",
    ),
    "pattern that the old parser took": csv("1/2/2024\n", "d DATE", dateFormat="MM/dd/yyyy"),
    "pattern for local times": csv(
        "31.01.2024 10:30\n", inferSchema=True, timestampNTZFormat="dd.MM.yyyy HH:mm"
    ),
    "special numbers": csv("x,+,-\n", "a DOUBLE, b FLOAT, c DOUBLE", nanValue="x", positiveInf="+"),
    "null value": csv('a,b\nNA,1\n"NA",NA\n,""\n', **INFER, nullValue="NA"),
    "odd names": csv('a,A,,b c,"d.e",_c2x,a, f\n1,2,3,4,5,6,7,8\n', header=True),
    "names in two cases": csv("a,A,b,b\n1,2,3,4\n", header=True, settings=CASE_SENSITIVE),
    "header alone": csv("a,b\n", **INFER),
    "header repeated": csv("a,b\n1,2\na,b\n3,4\n", **INFER),
    "header after blank lines": csv("\n  \na,b\n1,2\n\n,\n \n", **INFER),
    "title above the header": csv("Sales\na,b\n1,2\n", **INFER),
    "empty": csv(""),
    "empty with a schema": csv("", STRINGS, header=True),
    "comments": csv("#note\na,b\n #1,2\n#3,4\n5,#6\n", header=True, comment="#"),
    "hash without comments": csv("#a,b\n#1,2\n", header=True),
    "tab": csv("a\tb\n1\t\n\t\n\t2\n", **INFER, sep="\\t"),
    "semicolon": csv("a;b\n1,5;x\n", **INFER, delimiter=";"),
    "delimiter outside ASCII": csv("a¦b\né¦ü\n", header=True, sep="¦"),
    "single quotes": csv("'a,b',\"c\n", quote="'"),
    "crlf": csv(ORDERS.replace("\n", "\r\n"), **INFER),
    "cr": csv(ORDERS.replace("\n", "\r"), **INFER),
    "no last line end": csv(ORDERS.rstrip(), **INFER),
    "own line end": csv("a,b~1,x\ny~2,z", header=True, lineSep="~"),
    "line end lf in crlf": csv("a,b\r\n1,2\r\n", header=True, lineSep="\n"),
    "byte order mark": csv("\ufeff" + ORDERS, **INFER),
    "byte order mark multi-line": csv("\ufeff" + ORDERS, **INFER, multiLine=True),
    "byte order mark as latin-1": csv("\ufeffa\né\n", header=True, encoding="ISO-8859-1"),
    "latin-1": csv(ORDERS.encode("latin-1"), **INFER, encoding="ISO-8859-1"),
    "latin-1 as utf-8": csv(ORDERS.encode("latin-1"), **INFER),
    "windows-1252": csv(b"a\n\x80\x93\x81\n", header=True, encoding="cp1252", legacy=ANY_CHARSET),
    "windows-1250": csv("Łódź".encode("cp1250"), encoding="windows-1250", legacy=ANY_CHARSET),
    "utf-16": csv(ORDERS.encode("utf-16"), **INFER, encoding="UTF-16", multiLine=True),
    "utf-16le": csv(ORDERS.encode("utf-16-le"), **INFER, encoding="UTF-16LE", multiLine=True),
    "utf-16 by line": csv(ORDERS.encode("utf-16"), **INFER, encoding="UTF-16", refused=True),
    "gzip": csv(gzip.compress(ORDERS.encode(), mtime=0), file="a.csv.gz", **INFER),
    "gzip cut short": csv(gzip.compress(ORDERS.encode(), mtime=0)[:-20], file="a.csv.gz"),
    "deflate": csv(zlib.compress(ORDERS.encode()), file="a.deflate", **INFER),
    "bzip2": csv(bz2.compress(ORDERS.encode()), file="a.csv.bz2", **INFER),
    "zstd": csv(pa.compress(ORDERS.encode(), "zstd", asbytes=True), file="a.csv.zst", **INFER),
    "quoted lines": csv(QUOTED, header=True),
    "multi-line": csv(QUOTED, header=True, multiLine=True),
    "multi-line doubled": csv(QUOTED, header=True, multiLine=True, escape='"'),
    "multi-line crlf": csv('a,b\r\n"x\r\ny","z\nw"\r\n\r\n1,2\n3,4\r\n', multiLine=True, **INFER),
    "multi-line comments": csv('#n\na,b\n"x\n#y",1\n#z\n \n', multiLine=True, comment="#", **INFER),
    "multi-line malformed": csv(RAGGED, f"{TYPED}, _corrupt_record STRING", multiLine=True),
    "multi-line one column": csv(
        RAGGED, TYPED, multiLine=True, mode="DROPMALFORMED", select=("name",)
    ),
    "ragged inferred": csv(RAGGED, **INFER),
    "permissive": csv(RAGGED, TYPED, header=True),
    "corrupt column": csv(RAGGED, f"{TYPED}, _corrupt_record STRING", header=True),
    "corrupt column named": csv(RAGGED, f"bad STRING, {TYPED}", columnNameOfCorruptRecord="bad"),
    "corrupt column with one other": csv(
        RAGGED, f"{TYPED}, _corrupt_record STRING", select=("id", "_corrupt_record")
    ),
    "corrupt column filtered": csv(
        RAGGED, f"{TYPED}, _corrupt_record STRING", where="_corrupt_record IS NOT NULL"
    ),
    "corrupt column alone": csv(
        RAGGED, f"{TYPED}, _corrupt_record STRING", select=("_corrupt_record",)
    ),
    "corrupt column of numbers": csv(RAGGED, f"{TYPED}, _corrupt_record INT"),
    "dropped": csv(RAGGED, TYPED, header=True, mode="DROPMALFORMED"),
    "dropped one column": csv(RAGGED, TYPED, header=True, mode="dropmalformed", select=("id",)),
    "dropped counted": csv(RAGGED, TYPED, header=True, mode="DROPMALFORMED", select=("count(*)",)),
    "failing": csv(RAGGED, TYPED, header=True, mode="FAILFAST"),
    "failing one column": csv(RAGGED, TYPED, header=True, mode="FAILFAST", select=("name",)),
    "schema wider": csv("1,2\n", STRINGS),
    "schema by position": csv("b,a\n1,2\n", "a INT, b INT", header=True),
    "schema checked": csv("b,a\n1,2\n", "a INT, b INT", header=True, enforceSchema=False),
    "schema checked and right": csv("A,b\n1,2\n", "a INT, b INT", header=True, enforceSchema=False),
    "schema not null": csv("1,\n", "a INT NOT NULL, b STRING NOT NULL"),
    "schema nested": csv("1\n", "a ARRAY<INT>"),
    "schema repeats a name": csv("1,2\n", "a INT, A INT"),
    "long enough values": csv("abc,d\n", maxCharsPerColumn=3, maxColumns=40000),
    "too long a value": csv("abcd,e\n", maxCharsPerColumn=3),
    "too many columns": csv("a,b,c,d\n", maxColumns=2),
    "file name": csv("1\n", file="a b%é.csv", select=("input_file_name() AS f",)),
    "text": text("one\n\n two \r\nthree\rfour"),
    "text whole": text("one\ntwo\n", wholetext=True),
    "text own line end": text("a||b\n||", lineSep="||"),
    "text byte order mark": text("\ufeffa\n"),
    "text whole byte order mark": text("\ufeffa\n", wholetext=True),
    "text empty": text(""),
    **{
        f"noise {name}": csv(noise(seed, 'aa,,""\\ ', 250), STRINGS, **options)
        for seed, (name, options) in enumerate(DIALECTS.items())
    },
    **{
        f"multi-line noise {name}": csv(
            noise(seed, 'aaa,,,""\\ ', 250), STRINGS, multiLine=True, **options
        )
        for seed, (name, options) in enumerate(DIALECTS.items())
    },
    "noise long delimiter": csv(noise(7, 'aa,,"" ', 250).replace(",", "||"), STRINGS, sep="||"),
    "long delimiter in parts": csv('a|||"b|"||"c||"\n|\n', STRINGS, sep="||", multiLine=True),
    "other handling of quotes": csv(
        QUOTED, unescapedQuoteHandling="STOP_AT_CLOSING_QUOTE", refused=True
    ),
}
