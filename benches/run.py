"""The whole of `cytofusion run` on two simulated plates of 1,000 features, beside peers that only count."""

import sys
from pathlib import Path

import screens
import timing
from timing import Contender

FOUR_READOUTS = [
    "--readouts=*F0000,*F0001",
    "--derive=ratio: Cells_Texture_F0000 / Cells_Texture_F0001",
    "--gate=high: Cells_Texture_F0002 > 1",
]


def run(name: str, screen: Path, *options: str) -> Contender:
    out = screen.parent / "results"
    design: list[str | Path] = ["--platemap", screen / "platemap.csv", *screens.CONTROLS]
    return Contender(
        name, [timing.build() / "cytofusion", "run", screen / "cells", *design, "--out", out, *options], out
    )


def peer(name: str, screen: Path) -> Contender:
    return Contender(name, [sys.executable, timing.REPOSITORY / "benches/run_peers.py", name, screen])


def cells(screen: Path) -> list[Path]:
    return sorted((screen / "cells").glob("*.parquet"))


def main() -> None:
    parser = timing.parser(__doc__, rounds=5)
    parser.add_argument("--peers", nargs="*", default=["numpy", "polars", "duckdb"])
    parser.add_argument("--only", nargs="+", default=["peers", "medians", "readouts", "disk", "threads"])
    args = parser.parse_args()

    for layout in ("tidy", "cytotable"):
        screen = screens.screen(args.scratch, 2, 500, 1000, layout)
        files = cells(screen)
        reading = Contender("reading alone", [timing.build() / "examples/read_alone", *files])
        contests = {
            "peers": [run("cytofusion run", screen), reading, *(peer(name, screen) for name in args.peers)],
            "medians": [
                run("cytofusion run --medians", screen, "--medians"),
                peer("polars_medians", screen),
                peer("pycytominer", screen),
            ],
            "readouts": [
                run("cytofusion run", screen),
                run("with four readouts", screen, *FOUR_READOUTS),
                run("with every feature a readout", screen, "--readouts=*"),
            ],
            "disk": [run("cytofusion run", screen), Contender("cat", ["cat", *files])],
        }
        for title, contenders in contests.items():
            if title in args.only:
                timing.compare(f"{layout}, {title}", contenders, files, args.rounds, is_cold=title == "disk")

    if "threads" in args.only:
        for size in [(2, 500, 1000, "tidy"), (2, 500, 1000, "cytotable"), (20, 300, 50, "tidy"), (50, 300, 50, "tidy")]:
            screen = screens.screen(args.scratch, *size)
            contenders = [run("two threads", screen, "--threads=2"), run("one thread", screen, "--threads=1")]
            timing.compare(screen.name, contenders, cells(screen), args.rounds)


if __name__ == "__main__":
    main()
