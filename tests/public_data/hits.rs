use std::fs;

use itertools::Itertools;

use super::{data, shared, sirna};
use crate::lab::{Lab, repository};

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
    let (lab, map) = (Lab::new(), fs::read_to_string(shared("data/sirna-lamin/platemap.csv")).unwrap());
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
fn calls_on_simulated_screens_are_honest_and_sensitive() {
    let paths = [env!("CARGO_BIN_EXE_cytofusion").into(), shared("tools")];
    let [program, tools] = paths.map(|path| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned());
    let arguments =
        format!(". --program {program} --tools {tools} --seeds 1 5 --only default 'edge effect, corrected'");
    let table = Lab::new().python(repository().join("benches/calibration.py"), &arguments).stdout;
    let shares = |row: usize| {
        table
            .lines()
            .nth(row)
            .unwrap()
            .split('|')
            .filter_map(|cell| cell.trim().strip_suffix('%')?.parse().ok())
            .collect_array()
            .unwrap()
    };
    let [false_calls, found, wells, sparse_wells, _, edge]: [f64; 6] = shares(2);
    assert!(false_calls <= 7.0 && found >= 90.0 && edge < 3.0, "{table}");
    assert!((3.0..=7.0).contains(&wells) && (3.0..=7.0).contains(&sparse_wells), "{table}");
    let [false_calls, .., edge] = shares(3);
    assert!(false_calls < 10.0 && edge > 15.0, "{table}");
}

#[test]
#[ignore = "needs the shared folder, and Chromium"]
fn the_report_of_the_sirna_screen_works_in_a_browser() {
    let lab = sirna("--treatment treatment");
    lab.python("tests/other_programs/report_in_browser.py", "results LMNA").prints(&["checked"]);
}
