"""Streams each table's queries through ConnectorX, one connection each, into a file."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import connectorx
import pyarrow.csv
import pyarrow.parquet

# A batch becomes a row group. The default of 10,000 rows makes the file larger and slower to write.
BATCH_ROWS = 65_536

job = json.loads(Path("job.json").read_text())


def copy(directory: str, queries: list[str]) -> None:
    file = Path(directory, "part")
    file.parent.mkdir(parents=True)
    batches = connectorx.read_sql(job["url"], queries, return_type="arrow_stream", batch_size=BATCH_ROWS)
    if job["to"] == "text":
        writer = pyarrow.csv.CSVWriter(
            file, batches.schema, write_options=pyarrow.csv.WriteOptions(include_header=False)
        )
    else:
        writer = pyarrow.parquet.ParquetWriter(file, batches.schema, compression="snappy")
    with writer:
        for batch in batches:
            writer.write_batch(batch)


with ThreadPoolExecutor(job["connections"]) as pool:
    list(pool.map(copy, job["queries"].keys(), job["queries"].values()))
