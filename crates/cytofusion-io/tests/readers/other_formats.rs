//! Cells and wells as spreadsheets, plate readers and smaller programs save them.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, DurationSecondArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use cytofusion_core::ErrorKind::{Failed, Usage};
use cytofusion_testing::plates::{Cell, cells, table, wells, workbook};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;

use crate::lab::Lab;

const VALUES: &str = "plate, well, area, shade";

fn plate(seed: u64) -> String {
    table("well,area,shade", &[seed], |_, cell| format!("{},{}", cell.well(), cell.values()))
}

/// With the plates P1 and P2 as CSV in `text`, and their [`VALUES`].
fn two_plates() -> (Lab, String) {
    let lab = Lab::new();
    lab.write("text/P1.csv", plate(1));
    lab.write("text/P2.csv", plate(2));
    let values = lab.cells("text", VALUES);
    (lab, values)
}

fn as_rows(lab: &Lab, seed: u64) -> RecordBatch {
    lab.parquet(&format!("flat{seed}/rows.parquet"), &plate(seed).trim().replace('\n', ";"));
    lab.read_rows(&format!("flat{seed}"))
}

#[test]
fn workbooks_give_the_cells_of_their_text() {
    let (lab, values) = two_plates();
    let with_units = format!("Measured on Monday\n\n{}", plate(2).replacen('\n', "\n,µm²,a.u.\n", 1));
    workbook(&[("Notes", "by the window"), ("P1", &plate(1)), ("P2", &with_units)])
        .save(lab.path("both.xlsx"))
        .unwrap();
    assert_eq!(lab.cells("both.xlsx", VALUES), values);

    workbook(&[("Sheet1", &with_units)]).save(lab.new_path("cells/P2.xlsx")).unwrap();
    workbook(&[("Sheet1", &plate(1))]).save(lab.path("cells/P1.xlsx")).unwrap();

    assert_eq!(lab.cells("cells", VALUES), values);

    std::fs::rename(lab.path("cells/P2.xlsx"), lab.path("text/P2.xlsx")).unwrap();
    std::fs::remove_file(lab.path("text/P2.csv")).unwrap();
    workbook(&[("Orders", "well,price\nA1,3")]).save(lab.path("text/orders.xlsx")).unwrap();
    assert_eq!(lab.cells("text", VALUES), values);
}

#[test]
fn one_of_several_tables_in_a_workbook_must_be_chosen() {
    let lab = Lab::new();
    workbook(&[("Means", "well,mean\nB2,3"), ("Objects", &plate(1))]).save(lab.new_path("cells/P1.xlsx")).unwrap();
    lab.refuses("cells", Usage, &["P1.xlsx", "--object: Means, Objects"]);
    assert_eq!(lab.wells("cells --object objects", "plate, well, cells"), wells("P1", 1));
}

#[test]
fn arrow_files_and_streams_give_the_cells_of_their_text() {
    let (lab, values) = two_plates();
    let rows = as_rows(&lab, 1);
    let coded = cast(&rows["well"], &DataType::Dictionary(DataType::Int8.into(), DataType::LargeUtf8.into())).unwrap();
    let rows =
        RecordBatch::try_from_iter([("well", coded), ("area", rows["area"].clone()), ("shade", rows["shade"].clone())])
            .unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME)).unwrap();
    let file = File::create(lab.new_path("cells/P1.feather")).unwrap();
    let mut writer = FileWriter::try_new_with_options(file, &rows.schema(), options).unwrap();
    writer.write(&rows.slice(0, 100)).unwrap();
    writer.write(&rows.slice(100, rows.num_rows() - 100)).unwrap();
    writer.finish().unwrap();
    let rows = as_rows(&lab, 2);
    let mut writer = StreamWriter::try_new(File::create(lab.path("cells/P2.arrow")).unwrap(), &rows.schema()).unwrap();
    writer.write(&rows).unwrap();
    writer.finish().unwrap();
    assert_eq!(lab.cells("cells", VALUES), values);
    assert_eq!(lab.features("cells"), "area; shade");

    let whole = std::fs::read(lab.path("cells/P1.feather")).unwrap();
    lab.write("cut.feather", &whole[..whole.len() / 2]);
    lab.refuses("cut.feather", Failed, &["cut.feather", "damaged"]);
}

#[test]
fn a_plate_readers_grids_are_a_table_of_wells() {
    let lab = Lab::new();
    let grid = |corner: &str, base: u32| format!("{corner},1,2,3\nA,{base}.5,2,3\nB,4,5,6\n");
    let read = |columns: &str| {
        let rows = lab.cell_rows("reads", &format!("well, plate, {columns}"));
        rows.iter().filter_map(|row| row.strip_prefix("A01,")).join("; ")
    };
    for (plate, time) in [(1, "10:02"), (2, "10:09")] {
        let text = format!(
            "Instrument,Reader 200\nMode,Luminescence\n\nStart Time:,{time}\n{}\nEnd Time:,11:00\n",
            grid("<>", plate)
        );
        lab.write(
            &format!("reads/P{plate}.csv"),
            if plate == 1 { text } else { text.replace(',', ";").replace('.', ",") },
        );
    }
    assert_eq!(lab.cell_rows("reads", "well").len(), 12);
    assert_eq!(read("value"), "P1,1.5; P2,2.5");

    std::fs::remove_dir_all(lab.path("reads")).unwrap();
    let sheet = |base| format!("OD450\n{}\nOD620\n{}", grid("", base), grid("", base + 2));
    workbook(&[("north", &sheet(1)), ("south", &sheet(2))]).save(lab.new_path("reads/all.xlsx")).unwrap();
    assert_eq!(read("OD450, OD620"), "north,1.5,3.5; south,2.5,4.5");

    workbook(&[("Sheet1", &format!("Plate 1\n{}\nPlate 2\n{}", grid("", 1), grid("", 2)))])
        .save(lab.path("reads/all.xlsx"))
        .unwrap();
    assert_eq!(read("value"), "Plate 1,1.5; Plate 2,2.5");
    workbook(&[("Sheet1", &format!("{}\n{}", grid("", 1), grid("", 2)))]).save(lab.path("reads/all.xlsx")).unwrap();
    lab.refuses("reads", Failed, &["all.xlsx", "has no name"]);
}

#[test]
fn zens_names_and_its_row_of_units_are_understood() {
    let lab = Lab::new();
    let header = "ID::ID!!I;ImageSceneContainerName::Image Scene Container Name ;ImageSceneRow::Image Scene Row Index!!I;\
                  area::Area!!R;shade::Intensity Mean Value!!R\n;;;\"µm²\";\"Gray\"";
    let line = |_, cell: &Cell| {
        format!("{};{};{};{}", cell.site * 100 + cell.number, cell.well(), cell.row, cell.values().replace(',', ";"))
    };
    lab.write("cells/P1.csv", table(header, &[1], line));
    assert_eq!(lab.wells("cells", "plate, well, cells"), wells("P1", 1));
    assert_eq!(lab.features("cells"), "area; shade");

    // A cell whose values are words is still a cell.
    lab.write("cells/P1.csv", plate(1).replacen('\n', "\nB02,error,error\n", 1));
    assert_eq!(lab.cell_rows("cells", "well").len(), cells(1).len() + 1);
}

#[test]
fn cells_with_different_numbers_and_equal_values_are_two() {
    let lab = Lab::new();
    let mut lines = plate(1).lines().skip(1).map(String::from).collect_vec();
    lines.insert(1, lines[0].clone());
    let numbered = lines.iter().zip(1..).map(|(line, number)| format!("{number},{line}")).join("\n");
    lab.write("cells/P1.csv", format!(" ,Well,Area,Mean\n{numbered}\n"));
    assert_eq!(lab.features("cells"), "Area; Mean");
    assert_eq!(lab.cell_rows("cells", "well").len(), lines.len());
}

#[test]
fn a_format_that_is_not_read_is_named_with_a_way_forward() {
    let lab = Lab::new();
    for (name, start, phrases) in [
        ("a/cells.h5ad", &b"\x89HDF\r\n\x1a\n\0"[..], ["AnnData", "Python package"]),
        ("b/B02.fcs", b"FCS3.1    256", ["FCS", "as CSV"]),
        ("c/cells.zip", b"PK\x03\x04\0", ["archive", "unpack"]),
        ("d/cells.csv", b"\xD0\xCF\x11\xE0\0", ["workbook", ".xlsx"]),
    ] {
        lab.write(name, start);
        for cells in [name, &name[..1]] {
            assert!(!lab.refuses(cells, Failed, &phrases).contains("gz"));
        }
    }
}

#[test]
fn durations_are_times_and_no_features() {
    let lab = Lab::new();
    for (seed, hours) in [(1, 6), (2, 24)] {
        let rows = as_rows(&lab, seed);
        let spans = |step: i64| {
            Arc::new(DurationSecondArray::from_iter_values(
                (0..rows.num_rows() as i64).map(|row| hours * 3600 + row * step),
            )) as ArrayRef
        };
        let own = ["well", "area", "shade"].map(|name| (name, rows[name].clone()));
        let timed =
            RecordBatch::try_from_iter(own.into_iter().chain([("timepoint", spans(0)), ("since_start", spans(1))]));
        lab.write_rows(&format!("cells/P1/{hours}.parquet"), &timed.unwrap(), 1000);
    }
    assert_eq!(lab.features("cells --plate-from folder"), "area; shade");
    assert_eq!(
        lab.well_rows("cells --plate-from folder", "plate").iter().unique().sorted().join("; "),
        "P1@24h; P1@6h"
    );
}

#[test]
fn parquet_with_a_dictionary_offset_of_zero_is_read() {
    let (lab, values) = two_plates();
    for (seed, has_dictionary) in [(1, false), (2, true)] {
        let rows = as_rows(&lab, seed);
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
        writer.write(&rows).unwrap();
        let mut file = writer.into_inner().unwrap();
        lab.write("whole.parquet", &file);
        let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(lab.path("whole.parquet")).unwrap());
        let mut footer = footer.unwrap().into_builder();
        for mut group in footer.take_row_groups() {
            for column in group.columns_mut() {
                let start = column.byte_range().0 as i64;
                *column = column
                    .clone()
                    .into_builder()
                    .set_data_page_offset(start)
                    .set_dictionary_page_offset(Some(0))
                    .build()
                    .unwrap();
            }
            footer = footer.add_row_group(group);
        }
        // The later footer is the one that counts.
        ParquetMetaDataWriter::new(&mut file, &footer.build()).finish().unwrap();
        lab.write(&format!("cells/P{seed}.parquet"), file);
    }
    assert_eq!(lab.cells("cells", VALUES), values);
    assert_eq!(lab.features("cells"), "area; shade");
}
