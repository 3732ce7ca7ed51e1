"""100,000 simulated dose–response curves in SQL, beside a loop over SciPy's `curve_fit` on a twentieth of them."""

import subprocess
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
import timing
from scipy.optimize import curve_fit

CURVES, COMPARED = 100_000, 5_000
DOSES = np.tile(np.geomspace(0.003, 10, 8), 2)


def log_logistic(dose: Any, bottom: Any, top: Any, log_ec50: Any, slope: Any) -> Any:
    return bottom + (top - bottom) / (1 + np.exp(slope * (log_ec50 - np.log(dose))))


def scipy_residual(values: Any) -> float:
    try:
        found, _ = curve_fit(log_logistic, DOSES, values, [values[0], values[-1], np.log(0.2), 1])
    except RuntimeError:
        return np.inf
    return float(np.sum((values - log_logistic(DOSES, *found)) ** 2))


def main() -> None:
    args = timing.parser(__doc__, rounds=3).parse_args()
    random, table, out = np.random.default_rng(1), args.scratch / "doses.parquet", args.scratch / "curves.parquet"
    truth = random.uniform([-10, 40, np.log(0.02), 0.7], [10, 120, np.log(2), 2.5], (CURVES, 4))
    values = log_logistic(DOSES, *truth.T[:, :, None]) + random.normal(0, 6, (CURVES, len(DOSES)))
    series = np.repeat(np.arange(CURVES), len(DOSES))
    args.scratch.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"series": series, "dose": np.tile(DOSES, CURVES), "value": values.ravel()}).to_parquet(table)

    fits = "SELECT series, dose_response(dose, value) AS fit FROM doses GROUP BY series"
    script = f"CREATE EXTERNAL TABLE doses STORED AS PARQUET LOCATION '{table}';"
    script += f"SELECT series, fit['residual'] AS residual FROM ({fits})"
    command = [str(timing.build() / "cytofusion"), "sql", "--format=parquet", script]
    [ours] = timing.medians(args.rounds, lambda: out.write_bytes(subprocess.check_output(command)))

    warnings.simplefilter("ignore")
    started = time.perf_counter()
    theirs = np.array([scipy_residual(own) for own in values[:COMPARED]])
    loop = (time.perf_counter() - started) * CURVES / COMPARED
    residuals = pd.read_parquet(out).sort_values("series").residual.to_numpy()[:COMPARED]
    print(f"cytofusion {ours:.2f} s, SciPy {loop:.1f} s (scaled up): {loop / ours:.1f} times")
    print(f"Our residual is no worse in {np.mean(residuals <= theirs * (1 + 1e-6)):.2%}")


if __name__ == "__main__":
    main()
