//! The patterns of `SIMILAR TO`, which DataFusion takes for regular expressions.

/// Translates a `pattern` of `SIMILAR TO` into a regular expression that matches the same whole texts. The error says
/// what is wrong with the pattern.
pub(super) fn similar_to(pattern: &str, escape: Option<char>) -> Result<String, &'static str> {
    let mut regex = String::from("(?s)^(?:");
    let mut letters = pattern.chars().peekable();
    // A class such as `[[:digit:]_]` has brackets within its brackets.
    let mut open_brackets = 0;
    while let Some(letter) = letters.next() {
        match letter {
            _ if Some(letter) == escape => match letters.next().ok_or("it ends with its escape character")? {
                class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W') => regex.extend(['\\', class]),
                other if other.is_alphanumeric() || other == '"' => return Err("it has an escape that is not known"),
                sign => regex.push_str(&literally(sign)),
            },
            '[' if open_brackets == 0 || letters.peek() == Some(&':') => {
                open_brackets += 1;
                regex.push('[');
                regex.extend(letters.next_if_eq(&'^'));
                regex.extend(letters.next_if_eq(&']').map(literally));
            }
            ']' if open_brackets > 0 => {
                open_brackets -= 1;
                regex.push(']');
            }
            '[' | '&' | '~' | '\\' => regex.push_str(&literally(letter)),
            _ if open_brackets > 0 => regex.push(letter),
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.push_str(&literally(letter)),
            _ => regex.push(letter),
        }
    }
    Ok(regex + ")$")
}

fn literally(letter: char) -> String {
    format!("\\x{{{:x}}}", u32::from(letter))
}
