"""Training beside scikit-learn's boosted stumps, and scoring 8.3 million cells beside the same rules in DuckDB."""

import re
import subprocess
import sys
from pathlib import Path

import timing
from timing import Contender

RULE = re.compile(r"IF \((\w+) > (\S+), \[(\S+), \S+\], \[(\S+), \S+\]\)")
TRAINING_CELLS, FEATURES = 500, 610
PLATES, WELLS, CELLS_PER_WELL, STORED_FEATURES = 20, 384, 1081, 60


def simulate(folder: Path) -> None:
    """The screen stores only a few more features than the rules use; neither program reads the others."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(1)
    (folder / "cells").mkdir(parents=True, exist_ok=True)
    positive = np.arange(TRAINING_CELLS) % 2 == 0
    labelled = {f"f{j}": random.normal(0.3 * positive * (j < STORED_FEATURES)) for j in range(FEATURES)}
    wells = pa.array([f"{row}{column:02d}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)])
    for plate in range(PLATES):
        well = wells.take(np.repeat(np.arange(WELLS), CELLS_PER_WELL))
        features = {f"f{j}": random.standard_normal(len(well), dtype=np.float32) for j in range(STORED_FEATURES)}
        table = pa.table({"plate": [f"P{plate}"] * len(well), "well": well, **features})
        pq.write_table(table, folder / f"cells/P{plate}.parquet", use_dictionary=["plate", "well"])
    pq.write_table(pa.table({"class": np.where(positive, "yes", "no"), **labelled}), folder / "labelled.parquet")
    rules = (f"IF (f{j} > {random.normal():.4f}, [0.{j + 11}, -0.{j + 11}], [-0.4, 0.4])\n" for j in range(50))
    (folder / "rules.txt").write_text("".join(rules))


def train_with_scikit_learn(folder: Path) -> None:
    import pandas as pd
    from sklearn.ensemble import AdaBoostClassifier

    cells = pd.read_parquet(folder / "labelled.parquet")
    AdaBoostClassifier(n_estimators=50).fit(cells.drop(columns="class"), cells["class"])


def score_with_duckdb(folder: Path) -> None:
    import duckdb

    rules = RULE.findall((folder / "rules.txt").read_text())
    votes = " + ".join(
        f"CASE WHEN {name} > {cut}::FLOAT THEN {a}::DOUBLE ELSE {b}::DOUBLE END" for name, cut, a, b in rules
    )
    cells = duckdb.read_parquet(str(folder / "cells/*.parquet"))
    cells.aggregate(f"plate, well, count(*), count_if({votes} >= 0)", "plate, well").fetchall()


def main() -> None:
    steps = {step.__name__: step for step in (simulate, train_with_scikit_learn, score_with_duckdb)}
    parser = timing.parser(__doc__, rounds=5)
    parser.add_argument("--step", choices=list(steps), help="do just this")
    args = parser.parse_args()
    folder, out = args.scratch / "phenotypes", args.scratch / "scores"
    if args.step:
        return steps[args.step](folder)

    program, step = timing.build() / "cytofusion", [sys.executable, __file__, args.scratch, "--step"]
    if not (folder / "rules.txt").exists():
        subprocess.run([*step, "simulate"], check=True)
    training = [
        Contender(
            "cytofusion train, with five folds", [program, "train", folder / "labelled.parquet", "--class", "class"]
        ),
        Contender("scikit-learn AdaBoost, one fit", [*step, "train_with_scikit_learn"]),
    ]
    timing.compare("50 rules from 500 cells by 610 features", training, [], args.rounds)
    scoring = [
        Contender(
            "cytofusion score", [program, "score", folder / "cells", "--rules", folder / "rules.txt", "--out", out], out
        ),
        Contender("DuckDB, counts only", [*step, "score_with_duckdb"]),
    ]
    timing.compare("8.3 million cells, 50 rules", scoring, sorted(folder.glob("cells/*")), args.rounds)


if __name__ == "__main__":
    main()
