"""How honest and how sensitive the default hit calls are, on simulated screens whose truth is known.

python benches/calibration.py SCRATCH --seeds 1 2 3 4 5
"""

import argparse
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import simulator

HEADINGS = [
    "Scenario",
    "Hits",
    "False among them",
    "Real effects found",
    "Inactive wells at p < 0.05",
    "Their readouts",
]
READOUTS = "f0001,f0002,f0003"


@dataclass(frozen=True)
class Analysed:
    """The treatments, the treated wells and the treatments' readouts, each with its truth."""

    treatments: pd.DataFrame
    wells: pd.DataFrame
    readouts: pd.DataFrame


def well_means(screen: Path) -> Path:
    """Writes the screen as a table of wells."""
    cells = pd.read_parquet(screen / "cells").groupby(["plate", "well"], observed=True)
    table = cells[[name for name in cells.obj if re.fullmatch(r"f\d+", str(name))]].mean()
    table.assign(Count_Cells=cells.size()).reset_index().to_parquet(screen / "wells.parquet")
    return screen / "wells.parquet"


def analyse(program: Path, screen: Path, flags: list[str], as_wells: bool) -> Analysed:
    out, source = screen / "results", well_means(screen) if as_wells else screen / "cells"
    design = ["--platemap", str(screen / "platemap.csv"), "--controls", "compound = 'DMSO'", "--treatment", "compound"]
    command: list[str | Path] = [program, "run", source, *design, "--readouts", READOUTS, "--out", out, *flags]
    subprocess.run(command, check=True, capture_output=True)
    truth = pd.read_csv(screen / "truth.csv").rename(columns={"compound": "treatment"})
    tables = [pd.read_parquet(out / table).merge(truth) for table in ("hits", "well_scores", "treatment_readouts")]
    shutil.rmtree(out)
    return Analysed(*tables)


def percent(flags: "pd.Series[bool]") -> str:
    return f"{flags.mean():.1%}" if len(flags) else ""


def row(name: str, screens: list[Analysed]) -> str:
    treatments = pd.concat(screen.treatments for screen in screens)
    wells = pd.concat(screen.wells for screen in screens).query("not is_real and not is_set_aside and p_value.notna()")
    hits = treatments[treatments.is_hit]
    found = treatments.is_hit[treatments.is_real]
    readouts = pd.concat(screen.readouts for screen in screens).query("not is_real and p_value.notna()")
    shares = [~hits.is_real, found, wells.p_value < 0.05, readouts.p_value < 0.05]
    return f"| {name} | {len(hits):,} | {' | '.join(map(percent, shares))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path, help="a folder for the simulated data, which is kept for next time")
    parser.add_argument("--program", type=Path, default="cytofusion")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", choices=list(simulator.SCENARIOS), default=list(simulator.SCENARIOS))
    parser.add_argument("--flags", type=shlex.split, default=[], help="for `run`, as in --flags=--no-corrections")
    parser.add_argument("--wells", action="store_true", help="analyse tables of the wells' means, and not the cells")
    args = parser.parse_args()

    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    everything = []
    for name in args.only:
        screens = []
        for seed in args.seeds:
            folder = args.scratch / f"{name}-{seed}"
            if not (folder / "truth.csv").exists():
                simulator.write(simulator.SCENARIOS[name], folder, seed)
            screens.append(analyse(args.program, folder, args.flags, args.wells))
        print(row(name, screens), flush=True)
        everything += screens
    print(row("All", everything))


if __name__ == "__main__":
    main()
