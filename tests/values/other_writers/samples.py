"""Writes small files with pyarrow into the current directory. The argument names the function to run."""

import json
import struct
import sys

import pyarrow as pa
import pyarrow.parquet as pq


def write(path, metadata=None, **columns):
    pq.write_table(pa.table(columns, metadata=metadata), path)


def nanoseconds():
    at = 1_714_979_289_123_456_000
    for path, rest in (("whole", 0), ("fine", 789)):
        write(
            path,
            at=pa.array([at + rest], pa.timestamp("ns")),
            span=pa.array([-90_000_001_000 - rest], pa.duration("ns")),
            clock=pa.array([1_000 + rest], pa.time64("ns")),
        )


def repeated_key():
    write("in", id=[1, 2], v=pa.array([[("a", 1), ("b", 2)], [("a", 1), ("a", 2)]], pa.map_(pa.string(), pa.int8())))


def sixteen_bytes():
    write("in", v=pa.array([bytes(range(0x40, 0x50))], pa.binary(16)))


def geoparquet():
    """Berlin, and a line, in several coordinate systems."""
    point = struct.pack("<BI2d", 1, 1, 13.4, 52.5)
    line = struct.pack(">BII4d", 0, 2, 2, 100.5, 1, 3, 4)
    systems = {
        "default": {},
        "mercator": {"crs": {"type": "ProjectedCRS", "id": {"authority": "EPSG", "code": 3857}}},
        "unknown": {"crs": None},
        "custom": {"crs": {"type": "ProjectedCRS", "name": "site grid"}},
    }
    for path, crs in systems.items():
        column = {"encoding": "WKB", "geometry_types": []} | crs
        geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}
        write(path, {"geo": json.dumps(geo)}, id=[1, 2, 3], shape=[point, line, None])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
