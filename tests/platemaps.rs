//! Plate maps in every form.

use itertools::{Itertools, iproduct};
use rust_xlsxwriter::{Format, Workbook};

use crate::lab::Lab;
use crate::simulation::small_plates;

const LONG: &str = "well,drug,dose\nA01,DMSO,0\nA02,taxol,0.5\nB01,taxol,1250\n";
const GRIDS: &str = "drug,1,2,3\nA,DMSO,taxol,\nB,taxol,,\n,,,\ndose,1,2,3\nA,0,0.5\nB,1250\n";
const WELLS: &str = "A01,DMSO,0.0; A02,taxol,0.5; B01,taxol,1250.0";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.csv("cells.csv", "plate,well,area; 001,A01,1; 001,a01,1; 001, A01,1; 001,r01c01,1; 001,A - 1,1; 001,A2,2");
    lab
}

#[track_caller]
fn wells(lab: &Lab, map: &str) -> String {
    lab.query(&format!("--cells cells.csv --platemap {map}"), "SELECT well, drug, dose FROM wells")
}

/// Each sheet is given as CSV.
fn workbook(sheets: &[(&str, &str)]) -> Workbook {
    let mut workbook = Workbook::new();
    for (name, text) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        for (line, row) in text.lines().zip(1..) {
            for (cell, column) in line.split(',').zip(1..) {
                match cell.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number).unwrap(),
                    Err(_) => sheet.write(row, column, cell).unwrap(),
                };
            }
        }
    }
    workbook
}

#[test]
fn every_spelling_of_a_well_is_that_well() {
    let lab = lab();
    lab.write("map.csv", LONG.replace("A0", "A"));
    assert_eq!(
        lab.query("--cells cells.csv --platemap map.csv", "SELECT well, cells FROM wells"),
        "A01,5; A02,1; B01,0"
    );
}

#[test]
fn however_a_map_is_saved_it_has_the_same_wells() {
    let lab = lab();
    let others = [
        "Row,Column,drug,dose\nA,1,DMSO,0\n1,2,taxol,0.5\nb,01,taxol,1250",
        "Plate,well,drug,dose\n1,A1,DMSO,0\n1,A2,taxol,0.5\n1,B1,taxol,1250\n1,B1,taxol,1250\n2,A1,other,1",
        "drug,1,2,3,,dose,1,2,3\nA,DMSO,taxol,,,A,0,0.5\nB,taxol,,,,B,1250",
        "drug\n,1,2,3\nA,DMSO,taxol\nB,taxol\ndose\n,1,2,3\nA,0,0.5\nB,1250",
    ];
    for clean in [LONG, GRIDS].into_iter().chain(others) {
        for text in [
            clean.into(),
            clean.replace(',', ";").replace('.', ","),
            clean.replace(',', "\t"),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
            format!("Layout of screen 5, by well\n\n{clean}"),
            clean.replace('\n', "\n\n"),
            clean.replace(',', " , "),
            clean.replace("well", "WELL"),
        ] {
            lab.write("map.csv", &text);
            assert_eq!(wells(&lab, "map.csv"), WELLS, "{text}");
        }
    }
}

#[test]
fn workbooks_and_parquet() {
    let lab = lab();
    let (drug, dose) = (",1,2\nA,DMSO,taxol\nB,taxol", "Doses in nM\n,1,2\nA,0,0.5\nB,1250");
    for sheets in [
        &[("Notes", "made on Monday"), ("Map", LONG)][..],
        &[("Sheet1", GRIDS)],
        &[("drug", drug), ("dose", dose)],
        &[("1", LONG), ("2", &LONG.replace("taxol", "other"))],
    ] {
        workbook(sheets).save(lab.path("map.xlsx")).unwrap();
        assert_eq!(wells(&lab, "map.xlsx"), WELLS, "{sheets:?}");
    }
    lab.parquet("map.parquet", &LONG.replace('\n', ";"));
    assert_eq!(wells(&lab, "map.parquet"), WELLS);
    lab.write("map.xlsx", LONG);
    lab.cytofusion("inspect cells.csv --platemap map.xlsx").says(1, &["map.xlsx", "not a workbook"]);
}

#[test]
fn merged_cells_hold_their_value_in_every_well() {
    let lab = lab();
    let mut workbook = workbook(&[("drug", ",1,2\nA\nB")]);
    workbook.worksheet_from_index(0).unwrap().merge_range(2, 2, 3, 3, "DMSO", &Format::new()).unwrap();
    workbook.save(lab.path("map.xlsx")).unwrap();
    assert_eq!(
        lab.query("--cells cells.csv --platemap map.xlsx", "SELECT count(*) FROM wells WHERE drug = 'DMSO'"),
        "4"
    );
}

#[test]
fn a_list_of_barcodes_names_each_plates_map() {
    let lab = lab();
    lab.csv("meta/barcode_platemap.csv", "Assay_Plate_Barcode,Plate_Map_Name,batch; 1,first,7; 2,second,8");
    lab.write("meta/platemap/first.txt", LONG.replace(',', "\t"));
    lab.cytofusion("inspect cells.csv --platemap meta/barcode_platemap.csv")
        .says(1, &["line 3", "no map named second"]);
    lab.write("meta/second.csv", GRIDS.replace("taxol", "other"));
    assert_eq!(wells(&lab, "meta/barcode_platemap.csv"), WELLS);
    assert_eq!(
        lab.query("--cells cells.csv --platemap meta/barcode_platemap.csv", "SELECT DISTINCT batch FROM cells"),
        "7"
    );
}

#[test]
fn plates_of_every_size_keep_their_order() {
    let lab = lab();
    for (rows, columns) in [(2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48)] {
        let letters = ('A'..='Z').map(String::from).chain(('A'..='F').map(|letter| format!("A{letter}"))).take(rows);
        let lines = letters
            .clone()
            .map(|row| format!("{row},{}", (1..=columns).map(|column| format!("{row}{column:02}")).join(",")));
        lab.write("name.csv", format!(",{}\n{}", (1..=columns).join(","), lines.format("\n")));
        assert_eq!(
            lab.query(
                "--cells cells.csv --platemap name.csv",
                "SELECT well FROM wells WHERE well = name ORDER BY well_row, well_column"
            ),
            iproduct!(letters, 1..=columns).map(|(row, column)| format!("{row}{column:02}")).join("; ")
        );
    }
    lab.csv("map.csv", "well,drug; Aa01,DMSO; Ab01,taxol");
    lab.cytofusion("inspect cells.csv --platemap map.csv").says(1, &["line 2", "Aa to Hd"]);
}

#[test]
fn barcodes_are_text_and_match_only_in_one_way() {
    let lab = Lab::new();
    lab.csv("cells.csv", "plate,well,area; 1053597806,A1,1; 110000106828,A1,1; 1E5,A1,1; 001,A1,1");
    lab.csv("map.csv", "barcode,well,drug; 1053597806,A1,a; 110000106828,A1,b; 1E5,A1,c; 1,A1,d");
    let tables = "--cells cells.csv --platemap map.csv";
    assert_eq!(
        lab.query(tables, "SELECT plate, drug FROM cells ORDER BY drug"),
        "1053597806,a; 110000106828,b; 1E5,c; 001,d"
    );
    lab.csv("cells.csv", "plate,well,area; 001,A1,1; 01,A1,1");
    lab.cytofusion(&format!("sql {tables} 'SELECT 1'")).says(1, &["cannot tell which plate", "001, 01"]);
}

#[test]
fn conflicting_entries_are_refused() {
    let lab = lab();
    lab.write("map.csv", format!("{LONG}a1,taxol,0").replace('\n', "\r\n"));
    lab.cytofusion("inspect cells.csv --platemap map.csv")
        .says(1, &["map.csv lists well A01 twice", "drug is \"DMSO\" on line 2 and \"taxol\" on line 5"]);
}

#[test]
fn a_column_is_found_by_the_name_that_the_user_gave_it() {
    let lab = small_plates(1);
    // `cells` is also a column of ours, so the table wells holds the user's under another name.
    let wells =
        (1..=6).map(|column| format!("A{column},DMSO,0,10,0,x; B{column},drug,{},10,{},x", column % 3, column % 2));
    lab.csv(
        "map.csv",
        &format!("well,compound,dose,source_dose,cells,source_cells; {}", wells.collect::<Vec<_>>().join(";")),
    );
    for (column, treatments) in [("dose", "3"), ("source_dose", "1"), ("cells", "2"), ("source_cells", "1")] {
        let treatment = format!("--treatment compound,{column}");
        lab.succeeds(&format!(
            "run cells --platemap map.csv --controls \"compound = 'DMSO'\" {treatment} --out results"
        ));
        assert_eq!(lab.results("SELECT count(*) FROM hits"), treatments, "{column}");
        lab.succeeds(&format!("profiles results {treatment} --out profiles.csv"));
        assert_eq!(
            lab.text("profiles.csv").lines().filter(|line| line.contains("drug")).count().to_string(),
            treatments
        );
    }
}
