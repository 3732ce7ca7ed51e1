"""The whole of `cytofusion run` on two simulated plates of 1,000 features, beside peers that only count."""

import subprocess
import sys

import timing
from timing import Contender


def main() -> None:
    parser = timing.parser(__doc__, rounds=5, needs_tools=True)
    parser.add_argument("--peers", nargs="*", default=["numpy", "polars", "duckdb"])
    args = parser.parse_args()
    binaries = timing.build()

    for layout in ("tidy", "cytotable"):
        screen, out = args.scratch / layout, args.scratch / "results"
        if not (screen / "platemap.csv").exists():
            subprocess.run([sys.executable, args.tools / "make_screen.py", screen, "--layout", layout], check=True)
        files = sorted((screen / "cells").glob("*.parquet"))
        design = ["--platemap", screen / "platemap.csv", "--controls", "Metadata_compound = 'DMSO'"]
        contenders = [
            Contender("cytofusion run", [binaries / "cytofusion", "run", *files, *design, "--out", out], out),
            Contender("reading alone", [binaries / "examples/read_alone", *files]),
            *(Contender(peer, [sys.executable, args.tools / "peers.py", peer, screen]) for peer in args.peers),
        ]
        timing.compare(layout, contenders, files, args.rounds)


if __name__ == "__main__":
    main()
