"""`cytofusion serve` on the sample screen, in a folder where that has been run."""

import os
import subprocess
from contextlib import contextmanager

PROGRAM, SAMPLE = os.environ["CYTOFUSION"], ["--config", "screen.toml"]
PYTEST_OPTIONS = ["-q", "--tb=short", "-p", "no:cacheprovider"]


@contextmanager
def server_process(*options, **variables):
    command = [PROGRAM, "serve", *SAMPLE, "--port", "0", *options]
    with (
        open("server.log", "w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | variables) as server,
    ):
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("postgresql://127.0.0.1:")
            yield server, address
        finally:
            server.kill()


@contextmanager
def served(*options, **variables):
    with server_process(*options, **variables) as (_, address):
        yield address
