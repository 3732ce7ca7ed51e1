//! The tables `plate_qc` and `plate_flags`: whether each plate can be trusted, from what other stages found.

use std::collections::HashMap;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::Float64Type;
use cytofusion_core::{Config, Result};
use cytofusion_io::as_text;
use cytofusion_stats::median;
use cytofusion_store::StoredRows;
use itertools::{Itertools, izip};

use super::flags::{ASSAY_FLAGS, FILE_FLAGS, FlagKind, PLATE_FLAGS, PlateFlag, flag_table};
use super::measures::{ASSAY_WINDOW, PLATE_PATTERNS, REPLICATE_AGREEMENT};
use super::replicate_flags::MIN_AGREEMENT;
use crate::stages::stage::{Stage, StageInputs, StageOutput};

const PLATE_QC: &str = "plate_qc";

/// These tables are in the order in which a plate's measures are listed.
const MEASURES: [&str; 3] = [PLATE_PATTERNS, REPLICATE_AGREEMENT, ASSAY_WINDOW];

/// Screeners' rules of thumb: the most empty wells, the fewest cells in a control as a share of the usual, the most
/// that those counts may vary, and the largest share of features that may depend on position.
const MAX_EMPTY: f64 = 0.1;
const MIN_CELLS: f64 = 0.5;
const MAX_CV: f64 = 0.4;
const MAX_PATTERN: f64 = 0.2;

/// The stage that writes `plate_qc` and `plate_flags`. Its summary is every [`PlateFlag`], the gravest first.
pub struct PlateQcStage;

impl Stage for PlateQcStage {
    const NAME: &str = PLATE_QC;
    const READS: &[&str] = &[MEASURES[0], MEASURES[1], MEASURES[2], FILE_FLAGS, ASSAY_FLAGS];
    const WRITES: &[&str] = &[PLATE_QC, PLATE_FLAGS];

    type Settings = ();

    fn settings(_: &Config) {}

    fn run((): &(), inputs: &StageInputs) -> Result<StageOutput> {
        let measures: Vec<StoredRows> = MEASURES.iter().map(|table| inputs.files.read(table)).try_collect()?;
        let mut flags = Vec::new();
        for table in [FILE_FLAGS, ASSAY_FLAGS].into_iter().filter(|table| !inputs.files.of(table).is_empty()) {
            flags.extend(PlateFlag::all_of(&inputs.files.read(table)?)?);
        }
        let is_explained = |flag: &PlateFlag| {
            let is_of_replicates = |kind| matches!(kind, FlagKind::TurnedRound | FlagKind::UnlikeReplicates);
            is_of_replicates(flag.kind)
                && flags.iter().any(|other| other.plate == flag.plate && is_of_replicates(other.kind))
        };
        let more = flags_of(&measures)?.into_iter().filter(|flag| !is_explained(flag)).collect_vec();
        flags.extend(more);
        flags.sort_by(|a, b| (a.kind, &a.plate).cmp(&(b.kind, &b.plate)));
        let tables = vec![(PLATE_QC, by_plate(&measures)?), (PLATE_FLAGS, flag_table(&flags)?)];
        Ok(StageOutput { tables, summary: serde_json::json!(flags), ..StageOutput::default() })
    }
}

fn by_plate(measures: &[StoredRows]) -> Result<RecordBatch> {
    let all = concat_batches(measures[0].batch.schema_ref(), measures.iter().map(|rows| &rows.batch))?;
    let plates = as_text(all.column(0))?;
    let by_plate = (0..all.num_rows() as u32).sorted_by_key(|&row| plates.value(row as usize));
    Ok(take_record_batch(&all, &UInt32Array::from_iter_values(by_plate))?)
}

/// The measures that break a rule of thumb.
fn flags_of(measures: &[StoredRows]) -> Result<Vec<PlateFlag>> {
    let mut plates = HashMap::<String, HashMap<String, f64>>::new();
    for rows in measures {
        let names = rows.texts("measure")?;
        let values = rows.numbers::<Float64Type>("value")?;
        for (plate, name, value) in izip!(&rows.texts("plate")?, &names, &values) {
            let own = plates.entry(plate.unwrap_or_default().into()).or_default();
            own.extend(name.map(String::from).zip(value));
        }
    }
    let usual_cells = median(plates.values().filter_map(|own| own.get("control_median_cells").copied()));

    let mut flags = Vec::new();
    for (plate, own) in &plates {
        let value = |name: &str| own.get(name).copied().unwrap_or(f64::NAN);
        let mut flag =
            |applies: bool, kind, text: String| flags.extend(applies.then(|| PlateFlag::new(plate, kind, text)));
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);

        let empty = value("empty_wells") / value("wells");
        flag(empty > MAX_EMPTY, FlagKind::EmptyWells, format!("{} of its wells are empty", percent(empty)));
        let cells = value("control_median_cells") / usual_cells.unwrap_or(f64::NAN);
        flag(cells < MIN_CELLS, FlagKind::FewCells, format!("its controls have {} of the usual cells", percent(cells)));
        let cv = value("control_cells_cv");
        flag(cv > MAX_CV, FlagKind::UnevenControls, format!("its controls' cell counts have a CV of {}", percent(cv)));
        let z_prime = value("z_prime");
        flag(
            z_prime < 0.0,
            FlagKind::NoWindow,
            format!("Z′ is {z_prime:.2}, so its positive and negative controls overlap"),
        );
        for (kind, place) in
            [(FlagKind::EdgeEffect, "edge"), (FlagKind::RowEffect, "row"), (FlagKind::ColumnEffect, "column")]
        {
            let share = value(&format!("{place}_effect"));
            let extent = if share < 1.0 { format!(" in {} of the features", percent(share)) } else { String::new() };
            flag(share > MAX_PATTERN, kind, format!("{place} effect{extent}, as measured"));
        }
        let agreement = value(REPLICATE_AGREEMENT);
        let message = format!("its hits are unlike their replicates, with a similarity of {agreement:.2}");
        flag(agreement < MIN_AGREEMENT, FlagKind::UnlikeReplicates, message);
    }
    Ok(flags)
}
