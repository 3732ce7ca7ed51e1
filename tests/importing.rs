//! What `import` leaves in its folder, the first time and later.

use std::fs;

use crate::lab::Lab;

const COUNTS: &str = "SELECT plate, count(*), sum(area) FROM cells GROUP BY 1 ORDER BY 1";

fn site(lab: &Lab, name: &str, plate: &str, site: u32, area: u32) {
    lab.csv(name, &format!("plate,well,site,ObjectNumber,area; {plate},A1,{site},1,{area}; {plate},A1,{site},2,0"));
}

#[track_caller]
fn import(lab: &Lab, sources: &str) -> String {
    lab.succeeds(&format!("import {sources} --out imported"));
    lab.query("--cells imported", COUNTS)
}

#[test]
fn importing_twice_doubles_nothing() {
    let lab = Lab::new();
    site(&lab, "e/a.csv", "P", 1, 10);
    site(&lab, "copy.csv", "P", 1, 10);
    for sources in ["e", "e", "e/a.csv e/../e/a.csv", "copy.csv", "e"] {
        assert_eq!(import(&lab, sources), "P,2,10.0");
    }
    assert_eq!(import(&lab, "e --plate-from file"), "a,2,10.0");
}

#[test]
fn a_plate_that_arrives_in_pieces_loses_none() {
    let lab = Lab::new();
    site(&lab, "e/a.csv", "P", 1, 10);
    site(&lab, "e/b.csv", "P", 2, 20);
    assert_eq!(import(&lab, "e/a.csv"), "P,2,10.0");
    assert_eq!(import(&lab, "e/b.csv"), "P,4,30.0");
    assert_eq!(import(&lab, "e"), "P,4,30.0");
    assert!(!lab.path("imported/P+2.parquet").exists());
    lab.cytofusion("import e/a.csv --out imported").says(1, &["already holds some of the same cells", "together"]);
    assert_eq!(lab.query("--cells imported", COUNTS), "P,4,30.0");
}

#[test]
fn a_changed_source_replaces_its_own_plate_and_no_other() {
    let lab = Lab::new();
    site(&lab, "export.csv", "P", 1, 10);
    import(&lab, "export.csv");
    site(&lab, "export.csv", "P", 1, 555);
    assert_eq!(import(&lab, "export.csv"), "P,2,555.0");
    site(&lab, "export.csv", "Q", 1, 7);
    assert_eq!(import(&lab, "export.csv"), "P,2,555.0; Q,2,7.0");
}

#[test]
fn no_input_and_no_other_file_is_touched() {
    let lab = Lab::new();
    site(&lab, "e/a.csv", "P", 1, 10);
    lab.cytofusion("import e --out e").says(2, &["holds the sources too"]);
    lab.write("e/out/P.parquet", "mine");
    for _ in 0..2 {
        lab.succeeds("import e --out e/out").prints(&["2 cells written"]);
    }
    assert_eq!(fs::read(lab.path("e/out/P.parquet")).unwrap(), b"mine");
}

#[test]
fn imported_cells_give_the_same_results_without_the_flags() {
    let lab = Lab::new();
    lab.csv("a.csv", "Code,Spot,Hour,T,area; 7,a1,1,5,1; 7,A01,1,5,2; 7,r1c1,2,0,3; 8,A - 1,2,0,4");
    let flags = "--plate Code --well Spot --time-point Hour";
    lab.succeeds(&format!("run a.csv {flags} --controls true --out results"));
    lab.succeeds(&format!("import a.csv {flags} --out imported"));
    lab.succeeds("run imported --controls true --out again");
    let sql = "SELECT plate, well, feature, mean FROM means ORDER BY 1";
    assert_eq!(lab.results(sql), "7@1,A01,area,1.5; 7@2,A01,area,3.0; 8,A01,area,4.0");
    assert_eq!(lab.query("--results again", sql), lab.results(sql));
}

#[test]
fn the_sample_gives_the_same_results_through_csv_and_back() {
    let lab = Lab::with_sample();
    let config = fs::read_to_string(lab.path("screen.toml")).unwrap();
    lab.write("screen.toml", config.replace("rules =", "# rules =").replace("readouts =", "# readouts ="));
    let columns =
        "plate, well, CAST(Nuclei_AreaShape_Area AS DOUBLE) AS Nuclei_AreaShape_Area, Nuclei_Children_Foci_Count";
    let csv =
        lab.succeeds(&format!("sql --cells cells --format csv 'SELECT {columns} FROM cells ORDER BY ObjectNumber'"));
    lab.write("all.csv", csv.stdout);
    lab.succeeds("import all.csv --out imported").prints(&["4 plates"]);
    lab.succeeds("run --config screen.toml --features Nuclei_AreaShape_Area,Nuclei_Children_Foci_Count");
    lab.succeeds("run --config screen.toml imported --out again");
    lab.assert_same_results("results", "again");
}

#[test]
fn a_flag_of_another_command_is_refused() {
    Lab::new()
        .cytofusion("import a.csv --out imported --where false")
        .says(2, &["--where", "does not apply to import"]);
}
