"""Write DuckDB's answer to each line of queries.sql, on the cells of all.parquet, as NUMBER.parquet."""

from pathlib import Path

import duckdb
import pyarrow.parquet as pq

database = duckdb.connect()
database.execute("CREATE TABLE cells AS FROM 'all.parquet'")
for number, query in enumerate(Path("queries.sql").read_text().splitlines()):
    rows = database.execute(query).to_arrow_table()
    pq.write_table(rows.rename_columns([f"c{place}" for place in range(rows.num_columns)]), f"{number}.parquet")
