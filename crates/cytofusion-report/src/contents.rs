//! What the page shows, and what it leaves out to stay small.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use cytofusion_analysis::hits::shows_profiles;
use cytofusion_core::{Result, Severity, counted};
use cytofusion_engine::PendingResults;
use cytofusion_stats::hits::FALSE_DISCOVERY_RATE;
use serde_json::{Value, json};

use crate::assay::{self, RankedReadouts};
use crate::columns::{columns_of, further_columns, has_cells, if_there, is_full, object, omissions, query, table};
use crate::heatmaps;
use crate::paths::Paths;

/// The most treatments that have all their columns, the most that name the features that moved, and the most further
/// ones, which have only a score and a verdict.
const MAX_IN_FULL: usize = 25_000;
const MAX_WITH_FEATURES: usize = 3000;
const MAX_OTHERS: usize = 90_000;
/// The table `hit_bins` holds the distributions of only this many hits.
const HITS_WITH_BINS: usize = 1000;
const MAX_BINS: usize = 40_000;
const MAX_REAGENTS: usize = 50_000;
const MAX_SET_ASIDE: usize = 20_000;
const MAX_FEATURES: usize = 10_000;
const MAX_WARNINGS: usize = 100;

/// The columns of `hits` that depend on the settings, or that results of format 1 lack.
const OPTIONAL_COLUMNS: [&str; 8] = [
    "effect_size",
    "library_z",
    "remark",
    "is_control",
    "is_positive_control",
    "reagents",
    "agreeing_reagents",
    "is_confirmed",
];

pub(crate) async fn gather(results: &PendingResults) -> Result<Value> {
    let context = &results.context;
    // `score` writes the page anew, also over results of format 1, which have no self-check.
    let self_check = match context.table_exist("self_check").unwrap_or(false) {
        true => "SELECT verdict, false_discovery_rate, mock_treatments, called FROM self_check",
        false => "SELECT 'unchecked' AS verdict",
    };
    let kinds_of_control = columns_of(context, "hits", &["is_control", "is_positive_control"]).await;
    let screened = kinds_of_control.first().map_or("true".into(), |name| format!("NOT {name}"));
    let counts = format!(
        "SELECT count(*) AS treatments, count(*) FILTER (WHERE is_hit) AS hits, count(q_value) AS tested,
                count(*) FILTER (WHERE is_toxic) AS toxic, count(*) FILTER (WHERE is_hit AND possible_position_effect) AS position
         FROM hits WHERE {screened}"
    );
    // The hits keep the order of their table, in which toxic treatments that changed no feature come last. The controls
    // follow them, so that no limit leaves those out.
    let ranked = format!(
        "ORDER BY is_hit DESC, coalesce(is_hit AND q_value < {FALSE_DISCOVERY_RATE}, false) DESC, {screened},
                  score DESC NULLS LAST, treatment"
    );
    let optional = further_columns(context, "hits", &OPTIONAL_COLUMNS).await;
    let treatments = format!(
        "SELECT treatment, is_hit, score, q_value, wells, agreeing_wells, relative_cells, is_toxic,
                possible_position_effect{optional} FROM hits {ranked} LIMIT {MAX_IN_FULL}"
    );
    let moved = format!("SELECT treatment, moved FROM hits WHERE moved IS NOT NULL {ranked} LIMIT {MAX_WITH_FEATURES}");
    let ends = further_columns(context, "hit_bins", &["lower", "upper"]).await;
    let bins = format!("SELECT treatment, feature, bin, percent, control_percent{ends} FROM hit_bins LIMIT {MAX_BINS}");
    let stability = format!("SELECT feature, stable_fraction, overdispersion FROM stability LIMIT {MAX_FEATURES}");
    let readouts = RankedReadouts::of(context).await?;
    let (counts, self_check, treatments, moved, bins, stability, plates, quality, files, run, (maps, mut left_out)) = futures::try_join!(
        query(context, &counts),
        query(context, self_check),
        query(context, &treatments),
        query(context, &moved),
        if_there(context, "hit_bins", &bins),
        query(context, &stability),
        query(context, "SELECT plate, state, cells, reason FROM plates"),
        query(context, "SELECT plate, measure, value, feature FROM plate_qc"),
        query(context, "SELECT DISTINCT path, error FROM inputs WHERE error IS NOT NULL ORDER BY error LIMIT 100"),
        query(
            context,
            "SELECT to_char(started, '%Y-%m-%d %H:%M UTC') AS started, version FROM runs ORDER BY run DESC LIMIT 1"
        ),
        heatmaps::gather(context, &results.settings, &readouts),
    )?;

    let all_hits = counts.column(1).as_primitive::<Int64Type>().value(0) as usize;
    let others = async {
        if treatments.num_rows() < MAX_IN_FULL {
            return Ok(Value::Null);
        }
        let columns = "treatment, is_hit, score, q_value";
        if_there(
            context,
            "hits",
            &format!("SELECT {columns} FROM hits {ranked} LIMIT {MAX_OTHERS} OFFSET {MAX_IN_FULL}"),
        )
        .await
    };
    let reagents = format!(
        "SELECT treatment, reagent, relative_cells, effect_size, q_value, is_hit, agrees FROM reagent_hits
         ORDER BY q_value NULLS LAST, treatment, reagent LIMIT {MAX_REAGENTS}"
    );
    let set_aside = format!("SELECT plate, well, field, reason FROM set_aside LIMIT {MAX_SET_ASIDE}");
    let set_aside_counts = "SELECT plate, count(*) - count(field) AS wells, count(field) AS fields FROM set_aside
                            GROUP BY plate ORDER BY plate";
    let (others, reagents, set_aside, set_aside_counts, corrections, flags, (of_assay, of_assay_left_out)) = futures::try_join!(
        others,
        if_there(context, "reagent_hits", &reagents),
        if_there(context, "set_aside", &set_aside),
        if_there(context, "set_aside", set_aside_counts),
        if_there(context, "corrections", "SELECT plate, kind, description FROM corrections"),
        if_there(context, "plate_flags", "SELECT plate, kind, message FROM plate_flags"),
        assay::gather(context, &readouts, shows_profiles(stability.num_rows(), all_hits)),
    )?;

    let strongest = |count: usize| format!("the first {}", counted(count, "treatment"));
    let lacks_bins = (has_cells(context) && all_hits > HITS_WITH_BINS) || is_full(&bins, MAX_BINS);
    left_out.extend(of_assay_left_out);
    left_out.extend(omissions([
        (treatments.num_rows() == MAX_IN_FULL, "hits", format!("only {} have all the columns", strongest(MAX_IN_FULL))),
        (
            is_full(&others, MAX_OTHERS),
            "hits",
            "the treatments with the lowest scores are only in the table hits".into(),
        ),
        (
            moved.num_rows() == MAX_WITH_FEATURES,
            "hits",
            format!("the features that moved are named only for {}", strongest(MAX_WITH_FEATURES)),
        ),
        (lacks_bins, "hits", "the weaker hits' distributions are only in the table fine_counts".into()),
        (is_full(&reagents, MAX_REAGENTS), "hits", "the weakest reagents are only in the table reagent_hits".into()),
        (is_full(&set_aside, MAX_SET_ASIDE), "plates", "the table set_aside has more than can be marked here".into()),
        (
            stability.num_rows() == MAX_FEATURES,
            "features",
            format!("only the first {} are plotted", counted(MAX_FEATURES, "feature")),
        ),
        (results.warnings.len() > MAX_WARNINGS, "problems", "further warnings are in manifest.json".into()),
    ]));
    let tables: [(&str, &RecordBatch); _] = [
        ("counts", &counts),
        ("selfCheck", &self_check),
        ("treatments", &treatments),
        ("moved", &moved),
        ("stability", &stability),
        ("plates", &plates),
        ("quality", &quality),
        ("files", &files),
        ("run", &run),
    ];
    let mut tables: Value = tables.into_iter().map(|(name, rows)| Ok((name, table(rows)?))).collect::<Result<_>>()?;
    let has_flags = !flags.is_null();
    let optional = [
        ("others", others),
        ("reagents", reagents),
        ("bins", bins),
        ("setAside", set_aside),
        ("setAsideCounts", set_aside_counts),
        ("corrections", corrections),
        ("flags", flags),
    ];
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
        ("leftOut", left_out.iter().map(|omission| json!([omission.section, omission.text])).collect()),
    ]))
}
