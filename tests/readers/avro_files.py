"""Avro as fastavro reads it."""

import json
from typing import Any

import fastavro
from spelling import spell

# The names that parquet_files gives to the same types.
NAMES = {
    "int": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "bytes": "binary",
    "time-micros": "time[us]",
    "local-timestamp-micros": "timestamp[us]",
    "timestamp-micros": "timestamp[us, UTC]",
}


def type_name(kind: Any) -> str:
    match kind:
        case ["null", other] | [other, "null"]:
            return type_name(other)
        case {"type": "array", "items": items}:
            return f"list<{type_name(items)}>"
        case {"logicalType": "decimal"}:
            return f"decimal({kind['precision']},{kind.get('scale', 0)})"
        case {"logicalType": name} | {"type": name}:
            return type_name(name)
        case _:
            return NAMES.get(kind, str(kind))


def read_avro(path: str) -> dict[str, Any]:
    with open(path, "rb") as stream:
        reader: Any = fastavro.reader(stream)
        schema = json.loads(reader.metadata["avro.schema"])
        types = [type_name(field["type"]) for field in schema["fields"]]
        rows = [[spell(value, kind) for value, kind in zip(row.values(), types, strict=True)] for row in reader]
    return {
        "names": [field["name"] for field in schema["fields"]],
        "types": types,
        "rows": rows,
        "details": {"schema": schema, "codec": reader.codec},
    }
