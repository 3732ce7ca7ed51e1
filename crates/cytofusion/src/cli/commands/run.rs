//! `cytofusion run`, and its summary in words.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::{Config, Context, Error, FlagKind, HitSummary, PlateFlag, ReadoutSummary, Result, Summary, Verdict};
use crate::{FALSE_DISCOVERY_RATE, SIGNIFICANCE_LEVEL};
use clap::Args;
use cytofusion_core::{counted, first_few};
use itertools::Itertools;

use crate::cli::config_flags::ConfigFlags;
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// The share of control wells that must pass for the summary to call a feature stable.
const STABLE: f64 = 0.9;

/// So many flags, and so many readouts, get a line of their own.
const MAX_LISTED: usize = 4;

/// Compare every well with the negative controls, call hits, and write the result tables
#[derive(Args)]
#[command(
    after_help = "Example:\n  cytofusion run plates/ --platemap map.csv --controls \"compound = 'DMSO'\" --out results"
)]
pub struct Run {
    /// Tables of cells or of wells, exports or databases: files, folders, globs or s3:// URLs
    cells: Vec<PathBuf>,

    /// The folder or s3:// URL for the results. Only what has changed since its last run is done again
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl Run {
    pub fn execute(self) -> Result<Status> {
        let started = Instant::now();
        super::scheduled::carry_out(&self.settings, &self.cells, self.out, Context::run, |summary, config| {
            let unit = if config.replicate_columns().is_empty() { "well" } else { "treatment" };
            messages::warnings(&summary.warnings);
            messages::errors(&summary.failures);
            messages::waiting(&summary.waiting);
            if !summary.stale.is_empty() {
                messages::note(format!("keeping earlier rows, marked stale: {}", first_few(&summary.stale)));
            }
            match summary.plates {
                0 if summary.failures.is_empty() && !summary.waiting.is_empty() => return Ok(Status::Done),
                0 => return Err(Error::failed("no plate could be analysed")),
                _ => output::report(&describe(summary, config, unit, started.elapsed())?),
            }
            Ok(if summary.failures.is_empty() { Status::Done } else { Status::PartlyDone })
        })
    }
}

fn describe(summary: &Summary, config: &Config, unit: &str, took: Duration) -> Result<Vec<String>> {
    let tested = &summary.stable_fractions;
    let stable = tested.iter().filter(|&&fraction| fraction >= STABLE).count();
    let has_cells = !summary.is_table_of_wells;
    let cells = (has_cells || summary.cells > 0).then(|| format!("{}, ", counted(summary.cells, "cell")));
    let mut lines = vec![format!(
        "Analysed {}: {} ({}), {}{}, in {took:.1?}",
        counted(summary.plates, "plate"),
        counted(summary.wells, "well"),
        counted(summary.control_wells, "control"),
        cells.unwrap_or_default(),
        counted(summary.features, "feature"),
    )];
    if has_cells {
        let of_tested = counted(tested.len(), "feature");
        lines.push(format!("Stable in at least {}% of control wells: {stable} of {of_tested}", STABLE * 100.0));
    }
    if summary.plates_read < summary.plates {
        let unchanged = summary.plates - summary.plates_read;
        lines.insert(1, format!("Read {}; {unchanged} had not changed", counted(summary.plates_read, "plate")));
    }
    if !summary.changed_settings.is_empty() {
        lines.insert(1, format!("Settings that differ from the last run's: {}", summary.changed_settings.join(", ")));
    }
    if has_cells && summary.features > tested.len() {
        lines.push(format!(
            "Too tied, constant or empty to test: {}",
            counted(summary.features - tested.len(), "feature")
        ));
    }
    lines.extend(describe_flags(&summary.plate_flags));
    lines.extend(describe_corrections(&summary.hits));
    lines.extend(describe_hits(&summary.hits, unit));
    lines.extend(super::score::describe(&summary.scores));
    if !summary.archived.is_empty() {
        lines.push(format!(
            "Kept as archived, since their files are gone: {}; --prune drops them",
            first_few(&summary.archived)
        ));
    }
    if !summary.shelved.is_empty() {
        lines.push(format!(
            "Left out of the tables, and kept since their files are gone: {}",
            first_few(&summary.shelved)
        ));
    }
    if !summary.removed.is_empty() {
        lines.push(format!("Removed, as excluded or no longer among the inputs: {}", first_few(&summary.removed)));
    }
    if !summary.failures.is_empty() {
        lines.push(format!(
            "Left unfinished by {}; the table plates has each plate's state",
            counted(summary.failures.len(), "error")
        ));
    }
    lines.extend(describe_readouts(&summary.hits.readouts));
    lines.extend(config.dose.as_ref().map(|_| "Dose–response fits are in the table curves".into()));
    let out = config.require_out()?.display();
    lines.push(format!(
        "Results are in {out}; open report.html there, or use cytofusion export or cytofusion sql --results"
    ));
    Ok(lines)
}

/// The gravest flags. Those about files have been shown as errors.
fn describe_flags(flags: &[PlateFlag]) -> Vec<String> {
    let flags = flags.iter().filter(|flag| flag.kind > FlagKind::NoFile).collect_vec();
    let plates = flags.iter().map(|flag| &flag.plate).unique().count();
    let headline =
        format!("Flagged: {}; the table plate_flags has {}", counted(plates, "plate"), counted(flags.len(), "flag"));
    let gravest = flags.iter().take(MAX_LISTED).map(|flag| format!("  {}: {}", flag.plate, flag.message));
    (plates > 0).then_some(headline).into_iter().chain(gravest).collect()
}

fn describe_readouts(readouts: &[ReadoutSummary]) -> Vec<String> {
    let describe = |readout: &ReadoutSummary| {
        if !readout.is_tested {
            return format!("  {}: no p-values, since its noise is not known", readout.name);
        }
        let genes = readout.confirmed.zip(readout.confirmed_by_chance).map(|(confirmed, by_chance)| {
            format!("; {confirmed} confirmed by two reagents, where chance would give {by_chance:.0}")
        });
        format!("  {}: {} up, {} down{}", readout.name, readout.up, readout.down, genes.unwrap_or_default())
    };
    let most_moved =
        readouts.iter().sorted_by_key(|readout| std::cmp::Reverse((readout.up + readout.down, readout.confirmed)));
    let headline = "Readouts are in the tables well_readouts and treatment_readouts";
    readouts.first().map(|_| headline.into()).into_iter().chain(most_moved.take(MAX_LISTED).map(describe)).collect()
}

fn describe_corrections(hits: &HitSummary) -> Vec<String> {
    let mut lines = Vec::new();
    if hits.plates_corrected_for_position > 0 {
        let plates = counted(hits.plates_corrected_for_position, "plate");
        lines.push(format!("Corrected for position: {plates}; see the table corrections"));
    }
    if hits.treatments_corrected_unconfirmed > 0 {
        let treatments = counted(hits.treatments_corrected_unconfirmed, "treatment");
        lines.push(format!(
            "No control confirms the correction of {treatments}; see remark in the table hits, or use --no-corrections"
        ));
    }
    let set_aside = [(hits.wells_set_aside, "well"), (hits.fields_set_aside, "field")];
    let set_aside =
        set_aside.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| counted(count, what)).join(" and ");
    if !set_aside.is_empty() {
        lines.push(format!("Set aside: {set_aside}; see the table set_aside"));
    }
    lines
}

fn describe_hits(hits: &HitSummary, unit: &str) -> Vec<String> {
    let among = [
        (hits.toxic, "toxic"),
        (hits.possible_position_effects, "possibly from position"),
        (hits.untested, "without a p-value"),
    ];
    let among = among.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).join("");
    let found = format!("{} of {}{among}", hits.hits.len(), counted(hits.treatments, unit));
    let Some(check) = hits.self_check.filter(|_| hits.untested < hits.treatments) else {
        return vec![format!("Hits: {found}")];
    };
    let percent = 100.0 * check.false_discovery_rate.unwrap_or(FALSE_DISCOVERY_RATE);
    let mocks = counted(check.mock_treatments, "mock treatment");
    let tried = format!(
        "Self-check: of {mocks} made of controls, {} had p < {SIGNIFICANCE_LEVEL} and {} would be hits",
        check.significant, check.called
    );
    let mut lines = match check.verdict {
        Verdict::BorneOut => vec![tried, format!("Hits at a {percent:.0}% false discovery rate: {found}")],
        Verdict::Refuted => vec![tried, format!("Hits, of which up to {percent:.0}% may be false: {found}")],
        Verdict::TooFewControls => vec![
            format!("Self-check: {mocks} made of controls cannot confirm a false discovery rate"),
            format!("Hits at q < {FALSE_DISCOVERY_RATE}: {found}"),
        ],
    };
    lines.extend(hits.confirmed.zip(hits.confirmed_by_chance).map(|(confirmed, by_chance)| {
        format!("Confirmed by two reagents: {confirmed}, where chance would give {by_chance:.0}; the table reagent_hits has each reagent")
    }));
    lines.extend((!hits.hits.is_empty()).then(|| format!("Strongest: {}", first_few(&hits.hits))));
    if hits.positive_controls > 0 {
        lines.push(format!(
            "Positive controls that responded: {} of {}",
            hits.responding_positive_controls, hits.positive_controls
        ));
    }
    lines
}
