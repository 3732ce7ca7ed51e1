"""How honest and how sensitive the hit calls are, on simulated screens whose truth is known.

Prints a row for each setting. Flags after `--` go to make_screen.py, to try other sizes.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd

SETTINGS = {
    "default": ([], []),
    "no active compound": (["--active", "0"], []),
    "edge effect": (["--edge", "0.5"], []),
    "edge effect, corrected": (["--edge", "0.5"], ["--correct-position"]),
    "samples as reference": ([], ["--reference", "samples"]),
}


def analyse(program: Path, screen: Path, flags: list[str]) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """The treatments and the treated wells with their truth, and the plates' mean edge effect."""
    out = screen / "results"
    design = ["--platemap", screen / "platemap.csv", "--controls", "Metadata_compound = 'DMSO'"]
    command = [program, "run", screen / "cells", *design, "--treatment", "Metadata_compound", "--out", out, *flags]
    subprocess.run([str(part) for part in command], check=True, capture_output=True)
    truth = pd.read_csv(screen / "truth_wells.csv").rename(columns={"Metadata_Plate": "plate", "Metadata_Well": "well"})
    wells = pd.read_parquet(out / "well_scores").merge(truth).query("treatment.notna() and treatment != 'DMSO'")
    hits = pd.read_parquet(out / "hits").merge(wells[["treatment", "penetrance"]].drop_duplicates())
    return hits, wells, pd.read_parquet(out / "plate_qc").query("measure == 'edge_effect'").value.mean()


def describe(runs: list[tuple[pd.DataFrame, pd.DataFrame, float]]) -> list[str]:
    hits, wells = pd.concat(run[0] for run in runs), pd.concat(run[1] for run in runs).query("penetrance == 0")
    calls = hits[hits.is_hit]
    shares = [
        calls.penetrance == 0,
        hits.is_hit[hits.penetrance == 0.05],
        wells.p_value < 0.05,
        wells.p_value[wells.cells <= 40] < 0.05,
        wells.p_value < 0.001,
        pd.Series([run[2] for run in runs]),
    ]
    with_calls = sum(run[0].is_hit.any() for run in runs)
    return [
        f"{with_calls} of {len(runs)}",
        str(len(calls)),
        *(f"{share.mean():.1%}" if len(share) else "" for share in shares),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for the simulated data, which is kept for next time")
    parser.add_argument("--program", type=Path, default="cytofusion")
    parser.add_argument("--tools", type=Path, required=True, help="the folder with make_screen.py")
    parser.add_argument("--seeds", type=int, nargs=2, default=[1, 10], metavar=("FIRST", "LAST"))
    parser.add_argument("--only", nargs="+", choices=list(SETTINGS), default=list(SETTINGS))
    own, _, sizes = "\0".join(sys.argv[1:]).partition("\0--\0")
    args = parser.parse_args(own.split("\0"))
    size = sizes.split("\0") if sizes else ["--plates", "4", "--features", "100", "--cells", "300"]

    columns = [
        "Screens with a hit",
        "Calls",
        "Inactive among them",
        "Called, with 5% responders",
        "Inactive wells at p < 0.05",
        "Those of up to 40 cells",
        "At p < 0.001",
        "`edge_effect`",
    ]
    print("| Setting |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in args.only:
        simulation, flags = SETTINGS[name]
        runs = []
        for seed in range(args.seeds[0], args.seeds[1] + 1):
            options = [*size, *simulation, "--seed", str(seed)]
            screen = args.scratch / "".join(options).strip("-")
            if not (screen / "truth_features.csv").exists():
                subprocess.run([sys.executable, args.tools / "make_screen.py", screen, *options], check=True)
            runs.append(analyse(args.program, screen, flags))
        print(f"| {name} |", " | ".join(describe(runs)), "|", flush=True)


if __name__ == "__main__":
    main()
