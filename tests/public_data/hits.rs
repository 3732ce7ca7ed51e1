use std::fs;

use itertools::Itertools;

use super::{data, shared, sirna};
use crate::lab::Lab;

#[test]
#[ignore = "needs the shared folder, and Python with SciPy"]
fn the_known_answers_of_real_screens_are_found() {
    let program = shlex::try_quote(env!("CARGO_BIN_EXE_cytofusion")).unwrap();
    Lab::new().python(shared("tools/score_real_screens.py"), &program).prints(&["13 of 13 hold"]);
}

#[test]
#[ignore = "needs the shared folder"]
fn an_archived_plate_of_an_earlier_version_still_counts() {
    let lab = Lab::new();
    lab.shell(&[], &format!("tar xzf {} --strip-components 1", data("../released/format-1-archived.tar.gz")))
        .says(0, &[]);
    let wells = |table: &str| lab.results(&format!("SELECT treatment, wells FROM {table} ORDER BY 1, 2"));
    let readouts = "SELECT readout, count(value) FROM well_readouts WHERE plate = 'SIM04' GROUP BY 1 ORDER BY 1";
    let before = (wells("hits"), lab.results(readouts));
    lab.succeeds("run --config screen.toml").prints(&["Kept as archived, since their files are gone: SIM04"]);
    assert_eq!((wells("hits"), lab.results(readouts)), before);
    assert_eq!(lab.results("SELECT count(p_value) > 90 FROM well_scores WHERE plate = 'SIM04'"), "true");
}

#[test]
#[ignore = "needs the shared folder"]
fn each_lamin_sirna_lowers_its_own_stain() {
    let lab = sirna("--treatment treatment");
    for (gene, stain) in [("LMNA", "Exp3Cam2"), ("LMNB1", "Exp2Cam1")] {
        let moved = lab.results(&format!("SELECT moved FROM hits WHERE is_hit AND treatment = '{gene}'"));
        assert!(moved.contains(&format!("{stain} Mean down")), "{gene}: {moved}");
    }
    assert_eq!(lab.results("SELECT treatment FROM hits WHERE is_toxic"), "killer");
}

#[test]
#[ignore = "needs the shared folder"]
fn real_controls_relabelled_as_treatments_are_no_hits() {
    let lab = Lab::new();
    let map = fs::read_to_string(shared("data/sirna-lamin/platemap.csv")).unwrap();
    let negatives = map.lines().filter(|line| line.contains(",negative,")).collect_vec();
    for (index, lines) in
        [1, 2, 4].into_iter().flat_map(|size| negatives.iter().combinations(size).step_by(size * size)).enumerate()
    {
        // Pooled and apart by turns.
        let relabel = |map: String, line: &&&str| {
            map.replace(**line, &line.replace("negative", &format!("fake{}", &line[..index % 2])))
        };
        lab.write("map.csv", lines.iter().fold(map.clone(), relabel));
        let cells = data("sirna-lamin/cells.parquet");
        lab.succeeds(&format!(
            "run {cells} --platemap map.csv --controls \"treatment = 'negative'\" --treatment treatment --out results"
        ));
        let tested = "treatment LIKE 'LMN%' OR treatment LIKE 'fake%'";
        assert_eq!(
            lab.results(&format!(
                "SELECT treatment FROM hits WHERE ({tested}) AND (is_hit OR p_value IS NULL) ORDER BY 1"
            )),
            "LMNA; LMNB1"
        );
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn the_sirna_library_is_judged_by_its_own_inactive_members() {
    for (columns, blank) in [("treatment", ""), ("treatment,gene_symbol", "/"), ("treatment,oligo_id", "/")] {
        let lab = sirna(&format!("--treatment {columns}"));
        let count = |rows: &str| lab.results(&format!("SELECT count(*) FROM {rows}")).parse::<u32>().unwrap();
        let wells = "well_scores s JOIN wells w USING (plate, well)";
        assert!(count(&format!("{wells} WHERE gene_symbol = 'siNEG' AND p_value < 0.05")) <= 4, "{columns}");
        let known = ["LMNA", "LMNB1", "SYNE2", "killer"].map(|name| format!("'{name}{blank}'")).join(", ");
        assert_eq!(count(&format!("hits WHERE is_hit AND treatment IN ({known})")), 4);
        // These four went wrong together on one plate.
        let neighbours = format!("SELECT s.treatment FROM {wells} WHERE s.well IN ('N07', 'O07', 'P07', 'P08')");
        assert!(blank.is_empty() || count(&format!("hits WHERE is_hit AND treatment IN ({neighbours})")) == 0);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn most_non_targeting_duplicates_are_no_hits_however_the_positive_controls_are_named() {
    let lab = sirna("");
    let cells = data("sirna-lamin/cells.parquet");
    for name in ["well", "CASE treatment WHEN 'sample' THEN well ELSE treatment END"] {
        let map = format!("SELECT DISTINCT well, treatment, concat(gene_symbol, '_', {name}) AS name FROM wells");
        lab.csv("map.csv", &format!("well,treatment,name;{}", lab.results(&map).replace("; ", ";")));
        lab.succeeds(&format!(
            "run {cells} --platemap map.csv --controls \"treatment = 'negative'\" --treatment name --out pairs"
        ));
        // Four of the ten pairs have rounder nuclei than the controls, on both plates.
        let hits = "SELECT count(*), sum(is_hit::int) <= 4 FROM hits WHERE treatment LIKE 'siNEG%'";
        assert_eq!(lab.query("--results pairs", hits), "10,true", "{name}");
        assert_eq!(
            lab.query("--results pairs", "SELECT avg(is_hit::int) < 0.5, count(differs_in) FROM hits"),
            "true,0"
        );
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn dmso_wells_of_few_organoids_are_no_hits_against_each_other() {
    let lab = Lab::new();
    let map = data("organoids/platemap.csv");
    for (file, size) in ["organoids", "cells"].into_iter().cartesian_product([1, 2]) {
        let cells = data(&format!("organoids/{file}.parquet"));
        let mut p_values = Vec::new();
        for wells in ["C04", "D04", "E04", "F04", "D09", "E09", "F09", "G09"].into_iter().combinations(size) {
            let controls = format!("--controls \"compound = 'DMSO' AND well NOT IN ('{}')\"", wells.join("', '"));
            let design = "--exclude-wells \"compound <> 'DMSO'\" --treatment plate,compound";
            lab.cytofusion(&format!("run {cells} --platemap {map} {controls} {design} --out results"));
            p_values.extend(
                lab.json("--results results", "SELECT p_value FROM hits")
                    .iter()
                    .filter_map(|row| row["p_value"].as_f64()),
            );
        }
        // A well that is tested alone has the same p-value whichever others are, and counts once.
        let tests = p_values.iter().copied().unique_by(|p_value| p_value.to_bits()).collect_vec();
        let significant = tests.iter().filter(|&&p_value| p_value < 0.05).count();
        assert!(p_values.len() > 10 && significant <= tests.len().div_ceil(10), "{file} {size}: {p_values:?}");
        assert!(p_values.iter().all(|&p_value| p_value > 1e-4), "{file} {size}: {p_values:?}");
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn a_small_experiment_in_which_everything_responds_keeps_its_hit() {
    let lab = Lab::new();
    let cells = data("cardiac/cells.parquet");
    let map = data("cardiac/platemap.csv");
    lab.succeeds(&format!(
        "run {cells} --platemap {map} --controls \"cell_type = 'failing'\" --treatment cell_type --out results"
    ));
    assert_eq!(lab.results("SELECT treatment, q_value < 1e-4, is_toxic FROM hits"), "healthy,true,false");
}

#[test]
#[ignore = "needs the shared folder"]
fn a_well_with_missing_sites_is_not_toxic() {
    let lab = Lab::new();
    let case = data("../cases/missing-sites-called-toxic");
    lab.succeeds(&format!("run {case}/cp --platemap {case}/map.csv --controls \"compound = 'DMSO'\" --out results"));
    assert_eq!(lab.results("SELECT count(*) FROM hits WHERE is_hit"), "0");
    // Its one site has 11 cells, and the controls' median has 14.9.
    assert_eq!(lab.results("SELECT round(relative_cells, 2) FROM well_scores WHERE well = 'B05'"), "0.74");
}

#[test]
#[ignore = "needs the shared folder, and Chromium"]
fn the_report_of_the_sirna_screen_works_in_a_browser() {
    let lab = sirna("--treatment treatment");
    lab.python("tests/other_programs/report_in_browser.py", "results LMNA").prints(&["checked"]);
}
