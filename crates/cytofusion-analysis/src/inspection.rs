//! What a run would see, and what would spoil it.

use std::sync::Arc;

use arrow::array::{BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use cytofusion_core::{Config, Result, Warning, counted, first_few};
use cytofusion_io::{FeatureChoice, ImportStats, Screen, WellColumn};
use cytofusion_store::tables::{batch, optional, required};
use itertools::Itertools;

use crate::design::well_columns::{self, near_miss_warning};
use crate::design::{Conditions, Design};

/// With fewer wells in a control group, z-scores and the stability test mean little.
const MIN_CONTROL_WELLS: usize = 4;
const MIN_CONTROL_CELLS_PER_BIN: usize = 20;

/// The names that negative controls usually have, as lower-case parts of a value.
const CONTROL_WORDS: [&str; 9] =
    ["dmso", "neg", "control", "ctrl", "vehicle", "mock", "untreated", "scram", "nontarget"];

/// What a run would see of a screen, and what would spoil it.
#[derive(Debug)]
pub struct Inspection {
    /// The number of sources of cells that were opened: files, databases or folders of an export.
    pub sources: usize,
    /// The number of sources that cannot be read. [`Self::problems`] says why.
    pub unreadable_sources: usize,
    /// The formats of the sources, and what was taken from them or left out.
    pub stats: ImportStats,
    /// The number of wells that have cells or that the plate map lists.
    pub wells: usize,
    /// The number of cells that pass the cell filter (`--where`), or of all cells if there is no filter.
    pub cells: u64,
    /// The number of features that a run would analyse.
    pub features: usize,
    /// A row for each plate: `plate`, `wells` and `cells`. If the settings name the controls or the reference, it
    /// also has `control_wells` and `control_cells`.
    pub plates: RecordBatch,
    /// A row for each column of the cells and of the plate map: `column`, `role`, `type` and `analysed`.
    pub columns: RecordBatch,
    /// SQL conditions that could pick the negative controls, each with the number of wells that it matches, the
    /// likeliest first. It is empty if the settings name the controls.
    pub possible_controls: Vec<(String, usize)>,
    /// Everything that would fail a plate, stop a run or make it warn.
    pub problems: Vec<Warning>,
}

/// Describes a `screen` that was opened with `config`. It must be called within `Resources::install`.
pub fn inspect(screen: Arc<Screen>, config: &Config, conditions: &dyn Conditions) -> Result<Inspection> {
    let mut problems = screen.unreadable.iter().map(|file| file.error.clone()).collect_vec();
    let has_wells = screen.require_wells().map_err(|error| problems.push(error)).is_ok();
    let design =
        (has_wells && config.has_reference()).then(|| Design::new(screen.clone(), config, conditions)).transpose()?;
    let features =
        FeatureChoice::of(config).resolve(&screen.catalog).map_err(|error| problems.push(error)).unwrap_or_default();
    problems.extend(screen.problems.iter().cloned().chain(screen.is_table_of_wells().err()));
    match &design {
        Some(design) => problems.extend(design.faults().into_values()),
        None => problems.extend(screen.plates.iter().filter_map(|plate| plate.fault.clone())),
    }
    let mut problems = problems.into_iter().map(Warning::from).collect_vec();
    if let Some(design) = &design {
        problems.extend(design.warnings().into_iter().chain(few_controls(design, config)));
    }
    if design.is_none() {
        // Any of these columns may come to name the controls or the treatments.
        let columns = screen.well_columns.iter().filter(|column| column.is_from_platemap);
        problems.extend(columns.filter_map(|column| near_miss_warning(&column.name, &column.values)));
    }
    problems.extend(screen.all_warnings().into_iter().chain(unmatched(&screen)));

    Ok(Inspection {
        sources: screen.files().len(),
        unreadable_sources: screen.unreadable.len(),
        stats: screen.stats(),
        wells: screen.wells.iter().filter(|well| well.well.is_some()).count(),
        cells: screen.wells.iter().map(|well| well.cells).sum(),
        features: features.len(),
        plates: plates(&screen, design.as_ref())?,
        columns: columns(&screen, &features)?,
        possible_controls: if config.controls.is_none() && has_wells { possible_controls(&screen) } else { Vec::new() },
        problems: Warning::ranked(problems),
    })
}

fn plates(screen: &Screen, design: Option<&Design>) -> Result<RecordBatch> {
    let total = |of: &dyn Fn(usize) -> u64| {
        Int64Array::from_iter_values(screen.plates.iter().map(|plate| plate.wells.clone().map(of).sum::<u64>() as i64))
    };
    let cells = |well: usize| screen.wells[well].cells;
    let mut columns = vec![
        required("plate", StringArray::from_iter_values(screen.plates.iter().map(|plate| plate.id.as_str()))),
        required("wells", total(&|well| screen.wells[well].well.is_some().into())),
        required("cells", total(&cells)),
    ];
    if let Some(design) = design {
        columns.push(required("control_wells", total(&|well| design.wells[well].is_control.into())));
        columns.push(required(
            "control_cells",
            total(&|well| if design.wells[well].is_control { cells(well) } else { 0 }),
        ));
    }
    batch(columns)
}

fn columns(screen: &Screen, features: &[usize]) -> Result<RecordBatch> {
    let of_cells = screen.catalog.columns.iter().enumerate();
    let of_cells = of_cells.map(|(index, column)| {
        (&column.name, column.role.name(), &column.data_type, features.binary_search(&index).is_ok())
    });
    let of_map = screen.well_columns.iter().filter(|column| column.is_from_platemap);
    let of_map = of_map.map(|column| (&column.name, "plate map", column.values.data_type(), false));
    // The many features come first, so that the other columns stay in sight at the end.
    let rows = of_cells.chain(of_map).sorted_by_key(|&(_, role, _, is_analysed)| (!is_analysed, role)).collect_vec();
    batch([
        required("column", StringArray::from_iter_values(rows.iter().map(|row| row.0))),
        required("role", StringArray::from_iter_values(rows.iter().map(|row| row.1))),
        required("type", StringArray::from_iter_values(rows.iter().map(|row| row.2.to_string()))),
        optional("analysed", BooleanArray::from(rows.iter().map(|row| row.3).collect_vec())),
    ])
}

fn few_controls(design: &Design, config: &Config) -> Option<Warning> {
    let few = design.groups.iter().filter_map(|group| {
        let wells = group.controls.len();
        let cells: u64 = group.controls.iter().map(|&well| design.screen.wells[well].cells).sum();
        let is_few = wells < MIN_CONTROL_WELLS || (cells as usize) < MIN_CONTROL_CELLS_PER_BIN * config.bins.get();
        (wells > 0 && is_few)
            .then(|| format!("{} ({}, {})", group.name, counted(wells, "well"), counted(cells, "cell")))
    });
    let few = Some(first_few(few)).filter(|few| !few.is_empty())?;
    let remedy = format!(
        "aim for {MIN_CONTROL_WELLS} wells and {MIN_CONTROL_CELLS_PER_BIN} cells a bin at least; --control-group pools plates"
    );
    Some(Warning::new(format!("too few controls in {few}")).detail(remedy))
}

/// Warnings about the wells and plates that the plate map lists and that have no cells.
fn unmatched(screen: &Screen) -> Vec<Warning> {
    let empty = screen.wells.iter().positions(|well| well.cells == 0).map(|well| screen.well_name(well)).collect_vec();
    let wells = Warning::new(format!("no cells in {}: {}", counted(empty.len(), "well"), first_few(&empty)))
        .detail("they are kept with 0 cells; if they were never imaged, take them out of the plate map");
    let absent = &screen.plates_only_in_map;
    let plates = Warning::new(format!(
        "the plate map has {} that no cells are of: {}",
        counted(absent.len(), "plate"),
        first_few(absent)
    ));
    [(empty.len(), wells), (absent.len(), plates)]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(_, problem)| problem)
        .collect()
}

fn possible_controls(screen: &Screen) -> Vec<(String, usize)> {
    let listed = || screen.wells.iter().positions(|well| well.is_listed);
    let of_column = |column: &WellColumn| {
        let values = well_columns::commonest(&column.values, listed());
        let is_usual = |value: &Option<String>| {
            let plain = value.as_deref().unwrap_or("").to_lowercase().replace(['-', '_', ' '], "");
            CONTROL_WORDS.iter().any(|word| plain.contains(word))
        };
        let tells_apart = values.len() > 1;
        let shown = values.into_iter().enumerate().filter(|(rank, (value, wells))| {
            tells_apart && (is_usual(value) || (*rank < 3 && (*wells > 1 || column.is_from_platemap)))
        });
        let rank = |value: &Option<String>| {
            (!is_usual(value), !column.is_from_platemap, *column.values.data_type() != DataType::Utf8)
        };
        shown.map(|(_, (value, wells))| (rank(&value), condition(column, value.as_deref()), wells)).collect_vec()
    };
    let ranked = screen.well_columns.iter().flat_map(of_column).sorted_by_key(|(rank, ..)| *rank);
    ranked.take(20).map(|(_, condition, wells)| (condition, wells)).collect()
}

/// The SQL that picks the wells in which `column` has `value`.
fn condition(column: &WellColumn, value: Option<&str>) -> String {
    let is_plain = column.name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && column.name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let name = if is_plain { column.name.clone() } else { format!("\"{}\"", column.name.replace('"', "\"\"")) };
    match value {
        None => format!("{name} IS NULL"),
        Some(value) if *column.values.data_type() == DataType::Utf8 => {
            format!("{name} = '{}'", value.replace('\'', "''"))
        }
        Some(value) => format!("{name} = {value}"),
    }
}
