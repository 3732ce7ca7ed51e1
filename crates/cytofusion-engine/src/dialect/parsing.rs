//! Where sqlparser reads a text otherwise than PostgreSQL does.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, PostgreSqlDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// Words that start a clause in other dialects. After a comma they are names here.
const NAMES_IN_LISTS: [Keyword; 7] = [
    Keyword::CLUSTER,
    Keyword::DISTRIBUTE,
    Keyword::EXCLUDE,
    Keyword::EXPLAIN,
    Keyword::MINUS,
    Keyword::SORT,
    Keyword::VIEW,
];

/// The tokens of `sql`, and the grammar to parse them by.
pub(crate) fn tokens(sql: &str) -> Result<(Vec<TokenWithSpan>, &'static dyn Dialect), ParserError> {
    let mut dialect: &'static dyn Dialect = &GenericDialect;
    let mut tokens = Tokenizer::new(dialect, sql).tokenize_with_location()?;
    // DataFusion's usual grammar knows more forms, but takes `^` for an exclusive or that binds more loosely than `+`.
    if tokens.iter().any(|token| token.token == Token::Caret) {
        dialect = &PostgreSqlDialect {};
        tokens = Tokenizer::new(dialect, sql).tokenize_with_location()?;
    }
    let mut is_after_comma = false;
    for token in tokens.iter_mut().map(|token| &mut token.token).filter(|token| !matches!(token, Token::Whitespace(_)))
    {
        if let Token::Word(word) = token
            && (word.keyword == Keyword::TOP || is_after_comma && NAMES_IN_LISTS.contains(&word.keyword))
        {
            word.keyword = Keyword::NoKeyword;
        }
        is_after_comma = *token == Token::Comma;
    }
    Ok((tokens, dialect))
}

/// Undoes `a IS DISTINCT FROM b AND c` being read as `a IS DISTINCT FROM (b AND c)`. The operands of `expr` must have
/// been mended, and any `AND` or `OR` that has thereby come to their top rises further, to where it belongs.
pub(super) fn regroup(expr: &mut Expr) {
    let own = looseness(expr);
    let Some(operand) = last_operand(expr).filter(|operand| looseness(operand) > own) else { return };
    let placeholder = Expr::Tuple(Vec::new());
    let Expr::BinaryOp { left, op, right } = std::mem::replace(operand, placeholder.clone()) else { return };
    *operand = *left;
    regroup(expr);
    *expr = Expr::BinaryOp { left: Box::new(std::mem::replace(expr, placeholder)), op, right };
}

/// How loosely the top operator of `expr` binds: `OR` most loosely, then `AND`, then all the others.
fn looseness(expr: &Expr) -> u8 {
    match expr {
        Expr::BinaryOp { op: BinaryOperator::Or, .. } => 2,
        Expr::BinaryOp { op: BinaryOperator::And, .. } => 1,
        _ => 0,
    }
}

fn last_operand(expr: &mut Expr) -> Option<&mut Expr> {
    match expr {
        Expr::IsDistinctFrom(_, operand)
        | Expr::IsNotDistinctFrom(_, operand)
        | Expr::UnaryOp { op: UnaryOperator::Not, expr: operand }
        | Expr::BinaryOp { right: operand, .. } => Some(operand),
        _ => None,
    }
}
