//! Tests that a stage sees what it declares, and runs again exactly when that changes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Float64Type, Int64Type};
use cytofusion_analysis::quality::stability::StabilityStage;
use cytofusion_analysis::stages::{AnyStage, RunScope, Stage, StageInputs, StageOutput, run_stages};
use cytofusion_core::{Config, Resources, Result};
use cytofusion_store::tables::{STABILITY, batch, required};
use cytofusion_store::{Manifest, RunKind, TableFiles, Transaction};

static RUNS: AtomicUsize = AtomicUsize::new(0);

/// Counts the features of the table `stability`, and records the number of bins.
struct Census;

impl Stage for Census {
    const NAME: &str = "census";
    const READS: &[&str] = &[STABILITY];
    const WRITES: &[&str] = &["census"];

    type Settings = usize;

    fn settings(config: &Config) -> usize {
        config.bins.get()
    }

    fn run(bins: &usize, inputs: &StageInputs) -> Result<StageOutput> {
        RUNS.fetch_add(1, Ordering::Relaxed);
        assert!(inputs.files.read("features").is_err(), "it was given a table that it does not declare");
        let features = inputs.files.read(STABILITY)?.batch.num_rows();
        let rows = batch([required("values", Int64Array::from(vec![(features * bins) as i64]))])?;
        Ok(StageOutput { tables: vec![("census", rows)], ..StageOutput::default() })
    }
}

fn one_well() -> RecordBatch {
    let text = |text: &str| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let mut columns = vec![("plate", text("P1")), ("well", text("A01")), ("control_group", text("P1"))];
    columns.push(("cells", Arc::new(Int64Array::from(vec![100]))));
    columns.extend(["well_row", "well_column"].map(|name| (name, Arc::new(Int32Array::from(vec![1])) as _)));
    let flags = ["is_control", "is_positive_control", "is_reference", "is_excluded", "is_listed"];
    columns.extend(flags.map(|name| (name, Arc::new(BooleanArray::from(vec![false])) as _)));
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Runs both stages on one feature that has 10 and 30 control wells on two plates, of which `stable` pass.
fn run(folder: &Path, config: &Config, stable: [i64; 2]) -> Result<TableFiles> {
    let transaction = Transaction::begin(folder, RunKind::Run, &[])?;
    let features = batch([
        required("feature", StringArray::from(vec!["size"; 2])),
        required("control_wells", Int64Array::from(vec![10, 30])),
        required("stable_wells", Int64Array::from(stable.to_vec())),
        required("control_cells", Int64Array::from(vec![1000, 3000])),
        required("dispersion", Float64Array::from(vec![1.0; 2])),
    ])?;
    let mut manifest = Manifest::new(transaction.run, config.recorded(), Vec::new());
    for (table, rows) in [("wells", one_well()), ("features", features)] {
        manifest.parts.push(transaction.store.write(table, "screen", &rows)?);
    }
    let resources = Resources::new(None, None)?;
    let scope =
        RunScope { features: &["size"], room: 1 << 30, scratch: transaction.store.scratch(), resources: &resources };
    run_stages(&[AnyStage::of::<Census>(), AnyStage::of::<StabilityStage>()], &transaction, &mut manifest, &scope)?;
    let files = transaction.store.files(&manifest.parts, &manifest);
    transaction.save_cache(false).and_then(|()| transaction.commit(manifest)).map(|()| files)
}

#[test]
fn a_stage_runs_after_those_that_it_reads_and_only_when_its_inputs_change() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let with_bins = Config { bins: "3".parse().unwrap(), ..Config::default() };
    for (config, stable, runs, fraction, values) in [
        (Config::default(), [9, 21], 1, 0.75, 5),
        (Config { medians: true, ..Config::default() }, [9, 21], 1, 0.75, 5),
        (with_bins.clone(), [9, 21], 2, 0.75, 3),
        (with_bins, [5, 15], 3, 0.5, 3),
    ] {
        let files = run(folder.path(), &config, stable)?;
        assert_eq!(RUNS.load(Ordering::Relaxed), runs);
        assert_eq!(files.read(STABILITY)?.numbers::<Float64Type>("stable_fraction")?.value(0), fraction);
        assert_eq!(files.read("census")?.numbers::<Int64Type>("values")?.value(0), values);
    }
    Ok(())
}
