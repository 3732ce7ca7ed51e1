"""Write a simulated CellProfiler plate: {sqlite,csv} FOLDER GIGABYTES."""

import sqlite3
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

FEATURES = 580
WELLS = [f"{row}{column:02d}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]
SITES = 4
BYTES_PER_VALUE = {"sqlite": 9.2, "csv": 18.2}
PARENTS = {"Nuclei": [], "Cells": ["Nuclei"], "Cytoplasm": ["Cells", "Nuclei"]}


def images() -> pd.DataFrame:
    numbers = np.arange(len(WELLS) * SITES)
    return pd.DataFrame(
        {
            "ImageNumber": numbers + 1,
            "Metadata_Plate": "P1",
            "Metadata_Well": np.repeat(WELLS, SITES),
            "Metadata_Site": numbers % SITES + 1,
            "FileName_DNA": [f"image{number}.tif" for number in numbers],
        }
    )


def objects(name: str, per_image: int, random: np.random.Generator) -> pd.DataFrame:
    image, number = np.divmod(np.arange(len(WELLS) * SITES * per_image), per_image)
    columns = {"ImageNumber": image + 1, "ObjectNumber": number + 1}
    columns |= {f"Parent_{parent}": number + 1 for parent in PARENTS[name]}
    for feature in range(FEATURES):
        values = random.lognormal(feature % 5, 0.5, len(image))
        columns[f"Texture_F{feature}"] = values.round() if feature % 20 == 0 else values
    return pd.DataFrame(columns)


def main() -> None:
    form, folder, gigabytes = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    per_image = int(np.ceil(gigabytes * 1e9 / BYTES_PER_VALUE[form] / (3 * FEATURES * len(WELLS) * SITES)))
    random = np.random.default_rng(1)
    unfinished = folder.with_name("unfinished")
    unfinished.mkdir(parents=True)
    for name in ["Image", *PARENTS]:
        table = images() if name == "Image" else objects(name, per_image, random)
        if form == "csv":
            pyarrow.csv.write_csv(pa.Table.from_pandas(table), unfinished / f"{name}.csv")
            continue
        table.columns = [column if column.endswith("Number") else f"{name}_{column}" for column in table.columns]
        with sqlite3.connect(unfinished / "plate.sqlite") as database:
            table.to_sql(f"Per_{name}", database, index=False, chunksize=2000)
    unfinished.rename(folder)


if __name__ == "__main__":
    main()
