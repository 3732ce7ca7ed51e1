"""Check a report against its tables in headless Chromium: RESULTS, and part of a hit's name.

Screenshots are left in the current folder.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

results, name = Path(sys.argv[1]).resolve(), sys.argv[2]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
hits, wells, bins, scores, moved, stability = (
    pd.read_parquet(results / table)
    for table in ["hits", "wells", "hit_bins", "well_scores", "hit_features", "stability"]
)
hits = hits[hits.is_hit].set_index("treatment")


def check_the_hit_list(page):
    expect(page.locator("#hits-answer .answer")).to_contain_text(f"{len(hits)} hit")
    lines = page.locator("#hit-list tbody tr")
    shown = {
        cells[0]: float(cells[1].replace(",", ""))
        for cells in (line.locator("td").all_text_contents() for line in lines.all())
        if cells[1] != "–"
    }
    assert shown == pytest.approx(hits.score.dropna().to_dict(), rel=1e-3, abs=0.01)
    page.locator("#hit-list").get_by_role("button", name="Score").click()
    assert lines.first.locator("td").first.text_content() == hits.score.idxmin()

    page.locator("#hit-search").fill(name)
    found = page.locator("#hit-list tbody tr:visible")
    assert found.count() > 0
    line = found.filter(has=page.locator("td:first-child", has_text=name), has_not_text="not a hit").last
    line.click()
    treatment = line.locator("td").first.text_content()
    expect(page.locator("#hit-detail h3")).to_have_text(treatment)
    assert page.locator("b").count() == 0
    return treatment


def check_the_distributions(page, treatment):
    features = moved[moved.treatment == treatment].feature
    figures = page.locator("#hit-detail .grid figure").all()
    assert len(figures) == len(features) > 0
    for feature, figure in zip(features, figures, strict=True):
        expect(figure.locator("h4")).to_contain_text(feature)
        bars = figure.locator("rect title").all_text_contents()
        expected = bins[(bins.treatment == treatment) & (bins.feature == feature)]
        for cells, percents in [("This treatment", expected.percent), ("Controls", expected.control_percent)]:
            shown = [float(bar.split(": ")[1][:-1]) for bar in bars if bar.startswith(cells)]
            assert shown == pytest.approx(list(percents), rel=1e-3), (feature, cells)
        assert not any("bin " in bar for bar in bars), bars


def check_the_plates(page):
    for index, name in reversed(list(enumerate(page.locator("#layer option").all_text_contents()))):
        if "artefact" in name:
            continue
        page.locator("#layer").select_option(index=index)
        tips = [tip.split("\n") for tip in page.locator("#heatmaps rect title").all_text_contents()]
        shown = {tip[0]: int(tip[2].split()[0].replace(",", "")) for tip in tips}
        assert shown == dict(zip(wells.plate + " " + wells.well, wells.cells, strict=True))
        page.locator("#plates").screenshot(path=f"layer{index}.png")
    shown = {tip[0]: float(tip[3].split(": ")[1]) for tip in tips if not tip[3].endswith("none")}
    assert shown == pytest.approx(scores.set_index(scores.plate + " " + scores.well).score.dropna().to_dict(), rel=1e-3)
    assert page.locator("#heatmaps text", has_text="−").count() == wells.is_control.sum()


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    page, faults, address = (
        browser.new_page(viewport={"width": 1400, "height": 1000}, offline=True),
        [],
        (results / "report.html").as_uri(),
    )
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("request", lambda request: request.url == address or faults.append(request.url))
    page.goto(address)
    page.screenshot(path="report.png", full_page=True)
    assert not faults, faults
    check_the_distributions(page, check_the_hit_list(page))
    check_the_plates(page)
    expect(page.locator("#features-answer")).to_contain_text(f"{(stability.stable_fraction >= 0.9).sum()} of")
    for error in pd.read_parquet(results / "inputs").error.dropna():
        expect(page.locator("#problem-list")).to_contain_text(error.splitlines()[0].split("/")[-1])
    assert not faults, faults
print("checked")
