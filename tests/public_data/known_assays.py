"""Readouts, rescue and curves against published and planted values."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from program import DATA, SHARED, cytofusion, rows


def run(out, folder, controls, *options):
    cytofusion(
        "run",
        folder / "cells.parquet",
        "--platemap",
        folder / "platemap.csv",
        "--controls",
        controls,
        "--out",
        out,
        *options,
    )


def planted_potencies_are_found():
    fits = []
    for seed in range(1, 6):
        subprocess.run(
            [sys.executable, SHARED / "tools/make_rough_screen.py", "doses", f"d{seed}", f"--seed={seed}"], check=True
        )
        design = ["--controls=Metadata_compound = 'DMSO'", "--treatment=Metadata_compound", "--dose=Metadata_dose"]
        cytofusion("run", f"d{seed}/cells", f"--platemap=d{seed}/platemap.csv", *design, f"--out=r{seed}")
        truth = pd.read_csv(f"d{seed}/truth.csv").groupby("Metadata_compound").ec50.first().rename("truth")
        fits.append(pd.read_parquet(f"r{seed}/curves").query("readout == 'phenotype'").join(truth, on="series"))
    fits = pd.concat(fits)
    real = fits.dropna(subset="truth")
    near, covered = (
        (np.abs(np.log(real.ec50 / real.truth)) < np.log(1.5)).mean(),
        real.truth.between(real.ec50_low, real.ec50_high).mean(),
    )
    false = fits[fits.is_active].truth.isna().mean()
    print(f"of {len(real)} EC50s, {near:.1%} are near and {covered:.1%} covered; {false:.1%} of calls are false")
    assert near >= 0.9 and covered >= 0.85 and false <= 0.05


def reference_curves_are_fitted():
    def fit(points, call):
        values = ", ".join(f"({x}, {y})" for x, y in points)
        return rows("sql", f"SELECT {call} AS fit FROM (VALUES {values}) t (x, y)").fit[0]

    grass = fit(pd.read_csv(DATA / "curves/ryegrass.csv")[["conc", "rootl"]].to_numpy(), "dose_response(x, y)")
    assert [grass[name] for name in ("slope", "bottom", "top", "ec50")] == pytest.approx(
        [-2.9822, 0.4814, 7.7930, 3.0580], abs=2e-4
    )
    rat = fit(np.loadtxt(DATA / "curves/Rat42.dat", skiprows=60)[:, ::-1], "dose_response(exp(x), y, 0)")
    found = [rat["top"], rat["slope"] * np.log(rat["ec50"]), rat["slope"], rat["residual"]]
    assert found == pytest.approx([72.462237576, 2.6180768402, 0.067359200066, 8.0565229338], rel=1e-5)

    design = [
        "--platemap",
        DATA / "lincs-doses/platemap.csv",
        "--controls=control = 'negative'",
        "--treatment=compound",
    ]
    curves = rows("curves", DATA / "lincs-doses/wells.csv.gz", *design, "--dose=concentration")
    assert len(curves) == 56 and curves.is_active.sum() >= 10 and (curves.ec50.notna() | curves.reason.notna()).all()


def published_ic50s_are_found():
    folder = DATA / "gdsc"
    roles = ["--controls=control = 'negative'", "--blanks=control = 'blank'"]
    design = ["--treatment=treatment,cell_line", "--dose=dose", "--platemap", folder / "platemap.csv"]
    cytofusion("run", folder / "wells.csv.gz", *roles, *design, "--out=gdsc")
    ours = pd.read_parquet("gdsc/curves").query("readout == 'intensity'").drop(columns="max_dose")
    # MG-132 is left out, since its wells are the positive controls of the screen.
    both = pd.read_csv(folder / "answers.csv.gz").query("treatment != 'MG-132'").merge(ours)
    both = both[np.exp(both.gdsc2_ln_ic50).between(both.min_dose, both.max_dose)]
    given = both.dropna(subset="ic50")
    near = (np.abs(np.log(given.ic50) - given.gdsc2_ln_ic50) < np.log(2)).mean()
    print(f"{len(given)} of {len(both)} IC50s are given, and {near:.0%} of those are within a factor of two")
    assert len(both) == 69 and len(given) >= 0.6 * 69 and near >= 0.7
    assert both[["ic50_low", "ic50_high"]].notna().any(axis=1).all() and ours.bottom.min() >= 0


def the_sirna_screen_has_its_authors_changes():
    area = "Nuclei Selected - Nucleus Area [µm²]"
    options = ["--treatment=gene_symbol", "--reagent=oligo_id", "--readouts=*Area*"]
    run("sirna", DATA / "sirna-lamin", "treatment = 'negative'", *options, "--no-corrections")
    theirs = pd.read_csv(DATA / "sirna-lamin/published_z_scores.txt", sep="\t", encoding_errors="replace")
    theirs["well"] = theirs.WellName.str[0] + theirs.WellName.str[1:].str.zfill(2)
    both = (
        pd.read_parquet("sirna/well_readouts")
        .query("readout == @area")
        .merge(theirs, left_on=["plate", "well"], right_on=["PlateName", "well"])
    )
    medians = both[both.treatment_y == "negative"].groupby("plate").value.median()
    by_means = both.percent_of_control * both.plate.map(medians) / both.neg_area_mean
    assert len(both) > 700 and np.allclose(by_means, both.area_norm_change, atol=1e-3)

    run("sirna", DATA / "sirna-lamin", "treatment = 'negative'", *options)
    cytofusion("export", "sirna", "--out=genes.xlsx")
    gene = pd.read_excel("genes.xlsx", "Genes", index_col=0).loc["PPARGC1A"]
    assert gene.reagents == 2 and not gene.is_confirmed and not gene[f"{area} is_confirmed"]


def a_gate_follows_a_time_course():
    export, legionella = (
        DATA / "formats/harmony/Objects_Population - Infected.txt",
        "Infected - Legio Area [µm²]- Sum per Cell",
    )
    cytofusion(
        "run",
        export,
        "--controls=Bacteria = 'dotA'",
        f'--gate=infected: "{legionella}" > 5',
        "--no-corrections",
        "--out=harmony",
    )
    cells = pd.read_csv(export, sep="\t", skiprows=9).rename(columns=str.strip)
    wells = cells.Row.map(lambda row: chr(64 + row)) + cells.Column.astype(str).str.zfill(2)
    expected = 100 * (cells[legionella].dropna() > 5).groupby([wells, cells.Timepoint]).mean()
    found = pd.read_parquet("harmony/well_readouts").query("readout == 'infected'").set_index(["well", "time"]).value
    assert len(expected) > 200 and np.allclose(found[expected.index], expected)


def held_out_healthy_wells_are_rescued():
    held_out = "well IN ('B02', 'E02')"
    run(
        "cardiac",
        DATA / "cardiac",
        f"control = 'negative' AND NOT {held_out}",
        f"--positive-controls=cell_type = 'healthy' AND NOT {held_out}",
    )
    rescue = pd.read_parquet("cardiac/well_rescue").groupby("well").rescue.mean()
    print(f"held out: healthy {rescue['B02']:.2f}, failing {rescue['E02']:.2f}")
    assert abs(rescue["B02"] - 1) < 0.25 and abs(rescue["E02"]) < 0.3


reference_curves_are_fitted()
published_ic50s_are_found()
the_sirna_screen_has_its_authors_changes()
a_gate_follows_a_time_course()
held_out_healthy_wells_are_rescued()
planted_potencies_are_found()
print("passed")
