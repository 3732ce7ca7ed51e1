"""Import each sample, and compare every measurement with what pandas reads and joins: PROGRAM DATA."""

import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

program, data = sys.argv[1], Path(sys.argv[2])
formats = data / "formats"


def text(path, **options):
    return pd.read_csv(path, float_precision="round_trip", **options).rename(columns=str.strip)


def joined(table, image=("ImageNumber",)):
    cells, nuclei, cytoplasm = map(table, ["Cells", "Nuclei", "Cytoplasm"])
    for other, ours, theirs in [
        (nuclei, "Cells_Parent_Nuclei", "Nuclei_Number_Object_Number"),
        (cytoplasm, "Cells_Number_Object_Number", "Cytoplasm_Parent_Cells"),
    ]:
        cells = cells.merge(
            other, how="left", left_on=[*image, ours], right_on=[*image, theirs], suffixes=("", f"_{theirs}")
        )
    return cells


def spreadsheets(folder):
    def table(name):
        return (
            text(folder / f"{name}.csv").add_prefix(f"{name}_").rename(columns={f"{name}_ImageNumber": "ImageNumber"})
        )

    return joined(table)


def database(path, prefix=""):
    connection = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
    return lambda name: pd.read_sql(f"SELECT * FROM {prefix}{name}", connection).replace("nan", np.nan).infer_objects()


def two_rows(path):
    table = pd.read_csv(path, header=[0, 1], float_precision="round_trip")
    return table.set_axis(["_".join(names) for names in table.columns], axis=1)


nf1 = formats / "cellprofiler-sqlite/all_cellprofiler.sqlite"
cytominer = formats / "cytominer-database/test-SQ00014613.sqlite"
samples = {
    formats / "columbus": pd.concat(text(path, sep="\t") for path in sorted(formats.glob("columbus/*.txt"))),
    **{path: text(path, sep="\t", skiprows=9) for path in formats.glob("harmony/*.txt")},
    formats / "in-carta": text(formats / "in-carta/day0.csv"),
    formats / "cellprofiler-sites": pd.concat(map(spreadsheets, sorted(formats.glob("cellprofiler-sites/*-[12]")))),
    data / "example-human": spreadsheets(data / "example-human"),
    nf1: joined(database(nf1, "Per_")),
    cytominer: joined(database(cytominer), ["TableNumber", "ImageNumber"]),
    formats / "cpa-database": database(formats / "cpa-database/DefaultDB.db")("MyExpt_Per_Object"),
    formats / "cytominer-database/two-row-header": two_rows(formats / "cytominer-database/two-row-header/object.csv"),
    **{path: pd.read_parquet(path) for path in formats.glob("cytotable/*.parquet")},
}
for index, (source, expected) in enumerate(samples.items()):
    subprocess.run([program, "import", source, "--out", str(index)], check=True, capture_output=True)
    found = pd.read_parquet(str(index))
    measured = expected.select_dtypes("number").dropna(axis=1, how="all")
    measured = measured.loc[:, ~measured.columns.str.contains(r"(?:Object|Image)Number(?:$|_)")]
    for name, values in measured.items():
        np.testing.assert_array_equal(found[name].astype(float), values.astype(float), f"{name} of {source}")
print(len(samples), "samples agree")
