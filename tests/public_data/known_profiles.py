"""Activity against the published mAP, selection and sphering against pycytominer. Prints the manual's figures."""

import numpy as np
import pandas as pd
from program import DATA, SHARED, cytofusion, rows
from pycytominer import feature_select, normalize

PLATES = {"BR00122250": 60, "BR00122246": 61, "BR00122248": 59}
FILES = [DATA / f"cell-painting/wells/{plate}.csv.gz" for plate in PLATES]
CONTROLS = "--controls=Metadata_control_type = 'negcon'"

for (plate, actives), file in zip(PLATES.items(), FILES, strict=True):
    ours = rows("activity", file, CONTROLS, "--treatment=Metadata_broad_sample", "--normalize=none").set_index(
        "treatment"
    )
    theirs = (
        pd.read_csv(DATA / f"cell-painting/published_map/{plate}.csv")
        .set_index("Metadata_broad_sample")
        .drop("control")
    )
    assert (
        len(ours) == 90 and (ours.mean_average_precision - theirs.mean_average_precision).abs().max(skipna=False) < 1e-6
    )
    assert abs(ours.is_active.sum() - actives) <= 3

wells = pd.read_csv(FILES[0])
features = [name for name in wells if not name.startswith("Metadata_")]
exact = ["profiles", FILES[0], CONTROLS, "--normalize=none", "--out=ours.parquet"]
steps = ["variance_threshold", "correlation_threshold", "drop_outliers", "blocklist"]
cytofusion(*exact, "--select-by=variance,correlation,outliers,blocklist", "--max-correlation=0.8")
kept = feature_select(wells, features=features, operation=steps, corr_threshold=0.8)
assert (
    set(pd.read_parquet("ours.parquet").columns) & set(features) == set(kept.columns) & set(features) != set(features)
)

for some in (features[:10], features[:100]):
    cytofusion(*exact, "--sphere-epsilon=1e-6", f"--features={','.join(some)}")
    theirs = normalize(wells, features=some, method="spherize", samples="Metadata_control_type == 'negcon'")
    ours = pd.read_parquet("ours.parquet").set_index("Metadata_Well").loc[wells.Metadata_Well]
    assert np.allclose(ours[some], theirs[some], rtol=1e-4, atol=1e-4)

case = SHARED / "cases/near-zero-spread"
cytofusion(
    "run",
    case / "cells.csv",
    "--platemap",
    case / "map.csv",
    "--controls=compound = 'DMSO'",
    "--treatment=compound",
    "--out=r",
)
table = rows("evaluate", "r", "--label=moa", "--compound=compound", "--kind=mean")
assert list(table.query("level == 'treatments'").correct) == [5, 5]


bbbc = [
    next((DATA / "bbbc021").glob("well*")),
    "--platemap",
    DATA / "bbbc021/platemap.csv",
    "--controls=compound = 'DMSO'",
]
for correction in ([], ["--select"], ["--select", "--sphere"], ["--select", "--batch=plate"]):
    painted = rows(
        "activity", *FILES, CONTROLS, "--treatment=Metadata_broad_sample", "--replicates-differ-in=plate", *correction
    )
    print(correction, f"mAP {painted.mean_average_precision.mean():.3f}, {painted.is_active.sum()} active")
    print(
        rows(
            "evaluate",
            *bbbc,
            "--label=moa",
            "--compound=compound",
            "--treatment=compound,concentration",
            "--kind=mean",
            *correction,
        ).to_string()
    )
print("passed")
