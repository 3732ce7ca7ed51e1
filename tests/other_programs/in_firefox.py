"""Both pages draw themselves in Firefox without an error. It starts in a copy of the sample screen.

Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to Debian's.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from browsing import DESIGN, PROGRAM, cytofusion, write_imaged_screen
from websockets.sync.client import connect

errors = []


def command(socket, method, **params):
    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
    while (message := json.loads(socket.recv(timeout=120)))["type"] == "event":
        if message["params"]["level"] == "error":
            errors.append(message["params"]["text"])
    assert message["type"] == "success", message
    return message["result"]


def visit(socket, address, selector):
    """Opens a page, and waits until it has drawn what `selector` finds."""
    context = command(socket, "browsingContext.create", type="tab")["context"]
    command(socket, "browsingContext.navigate", context=context, url=address, wait="complete")
    drawn = f"new Promise(done => setInterval(() => document.querySelector({json.dumps(selector)}) && done(), 50))"
    assert not errors, errors
    outcome = command(socket, "script.evaluate", expression=drawn, target={"context": context}, awaitPromise=True)
    assert outcome["type"] == "success" and not errors, (outcome, errors)


cytofusion("run", "--config", "screen.toml", "--out", "results")
write_imaged_screen()
profile = tempfile.mkdtemp(dir=".")
firefox = ["firefox-esr", "--headless", "--offline", "--profile", profile, "--remote-debugging-port", "0"]
label = [PROGRAM, "label", "cells.parquet", "--images", "images", *DESIGN]
with (
    subprocess.Popen(firefox, stderr=subprocess.PIPE, text=True) as browser,
    subprocess.Popen(label, stdout=subprocess.PIPE, text=True) as server,
):
    try:
        listening = next(line for line in browser.stderr if "WebDriver BiDi listening" in line).split()[-1]
        with connect(f"{listening}/session", proxy=None) as socket:
            command(socket, "session.new", capabilities={})
            command(socket, "session.subscribe", events=["log.entryAdded"])
            visit(socket, Path("results/report.html").resolve().as_uri(), "#replicate-plots svg")
            visit(socket, server.stdout.readline().strip(), "canvas[data-loaded]")
    finally:
        server.kill()
        browser.terminate()
print("passed")
