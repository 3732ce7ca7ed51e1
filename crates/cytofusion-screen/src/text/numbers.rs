//! Telling numbers from text.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};

/// The words by which programs write a missing number.
pub(crate) fn is_missing(text: &str) -> bool {
    ["", "na", "nan", "n/a", "#n/a", "null", "none", "<na>", "\\n", "-"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether a comma in `text` could be between thousands, as in `1,250`.
pub(crate) fn could_group_thousands(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '+']);
    digits
        .split_once(',')
        .is_some_and(|(head, tail)| (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3)
}

/// Whether reading `text` as a number would lose some of it: `007`, or more digits than a double holds.
fn is_code(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit()) && ((text.len() > 1 && text.starts_with('0')) || text.len() > 15)
}

/// A column of annotations as integers, decimals or truth values if all of it is, and otherwise as
/// text. Blanks are NULL. `expect_decimal_comma` settles how `1,250` is read.
pub(crate) fn typed_column(values: &[&str], expect_decimal_comma: bool) -> ArrayRef {
    fn all<T, A: FromIterator<Option<T>>>(values: &[&str], parse: impl Fn(&str) -> Option<T>) -> Option<A> {
        values.iter().map(|text| if is_missing(text) { Some(None) } else { parse(text).map(Some) }).collect()
    }
    let decimal_comma =
        expect_decimal_comma || values.iter().any(|text| text.contains(',') && !could_group_thousands(text));
    let decimal_comma = decimal_comma && !values.iter().any(|text| text.contains('.'));
    let decimal = |text: &str| {
        let number = if decimal_comma { text.replace(',', ".").parse::<f64>() } else { text.parse() };
        number.ok().filter(|number| number.is_finite())
    };
    if values.iter().any(|text| !is_missing(text)) && !values.iter().any(|text| is_code(text)) {
        if let Some(integers) = all::<_, Int64Array>(values, |text| text.parse::<i64>().ok()) {
            return Arc::new(integers);
        } else if let Some(decimals) = all::<_, Float64Array>(values, decimal) {
            return Arc::new(decimals);
        } else if let Some(truths) = all::<_, BooleanArray>(values, |text| text.to_lowercase().parse::<bool>().ok()) {
            return Arc::new(truths);
        }
    }
    Arc::new(values.iter().map(|text| Some(*text).filter(|text| !text.is_empty())).collect::<StringArray>())
}
