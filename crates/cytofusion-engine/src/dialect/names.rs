//! Names for the columns that DataFusion would refuse as twins, such as `x` and `x::int`.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Ident, Select, SelectItem, VisitorMut, visit_expressions_mut};

pub(super) struct NameTwins;

impl VisitorMut for NameTwins {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let mut seen = HashSet::new();
        for (item, number) in select.projection.iter_mut().zip(1..) {
            if let SelectItem::UnnamedExpr(expr) = item
                && !seen.insert(without_casts(expr.clone()))
            {
                *item = SelectItem::ExprWithAlias {
                    expr: expr.clone(),
                    alias: Ident::with_quote('"', format!("column{number}")),
                };
            }
        }
        ControlFlow::Continue(())
    }
}

/// The text of `expr` without its casts, which DataFusion leaves out of a column's name.
fn without_casts(mut expr: Expr) -> String {
    let _ = visit_expressions_mut(&mut expr, |expr| {
        match expr {
            Expr::Cast { expr: value, .. } | Expr::Nested(value) | Expr::AtTimeZone { timestamp: value, .. } => {
                *expr = Expr::clone(value)
            }
            Expr::TypedString(text) => *expr = Expr::Value(text.value.clone()),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}
