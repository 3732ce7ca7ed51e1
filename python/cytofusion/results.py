"""The tables that a run has written."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import StrPath
from ._calls import call, documented
from ._frames import Source
from .answers import Activity, Evaluation, Parts, Profiles, Similar
from .table import Table

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from typing_extensions import Unpack

    from . import keywords


def temporary_folder() -> TemporaryDirectory[str]:
    """It is removed when nothing refers to it any more, or when Python ends."""
    import tempfile

    class Folder(tempfile.TemporaryDirectory):  # type: ignore[type-arg]
        def __del__(self) -> None:
            self.cleanup()

    return Folder(prefix="cytofusion-", ignore_cleanup_errors=True)


class Results:
    """The results of one whole run. They stay readable while this lives, whatever later runs write to their folder.

    `summary` has the counts, hits and failures of the call that made them, and is None for results that were opened.
    """

    def __init__(
        self, native: _native.Results, summary: dict[str, Any] | None = None, temporary: object = None
    ) -> None:
        self._native = native
        self._temporary = temporary
        self.summary = summary

    @cached_property
    def _inputs(self) -> Sequence[StrPath]:
        return self._native.inputs

    @property
    def folder(self) -> str:
        """The folder or URL that holds them."""
        return self._native.folder

    @property
    def tables(self) -> list[str]:
        """The names of their tables."""
        return self._native.table_names

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that they were made with."""
        return {name.replace("-", "_"): value for name, value in json.loads(self._native.settings).items()}

    @property
    def warnings(self) -> list[str]:
        """The warnings of their last run."""
        return self._native.warnings

    def table(self, name: str) -> Table:
        """All the rows of a table such as `hits`, or of a view such as `hit_list`."""
        return Table(self._native.table(name), inputs=self._inputs, owner=self)

    def sql(self, query: str, /, **tables: Source) -> Table:
        """Carries out one SQL statement on their tables. Each keyword makes a data frame a further table."""
        if tables:
            return call("sql", None, {}, self, tables, query=query).tables["rows"]
        return Table(self._native.sql(query), inputs=self._inputs, owner=self)

    @documented("profiles", on_results=True)
    def profiles(self, *, out: StrPath | None = None, **settings: Unpack[keywords.ProfilesOfResults]) -> Profiles:
        """Makes a wide table of profiles, for each well or with `treatment` for each treatment."""
        return Profiles(call("profiles", None, settings, self, out=out))

    @documented("activity", on_results=True)
    def activity(self, **settings: Unpack[keywords.ActivityOfResults]) -> Activity:
        """Ranks treatments by how well their replicates are told from the controls."""
        return Activity(call("activity", None, settings, self))

    @documented("similar", on_results=True)
    def similar(self, **settings: Unpack[keywords.SimilarOfResults]) -> Similar:
        """Lists each treatment's nearest others, and puts the hits in clusters."""
        return Similar(call("similar", None, settings, self))

    @documented("evaluate", on_results=True)
    def evaluate(self, *, left_out: bool = False, **settings: Unpack[keywords.EvaluateOfResults]) -> Evaluation:
        """Tests how well each kind of profile finds the classes in `label`."""
        return Evaluation(call("evaluate", None, settings, self, left_out=left_out))

    @documented("export")
    def cells(self, **settings: Unpack[keywords.Export]) -> Table:
        """Single cells, normalised to their own plate's controls: all of them, or `per_well` of each well."""
        folder = temporary_folder()
        out = Path(folder.name, "cells.parquet")
        cells = Parts(call("export", None, settings, self, out=out, of_cells=True, read_back=True))
        cells._owner = folder
        return cells

    def export(self, out: StrPath, *, table: str | None = None, pick: str | None = None) -> Path:
        """Writes a `.xlsx` workbook or a `.csv` file for the bench; with `table`, that table alone; with `pick`, the
        wells of the treatments that meet that SQL condition."""
        call("export", None, {}, self, out=out, table=table, pick=pick)
        return Path(out)

    def __repr__(self) -> str:
        return f"<cytofusion results in {self.folder}: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        from html import escape

        caption, report = f"<p>{escape(repr(self))}</p>", Path(self.folder, "report.html")
        if not report.exists():
            return caption
        page = escape(report.read_text(encoding="utf-8"))
        frame = f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads" width="100%" height="800"></iframe>'
        return frame + caption


def open(folder: StrPath, *, threads: int | None = None, memory_limit: str | int | None = None) -> Results:
    """Opens the results in a folder or at an s3:// URL."""
    outcome = call("open", None, {"threads": threads, "memory_limit": memory_limit}, results=folder)
    assert outcome.results
    return Results(outcome.results)
