"""The report tells the truth about plates, and leads from each finding to its evidence. It starts in a copy of the
sample screen, and leaves screenshots there."""

import base64
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from browsing import DESIGN, chromium, cytofusion, write_imaged_screen
from PIL import Image
from playwright.sync_api import expect

sys.path.append(str(Path(__file__).parents[2] / "benches"))
import simulator  # noqa: E402


def report(name, *arguments, **size):
    cytofusion("run", *arguments, "--out", name, statuses=(0, 3))
    return open_page(Path(name, "report.html").resolve().as_uri(), **size)


def of_the_sample(name, *arguments, **size):
    return report(name, "--config", "screen.toml", *arguments, **size)


def the_verdict_is_true():
    def answer(page):
        return page.locator("#plates-answer")

    expect(answer(of_the_sample("sound"))).to_contain_text("Yes: nothing stands out on 4 plates")
    expect(answer(of_the_sample("sound"))).to_contain_text("of Nuclei_AreaShape_Area")
    one_positive = of_the_sample("one", "--positive-controls", "compound = 'cpd01' AND concentration = 10")
    expect(answer(one_positive)).to_contain_text("takes two positive")
    few = of_the_sample("few", "--controls", "well = 'A02'", "--treatment", "plate,well")
    expect(answer(few)).not_to_contain_text("Yes")
    expect(few.locator("#hits-answer")).to_contain_text("could not be tested")

    plate = Path("cells/SIM04.parquet")
    whole = plate.read_bytes()
    for state, spoil in {"failed": lambda: plate.write_bytes(whole[:9000]), "no file": plate.unlink}.items():
        spoil()
        page = of_the_sample(state)
        expect(answer(page)).to_contain_text("1 of 4 plates needs a look")
        expect(page.locator("#quality-table tr", has_text="SIM04")).to_contain_text(state)
    plate.write_bytes(whole)

    # The broken file of a plate whose name only starts like another's.
    plate.rename("SIM04.parquet")
    Path("cells/SIM040.parquet").write_bytes(b"PAR1")
    page = of_the_sample("alike")
    expect(page.locator("#quality-table tr", has_text="SIM040")).to_contain_text("failed")
    expect(page.locator("#quality-table tr", has_text="SIM04", has_not_text="SIM040")).to_contain_text("no file")
    Path("cells/SIM040.parquet").unlink()
    Path("SIM04.parquet").rename(plate)


def any_treatment_can_be_reached():
    page = of_the_sample("sound", width=1024, height=700)
    hits = pd.read_parquet("sound/hits").set_index("treatment")
    page.screenshot(path="narrow.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#hit-list").evaluate("list => list.scrollWidth <= list.clientWidth")
    line = page.locator("#hit-list tbody tr").nth(20)
    name = line.locator("td").first.text_content()
    line.click()
    expect(page.locator("#hit-detail h3")).to_be_in_viewport()
    expect(page.locator("#hit-detail figure")).to_have_count(len(hits.moved[name].split("; ")))
    expect(page.locator("#hit-detail table").first.locator("tbody tr")).to_have_count(4)
    expect(page.locator("#hits")).to_contain_text("Agreeing wells are")
    assert line.evaluate("line => line.dispatchEvent(new KeyboardEvent('keydown', { key: 'Tab', cancelable: true }))")
    shared = open_page(page.url.split("#")[0] + page.locator(".permalink").get_attribute("href"))
    expect(shared.locator("#hit-detail h3")).to_have_text(name)

    page.select_option("#layer", "Cell count")
    page.locator("#hit-search").fill("cpd20/10")
    expect(page.locator("#hit-detail")).to_contain_text("cpd20/10Not a hit")
    page.locator("#hit-search").fill("no such thing")
    expect(page.locator("#hit-detail")).to_be_empty()
    page.go_back()
    expect(page.locator("#hit-search")).to_have_value("")
    expect(page.locator("#layer")).to_have_value("Hit score")
    expect(page.locator("#hit-detail h3")).to_have_text(name)

    with page.expect_download() as download:
        page.get_by_text("Save hits as CSV").click()
    assert set(pd.read_csv(download.value.path()).iloc[:, 0]) == set(hits.index[hits.is_hit])
    expect(page.locator("#curve-list tbody tr").first).to_contain_text("cpd35")
    expect(page.locator("#readout-list tbody tr")).to_have_count(len(hits))
    expect(page.locator("#cluster-list")).to_contain_text("cpd01/10")

    page.emulate_media(media="print")
    for table in page.locator(".scroll").all():
        assert table.evaluate(
            "table => table.scrollHeight <= table.clientHeight + 1 && table.scrollWidth <= table.clientWidth + 1"
        )


def artefacts_and_wells_are_explained():
    simulator.write(
        simulator.replace(simulator.SCENARIOS["everything"], plates=13, cells=120, features=20), Path("rough"), 1
    )
    padded = pd.read_csv("rough/platemap.csv").assign(a=1, b=2, c=3, d=4, e=5, f=6)
    padded[["plate", "well", *"abcdef", "compound"]].to_csv("map.csv", index=False)
    page = report("of-rough", "rough/cells", *DESIGN, "--treatment", "compound")
    page.screenshot(path="rough.png", full_page=True)
    fields = pd.read_parquet("of-rough/set_aside").field
    repairs = f"{fields.isna().sum()} wells and {fields.count()} fields set aside; position corrected on"
    expect(page.locator("#plates-answer")).to_contain_text(repairs)
    expect(page.locator("#plates-answer")).not_to_contain_text("nothing stands out")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#heatmaps h4")).to_have_count(13)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert "compound: in-A01" in page.locator("#heatmaps rect title", has_text="P001 A01").text_content()
    page.locator("#marks a", has_text="1 well on P013").click()
    expect(page.locator("#heatmaps h4")).to_have_text(["P013"])

    page.locator("#quality-table td.flagged a").first.click()
    expect(page.locator("#heatmaps h4").first).to_contain_text("before")
    expect(page.locator("#heatmaps h4").nth(1)).to_contain_text("after")
    expect(page.locator("#heatmaps")).to_be_in_viewport()
    expect(page.locator("#heatmaps")).to_contain_text("⊘")
    scores = pd.read_parquet("of-rough/well_scores")
    assert scores.artefact_before.abs().median() > 1.15 * scores.artefact_after.abs().median()

    odd = pd.read_parquet("of-rough/set_aside").query("field.isna() and treatment.notna()").iloc[0]
    page.locator("#heatmaps rect", has_text=f"{odd.plate} {odd.well}").first.click()
    expect(page.locator("#well-detail")).to_contain_text(f"Set aside: {odd.reason}")
    page.screenshot(path="artefact.png")
    page.locator("#well-detail a").click()
    expect(page.locator("#hit-detail h3")).to_have_text(odd.treatment)
    expect(page.locator("#hit-detail h3")).to_be_in_viewport()


def a_hit_shows_its_cells():
    write_imaged_screen()
    arguments = ["cells.parquet", *DESIGN, "--treatment", "compound", "--images", "images"]
    page = report("imaged", *arguments)
    page.screenshot(path="pictures.png")

    def greens(row):
        sources = [
            image.get_attribute("src").split(",")[1] for image in page.locator(".cells").nth(row).locator("img").all()
        ]
        return [np.array(Image.open(io.BytesIO(base64.b64decode(source))))[48, 48] for source in sources]

    # ER is green, and only a third of the hit's cells glow in it.
    changed, usual = (np.array(greens(row)) for row in (0, 1))
    assert len(changed) == len(usual) == 6 and changed[:, 1].min() > np.median(usual[:, 1]) + 30, (changed, usual)
    for image in Path("images").glob("*/*.tif"):
        image.unlink()
    assert "no pictures" in cytofusion("run", *arguments, "--out", "imaged").stderr


with chromium() as open_page:
    the_verdict_is_true()
    any_treatment_can_be_reached()
    artefacts_and_wells_are_explained()
    a_hit_shows_its_cells()
print("passed")
