"""Run every benchmark, one after the other."""

import subprocess
import sys
import tempfile

import timing

BENCHMARKS = """run distant_bucket sql scale many_plates memory_limit cluster import_plate phenotypes neighbours
curves profiles dashboards python_package pages calibration""".split()


def main() -> None:
    args = timing.parser(__doc__, rounds=0).parse_args()
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", timing.REPOSITORY], check=True)
    args.scratch.mkdir(parents=True, exist_ok=True)
    for name in BENCHMARKS:
        print(f"\n## {name}", flush=True)
        more = ["--large"] if name == "profiles" else []
        # Together their data would take over 50 GB, so each one's is removed when it ends.
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            subprocess.run([sys.executable, timing.REPOSITORY / f"benches/{name}.py", scratch, *more], check=True)


if __name__ == "__main__":
    main()
