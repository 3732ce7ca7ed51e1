use std::path::PathBuf;

use clap::Args;
use cytofusion_engine::profiles::{ExportOptions, Kind, export};
use cytofusion_engine::{Error, Result};
use cytofusion_screen::counted;

use super::profile_flags::{ProfileFlags, kind_parser};
use crate::output::Format;
use crate::settings::{self, Settings};
use crate::{Status, messages, output};

/// Write a wide table of profiles, for each well or with --treatment for each treatment
#[derive(Args)]
#[command(
    mut_args = settings::only(&[settings::READING, settings::DESIGN, &["treatment"]]),
    after_help = "Example:\n  cytofusion profiles results --kind mean --normalize mad-robustize --out profiles.parquet"
)]
pub struct Profiles {
    #[command(flatten)]
    flags: ProfileFlags,

    /// `outer` keeps each feature's first and last bin, `stable` the stable features, `l1` the columns that separate --label
    #[arg(long, value_parser = kind_parser(), default_value = "mean")]
    kind: Kind,

    /// A .parquet, .csv or .json file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// For the stable kinds: the share of control wells that must pass
    #[arg(long, value_name = "SHARE", default_value_t = 0.9)]
    min_stable: f64,

    /// For the L1 kinds: the column of known classes
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,

    /// For the L1 kinds: scikit-learn's C; more keeps more columns
    #[arg(long, value_name = "C", default_value_t = 1.0)]
    penalty_c: f64,

    /// Keep the columns that lack a value in some well
    #[arg(long)]
    keep_missing: bool,

    #[command(flatten)]
    settings: Settings,
}

impl Profiles {
    pub fn execute(self) -> Result<Status> {
        Format::of_file(&self.out)?;
        if !(0.0..=1.0).contains(&self.min_stable) || !(1e-6..=1e6).contains(&self.penalty_c) {
            return Err(Error::usage(
                "--min-stable is a share from 0 to 1, and --penalty-c is from 0.000001 to 1000000",
            ));
        }
        // A configuration's treatment is for its hits. Only the flag turns wells into treatments here.
        let by_treatment = !self.settings.treatment.is_empty();
        let (results, settings) = self.flags.resolve(self.settings)?;
        let (threads, analysis) = (settings.threads(), settings.analysis()?);
        super::refuse_to_replace(&self.out, analysis.inputs.cells.iter().chain(&analysis.inputs.platemap))?;
        let options = ExportOptions {
            kind: self.kind,
            scaling: self.flags.scaling()?,
            min_cells: self.flags.min_cells,
            keep_incomplete: self.keep_missing,
            treatment: if by_treatment { analysis.treatment.clone() } else { Vec::new() },
            min_stable: self.min_stable,
            label: self.label,
            inverse_penalty: self.penalty_c,
        };
        let export = super::on_threads(threads, |_| {
            let source = self.flags.open(results, &analysis, options.label.as_slice())?;
            super::refuse_to_replace(&self.out, &source.inputs)?;
            messages::warnings(&source.warnings);
            export(&source, &options)
        })?;

        let rows = counted(export.rows.num_rows(), if by_treatment { "treatment" } else { "well" });
        Format::save(export.rows, &self.out)?;
        let mut lines =
            vec![format!("Wrote {rows} by {} to {}", counted(export.columns, "column"), self.out.display())];
        if export.wells_set_aside > 0 {
            lines.push(format!(
                "Set aside {}: excluded, or with too few cells (see --min-cells)",
                counted(export.wells_set_aside, "well")
            ));
        }
        if export.incomplete_columns > 0 {
            lines.push(format!(
                "Dropped {} with a missing value (see --keep-missing)",
                counted(export.incomplete_columns, "column")
            ));
        }
        output::report(&lines);
        Ok(Status::Done)
    }
}
