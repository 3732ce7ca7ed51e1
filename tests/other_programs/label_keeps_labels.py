"""The labelling page neither loses nor falsifies a label, and resumes as it was left. It leaves screenshots here."""

from pathlib import Path

from browsing import DESIGN, HEIGHT, WIDTH, chromium, cytofusion, write_imaged_screen
from labelling import labelling, press, saved, settle, waiting
from playwright.sync_api import expect

cells = write_imaged_screen()
cytofusion("run", "cells.parquet", *DESIGN, "--treatment", "compound", "--out", "results")


def fetch(page, kind):
    page.select_option("#wanted", label=kind)
    press(page, "f")
    return [cell_of(tile) for tile in waiting(page).all()]


def cell_of(tile):
    well, image, x, y = tile.get_attribute("title").replace("at ", "").split(", ")
    own = cells[(cells.plate == well.split()[0]) & (cells.FileName_DNA == image.split("/")[-1])]
    return own.loc[((own.Location_Center_X - int(x)).abs() + (own.Location_Center_Y - int(y)).abs()).idxmin()]


def one_gesture_gives_one_label(page):
    waiting(page).first.get_by_text("1 bright cells").dblclick(delay=80)
    settle(page)
    assert len(saved()) == 1
    for _ in range(12):
        page.keyboard.down("2")
    page.keyboard.up("2")
    settle(page)
    assert len(saved()) == 2
    for button in waiting(page).first.locator(".choices button").all():
        assert button.evaluate("button => button.scrollWidth <= button.clientWidth + 1")


def a_cell_out_of_sight_gets_no_label(page):
    page.set_viewport_size({"width": 900, "height": 400})
    page.evaluate("scrollTo(0, 600)")
    page.keyboard.press("1")
    expect(page.locator("#status")).to_contain_text("out of sight")
    assert len(saved()) == 2
    expect(page.locator("#unsorted .current")).to_be_in_viewport()
    page.set_viewport_size({"width": 1400, "height": 1000})


def tabs_and_edits_are_not_overwritten(page):
    other = open_page(page.url)
    expect(waiting(other)).to_have_count(24)
    first, _ = (fetch(tab, "most unusual") for tab in (page, other))
    assert all(cell.Intensity_ER > 2000 for cell in first[:10])
    press(page, "1")
    press(other, "2")
    expect(other.locator("#status")).to_contain_text("now bright cells")
    expect(other.locator("#undo")).to_be_disabled()
    assert list(saved()["class"]) == ["bright cells", "ordinary cells", "bright cells"]
    other.close()

    saved().assign(**{"class": "dividing cells", "remark": "checked"}).to_csv("labels.csv", index=False)
    press(page, "u")
    expect(page.locator("#status")).to_contain_text("Not saved")
    press(page, "1")
    expect(page.locator("#status")).to_contain_text("Saved")
    assert list(saved()["class"]) == ["dividing cells"] * 3 + ["bright cells"]
    assert list(saved().remark.fillna("")) == ["checked"] * 3 + [""]
    for left in reversed(range(4)):
        page.locator("#classes .remove").first.click()
        expect(page.locator("#classes .tile")).to_have_count(left)
    assert list(saved().remark) == ["checked"] * 3 and saved()["class"].isna().all()
    saved().head(0).to_csv("labels.csv", index=False)


def a_click_labels_the_nearest_cell(page):
    image = cell_of(waiting(page).first)
    own = cells[(cells.plate == image.plate) & (cells.FileName_DNA == image.FileName_DNA)].set_index("ObjectNumber")
    waiting(page).first.locator("canvas").dblclick()
    expect(page.locator(".mark")).to_have_count(24)
    box = page.locator("#viewer canvas").bounding_box()
    assert abs(box["width"] / box["height"] - WIDTH / HEIGHT) < 0.01
    for number in (1, 2):
        x, y = (own.Location_Center_X[number] + 0.5) / WIDTH, (own.Location_Center_Y[number] + 0.5) / HEIGHT
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        expect(page.locator(".mark.labelled")).to_have_count(1)
        assert list(saved().ObjectNumber) == [number]
        press(page, "u")
        expect(page.locator(".mark.labelled")).to_have_count(0)
    assert "rgb(0, 0, 0)" in page.locator(".mark").first.evaluate("mark => getComputedStyle(mark).backgroundImage")
    page.screenshot(path="image.png")
    page.locator("#viewer-zoom").fill("2")
    assert abs(page.locator("#viewer canvas").bounding_box()["width"] - 4 * box["width"]) < 2
    page.keyboard.press("Escape")


def train_on_a_hit(page):
    for kind in ("of the hit glow", "at random", "at random", "at random"):
        drawn = fetch(page, kind)
        assert kind == "at random" or {cell.well for cell in drawn} <= {"C01", "C02"}
        for left, cell in enumerate(drawn):
            page.keyboard.press("1" if cell.Intensity_ER > 2000 else "2")
            expect(waiting(page)).to_have_count(23 - left)
    press(page, "t")
    threshold = float(page.locator("#rules").text_content().split("> ")[1].split(",")[0])
    distances = [abs(cell.Intensity_ER - threshold) for cell in fetch(page, "most uncertain")]
    assert max(distances) < (cells.Intensity_ER - threshold).abs().quantile(0.05)

    ordinary = page.locator("#classes section").nth(1)
    ordinary.locator(".more").click()
    expect(ordinary.locator(".tile")).to_have_count(list(saved()["class"]).count("ordinary cells"))
    page.click("#score")
    expect(page.locator("#wells th").nth(1)).to_have_text("bright cells")
    page.screenshot(path="trained.png")
    page.select_option("#scored-class", "ordinary cells")
    expect(page.locator("#wells")).to_be_empty()


def rename_and_adjust(page):
    page.once("dialog", lambda dialog: dialog.accept("glowing"))
    page.get_by_label("Rename bright cells").click()
    expect(page.locator("#classes h2").first).to_contain_text("1 glowing")
    assert (
        set(saved()["class"]) == {"glowing", "ordinary cells"} and '"glowing"' in Path("labels.rules.txt").read_text()
    )
    page.get_by_label("Colour of Actin").select_option("yellow")
    page.locator("#width").fill("96")
    settle(page)


with chromium() as open_page:
    with labelling(
        open_page, "--classes", "bright cells,ordinary cells,dividing cells", "--results", "results", "--max-rules", "1"
    ) as page:
        one_gesture_gives_one_label(page)
        a_cell_out_of_sight_gets_no_label(page)
        tabs_and_edits_are_not_overwritten(page)
        a_click_labels_the_nearest_cell(page)
        train_on_a_hit(page)
        rename_and_adjust(page)

    saved().sort_values("class", ascending=False).to_csv("labels.csv", index=False)
    with labelling(open_page) as page:
        keys = [heading.split(" (")[0] for heading in page.locator("#classes h2").all_text_contents()]
        assert keys == ["1 glowing", "2 ordinary cells", "3 dividing cells"], keys
        expect(page.locator("#model")).to_contain_text("held out")
        expect(page.get_by_label("Colour of Actin")).to_have_value("yellow")
        expect(page.locator("#width")).to_have_value("96")

    for image in Path("images").glob("*/*-ER.tif"):
        image.unlink()
    with labelling(open_page, "--labels", "second.csv") as page:
        expect(page.locator("#missing")).to_contain_text("ER")
        expect(page.get_by_label("Colour of Actin")).to_have_value("magenta")
    for image in Path("images").glob("*/A*-DNA.tif"):
        image.unlink()
    with labelling(open_page, "--labels", "second.csv") as page:
        expect(page.locator("#unsorted .current")).to_have_class("tile current missing")
        page.keyboard.press("1")
        expect(page.locator("#status")).to_contain_text("has no picture")
        assert len(saved("second.csv")) == 0
        page.screenshot(path="missing.png")
print("passed")
