//! Rules, and their text.

use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result, counted, read_text};
use cytofusion_io::{Catalog, with_values};
use cytofusion_stats::boosting::{Stump, Votes};
use itertools::Itertools;
use regex::Regex;

/// The first line of a saved model, before the format's number. Raise that whenever an older program would misread the
/// file.
const HEADING: &str = "# cytofusion rules, format ";
const FORMAT: u64 = 1;
const CLASSES: &str = "# classes:";

/// A classifier of cells for one phenotype: boosted rules, each of which compares one feature with a threshold.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The phenotype's name. For a model that was read from a file, it is the file's name up to the first dot.
    pub name: String,
    /// The names of the classes, in the order of each rule's scores.
    pub classes: Vec<String>,
    /// The names of the features that the rules use.
    pub features: Vec<String>,
    /// The rules. Each gives its feature as a place in [`Self::features`].
    pub stumps: Vec<Stump>,
}

impl Model {
    /// A model that keeps only the features which its `stumps` use. The `stumps` come with their features numbered
    /// among all of `names`.
    pub(super) fn new(name: &str, classes: Vec<String>, names: &[&str], mut stumps: Vec<Stump>) -> Self {
        let used = stumps.iter().map(|stump| stump.feature).sorted().dedup().collect_vec();
        stumps.iter_mut().for_each(|stump| stump.feature = used.partition_point(|&feature| feature < stump.feature));
        Self {
            name: name.into(),
            classes,
            features: used.iter().map(|&feature| names[feature].into()).collect(),
            stumps,
        }
    }

    /// Reads a file of rules, as [`Self::parse`] describes them.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_prefix().unwrap_or_default().to_string_lossy();
        Self::parse(&name, &read_text(path)?).map_err(|cause| Error::cannot_read(path, cause))
    }

    /// Reads several files of rules. A repeated model counts once; different models with the same name are refused.
    pub fn read_all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>> {
        let models: Vec<Self> = paths.iter().map(|path| Self::read(path.as_ref())).try_collect()?;
        let models = models
            .iter()
            .enumerate()
            .filter(|(index, model)| !models[..*index].contains(model))
            .map(|(_, model)| model.clone())
            .collect_vec();
        match models.iter().map(|model| &model.name).duplicates().next() {
            Some(name) => Err(Error::usage(format!("two rule files are both named {name}"))
                .detail("a file's name is its phenotype's; rename one")),
            None => Ok(models),
        }
    }

    /// Parses the rules of the phenotype `name`: those of [`Self::text`], or CellProfiler Analyst's, whose classes are
    /// then named 1, 2, … The error says what is wrong, and on a second line what to do.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let mut classes: Option<Vec<String>> = None;
        let mut names: Vec<&str> = Vec::new();
        let mut stumps: Vec<Stump> = Vec::new();
        for (line, number) in text.lines().flat_map(|line| line.trim_end().split('\r')).map(str::trim).zip(1..) {
            if let Some(format) = line.strip_prefix(HEADING).filter(|format| format.parse() != Ok(FORMAT)) {
                return Err(format!("it has format {format}, and this program reads {FORMAT}\nupgrade cytofusion"));
            } else if let Some(list) = line.strip_prefix(CLASSES) {
                let remedy =
                    |error| format!("line {number}: {error}\nwrite the classes as [\"positive\", \"negative\"]");
                classes = Some(serde_json::from_str(list).map_err(remedy)?);
            } else if !line.is_empty() && !line.starts_with('#') {
                let (feature, stump) = parse_rule(line).ok_or(format!(
                    "line {number} is not a rule\nwrite one a line, as in: IF (Nuclei_AreaShape_Area > 312.5, [0.75, -0.75], [-0.5, 0.5])"
                ))?;
                let expected = classes
                    .as_ref()
                    .map(Vec::len)
                    .or(stumps.first().map(|first| first.above.len()))
                    .unwrap_or(stump.above.len())
                    .max(2);
                if stump.above.len() != expected || stump.below.len() != expected {
                    return Err(format!(
                        "line {number} does not have {} in each list\ngive one for each class",
                        counted(expected, "score")
                    ));
                }
                names.extend(Some(feature).filter(|feature| !names.contains(feature)));
                stumps.push(Stump {
                    feature: names.iter().position(|name| *name == feature).unwrap_or_default(),
                    ..stump
                });
            }
        }
        let count = stumps.first().ok_or("it has no rules\nmake some with cytofusion train")?.above.len();
        let classes = classes.unwrap_or_else(|| (1..=count).map(|class| class.to_string()).collect());
        if classes.len() != count || !classes.iter().all_unique() {
            return Err(format!(
                "its rules need {} that differ\nmend the line that starts {CLASSES}",
                counted(count, "class name")
            ));
        }
        Ok(Self::new(name, classes, &names, stumps))
    }

    /// Each rule as a line in CellProfiler Analyst's form, whose parser wants this spacing and a point in every number.
    pub fn rules(&self) -> Vec<String> {
        let number = |value: &f64| if value.fract() == 0.0 { format!("{:.1}", value + 0.0) } else { value.to_string() };
        let list = |scores: &[f64]| scores.iter().map(number).join(", ");
        let rule = |stump: &Stump| {
            format!(
                "IF ({} > {}, [{}], [{}])",
                self.features[stump.feature],
                number(&stump.threshold),
                list(&stump.above),
                list(&stump.below)
            )
        };
        self.stumps.iter().map(rule).collect()
    }

    /// The whole model as [`Self::save`] writes it: the format, the classes, and then the rules.
    pub fn text(&self) -> String {
        format!("{HEADING}{FORMAT}\n{CLASSES} {}\n{}\n", serde_json::json!(self.classes), self.rules().join("\n"))
    }

    /// Writes the model to `path` in one step. It replaces only a file that is empty or holds rules.
    pub fn save(&self, path: &Path) -> Result<()> {
        Self::write(path, &self.text())
    }

    /// Like [`Self::save`], with the rules alone, since CellProfiler Analyst refuses a file that has any other line.
    pub fn save_for_analyst(&self, path: &Path) -> Result<()> {
        Self::write(path, &(self.rules().join("\n") + "\n"))
    }

    fn write(path: &Path, text: &str) -> Result<()> {
        Self::check_place(path)?;
        replace_file(path, |file| file.write_all(text.as_bytes()).map_err(|error| Error::cannot_write(path, error)))
    }

    /// Fails if [`Self::save`] would refuse to replace the file at `path`. Call it before a long training.
    pub fn check_place(path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|file| file.len() > 0) && Self::read(path).is_err() {
            return Err(Error::usage(format!("{} is there already, and does not hold rules", path.display()))
                .detail("give --out another name"));
        }
        Ok(())
    }

    /// The place of each of [`Self::features`] among a screen's columns. Fails if the screen lacks one.
    pub fn columns(&self, catalog: &Catalog) -> Result<Vec<usize>> {
        let find = |name: &String| {
            catalog.find(name).ok_or_else(|| {
                Error::unknown_column(&format!("a rule of {}", self.name), name, "the cells", catalog.names())
            })
        };
        self.features.iter().map(find).collect()
    }

    /// Applies the rules to some cells, and returns each cell's score for each class. `columns` must have an array of
    /// numbers for each of [`Self::features`], in that order.
    pub fn votes(&self, columns: &[ArrayRef]) -> Result<Votes> {
        let mut votes = Votes::new(self.classes.len(), columns.first().map_or(0, |column| column.len()));
        for stump in &self.stumps {
            with_values(&columns[stump.feature], |values| votes.add(stump, values)).map_err(|error| {
                Error::usage(format!("a rule of {} needs numbers in {}", self.name, self.features[stump.feature]))
                    .detail(error)
            })?;
        }
        Ok(votes)
    }
}

fn parse_rule(line: &str) -> Option<(&str, Stump)> {
    static RULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^IF\s*\(\s*(.+?)\s*>\s*([^\s,>]+)\s*,\s*\[([^\[\]]*)\]\s*,\s*\[([^\[\]]*)\]\s*\)")
            .expect("a valid pattern")
    });
    // A remark may follow, but a second rule would be lost.
    let (_, [feature, threshold, above, below]) =
        RULE.captures(line).filter(|_| line.matches("])").count() < 2)?.extract();
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let list = |text: &str| text.split(',').map(number).collect::<Option<_>>();
    Some((feature, Stump { feature: 0, threshold: number(threshold)?, above: list(above)?, below: list(below)? }))
}
