//! Each fault gets a message with the place, the cause and the remedy, and its exit status.

use std::fs;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;

const RUN: &str = "run --config screen.toml";

#[test]
fn a_missing_file() {
    let lab = Lab::with_sample();
    lab.cytofusion(&format!("{RUN} gone.parquet")).says(1, &["error: cannot read gone.parquet", "check the path"]);
    lab.cytofusion(&format!("{RUN} --platemap gone.csv")).says(1, &["cannot read gone.csv", "check the path"]);
    lab.cytofusion("run --config gone.toml").says(1, &["cannot read gone.toml"]);
    lab.cytofusion("sql --results cells 'SELECT 1'").says(1, &["no results in cells", "--out"]);
    assert!(!lab.path("results").exists());
}

#[test]
fn a_truncated_file_fails_alone() {
    let lab = Lab::with_sample();
    lab.write("cells/SIM02.parquet", &fs::read(lab.path("cells/SIM02.parquet")).unwrap()[..100_000]);
    let message = ["SIM02.parquet", "cut short", "copy or export it again"];
    lab.cytofusion(&format!("{RUN} cells/SIM02.parquet")).says(1, &message);
    lab.cytofusion(RUN).says(3, &message);
    assert_eq!(lab.results("SELECT DISTINCT plate FROM bins ORDER BY 1"), "SIM01; SIM03; SIM04");
    lab.cytofusion("sql --cells cells 'SELECT count(*) FROM cells'").says(1, &message);
}

#[test]
fn damage_anywhere_in_a_file_causes_no_panic() {
    let lab = Lab::new();
    lab.parquet("good.parquet", "plate,well,size,dna; P,A1,1,0.5; P,A1,2,; P,A2,3,0.7; P,A2,4,0.1");
    let good = fs::read(lab.path("good.parquet")).unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..150 {
        let mut bytes = good.clone();
        bytes[random.random_range(0..good.len())] = random.random();
        lab.write("bad.parquet", bytes);
        let outcome = lab.cytofusion("run bad.parquet --controls true --out results");
        assert!(matches!(outcome.status, Some(0..=3)), "{outcome:?}");
        assert!(!outcome.stderr.contains("panicked") && !outcome.stderr.contains("internal error"), "{outcome:?}");
    }
}

#[test]
fn an_unknown_column() {
    let lab = Lab::with_sample();
    for (option, flag, nearest) in [
        ("--controls \"compund = 'DMSO'\"", "--controls names a column, compund,", "first: compound"),
        ("--controls 'compound = DMSO'", "--controls names a column, DMSO,", "single quotes: 'DMSO'"),
        ("--where 'Cells_AreaShape_Are > 1'", "--where names", "first: Cells_AreaShape_Area"),
        ("--control-group plat", "--control-group names", "first: plate"),
        ("--plate Metadata_Plat", "--plate names", "first: Metadata_Plate"),
        ("--well Metadata_Wel", "--well names", "first: Metadata_Well"),
        ("--features Cells_AreaShape_Are", "--features names", "first: Cells_AreaShape_Area"),
        ("--features 'Golgi_*'", "--features names", "use one of these"),
    ] {
        lab.cytofusion(&format!("{RUN} {option}")).says(2, &[flag, nearest]);
    }
    lab.cytofusion("sql --config screen.toml 'SELECT compund FROM cells'").says(2, &["compund", "first: compound"]);
}

#[test]
fn a_bad_predicate() {
    let lab = Lab::with_sample();
    for predicate in ["compound =", "compound", "true; DROP TABLE wells", "random() < 0.5", "nonesuch(compound)"] {
        let named = format!("--controls \"{predicate}\" is not a SQL condition");
        lab.cytofusion(&format!("{RUN} --controls '{predicate}'")).says(2, &[&named, "text goes in single quotes"]);
    }
    lab.cytofusion(&format!("{RUN} --controls 'Cells_AreaShape_Area > 1'")).says(2, &["to choose cells, use --where"]);
    lab.cytofusion("run cells --out results").says(2, &["never guessed", "--controls"]);
}

#[test]
fn a_bad_configuration() {
    let lab = Lab::with_sample();
    lab.write("bad.toml", "cells = 'cells'\ncontrol = 'true'\n");
    lab.cytofusion("run --config bad.toml").says(2, &["line 2 of bad.toml", "unknown key `control`", "`controls`"]);
    lab.write("bad.toml", "bins = 'five'");
    lab.cytofusion("run --config bad.toml").says(2, &["line 1 of bad.toml", "bins = 5"]);
    lab.cytofusion(&format!("{RUN} --bins 1")).says(2, &["--bins", "from 2 to 100"]);
}

#[test]
fn a_plate_without_controls_fails_with_the_values_that_it_has() {
    let lab = Lab::with_sample();
    lab.cytofusion(&format!("{RUN} --controls \"compound = 'dmso'\"")).says(
        1,
        &[
            "error: no control wells on plate SIM01\n  --controls \"compound = 'dmso'\" matches none of its 96 wells\n",
            "values of compound there: DMSO (16 wells), cpd35 (8), positive (4), cpd01 (2)",
        ],
    );
    lab.cytofusion(&format!("{RUN} --controls \"compound = 'DMSO' AND plate <> 'SIM03'\""))
        .says(3, &["no control wells on plate SIM03"]);
    assert_eq!(lab.results("SELECT state FROM plates"), "done; done; failed; done");
}

#[test]
fn files_that_may_be_plates_or_pieces() {
    let lab = Lab::new();
    lab.parquet("P9/part-0.parquet", "well,size; A1,1; A2,2");
    lab.parquet("P9/part-1.parquet", "well,size; A1,3; A2,4");
    lab.cytofusion("run P9 --controls true --out results").says(2, &["plates or pieces", "--plate-from folder"]);
    lab.succeeds("run P9 --controls true --out results --plate-from folder");
    assert_eq!(lab.results("SELECT plate, cells FROM wells"), "P9,2; P9,2");
}

#[test]
fn two_files_with_the_same_cells() {
    for header in ["plate,well,ObjectNumber,size", "plate,well,dna,size"] {
        let lab = Lab::new();
        for name in ["cells/a.parquet", "cells/copy of a.parquet"] {
            lab.parquet(name, &format!("{header}; P,A1,1,5; P,A1,2,6"));
        }
        lab.cytofusion("run cells --controls true --out results")
            .says(2, &["two files hold the same cells of plate P", "copy of a.parquet", "--plate-from path"]);
    }
}
