//! `information_schema.columns` with PostgreSQL's names of types, by which query builders tell times from numbers.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Ident, Statement, TableAlias, TableFactor, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

/// The start of an Arrow type's name, with PostgreSQL's long and short names for it. The first that fits is used.
const TYPES: [(&str, &str, &str); 14] = [
    ("Boolean", "boolean", "bool"),
    ("%Int8", "smallint", "int2"),
    ("Int16", "smallint", "int2"),
    ("UInt16", "integer", "int4"),
    ("Int32", "integer", "int4"),
    ("UInt32", "bigint", "int8"),
    ("Int64", "bigint", "int8"),
    ("UInt64", "numeric", "numeric"),
    ("Decimal", "numeric", "numeric"),
    ("Float32", "real", "float4"),
    ("Float64", "double precision", "float8"),
    ("Date", "date", "date"),
    ("Timestamp(%\"", "timestamp with time zone", "timestamptz"),
    ("Timestamp", "timestamp without time zone", "timestamp"),
];

pub(crate) fn use_postgres_types(statement: &mut Statement) {
    let _ = statement.visit(&mut ColumnsView);
}

struct ColumnsView;

impl VisitorMut for ColumnsView {
    type Break = ();

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, .. } = table
            && name.to_string().replace('"', "").eq_ignore_ascii_case("information_schema.columns")
            && let Ok(subquery) =
                Parser::new(&GenericDialect).try_with_sql(&columns()).and_then(|mut parser| parser.parse_query())
        {
            let own = TableAlias { explicit: true, name: Ident::new("columns"), columns: Vec::new(), at: None };
            *table = TableFactor::Derived { lateral: false, subquery, alias: alias.take().or(Some(own)), sample: None };
        }
        ControlFlow::Continue(())
    }
}

fn columns() -> String {
    let [long, short] = [true, false].map(|is_long| {
        let case = |(arrow, long, short)| {
            format!("WHEN data_type LIKE '{arrow}%' THEN '{}' ", if is_long { long } else { short })
        };
        format!("CASE WHEN data_type LIKE 'List%' THEN 'ARRAY' {} ELSE 'text' END", TYPES.map(case).concat())
    });
    format!(
        "SELECT * REPLACE ({long} AS data_type, CAST(ordinal_position AS INT) + 1 AS ordinal_position), {short} AS udt_name
         FROM information_schema.columns"
    )
}
