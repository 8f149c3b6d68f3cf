"""Serves the tests of this folder with files that other projects' libraries write."""

import bz2
import gzip
import json
import lzma
import os
import struct
import zlib
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import cramjam
import duckdb
import fastavro
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from protocol import serve

KEY = UUID("0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9")
POINT = struct.pack("<BIdd", 1, 1, 13.5, 52.25)


def durations() -> None:
    lengths = {unit: pa.array([timedelta(seconds=90)], pa.duration(unit)) for unit in ["s", "ms", "us", "ns"]}
    pq.write_table(pa.table(lengths), "pyarrow.parquet")
    pd.DataFrame({"d": pd.to_timedelta([-90.5], unit="s")}).to_parquet("pandas.parquet")
    # Arrow has no integer of 128 bits, so other libraries cannot parse this file's schema.
    wide = pl.Series([-(2**127)], dtype=pl.Int128)
    pl.DataFrame({"d": [timedelta(seconds=90)], "wide": wide}).write_parquet("polars.parquet")
    pq.write_table(pa.table({"d": [{"all": [timedelta(seconds=90)]}]}), "nested.parquet")


def duckdb_types() -> None:
    duckdb.sql(f"""COPY (SELECT INTERVAL '14 months 3 days 4.5 seconds' AS span, UUID '{KEY}' AS key,
        '{{"a": [1]}}'::JSON AS doc, [UUID '{KEY}'] AS keys) TO 'types.parquet'""")
    duckdb.sql("COPY (SELECT TIMETZ '01:02:03.5+02' AS clock, 'NULL' AS k) TO 'in' (FORMAT parquet, PARTITION_BY k)")
    duckdb.sql("""COPY (SELECT d::DATE AS day, d::TIMESTAMPTZ AS instant, d::TIMESTAMP AS wall
        FROM (VALUES ('-infinity'), ('infinity')) AS ends (d)) TO 'infinite.parquet'""")
    duckdb.sql("COPY (SELECT 1 AS id, {'a': 1}::VARIANT AS v) TO 'variant.parquet'")


def indexes() -> None:
    frame = pd.DataFrame({"id": [101, 102, 103], "name": ["a", "b", "c"]})
    frame[["name"]].set_index(pd.RangeIndex(101, 104, name="id")).to_parquet("range.parquet", row_group_size=2)
    frame[["name"]].set_index(pd.RangeIndex(30, 9, -10, name="id")).to_parquet("falling.parquet")
    frame.set_index("id").to_parquet("set.parquet")
    frame.set_index(["id", "name"]).to_parquet("multiple.parquet")
    frame.set_index("name", drop=False).to_parquet("kept.parquet")
    frame.set_index(pd.Index([7, 2, 5])).to_parquet("filtered.parquet")
    frame.set_index(pd.Index([7, 2, 5])).to_csv("filtered.csv")
    frame.set_index(pd.Index(["x", "y", "z"])).to_parquet("labelled.parquet")
    frame.set_index(pd.Index(["x", "y", "z"])).to_csv("labelled.csv")
    frame[["name"]].to_parquet("plain.parquet")
    periods = {name: pd.period_range("2024-02-29", periods=1, freq=name) for name in ["D", "M", "Q", "Y", "W"]}
    pd.DataFrame({name.lower(): values for name, values in periods.items()}).to_parquet("periods.parquet")


def fine_times() -> None:
    as_hive = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    Path("mixed").mkdir()
    fine = pa.table({"at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))})
    pq.write_table(fine, "int96.parquet", **as_hive)
    pq.write_table(fine, "mixed/a.parquet")
    pq.write_table(pa.table({"at": pa.array([1_700_000_001_000], pa.timestamp("ms"))}), "mixed/b.parquet")
    instant = pa.table({"at": [datetime(2024, 1, 2, 15, tzinfo=UTC)]})
    pq.write_table(instant, "instant96.parquet", use_deprecated_int96_timestamps=True)


def geoparquet() -> None:
    mercator = {"type": "ProjectedCRS", "id": {"authority": "EPSG", "code": 3857}}
    columns = {"usual": {}, "named": {"crs": mercator}, "unknown": {"crs": None}}
    described = {name: {"encoding": "WKB", "geometry_types": []} | entry for name, entry in columns.items()}
    geo = json.dumps({"version": "1.1.0", "primary_column": "usual", "columns": described})
    pq.write_table(pa.table({name: [POINT] for name in columns}).replace_schema_metadata({"geo": geo}), "geo.parquet")


def systems() -> None:
    Path("in").mkdir()
    for number, crs in [(1, "OGC:CRS84"), (2, "EPSG:3857")]:
        geo = {"version": "1.1.0", "primary_column": "g", "columns": {"g": {"encoding": "WKB", "crs": crs}}}
        table = pa.table({"id": [number], "g": [POINT]})
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), f"in/{number}.parquet")


def indexes_with_values() -> None:
    frame = pd.DataFrame({"name": ["a", "b", "c"]})
    named = pa.Table.from_pandas(frame.set_index(pd.RangeIndex(101, 104, name="id")))
    ds.write_dataset(named, "split", format="parquet", max_rows_per_file=2, max_rows_per_group=2)
    frame.set_index(pd.Index([101, 205, 307])).to_parquet("ids.parquet")
    frame.set_index(pd.RangeIndex(101, 104)).to_parquet("range.parquet")
    frame.set_index(pd.Index([101, 205, 307])).to_csv("ids.csv")
    frame.to_csv("counted.csv")
    frame.set_index(pd.period_range("2024-01", periods=3, freq="M")).to_parquet("periods.parquet")
    frame.set_index(pd.to_timedelta([1, 2, 3], unit="s")).to_parquet("spans.parquet")


def tensors() -> None:
    values = np.arange(12, dtype="int32").reshape(2, 2, 3)
    table = pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(values)})
    pq.write_table(table, "shaped.parquet")
    with pa.ipc.new_file("shaped.arrow", table.schema) as writer:
        writer.write(table)
    permuted = pa.FixedShapeTensorArray.from_numpy_ndarray(values.transpose(0, 2, 1))
    pq.write_table(pa.table({"v": permuted}), "permuted.parquet")


def chunks() -> None:
    for folder in ["in", "unlike", "units"]:
        Path(folder).mkdir()
    pd.DataFrame({"id": [1], "n": [None]}).to_parquet("in/a.parquet")
    pd.DataFrame({"n": [5, 6, 7], "id": [2, 3, 4]}, index=[7, 2, 5]).to_parquet("in/b.parquet")
    pd.DataFrame({"id": [5], "n": [None]}).to_parquet("in/c.parquet")
    pd.DataFrame({"id": [1], "n": [1]}).to_parquet("unlike/a.parquet")
    pd.DataFrame({"id": [2], "n": ["x"]}).to_parquet("unlike/b.parquet")
    for name, unit in [("a", "us"), ("b", "ns")]:
        pq.write_table(pa.table({"t": pa.array([1001], pa.timestamp(unit))}), f"units/{name}.parquet")
    pq.write_table(pa.table({"t": pa.array([2**62], pa.timestamp("ms"))}), "far.parquet")
    frame = pd.DataFrame({"k": list("aabb"), "v": [1, 2, 3, 4]}, index=pd.RangeIndex(101, 105, name="id"))
    frame.to_parquet("parted", partition_cols=["k"])
    pd.DataFrame({"id": [1, 2, 3], "u": [KEY.bytes] * 3, "j": [{"a": 1}] * 3}, index=[7, 2, 5]).to_parquet("v.parquet")


def pages() -> None:
    table = pa.table({"id": [0x01020304]})
    pq.write_table(table, "brotli.parquet", compression="brotli", write_page_checksum=True)
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, "flipped.parquet", write_page_checksum=True, **plain)
    flipped = Path("flipped.parquet")
    flipped.write_bytes(flipped.read_bytes().replace(b"\x04\x03\x02\x01", b"\x05\x03\x02\x01"))
    Path("cut").write_bytes(Path("brotli.parquet").read_bytes()[:-9])


def polars_partitions() -> None:
    pl.DataFrame({"id": [1, 2], "day": [date(2024, 1, 2), None]}).write_parquet("in", partition_by="day")


def write_avro(name: str, types: dict[str, Any], rows: list[list[Any]], metadata: dict[str, str] | None = None) -> None:
    schema = {"type": "record", "name": "row", "fields": [{"name": key, "type": kind} for key, kind in types.items()]}
    with open(name, "wb") as stream:
        fastavro.writer(stream, schema, [dict(zip(types, row, strict=True)) for row in rows], metadata=metadata)


def avro_unions() -> None:
    types = {
        "id": ["int"],
        "whole": ["null", "int", "long"],
        "real": ["float", "double", "null"],
        "mixed": ["null", "long", "double", "string"],
        "list": {"type": "array", "items": ["int", "long", "null"]},
    }
    rows = [[1, 7, ("float", 0.5), 2**62 + 1, [1, None, 2**40]], [2, 2**40, ("double", 0.1), "x", []]]
    write_avro("unions.avro", types, [*rows, [3, None, None, None, []]])
    point = {"type": "record", "name": "point", "fields": [{"name": "x", "type": "int"}]}
    write_avro("unlike.avro", {"id": "int", "u": ["null", "int", point]}, [[1, 5], [2, {"x": 6}], [3, None]])
    nested = {"m": {"type": "map", "values": ["null", "string", "long"]}, "f": ["int", "float"]}
    write_avro("nested.avro", nested, [[{"a": "7", "b": 7, "c": None}, 0.1]])


def avro_oddities() -> None:
    point = {"type": "record", "name": "point", "fields": [{"name": "x", "type": "int"}]}
    types = {
        "größe": ["null", "string", point],
        "list": {"type": "array", "items": ["string", "long"]},
        "wide": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 77, "scale": 38}],
    }
    write_avro("in", types, [["a", ["b", 7], Decimal("-0.05")], [{"x": 6}, [], Decimal(10**38)]])


def avro_times() -> None:
    instant = {"type": "long", "logicalType": "timestamp-millis"}
    row = [datetime(2024, 1, 2, 15, tzinfo=UTC)]
    write_avro("plain.avro", {"at": instant}, [row])
    write_avro("hive", {"at": instant}, [row], {"writer.time.zone": "Asia/Tokyo", "note": "x" * 5000})
    # The properties and keys of Spark's writer, which pyspark does not include.
    types = {
        "d": {"type": "long", "spark.sql.catalyst.type": "interval day to second"},
        "m": {"type": "int", "spark.sql.catalyst.type": "interval year to month"},
        "wall": {"type": "long", "logicalType": "local-timestamp-micros"},
        "span": {"type": "fixed", "name": "span", "size": 12, "logicalType": "duration"},
    }
    legacy = {"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}
    year_1000 = (datetime(1000, 1, 1) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    write_avro("spark.avro", types, [[90_000_000, 14, year_1000, struct.pack("<3I", 1, 2, 3000)]], legacy)


def joined_streams() -> None:
    codecs: dict[str, Any] = {
        "gz": gzip.compress,
        "deflate": zlib.compress,
        "bz2": bz2.compress,
        "xz": lzma.compress,
        "zst": cramjam.zstd.compress,
        "lz4": cramjam.lz4.compress,
        "snappy": cramjam.snappy.compress,
    }
    for folder in "whole", "cut":
        Path(folder).mkdir()
    for suffix, compress in codecs.items():
        joined = b"".join(bytes(compress(part)) for part in [b"1\n2", b"", b"2\n3\n", b"4\n"])
        Path(f"whole/part.{suffix}").write_bytes(joined)
        # An LZ4 frame then ends between two blocks.
        Path(f"cut/part.{suffix}").write_bytes(joined[:-8] if suffix == "lz4" else joined[:-3])


def write(function: str, directory: str) -> None:
    os.chdir(directory)
    globals()[function]()


if __name__ == "__main__":
    serve(write)
