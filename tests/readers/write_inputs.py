"""Writes input for the export tests with other projects' libraries: `write_inputs.py FUNCTION`, into this directory."""

import bz2
import gzip
import sys
import zlib
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

PEOPLE = [{"id": number, "name": f"name{number}", "qty": number % 7} for number in range(1, 1001)]
KEY = UUID("0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9")


def in_input(name: str) -> Path:
    Path("in").mkdir(exist_ok=True)
    return Path("in", name)


def parquet_layouts() -> None:
    table = pa.Table.from_pylist(PEOPLE)
    for codec in ["none", "snappy", "gzip", "zstd", "lz4"]:
        pq.write_table(table, in_input(f"{codec}.parquet"), compression=codec)
    # Hive names its files without a suffix.
    pq.write_table(table, in_input("000000_0"), version="1.0", store_schema=False)
    pq.write_table(table, in_input("groups.gz.parquet"), row_group_size=37, data_page_version="2.0", compression="gzip")
    encodings = {"id": "DELTA_BINARY_PACKED", "name": "DELTA_BYTE_ARRAY", "qty": "BYTE_STREAM_SPLIT"}
    pq.write_table(table, in_input("delta.parquet"), use_dictionary=False, column_encoding=encodings)


def parquet_types() -> None:
    columns = {
        "u8": (255, pa.uint8()),
        "u32": (2**32 - 1, pa.uint32()),
        "u64": (2**64 - 1, pa.uint64()),
        "single": (0.1, pa.float32()),
        "small": (Decimal("-0.05"), pa.decimal128(5, 2)),
        "wide": (Decimal(f"{10**41}.00001"), pa.decimal256(50, 5)),
        "category": ("red", pa.dictionary(pa.int8(), pa.string())),
        "large": ("é🥄", pa.large_string()),
        "fixed": (b"\x00\xff", pa.binary(2)),
        "key": (KEY.bytes, pa.uuid()),
        "day": (date(1, 1, 1), pa.date32()),
        "clock_ms": (time(13, 14, 15, 160000), pa.time32("ms")),
        "clock_ns": (time(23, 59, 59, 999999), pa.time64("ns")),
        "at_ms": (-500, pa.timestamp("ms")),
        "at_ns": (datetime(2024, 5, 6, 7, 8, 9, 123456), pa.timestamp("ns")),
        "zoned": (datetime(2025, 10, 26, 0, 30, tzinfo=UTC), pa.timestamp("us", "Europe/Berlin")),
        "list": ([1, None], pa.large_list(pa.int64())),
        "nothing": (None, pa.null()),
    }
    table = pa.table({"id": [1, 2]} | {name: pa.array([value, None], kind) for name, (value, kind) in columns.items()})
    pq.write_table(table, in_input("types.parquet"), store_decimal_as_integer=True)


def awkward_parquet() -> None:
    as_hive = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    fine = pa.table({"at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))})
    pq.write_table(fine, "nanoseconds.parquet")
    pq.write_table(fine, "nanoseconds96.parquet", **as_hive)
    pq.write_table(pa.table({"id": [1], "nested": [{"a": 1, "b": 2}]}), "nested.parquet")
    pq.write_table(pa.table({"id": [2, 3], "at": [datetime(1600, 3, 1), datetime.max]}), "far96.parquet", **as_hive)


def evolved_parquet() -> None:
    pq.write_table(pa.table({"id": pa.array([1], pa.int32()), "name": ["ann"], "qty": [10]}), in_input("a.parquet"))
    pq.write_table(pa.table({"qty": [20.0], "id": [2], "name": ["bob"]}), in_input("b.parquet"))
    pq.write_table(pa.table({"id": [3], "name": ["cy"]}), in_input("c.parquet"))


def write_avro(name: str, types: dict[str, Any], rows: list[dict[str, Any]], codec: str = "null") -> None:
    schema = {"type": "record", "name": "row", "fields": [{"name": key, "type": kind} for key, kind in types.items()]}
    with in_input(name).open("wb") as stream:
        fastavro.writer(stream, schema, rows, codec=codec, sync_interval=1000)


def avro_codecs() -> None:
    types = {"qty": ["null", "long"], "id": "int", "name": "string"}
    for codec in ["deflate", "snappy", "zstandard", "bzip2", "xz"]:
        write_avro(f"{codec}.avro", types, PEOPLE, codec)
    write_avro("000000_0", types, PEOPLE)


def avro_types() -> None:
    def logical(kind: str, name: str) -> dict[str, Any]:
        return {"type": kind, "logicalType": name}

    digits = {"precision": 9, "scale": 2}
    columns = {
        "tone": ("very_high", {"type": "enum", "name": "tone", "symbols": ["low", "very_high"]}),
        "fixed": (b"\x00\xff", {"type": "fixed", "name": "pair", "size": 2}),
        "price": (Decimal("-0.05"), logical("bytes", "decimal") | digits),
        "packed": (Decimal("1234567.89"), logical("fixed", "decimal") | digits | {"name": "packed", "size": 4}),
        "key": (KEY, logical("string", "uuid")),
        "day": (date(1969, 12, 31), logical("int", "date")),
        "clock": (time(13, 14, 15, 160000), logical("int", "time-millis")),
        "instant": (-500, logical("long", "timestamp-millis")),
        "wall": (datetime(2024, 5, 6, 7, 8, 9, 123456), logical("long", "local-timestamp-micros")),
        "list": (["a", "b c"], {"type": "array", "items": "string"}),
        "ok": (True, "boolean"),
    }
    # Spark puts null last in its unions, where Sqoop puts it first.
    types = {"id": "int"} | {name: [kind, "null"] for name, (_, kind) in columns.items()} | {"nothing": "null"}
    values = {name: value for name, (value, _) in columns.items()}
    write_avro("types.avro", types, [values | {"id": 1, "nothing": None}, dict.fromkeys(types) | {"id": 2}])


def compressed_text() -> None:
    text = "".join("{id},{name},{qty}\n".format(**row) for row in PEOPLE).encode()
    # As `cat` joins them, with the seam in the middle of a record.
    halves = [text[:5003], text[5003:]]
    in_input("part.gz").write_bytes(b"".join(map(gzip.compress, halves)))
    in_input("part.bz2").write_bytes(b"".join(map(bz2.compress, halves)))
    in_input("part.zst").write_bytes(b"".join(pa.compress(half, "zstd", asbytes=True) for half in halves))
    in_input("part.deflate").write_bytes(zlib.compress(text))


def spark_output() -> None:
    # Imported here, since it takes longer than all the other writers together.
    from spark import session

    frame = session().sql("""
        SELECT * FROM VALUES
            (1, TIMESTAMP '2024-05-06 07:08:09.123456', -0.05, 'a,"b"', 'north/east'),
            (2, TIMESTAMP '1969-12-31 23:59:59.500001', 1234567.89, '', NULL),
            (3, TIMESTAMP '9999-12-31 23:59:59.999999', NULL, NULL, 'south') AS rows (id, at, price, note, region)""")
    frame.write.partitionBy("region").parquet("parquet")
    frame.write.csv("csv", header=True, escape='"', timestampFormat="yyyy-MM-dd'T'HH:mm:ss.SSSSSS")
    # Hive's layout, with decimals in fixed-length arrays.
    session().conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    frame.write.parquet("legacy")
    session().stop()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
