"""SQL and exports."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ._arguments import StrPath
from ._calls import call, documented
from ._frames import Source, Sources
from .results import Results
from .table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import keywords


def open_or_folder(results: Results | StrPath | None) -> tuple[Results | None, StrPath | None]:
    return (results, None) if isinstance(results, Results) else (None, results)


@documented("sql")
def sql(
    query: str,
    *,
    cells: Sources | None = None,
    results: Results | StrPath | None = None,
    tables: Mapping[str, Source] | None = None,
    config: StrPath | None = None,
    **settings: Unpack[keywords.Sql],
) -> Table:
    """Carries out one SQL statement on the table `cells`, the tables of `results`, and the data frames in `tables`."""
    opened, folder = open_or_folder(results)
    return call("sql", cells, settings, opened, tables, query=query, results=folder, config=config).tables["rows"]


@documented("export")
def export(
    results: Results | StrPath | None = None,
    *,
    out: StrPath,
    table: str | None = None,
    pick: str | None = None,
    cells: bool | Sources = False,
    config: StrPath | None = None,
    **settings: Unpack[keywords.Export],
) -> Path:
    """Writes the results to `out`, as a `.xlsx` workbook or a `.csv` file; with `table`, that table alone.

    With `pick`, a SQL condition on the wide sheet's columns, it writes the wells of the treatments that meet it.

    With `cells`, it writes single cells as Parquet, normalised to their own plate's controls: those of the results if
    it is True, and otherwise those that it names.
    """
    opened, folder = open_or_folder(results)
    sources = None if isinstance(cells, bool) else cells
    call(
        "export",
        sources,
        settings,
        opened,
        results=folder,
        out=out,
        table=table,
        pick=pick,
        of_cells=cells is not False,
        config=config,
    )
    return Path(out)
