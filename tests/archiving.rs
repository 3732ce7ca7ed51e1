//! Results that cannot be made again are kept.

use std::fs;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates};

const STATES: &str = "SELECT plate, state FROM plates ORDER BY 1";

fn run(options: &str) -> String {
    format!("{SMALL_RUN} --out results {options}")
}

#[test]
fn plates_whose_files_are_gone_stay_in_the_screen_until_they_are_pruned() {
    let lab = small_plates(4);
    lab.succeeds(&format!("{SMALL_RUN} --out whole"));
    fs::rename(lab.path("cells/P04.parquet"), lab.path("P04.parquet")).unwrap();
    lab.succeeds(&run(""));
    fs::rename(lab.path("P04.parquet"), lab.path("cells/P04.parquet")).unwrap();
    (1..=3).for_each(|plate| fs::remove_file(lab.path(&format!("cells/P0{plate}.parquet"))).unwrap());
    for _ in 0..2 {
        lab.succeeds(&run("")).prints(&["archived, since their files are gone: P01, P02, P03"]);
        assert_eq!(lab.results(STATES), "P01,archived; P02,archived; P03,archived; P04,done");
        let (whole, kept) = (lab.tables("whole"), lab.tables("results"));
        for table in ["wells", "bins", "tests", "means", "cutoffs", "stability", "hits", "well_scores"] {
            assert!(whole[table] == kept[table], "{table}");
        }
    }
    lab.succeeds("score cells --rules big.txt --out results");
    assert_eq!(lab.results("SELECT count(DISTINCT plate) FROM enrichment"), "4");

    lab.cytofusion(&run("--bins 3")).says(2, &["--bins cannot change", "P01", "--prune"]);
    lab.parquet("cells/P02.parquet", &small_plate(2, 0));
    lab.succeeds(&run("--prune")).prints(&["no longer among the inputs: P01, P03"]);
    lab.assert_as_if_new(SMALL_RUN, "results");
}

#[test]
fn an_archived_plate_holds_its_pooled_controls() {
    let lab = small_plates(2);
    lab.succeeds(&run("--control-group screen"));
    let bins = lab.read_rows("results/bins");
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab.cytofusion(&run("--control-group screen")).says(1, &["P01 in it is archived", "--prune"]);
    assert!(lab.read_rows("results/bins") == bins);
}

#[test]
fn a_plate_that_loses_one_of_its_files_keeps_its_rows() {
    let lab = small_plates(2);
    lab.parquet("cells/more.parquet", &small_plate(1, 5).replace(",A", ",C").replace(",B", ",D"));
    lab.succeeds(&run(""));
    fs::remove_file(lab.path("cells/more.parquet")).unwrap();
    lab.cytofusion(&run("")).says(3, &["P01 has lost", "more.parquet", "--prune"]);
    assert_eq!(lab.results("SELECT sum(cells) FROM wells WHERE plate = 'P01'"), "720");
    lab.succeeds(&run("--prune"));
    assert_eq!(lab.results("SELECT sum(cells) FROM wells WHERE plate = 'P01'"), "360");
}

#[test]
fn a_renamed_file_leaves_no_archived_twin() {
    let lab = Lab::new();
    lab.csv("cells/first.csv", "well,area; A1,1; A1,2; A2,3");
    lab.csv("cells/second.csv", "well,area; A1,4; A1,5.5; A2,6");
    lab.succeeds("run cells --controls true --out results");
    fs::rename(lab.path("cells/first.csv"), lab.path("cells/one.csv")).unwrap();
    lab.succeeds("run cells --controls true --out results");
    assert_eq!(lab.results(STATES), "one,done; second,done");
}

#[test]
fn another_screen_does_not_replace_the_results() {
    let lab = small_plates(2);
    lab.succeeds(&run(""));
    let before = lab.tables("results");
    lab.parquet("other/P07.parquet", &small_plate(7, 0));
    lab.parquet("alike/P01.parquet", &(small_plate(1, 3) + ";P01,A1,99,1,1,1"));
    for cells in ["other", "alike"] {
        lab.cytofusion(&run("").replace("cells", cells)).says(2, &["results of another screen", "--prune"]);
        assert!(lab.tables("results") == before);
    }
    fs::rename(lab.path("cells"), lab.path("moved")).unwrap();
    lab.succeeds(&run("").replace("cells", "moved"));
    lab.succeeds(&run("--prune").replace("cells", "other"));
    assert_eq!(lab.results(STATES), "P07,done");
}

#[test]
fn a_mistaken_out_hides_no_plates() {
    let lab = small_plates(1);
    lab.parquet("cells/later/P02.parquet", &small_plate(2, 0));
    for out in ["cells", "cells/later"] {
        lab.cytofusion(&format!("{SMALL_RUN} --out {out}")).says(2, &["holds cells", "nothing was changed"]);
        assert!(!lab.path(out).join(".cytofusion").exists());
    }
    lab.write("cells/later/.cytofusion/writer.lock", "");
    lab.succeeds(&run("")).prints(&["Analysed 2 plates"]);
}

#[test]
fn a_new_file_does_not_make_up_for_a_lost_one() {
    let lab = small_plates(2);
    lab.parquet("cells/more.parquet", &small_plate(1, 5).replace(",A", ",C").replace(",B", ",D"));
    lab.succeeds(&run(""));
    fs::remove_file(lab.path("cells/more.parquet")).unwrap();
    lab.parquet("cells/later.parquet", &small_plate(1, 6).replace(",A", ",E").replace(",B", ",F"));
    lab.cytofusion(&run("")).says(3, &["P01 has lost", "more.parquet"]);
    assert_eq!(lab.results("SELECT sum(cells) FROM wells WHERE plate = 'P01' AND well >= 'C' AND well < 'E'"), "360");
}

#[test]
fn excluding_an_archived_plate_takes_prune() {
    let lab = small_plates(2);
    lab.succeeds(&run(""));
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab.cytofusion(&run("--exclude-wells \"plate = 'P01'\"")).says(2, &["would drop plate P01", "--prune"]);
    assert_eq!(lab.results(STATES), "P01,done; P02,done");
}
