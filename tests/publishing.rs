//! What a results folder holds after later runs, good and bad.

use std::fs;

use crate::lab::Lab;

const RUN: &str = "run cells --controls true --bins 2 --out results";
const MEANS: &str = "SELECT plate, mean FROM means ORDER BY plate";

fn two_plates() -> Lab {
    let lab = Lab::new();
    lab.parquet("cells/a.parquet", "plate,well,size; P1,A1,1; P1,A1,3");
    lab.parquet("cells/b.parquet", "plate,well,size; P2,A1,5; P2,A1,7");
    lab
}

#[test]
fn a_plate_that_now_fails_keeps_its_rows_as_stale() {
    let lab = two_plates();
    lab.succeeds(RUN);
    lab.parquet("cells/a.parquet", "plate,well,size; P1,A1,10; P1,A1,30");
    lab.write("cells/b.parquet", "PAR1");
    lab.cytofusion(RUN).says(3, &["b.parquet", "marked stale: P2"]);
    assert_eq!(lab.results(MEANS), "P1,20.0; P2,6.0");
    assert_eq!(lab.results("SELECT state FROM plates"), "done; stale");
    assert_eq!(lab.read_rows("results/means").num_rows(), 2);
}

#[test]
fn a_stale_plate_holds_back_its_control_group() {
    let lab = two_plates();
    lab.succeeds(&format!("{RUN} --control-group screen"));
    lab.parquet("cells/a.parquet", "plate,well,size; P1,A1,10; P1,A1,30");
    lab.write("cells/b.parquet", "PAR1");
    lab.cytofusion(&format!("{RUN} --control-group screen")).says(1, &["held back, because plate P2"]);
    assert_eq!(lab.results(MEANS), "P1,2.0; P2,6.0");
    assert_eq!(lab.results("SELECT upper FROM cutoffs WHERE bin = 1"), "4.0");
}

#[test]
fn a_pruned_plate_leaves_and_other_files_stay() {
    let lab = two_plates();
    lab.succeeds(RUN);
    lab.write("results/notes.txt", "mine");
    fs::remove_file(lab.path("cells/b.parquet")).unwrap();
    lab.succeeds(&format!("{RUN} --prune")).prints(&["no longer among the inputs: P2"]);
    assert_eq!(lab.read_rows("results/means").num_rows(), 1);
    let stored = fs::read_dir(lab.path("results/.cytofusion/files")).unwrap();
    assert!(stored.map(|file| file.unwrap().file_name()).all(|name| !name.to_str().unwrap().contains(".P2.")));
    assert!(lab.path("results/notes.txt").exists());
}

#[test]
fn results_among_the_inputs_are_not_read_as_cells() {
    let lab = two_plates();
    for _ in 0..2 {
        lab.succeeds("run . --controls true --out results").prints(&["2 plates"]);
    }
}

#[test]
fn a_plates_name_stays_text_in_a_path() {
    let lab = Lab::new();
    lab.parquet("cells/a.parquet", "plate,well,size; ../../up,A1,1; _hidden,A1,2; p1,A1,3; P1,A1,4");
    lab.succeeds(RUN);
    assert_eq!(lab.results(MEANS), "../../up,1.0; P1,4.0; _hidden,2.0; p1,3.0");
    assert_eq!(lab.read_rows("results/means").num_rows(), 4);
}

#[test]
fn result_files_that_are_removed_or_cut_short_come_back() {
    let lab = two_plates();
    lab.succeeds(RUN);
    fs::remove_file(lab.path("results/means/P1.parquet")).unwrap();
    lab.write("results/bins/P2.parquet", "PAR1");
    lab.succeeds(RUN).prints(&["Read 1 plate"]);
    lab.assert_as_if_new(RUN.trim_end_matches(" --out results"), "results");
}

#[test]
fn a_copy_without_the_hidden_folder_opens_and_carries_on() {
    let lab = two_plates();
    lab.succeeds(RUN);
    fs::remove_dir_all(lab.path("results/.cytofusion")).unwrap();
    assert_eq!(lab.results(MEANS), "P1,2.0; P2,6.0");
    lab.succeeds(RUN).prints(&["Read 0 plates"]);
}
