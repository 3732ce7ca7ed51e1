//! Runs on imported cells. What `import` leaves in its folder is tested in `cytofusion-io`.

use std::fs;

use crate::lab::Lab;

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
