"""Queries on cells beside DuckDB, on four screens. Ours is a whole command; DuckDB's time is without Python's start."""

import statistics
import subprocess
from functools import partial
from pathlib import Path

import duckdb
import screens
import timing

SCREENS = [(20, 2000, 12, "tidy"), (8, 2000, 160, "tidy"), (8, 1000, 160, "cytotable"), (2, 500, 1000, "cytotable")]
A, B, C = (f"Cells_Texture_F000{number}" for number in range(3))
CONTROLS = "FROM cells WHERE Metadata_compound = 'DMSO'"
MEANS = ", ".join(f"avg(Cells_Texture_F000{number})" for number in range(10))
BY_WELL = "GROUP BY plate, well"
QUERIES = {
    "Cells of each well": f"SELECT plate, well, count(*) FROM cells {BY_WELL}",
    "Ten means by well": f"SELECT plate, well, {MEANS} FROM cells {BY_WELL}",
    "Range and spread by mechanism": f"SELECT Metadata_moa, min({A}), max({A}), var_pop({B}) FROM cells GROUP BY 1",
    "Median by compound": f"SELECT Metadata_compound, median({B}) FROM cells GROUP BY 1",
    "Gated cells by well": f"SELECT plate, well, count(*) FILTER (WHERE {A} > 1) FROM cells {BY_WELL}",
    "Two classes by well": f"SELECT plate, well, {A} > 0 AS high, avg({C}) FROM cells {BY_WELL}, high",
    "Percent of control": f"SELECT plate, well, avg(100 * {B} / usual) FROM cells"
    f" JOIN (SELECT plate, avg({B}) AS usual {CONTROLS} GROUP BY 1) c USING (plate) {BY_WELL}",
    "Beyond every control": f"SELECT plate, well, count(*) FROM cells WHERE {A} > (SELECT max({A}) - 1 {CONTROLS})"
    f" {BY_WELL}",
    "One compound's cells": f"SELECT plate, {A}, {B} FROM cells WHERE Metadata_compound = 'cpd100'",
    "The smallest cells": f"SELECT plate, well, {C} FROM cells ORDER BY {C} LIMIT 50",
    "Histogram": f"SELECT floor({A} * 10) AS bin, count(*) FROM cells GROUP BY bin",
    "Correlation by well": f"SELECT plate, well, corr({A}, {C}) FROM cells {BY_WELL}",
}


def with_duckdb(screen: Path, query: str) -> None:
    mapped = f"JOIN '{screen}/platemap.csv' USING (Metadata_Plate, Metadata_Well)" if "Metadata_" in query else ""
    view = f"SELECT Metadata_Plate AS plate, Metadata_Well AS well, * FROM '{screen}/cells/*.parquet' {mapped}"
    with duckdb.connect() as database:
        database.execute(f"WITH cells AS NOT MATERIALIZED ({view}) {query}").fetchall()


def main() -> None:
    args = timing.parser(__doc__, rounds=5).parse_args()
    program = timing.build() / "cytofusion"
    for size in SCREENS:
        screen, ratios = screens.screen(args.scratch, *size), []
        timing.warm(list((screen / "cells").iterdir()))
        print(f"\n| {screen.name} | cytofusion | DuckDB | Ratio |\n|---|---|---|---|")
        for title, query in QUERIES.items():
            command = [
                str(program),
                "sql",
                f"--cells={screen}/cells",
                f"--platemap={screen}/platemap.csv",
                "--format=csv",
                query,
            ]
            ways = partial(subprocess.check_output, command), partial(with_duckdb, screen, query)
            ours, theirs = timing.medians(args.rounds, *ways)
            ratios.append(theirs / ours)
            print(f"| {title} | {ours:.3f} s | {theirs:.3f} s | {theirs / ours:.1f} |", flush=True)
        print(f"| Geometric mean, and worst | | | {statistics.geometric_mean(ratios):.1f}, {min(ratios):.1f} |")


if __name__ == "__main__":
    main()
