//! Runs on columns that are no measurements, and on measurements that are no plain columns.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, FixedSizeBinaryArray, FixedSizeListArray, Float32Array, ListArray, RecordBatch, StructArray,
};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type};

use crate::plate_tables::{Cell, RUN, cells, lab, table};

const FEATURES: &str = "SELECT feature FROM stability";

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
