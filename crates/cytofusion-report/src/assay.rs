//! The readouts, the curves and the clusters, where the run has made them.

use cytofusion_analysis::curves::PHENOTYPE;
use cytofusion_core::Result;
use datafusion::prelude::SessionContext;
use serde_json::Value;

use crate::columns::{columns_of, if_there};

const MAX_CURVES: usize = 1000;
const MAX_READOUT_ROWS: usize = 5000;

/// Queries the tables of the assay. Returns each under its name in the page, and a note for each limit that cut rows
/// off.
pub(crate) async fn gather(
    context: &SessionContext,
    shows_profiles: bool,
) -> Result<(Vec<(&'static str, Value)>, Vec<String>)> {
    let leading = format!(
        "SELECT * FROM curves WHERE doses > 2 AND ({shows_profiles} OR readout <> '{PHENOTYPE}')
         ORDER BY is_active DESC, p_value, series, readout LIMIT {MAX_CURVES}"
    );
    let potencies =
        columns_of(context, "curves", &["ic50", "ic50_low", "ic50_high", "max_effect_percent", "auc"]).await;
    let potencies: String = potencies.iter().map(|name| format!(", {name}")).collect();
    let curves = format!(
        "SELECT series, readout, is_active, ec50, ec50_low, ec50_high, dose_unit, benchmark_dose, q_value, toxicity_window, reason{potencies}
         FROM ({leading}) ORDER BY is_active DESC, p_value, series, readout"
    );
    let points = format!(
        "SELECT series, readout, p.dose, p.value, p.sd, p.fitted FROM curve_points p JOIN ({leading}) USING (series, readout)
         ORDER BY series, readout, p.dose"
    );
    let rank = columns_of(context, "treatment_readouts", &["library_z"]).await;
    let rank: String = rank.iter().map(|name| format!(", {name}")).collect();
    let readouts = format!(
        "SELECT treatment, readout, wells, value, percent_of_control, percent_effect, ssmd, q_value, is_significant{rank}
         FROM treatment_readouts ORDER BY p_value NULLS LAST, abs(ssmd) DESC, treatment, readout LIMIT {MAX_READOUT_ROWS}"
    );
    let (curves, points, readouts, quality, clusters) = futures::try_join!(
        if_there(context, "curves", &curves),
        if_there(context, "curves", &points),
        if_there(context, "treatment_readouts", &readouts),
        if_there(
            context,
            "readout_qc",
            "SELECT readout, median(z_prime) AS z_prime FROM readout_qc GROUP BY 1 ORDER BY readout = 'cells', 1"
        ),
        if_there(
            context,
            "hit_clusters",
            "SELECT treatment, \"cluster\", x, y, markers, similarities FROM hit_clusters ORDER BY position"
        ),
    )?;
    let is_full = |table: &Value, limit: usize| table["q_value"].as_array().is_some_and(|rows| rows.len() == limit);
    let cuts = [
        (is_full(&curves, MAX_CURVES), "the weaker curves are only in the table curves"),
        (
            is_full(&readouts, MAX_READOUT_ROWS),
            "the readouts that changed least are only in the table treatment_readouts",
        ),
    ];
    let tables = vec![
        ("curves", curves),
        ("curvePoints", points),
        ("readouts", readouts),
        ("readoutQuality", quality),
        ("clusters", if shows_profiles { clusters } else { Value::Null }),
    ];
    Ok((tables, cuts.into_iter().filter(|(is_cut, _)| *is_cut).map(|(_, what)| what.into()).collect()))
}
