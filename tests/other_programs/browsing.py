"""What the tests of the pages share: a browser, and a simulated screen with images."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

PROGRAM = os.environ["CYTOFUSION"]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESIGN = ["--platemap", "map.csv", "--controls", "compound = 'DMSO'"]
WIDTH, HEIGHT = 400, 240


def cytofusion(*arguments, statuses=(0,)):
    outcome = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)
    assert outcome.returncode in statuses, outcome.stderr
    return outcome


@contextmanager
def chromium():
    """Gives a function that opens a page. Any error of a script fails the test."""
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET), []

        def open_page(address, width=1400, height=1000):
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(20_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.goto(address)
            return page

        yield open_page
        assert not faults, faults


def write_imaged_screen():
    """Two plates of twelve wells with two sites, in 16-bit images whose names repeat. The compound `glow` makes a third
    of its cells bright in ER. Objects 1 and 2 of each image nearly touch."""
    random, rows = np.random.default_rng(5), []
    down, across = np.mgrid[:HEIGHT, :WIDTH]
    compounds = {f"{row}{column:02d}": "DMSO" for row in "AB" for column in range(1, 5)}
    compounds |= {"C01": "glow", "C02": "glow", "C03": "quiet", "C04": "quiet"}
    for plate, well, site in ((p, w, s) for p in ("P1", "P2") for w in compounds for s in (1, 2)):
        centres = np.array([(40 + 64 * (n % 6), 35 + 56 * (n // 6)) for n in range(24)]) + random.uniform(
            -6, 6, (24, 2)
        )
        centres[1] = centres[0] + [3, 1]
        glows = (compounds[well] == "glow") & (np.arange(24) % 3 == 2)
        light = {
            "DNA": random.normal(2000, 150, 24),
            "ER": random.normal(800, 80, 24) + 2500 * glows,
            "Actin": random.normal(900, 90, 24),
        }
        files = {}
        for channel, values in light.items():
            spots = (
                value * np.exp(-((across - x) ** 2 + (down - y) ** 2) / 120)
                for (x, y), value in zip(centres, values, strict=True)
            )
            files |= {f"FileName_{channel}": f"{well}-{site}-{channel}.tif", f"PathName_{channel}": f"/then/{plate}"}
            Path("images", plate).mkdir(parents=True, exist_ok=True)
            Image.fromarray((100 + sum(spots)).astype(np.uint16)).save(f"images/{plate}/{files[f'FileName_{channel}']}")
        keys = {"plate": plate, "well": well, "site": site, "ObjectNumber": np.arange(1, 25)}
        place = {"Location_Center_X": centres[:, 0], "Location_Center_Y": centres[:, 1]}
        rows.append(
            pd.DataFrame(keys | place | files | {f"Intensity_{channel}": values for channel, values in light.items()})
        )
    cells = pd.concat(rows, ignore_index=True)
    cells.to_parquet("cells.parquet")
    pd.Series(compounds, name="compound").rename_axis("well").to_csv("map.csv")
    return cells
