"""`activity` beside copairs, and selection with sphering beside pycytominer, on 20,000 simulated wells.

With --large, also the commands on profiles for the results of 100,000 wells.
"""

import subprocess
from pathlib import Path

import repeated_plate
import timing
from screens import CONTROLS
from timing import Contender

WELLS, COLUMNS = 20_000, 1_000


def simulate(path: Path) -> None:
    """Each compound has four wells, on four plates."""
    import numpy as np
    import pandas as pd

    random, number = np.random.default_rng(1), np.arange(WELLS)
    plate, well = np.divmod(number, 384)
    compound, is_control = plate // 4 * 384 + well, np.isin(well % 24, [1, 22])
    changes = random.normal(size=(WELLS, 300)) * random.choice([0, 0.3, 0.6], (WELLS, 1))
    traits = random.normal(size=(WELLS, 300)) + changes[compound] * ~is_control[:, None]
    values = traits[:, np.arange(COLUMNS) % 300] + random.normal(size=(WELLS, COLUMNS)) * random.uniform(
        0.1, 1, COLUMNS
    )
    keys = {
        "Metadata_Plate": [f"P{one:02d}" for one in plate],
        "Metadata_Well": [f"{chr(65 + one // 24)}{one % 24 + 1:02d}" for one in well],
        "Metadata_compound": np.where(is_control, "DMSO", np.char.add("c", compound.astype(str))),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.concat([pd.DataFrame(keys), pd.DataFrame(values).add_prefix("Cells_f")], axis=1).to_parquet(path)


def copairs(path: Path) -> None:
    import numpy as np
    import pandas as pd
    from copairs import map

    wells = pd.read_parquet(path)
    is_control = wells.Metadata_compound == "DMSO"
    known = wells.filter(like="Metadata_").assign(control=np.where(is_control, wells.index, -1))
    same = ["Metadata_compound", "control"]
    precision = map.average_precision(
        known, wells.filter(like="Cells_").to_numpy(), same, [], [], same, progress_bar=False
    )
    map.mean_average_precision(
        precision[~is_control], same, null_size=10_000, threshold=0.05, seed=0, progress_bar=False
    )


def pycytominer(path: Path) -> None:
    import pandas as pd
    from pycytominer import feature_select, normalize

    kept = feature_select(pd.read_parquet(path), operation=["variance_threshold", "correlation_threshold"])
    sphered = normalize(kept, method="spherize", samples="Metadata_compound == 'DMSO'")
    sphered.to_parquet(path.with_name("sphered.parquet"))


def main() -> None:
    parser = timing.parser(__doc__, rounds=5)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--without-copairs", action="store_true", help="it takes minutes")
    args, table, step = timing.with_steps(parser, "profiles.parquet", simulate, copairs, pycytominer)
    program, out = timing.build() / "cytofusion", args.scratch / "sphered.parquet"
    wells: list[str | Path] = [table, *CONTROLS, "--normalize=none"]
    activity = Contender("cytofusion activity", [program, "activity", *wells, "--treatment=Metadata_compound"])
    sphering = Contender("cytofusion profiles", [program, "profiles", *wells, "--select", "--sphere", "--out", out])
    if not args.without_copairs:
        timing.compare("Activity", [activity, Contender("copairs", [*step, "copairs"])], [table], 1)
    timing.compare(
        "Selection and sphering", [sphering, Contender("pycytominer", [*step, "pycytominer"])], [table], args.rounds
    )

    if args.large:
        plate, results = repeated_plate.plate(args.scratch, cells=30, features=1000), args.scratch / "100000-wells"
        run = [program, "run", repeated_plate.linked(plate, 261), *repeated_plate.design(plate), "--out", results]
        subprocess.run([*run, "--treatment=Metadata_compound"], check=True, stdout=subprocess.DEVNULL)
        contenders = [
            Contender("profiles --kind binned", [program, "profiles", results, "--kind=binned", "--out", out]),
            *(Contender(name, [program, name, results]) for name in ("activity", "similar")),
        ]
        timing.compare("100,224 wells of 1,000 features", contenders, [], 1)


if __name__ == "__main__":
    main()
