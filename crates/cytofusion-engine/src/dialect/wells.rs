//! The column `well` says `A01`, and a query may spell it as a plate map does.

use cytofusion_core::Well;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};

/// An equality takes both spellings, since a user's own table may have the other.
pub(super) fn respell(mut expr: Expr) -> Transformed<Expr> {
    let order = |bounds: &mut [&mut Expr]| {
        bounds.iter_mut().for_each(|bound| **bound = usual(bound).unwrap_or_else(|| bound.clone()))
    };
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_well(left) || is_well(right) => {
            let (well, other) = if is_well(left) { (left, right) } else { (right, left) };
            match (*op, usual(other)) {
                (op @ (Operator::Eq | Operator::NotEq), Some(usual)) => {
                    expr = well.clone().in_list(vec![usual, Expr::clone(other)], op == Operator::NotEq);
                }
                (op, _) if op.supports_propagation() => order(&mut [other]),
                _ => {}
            }
        }
        Expr::InList(wells) if is_well(&wells.expr) => {
            let more: Vec<Expr> =
                wells.list.iter().filter_map(usual).filter(|well| !wells.list.contains(well)).collect();
            wells.list.extend(more);
        }
        Expr::Between(range) if is_well(&range.expr) => order(&mut [&mut range.low, &mut range.high]),
        _ => return Transformed::no(expr),
    }
    Transformed::yes(expr)
}

fn is_well(expr: &Expr) -> bool {
    expr.try_as_col().is_some_and(|column| column.name == "well")
}

/// The usual spelling of a text that is a well in another.
fn usual(expr: &Expr) -> Option<Expr> {
    let text = expr.as_literal()?.try_as_str()??;
    Some(text.parse::<Well>().ok()?.to_string()).filter(|usual| usual != text).map(lit)
}
