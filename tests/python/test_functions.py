"""The functions are the commands, and behave as Python's do."""

import inspect
import io
import os
import re
import signal
import subprocess
import sys
import threading
import time
from graphlib import TopologicalSorter
from pathlib import Path

import cytofusion
import numpy as np
import pandas as pd
import pytest
import write_keywords
from conftest import DESIGN, REPOSITORY, SAMPLE, command

# These say how a command prints or logs what a function returns.
OF_THE_COMMAND_LINE = {"help", "format", "show", "points", "dropped", "file", "summary", "log_format"}
OF_PYTHON = {"query", "tables", "left_out"}
NOT_ANALYSES = {"label", "serve", "cluster", "completions", "help"}
COMMANDS = sorted(set(re.findall(r"^  (\w+)  ", command("--help").decode(), re.M)) - NOT_ANALYSES)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_setting_is_in_both_front_ends(name):
    flags = {
        flag.replace("-", "_")
        for flag in re.findall(r"^ +(?:-\w, )?--([\w-]+)", command(name, "--help").decode(), re.M)
    }
    parameters = inspect.signature(getattr(cytofusion, {"import": "import_cells"}.get(name, name))).parameters.values()
    keywords = {one.name.rstrip("_") for one in parameters if one.kind == one.KEYWORD_ONLY}
    assert flags - OF_THE_COMMAND_LINE == keywords - OF_PYTHON


def test_the_keywords_types_are_current():
    assert write_keywords.FILE.read_text() == write_keywords.text(), "run tests/python/write_keywords.py"


def test_keywords_are_checked_by_their_own_types(tmp_path):
    calls = {
        "cytofusion.run('cells', plate_size=384, bins=5, threads=2, memory_limit='2GB', gate={'a': 'b > 1'})": True,
        "cytofusion.open('results').similar(penalty_c=0.5, min_similarity=0.2, treatment='gene')": True,
        "cytofusion.similar('results', penalty_c='high')": False,
        "cytofusion.run('cells', plate_size=100)": False,
        "cytofusion.inspect('cells', prune=True)": False,
        "cytofusion.open('results').similar(controls='true')": False,
    }
    (tmp_path / "calls.py").write_text("\n".join(["import cytofusion", *calls]))
    mypy = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--no-site-packages", "calls.py"]
    sources = {**os.environ, "MYPYPATH": str(REPOSITORY / "python")}
    said = subprocess.run(mypy, cwd=tmp_path, env=sources, capture_output=True, text=True).stdout
    assert [f"calls.py:{line}: error" not in said for line in range(2, len(calls) + 2)] == list(calls.values()), said


def test_numbers_keep_their_types(results):
    typed = {"bins": np.int64(5), "plate_size": 96, "medians": np.True_}
    settings = cytofusion.run(SAMPLE / "cells", platemap=SAMPLE / "platemap.csv", **DESIGN, **typed).settings
    assert (settings["bins"], settings["plate_size"], settings["medians"]) == (5, "96", True)
    with pytest.raises(cytofusion.UsageError, match="whole number"):
        results.similar(neighbours=2.5)
    with pytest.raises(TypeError, match="neighbours must be text, a number"):
        results.similar(neighbours=object())


def test_no_modules_import_each_other_in_a_circle():
    files = (REPOSITORY / "python/cytofusion").glob("*.py*")
    imports = {file.stem: re.findall(r"^ *from \.(?: import )?(\w+)", file.read_text(), re.M) for file in files}
    assert "_calls" in imports["results"]
    TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("name, label", [("activity", None), ("similar", None), ("evaluate", "moa")])
def test_a_function_gives_the_commands_rows(name, label, results):
    printed = command(name, results.folder, "--format=parquet", *([f"--label={label}"] if label else []))
    for source in (results, results.folder):
        pd.testing.assert_frame_equal(
            getattr(cytofusion, name)(source, label=label).to_pandas(), pd.read_parquet(io.BytesIO(printed))
        )


def test_the_other_commands(in_a_copy):
    config = "data-samples/screen.toml"
    assert cytofusion.inspect(config=config).wells == 384
    assert len(cytofusion.import_cells("data-samples/cells", out="imported")) == 4
    assert len(cytofusion.sample(config=config, count=7).to_pandas()) == 7
    training = cytofusion.train(config=config, class_="Cells_AreaShape_Area > 2800", max_rules=3, out="large.txt")
    assert "Cells_AreaShape_Perimeter" in training.rules[0]
    scored = cytofusion.score("imported", rules="large.txt")
    assert scored.sql("SELECT count(DISTINCT well) FROM enrichment").to_arrow()[0][0].as_py() == 96
    results = cytofusion.run(config=config, gate={"large": "Cells_AreaShape_Area > 2800"})
    assert "large" in set(results.table("well_readouts").to_pandas().readout)
    assert cytofusion.export(results, out="hits.xlsx").stat().st_size > 0
    picks = results.export("picks.csv", pick="treatment = 'cpd01/10'").read_text().splitlines()
    assert picks[0].startswith("treatment,plate,well,") and len(picks) == 5
    wells = results.profiles(normalize="none")
    curves = cytofusion.curves(
        wells, controls="Metadata_compound = 'DMSO'", treatment="Metadata_compound", dose="Metadata_concentration"
    )
    assert 7 < curves.to_pandas().query("readout == 'phenotype'").set_index("series").ec50["cpd35"] < 14


def test_faults_are_exceptions_and_warnings(in_a_copy):
    with pytest.raises(TypeError, match="Did you mean 'controls'"):
        cytofusion.run("data-samples/cells", control="x")
    with pytest.raises(TypeError, match="must be a path"):
        cytofusion.run(3, **DESIGN)
    with pytest.raises(ValueError, match="--bins cannot be '1'"):
        cytofusion.run("data-samples/cells", bins=1)
    Path("data-samples/cells/SIM02.parquet").write_text("PAR1")
    with pytest.raises(cytofusion.InputError, match="SIM02"):
        cytofusion.sql("SELECT count(*) FROM cells", cells="data-samples/cells")
    with pytest.warns(cytofusion.CytofusionWarning, match="SIM02") as caught:
        assert cytofusion.run(config="data-samples/screen.toml").summary["plates"] == 3
    assert caught[0].filename == __file__


@pytest.fixture
def ctrl_c():
    """A job that a shell starts in the background ignores Ctrl-C."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_ctrl_c_stops_the_work_and_other_threads_go_on(results, ctrl_c):
    # The timer could not fire if the query held the GIL.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        results.sql(
            "SELECT sum(a.value * b.value % 7) FROM generate_series(1, 10000000) a, generate_series(1, 10000000) b"
        )
    assert len(results.table("plates").to_pandas()) == 4


def test_an_interrupted_run_leaves_the_results_whole(tmp_path, ctrl_c):
    before = (
        cytofusion.run(SAMPLE / "cells", platemap=SAMPLE / "platemap.csv", out=tmp_path / "r", **DESIGN)
        .table("hits")
        .to_pandas()
    )

    def interrupt():
        files = len(list((tmp_path / "r").rglob("*")))
        while len(list((tmp_path / "r").rglob("*"))) < files + 10:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    cells = pd.read_parquet(SAMPLE / "cells/SIM01.parquet").drop(columns="Metadata_Plate")
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        cytofusion.run(
            {f"P{n}": cells for n in range(300)},
            controls="well = 'A02'",
            out=tmp_path / "r",
            prune=True,
            allow_repeated_ids=True,
        )
    pd.testing.assert_frame_equal(cytofusion.open(tmp_path / "r").table("hits").to_pandas(), before)


def test_no_data_frame_library_is_needed():
    script = "import cytofusion, sys; print(cytofusion.sql('SELECT 6 * 7'), "
    script += "{'pandas', 'pyarrow', 'numpy', 'polars'} & {*sys.modules})"
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).split()[-7:]
        == "42 [1 rows × 1 columns] set()".split()
    )


def test_a_notebook_shows_progress_tables_and_the_report(results):
    from jupyter_client.manager import run_kernel

    shown = []
    cell = f"""import cytofusion
slow = "SELECT '<b>' AS text, sum(a.value * b.value % 7) FROM generate_series(1, 20000) a, generate_series(1, 20000) b"
display(cytofusion.sql(slow), cytofusion.open({results.folder!r}))"""
    with run_kernel() as kernel:
        kernel.execute_interactive(
            cell, output_hook=lambda message: shown.append(message["content"].get("data", {})), timeout=120
        )
    html = "".join(output.get("text/html", "") for output in shown)
    assert "<progress" in html and "<td>&lt;b&gt;</td>" in html and "&lt;title&gt;Screen report" in html


@pytest.mark.filterwarnings("ignore::cytofusion.CytofusionWarning")
def test_the_manuals_python_runs(in_a_copy):
    pages = "".join((REPOSITORY / f"docs/{page}.md").read_text() for page in ("python", "results"))
    blocks = re.findall(r"```python\n(.*?)```", pages, re.S)
    names = {}
    exec("\n".join(blocks), names)
    assert "cpd01/10" in set(names["hits"].treatment)
