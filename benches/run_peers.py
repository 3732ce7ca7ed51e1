"""The core of a run by other means: each plate's control quintiles, and each well's cells in each bin. PEER SCREEN

`polars_medians` and `pycytominer` find only each well's medians.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.csv
import pyarrow.parquet as pq

WELL, SHARES = "Metadata_Well", (0.2, 0.4, 0.6, 0.8)


def in_blocks(file: Path, size: int) -> list[list[str]]:
    features = [name for name in pq.read_schema(file).names if not name.startswith("Metadata_")]
    return [features[first : first + size] for first in range(0, len(features), size)]


def numpy(file: Path, controls: list[str]) -> None:
    import os

    import numpy as np

    footer = pq.read_metadata(file)
    coded = pq.read_table(file, columns=[WELL], read_dictionary=[WELL]).unify_dictionaries()[WELL].combine_chunks()
    wells = coded.indices.to_numpy().astype(np.int64)
    control_rows = np.flatnonzero(np.isin(coded.dictionary.to_numpy(zero_copy_only=False), controls)[wells])

    def count(offsets: Any, names: list[str]) -> None:
        for column in pq.ParquetFile(file, metadata=footer).read(names, use_threads=False).columns:
            values = column.to_numpy()
            # A NaN passes no comparison, and so is left in bin 0.
            bins = np.isfinite(values).view(np.int8)
            for cutoff in np.nanquantile(values[control_rows], SHARES, method="weibull").astype(values.dtype):
                bins += (values >= cutoff).view(np.int8)
            np.bincount(offsets + bins)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(partial(count, 6 * wells), in_blocks(file, 16)))


def polars(file: Path, controls: list[str]) -> None:
    import polars as pl

    for names in in_blocks(file, 100):
        cells = pl.read_parquet(file, columns=[WELL, *names]).fill_nan(None)
        usual = cells.filter(pl.col(WELL).is_in(controls)).select(names)
        cutoffs = [usual.quantile(share, "linear").row(0) for share in SHARES]
        counts = [
            pl.col(name).lt(cutoff).sum().alias(f"{name} {rank}")
            for rank, row in enumerate(cutoffs)
            for name, cutoff in zip(names, row, strict=True)
        ]
        cells.group_by(WELL).agg(pl.col(names).count(), *counts)


def duckdb(file: Path, controls: list[str]) -> None:
    import duckdb

    database = duckdb.connect()
    database.execute(f"SET parquet_metadata_cache = true; CREATE VIEW cells AS FROM '{file}'")
    for names in in_blocks(file, 100):
        quantiles = ", ".join(f"quantile_cont({name}, {list(SHARES)})" for name in names)
        [cutoffs] = database.execute(f"SELECT {quantiles} FROM cells WHERE {WELL} IN $1", [controls]).fetchall()
        counts = [
            f"count_if({name} < '{edge}')"
            for name, edges in zip(names, cutoffs, strict=True)
            for edge in (*edges, "inf")
        ]
        database.execute(f"SELECT {WELL}, {', '.join(counts)} FROM cells GROUP BY ALL").fetchall()


def polars_medians(file: Path, _: list[str]) -> None:
    import polars as pl

    for names in in_blocks(file, 100):
        pl.read_parquet(file, columns=[WELL, *names]).fill_nan(None).group_by(WELL).median()


def pycytominer(file: Path, _: list[str]) -> None:
    import pandas as pd
    from pycytominer import aggregate

    aggregate(pd.read_parquet(file), strata=[WELL], operation="median")


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    layout = pyarrow.csv.read_csv(folder / "layout.csv").to_pylist()
    for plate in sorted((folder / "cells").iterdir()):
        globals()[sys.argv[1]](plate, [well[WELL] for well in layout if well["Metadata_compound"] == "DMSO"])
