"""Time whole commands side by side. Unix only."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass
class Contender:
    name: str
    command: Sequence[str | Path]
    output: Path | None = None
    """A folder that is removed before each round."""
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0

    def run(self) -> None:
        if self.output:
            shutil.rmtree(self.output, ignore_errors=True)
        started = time.perf_counter()
        process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.seconds.append(time.perf_counter() - started)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{self.name} failed with status {process.returncode}")
        self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def parser(description: str | None, rounds: int) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("scratch", type=Path, help="a folder for the simulated data, which is kept for next time")
    arguments.add_argument("--rounds", type=int, default=rounds)
    return arguments


def with_steps(
    arguments: argparse.ArgumentParser, table: str, *steps: Callable[[Path], None]
) -> tuple[argparse.Namespace, Path, list[str | Path]]:
    """Parse the arguments of a benchmark whose steps each run in a process of their own, to be measured apart.

    The first step writes `table`. Return the arguments, the table's path, and the command to which a step's name is
    added. In a step's process, do the step and exit.
    """
    by_name = {step.__name__: step for step in steps}
    arguments.add_argument("--step", choices=list(by_name), help="do just this")
    args = arguments.parse_args()
    path = args.scratch / table
    if args.step:
        by_name[args.step](path)
        sys.exit()
    command: list[str | Path] = [sys.executable, sys.argv[0], args.scratch, "--step"]
    if not path.exists():
        subprocess.run([*command, steps[0].__name__], check=True)
    return args, path, command


@cache
def build() -> Path:
    """Build the program and its examples, and return the folder that holds them. CYTOFUSION_BUILD names another."""
    if built := os.environ.get("CYTOFUSION_BUILD"):
        return Path(built)
    subprocess.run(["cargo", "build", "--quiet", "--release", "--bins", "--examples"], cwd=REPOSITORY, check=True)
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=REPOSITORY)
    return Path(json.loads(metadata)["target_directory"]) / "release"


@contextmanager
def server(command: Sequence[str | Path]) -> Iterator[str]:
    """Run a server, and give the address that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip() if process.stdout else ""
        finally:
            process.kill()


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The median seconds of each of some works in this process, which take turns."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for own, work in zip(times, works, strict=True):
            started = time.perf_counter()
            work()
            own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in times]


def compare(
    title: str, contenders: Sequence[Contender], inputs: Sequence[Path], rounds: int, is_cold: bool = False
) -> None:
    """Print a table whose last column is relative to the first contender."""
    # Taking turns spreads a busy spell of the machine over all of them.
    for _ in range(rounds):
        for contender in contenders:
            (evict if is_cold else warm)(inputs)
            contender.run()
    ours = statistics.median(contenders[0].seconds)
    print(f"\n| {title} | Median (range) | Peak memory | Time, relative |\n|---|---|---|---|")
    for contender in contenders:
        median = statistics.median(contender.seconds)
        seconds = f"{median:.2f} s ({min(contender.seconds):.2f} to {max(contender.seconds):.2f})"
        print(
            f"| {contender.name} | {seconds} | {contender.peak_bytes / 1e6:,.0f} MB | {median / ours:.2f} |", flush=True
        )


def warm(files: Sequence[Path]) -> None:
    """Leave the files in the page cache, and the disk with nothing to write."""
    os.sync()
    for path in files:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def evict(files: Sequence[Path]) -> None:
    """Take the files out of the page cache."""
    os.sync()
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
