"""Large screens that fit a small disk: one simulated plate, hard-linked under many names."""

import subprocess
import sys
from pathlib import Path

CONTROLS = ["--controls", "Metadata_compound = 'DMSO'"]


def plate(scratch: Path, tools: Path, cells: int, features: int) -> Path:
    """Return the plate's file. Beside its folder is `layout.csv`, a map for any plate."""
    folder = scratch / f"plate-{cells}x{features}"
    if not (folder / "layout.csv").exists():
        size = ["--plates", "1", "--cells", str(cells), "--features", str(features), "--no-plate-column"]
        subprocess.run([sys.executable, tools / "make_screen.py", folder, *size], check=True)
        lines = (folder / "platemap.csv").read_text().splitlines()
        (folder / "layout.csv").write_text("\n".join(line.split(",", 1)[1] for line in lines))
    return folder / "cells/P001.parquet"


def linked(plate: Path, count: int) -> Path:
    folder = plate.parent.parent / f"{count}-plates"
    folder.mkdir(exist_ok=True)
    for link in (folder / f"P{number:03d}.parquet" for number in range(1, count + 1)):
        if not link.exists():
            link.hardlink_to(plate)
    return folder


def design(plate: Path) -> list[str | Path]:
    return ["--platemap", plate.parent.parent / "layout.csv", *CONTROLS, "--allow-repeated-ids"]
