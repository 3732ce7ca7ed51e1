//! `cytofusion export`.

use std::path::PathBuf;

use clap::Args;
use cytofusion_core::counted;

use crate::cli::config_flags::{ConfigFlags, on_results_for};
use crate::cli::flags::Flags;
use crate::cli::progress::with_bar;
use crate::cli::status::Status;
use crate::cli::{messages, output};
use crate::settings::Command;
use crate::{CellExportOptions, Error, Input, Result, Results, Selection};

/// Write the results as a workbook or a pick list, or with --cells the single cells, normalised
#[derive(Args)]
#[command(
    mut_args = on_results_for(Command::Export, "With --cells, to read them otherwise than the run did"),
    after_help = "Example:\n  cytofusion export results --out hits.xlsx\n  cytofusion export results --pick \"is_hit AND NOT is_toxic\" --out picks.csv\n  cytofusion export results --cells --per-well 100 --out cells.parquet"
)]
pub struct ExportArgs {
    /// The folder that `run` wrote
    #[arg(value_name = "RESULTS")]
    results: Option<PathBuf>,
    /// A .xlsx workbook, or a .csv file with its wide sheet; for cells, a .parquet file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Write this one table of the results
    #[arg(long, value_name = "NAME", conflicts_with = "cells")]
    table: Option<String>,
    /// List the wells of the treatments that meet this SQL condition on the wide sheet's columns
    #[arg(long, value_name = "CONDITION", conflicts_with_all = ["cells", "table"])]
    pick: Option<String>,
    /// Write single cells: those of the results, or of these files, folders or globs
    #[arg(long, value_name = "CELLS", num_args = 0..)]
    cells: Option<Vec<PathBuf>>,
    #[command(flatten)]
    options: Flags<CellExportOptions>,
    #[command(flatten)]
    settings: ConfigFlags,
}

impl ExportArgs {
    pub fn execute(self) -> Result<Status> {
        let line = match self.cells.clone() {
            Some(cells) => self.write_cells(cells)?,
            None => self.write_workbook()?,
        };
        output::report(&[line]);
        Ok(Status::Done)
    }

    fn write_workbook(&self) -> Result<String> {
        if let Some(name) = self.options.names().next() {
            return Err(Error::usage(format!("--{name} is for single cells")).detail("add --cells"));
        }
        Results::refuse_settings(self.settings.names())?;
        let config = self.settings.config(&[])?;
        let folder = self.results.clone().or(config.out.clone());
        let folder = folder.ok_or_else(|| {
            Error::usage("no results were named").detail("give the --out folder of a run, or its --config")
        })?;
        let selection = Selection::of(self.table.as_deref(), self.pick.as_deref())?;
        let written = with_bar(config, |context| context.export(&context.results_in(folder)?, selection, &self.out))?;
        messages::warnings(&written.warnings);
        Ok(format!("Wrote {} to {}", written.contents, self.out.display()))
    }

    fn write_cells(&self, cells: Vec<PathBuf>) -> Result<String> {
        // `--cells` takes all the paths after it, so the results may be among them.
        let (folders, cells): (Vec<_>, Vec<_>) =
            self.results.iter().cloned().chain(cells).partition(|path| Results::exist_in(path));
        let mut config = self.settings.config(&cells)?;
        let results = folders.first().map(Results::open).transpose()?;
        if let Some(results) = results.as_ref().filter(|_| self.settings.file.is_none()) {
            config = results.config_of_cells()?;
            self.settings.apply(&mut config)?;
            if !cells.is_empty() {
                config.cells = cells.iter().map(Input::from).collect();
            }
        }
        let options = self.options.settings()?;
        let written = with_bar(config, |context| context.export_cells(results.as_ref(), &options, &self.out))?;
        messages::warnings(&written.warnings);
        Ok(format!(
            "Wrote {} by {} to {}",
            counted(written.cells, "cell"),
            counted(written.features, "feature"),
            self.out.display()
        ))
    }
}
