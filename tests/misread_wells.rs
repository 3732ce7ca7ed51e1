//! Wells, plate maps and text, as instruments and dispensers write them.

use itertools::{Itertools, iproduct};

use crate::plate_tables::{RUN, plain_lab};

#[test]
fn a_dispensers_transfers_become_wells_by_their_destination() {
    let lab = plain_lab();
    let header = "Source Plate Barcode,Source Well,Destination Plate Name,Destination Plate Barcode,Destination Well,compound,Fluid Type,Actual Volume";
    let transfer = |well: &str, compound: &str, volume: u8| format!("LIB,A1,P1,,{well},{compound},DMSO,{volume}");
    let made = (2..=7)
        .flat_map(|column| [transfer(&format!("C{column}"), "drug", 10), transfer(&format!("B{column}"), "DMSO", 25)]);
    let more = [transfer("C2", "DMSO", 15), transfer("C3", "drug", 15), transfer("C4", "other", 15)];
    let failed = transfer("B2", "drug", 0);
    let made = made.chain(more).join("\n");
    lab.write(
        "map.csv",
        format!("Run ID,7\n\n[EXCEPTIONS]\n{header}\n{failed}\n\n[DETAILS]\n{header}\n{made}\n\nInstrument Name,E1\n"),
    );
    lab.succeeds(RUN);
    let sql = "SELECT well, compound, \"Actual Volume\" FROM wells WHERE well IN ('B02', 'C02', 'C03', 'C04')";
    assert_eq!(lab.results(sql), "B02,DMSO,25; C02,drug,10; C03,drug,25; C04,drug + other,25");

    let rows = iproduct!([('B', "DMSO"), ('C', "drug")], 2..=7)
        .map(|((row, name), column)| format!("1,P1,{row}{column},{name}"));
    lab.write("map.csv", format!("Plate,Plate ID,\"Dispensed\nwell\",compound\n{}", rows.format("\n")));
    lab.succeeds(RUN).prints(&["6 controls"]);
}

#[test]
fn a_maps_own_columns_can_be_named() {
    let lab = plain_lab();
    let rows = iproduct!(["P1", "P2"], ['B', 'C'], 2..=7).map(|(plate, row, column)| {
        format!("{plate},{row}{column},{}", if (plate == "P1") == (row == 'B') { "DMSO" } else { "drug" })
    });
    lab.write("map.csv", format!("tray,spot,compound\n{}", rows.format("\n")));
    lab.cytofusion(RUN).says(1, &["--platemap-well", "tray, spot, compound"]);
    lab.cytofusion(&format!("{RUN} --platemap-well spto")).says(2, &["nearest first: spot"]);
    lab.succeeds(&format!("{RUN} --platemap-well spot --platemap-plate tray"));
    assert_eq!(lab.results("SELECT DISTINCT well_row FROM wells WHERE is_control"), "2");
}

#[test]
fn near_misses_of_a_name_are_the_first_warning() {
    let lab = plain_lab();
    let map = lab
        .text("map.csv")
        .replace("B2,DMSO", "B2,dmso")
        .replace("B3,DMSO", "B3,D.M.S.O")
        .replace("C2,drug", "C2,ｄrug");
    lab.write("map.csv", map);
    let warned = lab
        .cytofusion(&format!("{RUN} --exclude '*_Manders_*,shade'"))
        .says(0, &["*_Manders_*"])
        .prints(&["1 feature,"]);
    let first = warned.stderr.lines().next().unwrap();
    assert!(["\"dmso\"", "\"D.M.S.O\"", "\"ｄrug\""].iter().all(|name| first.contains(name)), "{first}");
    lab.succeeds("inspect cells --platemap map.csv").prints(&["\"dmso\""]);

    let labels = (0..12).map(|row| format!("P1,B02,{row},{}", ["large cell", "large-cell", "small"][row % 3]));
    lab.write("labels.csv", format!("plate,well,source_row,class\n{}", labels.format("\n")));
    lab.cytofusion("train cells --labels labels.csv").says(0, &["\"large cell\" and \"large-cell\""]);
}

#[test]
fn another_encoding_is_read_only_when_it_is_named() {
    let lab = plain_lab();
    let as_latin = |text: String| text.chars().map(|letter| letter as u8).collect_vec();
    lab.write("cells/P1.csv", as_latin(lab.text("cells/P1.csv").replace("area", "Größe")));
    lab.cytofusion(RUN).says(1, &["P1.csv", "line 1", "--encoding"]);
    lab.write("map.csv", as_latin(lab.text("map.csv").replace("drug", "5 µM")));
    lab.cytofusion(RUN).says(1, &["map.csv", "line 8", "--encoding"]);
    lab.succeeds(&format!("{RUN} --encoding latin1"));
    assert_eq!(lab.results("SELECT feature, treatment FROM stability, hits ORDER BY 1 LIMIT 1"), "Größe,5 µM");
    lab.cytofusion(&format!("{RUN} --encoding ansi?")).says(2, &["windows-1252"]);

    lab.write("cells/P1.csv", [0x1F, 0x8B, 8, 0, 0, 0]);
    lab.cytofusion("inspect cells").says(1, &["gzipped", ".gz"]);
}
