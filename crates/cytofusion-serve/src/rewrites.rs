//! Replacements for the catalogue queries of drivers that DataFusion cannot plan. They give the same answers
//! for tables with no keys, indexes, defaults or types of their own.

use std::sync::LazyLock;

use regex::Regex;

const NO_ROWS: &str = "SELECT NULL AS nothing WHERE false";

macro_rules! metabase_fields {
    () => {
        r#"SELECT a.attname AS "name", t.typname AS "database-type", a.attnum - 1 AS "database-position",
                  n.nspname AS "table-schema", c.relname AS "table-name", false AS "pk?", NULL::text AS "field-comment",
                  false AS "database-required", NULL::text AS "database-default", false AS "database-is-auto-increment",
                  false AS "database-is-generated", NOT a.attnotnull AS "database-is-nullable"
           FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
           JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
           WHERE n.nspname = 'public'"#
    };
}

/// Patterns and their replacements. The first that matches is used.
const REWRITES: [(&str, &str); 13] = [
    // SQLAlchemy's columns. The rest of the query chooses the tables.
    (
        r"^SELECT pg_catalog\.pg_attribute\.attname AS name.*pg_get_serial_sequence.*(FROM pg_catalog\.pg_class LEFT)",
        r#"SELECT pg_catalog.pg_attribute.attname AS name,
                  pg_catalog.format_type(pg_catalog.pg_attribute.atttypid, pg_catalog.pg_attribute.atttypmod) AS format_type,
                  NULL AS "default", pg_catalog.pg_attribute.attnotnull AS not_null, pg_catalog.pg_class.relname AS table_name,
                  NULL AS comment, '' AS generated, NULL AS identity_options, NULL AS collation $1"#,
    ),
    // SQLAlchemy's schemas.
    (r"(pg_namespace\.nspname NOT LIKE ).* ESCAPE '/'", "$1 'pg%'"),
    // JDBC's types, without the composite ones.
    (r"(?i)\(t\.typrelid = 0 OR \(SELECT c\.relkind = 'c' [^)]*\)\)", "t.typrelid = 0"),
    (r"^SELECT setting FROM pg_catalog\.pg_settings WHERE name ?= ?'max_index_keys'$", "SELECT '32' AS setting"),
    (r"\btypinput ?= ?'pg_catalog\.array_in'::regproc", "typinput = 'array_in'"),
    // Npgsql's types. It wants each array after the type of its elements.
    (
        r"^SELECT ns\.nspname, .*\belemtypoid\b.*'array_recv'.*$",
        "SELECT 'pg_catalog' AS nspname, t.oid, t.typname, CASE WHEN e.oid IS NULL THEN 'b' ELSE 'a' END AS typtype,
                t.typnotnull, e.oid AS elemtypoid
         FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.typarray = t.oid
         WHERE t.typtype = 'b' AND (e.oid IS NULL OR e.typtype = 'b') ORDER BY e.oid IS NOT NULL, t.oid",
    ),
    // Whether RPostgres's table exists, and the schemas in which it looks for the fields.
    (r"^SELECT EXISTS ?(\(.*\))$", r#"SELECT count(*) > 0 AS "exists" FROM $1 AS found"#),
    (
        r"SELECT nr, schemas\[nr\] AS table_schema FROM .*generate_subscripts.*WHERE schemas\[nr\] <> 'pg_catalog'",
        "SELECT 1 AS nr, 'public' AS table_schema",
    ),
    // JDBC's functions, procedures, types of the user's and privileges.
    (r#"(?i)^SELECT (\S+ AS "?(FUNCTION|PROCEDURE|TYPE)_CAT\b|.*c\.relacl.*pg_roles).*$"#, NO_ROWS),
    // The schemas on Grafana's search path.
    (
        r"(?i)SELECT\s+CASE WHEN trim\(s\[i\]\).*?string_to_array\(current_setting\('search_path'\), ?','\) s\b",
        "'public'",
    ),
    // Metabase's fields, of some tables and of all.
    (
        r#"^.*"database-is-auto-increment".*"c"\."table_name" (IN \([^)]*\)).*$"#,
        concat!(metabase_fields!(), " AND c.relname $1 ORDER BY 4, 5, 3"),
    ),
    (r#"^.*"database-is-auto-increment".*$"#, concat!(metabase_fields!(), " ORDER BY 4, 5, 3")),
    // Keys, indexes, enums and domains, for SQLAlchemy and JDBC.
    (r"^.*(\bindkey\b|\bconkey\b|pg_type_is_visible|pg_class\.reloptions).*$", NO_ROWS),
];

pub(crate) fn replace(query: &str) -> String {
    static PATTERNS: LazyLock<[Regex; REWRITES.len()]> =
        LazyLock::new(|| REWRITES.map(|(pattern, _)| Regex::new(&format!("(?s){pattern}")).expect("a valid pattern")));
    let found = PATTERNS.iter().zip(REWRITES).find(|(pattern, _)| pattern.is_match(query));
    found.map_or(query.into(), |(pattern, (_, replacement))| pattern.replace_all(query, replacement).into())
}
