"""Single-cell statistics and SQL for image-based screens.

>>> results = cytofusion.run("plates/", platemap="map.csv", controls="compound = 'DMSO'", treatment=["compound"])
>>> results.table("hits").to_pandas()

Each command of the program `cytofusion` is a function here, and each flag a keyword.
"""

from . import _native
from .answers import Activity, Curves, Evaluation, Inspection, Profiles, Similar, Training
from .cells import import_cells, inspect, run, sample, score, train
from .errors import CytofusionWarning, Error, InputError, UsageError, WaitingError
from .profiling import activity, curves, evaluate, profiles, similar
from .queries import export, sql
from .results import Results, open
from .table import Table

__version__ = _native.VERSION
__all__ = [
    "Activity",
    "Curves",
    "CytofusionWarning",
    "Error",
    "Evaluation",
    "InputError",
    "Inspection",
    "Profiles",
    "Results",
    "Similar",
    "Table",
    "Training",
    "UsageError",
    "WaitingError",
    "activity",
    "curves",
    "evaluate",
    "export",
    "import_cells",
    "inspect",
    "open",
    "profiles",
    "run",
    "sample",
    "score",
    "similar",
    "sql",
    "train",
]
