"""The commands on profiles. Each takes results, their folder, or tables with a row for each well."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._arguments import StrPath
from ._calls import Outcome, call, documented
from ._frames import Sources
from .answers import Activity, Curves, Evaluation, Profiles, Similar
from .results import Results

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import keywords


def on_wells(command: str, source: Any, settings: Any, **arguments: Any) -> Outcome:
    if isinstance(source, Results):
        return call(command, None, settings, source, **arguments)
    return call(command, source, settings, **arguments)


@documented("profiles")
def profiles(
    source: Results | Sources | None = None,
    *,
    out: StrPath | None = None,
    config: StrPath | None = None,
    **settings: Unpack[keywords.Profiles],
) -> Profiles:
    """Makes a wide table of profiles, for each well or with `treatment` for each treatment. `out` also saves it."""
    return Profiles(on_wells("profiles", source, settings, out=out, config=config))


@documented("activity")
def activity(
    source: Results | Sources | None = None, *, config: StrPath | None = None, **settings: Unpack[keywords.Activity]
) -> Activity:
    """Ranks treatments by how well their replicates are told from the controls (mean average precision)."""
    return Activity(on_wells("activity", source, settings, config=config))


@documented("similar")
def similar(
    source: Results | Sources | None = None, *, config: StrPath | None = None, **settings: Unpack[keywords.Similar]
) -> Similar:
    """Lists each treatment's nearest others, and puts the hits in clusters."""
    return Similar(on_wells("similar", source, settings, config=config))


@documented("evaluate")
def evaluate(
    source: Results | Sources | None = None,
    *,
    left_out: bool = False,
    config: StrPath | None = None,
    **settings: Unpack[keywords.Evaluate],
) -> Evaluation:
    """Tests how well each kind of profile finds the classes in `label`, and predicts the unknown ones.

    `left_out` also chooses the columns without each class in turn, which is slower.
    """
    return Evaluation(on_wells("evaluate", source, settings, left_out=left_out, config=config))


@documented("curves")
def curves(
    source: Results | Sources | None = None, *, config: StrPath | None = None, **settings: Unpack[keywords.Curves]
) -> Curves:
    """Fits dose–response curves to results or to a table of wells, as `run` does when it is given `dose`."""
    return Curves(on_wells("curves", source, settings, config=config))
