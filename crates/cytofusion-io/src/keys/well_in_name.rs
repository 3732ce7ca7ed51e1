//! The well, the site and the plate in the name of an image or a file, such as `plate1_B02_s1_w1.tif`.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::LazyLock;

use cytofusion_core::Well;
use itertools::Itertools;
use regex::Regex;

/// What a name says.
#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct WellInName {
    pub well: Well,
    pub site: Option<u32>,
    /// The text on either side of the well, without the site.
    before: String,
    after: String,
}

/// A part of a name that could be its well. `P1`, `F02` and `C01` may as well be a plate, a field and a channel.
struct PossibleWell {
    well: Well,
    span: Range<usize>,
    /// Whether the well is written as in `WellB02` or `r02c03`, which nothing else is.
    is_certain: bool,
    /// How much the text looks like a well; only the order matters.
    likeness: i32,
}

/// The part of a label that names its image. ImageJ adds the region or the slice after a colon.
pub(crate) fn image_name(label: &str) -> &str {
    let is_suffix = |&(at, _): &(usize, &str)| at > 1 && !label[at + 1..].starts_with([' ', '/', '\\']);
    label.match_indices(':').find(is_suffix).map_or(label, |(at, _)| &label[..at]).trim()
}

/// The well in each of some distinct names, or why there is none.
///
/// Where names have several candidates, the well is the one whose row varies most from name to name, or else the one
/// that looks most like a well.
pub(crate) fn wells_in(names: &[&str]) -> Vec<Result<WellInName, String>> {
    let all = names.iter().map(|name| candidates(name)).collect_vec();
    let by_count = all.iter().into_group_map_by(|candidates| candidates.len());
    let best: HashMap<usize, Vec<usize>> =
        by_count.into_iter().map(|(count, alike)| (count, likeliest_places(&alike))).collect();
    let choose = |(name, candidates): (&&str, &Vec<PossibleWell>)| {
        let best = best[&candidates.len()].iter().map(|&place| &candidates[place]);
        match best.unique_by(|candidate| candidate.well).collect_vec().as_slice() {
            [] => Err(format!("{name:?} has no well in it, such as B02 or r02c03")),
            [only] => Ok(WellInName::around(name, only)),
            several => Err(format!("the well in {name:?} may be {}", several.iter().map(|one| one.well).join(" or "))),
        }
    };
    names.iter().zip(&all).map(choose).collect()
}

/// The places of the best candidates, in names that all have equally many.
fn likeliest_places(names: &[&Vec<PossibleWell>]) -> Vec<usize> {
    (0..names[0].len()).max_set_by_key(|&place| {
        let own = || names.iter().map(|candidates| &candidates[place]);
        let rows = own().map(|candidate| candidate.well.row()).unique().count();
        let likeness: i64 = own().map(|candidate| i64::from(candidate.likeness)).sum();
        (own().all(|candidate| candidate.is_certain), rows, likeness)
    })
}

fn candidates(name: &str) -> Vec<PossibleWell> {
    /// From the row P on, a letter more often stands for a plate, a site or a time.
    const ROW_P: u8 = 16;
    static WELL: LazyLock<Regex> = LazyLock::new(|| {
        let numbered = "(?i:r(?<row>[0-9]{1,2})[-_ ]?c(?<column>[0-9]{1,2}))";
        let lettered = "(?<letters>A[A-F]|[A-Za-z])(?<gap> - |[-_/])?(?<number>[0-9]{1,2})";
        // A field or a plane may follow without a gap, as in `B02f00`.
        let end = "(?:$|[^A-Za-z0-9]|[fFsSp][0-9])";
        Regex::new(&format!("^(?<all>(?<word>(?i:well)[-_ ]?)?(?:{numbered}|{lettered})){end}"))
            .expect("a valid pattern")
    });
    let is_word_start =
        |&(at, letter): &(usize, char)| letter.is_ascii_alphabetic() && !name[..at].ends_with(char::is_alphanumeric);
    let mut found: Vec<PossibleWell> = Vec::new();
    for (start, _) in name.char_indices().filter(is_word_start) {
        let is_new = found.last().is_none_or(|last| last.span.end <= start);
        let Some(parts) = WELL.captures(&name[start..]).filter(|_| is_new) else { continue };
        let part = |either: [&str; 2]| either.iter().find_map(|name| parts.name(name)).map_or("", |part| part.as_str());
        let (row, column) = (part(["row", "letters"]), part(["column", "number"]));
        let is_certain = parts.name("word").or(parts.name("row")).is_some();
        // Sites, wavelengths, times and planes.
        let is_other = !is_certain && ["s", "w", "t", "x", "y", "z"].contains(&row);
        let Some(well) = Well::from_row_and_column(row, column).ok().filter(|_| !is_other) else { continue };
        let may_be_field_or_channel = !found.is_empty() && ["F", "C", "f", "c"].contains(&row);
        let likeness = 2 * i32::from(column.len() == 2) + i32::from(row.starts_with(char::is_uppercase))
            - i32::from(parts.name("gap").is_some())
            - 4 * i32::from(well.row() >= ROW_P || may_be_field_or_channel);
        found.push(PossibleWell { well, span: start..start + parts["all"].len(), is_certain, likeness });
    }
    found
}

impl WellInName {
    fn around(name: &str, candidate: &PossibleWell) -> Self {
        static SITES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let named =
                "(?i-u)(?:^|[-_ .(0-9])(?<all>(?:site|field|fld|fov|tile|position|pos|s|f)[-_ ]?(?<site>[0-9]{1,5}))";
            let bare = "^(?<all>[-_](?<site>[0-9]{1,3}))(?:$|[-_ .])";
            [named, bare].map(|form| Regex::new(form).expect("a valid pattern"))
        });
        let take_site = |text: &mut String, form: &Regex| {
            let parts = form.captures(text)?;
            let site = parts["site"].parse().ok()?;
            let span = parts.name("all")?.range();
            text.replace_range(span, "");
            Some(site)
        };
        let mut before = name[..candidate.span.start].to_owned();
        let mut after = name[candidate.span.end..].to_owned();
        let [named, bare] = &*SITES;
        let site = take_site(&mut after, named)
            .or_else(|| take_site(&mut after, bare))
            .or_else(|| take_site(&mut before, named));
        let before = before.trim_matches(|letter: char| !letter.is_alphanumeric()).into();
        Self { well: candidate.well, site, before, after }
    }
}

/// Whether some site of a well has several `values`, each of which is in several places, as plates and times are.
/// A serial number or a time stamp is in only one.
fn divides<P: Eq + Hash>(places: &[P], values: &[&str]) -> bool {
    let pairs = places.iter().zip(values).unique().count();
    pairs > places.iter().unique().count() && 2 * values.iter().unique().count() <= pairs
}

/// Each name's plate, if the text before the wells plainly tells plates apart.
pub(crate) fn plates_in<'a>(names: &[&'a WellInName]) -> Option<Vec<&'a str>> {
    static PLATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?i)plate|(^|[^a-z0-9])p[0-9]+$|^[a-z]*[0-9]{5,}$").expect("a valid pattern"));
    let places = names.iter().map(|name| (name.well, name.site)).collect_vec();
    let starts = names.iter().map(|name| name.before.as_str()).collect_vec();
    (divides(&places, &starts) && starts.iter().dedup().all(|start| PLATE.is_match(start))).then_some(starts)
}

/// The text before the well, if all names share it.
pub(crate) fn shared_start<'a>(names: &[&'a WellInName]) -> Option<&'a str> {
    names.iter().map(|name| name.before.as_str()).all_equal_value().ok()
}

/// Each name's other words that divide the sites of one of the `plates`, such as a time or a channel, if there are any.
pub(crate) fn dividing_words(names: &[&WellInName], plates: Option<&[&str]>) -> Option<Vec<String>> {
    let plate = |place: usize| plates.map(|plates| plates[place]);
    let places = names.iter().enumerate().map(|(place, name)| (plate(place), name.well, name.site)).collect_vec();
    let sides: [fn(&WellInName) -> &str; 2] = [|name| &name.before, |name| &name.after];
    let mut dividing: Vec<Vec<&str>> = Vec::new();
    for side in sides {
        let words = names.iter().map(|name| side(name).split(|letter: char| !letter.is_alphanumeric()).collect_vec());
        let words = words.collect_vec();
        let at = |place: usize| words.iter().map(|words| words.get(place).copied().unwrap_or("")).collect_vec();
        let longest = words.iter().map(Vec::len).max().unwrap_or(0);
        dividing.extend((0..longest).map(at).filter(|values| divides(&places, values)));
    }
    let joined = |name: usize| dividing.iter().map(|values| values[name]).join("_");
    (!dividing.is_empty()).then(|| (0..names.len()).map(joined).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(names: &str) -> String {
        let spell = |found: Result<WellInName, String>| match found {
            Ok(WellInName { well, site: Some(site), .. }) => format!("{well}/{site}"),
            Ok(WellInName { well, .. }) => well.to_string(),
            Err(_) => "?".into(),
        };
        wells_in(&names.split(';').map(image_name).collect_vec()).into_iter().map(spell).join(" ")
    }

    #[test]
    fn each_instruments_names_give_their_wells_and_sites() {
        for (names, expected) in [
            ("plate1_B02_s1_w1.tif", "B02/1"),
            ("plate1_B02_s12_w1.tif:0001-0123", "B02/12"),
            ("P1_C02_w2.TIF", "C02"),
            ("r02c03f04p01-ch1sk1fk1fl1.tiff", "B03/4"),
            ("Assay_B03_T0001F002L01A01Z01C01.tif", "B03/2"),
            ("B - 3(fld 2 wv DAPI).tif", "B03/2"),
            ("MFGTMP_210101_B03f00d0.C01", "B03/0"),
            ("WellB03_PointB03_0000_Seq0007.nd2", "B03"),
            ("VID1_B3_2_00d00h00m.tif", "B03/2"),
            (r"D:\H2AX\b03.png", "B03"),
            ("screen.lif - B/3", "B03"),
            ("site2_AF48", "AF48/2"),
        ] {
            assert_eq!(found(names), expected, "{names}");
        }
    }

    #[test]
    fn the_other_names_settle_which_part_is_the_well() {
        assert_eq!(found("P01_F02; P01_B03"), "F02 B03");
        assert_eq!(found("P01_F02; B03_F02"), "P01/2 B03/2");
        assert_eq!(found("D07_C02; D07_B02; DMSO_B03"), "C02 B02 B03");
        assert_eq!(found("P01_F02"), "?");
        assert_eq!(found("image_s1_w1.tif; nuclei"), "? ?");
    }
}
