"""The rows of an answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import StrPath

if TYPE_CHECKING:
    import anndata
    import pandas
    import polars
    import pyarrow

SHOWN_ROWS = 10
SHOWN_COLUMNS = 20
# Fewer bytes are converted before threads would have started.
THREADED_BYTES = 1 << 20


class Table:
    """Rows that pandas, Polars, PyArrow and DuckDB take without a copy.

    A large answer is made as it is read, and again for each reader, so it need not fit in memory.
    """

    def __init__(self, rows: _native.Table, *, inputs: Sequence[StrPath] = (), owner: object = None) -> None:
        self._rows = rows
        self._inputs = list(inputs)
        # A temporary folder lasts as long as a table that reads from it.
        self._owner = owner
        self._feature_count: int | None = None

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._rows.columns

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self._rows.stream()

    def to_arrow(self) -> pyarrow.Table:
        """All the rows, as a PyArrow table."""
        import pyarrow

        return pyarrow.table(Table(self._rows.collect()))

    def to_pandas(self) -> pandas.DataFrame:
        """All the rows, as a pandas data frame. It needs PyArrow."""
        rows = self.to_arrow()
        frame: pandas.DataFrame = rows.to_pandas(use_threads=rows.nbytes > THREADED_BYTES)
        return frame

    def to_polars(self) -> polars.DataFrame:
        """All the rows, as a Polars data frame."""
        import polars

        return polars.DataFrame(Table(self._rows.collect()))

    def to_anndata(self, features: Sequence[str] | None = None) -> anndata.AnnData:
        """The features as `X`, in 32-bit floats, and the other columns as `obs`.

        Profiles and single cells know their features. Of another table they are the columns of floats whose names do
        not start with `Metadata_`, unless `features` names them.
        """
        import anndata
        import numpy
        import pandas
        import pyarrow

        rows = self.to_arrow()
        if features is None and self._feature_count is not None:
            features = rows.column_names[rows.num_columns - self._feature_count :]
        if features is None:
            floats = [column.name for column in rows.schema if pyarrow.types.is_floating(column.type)]
            features = [name for name in floats if not name.startswith("Metadata_")]
        columns = numpy.empty((len(features), rows.num_rows), numpy.float32)
        for column, name in zip(columns, features, strict=True):
            column[:] = rows[name].to_numpy()
        taken = set(features)
        others = rows.select([name for name in rows.column_names if name not in taken])
        obs = others.to_pandas(strings_to_categorical=True).set_axis(numpy.arange(rows.num_rows).astype(str))
        return anndata.AnnData(numpy.ascontiguousarray(columns.T), obs, pandas.DataFrame(index=list(features)))

    def batches(self) -> Iterator[Table]:
        """The rows, a few thousand at a time."""
        for batch in self._rows.batches():
            yield Table(batch)

    def save(self, path: StrPath) -> None:
        """Streams the rows to a `.parquet`, `.csv` or `.json` file."""
        self._rows.save(path, self._inputs)

    def _shape(self) -> str:
        count = self._rows.row_count
        return f"{'many' if count is None else format(count, ',')} rows × {len(self.columns):,} columns"

    def __repr__(self) -> str:
        lines = [self.columns[:SHOWN_COLUMNS], *self._rows.head(SHOWN_ROWS, SHOWN_COLUMNS)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join([*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), f"[{self._shape()}]"])

    def _repr_html_(self) -> str:
        from html import escape

        def row(tag: str, texts: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

        body = "".join(row("td", texts) for texts in self._rows.head(SHOWN_ROWS, SHOWN_COLUMNS))
        header = row("th", self.columns[:SHOWN_COLUMNS])
        return f"<table><thead>{header}</thead><tbody>{body}</tbody></table><p>{self._shape()}</p>"
