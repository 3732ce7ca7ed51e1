//! Dates among a column's names, which Excel makes of genes such as MARCH1 and SEPT2.

use std::sync::LazyLock;

use arrow::array::AsArray;
use cytofusion_core::{Severity, Warning, first_few};
use itertools::Itertools;
use regex::Regex;

use crate::columns::words_of;
use crate::screen::Screen;
use crate::text::is_missing;

/// A column with one of these words in its name is meant to hold dates.
const DATE_WORDS: [&str; 6] = ["date", "day", "time", "batch", "comment", "notes"];

/// Whether a text is a day as a workbook holds it, or as Excel saves it in CSV: `2021-09-02`, `2-Sep`, `Sep-02`,
/// `02.09.2021`.
fn is_date(text: &str) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let month = "(jan|feb|mar|mrz|apr|may|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez)";
        let forms = [
            r"\d{4}-\d\d-\d\d([ T]00:00:00)?".into(),
            r"\d\d?[/.]\d\d?[/.]\d{4}".into(),
            format!(r"\d\d?(-|\. ?){month}(-\d{{2,4}})?|{month}-\d\d"),
        ];
        Regex::new(&format!("(?i-u)^({})$", forms.join("|"))).expect("a valid pattern")
    });
    // Most names are told apart without the pattern, which takes a millisecond to compile.
    let has_month_first = text.as_bytes().get(3) == Some(&b'-') && text.len() == 6;
    let has_day_first = text.starts_with(|letter: char| letter.is_ascii_digit()) && text.contains(['-', '/', '.']);
    (has_month_first || has_day_first) && DATE.is_match(text)
}

impl Screen {
    pub(crate) fn warn_of_dates_among_names(&mut self) {
        let mut warnings = Vec::new();
        for column in &self.well_columns {
            let Some(values) = column.values.as_string_opt::<i32>() else { continue };
            let dated = values.iter().positions(|value| value.is_some_and(is_date)).collect_vec();
            let is_name = |value: &str| value.starts_with(char::is_alphabetic) && !is_date(value) && !is_missing(value);
            if dated.is_empty()
                || !values.iter().flatten().any(is_name)
                || words_of(&column.name).iter().any(|word| DATE_WORDS.contains(&word.as_str()))
            {
                continue;
            }
            let file = self.platemap.as_ref().filter(|_| column.is_from_platemap);
            let place = file.map_or(String::new(), |path| format!(" of {}", path.display()));
            let dates = first_few(dated.iter().map(|&well| values.value(well)).unique());
            let warning = Warning::new(format!("the column {}{place} has dates among its names: {dates}", column.name))
                .detail(format!("in the wells {}", first_few(dated.iter().map(|&well| self.well_name(well)))))
                .detail(
                    "Excel may have made them from gene names such as MARCH1 and SEPT2; type the names again, as text",
                );
            warnings.push(warning.with_severity(Severity::High));
        }
        self.warnings.extend(warnings);
    }
}
