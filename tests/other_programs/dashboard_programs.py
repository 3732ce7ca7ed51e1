"""Superset and the JDBC driver themselves, and queries of the shapes that other programs send as they connect."""

import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from serving import PYTEST_OPTIONS, served

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def address():
    with served() as address:
        yield address


@pytest.fixture
def rows(address):
    with psycopg.connect(address, autocommit=True) as connection:
        yield lambda query: connection.execute(query).fetchall()


def test_jdbc(address):
    driver = ["-cp", "/usr/share/java/postgresql.jar", "-Duser.timezone=Europe/Berlin"]
    lines = subprocess.check_output(["java", *driver, HERE / "Jdbc.java", f"jdbc:{address}"], text=True).splitlines()
    assert [line for line in lines if "failed" in line] == []
    answers = dict(line.split("=", 1) for line in lines)
    assert answers["catalogs"] == "cytofusion" and "public" in answers["schemas"] and "float8" in answers["types"]
    assert answers["tables"] == "plate_flags,TABLE,plate_qc,TABLE,plates,TABLE,plate_heatmap,VIEW"
    assert answers["columns"] == "plate,text,1,state,text,2,cells,int8,3,reason,text,4"
    assert answers["keys"] == answers["indexes"] == "" and answers["result"].startswith("timestamptz")
    assert {answers[f"use {use}"] for use in range(10)} == {"1"}


def test_superset(address, tmp_path):
    variables = {"SUPERSET_HOME": str(tmp_path), "SUPERSET_SECRET_KEY": "only for this test"}
    command = [os.environ["SUPERSET_PYTHON"], "-P", HERE / "in_superset.py", address.replace("//", "//anyone@")]
    outcome = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert "grains" in outcome.stdout, outcome.stderr[-3000:]


def test_a_query_builder_sees_the_types_of_postgres(rows):
    query = "SELECT column_name, data_type FROM information_schema.columns WHERE quote_ident(table_name) = '{}'"
    assert dict(rows(query.format("quality_over_time"))) == {
        "time": "timestamp with time zone",
        "plate": "text",
        "measure": "text",
        "value": "double precision",
    }


def test_types_load_as_npgsql_loads_them(rows):
    arrays = "CASE WHEN proname = 'array_recv' THEN typelem END"
    inner = f"SELECT pg_type.*, {arrays} AS elemtypoid FROM pg_type LEFT JOIN pg_proc ON pg_proc.oid = typreceive"
    columns = "ns.nspname, t.oid, t.typname, t.typtype, t.typnotnull, t.elemtypoid"
    types = rows(f"SELECT {columns} FROM ({inner}) t JOIN pg_namespace ns ON ns.oid = typnamespace")
    scalar, array = ("pg_catalog", 701, "float8", "b", False, None), ("pg_catalog", 1022, "_float8", "a", False, 701)
    assert types.index(scalar) < types.index(array)


def test_a_pooled_connection_is_reset(address):
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute("SET TIME ZONE 'Asia/Tokyo'; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; DISCARD TEMP")
        assert connection.execute("SHOW TIME ZONE").fetchone() == ("UTC",)


def test_tables_and_fields_are_found_as_r_finds_them(rows):
    table = "SELECT 1 FROM information_schema.tables WHERE table_schema = ANY(current_schemas(true)) AND table_name ="
    assert [rows(f"SELECT EXISTS ({table} '{name}')") for name in ["hits", "none"]] == [[(True,)], [(False,)]]
    path = "SELECT *, generate_subscripts(schemas, 1) AS nr FROM (SELECT current_schemas(true) AS schemas) t"
    schemas = f"SELECT nr, schemas[nr] AS table_schema FROM ({path}) tt WHERE schemas[nr] <> 'pg_catalog'"
    fields = f"SELECT column_name FROM ({schemas}) s JOIN INFORMATION_SCHEMA.columns USING (table_schema)"
    assert rows(f"{fields} WHERE table_name = 'plates' ORDER BY ordinal_position")[:2] == [("plate",), ("state",)]


def test_a_navigator_lists_the_columns_of_a_table(rows):
    notes = "LEFT JOIN pg_catalog.pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass"
    tables = f"SELECT c.oid, c.*, pg_catalog.pg_get_partkeydef(c.oid) FROM pg_catalog.pg_class c {notes}"
    [(table, *_)] = rows(f"{tables} WHERE relname = 'plates'")
    columns = rows(f"SELECT a.attname, a.* FROM pg_catalog.pg_attribute a WHERE attrelid = {table} ORDER BY a.attnum")
    assert [name for name, *_ in columns] == ["plate", "state", "cells", "reason"]


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, *PYTEST_OPTIONS]))
