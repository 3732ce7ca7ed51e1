"""What the functions return beside plain tables."""

from __future__ import annotations

from dataclasses import dataclass

from ._calls import Outcome
from .table import Table


class Parts(Table):
    """A command's main table, with its other tables as attributes."""

    def __init__(self, outcome: Outcome) -> None:
        parts = dict(outcome.tables)
        self.__dict__.update(parts.pop("rows").__dict__, **parts)
        facts = dict(outcome.facts or {})
        self._feature_count = facts.pop("features", None)
        self.__dict__.update(facts)


class Profiles(Parts):
    """Profiles, or what came of comparing them.

    `steps` says what each step of their preparation did, `dropped` why each column went, and `notes` both in words.
    """

    steps: Table
    dropped: Table
    notes: list[str]


class Activity(Profiles):
    """Each treatment's mean average precision. With `label`, `labels` has that of each mechanism or target."""

    labels: Table | None = None


class Similar(Profiles):
    """Each treatment's nearest others. `clusters` has each hit's cluster, and the features that mark it."""

    clusters: Table


class Evaluation(Parts):
    """How well each kind of profile finds the known classes. The attributes are the parts of `evaluate --show`."""

    summary: Table
    scan: Table
    confusion: Table
    left_out: Table
    predictions: Table
    best: str
    notes: list[str]


class Curves(Parts):
    """A fit for each series and readout. `points` has each dose's wells and fitted value."""

    points: Table


@dataclass(frozen=True)
class Inspection:
    """What a run would see. `possible_controls` has conditions, each with its number of wells."""

    plates: Table
    columns: Table
    wells: int
    cells: int
    features: int
    possible_controls: dict[str, int]
    problems: list[str]

    def _repr_html_(self) -> str:
        from html import escape

        lines = [f"{self.wells:,} wells, {self.cells:,} cells, {self.features:,} features"]
        lines += [f"Possible controls: {condition}" for condition in self.possible_controls]
        lines += self.problems or ["No problems found"]
        return self.plates._repr_html_() + "".join(f"<pre>{escape(line)}</pre>" for line in lines)


@dataclass(frozen=True)
class Training:
    """Learned rules, and how they do on held-out cells. The `withheld` columns would have given the classes away."""

    rules: list[str]
    classes: list[str]
    withheld: list[str]
    accuracy: Table
    confusion: Table

    def _repr_html_(self) -> str:
        from html import escape

        return "<pre>" + escape("\n".join(self.rules)) + "</pre>" + self.confusion._repr_html_()
