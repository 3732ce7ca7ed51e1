"""Large screens that fit a small disk: one simulated plate, hard-linked under many names."""

from pathlib import Path

from screens import CONTROLS, screen


def plate(scratch: Path, cells: int, features: int) -> Path:
    """Return the plate's file. Beside its folder is `layout.csv`, a map for any plate."""
    return screen(scratch, 1, cells, features, "unnamed") / "cells/P001.parquet"


def linked(plate: Path, count: int) -> Path:
    folder = plate.parent.parent / f"{count}-plates"
    folder.mkdir(exist_ok=True)
    for link in (folder / f"P{number:03d}.parquet" for number in range(1, count + 1)):
        if not link.exists():
            link.hardlink_to(plate)
    return folder


def design(plate: Path) -> list[str | Path]:
    return ["--platemap", plate.parent.parent / "layout.csv", *CONTROLS, "--allow-repeated-ids"]
