//! The same cells give the same tables, however they are stored and however many threads read them.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;

fn shuffled(rows: &RecordBatch) -> RecordBatch {
    let mut order = (0..rows.num_rows() as u32).collect_vec();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    take_record_batch(rows, &UInt32Array::from(order)).unwrap()
}

fn assert_invariant(control_group: &str) {
    let lab = Lab::with_sample();
    let options =
        format!("--config screen.toml --features 'Nuclei_A*,*Foci*,*RadialCV*' --control-group {control_group}");
    lab.succeeds(&format!("run {options} --threads 1"));

    let grouped = lab.read_rows("cells");
    let mixed = shuffled(&grouped);
    lab.write_rows("one_file/all.parquet", &grouped, 1 << 20);
    lab.write_rows("small_row_groups/all.parquet", &grouped, 777);
    lab.write_rows("mixed/all.parquet", &mixed, 4000);
    for (folder, rows) in [("pieces", &grouped), ("mixed_pieces", &mixed)] {
        for (piece, (start, end)) in [0, 10, 7001, 30_000, rows.num_rows()].into_iter().tuple_windows().enumerate() {
            lab.write_rows(&format!("{folder}/part-{piece}.parquet"), &rows.slice(start, end - start), 5000);
        }
    }
    for (cells, threads) in
        [("cells", 7), ("one_file", 2), ("small_row_groups", 3), ("mixed", 1), ("pieces", 4), ("mixed_pieces", 2)]
    {
        lab.succeeds(&format!("run {cells} {options} --threads {threads} --out {cells}_results"));
        lab.assert_same_results("results", &format!("{cells}_results"));
    }
}

#[test]
fn with_controls_for_each_plate() {
    assert_invariant("plate");
}

#[test]
fn with_pooled_controls() {
    assert_invariant("screen");
}

#[test]
fn plates_may_be_named_by_folders_or_files() {
    let lab = Lab::new();
    let cells = "well,size; A1,1; A1,2";
    for (files, option, plates) in [
        (["a/plate=007/part-0", "a/plate=x%2Fy/part-0"], "", "007; x/y"),
        (["b/P1/cells", "b/P2/cells"], "", "P1; P2"),
        (["c/P[1]", "c/P[2]"], "", "P[1]; P[2]"),
        (["d/part-0", "d/part-1"], "--plate-from path", "part-0; part-1"),
    ] {
        files.iter().for_each(|file| lab.parquet(&format!("{file}.parquet"), cells));
        lab.succeeds(&format!("run {} --controls true --out results --prune {option}", &files[0][..1]));
        assert_eq!(lab.results("SELECT plate FROM wells ORDER BY 1"), plates);
    }
}

#[test]
fn one_file_named_in_several_ways_is_read_once() {
    let lab = Lab::new();
    lab.parquet("cells/a.parquet", "plate,well,size; P,A1,1; P,A1,2");
    lab.succeeds("run cells cells/a.parquet 'cells/*.parquet' cells/../cells/a.parquet --controls true --out results");
    assert_eq!(lab.results("SELECT cells FROM wells"), "2");
}
