//! Naming plates after their files.

use std::path::Path;
use std::sync::LazyLock;

use cytofusion_core::{Error, PlateFrom, Result, first_few};
use itertools::Itertools;
use regex::Regex;

use crate::formats::stem;

/// A plate's name for each of `paths`. Without a `rule`, files that may be pieces of one plate are refused.
pub(crate) fn plate_names(paths: &[&Path], rule: Option<PlateFrom>) -> Result<Vec<String>> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(^|[\W_])(part|chunk|shard|piece|split|site|field)[\W_]*\d|^data[\W_]\d+$")
            .expect("a valid pattern")
    });
    let components: Vec<Vec<String>> = paths.iter().map(|path| components(path)).collect();
    let at_depth = |depth: usize| {
        components.iter().map(|components| components.get(depth).cloned().unwrap_or_default()).collect_vec()
    };
    match rule {
        Some(PlateFrom::File) => return Ok(at_depth(0)),
        Some(PlateFrom::Folder) => return Ok(at_depth(1)),
        Some(PlateFrom::Path) | None => {}
    }
    if let [only] = components.as_slice() {
        let says_nothing =
            |name: &str| PIECE.is_match(name) || ["cells", "data", "defaultdb"].contains(&name.to_lowercase().as_str());
        return Ok(vec![only.iter().find(|name| !says_nothing(name)).or(only.first()).cloned().unwrap_or_default()]);
    }

    let deepest = components.iter().map(Vec::len).max().unwrap_or(0);
    let differing = (0..deepest).map(at_depth).filter(|names| !names.iter().all_equal()).collect_vec();
    let joined =
        |file: usize| differing.iter().rev().map(|names| &names[file]).filter(|name| !name.is_empty()).join("/");
    let names = match differing.iter().find(|names| names.iter().all_unique()) {
        Some(names) => names.clone(),
        None => (0..paths.len()).map(joined).collect(),
    };
    if (rule.is_none() && names.iter().any(|name| PIECE.is_match(name))) || !names.iter().all_unique() {
        return Err(ambiguous(paths));
    }
    Ok(names)
}

pub(crate) fn ambiguous(paths: &[&Path]) -> Error {
    Error::usage("these files have no plate column, and may be plates or pieces of one")
        .detail(first_few(paths.iter().map(|path| path.display())))
        .detail("use --plate-from folder if each folder is a plate, --plate-from path if each file is one,")
        .detail("or --plate COLUMN if a column names it")
}

/// Whether `barcode` stands, as a word of its own, in the name of the file or of its folder.
pub fn mentions(path: &Path, barcode: &str) -> bool {
    components(path).iter().take(2).any(|name| {
        name.match_indices(barcode).any(|(at, _)| {
            !name[..at].ends_with(char::is_alphanumeric)
                && !name[at + barcode.len()..].starts_with(char::is_alphanumeric)
        })
    })
}

/// The file's name without its extensions, then the folders above it.
fn components(path: &Path) -> Vec<String> {
    let folders = path.ancestors().skip(1).filter_map(Path::file_name).map(|name| name.to_string_lossy().into_owned());
    [stem(path)].into_iter().chain(folders).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(paths: &str, rule: Option<PlateFrom>) -> Option<String> {
        plate_names(&paths.split(' ').map(Path::new).collect_vec(), rule).ok().map(|names| names.join(" "))
    }

    #[test]
    fn a_plate_is_named_by_what_tells_its_file_from_the_others() {
        for (paths, want) in [
            ("/s/P1.parquet", "P1"),
            ("/s/P1/cells.parquet", "P1"),
            ("/s/001.parquet /s/2.5.snappy.parquet", "001 2.5"),
            ("/s/P1/part-0.parquet /s/P2/part-0.parquet", "P1 P2"),
            ("/s/b1/P1/P1.parquet /s/b2/P2/P2.parquet /s/b2/P3/P3.parquet", "P1 P2 P3"),
            ("/s/b1/P1.parquet /s/b2/P1.parquet /s/b2/P2.parquet", "b1/P1 b2/P1 b2/P2"),
        ] {
            assert_eq!(names(paths, None).as_deref(), Some(want));
        }
    }

    #[test]
    fn pieces_are_refused_until_a_rule_settles_them() {
        let paths = "/s/P1/part-0.parquet /s/P1/part-1.parquet";
        assert_eq!(names(paths, None), None);
        assert_eq!(names(paths, Some(PlateFrom::Folder)).as_deref(), Some("P1 P1"));
        assert_eq!(names(paths, Some(PlateFrom::Path)).as_deref(), Some("part-0 part-1"));
    }
}
