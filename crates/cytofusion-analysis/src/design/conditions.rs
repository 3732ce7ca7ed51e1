//! The conditions and the names with which the settings pick wells and their columns.

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Error, Result};
use cytofusion_io::{Screen, find_name, is_key};

/// Evaluates the SQL of the settings. `cytofusion-engine` does so with DataFusion.
pub trait Conditions: Sync {
    /// The columns that the `sql` of `flag` names, as the user spelled them.
    fn names(&self, flag: &'static str, sql: &str) -> Result<Vec<String>>;

    /// Evaluates that condition on each row of `wells`, which messages call `table`.
    fn evaluate(&self, flag: &'static str, sql: &str, wells: &RecordBatch, table: &str) -> Result<WellCondition>;
}

/// A SQL condition, evaluated on each of the screen's wells.
#[derive(Debug)]
pub struct WellCondition {
    /// The flag and its text, for messages.
    pub label: String,
    /// The wells' columns that the condition reads.
    pub columns: RecordBatch,
    pub matches: Vec<bool>,
}

/// The wells that each condition of the settings picks. A condition that is not given picks none.
pub(super) struct PickedWells {
    pub controls: WellCondition,
    pub positive_controls: WellCondition,
    pub blanks: WellCondition,
    pub excluded: WellCondition,
}

impl PickedWells {
    pub fn new(screen: &Screen, wells: &RecordBatch, config: &Config, conditions: &dyn Conditions) -> Result<Self> {
        let [controls, positive_controls, blanks, excluded] = well_conditions(config).map(|(flag, sql)| {
            let sql = sql.unwrap_or("false");
            require_per_well(screen, wells, flag, &conditions.names(flag, sql)?)?;
            conditions.evaluate(flag, sql, wells, table_name(screen))
        });
        Ok(Self { controls: controls?, positive_controls: positive_controls?, blanks: blanks?, excluded: excluded? })
    }

    /// The labels of `--positive-controls`, `--blanks` and `--exclude-wells`, where they are given and match no well.
    pub fn unmatched(&self, config: &Config) -> Vec<String> {
        let optional = [
            (&config.positive_controls, &self.positive_controls),
            (&config.blanks, &self.blanks),
            (&config.exclude_wells, &self.excluded),
        ];
        let unmatched = optional.iter().filter(|(sql, condition)| sql.is_some() && !condition.matches.contains(&true));
        unmatched.map(|(_, condition)| condition.label.clone()).collect()
    }
}

fn table_name(screen: &Screen) -> &'static str {
    if screen.platemap.is_some() {
        "the plate map or the cells' metadata"
    } else {
        "the cells' metadata (no --platemap was given)"
    }
}

pub(super) fn column_names(wells: &RecordBatch) -> impl Iterator<Item = &str> + Clone {
    wells.schema_ref().fields().iter().map(|field| field.name().as_str())
}

pub(super) fn require_per_well(screen: &Screen, wells: &RecordBatch, flag: &str, names: &[String]) -> Result<()> {
    let is_per_cell =
        |name: &&String| find_name(column_names(wells), name).is_none() && screen.catalog.find(name).is_some();
    let Some(name) = names.iter().find(is_per_cell) else { return Ok(()) };
    Err(Error::usage(format!("{flag} names {name}, which does not have one value for each well"))
        .detail("use a column that describes whole wells; to choose cells, use --where"))
}

pub(super) fn find_columns(screen: &Screen, wells: &RecordBatch, flag: &str, names: &[String]) -> Result<Vec<usize>> {
    let find = |name: &String| {
        find_name(column_names(wells), name)
            .ok_or_else(|| Error::unknown_column(flag, name, table_name(screen), column_names(wells)))
    };
    names.iter().map(find).collect()
}

/// The columns of wells that the settings name.
pub fn named_columns(config: &Config, conditions: &dyn Conditions) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (flag, sql) in well_conditions(config) {
        if let Some(sql) = sql {
            names.extend(conditions.names(flag, sql)?);
        }
    }
    let grouping = config.control_group.iter().chain(&config.treatment).chain(&config.dose).chain(&config.reagent);
    names.extend(grouping.cloned());
    names.retain(|name| !is_key(name));
    Ok(names)
}

/// The flags and texts of the negative controls, the positive ones, the blanks and the excluded wells.
fn well_conditions(config: &Config) -> [(&'static str, Option<&str>); 4] {
    [
        ("--controls", config.controls.as_deref()),
        ("--positive-controls", config.positive_controls.as_deref()),
        ("--blanks", config.blanks.as_deref()),
        ("--exclude-wells", config.exclude_wells.as_deref()),
    ]
}
