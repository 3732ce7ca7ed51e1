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

# Each use of each total must give the same, by whichever way the total reaches it.
TOTALS = [
    "sum(cells)",
    "sum(cells::int)",
    "sum(cells * 2)",
    "count(*)",
    "max(cells)",
    "avg(cells)",
    "max(cells) / 2.0",
    "max(cells) / 2::float8",
    "coalesce(sum(cells), 0)",
    "CASE WHEN count(*) < 0 THEN 1 ELSE min(cells) + 0.5 END",
]
USES = "{0} / 7, 1000 / {0}, -{0} / 2, ({0})::int, round({0}), {0} * 3 + 1, greatest({0}, 1) / 4, abs({0}) / 8"
SHAPES = {
    "inline": "SELECT {uses_of_total} FROM wells GROUP BY well",
    "subquery": "SELECT {uses} FROM ({totals}) AS own",
    "with": "WITH one AS ({totals}), two (w, n) AS (SELECT * FROM one) SELECT {uses} FROM two",
    "join": "SELECT {uses} FROM wells LEFT JOIN ({totals}) AS own USING (well)",
    "union": "SELECT {uses} FROM (SELECT 'Z99' AS well, 5 AS n UNION ALL {totals}) AS own",
    "distinct": "SELECT {uses} FROM (SELECT DISTINCT n FROM ({totals}) AS own ORDER BY n LIMIT 50) AS few",
    "scalar": "SELECT {uses} FROM (SELECT (SELECT max(n) FROM ({totals}) AS own) AS n) AS most",
    "window": "SELECT {uses} FROM (SELECT lag(n) OVER (ORDER BY well) AS n FROM ({totals}) AS own) AS last",
    "group": "SELECT {uses} FROM ({totals}) AS own GROUP BY ROLLUP (n)",
}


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


@pytest.mark.parametrize("total", TOTALS)
@pytest.mark.parametrize("shape", SHAPES)
def test_arithmetic_is_that_of_postgres_in_every_shape_of_query(ours, postgres, shape, total):
    totals = f"SELECT well, {total} AS n FROM wells GROUP BY well"
    query = SHAPES[shape].format(totals=totals, uses=USES.format("n"), uses_of_total=USES.format(f"({total})"))
    test_an_answer_is_that_of_postgres(ours, postgres, "UTC", query)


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
