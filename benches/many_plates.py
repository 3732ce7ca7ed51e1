"""Time, memory and temporary disk of `import` and `run`, for few and for many simulated plates. Linux only."""

import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import timing

WELLS = [f"{row}{column:02d}" for row in "ABCDEFGH" for column in range(1, 13)]
FEATURES = 60
SIZES = {"csv": (5, 50), "sqlite": (5, 50), "interleaved": (10, 100)}


def plate(number: int) -> Any:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(number)
    counts = random.integers(150, 250, len(WELLS))
    keys = {"plate": f"P{number:03d}", "well": np.repeat(WELLS, counts)}
    keys["ObjectNumber"] = np.concatenate([np.arange(count) + 1 for count in counts])
    return pd.DataFrame(keys | {f"f{feature}": random.lognormal(1, 0.5, counts.sum()) for feature in range(FEATURES)})


def simulate(form: str, plates: int, folder: Path) -> None:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv

    folder.mkdir(parents=True)
    if form == "interleaved":
        rows = pd.concat(map(plate, range(plates))).sample(frac=1, random_state=1)
        rows.to_parquet(folder / "all.parquet", index=False, row_group_size=100_000, use_dictionary=["plate", "well"])
        return
    for number in range(plates):
        if form == "csv":
            pyarrow.csv.write_csv(pa.Table.from_pandas(plate(number)), folder / f"P{number:03d}.csv")
            continue
        with sqlite3.connect(folder / f"P{number:03d}.sqlite") as database:
            plate(number).to_sql("cells", database, index=False)


def temporary_bytes(process: int) -> int:
    """The size of the files that a process has open and that have no name."""
    total = 0
    with suppress(OSError):
        for descriptor in Path(f"/proc/{process}/fd").iterdir():
            with suppress(OSError):
                file = descriptor.stat()
                total += file.st_size if file.st_nlink == 0 else 0
    return total


def measure(command: list[str | Path], out: Path) -> tuple[float, int, int]:
    shutil.rmtree(out, ignore_errors=True)
    started, disk = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        disk = max(disk, temporary_bytes(process.pid))
        time.sleep(0.005)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, ended[2].ru_maxrss * 1024, disk


def main() -> None:
    args = timing.parser(__doc__, rounds=3).parse_args()
    program, out = timing.build() / "cytofusion", args.scratch / "out"
    print("| Input | Plates | Command | Time | Memory | Temporary disk |\n|---|---|---|---|---|---|")
    for form, sizes in SIZES.items():
        for plates in sizes:
            cells = args.scratch / f"many-{form}-{plates}"
            if not cells.exists():
                # In another process, since a child's peak memory starts from its parent's.
                subprocess.run([sys.executable, __file__, "simulate", form, str(plates), cells], check=True)
            timing.warm(sorted(cells.iterdir()))
            commands: dict[str, list[str | Path]] = {
                "import": ["import", cells, "--out", out],
                "run": ["run", cells, "--controls", "well_column <= 2", "--out", out],
                "sql, one plate": ["sql", "--cells", cells, "SELECT avg(f30) FROM cells WHERE plate = 'P001'"],
            }
            for name, command in commands.items():
                rounds = [measure([program, *command], out) for _ in range(args.rounds)]
                seconds, memory, disk = zip(*rounds, strict=True)
                figures = f"{statistics.median(seconds):.2f} s | {max(memory) / 1e6:.0f} MB | {max(disk) / 1e6:.0f} MB"
                print(f"| {form} | {plates} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["simulate"]:
        simulate(sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
    else:
        main()
