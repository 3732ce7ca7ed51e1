//! That an output replaces an earlier output, and nothing else.

use std::fs;

use crate::simulation::{SMALL_RUN, small_plates};

#[test]
fn a_file_of_the_users_beside_the_tables_can_be_written_again() {
    let lab = small_plates(2);
    for _ in 0..2 {
        lab.succeeds(&format!("{SMALL_RUN} --out results --summary results/summary.json"));
        lab.succeeds("profiles results --out results/p.parquet");
    }
}

#[test]
fn the_results_own_files_are_refused_before_and_after_they_exist() {
    let lab = small_plates(2);
    for _ in 0..2 {
        for file in ["manifest.json", "Manifest.JSON", "report.html", "hits/more.json", ".cytofusion/writer.lock"] {
            lab.cytofusion(&format!("{SMALL_RUN} --out results --summary ./results/{file}"))
                .says(2, &["keep for themselves"]);
        }
        lab.succeeds(&format!("{SMALL_RUN} --out results"));
    }
    let manifest = lab.text("results/manifest.json");
    for command in [
        &format!("{SMALL_RUN} --out other --summary results/manifest.json"),
        "profiles results --out results/manifest.json",
        "profiles results --out results/means/P01.parquet",
        "train cells --class 'size > 1' --out results/models/rules.txt",
    ] {
        lab.cytofusion(command).says(2, &["keep for themselves"]);
    }
    assert_eq!(lab.text("results/manifest.json"), manifest);
}

#[test]
fn inputs_are_refused() {
    let lab = small_plates(2);
    lab.write("screen.toml", "bins = 4");
    lab.succeeds(&format!("{SMALL_RUN} --out results"));
    for input in ["cells/P01.parquet", "cells/../map.csv", "big.txt", "screen.toml"] {
        let before = fs::read(lab.path(input)).unwrap();
        lab.cytofusion(&format!("{SMALL_RUN} --config screen.toml --out results --summary {input}"))
            .says(2, &["would replace an input"]);
        assert_eq!(fs::read(lab.path(input)).unwrap(), before);
    }
    for input in ["cells/P01.parquet", "map.csv"] {
        lab.cytofusion(&format!("profiles results --out {input}")).says(2, &["would replace an input"]);
    }
}
