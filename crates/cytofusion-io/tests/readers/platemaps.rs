//! Plate maps in every form.

use cytofusion_core::ErrorKind::Failed;
use cytofusion_testing::plates::workbook;
use itertools::{Itertools, iproduct};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula};

use crate::lab::{Lab, assert_has};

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
    lab.wells(&format!("cells.csv --platemap {map}"), "well, drug, dose")
}

/// The wells to which `map` gives this `drug`.
#[track_caller]
fn wells_with(lab: &Lab, map: &str, drug: &str) -> String {
    let rows = lab.well_rows(&format!("cells.csv --platemap {map}"), "well, drug");
    rows.iter().filter_map(|row| row.strip_suffix(&format!(",{drug}"))).join("; ")
}

/// Some `columns` of one `well`, on each plate.
#[track_caller]
fn in_well(lab: &Lab, map: &str, well: &str, columns: &str) -> String {
    let rows = lab.well_rows(&format!("cells.csv --platemap {map}"), &format!("well, {columns}"));
    rows.iter().filter_map(|row| row.strip_prefix(&format!("{well},"))).join("; ")
}

#[test]
fn every_spelling_of_a_well_is_that_well() {
    let lab = lab();
    lab.write("map.csv", LONG.replace("A0", "A"));
    assert_eq!(lab.wells("cells.csv --platemap map.csv", "well, cells"), "A01,5; A02,1; B01,0");
}

#[test]
fn however_a_map_is_saved_it_has_the_same_wells() {
    let lab = lab();
    let others = [
        "Row,Column,drug,dose\nA,1,DMSO,0\n1,2,taxol,0.5\nb,01,taxol,1250",
        "Plate,well,drug,dose\n1,A1,DMSO,0\n1,A2,taxol,0.5\n1,B1,taxol,1250\n1,B1,taxol,1250\n2,A1,other,1",
        "well,drug,dose\n,,µM\nA01,DMSO,0\nA02,taxol,0.5\nB01,taxol,1250",
        "drug,1.0,2.0\nA,DMSO,taxol\nB,taxol\ndose,01,02\nA,0,0.5\nB,1250",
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
            clean.replace('\n', "\r"),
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
    let drug = ",1,2\nA,DMSO,taxol\nB,taxol";
    let dose = "Doses in nM\n,1,2\nA,0,0.5\nB,1250";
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
    lab.refuses("cells.csv --platemap map.xlsx", Failed, &["map.xlsx", "not a workbook"]);
}

#[test]
fn merged_cells_hold_their_value_in_every_well() {
    let lab = lab();
    let mut workbook = workbook(&[("drug", ",1,2\nA\nB")]);
    workbook.worksheet_from_index(0).unwrap().merge_range(2, 2, 3, 3, "DMSO", &Format::new()).unwrap();
    workbook.save(lab.path("map.xlsx")).unwrap();
    assert_eq!(wells_with(&lab, "map.xlsx", "DMSO"), "A01; A02; B01; B02");
}

#[test]
fn a_list_of_barcodes_names_each_plates_map() {
    let lab = lab();
    lab.csv("meta/barcode_platemap.csv", "Assay_Plate_Barcode,Plate_Map_Name,batch; 1,first,7; 2,second,8");
    lab.write("meta/platemap/first.txt", LONG.replace(',', "\t"));
    lab.refuses("cells.csv --platemap meta/barcode_platemap.csv", Failed, &["line 3", "no map named second"]);
    lab.write("meta/second.csv", GRIDS.replace("taxol", "other"));
    assert_eq!(wells(&lab, "meta/barcode_platemap.csv"), WELLS);
    assert_eq!(lab.cell_rows("cells.csv --platemap meta/barcode_platemap.csv", "batch"), ["7"; 6]);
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
            lab.wells("cells.csv --platemap name.csv", "well, name"),
            iproduct!(letters, 1..=columns)
                .map(|(row, column)| format!("{row}{column:02},{row}{column:02}"))
                .join("; ")
        );
    }
    lab.csv("map.csv", "well,drug; Aa01,DMSO; Ab01,taxol");
    lab.refuses("cells.csv --platemap map.csv", Failed, &["line 2", "Aa to Hd"]);
}

#[test]
fn barcodes_are_text_and_match_only_in_one_way() {
    let lab = Lab::new();
    lab.csv("cells.csv", "plate,well,area; 1053597806,A1,1; 110000106828,A1,1; 1E5,A1,1; 001,A1,1");
    lab.csv("map.csv", "barcode,well,drug; 1053597806,A1,a; 110000106828,A1,b; 1E5,A1,c; 1,A1,d");
    let tables = "cells.csv --platemap map.csv";
    assert_eq!(lab.cells(tables, "plate, drug"), "1053597806,a; 110000106828,b; 1E5,c; 001,d");
    lab.csv("cells.csv", "plate,well,area; 001,A1,1; 01,A1,1");
    lab.refuses(tables, Failed, &["cannot tell which plate", "001, 01"]);
}

#[test]
fn conflicting_entries_are_refused() {
    let lab = lab();
    lab.write("map.csv", format!("{LONG}a1,taxol,0").replace('\n', "\r\n"));
    lab.refuses(
        "cells.csv --platemap map.csv",
        Failed,
        &["map.csv lists well A01 twice", "drug is \"DMSO\" on line 2 and \"taxol\" on line 5"],
    );
}

/// Cells in the wells A1 and B2 of each of `plates`.
fn lab_of_plates(plates: &[&str]) -> Lab {
    let lab = Lab::new();
    let cells = iproduct!(plates, ["A1", "B2"]).map(|(plate, well)| format!("{plate},{well},1"));
    lab.csv("cells.csv", &format!("plate,well,area; {}", cells.format(";")));
    lab
}

#[test]
fn a_grid_that_is_titled_with_a_plate_is_that_plates() {
    let grid = |corner: &str, drug: &str| format!("{corner},1,2\nA,DMSO,DMSO\nB,{drug},{drug}\n");
    let doses = "dose,1,2\nA,0,0\nB,5,5\n";
    for [one, two, absent] in
        [["Plate 1", "Plate 2", "Plate 3"], ["BR00117", "BR00118", "BR00119"], ["north", "south", "east"]]
    {
        let lab = lab_of_plates(&[one, two]);
        let a = grid("", "a");
        let b = grid("", "b");
        let c = grid("", "c");
        let named_a = grid("drug", "a");
        let named_b = grid("drug", "b");
        let bare_doses = doses.replace("dose", "");
        let books = [
            vec![("drug", format!("{one}\n{a}\n{two}\n{b}\n{absent}\n{c}")), ("dose", bare_doses.clone())],
            vec![
                ("drug", format!("{}\n{}", grid(one, "a"), grid(&two.to_uppercase(), "b"))),
                ("dose", bare_doses.clone()),
            ],
            vec![("Sheet1", format!("{one}\n{named_a}{doses}\n{two}\n{named_b}{doses}"))],
            vec![("Sheet1", format!("{doses}\nPlate:,{one}\n{named_a}\nPlate:,{two}\n{named_b}"))],
            vec![("Sheet1", format!("{one} - drug\n{a}\ndrug ({two})\n{b}\n{doses}"))],
            vec![(one, format!("{named_a}{doses}")), (two, format!("{named_b}{doses}"))],
            vec![
                ("drug", format!("{one},,,,{two}\n,1,2,,,1,2\nA,DMSO,DMSO,,A,DMSO,DMSO\nB,a,a,,B,b,b")),
                ("dose", bare_doses),
            ],
        ];
        for sheets in books {
            workbook(&sheets.iter().map(|(tab, text)| (*tab, text.as_str())).collect_vec())
                .save(lab.path("map.xlsx"))
                .unwrap();
            assert_eq!(
                in_well(&lab, "map.xlsx", "B02", "plate, drug, dose"),
                format!("{one},a,5; {two},b,5"),
                "{sheets:?}"
            );
        }
    }
}

#[test]
fn titles_may_name_several_plates_or_stand_over_several_grids() {
    let lab = lab_of_plates(&["P1", "P2", "P3"]);
    let grid = |title: &str, value: &str| format!("{title}\n,1,2\nA,0,0\nB,{value},{value}\n");
    let doses = "dose,1,2\nA,0,0\nB,5,5\n";
    for text in [
        [doses.into(), grid("drug: P1 & P2", "a"), grid("drug: P3", "b")].concat(),
        [doses.into(), grid("drug of plates P1-2", "a"), grid("P3", "b")].concat(),
        [grid("drug\nP1", "a"), grid("P2", "a"), grid("P3", "b"), grid("dose\nP1 to P3", "5")].concat(),
        "P1/P2,,,,P3\ndrug,1,2,,drug,1,2\nB,a,a,,B,b,b\ndose,1,2,,dose,1,2\nB,5,5,,B,5,5".into(),
    ] {
        lab.write("map.csv", &text);
        assert_eq!(in_well(&lab, "map.csv", "B02", "drug, dose"), "a,5; a,5; b,5", "{text}");
    }
    // Genes and dates are no plates.
    let lab = lab_of_plates(&["north", "south"]);
    let sheets = [("p53", grid("Made 20240102", "a")), ("p21", grid("Made 20240105", "b"))];
    workbook(&sheets.each_ref().map(|(tab, text)| (*tab, text.as_str()))).save(lab.path("map.xlsx")).unwrap();
    assert_eq!(in_well(&lab, "map.xlsx", "B02", "p53, p21"), "a,b; a,b");
}

#[test]
fn a_row_of_a_grid_may_have_several_lines() {
    let lab = lab();
    for text in [
        ",1,2,3\nA,DMSO,taxol,,drug\n,0,0.5,,dose\nB,taxol,,,drug\n,1250,,,dose",
        ",,1,2,3\ndrug,A,DMSO,taxol\ndose,,0,0.5\ndrug,B,taxol\ndose,,1250",
        "Row,,1,2,3\nA,drug,DMSO,taxol\nA,dose,0,0.5\nB,dose,1250\nB,drug,taxol",
        "drug,1,2,3\nA,DMSO,taxol\ndose,0,0.5\nB,taxol\ndose,1250",
        "drug/dose,1,2,3\nA,DMSO,taxol\n,0,0.5\nB,taxol\n,1250\n\n,made on Monday",
    ] {
        lab.write("map.csv", text);
        assert_eq!(wells(&lab, "map.csv"), WELLS, "{text}");
    }
    lab.write("map.csv", "drug,1,2\nA,x,x\n,1,2\n,p,p\nB,y,y\n\n,q,q\nC,z,z\n,1,2\n,r,r");
    let second_column = ["A02", "B02", "C02"].map(|well| in_well(&lab, "map.csv", well, "drug, drug_2, drug_3"));
    assert_eq!(second_column, ["x,2,p", "y,,q", "z,2,r"]);
}

#[test]
fn a_map_is_read_whole_or_refused() {
    let lab = lab();

    for (text, wells) in [
        ("drug,1,2,,5,6\nA,x,,,,x\nC,,x\nF,,,,x", "A01; A06; C02; F05"),
        ("drug,2,4,6\nA,x,,x", "A02; A06"),
        ("drug,1,2\nA,x,y\nB,y,y\ndrug,1,2\nC,y,x", "A01; C02"),
    ] {
        lab.write("map.csv", text);
        assert_eq!(wells_with(&lab, "map.csv", "x"), wells, "{text}");
    }
    for (text, phrase) in [
        ("drug,1,2\nA,x,x\ncontrols,y,y\nB,x,x", "line 4: row B is cut off"),
        ("drug,1,2\nA,x,x\nB,x,x\nA,y,y", "line 4: row A is cut off"),
        ("drug,l,2,3\nA,x,x,x\nB,y,x,x", "\"x\" is under no column"),
        ("drug,1,2,4,3\nA,x,x,x,y", "\"y\" is under no column"),
    ] {
        lab.write("map.csv", text);
        lab.refuses("cells.csv --platemap map.csv", Failed, &["map.csv", phrase]);
    }
    workbook(&[("1", LONG), ("2", &LONG.replace("A01", "AO1x"))]).save(lab.path("map.xlsx")).unwrap();
    lab.refuses("cells.csv --platemap map.xlsx", Failed, &["sheet 2: line 3"]);
}

#[test]
fn formulas_are_read_by_their_values_and_refused_without() {
    let lab = lab();
    for results in [["0.5", "1250"], ["0", "0"]] {
        let mut book = workbook(&[("Map", LONG), ("Notes", "sums")]);
        for (row, result) in (3..).zip(results) {
            let sheet = book.worksheet_from_index(0).unwrap();
            sheet.write_formula(row, 3, Formula::new("=D3+1").set_result(result)).unwrap();
        }
        book.worksheet_from_index(1).unwrap().write_column(5, 5, [Formula::new("=1+1"), Formula::new("=2+2")]).unwrap();
        book.save(lab.path("map.xlsx")).unwrap();
        match results {
            ["0.5", _] => assert_eq!(wells(&lab, "map.xlsx"), WELLS),
            _ => _ = lab.refuses("cells.csv --platemap map.xlsx", Failed, &["2 formulas without values", "Excel"]),
        }
    }
}

#[test]
fn genes_that_became_dates_are_named() {
    let lab = lab();
    let mut book = workbook(&[("Map", "well,gene,seeded\nA1,NT,2024-01-02\nA2,,2024-01-02")]);
    let date = ExcelDateTime::from_ymd(2021, 9, 2).unwrap();
    let format = Format::new().set_num_format("d-mmm");
    book.worksheet_from_index(0).unwrap().write_datetime_with_format(3, 2, date, &format).unwrap();
    book.save(lab.path("map.xlsx")).unwrap();
    lab.csv("map.csv", "well,gene,seeded; A1,NT,2024-01-02; A2,2-Sep,2024-01-02");
    for map in ["map.xlsx", "map.csv"] {
        let said = lab.open(&format!("cells.csv --platemap {map}")).all_warnings().iter().join("\n");
        assert_has(&said, &["column gene", "dates among its names", "A02", "SEPT2"]);
        assert!(!said.contains("seeded"));
    }
}
