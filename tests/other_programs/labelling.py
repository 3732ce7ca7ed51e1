"""Starting and driving the labelling page."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from browsing import DESIGN, PROGRAM
from playwright.sync_api import expect


@contextmanager
def labelling(open_page, *options, **size):
    command = [PROGRAM, "label", "cells.parquet", "--images", "images", *DESIGN, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = open_page(server.stdout.readline().strip(), **size)
            expect(waiting(page)).to_have_count(24)
            settle(page)
            yield page
            page.close()
        finally:
            server.kill()


def waiting(page):
    return page.locator("#unsorted .tile")


def saved(name="labels.csv"):
    return pd.read_csv(name) if Path(name).exists() else pd.DataFrame({"class": []})


def settle(page):
    """Waits for all that the page has queued, and for its pictures."""
    page.evaluate("import('./parts.js').then(({ whenIdle }) => whenIdle())")
    expect(page.locator(".tile:not(.missing) canvas:not([data-loaded])")).to_have_count(0)


def press(page, key):
    page.keyboard.press(key)
    settle(page)
