//! `cytofusion profiles`.

use std::path::PathBuf;

use clap::Args;
use cytofusion_core::counted;

use super::profile_flags::{FOR_TABLES_OF_WELLS, WellSources};
use crate::cli::config_flags::{ConfigFlags, on_results_for};
use crate::cli::flags::Flags;
use crate::cli::status::Status;
use crate::cli::{messages, output};
use crate::settings::Command;
use crate::{ExportOptions, Format, KindOptions, Preparation, ProfileTable, Result};

/// Write a wide table of profiles, for each well or with --treatment for each treatment
#[derive(Args)]
#[command(
    mut_args = on_results_for(Command::Profiles, FOR_TABLES_OF_WELLS),
    after_help = "Example:\n  cytofusion profiles results --kind mean --normalize mad-robustize --out profiles.parquet"
)]
pub struct ProfilesArgs {
    #[command(flatten)]
    sources: WellSources,
    /// A .parquet, .csv or .json file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Also list each column that was dropped, and why, in this file
    #[arg(long, value_name = "FILE")]
    dropped: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<ExportOptions>,
    #[command(flatten)]
    kind: Flags<KindOptions>,
    #[command(flatten)]
    preparation: Flags<Preparation>,
    #[command(flatten)]
    settings: ConfigFlags,
}

impl ProfilesArgs {
    pub fn execute(self) -> Result<Status> {
        let format = Format::of_file(&self.out)?;
        let dropped_format = self.dropped.as_deref().map(Format::of_file).transpose()?;
        let preparation = self.preparation.settings()?;
        let kind = self.kind.settings()?;
        let mut options = self.options.settings()?;
        // A configuration's treatment is for its hits. Only the flag turns wells into treatments here.
        let by_treatment = self.settings.has("treatment");
        let ((rows, columns), account) = self.sources.work(&self.settings, |context, results| {
            if by_treatment {
                options.treatment.clone_from(&context.config().treatment);
            }
            context.check_output("--out", &self.out, results)?;
            self.dropped.iter().try_for_each(|path| context.check_output("--dropped", path, results))?;
            let ProfileTable { rows, account } = context.profiles(results, &preparation, &kind, &options)?;
            let shape = rows.shape();
            format.save(rows, &self.out).map(|()| (shape, account))
        })?;
        if let Some((format, path)) = dropped_format.zip(self.dropped) {
            format.save(account.dropped, &path)?;
        }
        messages::warnings(&account.warnings);
        let rows = counted(rows, if by_treatment { "treatment" } else { "well" });
        let written = format!("Wrote {rows} by {} to {}", counted(columns, "column"), self.out.display());
        output::report(&[vec![written], account.notes].concat());
        Ok(Status::Done)
    }
}
