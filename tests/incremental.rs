//! That a run does again exactly what has changed, and ends as a new one would.

use std::fs;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates, spoil};

const LAST_RUN: &str = "SELECT plates, plates_read FROM runs ORDER BY run DESC LIMIT 1";

/// Returns the numbers of plates that are up to date, and that were read.
#[track_caller]
fn run(lab: &Lab, options: &str) -> String {
    lab.succeeds(&format!("{SMALL_RUN} {options} --out results"));
    lab.assert_as_if_new(&format!("{SMALL_RUN} {options}"), "results");
    lab.results(LAST_RUN)
}

fn edit(lab: &Lab, file: &str, from: &str, to: &str) {
    assert!(lab.text(file).contains(from));
    lab.write(file, lab.text(file).replace(from, to));
}

#[test]
fn a_plate_added_to_twenty_is_the_only_one_read() {
    let lab = small_plates(21);
    let options = "--where 'shade < 2' --cell-classes";
    lab.succeeds(&format!("{SMALL_RUN} {options} --out all"));
    fs::rename(lab.path("cells/P21.parquet"), lab.path("P21")).unwrap();
    assert_eq!(run(&lab, options), "20,20");

    lab.succeeds(&format!("{SMALL_RUN} {options} --out results")).prints(&["Read 0 plates; 20 had not changed"]);
    fs::rename(lab.path("P21"), lab.path("cells/P21.parquet")).unwrap();
    lab.succeeds(&format!("{SMALL_RUN} {options} --out results"));
    assert_eq!(lab.results("SELECT plates_read, cells_read > 0 FROM runs"), "20,true; 0,false; 1,true");
    lab.assert_identical("all", "results");
}

#[test]
fn an_export_is_parsed_again_only_when_its_cells_are_wanted() {
    let lab = small_plates(0);
    for plate in [1, 2] {
        let images = (1..=7)
            .map(|well| format!(";{well},P0{plate},{}", if well < 7 { format!("A{well}") } else { "B1".into() }));
        lab.csv(
            &format!("cells/{plate}/Image.csv"),
            &format!("ImageNumber,Metadata_Plate,Metadata_Well{}", images.collect::<String>()),
        );
        let cells = (0..70_000).map(|cell| format!(";{},{cell},{}", cell % 7 + 1, cell * plate % 97));
        lab.csv(
            &format!("cells/{plate}/Cells.csv"),
            &format!("ImageNumber,ObjectNumber,size{}", cells.collect::<String>()),
        );
    }
    edit(&lab, "big.txt", "size", "Cells_size");
    assert_eq!(run(&lab, ""), "2,2");
    assert_eq!(run(&lab, "--bins 3"), "2,2");

    lab.succeeds(&format!("{SMALL_RUN} --bins 3 --out results")).prints(&["Read 0 plates", "140,000 cells"]);
}

#[test]
fn a_setting_redoes_what_depends_on_it() {
    let lab = small_plates(3);
    run(&lab, "");
    for (options, read) in [
        ("--correct-position --prior plate --threads 1", "3,0"),
        ("--positive-controls \"compound = 'drug1'\"", "3,0"),
        ("--exclude-wells \"plate = 'P02' AND well = 'B03'\"", "3,1"),
        ("--exclude-wells \"plate = 'P02'\"", "2,0"),
        ("--bins 4", "3,3"),
        ("--bins 4 --exclude shape", "3,3"),
        ("--medians", "3,3"),
        ("--where 'shade < 1'", "3,3"),
        ("--reference samples", "3,3"),
    ] {
        assert_eq!(run(&lab, options), read, "{options}");
    }
    edit(&lab, "big.txt", "1.0, [", "0.5, [");
    assert_eq!(run(&lab, "--reference samples"), "3,3");
}

#[test]
fn a_plate_map_entry_redoes_what_depends_on_it() {
    for (options, for_a_name, for_a_control) in [
        ("", "3,0", "3,1"),
        ("--control-group screen", "3,0", "3,3"),
        ("--where \"compound <> 'other'\"", "3,1", "3,1"),
    ] {
        let lab = small_plates(3);
        run(&lab, options);
        edit(&lab, "map.csv", "P02,B2,drug2", "P02,B2,other");
        assert_eq!(run(&lab, options), for_a_name, "{options}");
        edit(&lab, "map.csv", "P02,A1,DMSO", "P02,A1,drug1");
        assert_eq!(run(&lab, options), for_a_control, "{options}");
    }
}

#[test]
fn pooled_controls_follow_their_plates_and_no_others() {
    let lab = small_plates(5);
    let options = "--control-group batch";
    let batch = |line: &str| {
        format!(
            "{line},{}\n",
            if line.starts_with("plate") {
                "batch"
            } else if line < "P04" {
                "x"
            } else {
                "y"
            }
        )
    };
    lab.write("map.csv", lab.text("map.csv").lines().map(batch).collect::<String>());
    run(&lab, options);
    lab.parquet("cells/P01.parquet", &small_plate(1, 1));
    assert_eq!(run(&lab, options), "5,3");
    lab.parquet("cells/P06.parquet", &small_plate(6, 0));
    assert_eq!(run(&lab, options), "6,3");
    for (plate, read) in [(4, "5,2"), (5, "4,1")] {
        fs::remove_file(lab.path(&format!("cells/P0{plate}.parquet"))).unwrap();
        assert_eq!(run(&lab, &format!("{options} --prune")), read);
    }
}

#[test]
fn a_corrupt_plate_fails_alone_and_is_tried_again() {
    for options in ["", "--control-group screen"] {
        let lab = small_plates(3);
        let command = format!("{SMALL_RUN} {options} --out results");
        spoil(&lab, "cells/P02.parquet");
        for read in ["2,2", "2,0"] {
            lab.cytofusion(&command).says(3, &["P02.parquet", "damaged"]);
            assert_eq!(lab.results(LAST_RUN), read);
            assert_eq!(lab.results("SELECT state FROM plates"), "done; failed; done");
        }
        lab.parquet("cells/P02.parquet", &small_plate(2, 0));
        assert_eq!(run(&lab, options), if options.is_empty() { "3,1" } else { "3,3" });
    }
}

#[test]
fn inputs_that_cannot_be_reached_delete_nothing() {
    let lab = small_plates(3);
    for plate in ["P02.parquet", "P03.parquet"] {
        fs::rename(lab.path(&format!("cells/{plate}")), lab.new_path(&format!("cells/share/{plate}"))).unwrap();
    }
    run(&lab, "");
    for (folder, words) in [("cells/share", "held P02, P03, and is empty"), ("cells", "no cell tables")] {
        fs::rename(lab.path(folder), lab.path("away")).unwrap();
        fs::create_dir(lab.path(folder)).unwrap();
        lab.cytofusion(&format!("{SMALL_RUN} --out results")).says(1, &[words]);
        lab.assert_identical("new", "results");
        fs::remove_dir(lab.path(folder)).and_then(|()| fs::rename(lab.path("away"), lab.path(folder))).unwrap();
    }
    assert_eq!(run(&lab, ""), "3,0");
    fs::remove_dir_all(lab.path("cells/share")).unwrap();
    assert_eq!(run(&lab, "--prune"), "1,0");
}

#[test]
fn an_emptied_folder_is_a_lost_share_unless_its_plates_moved_or_it_is_their_own() {
    let lab = small_plates(3);
    let shift = |from: &str, to: &str| fs::rename(lab.path(from), lab.new_path(to)).unwrap();
    shift("cells/P02.parquet", "cells/share/P02.parquet");
    shift("cells/P03.parquet", "cells/P03/cells.parquet");
    run(&lab, "");
    shift("cells/share/P02.parquet", "P02.parquet");
    lab.write("cells/share/.keep", "");
    lab.cytofusion(&format!("{SMALL_RUN} --out results")).says(1, &["held P02, and is empty"]);
    shift("P02.parquet", "cells/P02.parquet");
    shift("cells/P03/cells.parquet", "P03.parquet");
    assert_eq!(run(&lab, "--prune"), "2,1");
}

#[test]
fn a_plate_whose_file_is_being_replaced_keeps_its_rows() {
    let lab = small_plates(0);
    let command = format!("{SMALL_RUN} --cell-classes --out results");
    (1..=3).for_each(|plate| lab.csv(&format!("cells/P0{plate}.csv"), &small_plate(plate, 0)));
    lab.succeeds(&command);
    fs::remove_file(lab.path("cells/P03.csv")).unwrap();
    lab.succeeds(&format!("{command} --prune"));
    for start in ["", "plate,we", "plate,well,ObjectNumber,size,shade,shape\n"] {
        lab.write("cells/P02.csv", start);
        lab.cytofusion(&command).says(3, &["P02.csv", "marked stale: P02"]);
        for table in ["bins", "enrichment", "cell_classes"] {
            assert_eq!(lab.results(&format!("SELECT DISTINCT plate FROM {table} ORDER BY 1")), "P01; P02");
        }
    }
    fs::remove_file(lab.path("cells/P02.csv")).unwrap();
    lab.write("cells/P02_again.csv", b"plate,well,size\nP02,A1,1\nP02,A1,2\nP02,\xff,3\n");
    lab.cytofusion(&command).says(3, &["marked stale: P02"]);

    let without = format!("{SMALL_RUN} --exclude-wells \"plate = 'P02'\"");
    lab.cytofusion(&format!("{without} --out results --prune")).says(3, &[]);
    lab.assert_as_if_new(&without, "results");
}

#[test]
fn any_sequence_of_changes_ends_as_a_new_run_would() {
    const OPTIONS: [&str; 8] = [
        "--bins 4",
        "--medians",
        "--control-group screen",
        "--exclude shape",
        "--where 'shade < 1'",
        "--exclude-wells \"plate = 'P01' AND well IN ('A02', 'B03')\"",
        "--positive-controls \"compound = 'drug1'\"",
        "--no-corrections",
    ];
    for seed in 0..3 {
        let lab = small_plates(3);
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut is_given = [false; OPTIONS.len()];
        for step in 1..=10 {
            let plate = random.random_range(2..=4);
            let file = format!("cells/P{plate:02}.parquet");
            match random.random_range(0..6) {
                0 => lab.parquet(&file, &small_plate(plate, step)),
                1 => _ = fs::remove_file(lab.path(&file)),
                2 => lab.write(
                    "map.csv",
                    lab.text("map.csv").replace(&format!("P0{plate},B6,drug6"), &format!("P0{plate},B6,DMSO")),
                ),
                3 => lab.write("big.txt", format!("IF (size > 0.{step}, [1.0, -1.0], [-1.0, 1.0])")),
                _ => is_given[random.random_range(0..OPTIONS.len())] ^= true,
            }
            let options: Vec<&str> =
                OPTIONS.into_iter().zip(is_given).filter_map(|(option, is_given)| is_given.then_some(option)).collect();
            run(&lab, &format!("{} --prune", options.join(" ")));
            assert!(run(&lab, &options.join(" ")).ends_with(",0"), "seed {seed}, step {step}");
        }
    }
}
