//! PostgreSQL's patterns for times, as the `%` codes that DataFusion takes.

/// Each of PostgreSQL's patterns with its `%` code. The first match is used, so `DDD` must come before `DD`.
const PATTERNS: [(&str, &str); 32] = [
    (".US", "%.6f"),
    (".MS", "%.3f"),
    ("FMMonth", "%B"),
    ("FMDay", "%A"),
    ("FMDD", "%-d"),
    ("FMMM", "%-m"),
    ("FMHH24", "%-H"),
    ("FMHH12", "%-I"),
    ("YYYY", "%Y"),
    ("yyyy", "%Y"),
    ("IYYY", "%G"),
    ("YY", "%y"),
    ("yy", "%y"),
    ("Mon", "%b"),
    ("MM", "%m"),
    ("mm", "%m"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("dd", "%d"),
    ("Dy", "%a"),
    ("IW", "%V"),
    ("HH24", "%H"),
    ("hh24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("mi", "%M"),
    ("SS", "%S"),
    ("ss", "%S"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("TZH:TZM", "%:z"),
];

/// Translates a PostgreSQL `pattern` into `%` codes. The error is the rest of the pattern, from the first part that is
/// not known.
pub(super) fn time_format(pattern: &str) -> Result<String, String> {
    let mut format = String::new();
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let (text, length) = match PATTERNS.iter().find(|(known, _)| rest.starts_with(known)) {
            _ if rest.starts_with("SSSS") => return Err(rest.into()),
            Some((known, code)) => (*code, known.len()),
            None if first == '"' => rest[1..].split_once('"').map(|(text, _)| (text, text.len() + 2)).ok_or(rest)?,
            None if first.is_ascii_alphanumeric() && !['T', 'Z'].contains(&first) || rest.starts_with("TZ") => {
                return Err(rest.into());
            }
            None => (&rest[..first.len_utf8()], first.len_utf8()),
        };
        format.push_str(text);
        rest = &rest[length..];
    }
    Ok(format)
}
