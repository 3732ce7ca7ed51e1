//! Telling whether a title names a plate.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::columns::words_of;

/// The words that say that a plate's name follows.
const PLATE_WORDS: [&str; 2] = ["plate", "barcode"];

/// A number of so many digits is a barcode, where a shorter one may be a dose, a day or a wavelength.
const BARCODE_DIGITS: usize = 5;

/// A line with more words is a remark, and not a title.
const MAX_TITLE_WORDS: usize = 16;

/// A title, taken apart.
pub(crate) struct PlateTitle {
    pub plate: String,
    /// What else the title says, as `dose` in `Plate 2: dose`.
    pub rest: String,
}

/// The plates that are known from elsewhere.
pub(crate) struct KnownPlates<'a> {
    /// The plates, by the words of their names.
    plates: HashMap<Vec<String>, Vec<&'a str>>,
    shapes: Vec<String>,
}

impl<'a> KnownPlates<'a> {
    pub fn new(plates: &[&'a str]) -> Self {
        let named = plates.iter().map(|&plate| (words(plate), plate)).filter(|(words, _)| !words.is_empty());
        let numbered =
            plates.iter().filter(|plate| plate.contains(char::is_numeric) && plate.contains(char::is_alphabetic));
        Self { plates: named.unique().into_group_map(), shapes: numbered.map(|plate| shape(plate)).unique().collect() }
    }

    /// The known plate that `title` names, in any letter case or spacing.
    pub fn known_in(&self, title: &str) -> Option<PlateTitle> {
        if self.plates.get(&words(title)).is_some_and(|plates| plates.contains(&title)) {
            return Some(PlateTitle { plate: title.into(), rest: String::new() });
        }
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^\W_]+").expect("a valid pattern"));
        let tokens = TOKEN.find_iter(title).take(MAX_TITLE_WORDS).collect_vec();
        let mut spans =
            (0..tokens.len()).flat_map(|first| (first..tokens.len()).map(move |last| (first, last))).collect_vec();
        spans.sort_by_key(|(first, last)| std::cmp::Reverse(last - first));
        spans.into_iter().find_map(|(first, last)| {
            let (start, end) = (tokens[first].start(), tokens[last].end());
            let own = words(&title[start..end]);
            let plate = self.plates.get(&own)?.iter().exactly_one().ok()?;
            // The 2 of `Day 2` is no plate.
            let is_short_number =
                own.len() == 1 && own[0].len() < BARCODE_DIGITS && own[0].chars().all(char::is_numeric);
            let is_announced =
                words_of(&title[..tokens[last].start()]).last().is_some_and(|word| PLATE_WORDS.contains(&&**word))
                    || words_of(tokens[last].as_str()).len() > 1;
            let is_whole = first == 0 && last + 1 == tokens.len();
            (!is_short_number || is_announced || is_whole)
                .then(|| PlateTitle { plate: (*plate).into(), rest: rest_of(title, start, end) })
        })
    }

    /// The plate that `title` names if it is written as the known plates are, or as plates commonly are.
    pub fn likely_in(&self, title: &str) -> Option<PlateTitle> {
        static USUAL: LazyLock<Regex> = LazyLock::new(|| {
            let barcode = format!(r"[a-z]*\d{{{BARCODE_DIGITS},}}[a-z]?");
            let pattern = format!(r"(?i)(?:^|[\W_])(plate[ _#-]?(?:\d+[a-z]?|[a-z])|p\d+|{barcode})(?:$|[\W_])");
            Regex::new(&pattern).expect("a valid pattern")
        });
        if self.shapes.contains(&shape(title)) {
            return Some(PlateTitle { plate: title.into(), rest: String::new() });
        }
        let found = USUAL.captures(title)?.get(1).filter(|found| !found.as_str().eq_ignore_ascii_case("plates"))?;
        Some(PlateTitle { plate: found.as_str().into(), rest: rest_of(title, found.start(), found.end()) })
    }
}

/// The words and numbers of a plate's name, without what a typist may add: `Plate 01` has those of `1`.
fn words(name: &str) -> Vec<String> {
    let words = words_of(&name.to_lowercase()).into_iter().skip_while(|word| PLATE_WORDS.contains(&&**word));
    words.map(|word| word.trim_start_matches('0').to_owned()).collect()
}

/// A name with one mark for each of its numbers, so that `BR-12` and `br-7` have the same.
fn shape(name: &str) -> String {
    let marked = name.to_lowercase().replace(char::is_numeric, "#");
    marked.chars().dedup_by(|a, b| a == b && *a == '#').collect()
}

/// The title without the plate's name from `start` to `end`, and without the words that announce it.
fn rest_of(title: &str, start: usize, end: usize) -> String {
    static FILLER: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?:\b(?:plate|barcode|id|name|no|of|for|on|in)\b|[\s_:;,#.(/–—-])*";
        Regex::new(&format!("(?i){words}$")).expect("a valid pattern")
    });
    let before = FILLER.replace(&title[..start], "");
    let after = title[end..].trim_start_matches(|letter: char| !letter.is_alphanumeric() && letter != '(');
    let after = after.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(after);
    format!("{before} {after}").trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_taken_apart_into_its_plate_and_the_rest() {
        for (plates, title, want) in [
            ("Plate 1,Plate 2", "plate_02", "Plate 2|"),
            ("1,2", "Plate 2: dose (uM)", "2|dose (uM)"),
            ("1,2", "Plate2", "2|"),
            ("1,2", "Day 2", ""),
            ("P1,P10", "Doses of P10", "P10|Doses"),
            ("P1,P2", "Plate: p1", "P1|"),
            ("P1,P2", "compound (P2)", "P2|compound"),
            ("P1,P2", "P12", ""),
            ("P1,P1_b", "P1-B dose", "P1_b|dose"),
            ("north,south", "South", "south|"),
        ] {
            let found = KnownPlates::new(&plates.split(',').collect_vec()).known_in(title);
            assert_eq!(found.map_or(String::new(), |found| format!("{}|{}", found.plate, found.rest)), want, "{title}");
        }
    }
}
