"""Writes the same rows as CSV with each library's defaults, into the current directory."""

import json
import sys
from datetime import date, datetime

import duckdb
import pandas as pd
import polars as pl

NOTES = json.loads(sys.argv[1])
COLUMNS = {
    "id": list(range(1, len(NOTES) + 1)),
    "note": NOTES,
    "qty": [None] + [1234] * (len(NOTES) - 1),
    "weight": [1.234] * len(NOTES),
    "day": [date(2024, 1, 2)] * len(NOTES),
    "at": [datetime(2024, 1, 2, 3, 4, 5, 123000)] * len(NOTES),
    "paid": [True] * len(NOTES),
}

frame = pl.DataFrame(COLUMNS)
frame.write_csv("polars.csv")
pd.DataFrame(COLUMNS).to_csv("pandas.csv")
duckdb.from_arrow(frame.to_arrow()).write_csv("duckdb.csv")
