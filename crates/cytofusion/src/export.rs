//! Results as a workbook for the bench, and single cells for other programs.

use std::path::Path;

use cytofusion_analysis::cells::{CellExport, CellExportOptions, export_cells};
use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Config, Error, Input, Result, Warning, counted};
use cytofusion_engine::sql::stored_models;
use cytofusion_engine::{OpenScreen, SqlConditions};
use cytofusion_io::{Reading, as_text};
use itertools::Itertools;

use crate::context::Context;
use crate::format::Format;
use crate::picks::picked_wells;
use crate::results::Results;
use crate::workbook::{self, OutputSheet};

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Saves one sheet as CSV or as a workbook, and returns its name.
fn save_sheet(sheet: OutputSheet, path: &Path) -> Result<String> {
    if extension(path) == "csv" {
        Format::Csv.save(sheet.rows, path)?;
        return Ok(sheet.name);
    }
    Ok(workbook::write(&[sheet], None, path)?.concat())
}

/// What of some results is exported.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// In a workbook, everything. In a CSV file, the wide row of each treatment.
    All,
    /// One table or view.
    Table(&'a str),
    /// The wells of the treatments whose wide row meets this SQL condition.
    Picks(&'a str),
}

impl<'a> Selection<'a> {
    /// The selection that the settings `table` and `pick` make.
    pub fn of(table: Option<&'a str>, pick: Option<&'a str>) -> Result<Self> {
        match (table, pick) {
            (None, None) => Ok(Self::All),
            (Some(name), None) => Ok(Self::Table(name)),
            (None, Some(condition)) => Ok(Self::Picks(condition)),
            _ => Err(Error::usage("--table and --pick each choose what is written").detail("leave one out")),
        }
    }
}

/// What an export wrote.
#[derive(Debug)]
pub struct Exported {
    /// The names of the sheets; or of a pick list, how many wells and treatments it has.
    pub contents: String,
    /// What did not fit.
    pub warnings: Vec<Warning>,
}

impl Context {
    /// Writes `results` for the bench, to a `.xlsx` or a `.csv` file.
    pub fn export(&self, results: &Results, selection: Selection, path: &Path) -> Result<Exported> {
        self.check_output("--out", path, Some(results))?;
        let mut warnings = Vec::new();
        let contents = match (extension(path).as_str(), selection) {
            ("xlsx", Selection::All) => {
                workbook::write(&OutputSheet::all(results, &mut warnings)?, Some(results), path)?.join(", ")
            }
            ("csv", Selection::All) => save_sheet(OutputSheet::treatments(results)?, path)?,
            ("csv", Selection::Table(name)) => Format::Csv.save(results.table(name)?, path).map(|()| name.into())?,
            ("xlsx", Selection::Table(name)) => {
                save_sheet(OutputSheet::new(name, results.table(name)?.into_batch()?), path)?
            }
            ("xlsx" | "csv", Selection::Picks(condition)) => {
                let wells = picked_wells(results, condition)?;
                let treatments = as_text(&wells["treatment"])?.iter().unique().count();
                let contents = format!("{} of {}", counted(wells.num_rows(), "well"), counted(treatments, "treatment"));
                save_sheet(OutputSheet::new("Picks", wells), path)?;
                contents
            }
            _ => {
                return Err(Error::usage(format!("the name {} does not show a spreadsheet", path.display()))
                    .detail("end it in .xlsx or .csv; for single cells as .parquet, add --cells"));
            }
        };
        Ok(Exported { contents, warnings })
    }

    /// Writes single cells as Parquet, each scaled by its own plate's control cells, with their classes and metadata.
    /// The cells are those of the settings. The classes are those of their rules, and of the models in `results`.
    pub fn export_cells(
        &self,
        results: Option<&Results>,
        options: &CellExportOptions,
        path: &Path,
    ) -> Result<CellExport> {
        if extension(path) != "parquet" {
            return Err(Error::usage(format!("cells are written as Parquet, and not as {}", path.display()))
                .detail("end the name in .parquet"));
        }
        self.require_cells()?;
        self.check_output("--out", path, results)?;
        let mut models = Model::read_all(&self.config.rules)?;
        models.extend(results.map(|results| stored_models(&results.snapshot.files())).transpose()?.unwrap_or_default());
        let mut inputs = self.inputs();
        inputs.reading = Reading::AllFeatures;
        self.resources.install(|| {
            let open = OpenScreen::new(inputs, None)?;
            export_cells(&open.screen, &self.config, &SqlConditions, &models, options, path, &self.resources)
        })
    }
}

impl Results {
    /// The settings with which the cells of these results can be read again, from any working folder.
    pub fn config_of_cells(&self) -> Result<Config> {
        let sources = self
            .snapshot
            .manifest
            .inputs
            .iter()
            .filter(|input| input.error.is_none())
            .map(|input| Path::new(&input.path));
        // The source of a CellProfiler export is only the start of its files' names.
        let is_prefix = |source: &Path| !source.exists() && source.extension().is_none();
        let cells = sources.map(|source| source.parent().filter(|_| is_prefix(source)).unwrap_or(source)).unique();
        Ok(Config {
            // A table that was in memory has a name, and no place to be read from again.
            cells: cells.filter(|path| !path.as_os_str().is_empty()).map(Input::from).collect(),
            rules: Vec::new(),
            settle: None,
            marker: None,
            ..self.config()?
        })
    }
}
