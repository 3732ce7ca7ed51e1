"""The same queries on the same rows in `cytofusion serve` and in a real PostgreSQL."""

import os
import shutil
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from serving import PYTEST_OPTIONS, served

LINES = Path(__file__).with_name("dashboard_queries.sql").read_text().splitlines()


@pytest.fixture(scope="module")
def ours():
    with served() as address, psycopg.connect(address, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="module")
def postgres(ours):
    """It listens only on a socket in its own folder. Root may not run it."""
    programs, folder = max(Path("/usr/lib/postgresql").glob("*/bin")), tempfile.mkdtemp()
    user = "nobody" if os.getuid() == 0 else None
    shutil.chown(folder, user or os.getuid())

    def run(program, *arguments):
        command = [programs / program, "-D", f"{folder}/data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--locale", "C.UTF-8", "--no-sync")
    run("pg_ctl", "start", "-l", "log", "-o", f"-h '' -k {folder}")
    try:
        with psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True) as connection:
            for table in ["wells", "plates", "hits", "runs"]:
                rows = ours.execute(f"SELECT * FROM {table}")
                columns = ", ".join(f'"{column.name}" {column.type_display}' for column in rows.description)
                connection.execute(f"CREATE TABLE {table} ({columns})")
                with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            yield connection
    finally:
        run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(folder)


def answer(connection, zone, query):
    def is_number(value):
        return isinstance(value, int | float | Decimal) and not isinstance(value, bool)

    connection.execute(f"SET TIME ZONE '{zone}'")
    rows = [[float(value) if is_number(value) else value for value in row] for row in connection.execute(query)]
    return sorted(rows, key=lambda row: [f"{value:.5g}" if is_number(value) else str(value) for value in row])


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Kolkata"])
@pytest.mark.parametrize("query", LINES[1:], ids=lambda query: query[7:40])
def test_an_answer_is_that_of_postgres(ours, postgres, zone, query):
    for found, expected in zip(answer(ours, zone, query), answer(postgres, zone, query), strict=True):
        assert found == [pytest.approx(value, rel=1e-9) if isinstance(value, float) else value for value in expected]


@pytest.mark.parametrize(
    "statement",
    ["SELECT 9223372036854775807 + 1", "SELECT 1 / 0", "SELECT 1e10::int", "SET TIME ZONE 'Mars/Olympus'"],
)
def test_what_has_no_answer_is_an_error(ours, postgres, statement):
    for connection in [postgres, ours]:
        with pytest.raises(psycopg.DatabaseError):
            connection.execute(statement)


def test_a_zone_may_come_with_the_login():
    with served() as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGTZ", "Asia/Tokyo")
        with psycopg.connect(address) as connection:
            assert connection.execute("SELECT extract(hour FROM to_timestamp(0))").fetchone() == (9,)


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, *PYTEST_OPTIONS]))
