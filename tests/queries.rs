//! The queries that users adapt, and that SQL gives what `run` gives.

use std::fs;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use crate::lab::{Lab, assert_close, repository};
use crate::simulation::small_plates;

const SAMPLE: &str = "--config screen.toml";

fn analysed_sample() -> Lab {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    lab
}

fn query(name: &str) -> String {
    fs::read_to_string(repository().join("queries").join(name)).unwrap()
}

#[test]
fn every_query_gives_rows_on_the_sample() {
    let lab = analysed_sample();
    for file in fs::read_dir(repository().join("queries")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(!lab.json(SAMPLE, &query(&name)).is_empty(), "{name}");
    }
}

#[test]
fn the_queries_find_what_was_planted() {
    let lab = analysed_sample();
    let first = |name: &str, column: &str| lab.json(SAMPLE, &query(name))[0][column].clone();
    assert_eq!(first("cell_counts.sql", "compound"), "cpd15");
    assert_eq!(first("most_changed_wells.sql", "compound"), "positive");
    assert!(["cpd13", "cpd14"].map(Value::from).contains(&first("gate_cells.sql", "compound")));
    assert!(["cpd13", "cpd14"].map(Value::from).contains(&first("enriched_wells.sql", "compound")));
    assert_eq!(lab.json(SAMPLE, &query("noisy_features.sql")).len(), 3);
}

#[test]
fn the_method_in_plain_sql_gives_the_tables_of_run() {
    let lab = analysed_sample();
    // Smooth, noisy, with gaps, tied, and tied down to one bin.
    for feature in [
        "Nuclei_AreaShape_Area",
        "Cells_Granularity_1_Actin",
        "Cytoplasm_RadialDistribution_RadialCV_Tubulin_1of4",
        "Cells_Neighbors_NumberOfNeighbors_5",
        "Nuclei_Children_Foci_Count",
    ] {
        let method = query("binning_and_stability.sql").replace("Nuclei_AreaShape_Area", feature).replace(';', "");
        let in_sql = lab.json(
            "--cells cells --platemap platemap.csv --controls \"compound = 'DMSO'\"",
            &format!(
                "SELECT plate, well, counts, z, ln(p_value) AS ln_p, stable_fraction FROM ({method}) ORDER BY 1, 2"
            ),
        );
        let from_run = lab.json(
            SAMPLE,
            &format!(
                "SELECT plate, well, array_agg(count ORDER BY bin) AS counts, array_agg(z ORDER BY bin) AS z,
                        ln(min(p_value)) AS ln_p, min(stable_fraction) AS stable_fraction
                 FROM bins JOIN tests USING (plate, well, feature) JOIN stability USING (feature)
                 WHERE bins.feature = '{feature}' GROUP BY plate, well ORDER BY 1, 2"
            ),
        );
        assert!(from_run.len() > 370);
        assert_close(&from_run.into(), &in_sql.into(), 1e-9, feature);
    }
}

#[test]
fn mechanisms_in_plain_sql_are_those_of_run_and_evaluate() {
    let lab = Lab::with_sample();
    let features = "Nuclei_AreaShape_Area,Nuclei_Intensity_MeanIntensity_DNA,Cells_AreaShape_FormFactor,\
                    Cells_Intensity_MeanIntensity_Actin,Cells_Granularity_1_Actin";
    lab.succeeds(&format!("run {SAMPLE} --features {features}"));
    let method = query("mechanisms_from_stable_bins.sql").replace(';', "");
    let from_cells = |select: &str| {
        lab.json(&format!("{SAMPLE} --features {features}"), &format!("SELECT {select} FROM ({method})"))
    };

    let from_run = lab.json(
        SAMPLE,
        "SELECT plate, well, array_agg(z ORDER BY bins.feature, bin) AS profile
         FROM bins JOIN stability ON bins.feature = stability.feature JOIN wells USING (plate, well)
         WHERE stable_fraction >= 0.9 AND moa IS NOT NULL AND wells.cells >= 10 GROUP BY plate, well ORDER BY 1, 2",
    );
    assert_eq!(from_run[0]["profile"].as_array().unwrap().len(), 4 * 5, "one of the five features is unstable");
    let mut in_sql = from_cells("plate, well, profile");
    in_sql.sort_by_key(|row| format!("{}{}", row["plate"], row["well"]));
    assert_close(&from_run.into(), &in_sql.into(), 1e-9, "profiles");

    let evaluate = "evaluate results --label moa --kind stable --unbounded --show table --format json";
    let evaluated: Value = serde_json::from_str(&lab.succeeds(evaluate).stdout).unwrap();
    let correct = from_cells("count(*) FILTER (WHERE predicted = moa) AS correct");
    assert_eq!(correct[0]["correct"], evaluated[0]["correct"], "{evaluated}");
    assert_eq!(evaluated[0]["columns"], 4 * 5);
}

#[test]
fn boosting_in_plain_sql_gives_the_rules_of_train() {
    let lab = Lab::with_sample();
    lab.succeeds(
        "train cells --platemap platemap.csv --where \"plate = 'SIM01' AND compound IN ('positive', 'DMSO')\" \
         --class \"compound = 'positive'\" --out rules.txt \
         --features Nuclei_AreaShape_Area,Nuclei_Intensity_MeanIntensity_DNA,Cells_AreaShape_FormFactor",
    );
    let rules = lab.text("rules.txt");
    let parts = Regex::new(r"IF \((\w+) > (\S+), \[(\S+), \S+\], \[(\S+),").unwrap();
    let trained = parts.captures_iter(&rules).zip(1..=5).map(|(rule, number)| {
        let [threshold, above, not] = [2, 3, 4].map(|part| rule[part].parse::<f64>().unwrap());
        json!({"rule": number, "feature": rule[1], "threshold": threshold, "if_above": above, "if_not": not})
    });
    let in_sql = lab.json("--cells cells --platemap platemap.csv", &query("boosted_rules.sql"));
    assert_eq!(in_sql.len(), 5);
    assert_close(&trained.collect(), &in_sql.into(), 1e-9, "rules");
}

#[test]
fn enrichment_in_plain_sql_gives_the_table_of_run() {
    let lab = analysed_sample();
    let from_run = lab.json(
        SAMPLE,
        "SELECT plate, well, cells, count AS positives, alpha, beta, score FROM enrichment
         WHERE class = 'mitotic' AND cells > 0 ORDER BY score DESC, plate, well",
    );
    assert!(from_run.len() > 370);
    let in_sql = lab.json("--cells cells", &query("rules_and_enrichment.sql"));
    assert_close(&from_run.into(), &in_sql.into(), 1e-9, "enrichment");
}

#[test]
fn every_column_of_the_results_can_be_named_without_quotes() {
    let lab = analysed_sample();
    let script = lab.json(
        SAMPLE,
        "SELECT 'SELECT ' || string_agg(column_name, ', ' ORDER BY ordinal_position DESC) || ' FROM ' || table_name
                || ' LIMIT 1' AS statement
         FROM information_schema.columns WHERE table_schema = 'public' GROUP BY table_name",
    );
    assert!(script.iter().any(|row| row["statement"].as_str().unwrap().contains("top, bottom")));
    lab.write("all.sql", script.iter().map(|row| row["statement"].as_str().unwrap()).join(";\n"));
    lab.succeeds(&format!("sql {SAMPLE} -f all.sql"));
}

#[test]
fn a_sort_by_a_measurement_is_in_order_on_any_number_of_threads() {
    let lab = Lab::with_sample();
    let areas = |options: &str, ending: &str| {
        let query = format!("SELECT plate, well, Cells_AreaShape_Area AS area FROM cells {ending}");
        let rows = lab.json(&format!("--cells cells {options}"), &query);
        rows.iter().filter_map(|row| row["area"].as_f64()).collect_vec()
    };
    let sorted = areas("", "").into_iter().sorted_by(f64::total_cmp).collect_vec();
    for threads in ["--threads 2", "--threads 3"] {
        assert!(areas(threads, "ORDER BY 3") == sorted);
        assert!(areas(threads, "ORDER BY 3 LIMIT 9000 OFFSET 20000") == sorted[20_000..29_000]);
    }
}

#[test]
fn a_condition_on_wells_guards_the_next() {
    let query =
        "SELECT DISTINCT compound FROM cells WHERE compound LIKE 'cpd%' AND CAST(substr(compound, 4) AS INT) = 15";
    assert_eq!(Lab::with_sample().query("--cells cells --platemap platemap.csv", query), "cpd15");
}

#[test]
fn excluded_wells_are_in_no_table_of_cells() {
    let lab = Lab::with_sample();
    let options = "--cells cells --platemap platemap.csv --rules mitotic.txt --controls \"compound = 'DMSO'\" \
                   --exclude-wells \"well ~ 'A1' OR plate = 'SIM02'\"";
    for rules in ["true", "false"] {
        for table in ["cells", "outlier_scores()", "classify('mitotic')", "test_features('Cells_AreaShape_Area')"] {
            let query = format!(
                "SET cytofusion.rules = {rules};
                 SELECT count(DISTINCT plate) AS plates, max(well) AS last, count(DISTINCT well) AS wells
                 FROM {table} WHERE well < 'B01'"
            );
            assert_eq!(lab.json(options, &query), [json!({"plates": 3, "last": "A09", "wells": 9})], "{table}");
        }
    }
}

#[test]
fn explain_shows_the_rules_work_and_set_switches_each_off() {
    let lab = small_plates(2);
    // The subquery would fail if planning ran it.
    let query = "EXPLAIN SELECT plate, well, avg(size) FROM cells
                 JOIN (SELECT plate, max(CAST(well AS INT)) AS most FROM cells GROUP BY plate) AS own USING (plate)
                 WHERE size > most GROUP BY plate, well";
    for (setting, has_steps, has_aggregate) in [
        ("rules = true", true, true),
        ("well_aggregate = false", true, false),
        ("well_scan = false", false, true),
        ("rules = false", false, false),
    ] {
        let plan = lab.query("--cells cells --platemap map.csv", &format!("SET cytofusion.{setting}; {query}"));
        assert_eq!(
            (plan.contains("steps=[keep"), plan.contains("WellAggregateExec")),
            (has_steps, has_aggregate),
            "{plan}"
        );
    }
}

#[test]
fn the_table_functions_give_the_tables_of_run() {
    let lab = Lab::with_sample();
    for control_group in ["plate", "screen"] {
        let options = format!("{SAMPLE} --control-group {control_group}");
        lab.succeeds(&format!("run {options}"));
        for (function, table) in [("bin_features", "bins"), ("test_features", "tests")] {
            let stored =
                lab.query(&options, &format!("SELECT * FROM {table} WHERE feature LIKE 'Nuclei%' ORDER BY 1, 2, 3, 4"));
            assert!(stored.len() > 10_000);
            assert!(
                stored == lab.query(&options, &format!("SELECT * FROM {function}('Nuclei_*') ORDER BY 1, 2, 3, 4"))
            );
        }
    }
}

#[test]
fn explain_analyze_shows_what_each_operator_read_and_held() {
    let lab = small_plates(1);
    let tables = "--cells cells --platemap map.csv --controls \"compound = 'DMSO'\"";
    // The plate has 360 cells, and each of its 12 wells has 5 bins.
    for (query, operator, counts) in [
        ("size FROM cells", "CellScanExec", "output_rows=360, values_read=360"),
        ("sum(size) FROM cells", "WellAggregateExec", "output_rows=1,"),
        ("* FROM bin_features('size')", "TaskExec", "output_rows=60, values_read=360"),
    ] {
        let plan = lab.query(tables, &format!("EXPLAIN ANALYZE SELECT {query}"));
        let line = plan.split(';').find(|line| line.contains(operator)).unwrap_or_else(|| panic!("{plan}"));
        for metric in counts.split(' ').chain(["elapsed_compute=", "peak_memory="]) {
            assert!(line.contains(metric), "{metric} is not in {line}");
        }
        assert!(!line.contains("peak_memory=0"), "{line}");
    }
}
