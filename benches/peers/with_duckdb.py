"""Runs the job's statements in DuckDB, side by side."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import duckdb

job = json.loads(os.environ["BENCH_JOB"])
if "directory" in job:
    os.mkdir(job["directory"])
with duckdb.connect() as connection, ThreadPoolExecutor() as pool:
    connection.execute(job["setup"])
    for running in [pool.submit(connection.cursor().execute, statement) for statement in job["statements"]]:
        running.result()
