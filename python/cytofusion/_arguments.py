"""A call's arguments, as the native module takes them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

StrPath: TypeAlias = "str | os.PathLike[str]"
Scalar: TypeAlias = "bool | int | float | StrPath | tuple[str, str]"


class ArrowStream(Protocol):
    """A data frame of pandas, Polars, PyArrow or DuckDB, or one of our tables."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@dataclass
class Arguments:
    """The arguments that a function names itself. The native module's `Arguments` describes each."""

    config: StrPath | None = None
    out: StrPath | None = None
    temporary: StrPath | None = None
    results: StrPath | None = None
    query: str | None = None
    table: str | None = None
    pick: str | None = None
    of_cells: bool = False
    read_back: bool = False
    left_out: bool = False


@dataclass
class Keywords:
    """A source is a path, or a name with a native table."""

    sources: list[Any]
    platemap: Any
    tables: dict[str, Any]
    settings: dict[str, list[Scalar]]
    arguments: Arguments


def values_of(keyword: str, value: Any) -> list[Scalar]:
    """A setting's values, each in its own type."""
    if isinstance(value, str | os.PathLike):
        return [value]
    if isinstance(value, Mapping):
        return [(str(name), str(formula)) for name, formula in value.items()]
    if isinstance(value, Iterable):
        return [scalar for item in value for scalar in values_of(keyword, item)]
    if not hasattr(value, "__float__"):
        raise TypeError(f"{keyword} must be text, a number, True or False, not {type(value).__name__}")
    return [value]
