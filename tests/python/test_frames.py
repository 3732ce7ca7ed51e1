"""Tables cross in both directions."""

import gc
import io
import os
from pathlib import Path

import anndata
import cytofusion
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from conftest import DESIGN, REPOSITORY, SAMPLE, command


def as_anndata(cells):
    features = cells.select_dtypes("float32")
    others = cells.drop(columns=features.columns).assign(depth=np.linspace(0, 1, len(cells))).rename(index=str)
    return anndata.AnnData(features.to_numpy(), others, pd.DataFrame(index=features.columns))


FRAMES = {
    "pandas": lambda cells: cells.set_axis(np.random.default_rng(1).permutation(len(cells))),
    "indexed": lambda cells: cells.astype({"Metadata_Well": "category"}).set_index(["Metadata_Plate", "Metadata_Well"]),
    "polars": pl.from_pandas,
    "lazy": lambda cells: pl.from_pandas(cells).lazy(),
    "arrow": pa.Table.from_pandas,
    "duckdb": lambda cells: duckdb.connect().from_df(cells),
    "anndata": as_anndata,
    "by plate": lambda cells: {
        plate: own.drop(columns="Metadata_Plate") for plate, own in cells.groupby("Metadata_Plate")
    },
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_data_frame_gives_the_results_of_its_files(kind, results):
    cells, platemap = FRAMES[kind](pd.read_parquet(SAMPLE / "cells")), pl.read_csv(SAMPLE / "platemap.csv")
    found = cytofusion.run(cells, platemap=platemap, **DESIGN)
    for table in ("hits", "stability"):
        pd.testing.assert_frame_equal(found.table(table).to_pandas(), results.table(table).to_pandas())
    assert found.cells(per_well=2).to_anndata().shape[1] == 20


def test_frames_join_in_sql_and_numbers_are_not_copied(results):
    mine = pa.table({"Name": ["cpd01/10", "other"], "Weight": [2.5, 1.0]})
    joined = results.sql("SELECT Weight, is_hit FROM hits JOIN Mine ON Name = treatment", Mine=mine)
    assert joined.to_polars().rows() == [(2.5, True)]
    back = cytofusion.sql("SELECT Weight FROM mine", tables={"mine": mine}).to_arrow()
    assert back[0].chunk(0).buffers()[1].address == mine[1].chunk(0).buffers()[1].address
    with pytest.raises(cytofusion.UsageError, match="Mine"):
        results.sql("SELECT * FROM Mine")


def test_an_endless_answer_streams_and_a_large_one_can_be_read_twice():
    endless = cytofusion.sql("SELECT value FROM generate_series(1, 1000000000000)")
    assert next(endless.batches()).to_arrow()[0][0].as_py() == 1
    assert "many rows" in repr(endless)
    large = cytofusion.sql("SELECT value FROM generate_series(1, 6000000)")
    assert duckdb.sql("SELECT sum(value) FROM large").fetchall()[0][0] == 3_000_000 * 6_000_001
    assert len(large.to_pandas()) == len(pl.DataFrame(large)) == 6_000_000


def test_temporary_results_last_as_long_as_their_tables():
    results = cytofusion.run(SAMPLE / "cells", platemap=SAMPLE / "platemap.csv", **DESIGN)
    folder, table = Path(results.folder), results.table("bins")
    del results
    gc.collect()
    assert folder.exists() and len(table.to_pandas()) > 0
    del table
    gc.collect()
    assert not folder.exists()


def test_no_input_is_replaced(in_a_copy):
    results = cytofusion.run(config="data-samples/screen.toml")
    for path in (
        "data-samples/platemap.csv",
        "data-samples/cells/SIM01.parquet",
        "data-samples/results/hits/x.parquet",
    ):
        with pytest.raises(cytofusion.UsageError):
            results.table("hits").save(path)


SIRNA = Path(os.environ.get("CYTOFUSION_SHARED", REPOSITORY / "../shared")) / "data/sirna-lamin"


@pytest.mark.skipif(not SIRNA.exists(), reason="needs the shared folder")
@pytest.mark.filterwarnings("ignore")
def test_the_sirna_screen_gives_the_commands_tables_and_profiles_for_other_tools(tmp_path):
    import scanpy
    from copairs.map import average_precision

    cells, platemap, controls = SIRNA / "cells.parquet", SIRNA / "platemap.csv", "treatment = 'negative'"
    results = cytofusion.run(
        pd.read_parquet(cells), platemap=pd.read_csv(platemap), controls=controls, treatment="gene_symbol"
    )
    command(
        "run", cells, "--platemap", platemap, "--controls", controls, "--treatment=gene_symbol", "--out", tmp_path / "r"
    )
    for name in set(results.tables) - {"inputs", "runs"}:
        query = f"SELECT * FROM {name} ORDER BY " + ", ".join(
            f'"{column}"' for column in results.table(name).columns[:4]
        )
        theirs = pq.read_table(io.BytesIO(command("sql", "--results", tmp_path / "r", "--format=parquet", query)))
        pd.testing.assert_frame_equal(results.sql(query).to_pandas(), theirs.to_pandas(), rtol=1e-9, obj=name)

    profiles = results.profiles(kind="binned").to_anndata()
    scanpy.pp.pca(profiles, n_comps=5)
    assert profiles.obsm["X_pca"].shape == (len(profiles), 5)
    wells = results.profiles().to_pandas()
    precision = average_precision(
        wells.filter(like="Metadata_"),
        wells.filter(regex="^(?!Metadata_)").to_numpy(),
        ["Metadata_Well"],
        [],
        [],
        ["Metadata_Well"],
    )
    assert precision.average_precision.mean() > 0.02


def small_screen():
    """Only the drug changes `area`. The object numbers differ between wells too, as the numbers of cells do."""
    random = np.random.default_rng(3)
    wells = {
        f"{row}{column:02}": name
        for row, name in zip("BCD", ["DMSO", "drug", "idle"], strict=True)
        for column in range(2, 10)
    }
    parts = []
    for well, name in wells.items():
        count = 90 if name == "idle" else 60
        area = random.normal(130 if name == "drug" else 100, 10, count)
        numbers = {
            "Cells_Number_Object_Number": np.arange(1.0, count + 1),
            "area": area,
            "shade": random.gamma(2, 1, count),
        }
        parts.append(
            pd.DataFrame({"plate": "P1", "well": well, "compound": name, "depth": random.random(count), **numbers})
        )
    cells = pd.concat(parts, ignore_index=True).rename(index=str)
    return anndata.AnnData(cells.iloc[:, 4:].to_numpy(), cells.iloc[:, :4], pd.DataFrame(index=cells.columns[4:]))


def features_and_hits(cells):
    results = cytofusion.run(cells, controls="compound = 'DMSO'", treatment="compound")
    features = results.sql("SELECT feature FROM stability ORDER BY 1").to_polars()["feature"]
    return list(features), list(results.sql("SELECT treatment FROM hits WHERE is_hit").to_polars()["treatment"])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_an_anndata_is_read_whole_in_part_or_from_disk(is_sparse, tmp_path):
    data = small_screen()
    if is_sparse:
        data.X = scipy.sparse.csr_matrix(data.X)
    data.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    for cells in (
        data,
        data[data.obs.well != "D09"],
        data[:, ["shade", "area"]],
        backed,
        backed[backed.obs.well != "D09"],
    ):
        assert features_and_hits(cells) == (["area", "shade"], ["drug"])


def test_each_anndata_gives_its_own_names():
    first, second = small_screen()[:, ["area"]].copy(), small_screen()
    second.obs["plate"] = "P2"
    second.X = second.X * 1.01
    with pytest.warns(cytofusion.CytofusionWarning, match="shade"):
        assert features_and_hits([first, second])[0] == ["area", "shade"]


def test_odd_frames_give_what_their_files_give_or_our_own_errors(tmp_path):
    data = small_screen()
    with pytest.raises(cytofusion.UsageError, match="without X"):
        features_and_hits(anndata.AnnData(obs=data.obs))
    frame = pd.concat([data.obs.drop(columns="depth"), data.to_df()], axis=1)
    with pytest.raises(cytofusion.Error, match="area"):
        features_and_hits(pd.concat([frame, frame[["area"]] + 1], axis=1))
    frame = frame.astype({"area": object, "shade": pd.SparseDtype(float)}).rename(columns={"shade": 7})
    frame.iloc[500, frame.columns.get_loc("area")] = "n/a"
    frame.to_csv(tmp_path / "cells.csv", index=False)
    assert features_and_hits(frame) == features_and_hits(tmp_path / "cells.csv") == (["7", "area"], ["drug"])


def test_a_map_that_a_script_saved_with_formulas_is_refused(tmp_path):
    pd.DataFrame({"well": ["B02", "B03"], "dose": [9, "=B2/3"]}).to_excel(tmp_path / "map.xlsx", index=False)
    with pytest.raises(cytofusion.InputError, match="1 formula without values"):
        cytofusion.inspect(small_screen(), platemap=tmp_path / "map.xlsx")
