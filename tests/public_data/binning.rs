use std::collections::HashMap;
use std::fs;
use std::path::Path;

use itertools::{Itertools, izip};
use serde_json::{Value, json};

use super::{data, golden, shared, sirna};
use crate::lab::{Lab, assert_close};

const RESULTS: &str = "--results results";

/// The rows of a tab-separated file, by the header's names.
pub fn records(path: &Path) -> Vec<HashMap<String, String>> {
    csv::ReaderBuilder::new().delimiter(b'\t').from_path(path).unwrap().deserialize().try_collect().unwrap()
}

pub fn well_of(record: &HashMap<String, String>) -> (String, String) {
    let (row, column) = record["WellName"].split_at(1);
    (record["PlateName"].clone(), format!("{row}{column:0>2}"))
}

/// The column `value` of a query, by plate and well.
pub fn by_well(lab: &Lab, sql: &str) -> HashMap<(String, String), Value> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let rows = lab.json(RESULTS, sql);
    rows.iter().map(|row| ((text(&row["plate"]), text(&row["well"])), row["value"].clone())).collect()
}

#[test]
#[ignore = "needs the shared folder"]
fn numpy_agrees_on_the_sirna_screen_and_other_readers_open_it() {
    let lab = sirna("");
    let arguments = format!("results {} --plate PlateName --well WellName", data("sirna-lamin/cells.parquet"));
    lab.python(shared("tools/reference.py"), &arguments).prints(&["all agree: 7 features, 16 control wells"]);
    lab.python("tests/other_readers.py", "results").prints(&["bins 26880", "wells 768"]);
}

#[test]
#[ignore = "needs the shared folder"]
fn numpy_agrees_on_both_simulated_layouts() {
    for (layout, bins) in [("tidy", 5), ("cytotable", 5), ("cytotable", 12)] {
        let lab = Lab::new();
        lab.python(shared("tools/make_screen.py"), &format!(". --features 70 --cells 100 --layout {layout}"));
        lab.succeeds(&format!(
            "run cells --platemap platemap.csv --controls \"Metadata_compound = 'DMSO'\" --bins {bins} --out results"
        ));
        lab.python(
            shared("tools/reference.py"),
            &format!("results cells/P001.parquet cells/P002.parquet --bins {bins}"),
        )
        .prints(&["all agree: 70 features, 64 control wells"]);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn counts_means_and_stability_are_those_of_columbus() {
    let lab = sirna("");
    assert_eq!(lab.results("SELECT sum(cells) FROM wells"), "289074");
    for (plate, stable) in [("HTIF00177", "2; 0; 8; 5; 8; 8; 6"), ("HTIF00183", "4; 3; 8; 7; 5; 8; 8")] {
        assert_eq!(lab.results(&format!("SELECT stable_wells FROM features WHERE control_group = '{plate}'")), stable);
    }

    let files = fs::read_dir(shared("data/sirna-lamin/columbus-well-means")).unwrap();
    let exported = files.flat_map(|file| records(&file.unwrap().path())).collect_vec();
    assert_eq!(exported.len(), 768);
    let assert_column = |column: &str, sql: &str| {
        let ours = by_well(&lab, sql);
        for record in &exported {
            assert_close(&json!(record[column].parse::<f64>().unwrap()), &ours[&well_of(record)], 1e-6, column);
        }
    };
    assert_column("Nuclei Selected - Number of Objects", "SELECT plate, well, cells AS value FROM wells");
    for feature in lab.results("SELECT feature FROM stability").split("; ") {
        let sql = format!("SELECT plate, well, mean AS value FROM means WHERE feature = '{feature}'");
        assert_column(&format!("{feature} - Mean per Well"), &sql);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn nuclear_area_z_is_the_published_one() {
    let ours = by_well(&sirna(""), "SELECT plate, well, z AS value FROM means WHERE feature LIKE '%Nucleus Area%'");
    let published = records(&shared("data/sirna-lamin/published_z_scores.txt"));
    assert!(published.len() > 700);
    for record in published {
        assert_close(&json!(record["area_z_score"].parse::<f64>().unwrap()), &ours[&well_of(&record)], 1e-4, "z");
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// Runs `(well, is_control, value)` rows, and compares the tables with a case of HCS-Tools.
fn assert_case<'a>(case: &Value, cells: impl Iterator<Item = (&'a Value, &'a Value, &'a Value)>) -> Lab {
    let lab = Lab::new();
    let bins = case["n_bins"].as_f64().unwrap();
    // Some cases name a well by one letter.
    let well = |name: &Value| format!("{:1<2}", name.as_str().unwrap()).parse::<cytofusion::Well>().unwrap();
    let rows = cells.map(|(name, is_control, value)| {
        let is_control = *is_control == json!(true) || *is_control == json!(1);
        format!("{},{is_control},{}", well(name), value.as_f64().map_or(String::new(), |value| format!("{value:?}")))
    });
    lab.parquet("P.parquet", &format!("well,control,value;{}", rows.format(";")));
    lab.succeeds(&format!("run P.parquet --controls control --bins {bins} --out results"));

    let bin =
        |label: &Value| (label.as_str().unwrap().trim_end_matches('%').parse::<f64>().unwrap() * bins / 100.0).round();
    let cutoffs = items(&case["current"]["bins"]).iter();
    let cutoffs = cutoffs.map(|row| json!({"bin": bin(&row[0]), "lower": row[1], "upper": row[2]}));
    let found = lab.json(RESULTS, "SELECT bin, lower, upper FROM cutoffs");
    assert_close(&cutoffs.collect(), &found.into(), 1e-12, "cutoffs");
    let rows = items(&case["current"]["rows"]).iter().sorted_by_key(|row| well(&row[0])).map(|row| {
        json!({"well": well(&row[0]).to_string(), "bin": bin(&row[1]), "count": row[2], "percent": row[3], "z": row[4].as_f64()})
    });
    let found = lab.json(RESULTS, "SELECT well, bin, count, percent, z FROM bins ORDER BY well, bin");
    assert_close(&rows.collect(), &found.into(), 1e-9, "bins");
    lab
}

#[test]
#[ignore = "needs the shared folder"]
fn hcs_tools_is_matched_where_it_is_right() {
    let golden = golden("binning.json");
    let is_target = |name: &Value, case: &Value| {
        !["nan_in_control", "nonfinite_in_treated", "negative_zero"].contains(&name.as_str().unwrap())
            && case["n_bins"] != 3
    };
    let table = &golden["table"];
    for case in items(&golden["cases"]).iter().filter(|case| is_target(&case["feature"], case)) {
        let values = &table["features"][case["feature"].as_str().unwrap()];
        let lab = assert_case(case, izip!(items(&table["well"]), items(&table["is_control"]), items(values)));
        let is_same = |tested: &&Value| tested["feature"] == case["feature"] && case["n_bins"] == 5;
        // HCS-Tools expects equal bins, which ties make wrong, so its test is given those.
        for tested in items(&golden["stability"]).iter().filter(is_same) {
            for (counts, p_value) in items(&tested["counts"]).iter().zip(items(&tested["p_unadjusted"])) {
                let sql = format!("SELECT chi_square_p(n, 1) AS p FROM (SELECT unnest({counts}) AS n)");
                assert_close(p_value, &lab.json("", &sql)[0]["p"], 1e-12, "p");
            }
        }
    }
    for case in items(&golden["small_cases"]).iter().filter(|case| is_target(&case["name"], case)) {
        assert_case(case, items(&case["input_well_iscontrol_value"]).iter().map(|row| (&row[0], &row[1], &row[2])));
    }
}
