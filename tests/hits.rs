//! Hit calls and plate quality, against what was planted.

use itertools::Itertools;
use rand::RngExt;

use crate::lab::Lab;
use crate::simulation::{Place, shift_some, simulate};

const RUN: &str = "run cells.parquet --platemap map.csv --controls \"compound = 'DMSO'\" --out results";
const HITS: &str = "SELECT treatment FROM hits WHERE is_hit ORDER BY 1";

fn run(lab: &Lab, options: &str) -> crate::lab::Outcome {
    lab.succeeds(&format!("{RUN} --treatment compound {options}"))
}

#[track_caller]
fn number(lab: &Lab, sql: &str) -> f64 {
    lab.results(sql).parse().unwrap()
}

#[test]
fn each_kind_of_phenotype_is_found_and_described() {
    let cells = |place: &Place| if place.well() == "H07" { 1 } else { 300 };
    let lab = simulate(1, 3, cells, |place, cell, random| {
        match place.well().as_str() {
            "A04" => cell[0] -= 0.8,
            "B06" => _ = shift_some(cell, random, 0.04, 5.0),
            "D08" => cell[1] *= 1.5,
            "F05" => cell[8] = f64::from(u8::from(random.random_bool(0.5))),
            _ => {}
        }
        false
    });
    run(&lab, "").prints(&["of 80 treatments, 1 toxic"]);
    assert!(number(&lab, "SELECT count(*) FROM hits WHERE is_hit") <= 6.0);
    assert_eq!(
        lab.results(
            "SELECT treatment, feature, change FROM hit_features WHERE rank = 1 AND treatment IN ('A04', 'D08', 'F05') ORDER BY 1"
        ),
        "A04,f0,down; D08,f1,wider (both tails); F05,foci,up"
    );
    assert_eq!(
        lab.results("SELECT DISTINCT change FROM hit_features WHERE treatment = 'B06' AND rank <= 3"),
        "up (upper tail)"
    );
    let feature = lab.results("SELECT feature FROM hit_features WHERE treatment = 'B06' AND rank = 1");
    let in_tail = format!("SELECT sum(counts[7]), 3.0 FROM fine_counts WHERE well = 'B06' AND feature = '{feature}'");
    let shown = format!(
        "SELECT count, round(control_percent, 1) FROM hit_bins WHERE treatment = 'B06' AND feature = '{feature}' AND bin = 7"
    );
    assert_eq!(lab.results(&shown), lab.results(&in_tail));
    assert_eq!(
        lab.results("SELECT treatment, is_hit, wells, cells, round(relative_cells * 300), p_value, reason FROM hits WHERE is_toxic"),
        "H07,true,3,3,1.0,,too few cells"
    );
    assert_eq!(
        lab.results("SELECT agreeing_wells, possible_position_effect FROM hits WHERE treatment = 'A04'"),
        "3,false"
    );
}

#[test]
fn a_bin_may_hold_more_cells_than_two_bytes_count() {
    let cells = |place: &Place| if place.well() == "A04" { 340_000 } else { 300 };
    let lab = simulate(1, 1, cells, |_, _, _| false);
    run(&lab, "");
    // Counts that wrapped round would leave the middle bins nearly empty.
    assert!(number(&lab, "SELECT score FROM hits WHERE treatment = 'A04'") < 10.0);
    assert!(number(&lab, "SELECT max(count) FROM bins WHERE feature = 'f1'") > 65_535.0);
}

#[test]
fn the_wells_that_a_part_imaged_plate_lacks_are_not_toxic() {
    let cells = |place: &Place| match (place.plate, place.row) {
        _ if place.well() == "A04" => 10,
        _ if place.well() == "B05" => 0,
        (1, _) | (_, ..='C') => 300,
        _ => 0,
    };
    let lab = simulate(1, 3, cells, |_, _, _| false);
    run(&lab, "").says(0, &["no cells and no images in 3 wells: P1 B05, P2 B05, P3 B05"]);
    assert_eq!(lab.results("SELECT treatment FROM hits WHERE is_toxic"), "A04");
    assert!(lab.results("SELECT remark FROM hits WHERE treatment = 'B05'").contains("3 wells without cells or images"));
    assert_eq!(lab.results("SELECT relative_cells FROM hits WHERE treatment = 'H07'"), "1.0");
}

#[test]
fn conditions_may_spell_wells_as_maps_do_and_one_that_matches_nothing_is_named() {
    let lab = simulate(1, 1, |_| 20, |_, _, _| false);
    let condition = "well = 'A1' OR 'b-3' = Well OR well IN ('r03c04') OR well BETWEEN 'D9' AND 'D10'";
    run(&lab, &format!("--exclude-wells \"{condition}\" --where \"well <> 'E1'\""));
    assert_eq!(lab.results("SELECT well FROM wells WHERE is_excluded ORDER BY 1"), "A01; B03; C04; D09; D10");
    assert_eq!(lab.results("SELECT well FROM wells WHERE cells = 0"), "E01");

    run(&lab, "--exclude-wells \"plate = 'p1'\" --positive-controls \"compound = 'taxol'\"")
        .says(0, &["\"plate = 'p1'\" matches no well", "\"compound = 'taxol'\" matches no well"])
        .prints(&["differ from the last run's: ", "exclude-wells", "positive-controls", "where"]);
    lab.cytofusion("train cells.parquet --class \"truth = 'Positive'\"").says(2, &["matches no cell"]);
    lab.cytofusion("train cells.parquet --class 'f0 > 1' --max-rules 1").says(0, &["not using f0"]);
}

#[test]
fn p_values_hold_for_full_and_nearly_empty_wells_alike() {
    let mut shares = [Vec::new(), Vec::new()];
    for seed in 1..=6 {
        let cells = |place: &Place| if place.column.is_multiple_of(4) { 5 + place.row as usize % 8 * 4 } else { 200 };
        let lab = simulate(seed, 4, cells, |_, _, _| false);
        lab.succeeds(RUN);
        for (shares, size) in shares.iter_mut().zip(["cells < 50", "cells > 50"]) {
            let wells = format!("well_scores JOIN wells USING (plate, well) WHERE NOT is_control AND {size}");
            shares.push(number(&lab, &format!("SELECT avg(CAST(p_value < 0.05 AS INT)) FROM {wells}")));
        }
    }
    for shares in shares {
        assert!(shares.iter().sum::<f64>() / 6.0 < 0.06, "{shares:?}");
    }
}

#[test]
fn wells_that_fail_at_random_make_no_compound_toxic() {
    let cells = |place: &Place| match (place.well().as_str(), place.plate) {
        ("C05", 1 | 2) => 30,
        ("E07", _) => 3,
        _ if ![2, 11].contains(&place.column)
            && (place.row as usize + 3 * usize::from(place.column)) % 12 == place.plate =>
        {
            20
        }
        _ => 100,
    };
    let lab = simulate(1, 3, cells, |_, _, _| false);
    run(&lab, "");
    assert_eq!(lab.results("SELECT treatment FROM hits WHERE is_toxic"), "E07");
}

#[test]
fn too_few_controls_give_null_and_the_reason() {
    let lab = simulate(1, 1, |_| 50, |_, _, _| false);
    lab.cytofusion(&RUN.replace("DMSO'", "DMSO' AND well_row < 3")).says(0, &["too few control wells to call hits"]);
    assert_eq!(
        lab.results("SELECT DISTINCT p_value, is_hit, reason, score IS NOT NULL FROM hits"),
        ",false,too few control wells,true"
    );
}

#[test]
fn atypical_controls_are_reported_once_and_either_reference_can_be_insisted_on() {
    let lab = simulate(
        1,
        2,
        |_| 200,
        |place, cell, random| match place.column {
            2 | 11 => shift_some(cell, random, 1.0, 1.0),
            _ => place.well() == "C06" && shift_some(cell, random, 1.0, -0.8),
        },
    );
    run(&lab, "").says(0, &["the controls are atypical on P1, P2", "--reference controls"]);
    assert_eq!(lab.results(HITS), "C06");
    assert_eq!(lab.results("SELECT plate FROM corrections WHERE kind = 'atypical controls'"), "P1; P2");
    let of_the_paper = ["bins", "tests", "means", "stability"].map(|table| lab.read_rows(&format!("results/{table}")));

    for insisting in ["--reference controls", "--no-corrections"] {
        run(&lab, insisting).says(0, &["may be atypical", "--reference samples"]).prints(&["80 of 80 treatments"]);
    }
    assert!(
        of_the_paper == ["bins", "tests", "means", "stability"].map(|table| lab.read_rows(&format!("results/{table}")))
    );
    assert!(!run(&lab, "--reference samples").stderr.contains("atypical"));
    assert_eq!(lab.results(HITS), "C06; DMSO");
}

#[test]
fn position_effects_are_shown_and_removed_unless_that_is_turned_off() {
    let lab = simulate(
        1,
        3,
        |_| 200,
        |place, cell, random| {
            let on_edge = [1, 12].contains(&place.column);
            shift_some(
                cell,
                random,
                1.0,
                if on_edge { 0.6 } else { 0.0 } - if place.well() == "D06" { 0.6 } else { 0.0 },
            )
        },
    );
    run(&lab, "").prints(&["Corrected for position: 3 plates"]);
    assert_eq!(lab.results(HITS), "D06");
    assert_eq!(
        lab.results("SELECT kind, count(*) FROM corrections WHERE description = 'the edge' GROUP BY 1"),
        "position,3"
    );
    assert!(number(&lab, "SELECT avg(value) FROM plate_qc WHERE measure = 'column_effect'") > 0.3);
    assert!(number(&lab, "SELECT avg(value) FROM plate_qc WHERE measure = 'row_effect'") < 0.1);
    run(&lab, "--correct-position");
    assert_eq!(lab.results(HITS), "D06");

    run(&lab, "--no-corrections");
    assert_eq!(lab.results("SELECT count(*) FROM hits WHERE is_hit AND possible_position_effect"), "16");
    assert_eq!(lab.results("SELECT is_hit, possible_position_effect FROM hits WHERE treatment = 'D06'"), "true,false");
    assert_eq!(lab.results("SELECT count(*) FROM corrections"), "0");
}

#[test]
fn wells_plates_and_sites_can_be_left_out() {
    let lab = simulate(
        1,
        3,
        |_| 100,
        |place, cell, random| (place.plate, place.well()) == (1, "A02".into()) && shift_some(cell, random, 1.0, 3.0),
    );
    run(&lab, "--exclude-wells \"plate = 'P3' OR (plate = 'P1' AND well = 'A02')\" --where 'ObjectNumber > 10'");
    assert_eq!(lab.results("SELECT plate, well, is_control FROM wells WHERE is_excluded"), "P1,A02,false");
    assert_eq!(
        lab.results("SELECT plate, count(DISTINCT well), max(cells) FROM tests GROUP BY 1 ORDER BY 1"),
        "P1,95,90; P2,96,90"
    );
    assert_eq!(lab.results("SELECT DISTINCT wells, cells FROM hits"), "2,180");
}

#[test]
fn replicates_are_never_other_time_points_or_unlisted_wells() {
    let lab = Lab::new();
    let rows =
        itertools::iproduct!([0, 1], ["A1", "A2", "A3", "A4", "A5"]).map(|(time, well)| format!("P,{time},{well},1"));
    lab.parquet("cells.parquet", &format!("plate,Timepoint,well,area;{}", rows.format(";")));
    lab.csv("map.csv", "well,compound,dose; A1,DMSO,0; A2,taxol,1; A3,taxol,10");
    run(&lab, "").says(0, &["the wells of 2 treatments differ in dose"]);
    assert_eq!(
        lab.results("SELECT replace(treatment, ' (not in the plate map)', ''), wells, differs_in FROM hits ORDER BY 1"),
        "P@0/A04,1,; P@0/A05,1,; P@1/A04,1,; P@1/A05,1,; taxol@0,2,dose; taxol@1,2,dose"
    );
    lab.cytofusion(&format!("{RUN} --treatment compund"))
        .says(2, &["--treatment names a column, compund", "first: compound"]);
}

#[test]
fn z_prime_and_ssmd_follow_their_formulas() {
    let lab = Lab::new();
    lab.parquet("cells.parquet", "well,area; A1,9; A2,10; A3,11; B1,28; B2,30; B3,32; C1,15");
    lab.succeeds("run cells.parquet --controls 'well_row = 1' --positive-controls 'well_row = 2' --out results");
    // The standard deviations are 1 and 2, and the means 20 apart.
    assert_eq!(
        lab.results(
            "SELECT measure, round(value, 4), feature FROM plate_qc WHERE measure IN ('z_prime', 'ssmd', 'cells')"
        ),
        "cells,7.0,; z_prime,0.55,area; ssmd,8.9443,area"
    );
}

#[test]
fn the_samples_hits_are_the_compounds_that_were_planted() {
    let lab = Lab::with_sample();
    assert_eq!(lab.succeeds("run --config screen.toml").stderr, "");
    assert_eq!(lab.results("SELECT count(*) FROM hits WHERE is_hit AND compound < 'cpd16'"), "30");
    assert!(number(&lab, "SELECT count(*) FROM hits WHERE is_hit AND compound BETWEEN 'cpd16' AND 'cpd34'") <= 3.0);
    assert_eq!(lab.results("SELECT DISTINCT compound FROM hits WHERE is_toxic"), "cpd15");
    assert!(number(&lab, "SELECT min(value) FROM plate_qc WHERE measure = 'replicate_agreement'") > 0.5);
    assert_eq!(
        lab.results("SELECT compound, is_hit, q_value < 0.05 FROM hits WHERE is_positive_control"),
        "positive,false,true"
    );
    assert_eq!(lab.results("SELECT verdict, false_discovery_rate FROM self_check"), "borne out,0.05");

    // Most control cells have no foci, so the quintiles make one bin of them all.
    let bins = "hit_bins WHERE treatment = 'cpd10/10' AND feature = 'Nuclei_Children_Foci_Count'";
    assert!(number(&lab, &format!("SELECT max(abs(percent - control_percent)) FROM {bins}")) > 10.0);
    assert_eq!(
        lab.results(&format!("SELECT round(sum(percent)), round(sum(control_percent)) FROM {bins}")),
        "100.0,100.0"
    );
}

#[test]
fn a_dose_series_along_the_rows_keeps_its_hits() {
    let lab = simulate(
        1,
        2,
        |_| 150,
        |place, cell, random| {
            shift_some(
                cell,
                random,
                1.0,
                [0.0, 0.0, 0.6, 1.2][usize::from(place.column + 1) % 4] * f64::from((3..=10).contains(&place.column)),
            )
        },
    );
    let well = |(row, column): (char, u8)| match column {
        3..=10 => format!("{row}{column},{row}{},{} uM", column / 7, [1, 3, 10, 30][usize::from(column + 1) % 4]),
        _ => format!("{row}{column},DMSO,0"),
    };
    lab.write(
        "map.csv",
        format!("well,compound,dose\n{}", itertools::iproduct!('A'..='H', 1..=12).map(well).join("\n")),
    );
    lab.succeeds(&format!("{RUN} --treatment compound,dose"));
    assert_eq!(lab.results("SELECT count(*) FROM hits WHERE is_hit AND dose IN ('10 uM', '30 uM')"), "32");
    assert!(number(&lab, "SELECT count(*) FROM hits WHERE is_hit") <= 35.0);
}

#[test]
fn a_library_with_far_fewer_cells_than_its_controls_is_reported_once() {
    let lab = simulate(1, 2, |place| if [2, 11].contains(&place.column) { 200 } else { 40 }, |_, _, _| false);
    run(&lab, "")
        .says(0, &["the controls are atypical on P1, P2", "only 20% of the controls' cells"])
        .prints(&["0 of 80"]);
    run(&lab, "--reference controls").prints(&["80 toxic"]);
}

#[test]
fn features_that_never_vary_give_no_p_values() {
    let lab = simulate(
        1,
        2,
        |_| 100,
        |_, cell, _| {
            cell.fill(1.0);
            false
        },
    );
    run(&lab, "").prints(&["Hits: 0 of 80 treatments, 80 without a p-value"]);
    assert_eq!(
        lab.results("SELECT DISTINCT reason FROM hits"),
        "too few control cells or varying features to compare with"
    );
}

#[test]
fn a_hit_on_a_plate_without_controls_says_so() {
    let lab = simulate(1, 2, |_| 100, |place, cell, random| place.plate == 2 && shift_some(cell, random, 1.0, 1.0));
    lab.succeeds(&format!("{RUN} --control-group screen --exclude-wells \"plate = 'P2' AND well <> 'D05'\""));
    let remark = lab.results("SELECT remark FROM hit_list WHERE treatment = 'P2/D05' AND possible_position_effect");
    assert!(remark.contains("its plates have no controls"), "{remark}");
}
