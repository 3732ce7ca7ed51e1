//! The known classes, and the columns that tell them apart.

use arrow::array::Array;
use cytofusion_core::{Error, Result, first_few};
use cytofusion_io::as_text;
use cytofusion_stats::L1Logistic;
use cytofusion_store::tables::Wells;
use itertools::Itertools;
use rayon::prelude::*;

/// Parts the labels of a treatment that has several, such as its targets.
const SEPARATOR: &str = "|";

/// The labels in one value of `--label`, sorted.
pub(super) fn labels_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(SEPARATOR).map(str::trim).filter(|label| !label.is_empty()).sorted().dedup()
}

/// A class is a label, or a set of them.
pub(crate) struct KnownClasses {
    /// The names of the classes, sorted.
    pub classes: Vec<String>,
    /// The class of each row of the table `wells`. Negative controls have no class.
    pub of_wells: Vec<Option<usize>>,
}

impl KnownClasses {
    /// For each class, the ascending classes that share a label with it.
    pub fn alike(&self) -> Vec<Vec<usize>> {
        let labelled =
            self.classes.iter().enumerate().flat_map(|(class, name)| labels_in(name).map(move |label| (label, class)));
        let with_label = labelled.into_group_map();
        let sharing =
            |name: &String| labels_in(name).flat_map(|label| &with_label[label]).copied().sorted().dedup().collect();
        self.classes.iter().map(sharing).collect()
    }

    pub fn read(wells: &Wells, column: &str) -> Result<Self> {
        let texts = as_text(wells.find("--label", column)?.1)?;
        let label = |well: usize| {
            let is_labelled = texts.is_valid(well) && !wells.facts[well].is_control;
            Some(labels_in(texts.value(well)).join(SEPARATOR)).filter(|name| is_labelled && !name.is_empty())
        };
        let classes = (0..texts.len()).filter_map(label).sorted().dedup().collect_vec();
        if classes.len() < 2 {
            return Err(Error::usage(format!(
                "--label {column} gives fewer than two classes: {}",
                first_few(&classes)
            ))
            .detail("name a column that holds each well's known mechanism, and is blank where there is none"));
        }
        let of_wells = (0..texts.len()).map(|well| classes.binary_search(&label(well)?).ok()).collect();
        Ok(Self { classes, of_wells })
    }
}

/// At each of the ascending `inverse_penalties`, the columns that any class uses against the rest.
/// `examples` are rows of the columns, with their classes.
pub(crate) fn l1_columns(
    columns: &[&[f64]],
    examples: &[(usize, usize)],
    inverse_penalties: &[f64],
) -> Vec<Vec<usize>> {
    let problem = L1Logistic::new(columns, &examples.iter().map(|&(row, _)| row).collect_vec());
    let classes = examples.iter().map(|&(_, class)| class).sorted().dedup().collect_vec();
    let fit = |&class: &usize| {
        problem.path(&examples.iter().map(|example| example.1 == class).collect_vec(), inverse_penalties)
    };
    let paths: Vec<Vec<Vec<f64>>> = classes.par_iter().map(fit).collect();
    let used =
        |step: usize| (0..columns.len()).filter(|&column| paths.iter().any(|path| path[step][column] != 0.0)).collect();
    (0..inverse_penalties.len()).map(used).collect()
}
