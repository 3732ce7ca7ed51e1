//! The readouts, the curves and the clusters, where the run has made them.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use cytofusion_analysis::curves::PHENOTYPE;
use cytofusion_core::{Result, counted};
use cytofusion_io::as_text;
use datafusion::prelude::{Expr, SessionContext, ident, lit};
use serde_json::Value;

use crate::columns::{Omission, further_columns, if_there, is_full, omissions, query, rows, table};

const MAX_CURVES: usize = 1000;
const MAX_CURVE_WELLS: usize = 40_000;

/// Readouts are shown whole, as many as have this many rows between them. It is enough for a genome.
const MAX_READOUT_ROWS: usize = 45_000;

/// The readouts' names. Those that most treatments changed come first, and the cell count last.
#[derive(Default)]
pub(crate) struct RankedReadouts {
    pub names: Vec<String>,
    treatments: usize,
    /// The wells that those treatments have.
    pub wells: usize,
}

impl RankedReadouts {
    pub async fn of(context: &SessionContext) -> Result<Self> {
        if !context.table_exist("treatment_readouts").unwrap_or(false) {
            return Ok(Self::default());
        }
        let sql = "SELECT readout, count(*) AS treatments, sum(wells) AS wells FROM treatment_readouts GROUP BY readout
                   ORDER BY readout = 'cells', count(*) FILTER (WHERE is_significant) DESC, readout";
        let rows = query(context, sql).await?;
        let most = |column: usize| arrow::compute::max(rows.column(column).as_primitive::<Int64Type>()).unwrap_or(0);
        let names = as_text(rows.column(0))?.iter().flatten().map(String::from).collect();
        Ok(Self { names, treatments: most(1) as usize, wells: most(2) as usize })
    }

    /// The condition that a row is of one of the first `count` readouts.
    pub fn among_first(&self, count: usize) -> Expr {
        ident("readout").in_list(self.names.iter().take(count).map(lit).collect(), false)
    }

    fn shown(&self) -> usize {
        (MAX_READOUT_ROWS / self.treatments.max(1)).max(1).min(self.names.len())
    }

    /// Some `columns` of `source` for the readouts on show, the most significant first; null without that table.
    async fn query(&self, context: &SessionContext, source: &str, columns: &str, keys: &[&str]) -> Result<Value> {
        if self.names.is_empty() || !context.table_exist(source).unwrap_or(false) {
            return Ok(Value::Null);
        }
        let optional = further_columns(context, source, &["library_z", "time"]).await;
        let chosen = context.sql(&format!("SELECT {columns}{optional}, p_value FROM {source}")).await.and_then(|all| {
            let order = ["p_value", "readout"].iter().chain(keys).map(|name| ident(*name).sort(true, false));
            let ranked = all.filter(self.among_first(self.shown()))?.sort(order.collect())?;
            ranked.limit(0, Some(MAX_READOUT_ROWS))?.drop_columns(&["p_value"])
        });
        table(&rows(chosen).await?)
    }
}

/// Queries the tables of the assay. Returns each under its name in the page, and what the limits left out.
pub(crate) async fn gather(
    context: &SessionContext,
    ranked: &RankedReadouts,
    shows_profiles: bool,
) -> Result<(Vec<(&'static str, Value)>, Vec<Omission>)> {
    let by_strength = "is_active DESC, p_value, series, readout";
    let leading = format!(
        "SELECT * FROM curves WHERE doses > 2 AND ({shows_profiles} OR readout <> '{PHENOTYPE}')
         ORDER BY {by_strength} LIMIT {MAX_CURVES}"
    );
    let potencies =
        further_columns(context, "curves", &["ic50", "ic50_low", "ic50_high", "max_effect_percent", "auc"]).await;
    let curves = format!(
        "SELECT series, readout, is_active, ec50, ec50_low, ec50_high, dose_unit, benchmark_dose, q_value, toxicity_window, reason{potencies}
         FROM ({leading}) ORDER BY {by_strength}"
    );
    let points = format!(
        "SELECT series, readout, p.dose, p.value, p.fitted FROM curve_points p JOIN ({leading}) USING (series, readout)
         ORDER BY series, readout, p.dose"
    );
    let keys = format!("SELECT series, readout, is_active, p_value FROM ({leading})");
    let curve_wells = format!(
        "SELECT series, readout, concat(plate, ' ', well) AS well, treatment, dose, value, left_out
         FROM curve_wells JOIN ({keys}) USING (series, readout) ORDER BY {by_strength}, dose, well LIMIT {MAX_CURVE_WELLS}"
    );
    let of_treatments = "treatment, readout, value, percent_of_control, percent_effect, ssmd, q_value, is_significant";
    let of_reagents = "treatment, reagent, readout, value, percent_of_control, q_value";
    let control_courses = "SELECT readout, r.time, median(r.value) AS value FROM well_readouts r JOIN wells w USING (plate, well)
                           WHERE w.is_control AND NOT r.is_set_aside AND r.time IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2";
    let times = "SELECT DISTINCT time_point FROM wells WHERE time_point IS NOT NULL ORDER BY 1";
    let quality = "SELECT readout, median(z_prime) AS z_prime FROM readout_qc GROUP BY 1 ORDER BY 1";
    let clusters = "SELECT treatment, \"cluster\", x, y, markers, similarities FROM hit_clusters ORDER BY position";
    let (curves, points, curve_wells, readouts, reagent_readouts, control_courses, times, quality, clusters) = futures::try_join!(
        if_there(context, "curves", &curves),
        if_there(context, "curves", &points),
        if_there(context, "curve_wells", &curve_wells),
        ranked.query(context, "treatment_readouts", of_treatments, &["treatment"]),
        ranked.query(context, "reagent_readouts", of_reagents, &["treatment", "reagent"]),
        if_there(context, "time_courses", control_courses),
        if_there(context, "wells", times),
        if_there(context, "readout_qc", quality),
        if_there(context, "hit_clusters", clusters),
    )?;
    let unshown = ranked.names.len() - ranked.shown();
    let left_out = omissions([
        (is_full(&curves, MAX_CURVES), "curves", "the weaker curves are only in the table curves".into()),
        (
            is_full(&curve_wells, MAX_CURVE_WELLS),
            "curves",
            "the weaker curves' wells are only in the table curve_wells".into(),
        ),
        (unshown > 0, "readouts", format!("the table treatment_readouts has {}", counted(unshown, "further readout"))),
        (
            is_full(&readouts, MAX_READOUT_ROWS),
            "readouts",
            "the treatments that changed least are only in the table treatment_readouts".into(),
        ),
        (
            is_full(&reagent_readouts, MAX_READOUT_ROWS),
            "hits",
            "the weakest reagents' readouts are only in the table reagent_readouts".into(),
        ),
    ]);
    let tables = vec![
        ("curves", curves),
        ("curvePoints", points),
        ("curveWells", curve_wells),
        ("readouts", readouts),
        ("readoutNames", serde_json::json!({"readout": ranked.names[..ranked.shown()]})),
        ("reagentReadouts", reagent_readouts),
        ("controlCourses", control_courses),
        ("times", times),
        ("readoutQuality", quality),
        ("clusters", if shows_profiles { clusters } else { Value::Null }),
    ];
    Ok((tables, left_out))
}
