"""Calling a command of the native module with Python's arguments."""

from __future__ import annotations

import inspect
import json
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from keyword import iskeyword
from typing import Any, Protocol, TypeVar

from . import _native
from ._arguments import Arguments, Keywords, values_of
from ._frames import named_sources, native_source, native_table
from ._progress import Bar
from .errors import CytofusionWarning
from .table import Table

Function = TypeVar("Function", bound=Callable[..., Any])


class OpenResults(Protocol):
    _native: _native.Results


@dataclass
class Outcome:
    facts: Any
    results: _native.Results | None
    tables: dict[str, Table] = field(default_factory=dict)


@cache
def settings_of(command: str) -> dict[str, dict[str, Any]]:
    """The command's settings by their keywords. A name that Python reserves gets a trailing underscore."""
    declared = json.loads(_native.settings_of(command))
    return {setting["name"] + "_" * iskeyword(setting["name"]): setting for setting in declared}


def settings_on_results(command: str) -> dict[str, dict[str, Any]]:
    """Those of the command's settings that do not come too late for results."""
    return {name: setting for name, setting in settings_of(command).items() if setting["acts_on_results"]}


def documented(command: str, *, on_results: bool = False) -> Callable[[Function], Function]:
    """Spells out a function's `**settings` in its signature and its docstring, for help and completion."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        offered = settings_on_results(command) if on_results else settings_of(command)
        more = {name: setting for name, setting in offered.items() if name not in signature.parameters}
        defaults = {name: None if setting["default"] == [] else setting["default"] for name, setting in more.items()}
        keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name]) for name in more]
        function.__dict__["__signature__"] = signature.replace(parameters=own + keywords)
        lines = "".join(f"\n{name}\n    {' '.join(setting['help'].split())}" for name, setting in more.items())
        function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOther Parameters\n----------------{lines}"
        return function

    return decorate


def by_flag(command: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    declared = settings_of(command)
    names = {alias.replace("-", "_"): one["name"] for one in declared.values() for alias in one["aliases"]}
    names |= {keyword: one["name"] for keyword, one in declared.items()}
    for unknown in settings.keys() - names.keys():
        from difflib import get_close_matches

        hint = "".join(f". Did you mean '{near}'?" for near in get_close_matches(unknown, names, 1))
        raise TypeError(f"{command}() got an unexpected keyword argument '{unknown}'{hint}")
    return {names[keyword]: value for keyword, value in settings.items()}


def warn(messages: list[str]) -> None:
    """Each warning points at the first line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, CytofusionWarning, stacklevel=level)


def call(
    command: str,
    sources: Any,
    settings: Mapping[str, Any],
    opened: OpenResults | None = None,
    tables: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Outcome:
    """`settings` are the caller's keywords, which are checked. `arguments` are those that the function names itself."""
    settings = dict(settings)
    config = settings.pop("config", None)
    given = {name: value for name, value in by_flag(command, settings).items() if value is not None}
    platemap = given.pop("platemap", None)
    named = named_sources(sources, "cells")
    keywords = Keywords(
        [native_source(source, name) for name, source in named.items()],
        None if platemap is None else native_source(platemap, "platemap"),
        {name: native_table(frame, name) for name, frame in (tables or {}).items()},
        {name.replace("_", "-"): values_of(name, value) for name, value in given.items()},
        Arguments(**{"config": config, **arguments}),
    )
    bar = Bar.in_notebook()
    try:
        outcome = _native.call(command, keywords, opened._native if opened else None, bar)
    finally:
        if bar:
            bar.close()
    warn(outcome["warnings"])
    paths = [source for source in [*keywords.sources, keywords.platemap] if isinstance(source, str)]
    inputs = [*paths, *(map(str, opened._native.inputs) if opened else [])]
    wrapped = {name: Table(rows, inputs=inputs, owner=opened) for name, rows in outcome["tables"].items()}
    return Outcome(json.loads(outcome["facts"] or "null"), outcome["results"], wrapped)
