//! The outcome of a run in words: whether the plates worked, what was found, and where to look.

use std::cmp::Reverse;
use std::time::Duration;

use cytofusion_core::{counted, first_few};
use itertools::Itertools;

use crate::{Config, FlagKind, HitSummary, PlateFlag, ReadoutSummary, Result, ScoreSummary, SelfCheckVerdict, Summary};
use crate::{FALSE_DISCOVERY_RATE, SIGNIFICANCE_LEVEL};

/// The most plate flags, and the most readouts, that get a line of their own.
const MAX_LISTED: usize = 4;

pub fn of_run(summary: &Summary, config: &Config, took: Duration) -> Result<Vec<String>> {
    let sections = [
        ("Did the plates work?", plates(summary)),
        ("What was found?", findings(summary, config)),
        ("Where to look", next_steps(summary, config)?),
    ];
    let mut lines = what_was_read(summary, took);
    for (heading, section) in sections {
        lines.push(format!("\n{heading}"));
        lines.extend(section.iter().map(|line| format!("  {line}")));
    }
    Ok(lines)
}

/// A line for each phenotype.
pub fn of_phenotypes(summary: &ScoreSummary) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, classes) in &summary.phenotypes {
        let shown = classes.iter().filter(|(class, cells)| !class.is_empty() || *cells > 0);
        let mut classes = shown.map(|(class, cells)| {
            format!("{}: {}", if class.is_empty() { "unclassified" } else { class }, counted(cells, "cell"))
        });
        lines.push(format!("Scored {name} in {} ({})", counted(summary.wells, "well"), classes.join("; ")));
    }
    lines
}

fn what_was_read(summary: &Summary, took: Duration) -> Vec<String> {
    let has_counts = !summary.is_table_of_wells || summary.cells > 0;
    let cells = if has_counts { format!("{}, ", counted(summary.cells, "cell")) } else { String::new() };
    let mut lines = vec![format!(
        "Analysed {}: {} ({}), {cells}{}, in {took:.1?}",
        counted(summary.plates, "plate"),
        counted(summary.wells, "well"),
        counted(summary.control_wells, "control"),
        counted(summary.features, "feature"),
    )];
    if !summary.changed_settings.is_empty() {
        lines.push(format!("Settings that differ from the last run's: {}", summary.changed_settings.join(", ")));
    }
    if summary.plates_read < summary.plates {
        let unchanged = summary.plates - summary.plates_read;
        lines.push(format!("Read {}; {unchanged} had not changed", counted(summary.plates_read, "plate")));
    }
    if !summary.archived.is_empty() {
        let plates = first_few(&summary.archived);
        lines.push(format!("Kept as archived, since their files are gone: {plates}; --prune drops them"));
    }
    if !summary.shelved.is_empty() {
        let plates = first_few(&summary.shelved);
        lines.push(format!("Left out of the tables, and kept since their files are gone: {plates}"));
    }
    if !summary.removed.is_empty() {
        lines.push(format!("Removed, as excluded or no longer among the inputs: {}", first_few(&summary.removed)));
    }
    lines
}

fn plates(summary: &Summary) -> Vec<String> {
    let hits = &summary.hits;
    let mut lines = Vec::new();
    if !summary.failures.is_empty() {
        let errors = counted(summary.failures.len(), "error");
        lines.push(format!("Left unfinished by {errors}; the table plates has each plate's state"));
    }
    lines.extend(flags(&summary.plate_flags));
    if hits.positive_controls > 0 && hits.untested < hits.treatments {
        let responded = hits.responding_positive_controls;
        lines.push(format!("Positive controls that responded: {responded} of {}", hits.positive_controls));
    }
    lines.extend(corrections(hits));
    lines
}

/// The lines about the gravest plate flags. Flags about files are left out, since they have been shown as errors.
fn flags(flags: &[PlateFlag]) -> Vec<String> {
    let flags = flags.iter().filter(|flag| flag.kind > FlagKind::NoFile).collect_vec();
    if flags.is_empty() {
        return vec!["No plate that was analysed is flagged".into()];
    }
    let plates = counted(flags.iter().map(|flag| &flag.plate).unique().count(), "plate");
    let mut lines = vec![format!("Flagged: {plates}; the table plate_flags has {}", counted(flags.len(), "flag"))];
    lines.extend(flags.iter().take(MAX_LISTED).map(|flag| format!("  {}: {}", flag.plate, flag.message)));
    lines
}

fn corrections(hits: &HitSummary) -> Vec<String> {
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

fn findings(summary: &Summary, config: &Config) -> Vec<String> {
    let unit = if config.replicate_columns().is_empty() { "well" } else { "treatment" };
    [hits(&summary.hits, unit), readouts(&summary.hits.readouts), of_phenotypes(&summary.scores)].concat()
}

fn hits(hits: &HitSummary, unit: &str) -> Vec<String> {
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
    let mut lines = vec![match check.verdict {
        SelfCheckVerdict::BorneOut => format!("Hits at a {percent:.0}% false discovery rate: {found}"),
        SelfCheckVerdict::Refuted => format!("Hits, of which up to {percent:.0}% may be false: {found}"),
        SelfCheckVerdict::TooFewControls => format!("Hits at q < {FALSE_DISCOVERY_RATE}: {found}"),
    }];
    if !hits.hits.is_empty() {
        lines.push(format!("Strongest: {}", first_few(&hits.hits)));
    }
    if let Some((confirmed, by_chance)) = hits.confirmed.zip(hits.confirmed_by_chance) {
        lines.push(format!("Confirmed by two reagents: {confirmed}, where chance would give {by_chance:.0}"));
    }
    let mocks = counted(check.mock_treatments, "mock treatment");
    lines.push(match check.verdict {
        SelfCheckVerdict::TooFewControls => {
            format!("Self-check: {mocks} made of controls cannot confirm a false discovery rate")
        }
        _ => format!(
            "Self-check: of {mocks} made of controls, {} had p < {SIGNIFICANCE_LEVEL} and {} would be hits",
            check.significant, check.called
        ),
    });
    lines
}

/// The readouts that the most treatments moved.
fn readouts(readouts: &[ReadoutSummary]) -> Vec<String> {
    let most_moved = readouts.iter().sorted_by_key(|readout| Reverse((readout.up + readout.down, readout.confirmed)));
    let mut lines = most_moved.take(MAX_LISTED).map(readout).collect_vec();
    if readouts.len() > MAX_LISTED {
        lines.push(format!("… and {}", counted(readouts.len() - MAX_LISTED, "other readout")));
    }
    lines
}

fn readout(readout: &ReadoutSummary) -> String {
    if !readout.is_tested {
        return format!("Readout {}: no p-values, since its noise is not known", readout.name);
    }
    let mut line = format!("Readout {}: {} up, {} down", readout.name, readout.up, readout.down);
    if let Some((confirmed, by_chance)) = readout.confirmed.zip(readout.confirmed_by_chance) {
        line += &format!("; {confirmed} confirmed by two reagents, where chance would give {by_chance:.0}");
    }
    line
}

fn next_steps(summary: &Summary, config: &Config) -> Result<Vec<String>> {
    let out = config.require_out()?;
    let tables = [
        ("hits", true),
        ("reagent_hits", config.reagent.is_some()),
        ("treatment_readouts", !summary.hits.readouts.is_empty()),
        ("curves", config.dose.is_some()),
        ("treatment_enrichment", !summary.scores.phenotypes.is_empty()),
    ];
    let tables = tables.iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name).join(", ");
    Ok(vec![
        format!("Open {} in a browser", out.join("report.html").display()),
        "For a workbook, give that folder to cytofusion export".into(),
        format!("For cytofusion sql --results, the main tables are: {tables}"),
    ])
}
