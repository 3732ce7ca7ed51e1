//! What the page shows, and what it leaves out to stay small.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use cytofusion_analysis::hits::shows_profiles;
use cytofusion_core::{Result, Severity, counted};
use cytofusion_engine::PendingResults;
use cytofusion_stats::hits::FALSE_DISCOVERY_RATE;
use serde_json::Value;

use crate::columns::{columns_of, has_cells, if_there, object, query, table};
use crate::paths::Paths;
use crate::{assay, heatmaps};

const MAX_HITS: usize = 2000;
/// The table `hit_bins` holds the distributions of only this many hits.
const HITS_WITH_BINS: usize = 1000;
const MAX_BINS: usize = 40_000;
const MAX_OTHERS: usize = 110_000;
const MAX_SET_ASIDE: usize = 20_000;
const MAX_FEATURES: usize = 10_000;
const MAX_WARNINGS: usize = 100;

pub(crate) async fn gather(results: &PendingResults) -> Result<Value> {
    let context = &results.context;
    // `score` writes the page anew, also over results of format 1, which have no self-check, effect size or remark.
    let self_check = match context.table_exist("self_check").unwrap_or(false) {
        true => "SELECT verdict, false_discovery_rate, mock_treatments, called FROM self_check",
        false => "SELECT 'unchecked' AS verdict",
    };
    let newer = columns_of(
        context,
        "hits",
        &["effect_size", "library_z", "remark", "is_positive_control", "reagents", "agreeing_reagents", "is_confirmed"],
    )
    .await;
    let newer_columns: String = newer.iter().map(|name| format!(", {name}")).collect();
    let kinds_of_control = columns_of(context, "hits", &["is_control", "is_positive_control"]).await;
    let screened = kinds_of_control.first().map_or("true".into(), |name| format!("NOT {name}"));
    let counts = format!(
        "SELECT count(*) AS treatments, count(*) FILTER (WHERE is_hit) AS hits, count(q_value) AS tested,
                count(*) FILTER (WHERE is_toxic) AS toxic, count(*) FILTER (WHERE is_hit AND possible_position_effect) AS position
         FROM hits WHERE {screened}"
    );
    // The hits keep the order of their table, in which toxic treatments that changed no feature come last.
    let hits = format!(
        "SELECT treatment, score, q_value, wells, agreeing_wells, relative_cells, is_toxic, possible_position_effect, moved{newer_columns}
         FROM hits WHERE is_hit ORDER BY coalesce(q_value < {FALSE_DISCOVERY_RATE}, false) DESC, score DESC NULLS LAST, treatment LIMIT {MAX_HITS}"
    );
    let others = format!(
        "SELECT treatment, score, q_value FROM hits WHERE NOT is_hit ORDER BY score DESC NULLS LAST, treatment LIMIT {MAX_OTHERS}"
    );
    let set_aside = format!("SELECT plate, well, field, reason FROM set_aside LIMIT {MAX_SET_ASIDE}");
    let bins = format!("SELECT treatment, feature, bin, percent, control_percent FROM hit_bins LIMIT {MAX_BINS}");
    let stability = format!("SELECT feature, stable_fraction, overdispersion FROM stability LIMIT {MAX_FEATURES}");
    let (counts, self_check, hits, bins, stability, plates, quality, files, run, (maps, mut left_out)) = futures::try_join!(
        query(context, &counts),
        query(context, self_check),
        query(context, &hits),
        if_there(context, "hit_bins", &bins),
        query(context, &stability),
        query(context, "SELECT plate, state, cells, reason FROM plates"),
        query(context, "SELECT plate, measure, value, feature FROM plate_qc"),
        query(context, "SELECT DISTINCT path, error FROM inputs WHERE error IS NOT NULL ORDER BY error LIMIT 100"),
        query(
            context,
            "SELECT to_char(started, '%Y-%m-%d %H:%M UTC') AS started, version FROM runs ORDER BY run DESC LIMIT 1"
        ),
        heatmaps::gather(context, &results.settings),
    )?;

    let all_hits = counts.column(1).as_primitive::<Int64Type>().value(0) as usize;
    let (others, set_aside, corrections, flags, (of_assay, cuts)) = futures::try_join!(
        query(context, &others),
        if_there(context, "set_aside", &set_aside),
        if_there(context, "corrections", "SELECT plate, kind, description FROM corrections"),
        if_there(context, "plate_flags", "SELECT plate, kind, message FROM plate_flags"),
        assay::gather(context, shows_profiles(stability.num_rows(), all_hits)),
    )?;
    left_out.extend(cuts);

    let cuts = [
        (all_hits > MAX_HITS, format!("all but the strongest {} are only in the table hits", counted(MAX_HITS, "hit"))),
        (
            has_cells(context) && all_hits > HITS_WITH_BINS
                || bins["bin"].as_array().is_some_and(|rows| rows.len() == MAX_BINS),
            "the weaker hits' distributions are only in the table fine_counts".into(),
        ),
        (
            stability.num_rows() == MAX_FEATURES,
            format!("only the first {} are plotted", counted(MAX_FEATURES, "feature")),
        ),
        (others.num_rows() == MAX_OTHERS, "the treatments with the lowest scores are only in the table hits".into()),
        (results.warnings.len() > MAX_WARNINGS, "further warnings are in manifest.json".into()),
    ];
    left_out.extend(cuts.into_iter().filter(|(is_cut, _)| *is_cut).map(|(_, what)| what));
    let tables: [(&str, &RecordBatch); _] = [
        ("counts", &counts),
        ("selfCheck", &self_check),
        ("hits", &hits),
        ("others", &others),
        ("stability", &stability),
        ("plates", &plates),
        ("quality", &quality),
        ("files", &files),
        ("run", &run),
    ];
    let mut tables: Value = tables.into_iter().map(|(name, rows)| Ok((name, table(rows)?))).collect::<Result<_>>()?;
    let has_flags = !flags.is_null();
    let optional = [("bins", bins), ("setAside", set_aside), ("corrections", corrections), ("flags", flags)];
    for (name, table) in of_assay.into_iter().chain(optional) {
        tables[name] = table;
    }
    let mut warnings: Value = results.warnings.iter().take(MAX_WARNINGS).map(ToString::to_string).collect();
    let mut settings = results.settings.clone();
    let paths = Paths::new(results.inputs.iter().map(String::as_str), &results.settings);
    [&mut warnings, &mut settings, &mut tables["files"]].into_iter().for_each(|texts| paths.shorten(texts));
    paths.shorten(&mut tables["plates"]);
    Ok(object([
        ("tables", tables),
        ("maps", maps),
        ("falseDiscoveryRate", FALSE_DISCOVERY_RATE.into()),
        ("warnings", warnings),
        ("graveWarnings", results.warnings.iter().filter(|warning| warning.severity == Severity::High).count().into()),
        ("hasCells", has_cells(context).into()),
        ("hasFlags", has_flags.into()),
        ("settings", settings),
        ("leftOut", left_out.into()),
    ]))
}
