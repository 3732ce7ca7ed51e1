//! Joining CellProfiler's tables, from CSV and from SQLite.

use cytofusion_core::ErrorKind::{Failed, Usage};
use itertools::Itertools;

use crate::lab::{Lab, assert_has};

const SIZES: &str = "well, Cells_Area, Nuclei_Area";

/// Tables with `;` between rows. The nuclei are numbered otherwise than their cells.
const IMAGE: &str = "ImageNumber,Metadata_Plate,Metadata_Well,Metadata_Drug,FileName_DNA,Mean_Cells_Area;
                     1,001,A1,none,a.tif,15; 2,001,A2,taxol,b.tif,30; 3,001,A3,lethal,c.tif,";
const CELLS: &str =
    "ImageNumber,ObjectNumber,Area,Location_Center_X,Parent_Nuclei; 1,1,10,5.5,3; 1,2,20,6.5,1; 2,1,30,7.5,1";
const NUCLEI: &str = "ImageNumber,ObjectNumber,Area; 2,1,3; 1,1,2; 1,2,99; 1,3,1";
const JOINED: &str = "A01,10.0,1.0; A01,20.0,2.0; A02,30.0,3.0";

fn export(lab: &Lab, start: &str, tables: &[(&str, &str)]) {
    tables.iter().for_each(|(name, rows)| lab.csv(&format!("{start}{name}.csv"), rows));
}

fn standard(lab: &Lab, start: &str) {
    export(
        lab,
        start,
        &[("Image", IMAGE), ("Cells", CELLS), ("Nuclei", NUCLEI), ("Experiment", "Key,Value; Version,4")],
    );
}

/// Some `columns` of the cells, which must be the same in the source and in its import.
#[track_caller]
fn same_cells(lab: &Lab, source: &str, columns: &str) -> String {
    lab.imports(source);
    let direct = lab.cells(source, columns);
    assert_eq!(direct, lab.cells("imported", columns));
    direct
}

#[test]
fn objects_join_through_their_parents_within_one_image() {
    for (start, source) in
        [("e/", "e"), ("e/MyExpt_", "e"), ("e/MyExpt_", "e/MyExpt_Cells.csv"), ("e/", "'e/*.csv'"), ("e/P_Per_", "e")]
    {
        let lab = Lab::new();
        standard(&lab, start);
        assert_eq!(same_cells(&lab, source, SIZES), JOINED);
        assert_eq!(
            same_cells(&lab, source, "plate, ImageNumber, ObjectNumber, Image_FileName_DNA, Cells_Location_Center_X"),
            "001,1,1,a.tif,5.5; 001,1,2,a.tif,6.5; 001,2,1,b.tif,7.5"
        );
    }
}

#[test]
fn orphans_are_counted_and_no_row_is_invented() {
    let lab = Lab::new();
    standard(&lab, "e/");
    lab.csv("e/Cells.csv", &format!("{CELLS}; 2,2,40,0,0; 2,3,50,0,7; 9,1,60,0,1"));
    let import = lab.imports("e");
    assert_has(&import.warnings.iter().join("\n"), &["left out 1 orphaned cell"]);
    assert_eq!((import.stats.cells_read, import.cells_written, import.stats.orphaned), (6, 5, 1));
    assert_has(
        &import.stats.describe_objects().into_iter().join("\n"),
        &["Nuclei: 3 rows joined, 1 orphan with no cell, 2 cells kept without one"],
    );
    assert_eq!(same_cells(&lab, "e", SIZES), format!("{JOINED}; A02,40.0,; A02,50.0,"));
}

#[test]
fn foci_do_not_multiply_their_cells_and_can_be_chosen_instead() {
    let lab = Lab::new();
    standard(&lab, "e/");
    lab.csv("e/Foci.csv", "ImageNumber,ObjectNumber,Area,Parent_Nuclei; 1,1,0.1,1; 1,2,0.2,1; 1,3,0.3,3");
    assert_has(
        &lab.imports("e").stats.describe_objects().into_iter().join("\n"),
        &["Foci: 3 rows left out, because a cell can have several"],
    );
    assert_eq!(same_cells(&lab, "e", SIZES), JOINED);
    assert_eq!(same_cells(&lab, "e --object foci", "Foci_Area, Cells_Area"), "0.1,20.0; 0.2,20.0; 0.3,10.0");
    lab.refuses_import("e --object Golgi", Usage, &["Golgi", "Cells, Foci, Nuclei"]);
}

#[test]
fn objects_may_have_any_names() {
    let lab = Lab::new();
    let soma = CELLS.replace("Nuclei", "Kern");
    let ring = "ImageNumber,ObjectNumber,Area,Parent_Kern,Parent_Soma; 1,1,18,1,2; 1,2,9,3,1";
    export(&lab, "e/", &[("Image", IMAGE), ("Soma", &soma), ("Kern", NUCLEI), ("Ring", ring)]);
    assert_eq!(same_cells(&lab, "e", "Soma_Area, Kern_Area, Ring_Area"), "10.0,1.0,9.0; 20.0,2.0,18.0; 30.0,3.0,");
}

fn site(lab: &Lab, folder: &str, image: &str, first_area: u32) {
    let rows = |of: fn(u32, u32) -> String| (1..=10).map(|number| of(number, first_area + number)).join(";");
    lab.csv(&format!("{folder}/Image.csv"), image);
    lab.csv(
        &format!("{folder}/Cells.csv"),
        &format!("ImageNumber,ObjectNumber,Area,Parent_Nuclei;{}", rows(|n, area| format!("1,{n},{area},{n}"))),
    );
    lab.csv(
        &format!("{folder}/Nuclei.csv"),
        &format!("ImageNumber,ObjectNumber,Area;{}", rows(|n, area| format!("1,{n},-{area}"))),
    );
}

#[test]
fn site_folders_that_all_number_their_image_1() {
    for [first, second] in [
        [",Metadata_Site; 1,P,A1,1", ",Metadata_Site; 1,P,A1,2"],
        [",FileName_DNA; 1,P,A1,a", ",FileName_DNA; 1,P,A1,b"],
        ["; 1,P,A1"; 2],
    ] {
        let lab = Lab::new();
        let header = "ImageNumber,Metadata_Plate,Metadata_Well";
        site(&lab, "e/1", &format!("{header}{first}"), 100);
        site(&lab, "e/2", &format!("{header}{second}"), 200);
        let expected = (101..=110).chain(201..=210).map(|area| format!("{area}.0,-{area}.0"));
        assert_eq!(same_cells(&lab, "e", "Cells_Area, Nuclei_Area"), expected.format("; ").to_string());
        site(&lab, "e/copy", &format!("{header}{second}"), 200);
        lab.refuses_import("e", Usage, &["two files hold the same cells"]);
    }
}

#[test]
fn empty_sites_add_nothing_and_broken_ones_are_named() {
    let lab = Lab::new();
    let header = "ImageNumber,Metadata_Plate,Metadata_Well,Count_Cells";
    site(&lab, "e/1", &format!("{header}; 1,P,A1,10"), 0);
    export(
        &lab,
        "e/2/",
        &[("Image", &format!("{header}; 1,P,A2,0")), ("Cells", ""), ("Nuclei", "ImageNumber,ObjectNumber,Area")],
    );
    lab.imports("e");
    assert_eq!(["e", "imported"].map(|source| lab.wells(source, "well, cells")), ["A01,10; A02,0"; 2]);

    site(&lab, "e/3", &format!("{header}; 1,P,A3,12"), 0);
    assert_has(&lab.imports("e").warnings.iter().join("\n"), &["e/3 may be cut short", "counts 2 cells"]);
    lab.write("e/3/Nuclei.csv", b"\x00\x01\xff");
    let partly = lab.import("e", "other").unwrap();
    assert_has(&partly.failures[0].to_string(), &["e/3/Nuclei.csv"]);
    assert_eq!(partly.cells_written, 10);
    lab.refuses_import("e", Failed, &["kept as it was"]);
    std::fs::remove_file(lab.path("e/3/Cells.csv")).unwrap();
    lab.csv("e/3/Nuclei.csv", NUCLEI);
    assert_has(&lab.import("e", "other").unwrap().failures[0].to_string(), &["e/3", "no table of Cells"]);
}

#[test]
fn a_file_of_no_bytes_among_the_sites_is_named_and_the_others_are_read() {
    for (emptied, cells) in
        [(&["Image"][..], 10), (&["Cells"], 10), (&["Nuclei"], 20), (&["Image", "Cells", "Nuclei"], 10)]
    {
        let lab = Lab::new();
        let header = "ImageNumber,Metadata_Plate,Metadata_Well";
        site(&lab, "e/1", &format!("{header}; 1,P,A1"), 0);
        site(&lab, "e/2", &format!("{header}; 1,P,A2"), 0);
        emptied.iter().for_each(|name| lab.write(&format!("e/2/{name}.csv"), ""));
        let import = lab.imports("e");
        assert_has(&import.warnings.iter().join("\n"), &["empty file", &format!("e/2/{}.csv", emptied[0])]);
        assert_eq!(import.cells_written, cells);
    }
}

#[test]
fn repeated_rows_are_refused() {
    let lab = Lab::new();
    standard(&lab, "e/");
    lab.csv("e/Nuclei.csv", &format!("{NUCLEI}; 1,3,1"));
    lab.refuses_import("e", Failed, &["Nuclei.csv", "Nuclei 3 of image 1 twice"]);
    standard(&lab, "e/");
    lab.csv("e/Image.csv", &format!("{IMAGE}; 2,001,B2,other,d.tif,"));
    lab.refuses_import("e", Failed, &["Image.csv", "image 2 twice"]);
}

#[test]
fn one_table_of_all_objects_is_joined_by_parent_and_not_by_row() {
    let lab = Lab::new();
    let objects = "Image,Cells,Cells,Cells,Cells,Nuclei,Nuclei;
        ImageNumber,ObjectNumber,Area,Number_Object_Number,Parent_Nuclei,Area,Number_Object_Number;
        1,1,10,1,3,2,1; 1,2,20,2,1,99,2; 1,3,nan,nan,nan,1,3; 2,1,30,1,1,3,1";
    export(&lab, "e/", &[("image", IMAGE), ("object", objects)]);
    assert_eq!(same_cells(&lab, "e", SIZES), JOINED);
}

#[test]
fn objects_with_their_own_metadata_need_no_image_table() {
    let lab = Lab::new();
    let cells = "ImageNumber,ObjectNumber,Metadata_Well,Area,Parent_Nuclei; 1,1,A1,10,3; 1,2,A1,20,1; 2,1,A2,30,1";
    export(&lab, "P7/", &[("Cells", cells), ("Nuclei", NUCLEI)]);
    assert_eq!(same_cells(&lab, "P7", SIZES), JOINED);
    assert_eq!(same_cells(&lab, "P7", "plate"), "P7; P7; P7");
}

fn database(lab: &Lab, name: &str, script: &str) {
    rusqlite::Connection::open(lab.new_path(name)).unwrap().execute_batch(script).unwrap();
}

const PER_IMAGE: &str = "CREATE TABLE Exp_Per_Image(ImageNumber, Image_Metadata_Plate, Image_Metadata_Well);
    INSERT INTO Exp_Per_Image VALUES (1, 123456789012, 'A1'), (2, 123456789012, 'A2');
    CREATE TABLE Exp_Per_Experiment(Pipeline); CREATE TABLE classes(ImageNumber, ObjectNumber, class);";

#[test]
fn databases_in_each_layout() {
    let per_object = "CREATE TABLE Exp_Per_Object(ImageNumber, ObjectNumber, Cells_Number_Object_Number, Cells_Area,
            Cells_Parent_Nuclei, Nuclei_Number_Object_Number, Nuclei_Area);
        INSERT INTO Exp_Per_Object VALUES (1,1,1,10,2,1,2), (1,2,2,20,1,2,1), (2,1,1,30,1,1,3), (2,2,NULL,NULL,NULL,2,99)";
    let per_kind =
        "CREATE TABLE Exp_Per_Cells(ImageNumber, Cells_Number_Object_Number, Cells_Area, Cells_Parent_Nuclei);
        INSERT INTO Exp_Per_Cells VALUES (1,1,10,2), (1,2,20,1), (2,1,30,1);
        CREATE TABLE Exp_Per_Nuclei(ImageNumber, Nuclei_Number_Object_Number, Nuclei_Area,
            PRIMARY KEY (ImageNumber, Nuclei_Number_Object_Number)) WITHOUT ROWID;
        INSERT INTO Exp_Per_Nuclei VALUES (1,1,2), (1,2,1), (2,1,3)";
    let cytominer = "CREATE TABLE Image(TableNumber, ImageNumber, Metadata_Plate, Metadata_Well);
        INSERT INTO Image VALUES (9007199254740993, 1, 123456789012, 'A1'), (9007199254740992, 1, 123456789012, 'A2');
        CREATE TABLE Cells(TableNumber, ImageNumber, ObjectNumber, Cells_Area, Cells_Parent_Nuclei);
        INSERT INTO Cells VALUES (9007199254740993,1,1,10,2), (9007199254740993,1,2,20,1), (9007199254740992,1,1,30,1);
        CREATE TABLE Nuclei(TableNumber, ImageNumber, ObjectNumber, Nuclei_Area);
        INSERT INTO Nuclei VALUES (9007199254740992,1,1,3), (9007199254740993,1,1,2), (9007199254740993,1,2,1)";
    for script in [&format!("{PER_IMAGE}{per_object}"), &format!("{PER_IMAGE}{per_kind}"), cytominer] {
        let lab = Lab::new();
        database(&lab, "db/plate.sqlite", script);
        let before = std::fs::read(lab.path("db/plate.sqlite")).unwrap();
        assert_eq!(same_cells(&lab, "db", SIZES), JOINED);
        assert_eq!(same_cells(&lab, "db", "plate"), ["123456789012"; 3].join("; "));
        assert!(before == std::fs::read(lab.path("db/plate.sqlite")).unwrap());
        assert_eq!(std::fs::read_dir(lab.path("db")).unwrap().count(), 1);
    }
}

#[test]
fn the_text_nan_in_a_numeric_column_is_missing() {
    let lab = Lab::new();
    let cells = "CREATE TABLE Exp_Per_Cells(ImageNumber, ObjectNumber, \"Cells_\"\"Area\" FLOAT);
        INSERT INTO Exp_Per_Cells VALUES (1,1,'nan'), (1,2,0.1), (1,3,NULL), (1,4,'None')";
    database(&lab, "plate.db", &format!("{PER_IMAGE}{cells}"));
    assert_eq!(same_cells(&lab, "plate.db", "ObjectNumber, Cells_\"Area"), "1,; 2,0.1; 3,; 4,");
}

#[test]
fn a_truncated_database_is_named() {
    let lab = Lab::new();
    database(&lab, "plate.db", PER_IMAGE);
    lab.write("plate.db", &std::fs::read(lab.path("plate.db")).unwrap()[..5000]);
    lab.refuses_import("plate.db", Failed, &["plate.db", "cut short"]);
}

/// Two images of two cells, with per-parent means in the cells' table and per-image means in the images'.
fn export_with_means(second_well: &str) -> Lab {
    let lab = Lab::new();
    let means = "Mean_Foci_Area,Mean_Foci_Number_Object_Number,Mean_Mito_Number_Object_Number";
    lab.csv("cells/Image.csv", &format!("ImageNumber,Metadata_Plate,Metadata_Well,Mean_Cells_Mean_Foci_Number_Object_Number; 1,P1,A01,1.5; 2,P1,{second_well},1.5; 3,nan,nan,nan"));
    lab.csv("cells/Cells.csv", &format!("ImageNumber,ObjectNumber,Area,Number_Object_Number,{means}; 1,1,10,1,2.5,1.5,1; 1,2,20,2,nan,nan,2; 2,1,30,1,nan,nan,1; 2,2,40,2,4,1,2"));
    lab.csv("cells/Foci.csv", "ImageNumber,ObjectNumber,Area,Parent_Cells; 1,1,2,1; 1,2,3,1; 2,1,4,2");
    lab
}

#[test]
fn means_of_children_and_of_images_are_no_objects() {
    assert_eq!(
        export_with_means("A02").cells("cells", "well, Cells_Area, Cells_Mean_Foci_Area"),
        "A01,10.0,2.5; A01,20.0,; A02,30.0,; A02,40.0,4.0"
    );
}

#[test]
fn cells_of_an_image_without_a_well_are_left_out_and_counted() {
    let lab = export_with_means("nan");
    assert_eq!(lab.cells("cells", "well"), "A01; A01");
    assert_has(&lab.warnings("cells"), &["2 orphaned cells"]);
}

#[test]
fn a_combined_file_is_joined_by_parents_and_not_by_rows() {
    let lab = Lab::new();
    lab.csv(
        "cells/P1.csv",
        "Image,Cells,Image,Cells,Cells,Cells,Nuclei,Nuclei,Foci,Foci,Foci;
         ImageNumber,ObjectNumber,Metadata_Well,Area,Number_Object_Number,Parent_Nuclei,Area,Number_Object_Number,Area,Number_Object_Number,Parent_Cells;
         1,1,A01,10,1,2,1.5,1,0.1,1,1; 1,2,A01,20,2,1,2.5,2,0.2,2,1; 1,3,A01,nan,nan,nan,nan,nan,0.3,3,2",
    );
    assert_eq!(lab.cells("cells", "plate, well, Cells_Area, Nuclei_Area"), "P1,A01,10.0,2.5; P1,A01,20.0,1.5");
    assert!(lab.open("cells").catalog.find("Foci_Area").is_none());
}
