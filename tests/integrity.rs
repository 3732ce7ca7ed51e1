//! Files that change, or collide, without a sign.

use std::fs::{self, File};

use itertools::Itertools;
use walkdir::WalkDir;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates};

/// Writes in place, so that both names of a hard link change.
fn flip_a_bit(lab: &Lab, file: &str) {
    let mut bytes = fs::read(lab.path(file)).unwrap();
    let middle = bytes.len() / 3;
    bytes[middle] ^= 4;
    lab.write(file, bytes);
}

#[test]
fn a_flipped_bit_is_refused_by_readers_and_mended_by_the_next_run() {
    let lab = small_plates(2);
    let run = format!("{SMALL_RUN} --out results");
    lab.succeeds(&run);
    for file in ["tests/P01", "fine_counts/P02", "means/P01", "wells/P02", "hits/screen", "enrichment/big"] {
        flip_a_bit(&lab, &format!("results/{file}.parquet"));
        let table = file.split('/').next().unwrap();
        lab.cytofusion(&format!("sql --results results 'SELECT * FROM {table}'"))
            .says(1, &["checksum", "run the analysis again"]);
        lab.succeeds(&run);
        lab.assert_as_if_new(SMALL_RUN, "results");
    }

    let copy = fs::read(lab.path("results/bins/P01.parquet")).unwrap();
    fs::remove_file(lab.path("results/bins/P01.parquet")).unwrap();
    lab.write("results/bins/P01.parquet", &copy);
    flip_a_bit(&lab, "results/bins/P01.parquet");
    lab.succeeds(&run).prints(&["Read 0 plates"]);
    assert!(fs::read(lab.path("results/bins/P01.parquet")).unwrap() == copy);

    flip_a_bit(&lab, "results/means/P02.parquet");
    fs::remove_file(lab.path("cells/P02.parquet")).unwrap();
    lab.cytofusion(&run).says(1, &["means/P02.parquet is damaged", "--prune"]);
}

#[test]
fn an_input_that_is_replaced_by_one_of_the_same_size_and_time_is_read_again() {
    let lab = Lab::new();
    lab.csv("a.csv", "well,area; A1,1; A1,2");
    let time = lab.path("a.csv").metadata().unwrap().modified().unwrap();
    lab.succeeds("run a.csv --controls true --out results");
    lab.csv("a.csv", "well,area; A1,1; A1,8");
    File::options().write(true).open(lab.path("a.csv")).unwrap().set_modified(time).unwrap();
    lab.succeeds("run a.csv --controls true --out results");
    assert_eq!(lab.results("SELECT mean FROM means"), "4.5");
}

#[test]
#[cfg(unix)]
fn new_permissions_and_links_are_no_change_but_an_edit_between_the_samples_is() {
    use std::os::unix::fs::PermissionsExt;

    let lab = Lab::new();
    let run = "run a.csv --controls true --allow-repeated-ids --out results";
    let lines = |changed: u32| (0..30_000).map(move |row| format!("A1,{}\n", if row == changed { 7 } else { 1 }));
    lab.write("a.csv", format!("well,area\n{}", lines(u32::MAX).join("")));
    let time = lab.path("a.csv").metadata().unwrap().modified().unwrap();
    lab.succeeds(run);
    std::fs::set_permissions(lab.path("a.csv"), std::fs::Permissions::from_mode(0o600)).unwrap();
    lab.succeeds(run).prints(&["Read 0 plates"]);
    std::fs::hard_link(lab.path("a.csv"), lab.path("backup")).unwrap();
    lab.succeeds(run).prints(&["Read 0 plates"]);

    lab.write("a.csv", format!("well,area\n{}", lines(6000).join("")));
    File::options().write(true).open(lab.path("a.csv")).unwrap().set_modified(time).unwrap();
    lab.succeeds(run);
    assert_eq!(lab.results("SELECT round(mean, 4) FROM means"), "1.0002");
}

#[test]
fn no_two_files_differ_only_in_letter_case() {
    let lab = small_plates(1);
    lab.parquet("cells/small.parquet", &small_plate(2, 0).replace("P02", "p01"));
    lab.write("Big.txt", "IF (shade > 0.0, [1.0, -1.0], [-1.0, 1.0])");
    for _ in 0..2 {
        lab.succeeds("run cells --controls true --rules big.txt --rules Big.txt --cell-classes --out out/results");
    }
    lab.succeeds("import cells --out out/imported");
    let paths =
        WalkDir::new(lab.path("out")).into_iter().map(|entry| entry.unwrap().path().to_string_lossy().to_lowercase());
    assert_eq!(paths.duplicates().collect_vec(), [""; 0]);
    assert_eq!(lab.read_rows("out/results/means").num_rows(), 2 * 12 * 3);
    assert_eq!(lab.read_rows("out/results/cell_classes").num_rows(), 2 * 2 * 360);
}

#[test]
fn the_report_tells_of_no_folder() {
    let lab = small_plates(2);
    lab.write("cells/private folder/P03.parquet", "PAR1");
    lab.write("cells/empty.csv", "");
    let cells = shlex::try_quote(lab.path("cells").to_str().unwrap()).unwrap().into_owned();
    lab.cytofusion(&format!("{} --out results", SMALL_RUN.replace("cells", &cells))).says(3, &[]);
    let report = lab.text("results/report.html");
    let folder = lab.path("");
    assert!(report.contains("P03.parquet") && report.contains("map.csv"));
    assert!(!report.contains(folder.file_name().unwrap().to_str().unwrap()) && !report.contains("private folder"));
}
