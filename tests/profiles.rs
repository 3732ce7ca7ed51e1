//! Profiles, and how well they classify.

use crate::lab::Lab;

/// The controls' means are 1, 2 and 6 on P1, and ten times that on P2.
fn analysed() -> Lab {
    let lab = Lab::new();
    let plate = |plate: &str, scale: u32| {
        let cells = [("A1", [0, 0, 3]), ("A2", [1, 2, 3]), ("A3", [4, 6, 8]), ("B1", [7, 8, 15])];
        let rows = cells.map(|(well, areas)| areas.map(|area| format!("{plate},{well},{},5", area * scale)).join(";"));
        rows.join(";")
    };
    lab.parquet("cells.parquet", &format!("plate,well,area,flat;{};{}; P2,B2,1,5", plate("P1", 1), plate("P2", 10)));
    lab.csv("map.csv", "well,drug; A1,none; A2,none; A3,none; B1,=taxol; B2,lethal");
    lab.succeeds("run cells.parquet --platemap map.csv --controls \"drug = 'none'\" --bins 3 --medians --out results");
    lab
}

fn export(lab: &Lab, options: &str, sql: &str) -> String {
    lab.succeeds(&format!("profiles results --min-cells 2 --out out/p.parquet {options}"));
    lab.query("", &format!("CREATE EXTERNAL TABLE p STORED AS PARQUET LOCATION 'out/p.parquet'; {sql}"))
}

#[test]
fn each_normalisation_is_per_plate() {
    let lab = analysed();
    lab.new_path("out/p");
    for (options, expected) in [
        ("--normalize none", "10.0; 100.0"),
        ("--kind median --normalize none", "8.0; 80.0"),
        // (10 − 3) / √7, and / √(14/3); (10 − 2) / 2.5, and / 1.4826; 10 / 7.84.
        ("", "2.646; 2.646"),
        ("--normalize standardize", "3.24; 3.24"),
        ("--normalize robustize", "3.2; 3.2"),
        ("--normalize mad_robustize", "5.396; 5.396"),
        ("--normalize percentile", "1.276; 1.276"),
    ] {
        assert_eq!(
            export(&lab, options, "SELECT round(area, 3) FROM p WHERE Metadata_Well = 'B01'"),
            expected,
            "{options}"
        );
    }
    assert_eq!(
        export(&lab, "--normalize none --treatment drug", "SELECT * FROM p WHERE NOT Metadata_is_control"),
        "false,=taxol,6,2,=taxol,55.0,5.0"
    );
}

#[test]
fn a_dead_well_and_a_flat_feature_cost_nothing_else() {
    let lab = analysed();
    lab.succeeds("profiles results --min-cells 2 --out p.csv").prints(&[
        "8 wells by 1 column",
        "Set aside 2 wells",
        "Dropped 1 column",
    ]);
    let csv = std::fs::read_to_string(lab.path("p.csv")).unwrap();
    assert!(
        csv.starts_with("Metadata_Plate,Metadata_Well,Metadata_is_control,Metadata_drug,Metadata_cells,area\n"),
        "{csv}"
    );
    assert!(csv.contains("P1,B01,false,=taxol,3,2.6457"));
    lab.new_path("out/p");
    assert_eq!(export(&lab, "--keep-missing", "SELECT count(flat) FROM p"), "0");
}

#[test]
fn binned_profiles_are_the_z_of_the_table_bins() {
    let lab = analysed();
    lab.new_path("out/p");
    let stored = lab.results("SELECT max(z) FILTER (WHERE bin = 1), max(z) FILTER (WHERE bin = 3) FROM bins WHERE well = 'B01' AND plate = 'P1'");
    for kind in ["binned", "outer", "stable --min-stable 0"] {
        assert_eq!(
            export(
                &lab,
                &format!("--kind {kind}"),
                "SELECT area_bin1, area_bin3 FROM p WHERE Metadata_Well = 'B01' LIMIT 1"
            ),
            stored
        );
    }
    lab.succeeds("profiles results --min-cells 2 --kind outer --out p.csv").prints(&["by 2 columns"]);
}

#[test]
fn faulty_requests_say_what_to_do() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    lab.cytofusion("profiles results --kind median --out p.csv").says(2, &["--medians"]);
    lab.cytofusion("profiles results --kind l1-mean --out p.csv").says(2, &["--label"]);
    lab.cytofusion("profiles results --out p.xls").says(2, &[".parquet"]);
    for input in ["cells/SIM01.parquet", "platemap.csv"] {
        lab.cytofusion(&format!("profiles results --out {input}")).says(2, &["would replace an input"]);
    }
    lab.shell(&[], "cd cells && cytofusion profiles ../results --out ../platemap.csv").says(2, &["would replace"]);
    lab.cytofusion("evaluate results --label mao").says(2, &["--label names a column, mao", "first: moa"]);
    lab.cytofusion("evaluate results --label moa --controls true").says(2, &["already have"]);
    assert!(!lab.path("p.csv").exists());
}

#[test]
fn the_sample_gives_all_seven_rows_and_its_mechanisms() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    let table = lab.succeeds("evaluate results --label moa --compound compound --format json").stdout;
    let rows: Vec<serde_json::Value> = serde_json::from_str(&table).unwrap();
    let profiles: Vec<_> = rows[..7].iter().map(|row| row["profile"].as_str().unwrap()).collect();
    assert_eq!(profiles, ["mean", "binned", "outer", "l1-mean", "l1-binned", "stable", "stable-outer"]);
    assert_eq!(rows.len(), 7 * 2 * 2);
    assert!(
        rows.iter().all(|row| row["cross_validated"].as_f64().unwrap() > 0.7 * row["total"].as_f64().unwrap()),
        "{table}"
    );
    let scan =
        lab.succeeds("evaluate --config screen.toml --label moa --kind stable,l1-mean --show scan --format csv").stdout;
    assert_eq!(scan.lines().count(), 1 + 2 * (20 + 10));
}

/// Compound `a2` is of class `a` but lies with the others; `new` has no class; `zero` has no direction.
#[test]
fn neighbours_confusion_and_predictions_of_a_table_of_wells() {
    let lab = Lab::new();
    lab.csv(
        "wells.csv",
        "well,drug,moa,u,v; A1,a1,a,1,0; A2,a1,a,2,0.1; A3,a2,a,0.3,1; A4,a2,a,0.31,1; B1,b1,b,0,1; B2,b2,b,0.01,3;
         B3,zero,b,0,0; C1,new,,5,0.1",
    );
    let evaluate = |show: &str| {
        let options = "--label moa --compound drug --treatment drug --normalize none --kind mean --format csv";
        lab.succeeds(&format!("evaluate wells.csv {options} --show {show}")).stdout
    };
    let table = evaluate("table");
    assert!(
        table.contains("mean,wells,any,,2,6,7,6,") && table.contains("mean,wells,other compound,,2,4,7,4,"),
        "{table}"
    );
    assert_eq!(evaluate("confusion"), "class,a,b,no neighbour\na,2,2,0\nb,0,2,1\n");
    assert_eq!(evaluate("left-out"), "class,wells,mean\na,4,2\nb,3,1\n");
    assert!(evaluate("predictions").contains("new,a,0.9999,\"a1 (a, 1.00); a2 (a, 0.31); b2 (b, 0.02)\""));
}
