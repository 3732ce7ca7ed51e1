import shutil
import subprocess
import sys
from pathlib import Path

import cytofusion
import pytest

REPOSITORY = Path(__file__).parents[2]
SAMPLE = REPOSITORY / "data-samples"
DESIGN = {"controls": "compound = 'DMSO'", "treatment": ["compound", "concentration"]}


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "cytofusion", *arguments], capture_output=True, check=True).stdout


@pytest.fixture(scope="session")
def results():
    return cytofusion.run(SAMPLE / "cells", platemap=SAMPLE / "platemap.csv", **DESIGN)


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(SAMPLE, tmp_path / "data-samples", ignore=shutil.ignore_patterns("results"))
    monkeypatch.chdir(tmp_path)
