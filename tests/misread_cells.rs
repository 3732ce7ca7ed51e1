//! Cells that are not what they seem: copies, repeats, wells that are really several, and tables of wells.

use itertools::Itertools;

use crate::plate_tables::{Cell, RUN, cells, lab, table};

const NUMBERED: &str = "well,site,ObjectNumber,area,shade";

fn numbered(_: u64, cell: &Cell) -> String {
    format!("{},{},{},{}", cell.well(), cell.site, cell.number, cell.values())
}

#[test]
fn a_copied_plate_is_refused_in_any_format_order_or_length() {
    let whole = table(NUMBERED, &[1], numbered);
    let reversed = [NUMBERED].into_iter().chain(whole.lines().skip(1).collect_vec().into_iter().rev()).join("\n");
    for copy in [whole.clone(), reversed, whole.lines().take(400).join("\n")] {
        let lab = lab();
        lab.parquet("cells/P1.parquet", &whole.trim().replace('\n', ";"));
        lab.parquet("cells/P2.parquet", &table(NUMBERED, &[2], numbered).trim().replace('\n', ";"));
        lab.write("again.csv", copy);
        lab.cytofusion(&format!("{RUN} again.csv"))
            .says(2, &["the same values", "P1.parquet", "again.csv", "--allow-repeated-ids"]);
        lab.succeeds("inspect cells again.csv").prints(&["the same values"]);
        lab.succeeds(&format!("{RUN} again.csv --allow-repeated-ids")).prints(&["3 plates"]);
    }
}

#[test]
fn repeated_rows_fail_their_plate_with_or_without_numbers() {
    let unnumbered = |_, cell: &Cell| format!("{},{}", cell.well(), cell.values());
    for (header, line, repeated) in [(NUMBERED, numbered as fn(_, &_) -> _, 1), ("well,area,shade", unnumbered, 30)] {
        let lab = lab();
        let once = table(header, &[1], line);
        lab.write("cells/P1.csv", format!("{once}{}", once.lines().skip(1).take(repeated).join("\n")));
        lab.write("cells/P2.csv", table(header, &[2], line));
        let rows = format!("rows 1 and {} are the same cell of P1 B02", cells(1).len() + 1);
        lab.cytofusion(RUN).says(3, &["P1.csv repeats rows of plate P1", &rows]);
        assert_eq!(lab.results("SELECT plate, state FROM plates"), "P1,failed; P2,done");
        lab.cytofusion("import cells --out imported").says(3, &["repeats rows"]);
    }
}

#[test]
fn a_column_that_divides_the_wells_is_named_with_its_flags() {
    // A known name needs no numbers to show it, and an unknown one is found by them.
    for (name, has_numbers) in [("replicate", false), ("t_idx", false), ("Metadata_Passage", true), ("round", true)] {
        let lab = lab();
        let header =
            format!("plate,{name},well,site,{},area,shade", if has_numbers { "cell_id" } else { "Metadata_x" });
        lab.write("cells/all.csv", table(&header, &[1, 2], |seed, cell| format!("P1,{seed},{}", numbered(seed, cell))));
        lab.cytofusion(RUN).says(
            2,
            &[&format!("{name} divides the wells"), &format!("--plate plate,{name}"), &format!("--time-point {name}")],
        );
        lab.succeeds(&format!("{RUN} --plate plate,{name}"));
        let expected = format!("P1/1,{}; P1/2,{}", cells(1).len(), cells(2).len());
        assert_eq!(lab.results("SELECT plate, cells FROM plates"), expected);
        assert_eq!(lab.results("SELECT feature FROM stability"), "area; shade");
        lab.succeeds(&format!("{RUN} --allow-repeated-ids")).prints(&["1 plate"]);
    }
}

#[test]
fn a_table_of_wells_has_its_own_counts_or_none() {
    let lab = lab();
    let wells = |count: &str| {
        let firsts = cells(1)
            .into_iter()
            .unique_by(Cell::well)
            .map(|cell| format!("{},{},{}", cell.well(), cell.values(), 3 * cell.column));
        format!("well,area,shade,{count}\n{}", firsts.format("\n"))
    };
    let counts = |flags: &str| {
        lab.succeeds(&format!("profiles cells/P1.csv --normalize none --out p.csv {flags}"));
        let text = lab.text("p.csv");
        let column = text.split([',', '\n']).position(|name| name == "Metadata_cells").unwrap();
        text.lines().skip(1).take(3).map(|line| line.split(',').nth(column).unwrap()).join("|")
    };
    lab.write("cells/P1.csv", wells("Nuclei - Number of Objects"));
    lab.succeeds(&RUN.replace("cells", "cells/P1.csv"));
    assert_eq!(lab.results("SELECT cells FROM wells WHERE well = 'B03'"), "9");
    assert_eq!((counts(""), counts("--min-cells 10")), ("6|9|12".into(), "12|15|18".into()));
    assert_eq!(lab.query("--cells cells/P1.csv", "SELECT cells FROM wells WHERE well = 'B03'"), "9");

    lab.write("cells/P1.csv", wells("other"));
    assert_eq!(counts(""), "||");
    lab.cytofusion("profiles cells/P1.csv --normalize none --out p.csv --min-cells 10").says(2, &["has no counts"]);
    lab.write("cells/P1.csv", wells("other").replace("well,", "where,"));
    lab.cytofusion("profiles cells/P1.csv --normalize none --out p.csv").says(2, &["has no well column", "--well"]);
}

#[test]
fn housekeeping_is_never_data() {
    let lab = lab();
    lab.write("cells/P1.csv", table(NUMBERED, &[1], numbered));
    for (seed, folder) in
        (2..).zip(["#recycle", "@eaDir", "$RECYCLE.BIN/S-1", "_delta_log", "System Volume Information"])
    {
        lab.write(&format!("cells/{folder}/P{seed}.csv"), table(NUMBERED, &[seed], numbered));
    }
    lab.write("cells/_SUCCESS", "");
    for cells in ["cells", "'cells/*'", "cells/*"] {
        lab.shell(&[], &format!("cytofusion inspect {cells}")).says(0, &[]).prints(&["1 plate,"]);
    }
}
