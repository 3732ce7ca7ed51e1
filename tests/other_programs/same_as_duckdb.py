"""Queries on cells give DuckDB's answers, however the files are laid out."""

import io
import os
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

random = np.random.default_rng(3)
wells = pd.DataFrame(
    [(f"P{p}", f"{r}{c:02d}") for p in range(1, 4) for r in "ABC" for c in range(1, 9)], columns=["plate", "well"]
)
wells["drug"] = random.choice(np.array(["DMSO", "a", "b", "µ", None]), len(wells))
wells["dose"] = random.integers(0, 4, len(wells))
cells = wells[["plate", "well"]].loc[np.repeat(wells.index, random.choice([0, 1, 2, 90, 2500], len(wells)))]
count = len(cells)
cells = cells.reset_index(drop=True).assign(
    ObjectNumber=np.arange(count),
    x=random.normal(1e4, 1, count).astype("float32"),
    y=np.where(random.random(count) < 0.1, np.nan, random.normal(size=count)),
    n=random.poisson(2, count),
    flat=0.1,
)
cells.loc[cells.well == "A02", "y"] = np.nan
shuffled = cells.sample(frac=1, random_state=1)
LAYOUTS = {
    "by well": (cells, {}),
    "small pages": (
        cells,
        {"row_group_size": 7001, "data_page_size": 64, "write_batch_size": 300, "data_page_version": "2.0"},
    ),
    "no dictionaries": (cells, {"use_dictionary": False, "row_group_size": 5000}),
    "interleaved": (shuffled.sort_values("plate", kind="stable"), {"row_group_size": 4000}),
    "shuffled": (shuffled, {"compression": "zstd"}),
}
CONTROLS = "(SELECT plate, avg(y) AS m, stddev(y) AS s FROM cells WHERE drug = 'DMSO' GROUP BY plate) c"
QUERIES = f"""
SELECT plate, well, count(*), count(y), sum(y), avg(x), min(y), max(n), sum(n), avg(n) FROM cells GROUP BY 1, 2
SELECT drug, var_samp(x), var_pop(y), stddev(y), stddev_pop(x), covar_samp(x, y), covar_pop(y, n) FROM cells GROUP BY 1
SELECT plate, well, stddev(y), stddev(flat), median(y) FROM cells GROUP BY 1, 2
SELECT plate, corr(x, y), regr_slope(y, n) FROM cells GROUP BY 1
SELECT plate, avg(y), count(DISTINCT well), count(DISTINCT n) FROM cells GROUP BY 1
SELECT count(*), avg(y), min(well), max(drug), sum(dose), bool_or(y > 3) FROM cells
SELECT count(*), avg(y), median(y) FROM cells WHERE y > 100
SELECT count(*), avg(y) FROM cells WHERE drug = 'nothing'
SELECT plate, count(*) FROM cells WHERE drug = 'nothing' GROUP BY 1
SELECT plate, well, count(*) FROM cells WHERE y > 2.5 AND dose > 0 GROUP BY 1, 2
SELECT plate, count(*) FROM cells WHERE y > 2 OR drug IS NULL GROUP BY 1
SELECT left(well, 1), dose % 2, count(*) FILTER (WHERE y > 1) FROM cells GROUP BY 1, 2
SELECT plate, well, avg(y) FILTER (WHERE drug = 'a'), max(y) FILTER (WHERE n > 9) FROM cells GROUP BY 1, 2
SELECT plate, n > 2, drug, avg(y * dose), count(*) FROM cells GROUP BY 1, 2, 3 HAVING count(*) > 3
SELECT n, count(*) FROM cells GROUP BY n
SELECT floor(y * 3), floor(x), y > 0 AND x < 10000, count(*) FROM cells GROUP BY 1, 2, 3
SELECT plate, drug, count(*) FROM cells GROUP BY ROLLUP (plate, drug)
SELECT DISTINCT plate, drug FROM cells
SELECT plate, well, avg((y - m) / s) FROM cells JOIN {CONTROLS} USING (plate) GROUP BY 1, 2
SELECT cells.plate, count(*) FROM {CONTROLS} JOIN cells ON cells.plate = c.plate AND y > m + s GROUP BY 1
SELECT cells.plate, count(*), count(m) FROM cells LEFT JOIN {CONTROLS} ON cells.plate = c.plate AND dose > 1 GROUP BY 1
SELECT cells.plate, count(*), count(m) FROM cells LEFT JOIN {CONTROLS} ON cells.plate = c.plate AND y > m GROUP BY 1
SELECT k, count(*), count(y) FROM cells RIGHT JOIN (VALUES (1), (7)) t (k) ON dose = k GROUP BY 1
SELECT k, plate, avg(CASE WHEN y > k THEN 1 ELSE 0 END) FROM cells, (VALUES (0), (1)) t (k) GROUP BY 1, 2
SELECT k, count(*) FROM cells JOIN (VALUES ('A01', 1), ('A01', 2)) t (w, k) ON well = w GROUP BY 1
SELECT plate, count(*) FROM cells WHERE well IN (SELECT well FROM cells WHERE y > 3) GROUP BY 1
SELECT plate, count(*) FROM cells WHERE drug NOT IN (SELECT drug FROM cells WHERE dose = 0 GROUP BY 1) GROUP BY 1
SELECT plate, count(*) FROM cells a WHERE NOT EXISTS (SELECT 1 FROM cells b WHERE a.well = well AND y > 3) GROUP BY 1
SELECT plate, count(*) FROM cells WHERE y > (SELECT avg(y) + stddev(y) FROM cells WHERE drug = 'DMSO') GROUP BY 1
SELECT plate, count(*) FROM cells a WHERE y > (SELECT avg(y) FROM cells b WHERE a.plate = b.plate) GROUP BY 1
SELECT plate, sum(CASE WHEN dose > 0 AND n > 1 THEN 6 / dose ELSE 0 END) FROM cells GROUP BY 1
SELECT plate, median(m), count(*) FROM (SELECT plate, well, avg(y) AS m FROM cells GROUP BY 1, 2) GROUP BY 1
SELECT plate, well, drug, y FROM cells WHERE y IS NOT NULL ORDER BY y * dose DESC, y LIMIT 7
SELECT drug, ObjectNumber FROM cells ORDER BY plate DESC, well, ObjectNumber LIMIT 5 OFFSET 3
SELECT y, ObjectNumber, well FROM cells WHERE y IS NOT NULL ORDER BY 1, 2
SELECT plate, upper(drug), y + dose, n FROM cells WHERE well = 'B03' AND n > 4
SELECT well, count(*) FROM cells WHERE y > 3 GROUP BY 1 UNION ALL SELECT plate, count(*) FROM cells GROUP BY 1
SELECT plate, max(r) FROM (SELECT plate, rank() OVER (PARTITION BY plate, well ORDER BY n) AS r FROM cells) GROUP BY 1
""".strip().splitlines()


def ordered(rows, query):
    """The rows, sorted unless the query fixes their order."""
    rows = rows.set_axis(range(rows.shape[1]), axis=1).astype(object)
    rows = rows.where(rows.notna(), None).to_numpy().tolist()
    if "LIMIT" in query or query.endswith("ORDER BY 1, 2"):
        return rows
    return sorted(
        rows, key=lambda row: [f"{value + 0.0:.5e}" if isinstance(value, float | int) else str(value) for value in row]
    )


def is_close(a, b):
    return a == b or isinstance(a, float | int) and isinstance(b, float | int) and abs(a - b) <= 1e-9 * max(1, abs(b))


wells.to_csv("map.csv", index=False)
database = duckdb.connect()
database.register("cells", pa.Table.from_pandas(cells.merge(wells)))
faults = []
for layout, (rows, options) in LAYOUTS.items():
    Path("cells.parquet").unlink(missing_ok=True)
    pq.write_table(
        pa.table({name: pa.array(column.to_numpy()) for name, column in rows.items()}), "cells.parquet", **options
    )
    for query in QUERIES:
        command = [
            os.environ["CYTOFUSION"],
            "sql",
            "--cells=cells.parquet",
            "--platemap=map.csv",
            "--format=parquet",
            query,
        ]
        ours = subprocess.run(command, capture_output=True)
        if ours.returncode:
            faults.append(f"{layout}: {query}\n{ours.stderr.decode()}")
            continue
        ours = ordered(pd.read_parquet(io.BytesIO(ours.stdout)), query)
        theirs = ordered(database.execute(query.replace("6 / dose", "6 // dose")).df(), query)
        wrong = [(a, b) for a, b in zip(ours, theirs, strict=False) if not all(map(is_close, a, b))]
        if wrong or len(ours) != len(theirs):
            faults.append(f"{layout}: {query}\n{len(ours)} rows for {len(theirs)}: {wrong[:2]}")
assert not faults, "\n".join(faults)
print("passed")
