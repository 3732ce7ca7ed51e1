"""A progress bar in a notebook."""

from __future__ import annotations

import sys
import time
from typing import Any


class Bar:
    """Appears once the work has taken half a second, and is gone when it ends."""

    def __init__(self) -> None:
        self.next_drawn = time.monotonic() + 0.5
        self.handle: Any = None

    @staticmethod
    def in_notebook() -> Bar | None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        return Bar() if hasattr(shell, "kernel") else None

    def __call__(self, step: str, share: float | None) -> None:
        if time.monotonic() < self.next_drawn:
            return
        from html import escape

        self.next_drawn = time.monotonic() + 0.2
        value = "" if share is None else f' value="{share:.3f}"'
        self.draw(f"<progress{value}></progress> {escape(step)}")

    def draw(self, html: str) -> None:
        if self.handle is None:
            self.handle = sys.modules["IPython.display"].display({"text/html": html}, raw=True, display_id=True)
        else:
            self.handle.update({"text/html": html}, raw=True)

    def close(self) -> None:
        if self.handle is not None:
            self.draw("")
