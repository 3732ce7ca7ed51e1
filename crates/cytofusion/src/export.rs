//! Results as a workbook for the bench, and single cells for other programs.

use std::path::Path;

use cytofusion_analysis::cells::{CellExport, CellExportOptions, export_cells};
use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Config, Error, Input, Result};
use cytofusion_engine::sql::stored_models;
use cytofusion_engine::{OpenScreen, SqlConditions};
use cytofusion_io::Reading;
use itertools::Itertools;

use crate::context::Context;
use crate::format::Format;
use crate::results::Results;
use crate::workbook::{self, OutputSheet};

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Context {
    /// Writes `results` for the bench, and returns the names of the sheets. A `.xlsx` file gets them all. A `.csv` file
    /// gets the wide row of each treatment. With a `table`, either gets that table or view alone.
    pub fn export(&self, results: &Results, table: Option<&str>, path: &Path) -> Result<Vec<String>> {
        self.check_output("--out", path, Some(results))?;
        let of_table = |name: &str| Ok::<_, Error>(OutputSheet::new(name, results.table(name)?.into_batch()?));
        match (extension(path).as_str(), table) {
            ("xlsx", Some(name)) => workbook::write(&[of_table(name)?], None, path),
            ("xlsx", None) => workbook::write(&OutputSheet::all(results)?, Some(results), path),
            ("csv", Some(name)) => Format::Csv.save(results.table(name)?, path).map(|()| vec![name.into()]),
            ("csv", None) => {
                let sheet = OutputSheet::treatments(results)?;
                Format::Csv.save(sheet.rows, path).map(|()| vec![sheet.name])
            }
            _ => Err(Error::usage(format!("the name {} does not show a spreadsheet", path.display()))
                .detail("end it in .xlsx or .csv; for single cells as .parquet, add --cells")),
        }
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
