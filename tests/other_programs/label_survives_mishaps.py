"""The labelling page keeps labels through an editor's old copy, a slow or failing server, and missing images."""

from pathlib import Path

from browsing import HEIGHT, WIDTH, chromium, write_imaged_screen
from labelling import labelling, press, saved, settle, waiting
from playwright.sync_api import expect

write_imaged_screen()
FILE = Path("labels.csv")
CLASSES = ["--classes", "bright,dim,odd"]


def label(page, keys):
    for key in keys:
        press(page, key)


def look_again(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    settle(page)


def classes(page):
    return [heading.split()[1] for heading in page.locator("#classes h2").all_text_contents()]


def titles(page):
    return [tile.get_attribute("title") for tile in waiting(page).all()]


def lost_labels_are_offered_back():
    with labelling(open_page, *CLASSES) as page:
        label(page, "12")
        older = FILE.read_text()
        label(page, "1212")
        whole = saved()
        FILE.write_text(older.replace("dim", "odd"))
        look_again(page)
        expect(page.locator("#lost")).to_contain_text("lost 4 labels")
    with labelling(open_page, *CLASSES) as page:
        for edit in ("lost 4 labels", "changed the class of 1 label"):
            page.locator("#lost p", has_text=edit).get_by_text("Put them back").click()
            settle(page)
        assert sorted(saved().values.tolist()) == sorted(whole.values.tolist())

        saved().assign(plate="mangled").to_csv(FILE, index=False)
        look_again(page)
        expect(page.locator("#lost")).to_contain_text("lost 6 labels")
        expect(page.locator("#lost")).to_contain_text("6 labels for cells that are not in this screen")
        whole.head(5).to_csv(FILE, index=False)
        look_again(page)
        page.get_by_text("That was meant").click()
        expect(page.locator("#lost")).to_be_empty()


def what_the_user_wrote_survives(page):
    header, first, *others = FILE.read_text().splitlines()
    notes = ["# Mitoses, second round", f"{header},remark", f"{first},blurred", "# checked, up to here, by eye"]
    FILE.write_text("\n".join([*notes, *others]) + "\n")
    look_again(page)
    label(page, "1")
    assert FILE.read_text().splitlines()[:4] == notes
    FILE.write_text("".join(line for line in FILE.read_text().splitlines(keepends=True) if line[0] != "#"))
    look_again(page)


def an_unseen_cell_gets_no_label(page):
    before, held = len(saved()), []
    page.route("**/api", lambda route: held.append(route), times=1)
    page.keyboard.press("f")
    expect(page.locator("#status")).to_have_text("Fetching…")
    page.keyboard.press("1")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    settle(page)
    expect(page.locator("#status")).to_contain_text("not shown yet")
    assert len(saved()) == before


def a_failed_undo_is_tried_again(page):
    label(page, "1")
    before = saved()
    label(page, "2")
    page.route("**/api", lambda route: route.fulfill(status=500, body="The disk is full."), times=1)
    press(page, "u")
    expect(page.locator("#status")).to_have_text("The disk is full.")
    press(page, "u")
    assert saved().equals(before)


def a_correction_stays_in_place(page):
    page.set_viewport_size({"width": 900, "height": 400})
    page.locator("#classes section").nth(1).locator("canvas").first.click()
    top = page.evaluate("scrollY")
    press(page, "3")
    assert top > 500 and abs(page.evaluate("scrollY") - top) < 150 and "odd" in set(saved()["class"])
    page.set_viewport_size({"width": 1400, "height": 1000})


def the_count_box_gives_the_keys_back(page):
    page.locator("#count").fill("7")
    press(page, "f")
    expect(waiting(page)).to_have_count(7)
    press(page, "1")
    expect(waiting(page)).to_have_count(6)


def skipped_cells_stay_away(page):
    page.select_option("#wanted", label="most unusual")
    press(page, "f")
    skipped = titles(page)[:3]
    label(page, "sss")
    press(page, "f")
    assert len(titles(page)) == 7 and not set(skipped) & set(titles(page))


def the_whole_image_labels_only_what_is_clicked(page):
    before = len(saved())
    x, y = map(int, titles(page)[0].split("at ")[1].split(", "))
    waiting(page).first.locator("canvas").dblclick()
    mark = page.locator(".mark.opener").bounding_box()
    box = page.locator("#viewer canvas").bounding_box()
    middle = [mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2]
    assert abs((middle[0] - box["x"]) / box["width"] * WIDTH - x) < 2
    assert abs((middle[1] - box["y"]) / box["height"] * HEIGHT - y) < 2
    page.mouse.click(middle[0], middle[1] - 17)
    expect(page.locator("#viewer-status")).to_contain_text("Nothing was labelled")
    assert len(saved()) == before
    page.screenshot(path="opener.png")
    page.keyboard.press("Escape")


def classes_are_renamed_merged_and_removed():
    with labelling(open_page, *CLASSES) as page:
        answers = iter(["glowing", "dim", ""])
        page.on("dialog", lambda dialog: dialog.accept(next(answers, "")))
        total = len(saved())
        for name in ("bright", "odd"):
            page.get_by_label(f"Rename {name}").click()
            settle(page)
        assert set(saved()["class"]) == {"glowing", "dim"} and len(saved()) == total
        page.locator("#new-class").fill("spare")
        page.locator("#new-class").press("Enter")
        page.get_by_label("Remove spare").click()
        settle(page)
    with labelling(open_page, *CLASSES) as page:
        assert classes(page) == ["glowing", "dim"]
        expect(page.locator("#lost")).to_be_empty()


def a_missing_image_leaves_the_rest_of_its_well():
    with labelling(open_page, *CLASSES) as page:
        press(page, "t")
        page.click("#score")
        plate, well = page.locator("#wells button").first.text_content().split()
    for image in Path("images", plate).glob(f"{well}-1-*.tif"):
        image.unlink()
    with labelling(open_page, *CLASSES) as page:
        page.click("#score")
        page.locator("#wells button").first.click()
        expect(page.locator(".mark")).to_have_count(24)
        expect(page.locator("#viewer-status")).to_contain_text(f"{well}-1-")


with chromium() as open_page:
    lost_labels_are_offered_back()
    with labelling(open_page, *CLASSES) as page:
        what_the_user_wrote_survives(page)
        an_unseen_cell_gets_no_label(page)
        a_failed_undo_is_tried_again(page)
        a_correction_stays_in_place(page)
        the_count_box_gives_the_keys_back(page)
        skipped_cells_stay_away(page)
        the_whole_image_labels_only_what_is_clicked(page)
    classes_are_renamed_merged_and_removed()
    a_missing_image_leaves_the_rest_of_its_well()
print("passed")
