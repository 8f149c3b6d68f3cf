"""Streams the job's queries through ConnectorX, one connection each, into a Parquet file."""

import json
import os
from pathlib import Path

import connectorx
import pyarrow.parquet

# A batch becomes a row group. The default of 10,000 rows makes the file larger and slower to write.
BATCH_ROWS = 65_536

job = json.loads(os.environ["BENCH_JOB"])
directory = Path(job["directory"])
directory.mkdir()
batches = connectorx.read_sql(job["url"], job["queries"], return_type="arrow_stream", batch_size=BATCH_ROWS)
with pyarrow.parquet.ParquetWriter(directory / "part.parquet", batches.schema, compression="snappy") as writer:
    for batch in batches:
        writer.write_batch(batch)
