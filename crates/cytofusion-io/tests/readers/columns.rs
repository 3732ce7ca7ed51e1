//! Columns that are no measurements.

use cytofusion_core::ErrorKind::Failed;
use cytofusion_testing::plates::{Cell, table, wells};
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::lab::{Lab, assert_has};

#[test]
fn a_column_that_counts_up_is_no_feature_in_any_order_or_format() {
    let line = |_, cell: &Cell| {
        format!("{},{},{},{},{}", cell.well(), cell.site, cell.number + cell.number / 9, cell.area.round(), cell.shade)
    };
    let in_order = table("well,site,Zellnummer,area,shade", &[1], line);
    let mut lines = in_order.lines().collect_vec();
    lines[1..].shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    for text in [in_order.clone(), lines.join("\n"), in_order.replace("site", "Metadata_x")] {
        let lab = Lab::new();
        lab.write("cells/P1.csv", text);
        assert_has(&lab.warnings("cells"), &["Zellnummer (only counts up within each image)"]);
        assert_eq!(lab.features("cells"), "area; shade");
        lab.imports("cells");
        assert_eq!(lab.features("imported"), "area; shade");
        assert_eq!(lab.features("cells --features '*,Zellnummer'"), "Zellnummer; area; shade");
    }
}

#[test]
fn a_folders_number_is_a_number_and_no_feature() {
    let lab = Lab::new();
    for (seed, strength) in [(1, "9"), (2, "10.5")] {
        lab.write(
            &format!("cells/strength={strength}/plate=00{seed}/part.csv"),
            table("well,area,shade", &[seed], |_, cell| format!("{},{}", cell.well(), cell.values())),
        );
    }
    lab.imports("cells");
    for cells in ["cells", "imported"] {
        assert_eq!(lab.cell_rows(cells, "plate, strength").iter().unique().sorted().join("; "), "001,9.0; 002,10.5");
        assert_eq!(lab.features(cells), "area; shade");
    }
}

#[test]
fn a_doubled_column_is_one_only_if_its_values_agree() {
    let lab = Lab::new();
    let write = |twin: fn(&Cell) -> String| {
        lab.write(
            "cells/P1.csv",
            table("Metadata_Well,Metadata_Well,area,shade", &[1], |_, cell| {
                format!("{},{},{}", cell.well(), twin(cell), cell.values())
            }),
        )
    };
    write(Cell::well);
    assert_eq!(lab.wells("cells", "plate, well, cells"), wells("P1", 1));
    write(|_| "A01".into());
    lab.refuses("cells", Failed, &["two columns named Metadata_Well", "different values"]);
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
        let lab = Lab::new();
        lab.write("cells/P1.csv", table(&format!("{},Well", header.replace(['#', '@'], "")), &[1], line));

        assert_eq!(lab.features("cells"), header.split(',').skip(1).take(2).join("; "), "{program}");
    }
}
