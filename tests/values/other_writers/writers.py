"""Has each writer write every type that it has, with its defaults, and records what it reads back.

Into the current directory go the files, `cases.json` with their columns, and `expected.pickle` with their values.
"""

import json
import os
import pickle
import random
import time as clock
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal, getcontext
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import fastavro
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from compare import Interval, Nanos, Single
from pyspark.sql import SparkSession

ZONES = ["UTC", "America/New_York"]
ROWS = 7
SECOND = 10**6


def samples(zone):
    """For each kind of value: two edges, four drawn from the seed, and NULL."""
    seeded = random.Random(16)

    def column(first, second, draw):
        return [first, second, *(draw() for _ in range(ROWS - 3)), None]

    def integers(low, high):
        return column(low, high, lambda: seeded.randint(low, high))

    def decimals(digits, places):
        return [None if n is None else Decimal(n).scaleb(-places) for n in integers(1 - 10**digits, 10**digits - 1)]

    def word():
        return "".join(seeded.choices("ab é🥄\"\\,{}'", k=seeded.randint(1, 8)))

    def wall():
        return datetime(1971, 1, 1) + timedelta(microseconds=seeded.randrange(60 * 365 * 86_400 * SECOND))

    def short():
        return seeded.randint(-999, 999)

    walls = column(datetime(1969, 12, 31, 23, 59, 59, 500_001), datetime(2024, 7, 1, 15), wall)
    return {
        "id": list(range(ROWS)),
        "flag": column(True, False, lambda: seeded.random() < 0.5),
        **{f"i{bits}": integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
        **{f"u{bits}": integers(0, 2**bits - 1) for bits in (8, 16, 32, 64)},
        "f16": column(0.0999755859375, 65504.0, lambda: short() / 8),
        "f32": column(0.1, 16777216.0, lambda: seeded.uniform(-1e6, 1e6)),
        "f64": column(0.1 + 0.2, 1e300, lambda: seeded.uniform(-1, 1)),
        "non_finite": column(float("inf"), float("-inf"), seeded.random),
        "d9": decimals(9, 2),
        "d18": decimals(18, 6),
        "d38": decimals(38, 10),
        "d60": decimals(60, 20),
        "word": column("", "null", word),
        "label": column("red", "green", lambda: seeded.choice(["red", "green"])),
        "raw": column(b"", b"\x00\xff", lambda: seeded.randbytes(5)),
        "uid": column(
            uuid.UUID(int=0), uuid.UUID(int=2**128 - 1), lambda: uuid.UUID(int=seeded.getrandbits(128), version=4)
        ),
        "day": column(date(1600, 1, 1), date(9999, 12, 31), lambda: wall().date()),
        "clock": column(time(0), time(23, 59, 59, 999_999), lambda: wall().time()),
        "wall": walls,
        "instant": [at and at.replace(tzinfo=ZoneInfo(zone)) for at in walls],
        "span": column(
            timedelta(seconds=90), -timedelta(days=2, microseconds=1), lambda: timedelta(microseconds=short() * 10**9)
        ),
        "long_span": column(timedelta(days=400), timedelta(0), lambda: timedelta(days=short())),
        "numbers": column([], [1, None], lambda: [short(), short(), short()]),
        "words": column([], ["NULL", None, ""], lambda: [word(), word()]),
        "pair": column([0.5, 1.5], [0.1, -2.0], lambda: [short() / 4, short() / 4]),
        "ragged": column([[], []], [[1], [2, 3], None], lambda: [[short()], [short()]]),
        "record": column({"n": 2**63 - 1, "s": None}, {"n": None, "s": "x"}, lambda: {"n": short(), "s": word()}),
        "records": column([], [None], lambda: [{"price": Decimal(short()) / 100, "wall": wall()}]),
        "lookup": column({}, {"a": None}, lambda: {word(): short(), "z": short()}),
    }


def with_unit(values, unit):
    """Cut to whole seconds or milliseconds."""
    step = {"s": SECOND, "ms": 1000}.get(unit, 1)

    def cut(value):
        if isinstance(value, timedelta):
            return value - timedelta(microseconds=value.microseconds % step)
        return value.replace(microsecond=value.microsecond - value.microsecond % step)

    return [None if value is None else cut(value) for value in values]


def arrow_table(zone):
    """The types that all writers have."""
    values = samples(zone)
    types = {
        "id": pa.int32(),
        "flag": pa.bool_(),
        **{f"i{bits}": pa.type_for_alias(f"int{bits}") for bits in (8, 16, 32, 64)},
        "f32": pa.float32(),
        "f64": pa.float64(),
        "non_finite": pa.float64(),
        "d9": pa.decimal128(9, 2),
        "d18": pa.decimal128(18, 6),
        "d38": pa.decimal128(38, 10),
        "word": pa.string(),
        "label": pa.string(),
        "raw": pa.binary(),
        "day": pa.date32(),
        "wall": pa.timestamp("us"),
        "instant": pa.timestamp("us", zone),
        "span": pa.duration("us"),
        "long_span": pa.duration("us"),
        "numbers": pa.list_(pa.int64()),
        "words": pa.list_(pa.string()),
        "pair": pa.list_(pa.float64()),
        "ragged": pa.list_(pa.list_(pa.int32())),
        "record": pa.struct({"n": pa.int64(), "s": pa.string()}),
        "records": pa.list_(pa.struct({"price": pa.decimal128(9, 2), "wall": pa.timestamp("us")})),
        "lookup": pa.map_(pa.string(), pa.int32()),
    }
    return pa.table({name: pa.array(values[name], kind) for name, kind in types.items()})


def plain(value):
    """As one of Python's own types, or of `compare`'s."""
    match value:
        case np.float32():
            return Single(value)
        case np.generic() if not isinstance(value, np.datetime64):
            return value.item()
        case np.datetime64():
            return plain(pd.Timestamp(value))
        case pa.MonthDayNano():
            return Interval(*value)
        case pd.Timestamp() | pd.Timedelta() if value.value % 1000:
            return Nanos(value.value)
        case pd.Timestamp():
            return value.to_pydatetime()
        case pd.Timedelta():
            return value.to_pytimedelta()
        case list() | tuple() | np.ndarray():
            return [plain(item) for item in value]
        case dict():
            return {plain(key): plain(item) for key, item in value.items()}
    return None if value is pd.NA or value is pd.NaT else value


def from_arrow(table):
    def values(column):
        read = plain(column.to_pylist(maps_as_pydicts="strict"))
        if column.type == pa.float32():
            return [value and Single(value) for value in read]
        return [value and json.loads(value) for value in read] if isinstance(column.type, pa.JsonType) else read

    return {name: values(table[name]) for name in table.column_names}


def by_pyarrow(path, zone):
    values, table = samples(zone), arrow_table(zone)
    more = {
        **{f"u{bits}": (f"u{bits}", pa.type_for_alias(f"uint{bits}")) for bits in (8, 16, 32, 64)},
        "f16": ("f16", pa.float16()),
        "d9_narrow": ("d9", pa.decimal32(9, 2)),
        "d18_narrow": ("d18", pa.decimal64(18, 6)),
        "d38_wide": ("d38", pa.decimal256(38, 10)),
        "d60": ("d60", pa.decimal256(60, 20)),
        "word_large": ("word", pa.large_string()),
        "word_view": ("word", pa.string_view()),
        "word_coded": ("word", pa.dictionary(pa.int8(), pa.string())),
        "raw_large": ("raw", pa.large_binary()),
        "raw_view": ("raw", pa.binary_view()),
        "day_millis": ("day", pa.date64()),
        "numbers_large": ("numbers", pa.large_list(pa.int64())),
        "numbers_view": ("numbers", pa.list_view(pa.int64())),
    }
    columns = {name: pa.array(values[source], kind) for name, (source, kind) in more.items()}
    for unit in ("s", "ms", "us", "ns"):
        of_day = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
        kinds = {"wall": pa.timestamp(unit), "instant": pa.timestamp(unit, zone), "span": pa.duration(unit)}
        for name, kind in (kinds | {"clock": of_day}).items():
            columns[f"{name}_{unit}"] = pa.array(with_unit(values[name], unit), kind)
    uids = pa.array([uid and uid.bytes for uid in values["uid"]], pa.binary(16))
    columns |= {
        "raw_fixed": uids,
        "uid": pa.ExtensionArray.from_storage(pa.uuid(), uids),
        "document": pa.array([value and json.dumps(value) for value in values["record"]], pa.json_()),
        "pair_fixed": pa.array([pair or [0, 0] for pair in values["pair"]], pa.list_(pa.float64(), 2)),
        "by_number": pa.array(
            [{row: Decimal(row) / 8} for row in range(ROWS)], pa.map_(pa.int8(), pa.decimal128(5, 3))
        ),
        "wide_inside": pa.array([[value] for value in values["d60"]], pa.list_(pa.decimal256(60, 20))),
        "nothing": pa.nulls(ROWS),
        "fine_wall": pa.array(range(1, ROWS + 1), pa.timestamp("ns")),
        "fine_span": pa.array(range(1, ROWS + 1), pa.duration("ns")),
    }
    pq.write_table(pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns), path)
    return from_arrow(pq.read_table(path))


def by_pandas(path, zone):
    values = samples(zone)
    inferred = "id flag f64 non_finite d9 d18 d38 word raw day clock wall instant span long_span words pair record"
    frame = pd.DataFrame({name: values[name] for name in inferred.split()})
    for bits in (8, 16, 32, 64):
        frame[f"i{bits}"] = pd.array(values[f"i{bits}"], dtype=f"Int{bits}")
        frame[f"u{bits}"] = pd.array(values[f"u{bits}"], dtype=f"UInt{bits}")
    frame["f16"] = np.array([value or 0 for value in values["f16"]], np.float16)
    frame["f32"] = pd.array(values["f32"], dtype="Float32")
    frame["label"] = pd.Categorical(values["label"])
    frame["rank_coded"] = pd.Categorical([row % 2 for row in range(ROWS)])
    frame["nothing"] = None
    frame["bin"] = pd.interval_range(0, ROWS)
    for name in ("wall", "instant", "span"):
        frame[f"{name}_ns"] = frame[name].dt.as_unit("ns")
        frame[f"{name}_s"] = frame[name].dt.as_unit("s")
    frame["fine_wall"] = pd.to_datetime(range(1, ROWS + 1), unit="ns")
    frame.to_parquet(path)

    def value(item):
        if isinstance(item, pd.Interval):
            return plain({"left": item.left, "right": item.right})
        # NaN is pandas' own word for a missing value.
        return None if isinstance(item, float) and np.isnan(item) else plain(item)

    read = pd.read_parquet(path)
    expected = {name: [value(item) for item in read[name]] for name in read.columns}
    # pandas reads the integers in a struct as floats if one is missing.
    return expected | {"record": from_arrow(pq.read_table(path, columns=["record"]))["record"]}


def by_polars(path, zone):
    values = samples(zone)
    frame = pl.from_arrow(arrow_table(zone).drop_columns("lookup")).with_columns(
        *(pl.Series(f"u{bits}", values[f"u{bits}"], getattr(pl, f"UInt{bits}")) for bits in (8, 16, 32, 64)),
        clock=pl.Series(values["clock"]),
        label=pl.col("label").cast(pl.Enum(["red", "green"])),
        word_coded=pl.col("word").cast(pl.Categorical),
        wall_ns=pl.col("wall").dt.cast_time_unit("ns"),
        instant_ms=pl.col("instant").dt.cast_time_unit("ms"),
        span_ns=pl.col("span").dt.cast_time_unit("ns"),
        span_ms=pl.col("span").dt.cast_time_unit("ms"),
        pair_fixed=pl.col("pair").cast(pl.Array(pl.Float64, 2)),
        nothing=pl.lit(None),
    )
    frame.write_parquet(path)
    return from_arrow(pl.read_parquet(path).to_arrow())


def by_duckdb(path, zone):
    values = samples(zone)
    table = arrow_table(zone)
    for name in ("u8", "u16", "u32", "u64", "clock", "uid"):
        table = table.append_column(name, pa.array([None if value is None else str(value) for value in values[name]]))
    connection = duckdb.connect(config={"threads": 1})
    connection.register("source", table)
    connection.execute(f"""SET TimeZone = '{zone}'; COPY (
        SELECT * EXCLUDE (span, long_span) REPLACE (
                u8::UTINYINT AS u8, u16::USMALLINT AS u16, u32::UINTEGER AS u32, u64::UBIGINT AS u64,
                clock::TIME AS clock, uid::UUID AS uid, label::ENUM('red', 'green') AS label),
            wall::TIMESTAMP_S AS wall_s, wall::TIMESTAMP_MS AS wall_ms, wall::TIMESTAMP_NS AS wall_ns,
            i32::HUGEINT AS huge, pair::DOUBLE[2] AS pair_fixed, to_json(record) AS document, NULL AS nothing,
            to_months(id * 7) + to_days(id) + to_milliseconds(id * 90500) AS months,
            (id + 1)::BIT::VARCHAR AS bits, [uid::UUID] AS uids, [instant] AS instants
        FROM source) TO '{path}' (FORMAT parquet)""")
    connection.execute("SET arrow_lossless_conversion = true")
    read = connection.read_parquet(path)
    expected = from_arrow(read.to_arrow_table())
    # Its Arrow has its own types for these.
    return expected | {name: [row[0] for row in read.select(name).fetchall()] for name in ("flag", "uids")}


def by_spark(path, zone):
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
    }
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    spark.conf.set("spark.sql.session.timeZone", zone)
    pq.write_table(arrow_table(zone), "for_spark.parquet")
    source = spark.read.parquet("for_spark.parquet")
    source.selectExpr(
        *(name for name in source.columns if not name.endswith("span")),
        *(
            f"make_dt_interval(0, 0, 0, CAST({name} AS DECIMAL(18, 0)) / 1000000) AS {name}"
            for name in ("span", "long_span")
        ),
        "make_ym_interval(id, -7) AS months",
        "CAST(label AS VARCHAR(5)) AS label_bounded",
        "array(instant, TIMESTAMP '9999-12-31 00:00:00') AS instants",
        "named_struct('at', instant, 'days', array(day)) AS moments",
        "parse_json(to_json(record)) AS variant",
    ).coalesce(1).write.parquet(path)
    read = spark.read.parquet(path).sort("id")
    expected = from_arrow(read.drop("months", "variant").toArrow())
    rest = read.selectExpr("CAST(months AS INT)", "to_json(variant)").collect()
    return expected | {
        "months": [Interval(months, 0, 0) for months, _ in rest],
        "variant": [text and json.loads(text) for _, text in rest],
    }


def by_fastavro(path, zone):
    def logical(kind, name, **more):
        return {"type": kind, "logicalType": name, **more}

    def array(items):
        return {"type": "array", "items": items}

    values = samples(zone)
    fields = [{"name": "n", "type": ["null", "long"]}, {"name": "s", "type": ["null", "string"]}]
    types = {
        "id": "int",
        "flag": "boolean",
        "i32": "int",
        "i64": "long",
        "f32": "float",
        "f64": "double",
        "non_finite": "double",
        "d9": logical("fixed", "decimal", size=4, precision=9, scale=2) | {"name": "d9"},
        "d38": logical("bytes", "decimal", precision=38, scale=10),
        "d60": logical("bytes", "decimal", precision=60, scale=20),
        "word": "string",
        "label": {"type": "enum", "name": "label", "symbols": ["red", "green"]},
        "raw": "bytes",
        "raw_fixed": {"type": "fixed", "name": "sixteen", "size": 16},
        "uid": logical("string", "uuid"),
        "day": logical("int", "date"),
        "clock": logical("long", "time-micros"),
        "clock_ms": logical("int", "time-millis"),
        "wall": logical("long", "local-timestamp-micros"),
        "wall_ms": logical("long", "local-timestamp-millis"),
        "instant": logical("long", "timestamp-micros"),
        "instant_ms": logical("long", "timestamp-millis"),
        "numbers": array(["null", "long"]),
        "words": array(["null", "string"]),
        "ragged": array(["null", array("int")]),
        "record": {"type": "record", "name": "inner", "fields": fields},
        "lookup": {"type": "map", "values": ["null", "int"]},
    }
    values |= {f"{name}_ms": with_unit(values[name], "ms") for name in ("clock", "wall", "instant")}
    values |= {"raw_fixed": [uid and uid.bytes for uid in values["uid"]], "nothing": [None] * ROWS}
    values["either"] = [2**40, 1, *values["i32"][2:]]
    unions = {name: ["null", kind] for name, kind in types.items()}
    unions |= {"nothing": "null", "either": ["null", "int", "long"]}
    schema = {
        "type": "record",
        "name": "row",
        "fields": [{"name": name, "type": kind} for name, kind in unions.items()],
    }
    with open(path, "wb") as file:
        fastavro.writer(file, schema, [{name: values[name][row] for name in unions} for row in range(ROWS)])
    with open(path, "rb") as file:
        rows = list(fastavro.reader(file))
    return {name: [row[name] for row in rows] for name in unions} | {
        "f32": [row["f32"] and Single(row["f32"]) for row in rows]
    }


def kind_of(name, values):
    """What a person would choose a column's type by."""
    present = [value for value in values if value is not None]
    first = present[0] if present else 0
    match first:
        case _ if name == "f32":
            return "single"
        case Nanos():
            return "timedelta" if name.endswith("span") else "datetime"
        case datetime() if first.tzinfo:
            return "instant"
        case int() if max(present, default=0) >= 2**63:
            return "Decimal"
        case list() | dict():
            return "json"
    return type(first).__name__


def main():
    getcontext().prec = 100
    cases, expected = [], {}
    for zone in ZONES:
        os.environ["TZ"] = zone
        clock.tzset()
        for write in (by_pyarrow, by_pandas, by_polars, by_duckdb, by_spark, by_fastavro):
            path = f"{write.__name__}_{zone.replace('/', '_')}"
            expected[path] = write(path, zone)
            columns = {name: kind_of(name, values) for name, values in expected[path].items()}
            cases.append({"path": path, "zone": zone, "columns": columns})
    Path("cases.json").write_text(json.dumps(cases))
    Path("expected.pickle").write_bytes(pickle.dumps(expected))


if __name__ == "__main__":
    main()
