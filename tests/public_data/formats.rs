use super::{data, shared};
use crate::lab::Lab;

#[test]
#[ignore = "needs the shared folder"]
fn every_sample_imports_with_its_known_counts() {
    let wells = "count(DISTINCT well)";
    for (source, measure, expected) in [
        ("formats/columbus", wells, "3613,10"),
        ("formats/harmony/Objects_Population - Nuclei.txt", wells, "5262,10"),
        (
            "formats/harmony/Objects_Population - Infected.txt",
            "count(DISTINCT well), count(DISTINCT plate)",
            "13886,13,18",
        ),
        ("formats/harmony", "count(DISTINCT plate)", "19148,19"),
        ("formats/in-carta", wells, "144,12"),
        ("formats/cellprofiler-sites", "count(*) FILTER (WHERE well = 'A01')", "765,457"),
        ("formats/cellprofiler-sqlite", "count(DISTINCT well), min(plate)", "242,8,001"),
        ("formats/cytominer-database/test-SQ00014613.sqlite", "min(plate)", "12,SQ00014613"),
        ("formats/cytominer-database/two-row-header", "min(plate)", "20,110000106828"),
        ("formats/cpa-database", "count(Nuclei_Filtered_Location_Center_X)", "262,262"),
        ("formats/cpa-database/DefaultDB_MyExpt.properties", "count(Image_FileName_DNA)", "262,262"),
        ("formats/cytotable/BR00117006_shrunken.parquet", "min(plate)", "5,BR00117006"),
        ("formats/cytotable/test_slide1_converted.parquet", "min(plate)", "25,slide1"),
        ("formats/cytotable/example.parquet", wells, "289,0"),
        ("example-human", "count(*) FILTER (WHERE Nuclei_Children_PH3_Count > 0)", "289,19"),
    ] {
        let lab = Lab::new();
        let sql = format!("SELECT count(*), {measure} FROM cells");
        lab.succeeds(&format!("import {} --out imported", data(source))).prints(&["0 cells orphaned"]);
        assert_eq!(lab.query("--cells imported", &sql), expected, "{source}");
        assert_eq!(lab.query(&format!("--cells {}", data(source)), &sql), expected, "{source}");
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn every_imported_value_is_the_one_that_pandas_reads() {
    let paths = [env!("CARGO_BIN_EXE_cytofusion").into(), shared("data")];
    let arguments = shlex::try_join(paths.iter().map(|path| path.to_str().unwrap())).unwrap();
    Lab::new().python("tests/public_data/same_values.py", &arguments).prints(&["13 samples agree"]);
}

#[test]
#[ignore = "needs the shared folder"]
fn every_plate_map_loads() {
    let lab = Lab::new();
    lab.csv("cells.csv", "plate,well,area; 001,C6,1");
    for (map, measures, expected) in [
        ("platemaps/JUMP-Target-1_compound_platemap.tsv", "count(broad_sample), min(solvent)", "384,320,DMSO"),
        ("platemaps/grids.csv", "max(Concentration), count(Drug), min(Bacteria)", "96,100.0,88,C. trachomatis"),
        (
            "platemaps/grids.xlsx",
            "max(CellLine), max(Density), max(Treatment) FILTER (WHERE well = 'P02')",
            "384,U2OS,3000,DMSO",
        ),
        ("cellprofiler-sqlite/barcode_platemap.csv", "count(*) FILTER (WHERE genotype = 'Null')", "8,4"),
    ] {
        let tables = format!("--cells cells.csv --platemap {}", data(&format!("formats/{map}")));
        assert_eq!(lab.query(&tables, &format!("SELECT count(*), {measures} FROM wells")), expected, "{map}");
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn one_command_goes_from_an_export_to_results() {
    let lab = Lab::new();
    let folder = data("formats/cellprofiler-sqlite");
    lab.succeeds(&format!(
        "run {folder} --platemap {folder}/barcode_platemap.csv --controls \"genotype = 'WT'\" --out results"
    ))
    .prints(&["1 plate: 8 wells (4 controls), 242 cells"]);
    let cells = data("formats/columbus");
    let map = data("sirna-lamin/platemap.csv");
    lab.succeeds(&format!("run {cells} --platemap {map} --controls true --out other"))
        .prints(&["3,613 cells, 7 features"]);
}

#[test]
#[ignore = "needs the shared folder"]
fn smaller_programs_exports_give_their_one_hit() {
    for (case, cells, map, flags, features, hit) in [
        ("design-columns-as-features", "cells.csv", "map.csv", "", "area; signal", "cpdA"),
        ("imagej-positions", "cells.csv", "map.csv", "", "Area; Mean", "cpdA"),
        ("fractal-positions", "cells.csv", "map.csv", "", "C01.mean_intensity; area_pix", "cpdA"),
        ("zen-export", "cells.csv", "map.csv", "", "Area; IntensityMean_EGFP", "cpdA"),
        ("well-in-image-name", "cells.csv", "map.csv", "--well-from Label", "Area; Mean", "cpdA"),
        ("chance-twins-refused", "cells.csv", "map.csv", "", "Area; Mean", "cpdA"),
        ("tables-in-excel", "cells.xlsx", "map.csv", "", "area; signal", "cpdA"),
        ("other-formats", "cells.feather", "map.csv", "", "area; signal", "cpdA"),
        ("grid-per-plate", "cells.csv", "map.xlsx", "", "area; signal", "cpdF"),
    ] {
        let lab = Lab::new();
        let folder = data(&format!("../cases/{case}"));
        let design = "--controls \"compound = 'DMSO'\" --treatment compound --out results";
        lab.succeeds(&format!("run {folder}/{cells} --platemap {folder}/{map} {flags} {design}"));
        assert_eq!(lab.results("SELECT DISTINCT feature FROM stability ORDER BY 1"), features, "{case}");
        assert_eq!(lab.results("SELECT treatment FROM hits WHERE is_hit"), hit, "{case}");
    }
}
