//! The column `well` says `A01`, and a query may spell it as a plate map does.

use cytofusion_core::Well;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};

use super::scope::{Scope, WellSpelling};

/// Lets a comparison of wells use any spelling of a well's name. An equality accepts both the usual spelling and the
/// typed one, since a user's own table may have either. A pattern is never changed.
pub(super) fn respell(mut expr: Expr, scope: &Scope) -> Transformed<Expr> {
    let wells = |expr: &Expr| scope.meaning(expr).wells;
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let (well, other) = if usual(right).is_some() { (left, right) } else { (right, left) };
            let Some(usual) = usual(other).filter(|_| wells(well) != WellSpelling::No) else {
                return Transformed::no(expr);
            };
            let is_either = || well.clone().in_list(vec![usual.clone(), Expr::clone(other)], false);
            match op {
                Operator::Eq => expr = is_either(),
                Operator::NotEq => expr = !is_either(),
                Operator::IsNotDistinctFrom => expr = is_either().is_true(),
                Operator::IsDistinctFrom => expr = is_either().is_not_true(),
                Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq if wells(well) == WellSpelling::Usual => {
                    make_usual(other)
                }
                _ => return Transformed::no(expr),
            }
        }
        Expr::InList(list) if wells(&list.expr) != WellSpelling::No => {
            let more: Vec<Expr> = list.list.iter().filter_map(usual).filter(|well| !list.list.contains(well)).collect();
            list.list.extend(more);
        }
        Expr::Between(range) if wells(&range.expr) == WellSpelling::Usual => {
            [&mut *range.low, &mut *range.high].into_iter().for_each(make_usual);
        }
        Expr::Case(case) if case.expr.as_deref().is_some_and(|well| wells(well) != WellSpelling::No) => {
            let respelled = |(well, value): &(Box<Expr>, Box<Expr>)| Some((Box::new(usual(well)?), value.clone()));
            let with_both = |branch| [respelled(&branch), Some(branch)].into_iter().flatten();
            case.when_then_expr = case.when_then_expr.drain(..).flat_map(with_both).collect();
        }
        _ => return Transformed::no(expr),
    }
    Transformed::yes(expr)
}

/// Gives a `bound` of a comparison the usual spelling, if it names a well.
fn make_usual(bound: &mut Expr) {
    if let Some(usual) = usual(bound) {
        *bound = usual;
    }
}

/// The usual spelling (`A01`) of a text literal, if the literal names a well in another spelling.
fn usual(expr: &Expr) -> Option<Expr> {
    let text = expr.as_literal()?.try_as_str()??;
    Some(text.parse::<Well>().ok()?.to_string()).filter(|usual| usual != text).map(lit)
}
