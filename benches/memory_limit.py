"""Every command under a limit of 500 MB, on simulated inputs that would take ten times that to hold. Linux only."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import repeated_plate
import timing
from screens import CONTROLS

LIMIT = ["--memory-limit", "500MB"]
MOST_BYTES = 550e6


def report(name: str, process: subprocess.Popen[str], started: float) -> bool:
    """Wait for a command, print its row, and say whether it kept to the limit."""
    said = process.stderr.read() if process.stderr else ""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    is_refused = process.returncode > 0 and ("memory" in said or "more than can be" in said)
    outcome = "refused" if is_refused else "done" if process.returncode <= 0 else f"failed: {said}"
    peak = usage.ru_maxrss * 1024
    print(f"| {name} | {outcome} | {time.perf_counter() - started:.1f} s | {peak / 1e6:.0f} MB |", flush=True)
    return peak <= MOST_BYTES and not outcome.startswith("failed")


def ask(address: str) -> None:
    with psycopg.connect(address) as connection, suppress(psycopg.errors.OutOfMemory):
        connection.execute("SELECT plate, well, avg(z) FROM bins WHERE plate < 'P003' GROUP BY 1, 2").fetchall()


def write_wells(path: Path, plates: int = 165, features: int = 50) -> None:
    """Each sample is a compound of its own, one of eight doses of a series, and one of two kinds."""
    import numpy as np
    import pandas as pd

    random, number = np.random.default_rng(1), np.arange(384 * plates)
    plate, well = np.divmod(number, 384)
    is_control = np.isin(well % 24, [0, 1, 22, 23])
    keys = {
        "Metadata_Plate": [f"P{one:03d}" for one in plate],
        "Metadata_Well": [f"{chr(65 + one // 24)}{one % 24 + 1:02d}" for one in well],
        "Metadata_compound": np.where(is_control, "DMSO", np.char.add("c", number.astype(str))),
        "Metadata_series": np.where(is_control, "DMSO", np.char.add("s", (plate * 48 + well % 48).astype(str))),
        "Metadata_dose": np.where(is_control, 0, 3.0 ** (well // 48)),
        "Metadata_kind": np.where(is_control, "DMSO", np.where(well < 150, "common", "other")),
    }
    is_active = ~is_control & (random.random(len(well)) < 0.1)
    values = random.normal(size=(len(well), features)) * (1 + 3 * is_active[:, None])
    pd.concat([pd.DataFrame(keys), pd.DataFrame(values).add_prefix("Cells_f")], axis=1).to_parquet(path)


def commands_on_wells(scratch: Path, out: Path) -> dict[str, list[str | Path]]:
    table, results = scratch / "many-wells.parquet", scratch / "limited-wells"
    if not table.exists():
        # A child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_wells, args=(table,))
        writer.start()
        writer.join()
    shutil.rmtree(results, ignore_errors=True)
    wells: list[str | Path] = [table, *CONTROLS]
    return {
        "run, 52,800 treatments in a table": ["run", *wells, "--treatment=Metadata_compound", "--out", results],
        "export of those": ["export", results, "--out", out / "hits.xlsx"],
        "similar of those": ["similar", results],
        "profiles of the table": ["profiles", *wells, "--select", "--sphere", "--out", out / "profiles.parquet"],
        "activity, 20,000 replicates": ["activity", *wells, "--treatment=Metadata_kind"],
        "curves of the table": ["curves", *wells, "--treatment=Metadata_series", "--dose=Metadata_dose"],
    }


def main() -> None:
    parser = timing.parser(__doc__, rounds=1)
    parser.add_argument("--plates", type=int, default=170, help="their binned profiles take 15 MB each, held twice")
    args = parser.parse_args()
    program, results, out = timing.build() / "cytofusion", args.scratch / "limited", args.scratch / "limited-out"
    plate = repeated_plate.plate(args.scratch, cells=2000, features=1000)
    small = repeated_plate.plate(args.scratch, cells=30, features=1000)
    two, many, design = repeated_plate.linked(plate, 2), repeated_plate.linked(plate, 400), repeated_plate.design(plate)
    feature, label = "Cells_Texture_F0000", ["--label", "Metadata_compound"]
    rules = args.scratch / "large.txt"
    rules.write_text(f"IF ({feature} > 1.0, [1.0, -1.0], [-1.0, 1.0])")

    commands: dict[str, list[str | Path]] = {
        "run": ["run", two, *design, "--out", out],
        "run --bins 100": ["run", two, *design, "--bins", "100", "--out", out],
        "run, many wells": [
            "run",
            repeated_plate.linked(small, args.plates),
            *repeated_plate.design(small),
            "--out",
            results,
        ],
        "inspect": ["inspect", two, *design],
        "import": ["import", two, "--allow-repeated-ids", "--out", out],
        "score": ["score", two, "--allow-repeated-ids", "--rules", rules, "--out", out],
        "sample": ["sample", two],
        "train --class": ["train", two, "--class", f"{feature} > 1", "--features", "Cells_Texture_F00*"],
        "profiles": ["profiles", results, "--kind", "binned", "--out", out / "profiles.parquet"],
        "evaluate": ["evaluate", results, *label],
        "sql, percentile_cutoffs": ["sql", "--cells", many, f"SELECT percentile_cutoffs({feature}, 5) FROM cells"],
        "sql, percentile_cutoffs by well": [
            "sql",
            "--cells",
            many,
            f"SELECT well, percentile_cutoffs({feature}, 5) FROM cells GROUP BY well",
        ],
        "sql, all columns": ["sql", "--cells", two, "--format", "parquet", "SELECT * FROM cells"],
        "export --cells": ["export", results, "--cells", "--per-well=1", "--out", out / "cells.parquet"],
        **commands_on_wells(args.scratch, out),
    }
    print("| Command | Outcome | Time | Peak memory |\n|---|---|---|---|")
    shutil.rmtree(results, ignore_errors=True)
    kept = []
    for name, command in commands.items():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        process = subprocess.Popen(
            [program, *command, *LIMIT], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        kept.append(report(name, process, time.perf_counter()))

    command = [program, "serve", "--results", results, "--port", "0", "--time-limit", "5m", *LIMIT]
    server, started = subprocess.Popen(command, stdout=subprocess.PIPE, text=True), time.perf_counter()
    try:
        with ThreadPoolExecutor(90) as clients:
            list(clients.map(ask, [server.stdout.readline().strip() if server.stdout else ""] * 90))
    finally:
        os.kill(server.pid, 9)
    kept.append(report("serve, 90 queries at once", server, started))
    sys.exit(not all(kept))


if __name__ == "__main__":
    main()
