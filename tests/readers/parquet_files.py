"""Parquet as pyarrow reads it."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from spelling import spell

NAMES = {
    "bool": "boolean",
    "float": "float32",
    "double": "float64",
    "date32[day]": "date",
    "large_string": "string",
    "string_view": "string",
    "large_binary": "binary",
    "binary_view": "binary",
}


def type_name(kind: Any) -> str:
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return f"list<{type_name(kind.value_type)}>"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        # Parquet itself records only whether a timestamp is an instant.
        return f"timestamp[{kind.unit}{', UTC' if kind.tz else ''}]"
    return NAMES.get(str(kind), str(kind))


def stored_type(kind: Any) -> Any:
    """Dates and timestamps as integers, since Python's own types have a narrower range."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(stored_type(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pa.int64()
    return pa.int32() if pa.types.is_date32(kind) else kind


def read_parquet(path: str) -> dict[str, Any]:
    file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
    table = file.read()
    types = [type_name(kind) for kind in table.schema.types]
    columns = [
        [spell(value, name) for value in column.cast(stored_type(column.type)).to_pylist()]
        for column, name in zip(table.columns, types, strict=True)
    ]
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    return {
        "names": table.schema.names,
        "types": types,
        "rows": list(zip(*columns, strict=True)),
        "details": {
            "physical_types": [file.schema.column(index).physical_type for index in range(len(file.schema))],
            "codecs": sorted({chunk.compression for chunk in chunks}),
            "encodings": sorted({encoding for chunk in chunks for encoding in chunk.encodings}),
        },
    }
