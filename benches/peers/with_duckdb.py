"""Runs the job's statements in DuckDB, side by side."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

job = json.loads(Path("job.json").read_text())
for directory in job["directories"]:
    Path(directory).mkdir(parents=True)
with duckdb.connect() as connection, ThreadPoolExecutor(job["connections"]) as pool:
    connection.execute(job["setup"])
    for running in [pool.submit(connection.cursor().execute, statement) for statement in job["statements"]]:
        running.result()
