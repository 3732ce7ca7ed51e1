//! A workbook of results among workbooks of cells. The formats themselves are tested in `cytofusion-io`.

use crate::plate_tables::{RUN, lab, table, workbook};

#[test]
fn an_exported_workbook_is_never_read_as_cells() {
    let lab = lab();
    for seed in [1, 2] {
        let plate = table("well,area,shade", &[seed], |_, cell| format!("{},{}", cell.well(), cell.values()));
        workbook(&[("Sheet1", &plate)]).save(lab.new_path(&format!("cells/P{seed}.xlsx"))).unwrap();
    }
    lab.succeeds(RUN).prints(&["2 plates", "2 features"]);
    lab.succeeds("export results --out cells/hits.xlsx");
    lab.succeeds("export results --out cells/hits.xlsx");
    lab.succeeds(RUN).prints(&["2 plates", "Read 0 plates"]);
}
