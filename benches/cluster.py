"""`cytofusion run` on one and on two executors of one thread each, beside the same on its own."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import repeated_plate
import timing
from timing import Contender


@contextmanager
def cluster(program: Path, executors: int) -> Iterator[str]:
    with ExitStack() as running:
        url = running.enter_context(timing.server([program, "cluster", "scheduler", "--port", "0"]))
        for _ in range(executors):
            command = [str(program), "cluster", "executor", "--scheduler", url, "--threads", "1"]
            running.callback(subprocess.Popen(command, stderr=subprocess.DEVNULL).terminate)
        time.sleep(2)
        yield url


def main() -> None:
    args = timing.parser(__doc__, rounds=3).parse_args()
    program, out = timing.build() / "cytofusion", args.scratch / "results"
    plate = repeated_plate.plate(args.scratch, cells=2000, features=1000)
    run = [program, "run", repeated_plate.linked(plate, 8), *repeated_plate.design(plate), "--out", out]
    with cluster(program, 1) as one, cluster(program, 2) as two:
        contenders = [
            Contender("local, two threads", [*run, "--threads", "2"], out),
            Contender("two executors", [*run, "--cluster", two], out),
            Contender("local, one thread", [*run, "--threads", "1"], out),
            Contender("one executor", [*run, "--cluster", one], out),
        ]
        timing.compare("8 plates", contenders, [plate], args.rounds)


if __name__ == "__main__":
    main()
