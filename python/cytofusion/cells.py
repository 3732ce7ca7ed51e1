"""The commands that read cells."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._arguments import StrPath
from ._calls import call, documented
from ._frames import Sources
from .answers import Inspection, Training
from .results import Results, temporary_folder
from .table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import keywords


def write_results(command: str, cells: Sources | None, out: StrPath | None, settings: Any) -> Results:
    folder = None if out else temporary_folder()
    outcome = call(command, cells, settings, out=out, temporary=Path(folder.name, "results") if folder else None)
    assert outcome.results
    return Results(outcome.results, outcome.facts, folder)


@documented("run")
def run(
    cells: Sources | None = None,
    *,
    out: StrPath | None = None,
    config: StrPath | None = None,
    **settings: Unpack[keywords.Run],
) -> Results:
    """Bins every feature against the negative controls, and calls hits.

    A plate that fails gives a warning, and is in `Results.summary["failures"]`; the others go on.

    Parameters
    ----------
    cells
        A path, a glob, a data frame or an AnnData; or a list of them; or a dictionary of them by plate.
    out
        The folder or s3:// URL for the results. Without one they are temporary.
    config
        A TOML file of settings. Keywords win.
    """
    return write_results("run", cells, out, {"config": config, **settings})


@documented("score")
def score(
    cells: Sources | None = None,
    *,
    out: StrPath | None = None,
    config: StrPath | None = None,
    **settings: Unpack[keywords.Score],
) -> Results:
    """Classifies every cell by `rules`, and adds the tables `enrichment` and `treatment_enrichment` to `out`."""
    return write_results("score", cells, out, {"config": config, **settings})


@documented("inspect")
def inspect(
    cells: Sources | None = None, *, config: StrPath | None = None, **settings: Unpack[keywords.Inspect]
) -> Inspection:
    """Tells what `run` would see and what would spoil it, without running."""
    outcome = call("inspect", cells, settings, config=config)
    return Inspection(outcome.tables["plates"], outcome.tables["columns"], **outcome.facts)


@documented("import_cells")
def import_cells(
    sources: Sources | None = None, *, out: StrPath, config: StrPath | None = None, **settings: Unpack[keywords.Import]
) -> list[Path]:
    """Converts exports, databases and data frames to Parquet in the folder `out`, and returns each plate's file."""
    return [Path(file) for file in call("import_cells", sources, settings, out=out, config=config).facts]


@documented("sample")
def sample(
    cells: Sources | None = None, *, config: StrPath | None = None, **settings: Unpack[keywords.Sample]
) -> Table:
    """Draws cells to label: at random, the most unusual, of a predicted class, or the most uncertain."""
    return call("sample", cells, settings, config=config).tables["rows"]


@documented("train")
def train(
    cells: Sources | None = None, *, config: StrPath | None = None, **settings: Unpack[keywords.Train]
) -> Training:
    """Learns rules for a phenotype, from a file of `labels` or from the column or condition `class_`."""
    outcome = call("train", cells, settings, config=config)
    return Training(accuracy=outcome.tables["accuracy"], confusion=outcome.tables["confusion"], **outcome.facts)
