//! Thresholds that come from the controls.

use itertools::{Itertools, iproduct};

use crate::lab::Lab;

const CONTROLS: &str = "--platemap map.csv --controls \"compound = 'DMSO'\"";
const RUN: &str = "run cells --platemap map.csv --controls \"compound = 'DMSO'\" --out results";

/// Each well has the values 1 to 101 times the plate's `gain`, and those of the treated well are 50 higher. So the
/// controls' 90th percentile is 91 times the gain, with 10 of their cells above it and 60 of the treated.
fn write_plate(lab: &Lab, plate: &str, gain: u32) {
    let cells = iproduct!([("A01", 0), ("A02", 50)], 1..=101);
    let rows = cells.map(|((well, shift), cell)| format!("{plate},{well},{cell},{},2", gain * (cell + shift)));
    lab.parquet(&format!("cells/{plate}.parquet"), &format!("plate,well,ObjectNumber,CD4,area;{}", rows.format(";")));
}

fn screen() -> Lab {
    let lab = Lab::new();
    lab.csv("map.csv", "well,compound;A01,DMSO;A02,drug");
    write_plate(&lab, "P1", 1);
    write_plate(&lab, "P2", 10);
    lab
}

#[test]
fn each_cell_is_gated_by_its_own_controls() {
    let lab = screen();
    let formulas = "--derive 'density: cd4 / area' --derive 'fold: CD4 / control_percentile(CD4, 50)' \
                    --gate 'positive: CD4 > control_percentile(CD4, 90)' --gate 'dense: density > control_percentile(density, 90.0)'";
    lab.succeeds(&format!("{RUN} {formulas}"));
    let cells = |readout: &str| {
        lab.results(&format!(
            "SELECT round(value * 1.01) FROM well_readouts WHERE readout = '{readout}' ORDER BY plate, well"
        ))
    };
    assert_eq!([cells("positive"), cells("dense")], ["10.0; 60.0; 10.0; 60.0"; 2]);
    assert_eq!(
        lab.results("SELECT DISTINCT round(value * 51) FROM well_readouts WHERE readout = 'fold' ORDER BY 1"),
        "51.0; 101.0"
    );

    lab.succeeds(&format!("{RUN} --where 'CD4 > control_percentile(CD4, 90)'"));
    assert_eq!(lab.results("SELECT cells FROM wells ORDER BY plate, well"), "10; 60; 10; 60");
}

#[test]
fn a_new_plate_moves_the_threshold_of_the_group_that_it_joins() {
    for options in
        ["--gate 'positive: CD4 > control_percentile(CD4, 50)'", "--where 'CD4 > control_percentile(CD4, 20)'"]
    {
        let lab = screen();
        let run = format!("{RUN} --control-group screen {options}");
        lab.succeeds(&run);
        write_plate(&lab, "P3", 5);
        lab.succeeds(&run);
        lab.assert_as_if_new(&run.replace("--out results", ""), "results");
    }
}

#[test]
fn queries_have_the_same_thresholds() {
    let lab = screen();
    let tables = format!("--cells cells {CONTROLS}");
    let queries = [
        "SELECT count(*) FROM cells WHERE CD4 > control_percentile(CD4, 90) GROUP BY plate, well ORDER BY plate, well",
        "SELECT sum((CD4 > control_percentile(CD4, 90))::int) FROM cells GROUP BY plate, well ORDER BY plate, well",
        "SELECT count(*) FROM cells c JOIN wells w USING (plate, well) WHERE c.CD4 > control_percentile(c.CD4, 90) GROUP BY c.plate, c.well ORDER BY c.plate, c.well",
        // The controls are those of the screen, whichever cells the query keeps.
        "WITH own AS (SELECT plate, well, -CD4 AS CD4 FROM cells WHERE CD4 > 20)
         SELECT count(*) FROM own WHERE CD4 < control_percentile(CD4, 10) GROUP BY plate, well ORDER BY plate, well",
    ];
    queries.iter().for_each(|sql| assert_eq!(lab.query(&tables, sql), "10; 60; 10; 60", "{sql}"));
    let gated = format!("{tables} --gate 'positive: CD4 > control_percentile(CD4, 90)'");
    assert_eq!(lab.query(&gated, "SELECT count(*) FROM cells WHERE positive"), "140");

    let refuse =
        |tables: &str, sql: &str, cause: &str| lab.cytofusion(&format!("sql {tables} '{sql}'")).says(2, &[cause]);
    refuse("--cells cells", "SELECT control_percentile(CD4, 90) FROM cells", "no negative controls");
    refuse(&tables, "SELECT control_percentile(CD4, 101) FROM cells", "from 0 to 100");
    refuse(&tables, "SELECT control_percentile(compound, 50) FROM cells", "takes a number");
    refuse(
        &tables,
        "SELECT control_percentile(m, 50) FROM (SELECT plate, well, avg(CD4) m FROM cells GROUP BY 1, 2)",
        "before the cells are grouped",
    );
}
