"""The Python package, which must be installed: its import, a run beside the command's, a query, and a data frame."""

import resource
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable

import cytofusion
import duckdb
import pyarrow.parquet as pq
import screens
import timing


def main() -> None:
    args = timing.parser(__doc__, rounds=9).parse_args()
    warnings.simplefilter("ignore", cytofusion.CytofusionWarning)
    screen, out, controls = screens.screen(args.scratch, 2, 680, 1000), args.scratch / "results", screens.CONTROLS[1]
    platemap, program = screen / "platemap.csv", timing.build() / "cytofusion"

    table = pq.read_table(screen / "cells")
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    cytofusion.run(table, platemap=platemap, controls=controls)
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(f"A run on an Arrow table of {table.nbytes / 1e9:.1f} GB adds {added / 1e3:.0f} MB")

    def python(code: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    ours, theirs = timing.medians(args.rounds, python("import cytofusion"), python("import duckdb"))
    print(f"Starting Python and importing: cytofusion {ours:.3f} s, DuckDB {theirs:.3f} s")

    def by_function() -> None:
        shutil.rmtree(out, ignore_errors=True)
        cytofusion.run(screen / "cells", platemap=platemap, controls=controls, out=out)

    def by_command() -> None:
        shutil.rmtree(out, ignore_errors=True)
        subprocess.check_output(
            [program, "run", screen / "cells", "--platemap", platemap, *screens.CONTROLS, "--out", out]
        )

    ours, theirs = timing.medians(args.rounds, by_function, by_command)
    print(f"A run: the function {ours:.2f} s, the command {theirs:.2f} s")

    results, query = cytofusion.open(out), "SELECT treatment, score FROM {} WHERE is_hit ORDER BY score DESC LIMIT 10"
    ours, theirs = timing.medians(
        20 * args.rounds,
        lambda: results.sql(query.format("hits")).to_pandas(),
        lambda: duckdb.execute(query.format(f"'{out}/hits/*.parquet'")).df(),
    )
    print(f"A small query, to pandas: cytofusion {1e3 * ours:.1f} ms, DuckDB {1e3 * theirs:.1f} ms")


if __name__ == "__main__":
    main()
