//! What a results folder holds after commits, and after damage between them.

use std::fs;

use arrow::array::Int64Array;
use arrow::datatypes::Int64Type;
use cytofusion_core::{PlateId, Result};
use cytofusion_store::tables::{batch, required};
use cytofusion_store::{
    Manifest, Originals, PartRecord, PlateRecord, PlateState, REPORT, RunKind, Snapshot, Transaction,
};
use cytofusion_testing::Folder;
use serde_json::Value;

const TABLE: &str = "counts";

fn begin(lab: &Folder) -> Result<Transaction> {
    Transaction::begin(&lab.path("results"), RunKind::Run, &[TABLE])
}

fn write(transaction: &Transaction, plate: &str, count: i64) -> Result<PartRecord> {
    transaction.store.write(TABLE, plate, &batch([required("count", Int64Array::from(vec![count]))])?)
}

/// Commits a file with one count for each plate, and a report.
fn publish(lab: &Folder, counts: &[(&str, i64)]) -> Result<()> {
    let transaction = begin(lab)?;
    let mut manifest = Manifest::new(transaction.run, Value::Null, Vec::new());
    for &(plate, count) in counts {
        manifest.parts.push(write(&transaction, plate, count)?);
    }
    manifest.parts.push(transaction.store.write_document(REPORT, b"ours")?);
    transaction.commit(manifest)
}

fn counts_in(snapshot: &Snapshot) -> Result<Vec<i64>> {
    Ok(snapshot.files().read(TABLE)?.numbers::<Int64Type>("count")?.values().to_vec())
}

fn counts(lab: &Folder) -> Result<Vec<i64>> {
    counts_in(&Snapshot::open(&lab.path("results"))?)
}

fn files_in(lab: &Folder, folder: &str) -> usize {
    fs::read_dir(lab.path("results").join(folder)).unwrap().count()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, phrase: &str) {
    let error = outcome.err().expect("it succeeded").to_string();
    assert!(error.contains(phrase), "{error}");
}

#[test]
fn a_commit_replaces_our_files_and_leaves_all_others() -> Result<()> {
    let lab = Folder::default();
    publish(&lab, &[("P1", 1), ("P2", 2)])?;
    lab.write("results/notes.txt", "mine");
    publish(&lab, &[("P1", 3)])?;
    assert_eq!(counts(&lab)?, [3]);
    assert_eq!(lab.read_rows("results/counts").num_rows(), 1);
    assert_eq!(files_in(&lab, ".cytofusion/files"), 2);
    assert_eq!(lab.text("results/notes.txt"), "mine");
    Ok(())
}

#[test]
fn a_run_that_does_not_commit_shows_nothing_and_keeps_its_files_for_the_next() -> Result<()> {
    let lab = Folder::default();
    publish(&lab, &[("P1", 1)])?;
    let finished = write(&begin(&lab)?, "P1", 5)?;
    assert_eq!(counts(&lab)?, [1]);
    assert!(begin(&lab)?.has(&finished));
    Ok(())
}

#[test]
fn other_peoples_files_are_never_replaced() {
    for (file, phrase) in [("counts/P1.parquet", "holds other files"), (REPORT, "report.html is in the way")] {
        let lab = Folder::default();
        let path = format!("results/{file}");
        lab.write(&path, "mine");
        assert_fails(publish(&lab, &[("P1", 1)]), phrase);
        assert_eq!(lab.text(&path), "mine");
    }
}

#[test]
fn a_second_run_is_refused_while_readers_go_on() -> Result<()> {
    let lab = Folder::default();
    publish(&lab, &[("P1", 1)])?;
    let _first = begin(&lab)?;
    assert_fails(begin(&lab), "another run is writing");
    assert_eq!(counts(&lab)?, [1]);
    Ok(())
}

#[test]
fn results_of_a_later_format_are_refused() {
    let lab = Folder::default();
    lab.write("results/manifest.json", r#"{"format_version": 999}"#);
    assert_fails(begin(&lab), "format 999");
    assert_fails(counts(&lab), "upgrade");
}

#[test]
fn a_reader_keeps_its_run_whole_until_it_leaves() -> Result<()> {
    let lab = Folder::default();
    publish(&lab, &[("P1", 1), ("P2", 2)])?;
    let reader = Snapshot::open(&lab.path("results"))?;
    publish(&lab, &[("P1", 3)])?;
    publish(&lab, &[("P1", 4)])?;
    assert!(reader.is_outdated());
    assert_eq!(counts_in(&reader)?, [1, 2]);

    drop(reader);
    publish(&lab, &[("P1", 4)])?;
    assert_eq!(files_in(&lab, ".cytofusion/manifests"), 1);
    assert_eq!(files_in(&lab, ".cytofusion/files"), 2);
    Ok(())
}

#[test]
fn a_flipped_bit_is_refused_and_its_file_is_made_again() -> Result<()> {
    let lab = Folder::default();
    publish(&lab, &[("P1", 1)])?;
    let mut bytes = fs::read(lab.path("results/counts/P1.parquet")).unwrap();
    bytes[20] ^= 4;
    lab.write("results/counts/P1.parquet", bytes);
    assert_fails(counts(&lab), "checksum");
    publish(&lab, &[("P1", 1)])?;
    assert_eq!(counts(&lab)?, [1]);
    Ok(())
}

#[test]
fn a_copy_without_the_hidden_folder_opens_and_has_its_files_again() -> Result<()> {
    let lab = Folder::default();
    publish(&lab, &[("P1", 1)])?;
    fs::remove_dir_all(lab.path("results/.cytofusion")).unwrap();
    assert_eq!(counts(&lab)?, [1]);
    let transaction = begin(&lab)?;
    assert_eq!(transaction.previous_parts().filter(|part| transaction.has(part)).count(), 2);
    Ok(())
}

#[test]
fn the_originals_of_a_plate_stay_though_they_are_in_no_table() -> Result<()> {
    let lab = Folder::default();
    let transaction = begin(&lab)?;
    let original = write(&transaction, "P1", 1)?;
    let mut manifest = Manifest::new(transaction.run, Value::Null, Vec::new());
    manifest.parts.push(write(&transaction, "P2", 2)?);
    manifest.shelved.push(PlateRecord {
        plate: PlateId::new("P1", None),
        state: PlateState::Archived,
        reason: None,
        cells: Some(1),
        control_groups: Vec::new(),
        inputs: Vec::new(),
        time_point: None,
        originals: Some(Originals { parts: vec![original.clone()], ..Originals::default() }),
    });
    transaction.commit(manifest)?;
    drop(transaction);
    assert_eq!(counts(&lab)?, [2]);
    assert_eq!(begin(&lab)?.store.read(&original)?.numbers::<Int64Type>("count")?.value(0), 1);
    Ok(())
}
