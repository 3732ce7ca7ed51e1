use cytofusion_stats::Values;
use cytofusion_stats::boosting::{Votes, train};
use cytofusion_stats::enrichment::Prior;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{data, golden, shared};
use crate::lab::{Lab, assert_close};

fn list<T: serde::de::DeserializeOwned>(value: &Value) -> Vec<T> {
    serde_json::from_value(value.clone()).unwrap()
}

fn columns(rows: &Value) -> Vec<Vec<f64>> {
    let rows: Vec<Vec<Option<f64>>> = list(rows);
    (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].unwrap_or(f64::NAN)).collect()).collect()
}

#[test]
#[ignore = "needs the shared folder"]
fn the_rules_are_those_of_cellprofiler_analyst() {
    for case in &list::<Value>(&golden("boosting.json")["cases"])[..4] {
        let values = columns(&case["values"]);
        let classes = case["n_classes"].as_u64().unwrap() as usize;
        let labels = list::<usize>(&case["labels"]).iter().map(|label| Some(label - 1)).collect_vec();
        let stumps = train(
            &values.iter().map(Vec::as_slice).collect_vec(),
            &labels,
            classes,
            case["max_rules"].as_u64().unwrap() as usize,
        );
        // It goes on past a perfect rule here, because of rounding.
        let expected = list::<Value>(&case["cpa_gui_rules"]).into_iter().take(if case["name"] == "separable_7_13" {
            1
        } else {
            usize::MAX
        });
        for (stump, rule) in stumps.iter().zip_eq(expected) {
            assert_eq!(
                (&case["features"][stump.feature], json!(stump.threshold)),
                (&rule["feature"], rule["threshold"].clone())
            );
            assert_close(
                &json!([rule["above"], rule["at_or_below"]]),
                &json!([stump.above, stump.below]),
                1e-5,
                "scores",
            );
        }
        for (rows, expected) in
            [("values", "cpa_sqlite_class_of_training_rows"), ("test_values", "cpa_sqlite_class_of_test_rows")]
        {
            let Some(expected) = case.get(expected) else { continue };
            let rows = columns(&case[rows]);
            let mut votes = Votes::new(classes, rows[0].len());
            stumps.iter().for_each(|stump| votes.add(stump, Values::F64(&rows[stump.feature])));
            for (row, class) in list::<usize>(expected)
                .into_iter()
                .enumerate()
                .filter(|(row, _)| rows.iter().all(|values| !values[*row].is_nan()))
            {
                assert_eq!(votes.class(row), Some(class - 1));
            }
        }
    }
}

fn assert_scores(prior: &Prior, case: &Value, field: &str, tolerance: f64) {
    for row in list::<Value>(&case["scored_rows"]) {
        assert_close(&row[field], &json!(prior.scores(&list(&row["counts"]))), tolerance, field);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn priors_and_scores_are_those_of_exact_arithmetic() {
    for case in list::<Value>(&golden("enrichment_fixed_prior.json")["cases"]) {
        assert_scores(&Prior { alpha: list(&case["alpha"]), is_bounded: false }, &case, "exact_score", 1e-9);
    }
    let golden = golden("enrichment_fit.json");
    for case in list::<Value>(&golden["cases"]) {
        let prior = Prior::fit(&list(&case["counts"])).unwrap();
        let exact = list::<String>(&case["exact_alpha"]).iter().map(|alpha| alpha.parse::<f64>().unwrap()).collect();
        assert_close(&exact, &json!(prior.alpha), 1e-6, "alpha");
        assert_scores(&prior, &case, "exact_score_at_exact_alpha", 1e-6);
    }
    let outcome =
        |case: &Value| Prior::fit(&list(&case["counts"])).and_then(|prior| prior.of_class(0).map(|_| prior.is_bounded));
    let outcomes = list::<Value>(&golden["degenerate_fits"]).iter().map(outcome).collect_vec();
    assert_eq!(outcomes, [Some(true), Some(true), None, None, None, Some(true)]);
}

#[test]
#[ignore = "needs the shared folder"]
fn fifty_rules_tell_well_from_poorly_segmented_cells() {
    let lab = Lab::new();
    let cells = data("segmentation-labels/cells.csv");
    let printed = lab
        .succeeds(&format!(
            "train {cells} --class class --where \"\\\"case\\\" = 'Train'\" --max-rules 50 --out model.txt"
        ))
        .stdout;
    let number = r"-?\d+\.\d+";
    let form = regex::Regex::new(&format!(r"^IF \(\w+ > {number}, \[{number}, {number}\], \[{number}, {number}\]\)$"))
        .unwrap();
    assert_eq!(printed.lines().filter(|line| form.is_match(line)).count(), 50);
    let sql =
        "SELECT count(*) FILTER (WHERE class = source_class), count(*) FROM classify('model') WHERE \"case\" = 'Test'";
    let found = lab.query(&format!("--cells {cells} --rules model.txt"), sql);
    println!("right, of all: {found}");
    assert!(matches!(found.split_once(','), Some((right, "1010")) if right.parse::<u32>().unwrap() >= 800), "{found}");
}

#[test]
#[ignore = "needs the shared folder"]
fn cellprofiler_analysts_rules_are_read_and_written_alike() {
    let path = shared("data/formats/cpa-rules/neuron_rules.txt");
    let model = cytofusion::Model::read(&path).unwrap();
    let lab = Lab::new();
    assert_eq!((model.stumps.len(), model.stumps[0].threshold), (20, 0.127625));
    model.save(&lab.path("neuron_rules.txt")).unwrap();
    assert_eq!(cytofusion::Model::read(&lab.path("neuron_rules.txt")).unwrap(), model);
}

#[test]
#[ignore = "needs the shared folder"]
fn rules_from_one_plate_find_the_lmna_wells_of_the_other() {
    let screen = format!("{} --platemap {}", data("sirna-lamin/cells.parquet"), data("sirna-lamin/platemap.csv"));
    for (trained, tested) in [("HTIF00177", "HTIF00183"), ("HTIF00183", "HTIF00177")] {
        let lab = Lab::new();
        let cells = format!("plate = '{trained}' AND treatment IN ('LMNA', 'sample', 'negative')");
        lab.succeeds(&format!("train {screen} --where \"{cells}\" --class \"treatment = 'LMNA'\" --out lmna.txt"));
        lab.succeeds(&format!("score {screen} --where \"plate = '{tested}'\" --rules lmna.txt --out results"));
        let top = "SELECT treatment FROM enrichment JOIN wells USING (plate, well) WHERE class = 'positive' ORDER BY score DESC LIMIT 12";
        assert_eq!(lab.results(top).matches("LMNA").count(), 8, "{tested}: {}", lab.results(top));
    }
}

#[test]
#[ignore = "needs the shared folder, and Chromium"]
fn the_loop_works_in_a_browser() {
    let arguments =
        format!("{} {}", shlex::try_quote(env!("CARGO_BIN_EXE_cytofusion")).unwrap(), data("example-human"));
    Lab::new().python("tests/public_data/label_in_browser.py", &arguments).prints(&["resumed with"]);
}
