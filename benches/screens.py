"""Write a large simulated screen for timing, in one of two layouts of Parquet.

FOLDER gets cells/<plate>.parquet, platemap.csv, and layout.csv, which is a map for any plate.
"""

import argparse
import subprocess
import sys
from pathlib import Path

CONTROLS = ["--controls", "Metadata_compound = 'DMSO'"]
TRAITS = 10


def screen(scratch: Path, plates: int, cells: int, features: int, layout: str = "tidy") -> Path:
    """Return the screen's folder. Another process writes it, since a child's peak memory starts from its parent's."""
    folder = scratch / f"{layout}-{plates}x{cells}x{features}"
    if not (folder / "layout.csv").exists():
        subprocess.run([sys.executable, __file__, folder, *map(str, [plates, cells, features, layout])], check=True)
    return folder


def write(folder: Path, plates: int, cells: int, features: int, layout: str) -> None:
    """*tidy* has floats, one row group and each well's rows together; *unnamed* is that without a plate column.
    *cytotable* has doubles in dictionaries, small row groups, and the wells interleaved."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    random, place = np.random.default_rng(7), np.arange(384)
    precision = np.float64 if layout == "cytotable" else np.float32
    names = [f"{chr(65 + well // 24)}{well % 24 + 1:02d}" for well in place]
    is_control = np.isin(place % 24, [1, 22])
    responders = np.where(~is_control & (random.random(384) < 0.2), random.uniform(0.05, 0.6, 384), 0)
    changes = 1.5 * random.standard_normal((8, TRAITS), np.float32)
    weights = random.standard_normal((features, TRAITS), np.float32) / 4
    (folder / "cells").mkdir(parents=True, exist_ok=True)

    for plate in (f"P{number + 1:03d}" for number in range(plates)):
        well = np.repeat(place, random.poisson(cells * random.uniform(0.7, 1.3, 384)))
        number = np.arange(len(well)) - np.searchsorted(well, well) + 1
        order = np.lexsort([well, number]) if layout == "cytotable" else np.arange(len(well))
        well, number = well[order], number[order]
        responds = random.random(len(well)) < responders[well]
        traits = random.standard_normal((TRAITS, len(well)), np.float32) + responds * changes[well % 8].T
        columns = {} if layout == "unnamed" else {"Metadata_Plate": pa.repeat(plate, len(well))}
        columns |= {
            "Metadata_Well": pa.array(names).take(well),
            "Metadata_ImageNumber": well + 1,
            "Metadata_ObjectNumber": number,
        }
        for feature, weight in enumerate(weights):
            values = weight @ traits + 0.6 * random.standard_normal(len(well), precision)
            values += random.normal(0, 0.3 if feature % 5 == 4 else 0.02, 384).astype(np.float32)[well]
            if feature % 16 == 7:
                values = np.abs(values).round()
            elif feature % 25 == 10:
                values[random.random(len(well)) < 0.03] = np.nan
            elif feature % 2:
                values = np.exp(values / 2)
            columns[f"Cells_Texture_F{feature:04d}"] = values
        tidy = {"row_group_size": 1 << 20, "use_dictionary": ["Metadata_Plate", "Metadata_Well"]}
        pq.write_table(
            pa.table(columns),
            folder / f"cells/{plate}.parquet",
            **({"row_group_size": 4000} if layout == "cytotable" else tidy),
        )

    wells = pd.DataFrame(
        {
            "Metadata_Well": names,
            "Metadata_compound": np.where(is_control, "DMSO", [f"cpd{well:03d}" for well in place]),
            "Metadata_moa": np.where(responders > 0, [f"moa{well % 8}" for well in place], ""),
        }
    )
    barcodes = pd.DataFrame({"Metadata_Plate": [f"P{number + 1:03d}" for number in range(plates)]})
    barcodes.merge(wells, how="cross").to_csv(folder / "platemap.csv", index=False)
    wells.to_csv(folder / "layout.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for size in ("plates", "cells", "features"):
        parser.add_argument(size, type=int)
    parser.add_argument("layout", choices=["tidy", "unnamed", "cytotable"])
    write(**vars(parser.parse_args()))
