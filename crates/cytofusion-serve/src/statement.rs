//! Telling queries from the statements with which drivers manage a connection.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};
use itertools::Itertools;
use pgwire::error::PgWireResult;

use crate::refusal::refusal;

/// The version of PostgreSQL whose catalogue is imitated.
pub(crate) const SERVER_VERSION: &str = "16.6";

pub(crate) const TIME_ZONE: &str = "timezone";

/// The most names, keywords and operators in a script, not counting literals. A longer chain could overflow the stack.
const MAX_TERMS: usize = 10_000;

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Query(Query),
    /// Leaves a transaction open, and is answered with this tag.
    Begin(&'static str),
    /// Leaves no transaction open, and is answered with this tag.
    End(&'static str),
    /// A setting's name and value. Without a value it restores the default, and without a name it restores all.
    Set(Option<String>, Option<String>),
    Show(String),
    /// Has no effect on a read-only server, and is answered with this tag.
    NoOp(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub text: String,
    /// Whether the query names anything that only PostgreSQL has.
    pub mentions_catalogue: bool,
}

pub(crate) fn default_setting(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().as_str() {
        "server_version" => SERVER_VERSION,
        "server_version_num" => "160006",
        "client_encoding" | "server_encoding" => "UTF8",
        "datestyle" => "ISO, MDY",
        "intervalstyle" => "postgres",
        "timezone" => "UTC",
        "search_path" => "public",
        "transaction_isolation" | "default_transaction_isolation" => "read committed",
        "standard_conforming_strings" | "integer_datetimes" => "on",
        "transaction_read_only" | "default_transaction_read_only" => "on",
        "max_identifier_length" => "255",
        "extra_float_digits" => "1",
        "statement_timeout" => "0",
        "application_name" => "",
        _ => return None,
    })
}

pub(crate) fn split(script: &str) -> PgWireResult<Vec<Statement>> {
    let tokens = Tokenizer::new(&GenericDialect, script).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| refusal("42601", format!("this is not valid SQL: {error}")))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let is_term = |token: &Token| {
        !matches!(token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_))
    };
    if tokens.iter().filter(|token| is_term(&token.token)).count() > MAX_TERMS {
        return Err(refusal("54001", format!("the query has over {MAX_TERMS} names and operators, the limit")));
    }
    let lines = [0].into_iter().chain(script.match_indices('\n').map(|(at, _)| at + 1)).collect_vec();
    let offset = |place: Location| {
        let line = lines[place.line as usize - 1];
        script[line..].char_indices().nth(place.column as usize - 1).map_or(script.len(), |(at, _)| line + at)
    };
    let statements = tokens.split(|token| token.token == Token::SemiColon);
    let statements = statements
        .filter_map(|tokens| Some((tokens, offset(tokens.first()?.span.start)..offset(tokens.last()?.span.end))));
    statements
        .map(|(tokens, text)| classify(&tokens.iter().map(|token| &token.token).collect_vec(), &script[text]))
        .collect()
}

fn classify(tokens: &[&Token], text: &str) -> PgWireResult<Statement> {
    let plain = |token: &&Token| match token {
        Token::Word(word) => word.value.clone(),
        Token::SingleQuotedString(text) => text.clone(),
        other => other.to_string(),
    };
    let lower = tokens.iter().map(|token| plain(token).to_lowercase()).collect_vec();
    let words = lower.iter().map(String::as_str).collect_vec();
    let value = |rest: &[&str]| {
        let value = tokens[tokens.len() - rest.len()..].iter().map(plain).join("");
        Some(value).filter(|_| rest != ["default"])
    };
    Ok(match words[..] {
        ["begin", ..] | ["start", "transaction", ..] => Statement::Begin("BEGIN"),
        ["commit" | "end", ..] => Statement::End("COMMIT"),
        ["rollback", ..] if words.contains(&"to") => Statement::Begin("ROLLBACK"),
        ["rollback" | "abort", ..] => Statement::End("ROLLBACK"),
        [verb @ ("savepoint" | "release" | "deallocate" | "unlisten" | "close"), ..] => {
            Statement::NoOp(verb.to_uppercase())
        }
        ["declare" | "fetch", ..] => return Err(refusal("0A000", "there are no named cursors; run the query itself")),
        ["discard", ..] | ["reset", "all"] => Statement::Set(None, None),
        ["reset", "time", "zone"] => Statement::Set(Some(TIME_ZONE.into()), None),
        ["reset", "cytofusion", ".", name] => Statement::Set(Some(format!("cytofusion.{name}")), None),
        ["reset", name] => Statement::Set(Some(name.into()), None),
        ["set", ..] => match words[1 + usize::from(matches!(words.get(1), Some(&("session" | "local"))))..] {
            ["transaction" | "characteristics" | "names", ..] | ["authorization", "default"] => {
                Statement::NoOp("SET".into())
            }
            ["time", "zone", ref rest @ ..] => {
                Statement::Set(Some(TIME_ZONE.into()), value(rest).filter(|_| rest != ["local"]))
            }
            [name, "=" | "to", ref rest @ ..] => Statement::Set(Some(name.into()), value(rest)),
            ["cytofusion", ".", name, "=" | "to", ref rest @ ..] => {
                let flag = match rest {
                    ["on"] => Some("true".into()),
                    ["off"] => Some("false".into()),
                    _ => value(rest),
                };
                Statement::Set(Some(format!("cytofusion.{name}")), flag)
            }
            _ => return Err(refusal("42501", "that cannot be set here; the server is read-only")),
        },
        ["show", "transaction", "isolation", "level"] => Statement::Show("transaction_isolation".into()),
        ["show", "time", "zone"] => Statement::Show(TIME_ZONE.into()),
        ["show", name] if !["tables", "functions", "all"].contains(&name) => Statement::Show(name.into()),
        ["select" | "with" | "values" | "table" | "from" | "(" | "explain" | "show" | "describe", ..] => {
            let is_postgres =
                |word: &str| ["pg_", "current_s", "current_u", "regclass"].iter().any(|start| word.starts_with(start));
            let mut names = tokens.iter().zip(&words).filter(|(token, _)| matches!(token, Token::Word(_)));
            Statement::Query(Query {
                text: text.into(),
                mentions_catalogue: words.ends_with(&["version", "(", ")"]) || names.any(|(_, word)| is_postgres(word)),
            })
        }
        ["copy", ..] => {
            return Err(refusal(
                "25006",
                "COPY is refused: the server is read-only; save rows with psql --csv -c QUERY",
            ));
        }
        _ => return Err(refusal("25006", format!("{} is refused: the server is read-only", words[0].to_uppercase()))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_split_at_semicolons_that_are_no_text_or_comment() {
        let statements = split("SELECT 'µ;' -- one; two\n FROM t;;\n/* ; */ VALUES (1)").unwrap();
        let texts = statements.iter().map(|statement| match statement {
            Statement::Query(query) => query.text.as_str(),
            other => panic!("{other:?} is no query"),
        });
        assert_eq!(texts.collect_vec(), ["SELECT 'µ;' -- one; two\n FROM t", "VALUES (1)"]);
    }

    #[test]
    fn whatever_would_write_is_refused_with_the_queries_beside_it() {
        for sql in ["DROP TABLE hits", "insert into t values (1)", "COPY hits TO 'x'", "CREATE VIEW v AS SELECT 1"] {
            let error = split(&format!("SELECT 1; {sql}")).unwrap_err().to_string();
            assert!(error.contains("read-only"), "{error}");
        }
    }

    #[test]
    fn settings_are_read_however_drivers_write_them() {
        for (sql, name, value) in [
            ("SET TIME ZONE 'Europe/Paris'", TIME_ZONE, Some("Europe/Paris")),
            ("set session TimeZone to default", TIME_ZONE, None),
            ("SET statement_timeout = 500", "statement_timeout", Some("500")),
            ("SET cytofusion.well_scan = off", "cytofusion.well_scan", Some("false")),
        ] {
            let [Statement::Set(Some(own), own_value)] = &split(sql).unwrap()[..] else { panic!("{sql}") };
            assert_eq!((own.as_str(), own_value.as_deref()), (name, value), "{sql}");
        }
    }

    #[test]
    fn only_names_and_operators_count_towards_the_limit() {
        assert!(split(&format!("SELECT 1 IN ({})", vec!["1"; 2 * MAX_TERMS].join(","))).is_ok());
        assert!(split(&format!("SELECT {}", vec!["a"; MAX_TERMS].join("+"))).is_err());
    }
}
