//! The type that suits all the values of a parsed column.

use cytofusion_core::{Error, Result};

use super::chunks::ColumnStats;
use super::saved::SavedTable;
use crate::columns::Role;
use crate::text::{Mark, TextType};

#[derive(Clone, Copy, Debug)]
pub(super) enum Type {
    Nothing,
    Integers,
    Decimals,
    Text(TextType),
}

pub(super) fn types(saved: &SavedTable, roles: &[Role], columns: &[ColumnStats]) -> Result<Vec<Type>> {
    let mark = decimal_mark(saved, roles, columns)?;
    let of_column = |(&role, column): (&Role, &ColumnStats)| {
        // Measurements are doubles even where they are whole, so that small files have the same columns.
        let is_measured = matches!(role, Role::Feature | Role::Position);
        match column.spellings.as_deref() {
            _ if !column.has_values && role == Role::Feature => Type::Decimals,
            _ if !column.has_values => Type::Nothing,
            None if column.has_fractions || is_measured => Type::Decimals,
            None => Type::Integers,
            Some(text) if role == Role::Key && text.numbers() + text.words.count + text.truths == 0 => Type::Nothing,
            Some(_) if role == Role::Key => Type::Text(TextType::Words),
            Some(text) => Type::Text(text.text_type(mark)),
        }
    };
    Ok(roles.iter().zip(columns).map(of_column).collect())
}

/// The decimal mark of the table's measurements. A table that mixes marks, or leaves `1,250` ambiguous, is refused.
fn decimal_mark(saved: &SavedTable, roles: &[Role], columns: &[ColumnStats]) -> Result<Option<Mark>> {
    let measured = saved.header.names().zip(roles).zip(columns).filter(|((_, role), _)| **role == Role::Feature);
    let mut with_point = Vec::new();
    let mut with_comma = Vec::new();
    let mut with_either = Vec::new();
    for ((name, _), column) in measured {
        match column.spellings.as_deref().filter(|text| text.is_mostly_numbers()) {
            None => with_point.extend(column.has_fractions.then_some(name)),
            Some(text) => {
                with_point.extend((text.with_point.count > 0).then_some(name));
                with_comma.extend(text.with_comma.example.as_ref().map(|example| (name, example)));
                with_either.extend(text.with_either.example.as_ref().map(|example| (name, example)));
            }
        }
    }
    let implies_comma = saved.rows.as_ref().is_some_and(|rows| rows.implies_decimal_comma());
    let refuse = |cause: String| Err(unclear_numbers(saved, cause));
    match (with_point.first(), with_comma.first(), with_either.first()) {
        (Some(pointed), Some((name, example)), _) => {
            refuse(format!("{name} has {example}, with a decimal comma, but {pointed} has decimal points"))
        }
        (Some(_), None, _) => Ok(Some(Mark::Point)),
        (None, Some(_), _) => Ok(Some(Mark::Comma)),
        (None, None, _) if implies_comma => Ok(Some(Mark::Comma)),
        (None, None, Some((name, example))) => {
            refuse(format!("{name} has {example}, whose comma may be decimal or may mark thousands"))
        }
        (None, None, None) => Ok(None),
    }
}

pub(super) fn unclear_numbers(saved: &SavedTable, cause: String) -> Error {
    saved.cannot_read(cause).detail("save it with decimal points, and no mark between thousands")
}
