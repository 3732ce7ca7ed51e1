//! The one type behind the flags and the keys of a TOML file.

mod file;

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Arg, Args, Command};
use cytofusion_engine::phenotypes::PriorFrom;
use cytofusion_engine::{Analysis, BinCount, Error, ReferenceWells, Result};
use cytofusion_screen::{Arrival, FeatureChoice, Inputs, KeyChoice, PlateFrom};
use serde::Deserialize;

use self::file::one_or_many;
use crate::messages::LogFormat;
use crate::resources::{self, Size, Time};

#[derive(Args, Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// A TOML file in which every flag is a key. Flags win; paths are relative to the file
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    // Each command has its own way to give these two.
    #[arg(skip)]
    #[serde(deserialize_with = "one_or_many")]
    pub cells: Vec<PathBuf>,
    #[arg(skip)]
    pub out: Option<PathBuf>,

    /// What is in each well
    #[arg(long, value_name = "FILE")]
    platemap: Option<PathBuf>,

    /// The negative controls, as a SQL condition on wells: "compound = 'DMSO'"
    #[arg(long, value_name = "CONDITION")]
    controls: Option<String>,

    /// The positive controls, as a SQL condition on wells. They give Z′ and SSMD, and are not counted as hits
    #[arg(long, value_name = "CONDITION")]
    #[serde(alias = "positive_controls")]
    positive_controls: Option<String>,

    /// The columns whose values make replicates: compound,concentration [default: each well alone]
    #[arg(long, value_name = "COLUMNS")]
    #[serde(deserialize_with = "one_or_many")]
    pub treatment: Vec<String>,

    /// Leave out the wells or plates that meet this SQL condition: "plate = 'P7' OR well = 'A01'"
    #[arg(long, value_name = "CONDITION")]
    #[serde(alias = "exclude_wells")]
    exclude_wells: Option<String>,

    /// Insist on comparing wells with the `controls` alone, or with the `samples` alone [default: both]
    #[arg(long, value_name = "WELLS")]
    reference: Option<ReferenceWells>,

    /// Insist on levelling every ring, row and column; only for randomised layouts [default: where a plate shows a pattern]
    #[arg(long)]
    #[serde(alias = "correct_position")]
    correct_position: bool,

    /// Call hits against the controls as they are: correct nothing, and set no well or field aside
    #[arg(long, conflicts_with = "correct_position")]
    #[serde(alias = "no_corrections")]
    no_corrections: bool,

    /// Also take each well's medians, which is slower
    #[arg(long)]
    medians: bool,

    /// A file of rules, ours or CellProfiler Analyst's, whose name is its phenotype's; may be given several times
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "one_or_many")]
    pub rules: Vec<PathBuf>,

    /// Fit the enrichment prior to the wells of the `screen`, of the `controls`, or of each `plate` [default: screen]
    #[arg(long, value_name = "WELLS")]
    prior: Option<PriorFrom>,

    /// Also write each cell's class
    #[arg(long)]
    #[serde(alias = "cell_classes")]
    cell_classes: bool,

    /// The columns whose values share controls, or `screen` [default: plate]
    #[arg(long, value_name = "COLUMNS")]
    #[serde(alias = "control_group", deserialize_with = "one_or_many")]
    control_group: Vec<String>,

    /// The number of percentile bins, from 2 to 100 [default: 5]
    #[arg(long, value_name = "N")]
    bins: Option<i64>,

    /// Keep only the cells that meet this SQL condition, as to leave out a site
    #[arg(long = "where", value_name = "CONDITION")]
    #[serde(rename = "where")]
    cell_filter: Option<String>,

    /// Analyse only these features: names or patterns such as 'Nuclei_*', with commas between
    #[arg(long, value_name = "PATTERNS")]
    #[serde(deserialize_with = "one_or_many")]
    features: Vec<String>,

    /// Leave out these features
    #[arg(long, value_name = "PATTERNS")]
    #[serde(deserialize_with = "one_or_many")]
    exclude: Vec<String>,

    /// The plate column, if its name is unusual
    #[arg(long, value_name = "COLUMN")]
    plate: Option<String>,

    /// The well column, if its name is unusual
    #[arg(long, value_name = "COLUMN")]
    well: Option<String>,

    /// The time point column, if its name is unusual; `none` pools the time points
    #[arg(long, value_name = "COLUMN")]
    #[serde(alias = "time_point")]
    time_point: Option<String>,

    /// Name each plate after its `file`, its `folder`, or the `path` that tells it from the others
    #[arg(long, value_name = "PART", conflicts_with = "plate")]
    #[serde(alias = "plate_from")]
    plate_from: Option<PlateFrom>,

    /// The CellProfiler object, Harmony population or database table whose rows are the cells
    #[arg(long, value_name = "NAME")]
    object: Option<String>,

    /// Take files that number their cells alike to hold different cells
    #[arg(long)]
    #[serde(alias = "allow_repeated_ids")]
    allow_repeated_ids: bool,

    /// Leave out a plate until its files have not changed for this long: 10m, 2h
    #[arg(long, value_name = "TIME")]
    settle: Option<Time>,

    /// Leave out a plate until a file of this name is in its folder or one above, or beside it as its extension
    #[arg(long, value_name = "NAME")]
    marker: Option<String>,

    /// Do the work on the cluster of this scheduler: http://HOST:PORT
    #[arg(long, value_name = "URL")]
    pub cluster: Option<String>,

    /// Write the outcome to this file as JSON, also when the command fails
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,

    /// How messages are written to standard error [default: text]
    #[arg(long, value_name = "FORMAT")]
    #[serde(alias = "log_format")]
    log_format: Option<LogFormat>,

    /// The memory to stay within: 500MB, 4GB [default: three quarters of the machine's, or of the container's]
    #[arg(long, value_name = "SIZE")]
    #[serde(alias = "memory_limit")]
    memory_limit: Option<Size>,

    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
}

/// The settings that say how to read the cells.
pub const READING: &[&str] =
    &["config", "plate", "well", "time_point", "plate_from", "object", "allow_repeated_ids", "threads", "memory_limit"];

/// The settings of the commands that a scheduler calls.
pub const SCHEDULED: &[&str] = &["settle", "marker", "cluster", "summary", "log_format"];

/// The settings that say what the wells are, and which cells and features count.
pub const DESIGN: &[&str] = &[
    "platemap",
    "controls",
    "positive_controls",
    "exclude_wells",
    "reference",
    "control_group",
    "cell_filter",
    "features",
    "exclude",
];

/// The settings that say which cells are drawn or learned from.
pub const CELLS: &[&str] = &["platemap", "cell_filter"];

/// For a command that takes only some of the settings: hides the others, which `main` then refuses.
pub fn only(wanted: &'static [&[&str]]) -> impl Fn(Arg) -> Arg {
    let all = Settings::augment_args(Command::default());
    move |flag| {
        let is_setting = all.get_arguments().any(|setting| setting.get_id() == flag.get_id());
        let is_wanted = wanted.concat().contains(&flag.get_id().as_str());
        flag.hide(is_setting && !is_wanted)
    }
}

impl Settings {
    /// Like [`Self::with_config`], for a command whose arguments are the `cells`.
    pub fn with_cells(self, cells: Vec<PathBuf>) -> Result<Self> {
        let settings = Self { cells, ..self }.with_config()?;
        if settings.cells.is_empty() {
            return Err(
                Error::usage("no cells were named").detail("give their files or folders, or a --config that has cells")
            );
        }
        Ok(settings)
    }

    /// Whether any flag is given that is about cells or wells, and so is too late for results.
    pub fn describes_inputs(&self) -> bool {
        Self { config: None, threads: None, memory_limit: None, treatment: Vec::new(), ..self.clone() }
            != Self::default()
    }

    pub fn results(&self) -> Result<PathBuf> {
        self.out.clone().ok_or_else(|| Error::usage("no folder for the results was named").detail("add --out FOLDER"))
    }

    /// The files that it names as inputs.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.cells.iter().filter(|path| path.is_file()).chain(&self.platemap).chain(&self.rules).chain(&self.config)
    }

    pub fn threads(&self) -> NonZero<u16> {
        resources::threads(self.threads, resources::memory_limit(self.memory_limit))
    }

    pub fn analysis(self) -> Result<Analysis> {
        let bins = self.bins.map_or(Ok(BinCount::default()), BinCount::try_from);
        let columns = |lists: &[String]| {
            lists
                .iter()
                .flat_map(|list| list.split(','))
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect()
        };
        Ok(Analysis {
            inputs: Inputs {
                cells: self.cells,
                platemap: self.platemap,
                keys: KeyChoice { plate: self.plate, well: self.well, time_point: self.time_point },
                plate_from: self.plate_from,
                object: self.object,
                allow_repeated_ids: self.allow_repeated_ids,
                arrival: Arrival { settle: self.settle.map(|time| time.0), marker: self.marker },
                memory_limit: Some(resources::memory_limit(self.memory_limit)),
                ..Inputs::default()
            },
            controls: self.controls,
            cell_filter: self.cell_filter,
            control_group: columns(&self.control_group),
            treatment: columns(&self.treatment),
            positive_controls: self.positive_controls,
            excluded_wells: self.exclude_wells,
            reference: self.reference,
            correct_position: self.correct_position,
            no_corrections: self.no_corrections,
            medians: self.medians,
            rules: self.rules,
            prior: self.prior.unwrap_or_default(),
            cell_classes: self.cell_classes,
            bins: bins.map_err(|error| Error::usage(format!("--bins: {error}")))?,
            features: FeatureChoice { include: self.features, exclude: self.exclude },
        })
    }
}
