//! The column names of other programs, as `known_names.toml` lists them.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

pub(crate) static KNOWN: LazyLock<KnownNames> =
    LazyLock::new(|| toml::from_str(include_str!("known_names.toml")).expect("a valid list of names"));

static RULES: LazyLock<Vec<CompiledRule>> = LazyLock::new(|| KNOWN.rules.iter().map(CompiledRule::of).collect());

/// Compiles the patterns, which takes a tenth of a small query. A program can have a spare thread do so as it starts.
pub fn compile_known_names() {
    LazyLock::force(&RULES);
    counts_cells("");
}

#[derive(Deserialize)]
pub(crate) struct KnownNames {
    pub keys: KeyNames,
    pub dispensers: KeyNames,
    pub patterns: NamePatterns,
    pub coordinates: CoordinateWords,
    rules: Vec<Rule>,
}

/// The usual names of the key columns, as `plain_name` spells them, the likeliest first.
#[derive(Deserialize)]
pub(crate) struct KeyNames {
    pub plate: Vec<String>,
    pub well: Vec<String>,
    pub row: Vec<String>,
    pub column: Vec<String>,
    #[serde(default)]
    pub time_point: Vec<String>,
    /// The well's column where there is no other, and no row and column.
    #[serde(default)]
    pub last_resort: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct NamePatterns {
    cell_count: String,
    may_count: String,
}

/// The words, in lower case, by which a column's name is judged to be that of a coordinate.
#[derive(Deserialize)]
pub(crate) struct CoordinateWords {
    pub places: Vec<String>,
    pub points: Vec<String>,
    pub measures: Vec<String>,
    pub pairs: Vec<[String; 2]>,
}

#[derive(Deserialize)]
struct Rule {
    kind: Kind,
    #[serde(default)]
    plain: Vec<String>,
    #[serde(default)]
    spelled: Vec<String>,
}

struct CompiledRule {
    kind: Kind,
    plain: Option<Regex>,
    spelled: Option<Regex>,
}

impl CompiledRule {
    fn of(rule: &Rule) -> Self {
        let any = |patterns: &[String]| (!patterns.is_empty()).then(|| patterns.iter().join("|"));
        Self {
            kind: rule.kind,
            plain: any(&rule.plain).as_deref().map(whole),
            spelled: any(&rule.spelled).as_deref().map(part),
        }
    }
}

/// What a column holds, as far as its name tells.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    ObjectNumber,
    Site,
    Plane,
    ImageNumber,
    Identifier,
    Position,
    /// A plate, a replicate, a treatment or the like.
    Design,
    TimeStep,
    Metadata,
    Image,
    Measurement,
}

impl Kind {
    pub fn of(name: &str) -> Self {
        let bare = name
            .contains([':', '(', '['])
            .then(|| plain_name(&without_qualifiers(name)))
            .filter(|bare| !bare.is_empty());
        let plain_names = [Some(plain_name(name)), bare];
        let fits = |rule: &&CompiledRule| {
            let fits_plain = |pattern: &Regex| plain_names.iter().flatten().any(|plain| pattern.is_match(plain));
            rule.plain.as_ref().is_some_and(fits_plain)
                || rule.spelled.as_ref().is_some_and(|pattern| pattern.is_match(name))
        };
        RULES.iter().find(fits).map_or(Self::Measurement, |rule| rule.kind)
    }

    /// Whether such a column helps to tell one cell of a well from the others.
    pub fn identifies_cell(self) -> bool {
        matches!(self, Self::ObjectNumber | Self::Site | Self::Plane | Self::ImageNumber)
    }
}

/// Whether a table of wells would count each well's cells in a column of this name.
pub(crate) fn counts_cells(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| whole(&KNOWN.patterns.cell_count));
    PATTERN.is_match(&plain_name(name))
}

/// Whether a name hints that its column numbers something.
pub(crate) fn may_count(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| whole(&KNOWN.patterns.may_count));
    PATTERN.is_match(&plain_name(&without_qualifiers(name)))
}

/// A name in lower case, with only its letters and digits, and without `Image_Metadata_` or `Metadata_`.
pub fn plain_name(name: &str) -> String {
    let plain: String = name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
    ["imagemetadata", "metadata"].iter().find_map(|prefix| plain.strip_prefix(prefix)).unwrap_or(&plain).into()
}

/// `ObjectID` of `Cell: ObjectID (Assay 1)`.
fn without_qualifiers(name: &str) -> String {
    static QUALIFIERS: LazyLock<Regex> = LazyLock::new(|| part(r"^[^:(\[]*: |\([^)]*\)|\[[^\]]*\]"));
    QUALIFIERS.replace_all(name, "").into()
}

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{})$", pattern.replace(r"\d", "[0-9]"))).expect("a valid pattern")
}

fn part(pattern: &str) -> Regex {
    // Unicode's classes take milliseconds to compile, at the start of every command.
    let pattern = pattern.replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)");
    RegexBuilder::new(&pattern).case_insensitive(true).build().expect("a valid pattern")
}
