"""The report's verdicts follow the tables, and its lists and charts can be taken away. It starts in a copy of the
sample screen."""

from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from browsing import chromium, cytofusion
from playwright.sync_api import expect
from pypdf import PdfReader

SAMPLES = Path(__file__).parents[2] / "data-samples"


def show(results, **view):
    return open_page(f"{Path(results, 'report.html').resolve().as_uri()}#{urlencode(view)}")


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def names(page, table="#hit-list"):
    return page.locator(f"{table} tbody td:first-child").all_text_contents()


def every_chart_is_saved_whole(page):
    drawings = page.locator("main svg:has([aria-label])").all()
    assert len(drawings) == page.get_by_text("SVG", exact=True).count() > 4
    for section in page.locator("main > section:has(figcaption)").all():
        figure = section.locator("figure:has(figcaption)").last
        drawing = ElementTree.parse(saved(page, figure.get_by_text("SVG", exact=True))).getroot()
        assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
        assert figure.locator("h4").text_content() in "".join(drawing.itertext())
        assert len(list(drawing.iter())) > figure.locator("> svg").last.locator("*").count()


def distributions_are_in_the_features_units():
    page = show("results", treatment="cpd12/10")
    bins = pd.read_parquet("results/hit_bins")
    first = bins.query("treatment == 'cpd12/10' and feature == 'Nuclei_AreaShape_Area'").reset_index()
    cells = pd.read_parquet("cells")
    controls = pd.read_parquet("results/wells").query("is_control")[["plate", "well"]]
    controls = cells.rename(columns={"Metadata_Plate": "plate", "Metadata_Well": "well"}).merge(controls)
    cutoffs = controls.groupby("plate")[first.feature[0]].quantile([0.03, 0.2, 0.4, 0.6, 0.8, 0.97]).unstack().median()
    assert np.allclose(first.upper[:-1], cutoffs, rtol=0.03) and list(first.lower[1:]) == list(first.upper[:-1])
    expect(page.locator("#hit-detail figure", has_text="Shape_Area")).to_contain_text(f"up to {first.upper[0]:,.4g}")
    foci = page.locator("#hit-detail figure", has_text="Foci_Count").locator("[aria-label='fx-axis tick label'] text")
    expect(foci).to_have_text(["0", "1", "over 1"])
    every_chart_is_saved_whole(page)


def verdicts_follow_the_tables():
    control = pd.read_parquet("results/hits").query("is_positive_control").iloc[0]
    well = pd.read_parquet("results/well_scores").query("treatment == @control.treatment").iloc[0]
    page = show("results", treatment=control.treatment, well=f"{well.plate} {well.well}")
    expect(page.locator("#hit-detail")).to_contain_text("A positive control, which differs from the negative controls")
    expect(page.locator("#well-detail")).to_contain_text("differ from the negative controls, as they should")
    feature = page.locator("#layer option").last.text_content()
    far = pd.read_parquet("results/means").query("feature == @feature").sort_values("z", key=abs).iloc[-1]
    page = show("results", layer=feature, well=f"{far.plate} {far.well}")
    expect(page.locator("#well-detail")).to_contain_text(f"{abs(far.z):.3g} standard deviations")
    expect(page.locator("#replicate-plots h4").first).to_contain_text("pairs, r = ")
    expect(page.locator("#replicate-plots figure").last).to_contain_text("Negative controls")

    for kind, place in {"treatment": "#hit-detail", "curve": "#curve-plot", "well": "#well-detail"}.items():
        expect(show("results", **{kind: "nonesuch"}).locator(place)).to_have_text(
            f"This report has no {kind} named nonesuch."
        )


def a_hit_leads_to_its_curve_and_its_like():
    page = show("results", treatment="cpd35/128")
    expect(page.locator("#hit-detail p", has_text="Most like it")).to_contain_text("cpd35/64")
    page.locator("#hit-detail p", has_text="Its curves").get_by_text("cells", exact=True).click()
    expect(page.locator("#curve-plot h4")).to_have_text("cpd35: cells")
    expect(page.locator("#curve-plot")).to_contain_text("Cells, % of the controls")
    assert page.evaluate("document.activeElement.id") == "curve-plot"


def curves_show_their_wells_and_units():
    doses = [0.01 * 3**step for step in range(10)]
    random = np.random.default_rng(1)
    rows = [(f"{row}11", "DMSO", "", 100) for row in "ABCDEFGH"]
    for row in "ABC":
        rows += [
            (f"{row}{column:02d}", "drug", f"{dose:g} uM", 100 / (1 + dose)) for column, dose in enumerate(doses, 1)
        ]
    wells = pd.DataFrame(rows, columns=["well", "compound", "dose", "signal"]).assign(plate="P1")
    wells.signal += random.normal(10, 1, len(wells)) + 60 * (wells.well == "B08")
    wells[["plate", "well", "signal"]].to_csv("doses.csv", index=False)
    wells[["well", "compound", "dose"]].to_csv("dose-map.csv", index=False)
    design = ["--platemap=dose-map.csv", "--controls=compound = 'DMSO'", "--treatment=compound", "--dose=dose"]
    cytofusion("run", "doses.csv", *design, "--out=doses")
    page = show("doses")
    expect(page.locator("#curve-plot [aria-description=wells] circle")).to_have_count(29)
    expect(page.locator("#curve-plot [aria-description='left out'] path")).to_contain_text("P1 B08")
    curve = pd.read_csv(saved(page, page.get_by_text("Save curves as CSV"))).iloc[0]
    assert 0.9 < curve.EC50 < 1.1 and curve["Dose unit"] in ("uM", "µM")
    expect(page.locator("#curve-list td").nth(2)).to_have_text(f"{curve.EC50:.3g} {curve['Dose unit']}")


def a_sort_lasts_and_the_keyboard_reaches_wells():
    page = show("results")
    page.locator("#hit-list").get_by_role("button", name="Score").press("Enter")
    page.locator("#hit-search").fill("cpd35")
    scores = pd.read_parquet("results/hits").set_index("treatment").score
    assert len(names(page)) > 5 and scores[names(page)].is_monotonic_increasing
    assert list(pd.read_csv(saved(page, page.get_by_text("Save hits as CSV"))).iloc[:, 0]) == names(page)

    page.locator("#heatmaps svg").first.focus()
    for key in ("Enter", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#well-detail h3")).to_have_text("SIM01 B02")
    page.locator("#hit-detail table a").first.press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('#well-detail') !== null")


def long_lists_say_that_they_are_cut_and_print_with_their_headings():
    random = np.random.default_rng(2)
    places = [(plate, f"{row}{column:02d}") for plate in "PQ" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]
    wells = pd.DataFrame(places, columns=["plate", "well"]).assign(signal=random.normal(100, 5, len(places)))
    wells.to_csv("many.csv", index=False)
    cytofusion("run", "many.csv", "--controls=well LIKE '%01'", "--out=many")
    page = show("many")
    expect(page.locator("#readout-list caption")).to_contain_text("The first 500 of 736")
    page.locator("#readout-list").get_by_text("Show all").click()
    expect(page.locator("#readout-list tbody tr")).to_have_count(736)
    page.pdf(path="many.pdf")
    assert sum("% of control" in sheet.extract_text() for sheet in PdfReader("many.pdf").pages) > 8


def each_reagent_is_shown_and_found():
    layout = pd.read_csv(SAMPLES / "sirna-map.csv").assign(screen="the GENE07 screen")
    layout.to_csv("sirna-map.csv", index=False)
    design = ["--platemap=sirna-map.csv", "--controls=gene = 'non-targeting'", "--treatment=gene", "--reagent=sirna"]
    cytofusion("run", "cells", *design, "--out=genes")
    assert show("genes").locator("#layer option", has_text="Readout").count() == 20
    own = sorted(layout.query("gene == 'GENE07'").sirna.unique())
    for sought in ("GENE07", own[1]):
        page = show("genes", search=sought)
        assert names(page) == ["GENE07"]
    assert sorted(names(page, ".reagents")) == own
    expect(page.locator("#hit-detail")).to_contain_text("1 of its 2 reagents changed the cells")
    expect(page.locator("#hit-list tbody")).not_to_contain_text("–")


def a_time_course_is_one_hit():
    design = ["--controls=drug = 'DMSO'", "--treatment=drug", "--gate=infected: bacteria_area > 5"]
    cytofusion("run", SAMPLES / "time-course.csv", *design, "--out=course")
    page = show("course")
    hits = pd.read_parquet("course/hits").query("is_hit")
    assert len(hits) > len(names(page)) and sorted(names(page)) == sorted(set(hits.drug))
    expect(page.locator("#course-plot")).to_contain_text("Negative controls")
    page.locator("#hit-detail p", has_text="At other times").locator("a").first.click()
    expect(page.locator("#hit-list [aria-selected]")).to_have_count(1)


with chromium() as open_page:
    cytofusion("run", "--config", "screen.toml", "--out", "results")
    distributions_are_in_the_features_units()
    verdicts_follow_the_tables()
    a_hit_leads_to_its_curve_and_its_like()
    curves_show_their_wells_and_units()
    a_sort_lasts_and_the_keyboard_reaches_wells()
    long_lists_say_that_they_are_cut_and_print_with_their_headings()
    each_reagent_is_shown_and_found()
    a_time_course_is_one_hit()
print("passed")
