//! Fields of view: those that are bad, and those that were never imaged.

use itertools::{Itertools, iproduct};
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::lab::Lab;
use crate::simulation::{Field, Place, SOUND, imaged_plates};

const DESIGN: &str = "--platemap map.csv --controls \"compound = 'DMSO'\" --treatment compound";
const SET_ASIDE: &str = "SELECT plate, well, field, treatment, cells, reason FROM set_aside";

fn run(lab: &Lab, cells: &str, options: &str) -> crate::lab::Outcome {
    lab.succeeds(&format!("run {cells} {DESIGN} --out results {options}"))
}

fn blurred(place: &Place, site: usize) -> Field {
    match (place.well().as_str(), site) {
        ("B05", 2) | ("C02", 4) => Field { shift: 2.0, ..SOUND },
        ("E07", _) => Field { shift: 0.5, ..SOUND },
        _ => SOUND,
    }
}

#[test]
fn a_blurred_field_is_set_aside_from_the_hit_test_and_stays_in_the_bins() {
    let lab = imaged_plates(1, blurred);
    run(&lab, "cells.parquet", "").prints(&["Set aside: 2 fields"]);
    let reason = "unlike the other fields of its well";
    assert_eq!(lab.results(SET_ASIDE), format!("P1,B05,2,B05,30,{reason}; P1,C02,4,,30,{reason}"));
    assert_eq!(lab.results("SELECT treatment, remark FROM hit_list"), "E07,rests on one well");
    assert_eq!(lab.results("SELECT DISTINCT cells FROM tests"), "120");

    // Every feature's counts of the field are those that a run on that site alone, with the same cutoffs, has.
    let counts = |table: &str| {
        lab.results(&format!("SELECT feature, array_to_string(counts, ' ') FROM {table} WHERE well = 'B05' ORDER BY 1"))
    };
    let of_field = counts("bad_field_counts");
    run(&lab, "cells.parquet", "--where \"well <> 'B05' OR site = 2\"");
    assert_eq!((of_field.split(';').count(), of_field), (30, counts("fine_counts")));

    run(&lab, "cells.parquet", "--no-corrections");
    assert_eq!(
        (lab.results(SET_ASIDE), lab.results("SELECT is_hit FROM hits WHERE treatment = 'B05'")),
        ("".into(), "true".into())
    );
}

#[test]
fn fields_are_the_same_whatever_the_order_of_the_rows_and_columns() {
    let lab = imaged_plates(2, blurred);
    run(&lab, "cells.parquet", "");
    std::fs::rename(lab.path("cells.parquet"), lab.new_path("cells/all.parquet")).unwrap();
    let rows = lab.read_rows("cells");
    let mut order = (0..rows.num_rows() as u32).collect_vec();
    order.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let mixed = arrow::compute::take_record_batch(&rows, &arrow::array::UInt32Array::from(order)).unwrap();
    lab.write_rows("mixed.parquet", &mixed.project(&(0..4).chain((4..34).rev()).collect_vec()).unwrap(), 5000);
    lab.succeeds(&format!("run mixed.parquet {DESIGN} --out mixed --threads 3"));
    for table in ["set_aside", "imaging", "well_scores", "hits", "self_check"] {
        assert!(lab.read_rows(&format!("results/{table}")) == lab.read_rows(&format!("mixed/{table}")), "{table}");
    }
}

#[test]
fn a_failed_well_is_set_aside_with_its_reason() {
    let has_failed = |place: &Place| place.plate == 2 && ["A02", "D04"].contains(&place.well().as_str());
    let lab = imaged_plates(3, |place, _| Field { shift: -3.0 * f64::from(has_failed(place)), ..SOUND });
    run(&lab, "cells.parquet", "").prints(&["Set aside: 2 wells", "0 of 80 treatments"]);
    assert_eq!(lab.results(SET_ASIDE), "P2,A02,,,120,unlike the other controls; P2,D04,,D04,120,unlike its replicates");
    assert_eq!(lab.results("SELECT remark FROM hits WHERE treatment = 'D04'"), "1 well set aside");
}

#[test]
fn toxicity_goes_by_the_fields_that_were_imaged_and_by_all_their_cells() {
    let lab = imaged_plates(2, |place, site| match (place.well().as_str(), site) {
        ("B05", 2..) => Field { cells: 0, ..SOUND },
        ("C06", _) => Field { cells: 6, ..SOUND },
        _ => SOUND,
    });
    run(&lab, "cells.parquet", "--where \"well <> 'D07' OR ObjectNumber < 4\"");
    let rows = "SELECT treatment, relative_cells, is_toxic FROM hits WHERE treatment IN ('B05', 'C06', 'D07') OR is_hit ORDER BY 1";
    assert_eq!(lab.results(rows), "B05,1.0,false; C06,0.2,true; D07,1.0,false");
}

#[test]
fn only_an_image_table_can_show_that_all_cells_died() {
    let lab = Lab::new();
    let mut images = vec!["ImageNumber,Metadata_Plate,Metadata_Well,Metadata_Site,Count_Cells".to_owned()];
    let mut cells = vec!["ImageNumber,ObjectNumber,AreaShape_Area".to_owned()];
    for (image, (row, column, site)) in iproduct!(['A', 'B'], 1..=8, 1..=2).enumerate() {
        // B01 is dead, and the export of B02 was cut short.
        let (counted, exported) = match (row, column) {
            ('B', 1) => (0, 0),
            ('B', 2) => (20, if site == 1 { 20 } else { 0 }),
            _ => (20, 20),
        };
        images.push(format!("{},P1,{row}{column},{site},{counted}", image + 1));
        cells.extend((1..=exported).map(|cell| format!("{},{cell},{}", image + 1, 100 + (7 * cell + 3 * image) % 50)));
    }
    lab.write("export/Image.csv", images.join("\n"));
    lab.write("export/Cells.csv", cells.join("\n"));
    lab.succeeds("import export --out imported");
    for cells in ["export", "imported"] {
        lab.succeeds(&format!("run {cells} --controls 'well_row = 1' --out results"));
        let rows =
            "SELECT treatment, relative_cells, is_toxic FROM hits WHERE treatment < 'P1/B03' OR is_hit ORDER BY 1";
        assert_eq!(lab.results(rows), "P1/B01,0.0,true; P1/B02,1.0,false");
        assert_eq!(lab.results("SELECT fields, empty_fields FROM imaging WHERE well = 'B01'"), "2,2");
    }
}
