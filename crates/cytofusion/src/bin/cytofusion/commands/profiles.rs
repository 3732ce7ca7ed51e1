//! `cytofusion profiles`.

use std::path::PathBuf;

use clap::Args;
use cytofusion::settings::Operation;
use cytofusion::{Context, ExportOptions, Format, Result, Results, check_output};
use cytofusion_core::counted;

use super::profile_flags::ProfileFlags;
use crate::config_flags::{ConfigFlags, only_for};
use crate::flags::Flags;
use crate::status::Status;
use crate::{messages, output};

/// Write a wide table of profiles, for each well or with --treatment for each treatment
#[derive(Args)]
#[command(
    mut_args = only_for(Operation::Profiles),
    after_help = "Example:\n  cytofusion profiles results --kind mean --normalize mad-robustize --out profiles.parquet"
)]
pub struct Profiles {
    #[command(flatten)]
    flags: ProfileFlags,

    /// A .parquet, .csv or .json file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    #[command(flatten)]
    options: Flags<ExportOptions>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl Profiles {
    pub fn execute(self) -> Result<Status> {
        let (format, mut options) = (Format::of_file(&self.out)?, self.options.settings()?);
        let (config, folder) = self.flags.resolve(&self.settings)?;
        // A configuration's treatment is for its hits. Only the flag turns wells into treatments here.
        let by_treatment = self.settings.has("treatment");
        if by_treatment {
            options.treatment.clone_from(&config.treatment);
        }
        let context = Context::new(config)?;
        let results = folder.map(|folder| context.results_in(folder)).transpose()?;
        let inputs = results.as_ref().map(Results::inputs).transpose()?.unwrap_or_default();
        check_output("--out", &self.out, context.config(), &inputs)?;
        let export = context.profiles(results.as_ref(), &self.flags.scaling.settings()?, &options)?;
        messages::warnings(&export.warnings);

        let rows = counted(export.rows.num_rows(), if by_treatment { "treatment" } else { "well" });
        format.save(export.rows, &self.out)?;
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
