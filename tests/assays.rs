//! Readouts, genes, dose response, rescue and the workbook.

use calamine::{Data, Reader, Xlsx, open_workbook};
use itertools::{Itertools, iproduct};

use crate::lab::Lab;
use crate::simulation::{Place, shift_some, simulate};

const RUN: &str = "run cells.parquet --platemap map.csv --controls \"compound = 'DMSO'\" --out results";

fn number(lab: &Lab, sql: &str) -> f64 {
    lab.results(sql).parse().unwrap_or_else(|_| panic!("{sql}: {}", lab.results(sql)))
}

/// Rewrites the plate map with the columns that `describe` gives a well.
fn map(lab: &Lab, header: &str, describe: impl Fn(&Place) -> String) {
    let line = |(row, column)| {
        let place = Place { plate: 0, row, column };
        format!("{},{}", place.well(), describe(&place))
    };
    lab.csv("map.csv", &format!("well,{header};{}", iproduct!('A'..='H', 1..=12).map(line).join(";")));
}

/// Each well has two cells, one 2 below its mean area and one 2 above.
fn two_cells_a_well(wells: &[(&str, &str, u32)], times: &[u32]) -> Lab {
    let lab = Lab::new();
    let cells = iproduct!(times, wells, [0, 4]).map(|(time, (well, compound, area), step)| {
        let area = area + step - 2 + if *compound == "+Dox" { 3 * time } else { 0 };
        format!("P,{time},{well},{},{area},2", step + 1)
    });
    lab.parquet("cells.parquet", &format!("plate,timepoint,well,ObjectNumber,area µm²,width;{}", cells.format(";")));
    lab.csv(
        "map.csv",
        &format!("well,compound;{}", wells.iter().map(|(well, compound, _)| format!("{well},{compound}")).join(";")),
    );
    lab
}

const WELLS: [(&str, &str, u32); 8] = [
    ("A1", "DMSO", 9),
    ("A2", "DMSO", 10),
    ("A3", "DMSO", 11),
    ("B1", "full", 29),
    ("B2", "full", 31),
    ("C1", "+Dox", 15),
    ("C2", "SEPT1", 5),
    ("C3", "=x", 20),
];

#[test]
fn readouts_are_in_the_assays_own_units() {
    let lab = two_cells_a_well(&WELLS, &[0]);
    let formulas = r#"--derive 'length: "area µm²" / width' --gate 'large: "area µm²" > 15'"#;
    let run =
        format!("{RUN} --treatment compound --positive-controls \"compound = 'full'\" --readouts 'area*' {formulas}");
    lab.succeeds(&run);
    let of_well =
        "SELECT readout, value, percent_of_control, percent_effect FROM well_readouts WHERE well = 'C01' ORDER BY 1";
    assert_eq!(
        lab.results(of_well),
        "area µm²,15.0,150.0,25.0; cells,2.0,100.0,; large,50.0,,50.0; length,7.5,150.0,25.0"
    );
    // 1 − 3·(1 + √2) / 20, and 20 / √(1 + 2).
    assert_eq!(
        lab.results("SELECT round(z_prime, 3), round(ssmd, 2) FROM readout_qc WHERE readout LIKE 'area%'"),
        "0.638,11.55"
    );
    assert_eq!(
        lab.results("SELECT round(ssmd, 2) FROM treatment_readouts WHERE treatment = 'full' AND readout LIKE 'area%'"),
        "11.55"
    );

    let changed = run.replace("> 15", "> 12");
    lab.succeeds(&changed);
    assert_eq!(lab.results("SELECT value FROM well_readouts WHERE well = 'C01' AND readout = 'large'"), "100.0");
    lab.assert_as_if_new(&changed.replace("--out results", ""), "results");
    lab.cytofusion(&format!("{RUN} --gate 'wide: width > 1'")).says(0, &["every cell meets the gate wide"]);
    lab.cytofusion(&format!("{RUN} --gate 'width > 1'")).says(2, &["has no name"]);
    lab.cytofusion(&format!("{RUN} --derive 'a: widht * 2'")).says(2, &["widht"]);
}

#[test]
fn there_is_no_percent_effect_where_the_positive_controls_are_like_the_negative() {
    // The negative controls have a deviation of 1, so three standard errors are 3·√(1/3 + 1/2) = 2.74.
    for (positive, expected) in [([11, 14], ""), ([12, 14], "100.0"), ([6, 8], "100.0")] {
        let mut wells = WELLS;
        wells[3].2 = positive[0];
        wells[4].2 = positive[1];
        let lab = two_cells_a_well(&wells, &[0]);
        lab.succeeds(&format!(
            "{RUN} --treatment compound --positive-controls \"compound = 'full'\" --readouts 'area*'"
        ));
        let sql = "SELECT wells, round(percent_effect) FROM treatment_readouts WHERE treatment = 'full' AND readout LIKE 'area%'";
        assert_eq!(lab.results(sql), format!("2,{expected}"));
    }
}

#[test]
fn a_slight_difference_of_the_controls_gives_a_percent_effect_only_on_half_the_plates() {
    // The standard error is 0.91, so 14 is 4.4 of them from the negative controls, and 16 is 6.6.
    for (moved, level, expected) in [(1, 14, ""), (2, 14, "P0; P1"), (1, 16, "P0")] {
        let lab = two_cells_a_well(&WELLS, &[0]);
        let cells = iproduct!(0..4, WELLS, 1..=2).map(|(plate, (well, compound, area), object)| {
            let positive = if plate < moved { level } else { 10 };
            let area = if compound == "full" { positive } else { area };
            format!("P{plate},{well},{object},{}", area + object)
        });
        lab.parquet("cells.parquet", &format!("plate,well,ObjectNumber,area;{}", cells.format(";")));
        lab.succeeds(&format!("{RUN} --positive-controls \"compound = 'full'\" --readouts area"));
        let sql = "SELECT DISTINCT plate FROM well_readouts WHERE percent_effect IS NOT NULL ORDER BY 1";
        assert_eq!(lab.results(sql), expected);
    }
}

#[test]
fn a_time_course_has_its_slope_and_area_and_sorts_by_time() {
    let lab = two_cells_a_well(&WELLS, &[2, 10, 0]);
    lab.succeeds(&format!("{RUN} --treatment compound --readouts 'area*'"));
    assert_eq!(
        lab.results("SELECT time, value FROM well_readouts WHERE well = 'C01' AND readout LIKE 'area%' ORDER BY time"),
        "0.0,15.0; 2.0,21.0; 10.0,45.0"
    );
    assert_eq!(
        lab.results("SELECT slope, area FROM time_courses WHERE treatment = '+Dox' AND readout LIKE 'area%'"),
        "3.0,300.0"
    );
}

#[test]
fn names_stay_text_in_a_workbook_and_files_for_programs_are_not_altered() {
    let lab = two_cells_a_well(&WELLS, &[0]);
    lab.succeeds(&format!("{RUN} --treatment compound --readouts 'area*'"));
    lab.succeeds("export results --out hits.xlsx");
    let mut workbook: Xlsx<_> = open_workbook(lab.path("hits.xlsx")).unwrap();
    let sheet = workbook.worksheet_range("Treatments").unwrap();
    let area = sheet.rows().next().unwrap().iter().position(|name| *name == "area µm²").unwrap();
    for (name, value) in [("+Dox", 15.0), ("SEPT1", 5.0), ("=x", 20.0)] {
        assert_eq!(sheet.rows().find(|row| row[0] == Data::String(name.into())).unwrap()[area], Data::Float(value));
    }
    assert!(workbook.worksheet_formula("Treatments").unwrap().is_empty());

    lab.succeeds("export results --out hits.csv");
    assert!(lab.text("hits.csv").starts_with('\u{feff}') && lab.text("hits.csv").contains("'=x"));
    lab.succeeds("profiles results --min-cells 1 --out p.csv");
    assert!(lab.text("p.csv").starts_with("Metadata_") && lab.text("p.csv").contains(",+Dox,"));
    let query = "cytofusion sql --results results --format csv 'SELECT readout FROM readout_qc'";
    assert!(lab.shell(&[], &format!("{query} > saved.csv; {query}")).stdout.starts_with("readout"));
    assert!(lab.text("saved.csv").starts_with('\u{feff}'));
}

#[test]
fn a_workbook_opens_on_ranked_readouts_whatever_their_names_and_texts() {
    let lab = two_cells_a_well(&WELLS, &[0]);
    let long = "x".repeat(40_000);
    lab.write("map.csv", lab.text("map.csv").replace("SEPT1", &long));
    let formulas =
        (0..30).map(|number| format!("--derive 'a/rather [long] name that differs in its end {number}: width'"));
    lab.succeeds(&format!("{RUN} --treatment compound --derive 'Plates: width' {}", formulas.format(" ")));
    lab.cytofusion("export results --out hits.xlsx").says(0, &["only the first 25 of", "have a ranked sheet"]);
    let mut workbook: Xlsx<_> = open_workbook(lab.path("hits.xlsx")).unwrap();
    assert_eq!(workbook.sheet_names()[25], "Hits");
    let sheet = workbook.worksheet_range(&workbook.sheet_names()[0]).unwrap();
    let names = sheet.rows().map(|row| row[0].to_string()).collect_vec();
    assert_eq!((names[0].as_str(), names.len()), ("Treatment", 5));
    assert!(names.iter().any(|name| name.len() == 32_767 && name.ends_with("(cut)")));
}

#[test]
fn a_workbook_says_which_columns_have_no_room() {
    let lab = Lab::new();
    let header = (0..3000).map(|feature| format!("f{feature}")).join(",");
    let values = |well: u64| (0..3000).map(|feature| 100 + (well + 1) * (feature + 7) * 7919 % 23).join(",");
    let name = |well: u64| format!("{}{}", ['A', 'B', 'C', 'D'][well as usize / 8], well % 8 + 1);
    let wells = (0..32).map(|well| format!("P,{},{}", name(well), values(well))).join(";");
    lab.csv("wells.csv", &format!("plate,well,{header};{wells}"));
    lab.succeeds("run wells.csv --controls \"well LIKE 'A%'\" --readouts '*' --out results");
    lab.cytofusion("export results --out all.xlsx").says(0, &["the sheet Treatments has no room for its last"]);
}

#[test]
fn rescue_and_clusters_are_not_shown_for_one_feature() {
    let lab = Lab::with_sample();
    for (features, is_shown) in [("'*'", true), ("Cells_Intensity_MeanIntensity_Actin", false)] {
        let run = lab.succeeds(&format!("run --config screen.toml --features {features}"));
        assert!(!run.stdout.contains("stable"), "{}", run.stdout);
        lab.succeeds("export results --out wide.csv");
        assert_eq!(lab.text("wide.csv").contains(",rescue,off_axis,cluster,"), is_shown);
        assert_eq!(lab.text("results/report.html").contains(r#""clusters":null"#), !is_shown);
    }
}

#[test]
fn a_pick_list_has_each_well_of_the_treatments_that_meet_a_rule_once() {
    let lab = two_cells_a_well(&WELLS, &[0, 1]);
    lab.succeeds(&format!("{RUN} --treatment compound"));
    lab.succeeds(r#"export results --pick '"area µm²" > 25' --out picks.csv"#).prints(&["2 wells of 1 treatment"]);
    assert_eq!(lab.text("picks.csv"), "treatment,plate,well,compound\nfull@0,P,B01,full\nfull@0,P,B02,full\n");
    lab.cytofusion("export results --pick 'is_hot' --out picks.csv").says(2, &["--pick", "is_hot", "is_hit"]);
}

#[test]
fn a_gene_is_confirmed_only_where_two_reagents_move_the_same_way() {
    let shift = |well: &str| match well {
        "C04" | "F07" | "D05" | "E08" => 1.5,
        "G06" => -1.5,
        _ => 0.0,
    };
    let lab = simulate(1, 3, |_| 80, |place, cell, random| shift_some(cell, random, 1.0, shift(&place.well())));
    map(&lab, "compound,oligo", |place| {
        let gene = match place.well().as_str() {
            _ if [2, 11].contains(&place.column) => "DMSO".into(),
            "C04" | "F07" => "both".into(),
            "D05" | "G06" => "opposed".into(),
            "E08" | "B09" => "one".into(),
            _ => format!("g{}{}", place.row, place.column % 4),
        };
        format!("{gene},{}", place.well())
    });
    lab.succeeds(&format!("{RUN} --treatment compound --reagent oligo --readouts f0"));
    let genes = "WHERE treatment IN ('both', 'opposed', 'one')";
    assert_eq!(
        lab.results(&format!("SELECT treatment, reagents, is_confirmed FROM hits {genes} ORDER BY 1")),
        "both,2,true; one,2,false; opposed,2,false"
    );
    assert_eq!(lab.results("SELECT treatment, agreeing_reagents, direction FROM hits WHERE is_confirmed"), "both,2,up");
    assert_eq!(lab.results(&format!("SELECT treatment FROM treatment_readouts {genes} AND is_confirmed")), "both");
}

#[test]
fn doses_with_units_along_a_row_give_their_ec50() {
    const DOSES: [&str; 8] = ["3 nM", "10 nM", "30nM", "0.1 uM", "0.3 µM", "1 uM", "3 uM", "10 uM"];
    let dose = |column: u8| {
        [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0_f64].get(usize::from(column).wrapping_sub(3)).copied()
    };
    let lab = simulate(
        2,
        3,
        |_| 150,
        |place, cell, random| {
            let dose = dose(place.column).unwrap_or(0.0);
            let is_spoilt = (place.plate, place.well().as_str()) == (1, "B04");
            let share = match place.row {
                _ if is_spoilt => 1.0,
                'B' | 'C' => 0.8 * dose / (dose + 0.2),
                'E' if dose < 5.0 => 0.8 * dose / (dose + 0.05),
                'G' => 0.8 * dose / (dose + 40.0),
                _ => 0.0,
            };
            shift_some(cell, random, share, 3.0)
        },
    );
    map(&lab, "compound,dose", |place| match dose(place.column) {
        Some(_) => format!("{},{}", place.row, DOSES[usize::from(place.column) - 3]),
        None => "DMSO,0".into(),
    });
    lab.succeeds(&format!("{RUN} --treatment compound --dose dose --readouts f0"));
    assert_eq!(
        lab.results("SELECT series FROM curves WHERE readout = 'phenotype' AND is_active ORDER BY 1"),
        "B; C; E; G"
    );
    for (series, readout) in iproduct!(["B", "C"], ["phenotype", "f0"]) {
        let in_micromolar = "ec50 / CASE dose_unit WHEN 'nM' THEN 1000 ELSE 1 END";
        let ec50 = number(
            &lab,
            &format!("SELECT {in_micromolar} FROM curves WHERE series = '{series}' AND readout = '{readout}'"),
        );
        assert!((0.14..0.29).contains(&ec50), "{series} {readout}: {ec50}");
    }
    assert_eq!(lab.results("SELECT series FROM curves WHERE readout = 'phenotype' AND is_bell_shaped"), "E");
    assert_eq!(
        lab.results("SELECT ec50, left(reason, 10) FROM curves WHERE readout = 'phenotype' AND series = 'G'"),
        ",no plateau"
    );
}

#[test]
fn rescue_is_the_share_of_the_way_to_the_positive_controls() {
    let lab = simulate(
        3,
        2,
        |_| 200,
        |place, cell, random| match (place.column, place.row) {
            (12, _) => shift_some(cell, random, 1.0, 2.0),
            (5, 'C') => shift_some(cell, random, 0.5, 2.0),
            (6, 'F') => {
                cell[5] += 3.0;
                true
            }
            _ => false,
        },
    );
    lab.succeeds(&format!("{RUN} --treatment compound --positive-controls \"well LIKE '%12'\""));
    let of = |well: &str, column: &str| {
        number(&lab, &format!("SELECT {column} FROM treatment_rescue WHERE treatment = '{well}'"))
    };
    for (well, expected) in [("A12", 1.0), ("C05", 0.5), ("D07", 0.0), ("F06", 0.0)] {
        assert!((of(well, "rescue") - expected).abs() < 0.15, "{well}: {}", of(well, "rescue"));
    }
    assert!(of("F06", "off_axis") > 0.5 && of("D07", "off_axis") < 0.15);
    assert_eq!(lab.results("SELECT feature FROM separating_features WHERE q_value < 1e-4 ORDER BY 1"), "f0; f1; f2");
}
