//! The tables of the workbook.

use arrow::array::{AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::compute::kernels::cmp::neq;
use arrow::compute::{filter_record_batch, not};
use cytofusion_analysis::curves::PHENOTYPE;
use cytofusion_analysis::hits::shows_profiles;
use cytofusion_core::{Result, Warning, counted};
use cytofusion_store::StoredRows;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;
use serde_json::Value;

use super::output_sheet::{MAX_COLUMNS, MAX_ROWS, OutputSheet};
use super::ranked;
use super::wide::Wide;
use crate::results::Results;

/// The columns that the wide sheet has for each readout, where the results have them.
const OF_READOUTS: [&str; 10] = [
    "value",
    "percent_of_control",
    "percent_effect",
    "ssmd",
    "direction",
    "q_value",
    "library_z",
    "agreeing_reagents",
    "is_confirmed",
    "second_best_percent",
];

/// The sheets that repeat a table of the results, if it is there.
const PLAIN: [(&str, &str); 8] = [
    ("Reagents", "reagent_hits"),
    ("Reagent readouts", "reagent_readouts"),
    ("Curves", "curves"),
    ("Well readouts", "well_readouts"),
    ("Time courses", "time_courses"),
    ("Enrichment", "treatment_enrichment"),
    ("Separating features", "separating_features"),
    ("Plate flags", "plate_flags"),
];

const GENES: &str = "Genes";

/// The most rows of `well_readouts` that get a sheet. More would make the workbook slow to open, and it has the plates'
/// grids anyway.
const MAX_WELL_ROWS: usize = 200_000;

/// A table of the results, in its own order; `None` if they lack it.
pub(super) fn stored(results: &Results, table: &str) -> Result<Option<StoredRows>> {
    let files = results.snapshot.files();
    results.context.resources.install(|| (!files.of(table).is_empty()).then(|| files.read(table)).transpose())
}

fn required(results: &Results, table: &str) -> Result<StoredRows> {
    results.context.resources.install(|| results.snapshot.files().read(table))
}

/// Whether rescue, clusters and the curves of the whole phenotype mean something in these results.
fn has_profiles(results: &Results) -> Result<bool> {
    let features = required(results, "stability")?.batch.num_rows();
    Ok(shows_profiles(features, required(results, "hits")?.flags("is_hit")?.true_count()))
}

/// The rows of a table that get a sheet, if any do.
fn shown_rows(results: &Results, table: &str) -> Result<Option<RecordBatch>> {
    let Some(rows) = stored(results, table)? else { return Ok(None) };
    Ok(match table {
        "curves" if !has_profiles(results)? => {
            let is_of_readout = neq(&rows.texts("readout")?, &StringArray::new_scalar(PHENOTYPE))?;
            Some(filter_record_batch(&rows.batch, &is_of_readout)?)
        }
        _ => Some(rows.batch),
    })
}

impl OutputSheet {
    /// Every table, with the settings last. What does not fit is left out, and named there and in `warnings`.
    pub fn all(results: &Results, warnings: &mut Vec<Warning>) -> Result<Vec<Self>> {
        let treatments = Self::treatments(results)?;
        let calls = required(results, "hits")?;
        let mut sheets = Vec::new();
        if let Some(readouts) = stored(results, "treatment_readouts")? {
            sheets = ranked::sheets(&calls, &readouts, warnings)?;
        }
        sheets.push(Self::new("Hits", filter_record_batch(&treatments.rows, &calls.flags("is_hit")?)?));
        sheets.extend(treatments.without_controls_among_genes()?);
        for (name, table) in PLAIN {
            let Some(rows) = shown_rows(results, table)? else { continue };
            if rows.num_rows() <= if table == "well_readouts" { MAX_WELL_ROWS } else { MAX_ROWS } {
                sheets.push(Self::new(name, rows));
            } else {
                let headline = format!("the workbook leaves out the {} of {table}", counted(rows.num_rows(), "row"));
                warnings
                    .push(Warning::new(headline).detail(format!("export them to a .csv file with --table {table}")));
            }
        }
        let mut plates = Wide::of(required(results, "plates")?, "plate");
        plates.add(stored(results, "plate_qc")?, Some("measure"), &["value"])?;
        plates.add(
            stored(results, "readout_qc")?,
            Some("readout"),
            &["z_prime", "ssmd", "negative_median", "negative_cv"],
        )?;
        sheets.push(Self::new("Plate quality", by_time(plates.finish()?)?));
        for sheet in sheets.iter_mut().filter(|sheet| sheet.rows.num_columns() > MAX_COLUMNS) {
            let columns = counted(sheet.rows.num_columns() - MAX_COLUMNS, "column");
            let warning = Warning::new(format!("the sheet {} has no room for its last {columns}", sheet.name));
            warnings.push(warning.detail("export to a .csv file, or name fewer --readouts"));
            sheet.rows = sheet.rows.project(&(0..MAX_COLUMNS).collect_vec())?;
        }
        sheets.push(Self::settings(results, warnings)?);
        Ok(sheets)
    }

    /// A row for each treatment or gene: its call, its rescue and its cluster, and then its readouts.
    pub fn treatments(results: &Results) -> Result<Self> {
        let mut wide = Wide::of(required(results, "hits")?, "treatment");
        if has_profiles(results)? {
            wide.add(stored(results, "treatment_rescue")?, None, &["rescue", "off_axis"])?;
            wide.add(stored(results, "hit_clusters")?, None, &["cluster"])?;
        }
        wide.add(stored(results, "treatment_readouts")?, Some("readout"), &OF_READOUTS)?;
        Ok(Self::new(if results.config()?.reagent.is_some() { GENES } else { "Treatments" }, wide.finish()?))
    }

    /// The sheet, and if it lists genes, another for the controls that were among them.
    fn without_controls_among_genes(self) -> Result<Vec<Self>> {
        let is_control = self.rows.column_by_name("is_control").and_then(|flags| flags.as_boolean_opt());
        let Some(is_control) = is_control.filter(|flags| self.name == GENES && flags.true_count() > 0) else {
            return Ok(vec![self]);
        };
        let genes = filter_record_batch(&self.rows, &not(is_control)?)?;
        let controls = filter_record_batch(&self.rows, is_control)?;
        Ok(vec![Self::new(GENES, genes), Self::new("Controls", controls)])
    }

    /// The sheet of settings and warnings. The workbook is made to be mailed, so it tells no more of a path than the
    /// report does.
    fn settings(results: &Results, of_workbook: &[Warning]) -> Result<Self> {
        let manifest = &results.snapshot.manifest;
        let warnings = results.warnings().iter().chain(of_workbook).map(ToString::to_string).collect_vec();
        let mut texts = serde_json::json!([manifest.settings, warnings]);
        cytofusion_report::Paths::new(manifest.inputs.iter().map(|input| input.path.as_str()), &manifest.settings)
            .shorten(&mut texts);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut rows = vec![("written by", manifest.written_by.clone())];
        for (name, value) in texts[0].as_object().into_iter().flatten() {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            rows.extend(
                values
                    .iter()
                    .filter(|value| !value.is_null() && **value != false)
                    .map(|value| (name.as_str(), text(value))),
            );
        }
        rows.extend(texts[1].as_array().into_iter().flatten().map(|warning| ("warning", text(warning))));
        Ok(Self::new(
            "Settings",
            TableBuilder::of(&rows).text("setting", |row| Some(row.0)).text("value", |row| Some(&row.1)).finish()?,
        ))
    }
}

/// Rows in the order of their plates, in which `P@2` comes before `P@10`.
fn by_time(rows: RecordBatch) -> Result<RecordBatch> {
    let plates = cytofusion_io::as_text(rows.column(0))?;
    let key = |row: u32| {
        let name = plates.value(row as usize);
        name.rsplit_once('@').and_then(|(barcode, time)| Some((barcode, time.parse().ok()?))).unwrap_or((name, 0.0_f64))
    };
    let order =
        (0..rows.num_rows() as u32).sorted_by(|&a, &b| key(a).0.cmp(key(b).0).then(key(a).1.total_cmp(&key(b).1)));
    Ok(arrow::compute::take_record_batch(&rows, &UInt32Array::from_iter_values(order))?)
}
