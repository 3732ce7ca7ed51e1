//! The report is made to be mailed, so it tells no more of a path than its last name.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Shortens the paths in messages and settings.
pub struct Paths {
    /// The folders that the results are known to name, the longest first. A folder with spaces in its name can be
    /// recognised only from this list.
    folders: Vec<String>,
}

impl Paths {
    /// `inputs` are the paths of the cells' files.
    pub fn new<'a>(inputs: impl Iterator<Item = &'a str>, settings: &'a Value) -> Self {
        let values = settings.as_object().into_iter().flat_map(|settings| settings.values());
        let values = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let paths = inputs.chain(values.filter_map(Value::as_str)).filter(|path| ABSOLUTE.is_match_at(path, 0));
        let ends = |path: &'a str| path.match_indices(['/', '\\']).skip(1).map(|(at, _)| path[..=at].to_owned());
        let mut folders: Vec<String> = paths.flat_map(ends).collect();
        folders.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        folders.dedup();
        Self { folders }
    }

    /// Shortens the paths in all the texts of `value`.
    pub fn shorten(&self, value: &mut Value) {
        match value {
            Value::String(text) if text.contains(['/', '\\']) => {
                let known = self.folders.iter().filter(|folder| text.contains(*folder));
                let marked = known.fold(text.clone(), |text, folder| text.replace(folder, "…/"));
                *text = ABSOLUTE.replace_all(&marked, "${1}…/").into();
            }
            Value::Array(values) => values.iter_mut().for_each(|value| self.shorten(value)),
            Value::Object(values) => values.values_mut().for_each(|value| self.shorten(value)),
            _ => {}
        }
    }
}

/// The folders of an absolute path or a URL, after whatever comes before it.
static ABSOLUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|[\s'"(])(?:s3://|[A-Za-z]:\\|\\\\|/)(?:[^\s/\\]+[/\\])+"#).expect("a valid pattern")
});

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_last_names_of_paths_are_left() {
        let settings = json!({"platemap": "/home/a b/maps/map.csv", "where": "x / 2 > y/3"});
        let paths = Paths::new(["/data/my screen/P1.csv"].into_iter(), &settings);
        let mut texts = json!([settings, "cannot read /data/my screen/P2.csv, s3://b/c/d or C:\\x\\y.csv; taxol/10"]);
        paths.shorten(&mut texts);
        assert_eq!(
            texts,
            json!([{"platemap": "…/map.csv", "where": "x / 2 > y/3"}, "cannot read …/P2.csv, …/d or …/y.csv; taxol/10"])
        );
    }
}
