"""The report of 260 plates, and the labelling page on 8 million cells, in headless Chromium."""

import shutil
import statistics
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import repeated_plate
import timing
from PIL import Image
from playwright.sync_api import Page, sync_playwright


def with_images(scratch: Path) -> Path:
    """Eleven plates whose cells are all in one image."""
    folder = scratch / "labelled"
    if not folder.exists():
        cells = pq.read_table(repeated_plate.plate(scratch, cells=2000, features=50))
        random = np.random.default_rng(1)
        for axis in "XY":
            cells = cells.append_column(f"Location_Center_{axis}", [random.uniform(0, 1000, len(cells))])
        (folder / "cells").mkdir(parents=True)
        pq.write_table(
            cells.append_column("FileName_DNA", pa.repeat("dna.png", len(cells))), folder / "cells/P001.parquet"
        )
        Image.fromarray(random.integers(0, 4096, (1000, 1000), np.uint16)).save(folder / "dna.png")
    return repeated_plate.linked(folder / "cells/P001.parquet", 11)


def answer_to(page: Page, key: str) -> float:
    """From the key to the page's being drawn again."""
    press = """key => new Promise(done => {
        const started = performance.now();
        document.addEventListener("acted", () => done(performance.now() - started), { once: true });
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    })"""
    return float(page.evaluate(press, key))


def main() -> None:
    args = timing.parser(__doc__, rounds=5).parse_args()
    program, results, labels = timing.build() / "cytofusion", args.scratch / "reported", args.scratch / "labels.csv"
    plate = repeated_plate.plate(args.scratch, cells=300, features=50)
    subprocess.check_output(
        [program, "run", repeated_plate.linked(plate, 260), *repeated_plate.design(plate), "--out", results]
    )
    report, cells = (results / "report.html").resolve(), with_images(args.scratch)
    for earlier in args.scratch.glob(f"*{labels.name}*"):
        earlier.unlink()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        [opening] = timing.medians(args.rounds, lambda: page.goto(report.as_uri()))
        print(f"The report has {report.stat().st_size / 1e6:.1f} MB, and opens in {opening:.2f} s")

        with timing.server([program, "label", cells, "--images", cells.parent, "--labels", labels]) as address:
            page.goto(address)
            page.wait_for_selector("canvas[data-loaded]")
            page.wait_for_selector("canvas:not([data-loaded])", state="detached")
            print(f"A label takes {statistics.median(answer_to(page, key) for key in '12' * 12):.0f} ms")
            answer_to(page, "t")
            for kind in ("at random", "predicted positive", "most uncertain", "most unusual"):
                page.select_option("#wanted", label=kind)
                times = [answer_to(page, "f") for _ in range(args.rounds)]
                print(f"Fetching {kind} takes {statistics.median(times):.0f} ms, and the first time {times[0]:.0f} ms")


if __name__ == "__main__":
    main()
