"""`cytofusion import` of a simulated CellProfiler plate, as SQLite and as CSV, beside the same join by peers."""

import subprocess
import sys

import timing
from timing import Contender

HERE = timing.REPOSITORY / "benches"


def main() -> None:
    parser = timing.parser(__doc__, rounds=3)
    parser.add_argument("--gigabytes", type=float, default=2)
    args = parser.parse_args()
    program, out = timing.build() / "cytofusion", args.scratch / "imported"

    for form, peers in (("sqlite", ["pandas"]), ("csv", ["pandas", "polars", "duckdb"])):
        source = args.scratch / f"{form}-{args.gigabytes:g}"
        if not source.exists():
            subprocess.run(
                [sys.executable, HERE / "cellprofiler_plate.py", form, source, str(args.gigabytes)], check=True
            )
        files = sorted(source.iterdir())
        contenders = [
            Contender("cytofusion import", [program, "import", source, "--out", out], out),
            *(Contender(peer, [sys.executable, HERE / "import_peers.py", peer, source, out], out) for peer in peers),
        ]
        timing.compare(
            f"{form}, {sum(file.stat().st_size for file in files) / 1e9:.2f} GB", contenders, files, args.rounds
        )


if __name__ == "__main__":
    main()
