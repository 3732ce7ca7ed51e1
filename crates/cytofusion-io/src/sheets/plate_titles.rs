//! Telling whether a title names a plate.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::columns::words_of;

/// The words that say that a plate's name follows.
const PLATE_WORDS: [&str; 3] = ["plate", "plates", "barcode"];

/// A number of so many digits is a barcode, where a shorter one may be a dose, a day or a wavelength.
const BARCODE_DIGITS: usize = 5;

/// A line with more words is a remark, and not a title.
const MAX_TITLE_WORDS: usize = 16;

/// No one draws a grid for more plates than this.
const MAX_RANGE: usize = 1000;

/// A title, taken apart.
pub(crate) struct PlateTitle {
    /// The plates that the title names, of which there is at least one.
    pub plates: Vec<String>,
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

    /// The known plates that `title` names, in any letter case or spacing.
    pub fn known_in(&self, title: &str) -> Option<PlateTitle> {
        if self.plates.get(&words(title)).is_some_and(|plates| plates.contains(&title)) {
            return Some(PlateTitle { plates: vec![title.into()], rest: String::new() });
        }
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^\W_]+").expect("a valid pattern"));
        let tokens = TOKEN.find_iter(title).take(MAX_TITLE_WORDS).collect_vec();
        let spans = (0..tokens.len()).flat_map(|first| (first..tokens.len()).map(move |last| (first, last)));
        spans.sorted_by_key(|(first, last)| Reverse(last - first)).find_map(|(first, last)| {
            let (start, end) = (tokens[first].start(), tokens[last].end());
            let own = words(&title[start..end]);
            let plate = self.find(&own)?;
            // The 2 of `Day 2` is no plate.
            let is_short_number =
                matches!(&own[..], [only] if only.len() < BARCODE_DIGITS && only.chars().all(char::is_numeric));
            let is_announced =
                words_of(&title[..end]).iter().nth_back(1).is_some_and(|word| PLATE_WORDS.contains(&&**word));
            if is_short_number && !is_announced && tokens.len() > 1 {
                return None;
            }
            let (more, length) = self.listed_after(&own, &title[end..]).unwrap_or_default();
            let plates = [plate].into_iter().chain(more).unique().map(String::from).collect();
            Some(PlateTitle { plates, rest: rest_of(title, start, end + length) })
        })
    }

    fn find(&self, words: &[String]) -> Option<&'a str> {
        self.plates.get(words)?.iter().copied().exactly_one().ok()
    }

    /// The plates that `text` adds to the one named `first`, as `& P2` or `-4` do, and the bytes that they take.
    fn listed_after(&self, first: &[String], text: &str) -> Option<(Vec<&'a str>, usize)> {
        static NEXT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)^\s*(?:(-|–|to\s)|[,&+/]|and\s)\s*((?:plate\s*)?[^\W_]+)").expect("a valid pattern")
        });
        let number = |words: &[String]| words.last()?.parse::<u64>().ok();
        let numbered = |number: u64| [&first[..first.len() - 1], &[number.to_string()]].concat();
        let mut plates = Vec::new();
        let mut length = 0;
        let mut last = number(first);
        while let Some(next) = NEXT.captures(&text[length..]) {
            let mut own = words(&next[2]);
            if let (Some(number), 1) = (number(&own), own.len()) {
                own = numbered(number);
            }
            match last.zip(number(&own)).filter(|&(_, end)| next.get(1).is_some() && own == numbered(end)) {
                Some((start, end)) => {
                    plates.extend((start..=end).take(MAX_RANGE).filter_map(|number| self.find(&numbered(number))))
                }
                None if own.len() == first.len() && number(&own).is_some() => plates.extend(self.find(&own)),
                None if self.find(&own).is_some() => plates.extend(self.find(&own)),
                None => break,
            }
            length += next[0].len();
            last = number(&own);
        }
        // In `Plate 1, 2 µM`, the number is not a plate.
        Some((plates, length)).filter(|_| !text[length..].trim_start().starts_with(char::is_alphanumeric))
    }

    /// The plate that `title` names if it is written as the known plates are, or as plates commonly are.
    pub fn likely_in(&self, title: &str) -> Option<PlateTitle> {
        static USUAL: LazyLock<Regex> = LazyLock::new(|| {
            let barcode = format!(r"[a-z]*\d{{{BARCODE_DIGITS},}}[a-z]?");
            let pattern =
                format!(r"(?i)(?:^|[\W_])(plate[ _#-]?\d+[a-z]?|plate[ _][a-z]|(?-i:P)\d+|{barcode})(?:$|[\W_])");
            Regex::new(&pattern).expect("a valid pattern")
        });
        if self.shapes.contains(&shape(title)) {
            return Some(PlateTitle { plates: vec![title.into()], rest: String::new() });
        }
        let found = USUAL.captures(title)?.get(1)?;
        let plate = found.as_str();
        let rest = rest_of(title, found.start(), found.end());
        // Among other words, a long number may be a date.
        let is_sure = rest.is_empty() || plate.contains(char::is_alphabetic);
        is_sure.then(|| PlateTitle { plates: vec![plate.into()], rest })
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
        let words = r"(?:\b(?:plates?|barcode|id|name|no|of|for|on|in)\b|[\s_:;,#.(/–—-])*";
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
            ("1,2,3,4", "Plates 1-3: dose", "1+2+3|dose"),
            ("1,2,3,4", "Plate 1, 2 and 4", "1+2+4|"),
            ("1,2", "Plate 1, 2 µM", "1|2 µM"),
            ("P1,P10", "Doses of P10", "P10|Doses"),
            ("P1,P2", "Plate: p1", "P1|"),
            ("P1,P2", "compound (P2)", "P2|compound"),
            ("P1,P2", "P12", ""),
            ("P1,P1_b", "P1-B dose", "P1_b|dose"),
            ("north,south", "South", "south|"),
        ] {
            let found = KnownPlates::new(&plates.split(',').collect_vec()).known_in(title);
            assert_eq!(
                found.map_or(String::new(), |found| format!("{}|{}", found.plates.join("+"), found.rest)),
                want,
                "{title}"
            );
        }
    }
}
