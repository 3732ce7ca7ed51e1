//! Results that cannot be made again are kept.

use std::fs;

use itertools::Itertools;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates, spoil};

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
        lab.assert_identical_but_for(&["plates"], "whole", "results");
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
    // In other wells, and as another site of the same.
    for rows in [[",E", ",F"], [",C", ",D"]] {
        lab.parquet("cells/later.parquet", &small_plate(1, 6).replace(",A", rows[0]).replace(",B", rows[1]));
        for _ in 0..2 {
            lab.cytofusion(&run("")).says(3, &["P01 has lost", "more.parquet"]);
        }
    }
    assert_eq!(lab.results("SELECT sum(cells) FROM wells WHERE plate = 'P01' AND well >= 'C' AND well < 'E'"), "360");
}

#[test]
fn an_excluded_archived_plate_leaves_the_tables_and_comes_back() {
    let lab = with_archived_plate("--cell-classes");
    let without = "--cell-classes --exclude-wells \"plate = 'P01'\"";
    lab.succeeds(&run(without)).prints(&["Left out of the tables", "P01"]);
    assert_as_with_all_cells(&lab, without);
    lab.succeeds(&run("--cell-classes"));
    assert_as_with_all_cells(&lab, "--cell-classes");

    lab.succeeds(&run(&format!("{without} --prune")));
    lab.succeeds(&run(""));
    assert_eq!(lab.results(STATES), "P02,done; P03,done");
}

#[test]
fn excluding_an_archived_plate_of_pooled_controls_takes_prune() {
    let lab = with_archived_plate("--control-group screen");
    let without = run("--control-group screen --exclude-wells \"plate = 'P01'\"");
    lab.cytofusion(&without).says(2, &["would drop plate P01", "--prune"]);
}

/// Three plates that were analysed with `options`. The cells of P01 are then gone, but for a copy in `all`.
fn with_archived_plate(options: &str) -> Lab {
    let lab = small_plates(3);
    (1..=3).for_each(|plate| lab.parquet(&format!("all/P0{plate}.parquet"), &small_plate(plate, 0)));
    lab.succeeds(&run(options));
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab
}

#[track_caller]
fn assert_as_with_all_cells(lab: &Lab, options: &str) {
    let _ = fs::remove_dir_all(lab.path("new"));
    lab.succeeds(&format!("{} {options} --out new", SMALL_RUN.replace("cells", "all")));
    lab.assert_identical_but_for(&["plates"], "new", "results");
}

const FORMULAS: &str = "--derive 'ratio: size / shade' --gate 'large: ratio > 1' --gate \"first: big = '1'\"";
const WITH_VALUES: &str = "SELECT readout, count(value) FROM derived WHERE plate = 'P01' GROUP BY 1 ORDER BY 1";

#[test]
fn formulas_keep_their_values_for_as_long_as_they_mean_the_same() {
    let lab = with_archived_plate(FORMULAS);
    let retyped = "--derive 'quotient:SIZE/shade' --gate \"first: (class = '1')\" --gate 'large: size / shade > 2'";
    lab.succeeds(&run(retyped)).says(0, &["no values of large on P01"]);
    assert_eq!(lab.results(WITH_VALUES), "first,12; large,0; quotient,12");
    lab.succeeds(&run(""));

    let rules = lab.text("big.txt");
    lab.write("big.txt", rules.replace("1.0, [", "0.5, ["));
    lab.succeeds(&run(FORMULAS)).says(0, &["no values of first on P01", "no values of the phenotype big on P01"]);
    assert_eq!(lab.results(WITH_VALUES), "first,0; large,12; ratio,12");
    assert_eq!(lab.results("SELECT count(*), count(score) FROM enrichment WHERE plate = 'P01'"), "24,0");
    lab.write("big.txt", rules.replace(", ", ",  "));
    lab.succeeds(&run(FORMULAS));
    assert_as_with_all_cells(&lab, FORMULAS);
}

#[test]
fn a_formula_has_no_value_where_the_plate_map_has_changed_what_it_reads() {
    let gate = "--gate \"treated: size > 0 AND compound <> 'drug2'\"";
    let lab = with_archived_plate(gate);
    lab.write("map.csv", lab.text("map.csv").replace("drug2", "other"));
    lab.succeeds(&run(gate)).says(0, &["no values of treated on P01"]);
    assert_eq!(lab.results("SELECT plate, well FROM derived WHERE value IS NULL"), "P01,B02");
}

#[test]
fn wells_that_a_wrong_map_gave_an_archived_plate_go_with_it() {
    let lab = with_archived_plate("");
    let map = lab.text("map.csv");
    lab.write("map.csv", map.replace("P01,B", "P01,C"));
    lab.succeeds(&run(""));
    lab.write("map.csv", map);
    lab.succeeds(&run(""));
    assert_as_with_all_cells(&lab, "");
}

#[test]
fn wells_that_a_wrong_map_gave_a_plate_as_it_was_read_go_with_it() {
    let lab = small_plates(2);
    let map = lab.text("map.csv");
    lab.write("map.csv", map.replace("P01,B", "P01,C"));
    lab.succeeds(&run(""));
    lab.write("map.csv", map);
    lab.succeeds(&run(""));
    lab.assert_as_if_new(SMALL_RUN, "results");
}

#[test]
fn wells_that_a_wrong_map_gave_a_plate_before_it_was_archived_go_with_it() {
    let lab = small_plates(3);
    (1..=3).for_each(|plate| lab.parquet(&format!("all/P0{plate}.parquet"), &small_plate(plate, 0)));
    let map = lab.text("map.csv");
    lab.write("map.csv", map.replace("P01,B", "P01,C"));
    lab.succeeds(&run(""));
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab.write("map.csv", map);
    lab.succeeds(&run(""));
    assert_as_with_all_cells(&lab, "");
}

#[test]
fn names_treatments_and_exclusions_apply_to_an_archived_plate() {
    let options = format!("{FORMULAS} --cell-classes");
    let lab = with_archived_plate(&options);
    let with_dose = |line: &str| format!("{line},{}\n", if line.starts_with("plate") { "dose" } else { "10" });
    lab.write("map.csv", lab.text("map.csv").replace("drug2", "renamed").lines().map(with_dose).collect::<String>());
    for more in [
        "--treatment dose",
        "--exclude-wells \"compound = 'drug1'\"",
        "--positive-controls \"compound = 'renamed'\"",
        "",
    ] {
        lab.succeeds(&run(&format!("{options} {more}")));
        assert_as_with_all_cells(&lab, &format!("{options} {more}"));
    }

    // A map that no longer lists the plate leaves it its last names.
    lab.write("map.csv", lab.text("map.csv").lines().filter(|line| !line.starts_with("P01")).join("\n"));
    lab.succeeds(&run(&options));
    assert_eq!(lab.results("SELECT wells FROM hits WHERE treatment = 'renamed'"), "3");
    lab.write("map.csv", lab.text("map.csv").replace("dose", "amount"));
    lab.cytofusion(&run("--treatment amount")).says(2, &["amount cannot be used", "P01"]);
}

#[test]
fn a_renamed_control_group_keeps_its_cutoffs() {
    let lab = small_plates(0);
    let with_batch = |line: &str| format!("{line},{}\n", if line.starts_with("plate") { "batch" } else { &line[1..3] });
    let map = lab.text("map.csv").lines().map(with_batch).collect::<String>().replace(",0", ",batch0");
    for (folder, plate) in ["cells", "all"].into_iter().cartesian_product(1..=2) {
        lab.parquet(&format!("{folder}/P0{plate}.parquet"), &small_plate(plate, 0));
    }
    lab.write("map.csv", &map);
    lab.succeeds(&run("--control-group batch"));
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab.write("map.csv", map.replace("batch01", "May"));
    lab.succeeds(&run("--control-group batch"));
    assert_as_with_all_cells(&lab, "--control-group batch");
    lab.write("map.csv", map.replace("batch01", "batch02"));
    lab.cytofusion(&run("--control-group batch")).says(2, &["control groups cannot change"]);
}

#[test]
fn a_change_that_needs_the_cells_is_refused_before_anything_is_written() {
    let lab = with_archived_plate("--where 'shade < 2'");
    let before = lab.text("results/manifest.json");
    for (options, words) in [
        ("--where 'shade < 1'", "--where cannot change"),
        ("--where 'shade < 2' --exclude shape", "--exclude cannot change"),
        ("--where 'shade < 2' --reference samples", "controls cannot change"),
        ("--where 'shade < 2' --exclude-wells \"well = 'A01'\"", "P01 A01"),
        ("--where 'shade < 2' --control-group screen", "control groups cannot change"),
    ] {
        lab.cytofusion(&run(options)).says(2, &[words, "P01", "--prune"]);
    }
    lab.cytofusion(&run("--where 'shade < 2'").replace("'DMSO'", "'drug3'")).says(2, &["controls cannot change"]);
    assert_eq!(lab.text("results/manifest.json"), before);
    lab.succeeds(
        &run("--where 'SHADE<2' --features '*' --control-group plate").replace("compound = 'DMSO'", "well < 'B'"),
    );
}

#[test]
fn a_plate_that_was_stale_is_archived_with_the_bins_that_it_had() {
    let lab = small_plates(3);
    lab.succeeds(&run(""));
    spoil(&lab, "cells/P01.parquet");
    lab.cytofusion(&run("--bins 7")).says(3, &["marked stale: P01"]);
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab.cytofusion(&run("--bins 7")).says(2, &["--bins cannot change", "bins = 5"]);
    lab.succeeds(&run(""));
    assert_eq!(lab.results("SELECT DISTINCT bins FROM features"), "5");
}

#[test]
fn a_well_that_was_excluded_stays_so_without_its_cells() {
    let lab = with_archived_plate("--exclude-wells \"well = 'B03'\"");
    lab.succeeds(&run("")).says(0, &["still excluded: 1 well, P01 B03"]);
    assert_eq!(lab.results("SELECT wells, remark FROM hits WHERE treatment = 'drug3'"), "2,");
}

#[test]
fn scoring_alone_keeps_a_plate_whose_files_are_gone() {
    let lab = small_plates(3);
    let score = "score cells --platemap map.csv --treatment compound --rules big.txt --cell-classes --out results";
    lab.succeeds(score);
    let before = lab.tables("results");
    let rules = lab.text("big.txt");
    fs::remove_file(lab.path("cells/P01.parquet")).unwrap();
    lab.write("big.txt", rules.replace("1.0, [", "0.5, ["));
    lab.succeeds(score).says(0, &["no values of the phenotype big on P01"]);
    lab.write("big.txt", rules);
    lab.succeeds(score);
    assert!(lab.tables("results") == before);

    lab.succeeds(&run("")).prints(&["Left out of the tables", "P01"]);
    lab.succeeds(score);
    assert!(lab.tables("results")["enrichment"] == before["enrichment"]);
}

#[test]
fn a_copy_of_the_screen_does_not_rely_on_the_cells_of_the_first() {
    let lab = small_plates(3);
    lab.succeeds(&run(""));
    let script = format!(
        "mkdir copy && cp -r cells results map.csv big.txt copy && cd copy && rm cells/P01* && cytofusion {}",
        run("")
    );
    lab.shell(&[], &script).says(0, &[]);
    assert_eq!(lab.query("--results copy/results", STATES), "P01,archived; P02,done; P03,done");
}

#[test]
fn a_later_time_point_does_not_replace_an_archived_one() {
    let lab = small_plates(2);
    let at =
        |time: u64| small_plate(1, time).replace("plate,", "plate,Timepoint,").replace("P01,", &format!("P01,{time},"));
    lab.parquet("cells/P01.parquet", &at(1));
    lab.succeeds(&run(""));
    for time in [2, 3] {
        lab.parquet(&format!("cells/later{time}.parquet"), &at(time));
        let _ = fs::remove_file(lab.path("cells/P01.parquet"));
        lab.succeeds(&run(""));
    }
    fs::remove_file(lab.path("cells/later2.parquet")).unwrap();
    lab.succeeds(&run(""));
    assert_eq!(lab.results(STATES), "P01,archived; P01@2,archived; P01@3,done; P02,done");
    assert_eq!(lab.results("SELECT DISTINCT time_point FROM wells WHERE barcode = 'P01' ORDER BY 1"), "1; 2; 3");
}
