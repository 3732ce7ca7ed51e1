"""Label the mitotic cells of CellProfiler's human example in headless Chromium: PROGRAM EXAMPLE.

The nuclei's PH3 children answer for the user. Screenshots are left in the current folder.
"""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect, sync_playwright

program, example = sys.argv[1], Path(sys.argv[2])
nuclei = pd.read_csv(example / "Nuclei.csv")
HOSTILE = "</script><b>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CENTRE_COLOUR = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(canvas.width / 2 - 1, canvas.height / 2 - 1, 3, 3);
    return [0, 1, 2].map(part => data.filter((_, index) => index % 4 === part).reduce((a, b) => a + b) / 9);
}"""


@contextmanager
def label_page(browser):
    command = [program, "label", example, "--images", example / "images", "--classes", "mitotic,other"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, faults = server.stdout.readline().strip(), []
            page = browser.new_page(viewport={"width": 1400, "height": 1000})
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
            page.goto(address)
            expect(page.locator("#unsorted .tile")).to_have_count(24)
            yield page
            assert not faults, faults
            page.close()
        finally:
            server.kill()


def is_mitotic(tile):
    x, y = map(int, tile.get_attribute("title").split(" at ")[1].split(","))
    nearest = ((nuclei.Location_Center_X - x).abs() + (nuclei.Location_Center_Y - y).abs()).idxmin()
    return nuclei.Children_PH3_Count[nearest] > 0


def sort_all(page, greens):
    """By the keyboard. Also notes how green, which is the PH3 stain, the middle of each thumbnail is."""
    for left in reversed(range(page.locator("#unsorted .tile").count())):
        tile = page.locator("#unsorted .current")
        _, green, blue = tile.locator("canvas[data-loaded]").evaluate(CENTRE_COLOUR)
        assert blue > 40, "no nucleus in the middle"
        greens[is_mitotic(tile)].append(green)
        page.keyboard.press("1" if is_mitotic(tile) else "2")
        expect(page.locator("#unsorted .tile")).to_have_count(left)


def press_and_wait(page, key):
    with page.expect_response("**/api"):
        page.keyboard.press(key)
    expect(page.locator("#status")).not_to_contain_text("…")


def saved():
    return pd.read_csv("labels.csv")


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    with label_page(browser) as page:
        greens = {True: [], False: []}
        page.locator("#unsorted .tile").first.get_by_text("2 other").click()
        expect(page.locator("#unsorted .tile")).to_have_count(23)
        assert len(saved()) == 1
        press_and_wait(page, "u")
        expect(page.locator("#unsorted .tile")).to_have_count(24)
        assert len(saved()) == 0

        sort_all(page, greens)
        while len(greens[True]) < 2:
            press_and_wait(page, "f")
            sort_all(page, greens)
        press_and_wait(page, "t")
        expect(page.locator("#rules")).to_contain_text("IF (")
        page.select_option("#wanted", label="predicted mitotic")
        press_and_wait(page, "f")
        expect(page.locator("#unsorted canvas:not([data-loaded])")).to_have_count(0)
        page.screenshot(path="fetched.png")
        fetched = [is_mitotic(tile) for tile in page.locator("#unsorted .tile").all()]
        assert sum(fetched) > 0.5 * len(fetched) > 0, fetched
        sort_all(page, greens)
        assert pd.Series(greens[True]).median() > 1.5 * pd.Series(greens[False]).median(), greens

        press_and_wait(page, "t")
        page.click("#score")
        page.locator("#wells button").first.click()
        expect(page.locator(".mark")).to_have_count(289)
        expect(page.locator(".mark.labelled")).to_have_count(len(greens[True]))
        page.screenshot(path="image.png")
        page.locator(".mark[title='not labelled']").first.click()
        expect(page.locator(".mark.labelled")).to_have_count(len(greens[True]) + 1)
        press_and_wait(page, "u")
        page.keyboard.press("Escape")

        page.fill("#new-class", HOSTILE)
        page.keyboard.press("Enter")
        expect(page.locator("#classes h2").last).to_have_text(f"3 {HOSTILE} (0)")

    truth = saved().merge(nuclei, on="ObjectNumber")
    assert ((truth["class"] == "mitotic") == (truth.Children_PH3_Count > 0)).all()
    with label_page(browser) as page:
        expect(page.locator("#classes h2").first).to_have_text(f"1 mitotic ({len(greens[True])})")
        expect(page.locator("#status")).to_have_text(f"{len(truth)} cells are labelled already.")
        page.screenshot(path="resumed.png")
print("resumed with", len(truth), "labels")
