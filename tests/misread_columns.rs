//! Columns that are no measurements, measurements that are no plain columns, and CellProfiler as it is configured.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, FixedSizeBinaryArray, FixedSizeListArray, Float32Array, ListArray, RecordBatch, StructArray,
};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type};
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;
use crate::plate_tables::{Cell, RUN, WELLS, cells, lab, table, wells};

const FEATURES: &str = "SELECT feature FROM stability";

#[test]
fn a_column_that_counts_up_is_no_feature_in_any_order_or_format() {
    let line = |_, cell: &Cell| {
        format!("{},{},{},{},{}", cell.well(), cell.site, cell.number + cell.number / 9, cell.area.round(), cell.shade)
    };
    let in_order = table("well,site,Zellnummer,area,shade", &[1], line);
    let mut lines = in_order.lines().collect_vec();
    lines[1..].shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    for text in [in_order.clone(), lines.join("\n"), in_order.replace("site", "Metadata_x")] {
        let lab = lab();
        lab.write("cells/P1.csv", text);
        lab.cytofusion(RUN).says(0, &["Zellnummer (only counts up within each image)"]);
        assert_eq!(lab.results(FEATURES), "area; shade");
        lab.succeeds("import cells --out imported");
        lab.succeeds("inspect imported").prints(&["2 features"]);
        lab.succeeds(&format!("{RUN} --features '*' --features Zellnummer")).prints(&["3 features"]);
    }
}

#[test]
fn numbers_in_lists_and_structs_are_features_and_bytes_are_not() {
    let lab = lab();
    let cells = cells(1);
    lab.parquet(
        "flat/P1.parquet",
        &table("well,area,shade", &[1], |_, cell| format!("{},{}", cell.well(), cell.values()))
            .trim()
            .replace('\n', ";"),
    );
    let flat = lab.read_rows("flat");
    let shades = flat["shade"].as_primitive::<Float64Type>().values();
    let items = Float32Array::from_iter_values(shades.iter().flat_map(|&shade| [shade as f32, 2.0 * shade as f32]));
    let embedding =
        FixedSizeListArray::new(Arc::new(Field::new_list_field(DataType::Float32, true)), 2, Arc::new(items), None);
    let outlines = cells.iter().map(|cell| Some(vec![Some(1.0); cell.number]));
    let columns: [(&str, ArrayRef); _] = [
        ("well", flat["well"].clone()),
        (
            "token",
            Arc::new(FixedSizeBinaryArray::try_from_iter((0..cells.len() as u128).map(u128::to_be_bytes)).unwrap()),
        ),
        ("outline", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(outlines))),
        ("shape", Arc::new(StructArray::try_from(vec![("area", flat["area"].clone())]).unwrap())),
        ("embedding", Arc::new(embedding)),
    ];
    lab.write_rows("cells/P1.parquet", &RecordBatch::try_from_iter(columns).unwrap(), 100);
    lab.succeeds(&RUN.replace("cells", "flat").replace("results", "expected"));
    lab.succeeds("import cells --out imported");
    for cells in ["cells", "imported"] {
        lab.succeeds(&RUN.replace("cells", cells));
        assert_eq!(lab.results(FEATURES), "shape_area; embedding_0; embedding_1");
        for (nested, plain) in [("shape_area", "area"), ("embedding_1", "shade")] {
            let counts =
                |feature: &str| format!("SELECT count FROM bins WHERE feature = '{feature}' ORDER BY well, bin");
            assert_eq!(lab.results(&counts(nested)), lab.query("--results expected", &counts(plain)));
        }
    }
    assert_eq!(lab.query("--cells cells", "SELECT bool_and(embedding[2] = embedding_1) FROM cells"), "true");
}

#[test]
fn a_folders_number_is_a_number_and_no_feature() {
    let lab = lab();
    for (seed, strength) in [(1, "9"), (2, "10.5")] {
        lab.write(
            &format!("cells/strength={strength}/plate=00{seed}/part.csv"),
            table("well,area,shade", &[seed], |_, cell| format!("{},{}", cell.well(), cell.values())),
        );
    }
    lab.succeeds("import cells --out imported");
    for cells in ["cells", "imported"] {
        assert_eq!(
            lab.query(&format!("--cells {cells}"), "SELECT DISTINCT plate, strength FROM cells WHERE strength > 9.5"),
            "002,10.5"
        );
        lab.succeeds(&format!("inspect {cells}")).prints(&["2 features"]);
    }
}

#[test]
fn a_doubled_column_is_one_only_if_its_values_agree() {
    let lab = lab();
    let write = |twin: fn(&Cell) -> String| {
        lab.write(
            "cells/P1.csv",
            table("Metadata_Well,Metadata_Well,area,shade", &[1], |_, cell| {
                format!("{},{},{}", cell.well(), twin(cell), cell.values())
            }),
        )
    };
    write(Cell::well);
    assert_eq!(lab.query("--cells cells", WELLS), wells("P1", 1));
    write(|_| "A01".into());
    lab.cytofusion(RUN).says(1, &["two columns named Metadata_Well", "different values"]);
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
    let sql = "SELECT well, Cells_Area, Cells_Mean_Foci_Area FROM cells";
    assert_eq!(
        export_with_means("A02").query("--cells cells", sql),
        "A01,10.0,2.5; A01,20.0,; A02,30.0,; A02,40.0,4.0"
    );
}

#[test]
fn cells_of_an_image_without_a_well_are_left_out_and_counted() {
    let outcome = export_with_means("nan")
        .cytofusion("sql --cells cells --format csv 'SELECT well, count(*) FROM cells GROUP BY 1'");
    assert_eq!(outcome.says(0, &["2 orphaned cells"]).stdout.lines().skip(1).join("; "), "A01,2");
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
    assert_eq!(
        lab.query("--cells cells", "SELECT plate, well, Cells_Area, Nuclei_Area FROM cells"),
        "P1,A01,10.0,2.5; P1,A01,20.0,1.5"
    );
    lab.cytofusion("sql --cells cells 'SELECT Foci_Area FROM cells'").says(2, &["Foci_Area"]);
}

#[test]
fn doses_and_coordinates_are_no_features_whatever_they_are_called() {
    let line = |_, cell: &Cell| {
        let dose = if cell.row == 2 { 0 } else { cell.column };
        // Digits far behind the point are unrelated to the values themselves.
        let across = (cell.area * 1e4).fract() * 512.0;
        let down = (cell.shade * 1e4).fract() * 512.0;
        format!("{},{},{dose},{across:.1},{down:.1},{:.1}", cell.well(), cell.values(), across + 1.0)
    };
    let text = table("well,area,shade,olaparib,SchwerpunktX,SchwerpunktY,nuc_x_pos", &[1], line);
    let lab = lab();
    lab.write("cells/P1.csv", &text);
    lab.parquet("other/P1.parquet", &text.trim().replace('\n', ";"));
    for run in [RUN.to_owned(), RUN.replace("run cells", "run other").replace("results", "from-parquet")] {
        lab.cytofusion(&run)
            .says(0, &["olaparib (one value in each well); SchwerpunktX, SchwerpunktY, nuc_x_pos (where"]);
    }
    assert_eq!(lab.results(FEATURES), "area; shade");
    assert_eq!(lab.results("SELECT count(*) FROM hits WHERE is_hit"), "0");
    assert_eq!(lab.results("SELECT olaparib FROM wells WHERE well = 'C07'"), "7.0");
    lab.succeeds(&format!("{RUN} --features '*' --features SchwerpunktX")).prints(&["3 features"]);
}

#[test]
fn each_programs_places_and_numbers_are_left_out() {
    // In a header, `#` marks the columns that get a cell's number, and `@` those that get a coordinate.
    let headers = [
        ("ImageJ", "# ,Area,Mean,@X,@Y,@XM,@YM,@BX,@BY,@FeretX,@FeretY"),
        ("QuPath", "#Object ID,Nucleus: Area,Nucleus: DAPI mean,@Centroid X µm,@Centroid Y µm"),
        (
            "ilastik",
            "#object_id,Size in pixels,Mean Intensity,#labelimage_oid,@Center of the object_0,@Center of the object_1,@Bounding Box Minimum_0,@Bounding Box Maximum_1",
        ),
        ("Fractal", "#label,area_pix,C01.mean_intensity,@x_pos_pix,@y_pos_pix,@C01.x_pos_weighted_pix"),
        ("scikit-image", "#label,area,intensity_mean,@centroid-0,@centroid-1,@bbox-0,@bbox-3"),
    ];
    for (program, header) in headers {
        let line = |_, cell: &Cell| {
            let mut measured = [cell.area, cell.shade].into_iter();
            let value = |(place, name): (usize, &str)| match name.chars().next() {
                Some('#') => (cell.site * 100 + cell.number) as f64,
                Some('@') => (cell.area * 1e3 * place as f64).fract() * 512.0,
                _ => measured.next().unwrap(),
            };
            format!("{},{}", header.split(',').enumerate().map(value).join(","), cell.well())
        };
        let lab = lab();
        lab.write("cells/P1.csv", table(&format!("{},Well", header.replace(['#', '@'], "")), &[1], line));
        lab.succeeds(RUN);
        assert_eq!(lab.results(FEATURES), header.split(',').skip(1).take(2).join("; "), "{program}");
    }
}
