//! The queries that users adapt, and that SQL gives what `run` gives.

use std::fs;

use serde_json::Value;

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
    for (query, operator, rows) in [
        ("size FROM cells", "CellScanExec", 360),
        ("sum(size) FROM cells", "WellAggregateExec", 1),
        ("* FROM bin_features('size')", "TaskExec", 60),
    ] {
        let plan = lab.query(tables, &format!("EXPLAIN ANALYZE SELECT {query}"));
        let line = plan.split(';').find(|line| line.contains(operator)).unwrap_or_else(|| panic!("{plan}"));
        for metric in [&format!("output_rows={rows},"), "values_read=360", "elapsed_compute=", "peak_memory="] {
            assert!(line.contains(metric), "{metric} is not in {line}");
        }
        assert!(!line.contains("peak_memory=0"), "{line}");
    }
}
