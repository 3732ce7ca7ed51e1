"""Real clients against `cytofusion serve`, in a folder where the sample screen has been run: REPOSITORY."""

import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
import sqlalchemy
from psycopg import errors
from serving import PROGRAM, PYTEST_OPTIONS, SAMPLE, served, server_process

REPOSITORY = Path(os.environ.setdefault("REPOSITORY", sys.argv[-1]))
RUNAWAY = "SELECT count(*) FROM generate_series(1, 1000000000000) WHERE value % 7 = 9"
# psycopg uses the extended protocol for a binary result, and otherwise the simple one.
both_protocols = pytest.mark.parametrize("binary", [False, True])


@pytest.fixture(scope="module")
def address():
    with served() as address:
        yield address


@pytest.fixture
def connection(address):
    with psycopg.connect(address, autocommit=True) as connection:
        yield connection


def local(query):
    rows = json.loads(subprocess.check_output([PROGRAM, "sql", *SAMPLE, "--format", "json", query]))
    return [list(row.values()) for row in rows]


def flat(value):
    if isinstance(value, list | tuple):
        return [item for part in value for item in flat(part)]
    return [
        float(value) if isinstance(value, Decimal) else value.strftime("%FT%T") if hasattr(value, "strftime") else value
    ]


def queries():
    dashboard = json.loads((REPOSITORY / "dashboards/grafana.json").read_text())
    panels = [target["rawSql"] for panel in dashboard["panels"] for target in panel["targets"]]
    for query in panels + [
        variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"
    ]:
        yield (
            query.replace("${plate:sqlstring}", "'SIM02'")
            .replace("${hit:sqlstring}", "'positive/10'")
            .replace("${measure:sqlstring}", "'z_prime'")
        )
    yield from (file.read_text() for file in sorted((REPOSITORY / "queries").iterdir()))
    yield "SELECT plate, (SELECT max(w.cells) FROM wells w) AS most FROM plates ORDER BY plate"
    yield "SELECT plate, (SELECT sum(w.cells) FROM wells w WHERE w.plate = p.plate) AS pg_n FROM plates p ORDER BY 1"


@both_protocols
@pytest.mark.parametrize("query", queries(), ids=lambda query: query[:40])
def test_a_query_gives_what_the_command_does(connection, query, binary):
    expected = [value[:19] if isinstance(value, str) and value.endswith("Z") else value for value in flat(local(query))]
    assert expected
    expected = [pytest.approx(value, rel=1e-6) if isinstance(value, float) else value for value in expected]
    assert flat(connection.execute(query, binary=binary).fetchall()) == expected


def test_psql_lists_and_describes(address):
    def psql(command):
        return subprocess.check_output(
            ["psql", "-X", "-At", "-v", "ON_ERROR_STOP=1", address, "-c", command], text=True
        )

    assert "public|hits|table" in psql(r"\dt")
    assert "public|plate_heatmap|view" in psql(r"\d")
    assert "q_value|double precision" in psql(r"\d hits")
    assert "Nuclei_AreaShape_Area|" in psql(r"\d cells")
    assert psql("SELECT 1; SELECT 'a;b'") == "1\na;b\n"


def test_sqlalchemy_lists_tables_and_queries(address):
    engine = sqlalchemy.create_engine(address.replace("postgresql://", "postgresql+psycopg://"))
    assert {"hits", "wells", "cells"} <= set(sqlalchemy.inspect(engine).get_table_names())
    assert "hit_list" in sqlalchemy.inspect(engine).get_view_names(schema="public")
    assert "public" in sqlalchemy.inspect(engine).get_schema_names()
    reflected = sqlalchemy.Table("plates", sqlalchemy.MetaData(), autoload_with=engine)
    assert [f"{column.name} {column.type}" for column in reflected.c][1:3] == ["state TEXT", "cells BIGINT"]
    with engine.connect() as connection:
        assert (
            connection.scalar(sqlalchemy.text("SELECT count(*) FROM wells WHERE plate = :plate"), {"plate": "SIM01"})
            == 96
        )
    engine.dispose()


@both_protocols
def test_parameters_are_values(connection, binary):
    def count(condition, *values):
        return connection.execute(f"SELECT count(*) FROM wells WHERE {condition}", values, binary=binary).fetchone()[0]

    assert count("plate = %s AND well_row = %s AND is_control = %s", "SIM01", 1, True) == 2
    assert count("well_row < %s", 1.5) == count("well_row < %s", "2") == count("well_row < %s", Decimal("1.5")) == 48
    assert count("plate = %s", "x' OR '1' = '1") == count("plate = %s", None) == 0
    assert count("well_row = ANY(%s)", [1, 2]) == 96
    assert count("well = ANY(%s)", ["A01", "A02"]) == count("well = ANY(%s::text[])", ["A01", "A02"]) == 8
    with pytest.raises(psycopg.DataError, match="ARRAY"):
        count("well = ANY('{A01,A02}'::text[]) AND %s", True)
    assert connection.execute("SELECT %s, %s + 1 FROM plates LIMIT %s", ["a", 2, 1], binary=binary).fetchall() == [
        ("a", 3)
    ]


@both_protocols
def test_decimals_and_times_are_parameters(connection, binary):
    def count(query, value):
        return connection.execute(f"SELECT count(*) FROM {query}", [value], binary=binary).fetchone()[0]

    assert count("hits WHERE q_value < %s", Decimal("0.05")) == count("hits WHERE q_value < %s", 0.05) > 0
    for early in [date(2001, 2, 3), datetime(2001, 2, 3, 4), datetime(2001, 2, 3, 4, tzinfo=UTC), "2001-02-03"]:
        assert (count("runs WHERE started < %s", early), count("runs WHERE run = 1 AND started > %s", early)) == (0, 1)
    assert count("wells WHERE well = %s", "A1") == 4


def test_times_have_a_zone_and_infinity_its_name(connection):
    assert connection.execute("SELECT now()").fetchone()[0].utcoffset().total_seconds() == 0
    assert connection.execute("SELECT -1.0 / 0").pgresult.get_value(0, 0) == b"-Infinity"


def test_queries_shaped_like_those_of_dashboard_programs(connection):
    fields = 'SELECT format(c.udt_name) AS "database-is-auto-increment" FROM information_schema.columns c, pg_class'
    rows = connection.execute(f'{fields} WHERE "c"."table_name" IN (%s)', ["plates"]).fetchall()
    assert [row[:3] for row in rows[1:3]] == [("state", "text", 1), ("cells", "int8", 2)]
    path = "string_to_array(current_setting('search_path'),',')"
    schemas = f"SELECT CASE WHEN trim(s[i]) = 'x' THEN user END FROM generate_series(1, 2) AS i, {path} s"
    tables = connection.execute(f"SELECT table_name FROM information_schema.tables WHERE table_schema IN ({schemas})")
    assert ("wells",) in tables.fetchall()


def test_nested_values_arrive_as_json(connection):
    row = connection.execute("SELECT chi_square([10, 10], [1, 1]), [[1], [2, 3]], NULL").fetchone()
    assert (json.loads(row[0])["p_value"], json.loads(row[1]), row[2]) == (1, [[1], [2, 3]], None)


@both_protocols
@pytest.mark.parametrize(
    "statement",
    [
        "COPY wells TO 'stolen.csv'",
        "EXPLAIN ANALYZE COPY wells TO 'stolen.csv'",
        "CREATE EXTERNAL TABLE stolen STORED AS CSV LOCATION 'platemap.csv'",
        "SELECT * INTO stolen FROM wells",
        "SELECT * INTO stolen FROM pg_catalog.pg_class",
        "WITH w AS (SELECT 1) INSERT INTO wells SELECT * FROM wells",
        "DROP TABLE wells",
        "SET datafusion.execution.batch_size = 1",
        "SELECT * FROM 'platemap.csv'",
        "SELECT * FROM classify('mitotic.txt')",
        "SELECT * FROM bin_features('cells/SIM01.parquet')",
        "SELECT * FROM read_csv('platemap.csv')",
        "SELECT pg_read_file('platemap.csv')",
    ],
)
def test_nothing_is_written_and_no_other_file_is_read(connection, statement, binary):
    with pytest.raises(psycopg.DatabaseError):
        connection.execute(statement, binary=binary)
    with pytest.raises(psycopg.DatabaseError, match="not found"):
        connection.execute("SELECT * FROM stolen")
    assert not Path("stolen.csv").exists()
    assert connection.execute("SELECT count(*) FROM wells").fetchone() == (384,)


def test_a_setting_stays_with_its_connection(address, connection):
    with psycopg.connect(address, autocommit=True) as other:
        other.execute("SET statement_timeout = '50ms'")
        with pytest.raises(errors.QueryCanceled, match="50ms"):
            other.execute(RUNAWAY)
        assert connection.execute("SHOW statement_timeout").fetchone() == ("0",)


def test_a_connection_can_switch_the_rules_off(address, connection):
    def has_rules(client):
        return "WellAggregateExec" in str(
            client.execute("EXPLAIN SELECT max(Cells_AreaShape_Area) FROM cells").fetchall()
        )

    with psycopg.connect(address, autocommit=True) as other:
        other.execute("SET cytofusion.rules = off")
        assert has_rules(connection) and not has_rules(other)
        other.execute("RESET cytofusion.rules")
        assert has_rules(other)
        for statement in ["SET cytofusion.rule = false", "SET cytofusion.rules = 7"]:
            with pytest.raises(psycopg.DataError, match="true or false"):
                other.execute(statement)


def test_a_percentile_of_the_controls_is_the_commands(connection):
    query = "SELECT count(*) FROM cells WHERE Cells_AreaShape_Area > control_percentile(Cells_AreaShape_Area, 99)"
    assert flat(connection.execute(query).fetchall()) == flat(local(query))


def test_a_client_can_cancel(connection):
    threading.Timer(1, connection.cancel).start()
    with pytest.raises(errors.QueryCanceled, match="(?i)cancel"):
        connection.execute(RUNAWAY)


@both_protocols
def test_limits_stop_one_query_and_no_other(binary):
    with served("--time-limit", "3s", "--memory-limit", "300MB", "--max-connections", "2") as address:
        with psycopg.connect(address, autocommit=True) as greedy, psycopg.connect(address, autocommit=True) as other:
            with pytest.raises(psycopg.OperationalError, match="too many connections"):
                psycopg.connect(address)
            greedy.execute("SET statement_timeout = '1h'")
            for query, error in [
                (RUNAWAY, errors.QueryCanceled),
                ("SELECT * FROM generate_series(1, 1000000000000)", errors.OutOfMemory),
                ("SELECT array_agg(value) FROM generate_series(1, 1000000000000)", errors.OutOfMemory),
                ("SELECT repeat('x', 2000000000)", errors.OutOfMemory),
                ("SELECT range(100000000000)", errors.OutOfMemory),
                ("SELECT " + "1 + " * 100_000 + "1", errors.StatementTooComplex),
            ]:
                with pytest.raises(error):
                    greedy.execute(query, binary=binary)
                assert other.execute("SELECT count(*) FROM hits").fetchone()[0] > 0


@pytest.mark.parametrize("ending", ["time limit", "cancel", "departure"])
def test_a_query_that_has_ended_does_no_more_work(ending):
    join = "SELECT count(*) FROM cells a JOIN cells b ON a.Nuclei_AreaShape_Area < b.Nuclei_AreaShape_Area, bins"
    with server_process("--time-limit", "1s" if ending == "time limit" else "1h") as (server, address):
        with subprocess.Popen(["psql", "-X", address, "-c", join], stderr=subprocess.DEVNULL) as client:
            time.sleep(1.5)
            client.send_signal({"time limit": 0, "cancel": 2, "departure": 9}[ending])

        def ticks():
            time.sleep(0.5)
            return Path(f"/proc/{server.pid}/stat").read_text().split()[13]

        assert any(ticks() == ticks() for _ in range(15))


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another account")
def test_another_account_needs_the_password_that_was_made_up():
    with served() as address:

        def as_nobody(**variables):
            command = ["psql", "-X", "-w", "-At", "-U", "root", address, "-c", "SELECT count(*) FROM plates"]
            options = {"user": 65534, "cwd": "/", "env": os.environ | {"HOME": "/"} | variables}
            return subprocess.run(command, capture_output=True, text=True, **options)

        assert "password" in as_nobody().stderr
        assert "password" in as_nobody(PGPASSWORD="guess").stderr.lower()
        assert as_nobody(PGPASSWORD=Path("server.log").read_text().split()[-1]).stdout == "4\n"


def test_a_password_and_tls_are_enforced():
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost -days 1"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    with served("--tls-cert", "cert.pem", "--tls-key", "key.pem", CYTOFUSION_PASSWORD="right") as address:
        with psycopg.connect(address, password="right", sslmode="verify-ca", sslrootcert="cert.pem") as connection:
            assert connection.execute("SELECT 1").fetchone() == (1,)
        for options, words in [
            ({"password": "wrong"}, "(?i)password"),
            ({}, "password"),
            ({"password": "right", "sslmode": "disable"}, "only TLS"),
        ]:
            with pytest.raises(psycopg.OperationalError, match=words):
                psycopg.connect(address, **options)

    for options, variables, words in [
        ("--bind 0.0.0.0", {"CYTOFUSION_PASSWORD": "right"}, "needs a password and TLS"),
        ("--bind 0.0.0.0 --tls-cert cert.pem --tls-key key.pem", {}, "needs a password and TLS"),
        ("--tls-cert key.pem --tls-key key.pem", {}, "cannot read key.pem"),
        ("--tls-cert cert.pem --tls-key cert.pem", {}, "cannot read cert.pem"),
        ("", {"CYTOFUSION_PASSWORD": ""}, "empty"),
    ]:
        command = [PROGRAM, "serve", *SAMPLE, "--port", "0", *options.split()]
        refused = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)
        assert refused.returncode and words in refused.stderr


def test_an_error_while_logging_in_ends_the_connection():
    def message(kind, body):
        return kind + struct.pack("!I", len(body) + 4) + body

    with served(CYTOFUSION_PASSWORD="right") as address:
        with socket.create_connection(("127.0.0.1", int(address.split(":")[2].split("/")[0]))) as client:
            client.sendall(message(b"", struct.pack("!I", 3 << 16) + b"user\0me\0\0"))
            assert b"SCRAM-SHA-256" in client.recv(1000)
            client.sendall(
                message(b"p", b"OTHER\0" + struct.pack("!i", -1)) + message(b"Q", b"SELECT plate FROM plates\0")
            )
            answer = client.makefile("rb").read()
    assert b"FATAL" in answer and b"SIM01" not in answer


def test_a_new_run_shows_without_a_restart(connection):
    def most_bins():
        return connection.execute("SELECT max(bin) FROM bins WHERE plate = %s", ["SIM01"], prepare=True).fetchone()[0]

    for bins in [3, 5]:
        subprocess.run([PROGRAM, "run", *SAMPLE, "--bins", str(bins)], check=True, capture_output=True)
        assert most_bins() == bins


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, *PYTEST_OPTIONS]))
