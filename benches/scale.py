"""How `cytofusion run` grows: `full` size, `growth` from 2 to 200 plates, a `wide` plate, and memory `limits`."""

import multiprocessing
import shutil
from collections.abc import Callable
from pathlib import Path

import repeated_plate
import timing
from timing import Contender


def write_one_file(plate: Path, count: int, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    cells = pq.read_table(plate)
    plates = (cells.append_column("Metadata_Plate", pa.repeat(f"P{n:03d}", len(cells))) for n in range(count))
    schema = cells.schema.append(pa.field("Metadata_Plate", pa.string()))
    with pq.ParquetWriter(path, schema, use_dictionary=["Metadata_Plate", "Metadata_Well"]) as writer:
        for rows in plates:
            writer.write_table(rows, row_group_size=50_000)


def write_wide(plate: Path, columns: int, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    cells = pq.read_table(plate)
    features = [cells[name] for name in cells.column_names if not name.startswith("Metadata_")]
    wide = {f"Cells_Texture_F{n:04d}": features[n % len(features)] for n in range(columns)}
    pq.write_table(
        pa.table({"Metadata_Well": cells["Metadata_Well"], **wide}), path, row_group_size=-(-len(cells) // 100)
    )


def written(write: Callable[[Path, int, Path], None], plate: Path, size: int) -> Path:
    """In another process, since a child's peak memory starts from its parent's."""
    path = plate.parent.parent / f"{write.__name__}-{size}.parquet"
    if not path.exists():
        writer = multiprocessing.Process(target=write, args=(plate, size, path.with_suffix(".part")))
        writer.start()
        writer.join()
        path.with_suffix(".part").rename(path)
    return path


def main() -> None:
    parser = timing.parser(__doc__, rounds=1)
    parser.add_argument("--only", nargs="+", default=["full", "growth", "wide", "limits"])
    args = parser.parse_args()
    binaries, out = timing.build(), args.scratch / "results"

    def run(name: str, plate: Path, cells: Path, *options: str, is_new: bool = True) -> Contender:
        command = [binaries / "cytofusion", "run", cells, *repeated_plate.design(plate), "--out", out, *options]
        return Contender(name, command, out if is_new else None)

    def read(name: str, *files: Path) -> Contender:
        return Contender(name, [binaries / "examples/read_alone", *files])

    if "full" in args.only:
        plate = repeated_plate.plate(args.scratch, cells=2000, features=1000)
        screen = repeated_plate.linked(plate, 260)
        again = run("again, with nothing new", plate, screen, is_new=False)
        contenders = [run("cytofusion run", plate, screen), again, read("reading a tenth alone", *[plate] * 26)]
        timing.compare("260 plates", contenders, [plate], args.rounds)

    if "growth" in args.only:
        plate = repeated_plate.plate(args.scratch, cells=300, features=50)
        for title, options in [("Controls per plate", []), ("Controls over the screen", ["--control-group", "screen"])]:
            contenders = [run(f"{n} files", plate, repeated_plate.linked(plate, n), *options) for n in (2, 20, 200)]
            files = [written(write_one_file, plate, n) for n in (2, 20, 200)]
            contenders += [
                run(f"{n} plates in one file", plate, file, *options)
                for n, file in zip((2, 20, 200), files, strict=True)
            ]
            timing.compare(
                title, [*contenders, read("reading 200 files alone", *[plate] * 200)], [plate, *files], args.rounds
            )

    if "wide" in args.only:
        plate = repeated_plate.plate(args.scratch, cells=100, features=50)
        wide = written(write_wide, plate, 7000)
        contenders = [run("cytofusion run", plate, wide), read("reading alone", wide)]
        timing.compare("7,000 columns in 100 row groups", contenders, [wide], args.rounds)

    if "limits" in args.only:
        plate = repeated_plate.plate(args.scratch, cells=2000, features=1000)
        screen, pooled = repeated_plate.linked(plate, 4), ["--control-group", "screen", "--threads", "16"]
        contenders = [
            run(f"--memory-limit {limit}", plate, screen, *pooled, "--memory-limit", limit)
            for limit in ("8GB", "400MB", "150MB")
        ]
        timing.compare("4 plates, pooled, up to 16 threads", contenders, [plate], args.rounds)
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
