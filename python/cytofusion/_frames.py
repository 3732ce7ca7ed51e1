"""Data frames and paths, as the native module takes them. No library is imported that the caller has not."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._arguments import ArrowStream, StrPath
from .errors import UsageError

if TYPE_CHECKING:
    from anndata import AnnData

Source: TypeAlias = "StrPath | ArrowStream | AnnData"
Sources: TypeAlias = "Source | Iterable[Source] | Mapping[str, Source]"
NativeSource: TypeAlias = "str | tuple[str, _native.Table]"

# The mark of a column that describes its row, and so is never a feature.
ANNOTATION = {"cytofusion:annotation": ""}


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def native_table(frame: Any, name: str) -> _native.Table:
    if is_instance(frame, "anndata", "AnnData"):
        frame = of_anndata(frame, name)
    elif is_instance(frame, "pandas", "DataFrame"):
        frame = of_pandas(frame)
    elif is_instance(frame, "polars", "LazyFrame"):
        frame = frame.collect()
    if not hasattr(type(frame), "__arrow_c_stream__"):
        raise TypeError(f"{name} must be a path, a data frame or an AnnData, not {type(frame).__name__}")
    return _native.Table(frame)


def of_pandas(frame: Any) -> Any:
    import pyarrow

    # An index without a name holds row numbers, which would pass for a feature.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    names = ["_".join(map(str, filter(None, name))) if isinstance(name, tuple) else str(name) for name, _ in columns]
    return pyarrow.Table.from_arrays([of_column(values) for _, values in columns], names)


def of_column(values: Any) -> Any:
    import pandas
    import pyarrow

    if isinstance(values.dtype, pandas.SparseDtype):
        values = values.sparse.to_dense()
    try:
        return pyarrow.array(values, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError):
        # Numbers among words, and objects that Arrow does not know, become the text that a file would have.
        return pyarrow.array(
            [None if is_missing else str(value) for value, is_missing in zip(values, values.isna(), strict=True)],
            pyarrow.string(),
        )


def of_anndata(data: Any, name: str) -> Any:
    import numpy
    import pyarrow

    matrix = data.X
    if matrix is None:
        raise UsageError(
            f"{name} is an AnnData without X\n  put the measurements there, as in data.X = data.layers[name]"
        )
    if hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    matrix = numpy.asfortranarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    metadata = of_pandas(data.obs)
    measured = [pyarrow.array(column, from_pandas=True) for column in matrix.T]
    fields = [field.with_metadata(ANNOTATION) for field in metadata.schema]
    fields += [
        pyarrow.field(str(variable), column.type) for variable, column in zip(data.var_names, measured, strict=True)
    ]
    return pyarrow.Table.from_arrays([*metadata.columns, *measured], schema=pyarrow.schema(fields))


def native_source(source: Any, name: str) -> NativeSource:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else (name, native_table(source, name))


def named_sources(sources: Any, name: str) -> dict[str, Any]:
    """A data frame's name stands for it in messages, and names its plate if no column does."""
    if sources is None:
        return {}
    if isinstance(sources, Mapping):
        return {str(key): source for key, source in sources.items()}
    is_one = (
        isinstance(sources, str)
        or hasattr(type(sources), "__arrow_c_stream__")
        or is_instance(sources, "anndata", "AnnData")
    )
    if is_one or not isinstance(sources, Iterable):
        return {name: sources}
    return {f"{name}{number}": source for number, source in enumerate(sources, 1)}
