"""Open every table of a results folder with pandas, Polars and DuckDB, and print its rows if they agree."""

import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl

for table in sorted(Path(sys.argv[1]).glob("[a-z]*/")):
    frames = [
        pl.from_pandas(pd.read_parquet(table)),
        pl.read_parquet(table),
        duckdb.read_parquet(f"{table}/*.parquet").pl(),
    ]
    rows = [frame.rows() for frame in frames]
    assert rows[0] == rows[1] == rows[2], table.name
    print(table.name, len(rows[0]))
