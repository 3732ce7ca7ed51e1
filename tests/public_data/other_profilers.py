"""Check profiles of BBBC021 in this folder with scikit-learn, pycytominer and copairs."""

import pandas as pd
from copairs.map import average_precision
from pycytominer import consensus, feature_select
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler


def features(table):
    return [name for name in table if not name.startswith("Metadata_")]


profiles = pd.read_parquet("all.parquet")
known = profiles[~profiles.Metadata_is_control]
columns = pd.Index(features(known))
values = StandardScaler().fit_transform(known[columns])
for c in ("0.05", "1", "10"):
    model = LogisticRegression(l1_ratio=1, solver="liblinear", C=float(c), tol=1e-6, max_iter=10_000, random_state=0)
    used = [columns[model.fit(values, known.Metadata_moa == moa).coef_[0] != 0] for moa in known.Metadata_moa.unique()]
    theirs, ours = set().union(*used), set(features(pd.read_parquet(f"l1-{c}.parquet")))
    print(f"C = {c}: scikit-learn keeps {len(theirs)}, we {len(ours)}, both {len(theirs & ours)}")
    assert len(theirs ^ ours) <= 0.04 * len(theirs)

assert 0 < len(features(feature_select(profiles, operation="correlation_threshold"))) < len(columns)
assert len(consensus(known, replicate_columns=["Metadata_compound", "Metadata_concentration"])) == 103
metadata = known.drop(columns=columns).reset_index(drop=True)
precision = average_precision(metadata, known[columns].to_numpy(), ["Metadata_moa"], [], [], ["Metadata_moa"])
assert precision.average_precision.mean() > 0.4
print("all agree")
