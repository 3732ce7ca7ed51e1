"""The program under test, and the shared folder that the first argument names."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

SHARED = Path(sys.argv[1])
DATA = SHARED / "data"


def cytofusion(*arguments):
    outcome = subprocess.run([os.environ["CYTOFUSION"], *arguments], capture_output=True)
    assert outcome.returncode == 0, outcome.stderr.decode()
    return outcome.stdout


def rows(*arguments):
    return pd.read_parquet(io.BytesIO(cytofusion(*arguments, "--format=parquet")))
