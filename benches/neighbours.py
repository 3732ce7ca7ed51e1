"""`cytofusion evaluate` on 20,000 simulated wells of 2,000 columns, beside scikit-learn's neighbour search."""

from pathlib import Path

import timing
from timing import Contender

WELLS, COLUMNS, CLASSES = 20_000, 2_000, 20


def simulate(path: Path) -> None:
    import numpy as np
    import pandas as pd

    random, number = np.random.default_rng(1), np.arange(WELLS)
    values = 0.2 * random.normal(size=(CLASSES, COLUMNS))[number % CLASSES] + random.normal(size=(WELLS, COLUMNS))
    keys = {
        "plate": number // 384,
        "row": number % 384 // 24 + 1,
        "column": number % 24 + 1,
        "Metadata_compound": number % 5000,
        "Metadata_moa": number % CLASSES,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.concat([pd.DataFrame(keys), pd.DataFrame(values).add_prefix("f")], axis=1).to_parquet(path)


def search_with_scikit_learn(path: Path) -> None:
    import pandas as pd
    from sklearn.neighbors import NearestNeighbors

    values = pd.read_parquet(path).filter(regex=r"^f\d").to_numpy("float32")
    NearestNeighbors(n_neighbors=1, metric="cosine").fit(values).kneighbors()


def main() -> None:
    parser = timing.parser(__doc__, rounds=1)
    args, table, step = timing.with_steps(parser, "wells.parquet", simulate, search_with_scikit_learn)
    options = "--label Metadata_moa --compound Metadata_compound --against all --kind mean".split()
    contenders = [
        Contender("cytofusion evaluate", [timing.build() / "cytofusion", "evaluate", table, *options]),
        Contender("scikit-learn, the search only", [*step, "search_with_scikit_learn"]),
    ]
    timing.compare("20,000 wells by 2,000 columns", contenders, [table], args.rounds)


if __name__ == "__main__":
    main()
