"""Join a plate of cellprofiler_plate.py and write it as Parquet: {pandas,polars,duckdb} SOURCE OUT."""

import sqlite3
import sys
from pathlib import Path

JOINS = [
    ("Nuclei", "Cells_Parent_Nuclei", "Nuclei_ObjectNumber"),
    ("Cytoplasm", "Cells_ObjectNumber", "Cytoplasm_Parent_Cells"),
]


def with_pandas(source: Path, out: Path) -> None:
    import pandas as pd

    def table(name: str) -> pd.DataFrame:
        if (source / "plate.sqlite").exists():
            chunks = pd.read_sql(f"SELECT * FROM Per_{name}", sqlite3.connect(source / "plate.sqlite"), chunksize=5000)
            rows = pd.concat(chunks)
        else:
            rows = pd.read_csv(source / f"{name}.csv").add_prefix(f"{name}_")
        return rows.rename(columns={f"{name}_ImageNumber": "ImageNumber", "ObjectNumber": f"{name}_ObjectNumber"})

    cells = table("Image").merge(table("Cells"), on="ImageNumber")
    for name, ours, theirs in JOINS:
        cells = cells.merge(table(name), how="left", left_on=["ImageNumber", ours], right_on=["ImageNumber", theirs])
    cells.to_parquet(out, use_dictionary=False)


def with_polars(source: Path, out: Path) -> None:
    import polars as pl

    def table(name: str) -> pl.LazyFrame:
        rows = pl.scan_csv(source / f"{name}.csv")
        return rows.rename(lambda column: column if column == "ImageNumber" else f"{name}_{column}")

    cells = table("Image").join(table("Cells"), on="ImageNumber")
    for name, ours, theirs in JOINS:
        cells = cells.join(table(name), how="left", left_on=["ImageNumber", ours], right_on=["ImageNumber", theirs])
    cells.sink_parquet(out, compression="snappy", statistics=False)


def with_duckdb(source: Path, out: Path) -> None:
    import duckdb

    database = duckdb.connect()
    for name in ("Image", "Cells", "Nuclei", "Cytoplasm"):
        database.read_csv(str(source / f"{name}.csv")).create_view(name)
    database.sql("""
        SELECT * FROM Image JOIN Cells USING (ImageNumber)
        LEFT JOIN Nuclei ON Nuclei.ImageNumber = Cells.ImageNumber AND Nuclei.ObjectNumber = Cells.Parent_Nuclei
        LEFT JOIN Cytoplasm ON Cytoplasm.ImageNumber = Cells.ImageNumber AND Parent_Cells = Cells.ObjectNumber
    """).write_parquet(str(out))


if __name__ == "__main__":
    peer, source, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    out.mkdir(parents=True)
    {"pandas": with_pandas, "polars": with_polars, "duckdb": with_duckdb}[peer](source, out / "plate.parquet")
