"""Plate heatmaps from `cytofusion serve` on 200 plates, for one client, and for twenty while a run replaces them."""

import itertools
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import duckdb
import psycopg
import repeated_plate
import timing

PLATES = 200


def fetch(
    connection: "psycopg.Connection | duckdb.DuckDBPyConnection", query: str, first: int, goes_on: Callable[[int], bool]
) -> list[float]:
    """Each query's seconds. An error or a short answer ends the benchmark."""
    seconds = []
    with connection:
        for done in itertools.takewhile(goes_on, itertools.count()):
            started = time.perf_counter()
            wells = connection.execute(query, [f"P{(first + done) % PLATES + 1:03d}"]).fetchall()
            seconds.append(time.perf_counter() - started)
            assert len(wells) == 384
    return seconds


def show(name: str, seconds: list[float]) -> None:
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"| {name} | {len(seconds):,} | {median * 1000:.0f} ms | {slow * 1000:.0f} ms |", flush=True)


def main() -> None:
    args = timing.parser(__doc__, rounds=200).parse_args()
    program, out = timing.build() / "cytofusion", args.scratch / "results"
    plate = repeated_plate.plate(args.scratch, cells=300, features=50)
    run = [program, "run", repeated_plate.linked(plate, PLATES), *repeated_plate.design(plate), "--out", out]
    shutil.rmtree(out, ignore_errors=True)
    subprocess.run(run, check=True, stdout=subprocess.DEVNULL)

    print("| Heatmaps | Queries | Median | 95th percentile |\n|---|---|---|---|")
    ours = "SELECT * FROM plate_heatmap WHERE plate = %s"
    theirs = f"FROM '{out}/wells/*.parquet' LEFT JOIN '{out}/well_scores/*.parquet' USING (plate, well) WHERE plate = ?"
    with timing.server([program, "serve", "--results", out, "--port", "0"]) as address:
        show("one client", fetch(psycopg.connect(address), ours, 0, lambda done: done < args.rounds))
        show("DuckDB on the same files", fetch(duckdb.connect(), theirs, 0, lambda done: done < args.rounds))
        with (
            subprocess.Popen([*run, "--bins", "6"], stdout=subprocess.DEVNULL) as running,
            ThreadPoolExecutor(20) as clients,
        ):
            # Some go on after the run has published.
            def client(number: int) -> list[float]:
                during = fetch(psycopg.connect(address), ours, 10 * number, lambda _: running.poll() is None)
                return during + fetch(psycopg.connect(address), ours, 10 * number, lambda done: done < 3)

            show("20 clients during a run", [seconds for own in clients.map(client, range(20)) for seconds in own])
        assert running.returncode == 0


if __name__ == "__main__":
    main()
