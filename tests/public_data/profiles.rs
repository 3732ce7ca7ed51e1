use itertools::Itertools;
use serde_json::Value;

use super::{data, golden};
use crate::lab::{Lab, assert_close};

fn bbbc021() -> String {
    format!(
        "{} --platemap {} --controls \"compound = 'DMSO'\"",
        data("bbbc021/well_means.csv.gz"),
        data("bbbc021/platemap.csv")
    )
}

#[test]
#[ignore = "needs the shared folder"]
fn bbbc021_is_classified_as_numpy_does() {
    for (options, [any, other, treatments]) in
        [("", [283, 205, 80]), ("--normalize none", [262, 171, 50]), ("--against all --per screen", [295, 252, 90])]
    {
        let columns = "--label moa --compound compound --treatment compound,concentration";
        let table = Lab::new()
            .succeeds(&format!(
                "evaluate {} {columns} --kind mean --format json --max-missing 0 --unbounded {options}",
                bbbc021()
            ))
            .stdout;
        let rows: Vec<Value> = serde_json::from_str(&table).unwrap();
        let found = [0, 1, 3].map(|row| format!("{}/{}", rows[row]["correct"], rows[row]["total"]));
        assert_eq!(found, [format!("{any}/302"), format!("{other}/302"), format!("{treatments}/103")]);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn the_l1_fit_keeps_scikit_learns_columns_and_other_tools_take_the_export() {
    let lab = Lab::new();
    lab.succeeds(&format!("profiles {} --out all.parquet", bbbc021()));
    for c in ["0.05", "1", "10"] {
        lab.succeeds(&format!(
            "profiles {} --kind l1-mean --label moa --penalty-c {c} --out l1-{c}.parquet",
            bbbc021()
        ));
    }
    println!("{}", lab.python("tests/public_data/other_profilers.py", "").prints(&["all agree"]).stdout);
}

#[test]
#[ignore = "needs the shared folder"]
fn normalisations_and_consensus_are_pycytominers() {
    let lab = Lab::new();
    let golden = golden("profiling.json");
    let list = |value: &Value| value.as_array().unwrap().clone();
    let features = list(&golden["features"]);
    let rows = list(&golden["treatment"]).into_iter().zip(list(&golden["values"])).zip(1..);
    let rows =
        rows.map(|((treatment, values), column)| format!("A{column},{treatment},{}", list(&values).iter().join(",")));
    lab.csv("wells.csv", &format!("well,drug,{};{}", features.iter().join(","), rows.format(";")));
    let export = |options: &str| -> Value {
        lab.succeeds(&format!("profiles wells.csv --controls \"drug = 'DMSO'\" --out p.json {options}"));
        let rows: Vec<Value> = serde_json::from_slice(&std::fs::read(lab.path("p.json")).unwrap()).unwrap();
        rows.iter()
            .map(|row| features.iter().map(|name| row[name.as_str().unwrap()].clone()).collect::<Value>())
            .collect()
    };
    for method in ["standardize", "robustize", "mad_robustize"] {
        assert_close(&golden["pycytominer"][method], &export(&format!("--normalize {method}")), 1e-5, method);
    }
    let consensus = ["DMSO", "a", "b", "c", "d"]
        .map(|name| golden["pycytominer"]["consensus_median_of_standardized"][name].clone());
    assert_close(&consensus.into(), &export("--normalize standardize --treatment drug"), 1e-9, "consensus");
}
