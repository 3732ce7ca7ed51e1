"""The aggregate functions on one feature of 16 million cells, beside DuckDB's."""

import sys

import repeated_plate
import timing
from timing import Contender

X, EDGES = "Cells_Texture_F0000", "-0.8, -0.25, 0.25, 0.8"
QUERIES = {
    "Cutoffs of each plate": (
        f"SELECT plate, percentile_cutoffs({X}, 5) FROM cells GROUP BY plate",
        f"SELECT filename, quantile_cont({X}, [0, 0.2, 0.4, 0.6, 0.8, 1]) FROM cells GROUP BY filename",
    ),
    "Counts of each well": (
        f"SELECT plate, well, bin_counts({X}, [-9, {EDGES}, 9]) FROM cells GROUP BY plate, well",
        f"SELECT filename, Metadata_Well, histogram({X}, [{EDGES}]::FLOAT[]) FROM cells GROUP BY ALL",
    ),
}
DUCKDB = """import duckdb, sys
cells = duckdb.read_parquet(sys.argv[1] + "/*.parquet", filename=True)
duckdb.sql(sys.argv[2]).fetchall()"""


def main() -> None:
    args = timing.parser(__doc__, rounds=5, needs_tools=True).parse_args()
    program = timing.build() / "cytofusion"
    plate = repeated_plate.plate(args.scratch, args.tools, cells=2000, features=1000)
    cells = repeated_plate.linked(plate, 21)
    for title, (ours, theirs) in QUERIES.items():
        contenders = [
            Contender("cytofusion sql", [program, "sql", "--format", "json", "--cells", cells, ours]),
            Contender("DuckDB", [sys.executable, "-c", DUCKDB, cells, theirs]),
        ]
        timing.compare(title, contenders, [plate], args.rounds)


if __name__ == "__main__":
    main()
