"""The whole of `cytofusion run` on two simulated plates of 1,000 features, beside peers that only count."""

import sys
from pathlib import Path

import screens
import timing
from timing import Contender


def main() -> None:
    parser = timing.parser(__doc__, rounds=5)
    parser.add_argument("--peers", nargs="*", default=["numpy", "polars", "duckdb"])
    args = parser.parse_args()
    binaries = timing.build()

    for layout in ("tidy", "cytotable"):
        screen, out = screens.screen(args.scratch, 2, 500, 1000, layout), args.scratch / "results"
        files = sorted((screen / "cells").glob("*.parquet"))
        design: list[str | Path] = ["--platemap", screen / "platemap.csv", *screens.CONTROLS]
        contenders = [
            Contender("cytofusion run", [binaries / "cytofusion", "run", *files, *design, "--out", out], out),
            Contender("reading alone", [binaries / "examples/read_alone", *files]),
            *(
                Contender(peer, [sys.executable, timing.REPOSITORY / "benches/run_peers.py", peer, screen])
                for peer in args.peers
            ),
        ]
        timing.compare(layout, contenders, files, args.rounds)
        readouts = [
            "--readouts",
            "*F0000,*F0001",
            "--derive",
            "ratio: Cells_Texture_F0000 / Cells_Texture_F0001",
            "--gate",
            "high: Cells_Texture_F0002 > 1",
        ]
        plain, with_readouts = (
            Contender(name, [*contenders[0].command, *more], out)
            for name, more in [("cytofusion run", []), ("with four readouts", readouts)]
        )
        timing.compare(f"{layout}, readouts", [plain, with_readouts], files, 2 * args.rounds)
        cold = [Contender("cytofusion run", plain.command, out), Contender("cat", ["cat", *files])]
        timing.compare(f"{layout}, from the disk", cold, files, args.rounds, is_cold=True)


if __name__ == "__main__":
    main()
