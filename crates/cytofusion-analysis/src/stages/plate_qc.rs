//! The table `plate_qc`: whether each plate can be trusted, from the measures that other stages took.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use cytofusion_core::{Config, Result};
use cytofusion_io::as_text;
use itertools::Itertools;

use super::measures::{ASSAY_WINDOW, PLATE_PATTERNS, REPLICATE_AGREEMENT};
use crate::stage::{Stage, StageInputs, StageOutput};

const PLATE_QC: &str = "plate_qc";

pub(super) struct PlateQcStage;

impl Stage for PlateQcStage {
    const NAME: &str = PLATE_QC;
    /// These tables are in the order in which a plate's measures are listed.
    const READS: &[&str] = &[PLATE_PATTERNS, REPLICATE_AGREEMENT, ASSAY_WINDOW];
    const WRITES: &[&str] = &[PLATE_QC];

    type Settings = ();

    fn settings(_: &Config) {}

    fn run((): &(), inputs: &StageInputs) -> Result<StageOutput> {
        let tables: Vec<RecordBatch> =
            Self::READS.iter().map(|table| inputs.files.read(table).map(|rows| rows.batch)).try_collect()?;
        let all = concat_batches(tables[0].schema_ref(), &tables)?;
        let plates = as_text(all.column(0))?;
        let by_plate = (0..all.num_rows() as u32).sorted_by_key(|&row| plates.value(row as usize));
        let rows = take_record_batch(&all, &UInt32Array::from_iter_values(by_plate))?;
        Ok(StageOutput { tables: vec![(PLATE_QC, rows)], ..StageOutput::default() })
    }
}
