//! What a run on a schedule needs: waiting for plates, and logs for machines.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates, spoil};

const STATES: &str = "SELECT plate, state, cells FROM plates";

fn age(lab: &Lab, file: &str) {
    let file = File::options().write(true).open(lab.path(file)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
}

#[test]
fn a_plate_waits_until_all_its_files_have_settled() {
    let lab = small_plates(2);
    let run = format!("{SMALL_RUN} --settle 1h --out results");
    lab.cytofusion(&run).says(0, &["P01 is still arriving"]);
    assert!(!lab.path("results/manifest.json").exists());

    for file in ["cells/P01.parquet", "cells/P02.parquet"] {
        age(&lab, file);
    }
    lab.parquet("cells/more.parquet", "plate,well,ObjectNumber,size,shade,shape; P02,B1,31,0.5,0.5,0.5");
    lab.write("cells/P03.parquet", "PAR1 and half a file");
    lab.cytofusion(&run).says(0, &["more.parquet changed within", "P03.parquet changed within"]);
    assert_eq!(lab.results(STATES), "P01,done,360; P02,waiting,");

    age(&lab, "cells/more.parquet");
    lab.parquet("cells/P01.parquet", &small_plate(1, 1));
    age(&lab, "cells/P03.parquet");
    lab.cytofusion(&run).says(3, &["P03.parquet", "marked stale: P01"]);
    assert_eq!(lab.results(STATES), "P01,stale,360; P02,done,361");
}

#[test]
fn a_plate_waits_for_its_marker() {
    let lab = small_plates(2);
    let run = format!("{SMALL_RUN} --marker done --out results");
    lab.parquet("cells/later/P03.parquet", &small_plate(3, 0));
    lab.write("cells/P01.done", "");
    lab.write("cells/later/done", "");
    lab.cytofusion(&run).says(0, &["P02.parquet has no marker done"]);
    assert_eq!(lab.results("SELECT state FROM plates"), "done; waiting; done");
    lab.write("cells/P02.parquet.done", "");
    lab.parquet("cells/P04.parquet", "plate,well,size,other; P04,A1,1.5,2.5");
    lab.succeeds(&run).prints(&["Read 1 plate", "3 features"]);
}

#[test]
fn logs_and_summaries_are_json_whatever_happens() {
    let lab = small_plates(2);
    spoil(&lab, "cells/P02.parquet");
    for (options, status) in [("", 3), ("--features nothing", 2), ("--exclude shade", 0)] {
        let run = lab
            .cytofusion(&format!("{SMALL_RUN} {options} --out results --log-format json --summary s.json"))
            .says(status, &[]);
        let log: Vec<Value> = run.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(log.iter().any(|line| line["level"] == "error"), status > 0);
        let summary: Value = serde_json::from_str(&lab.text("s.json")).unwrap();
        assert_eq!((&summary["exit_status"], summary["error"].is_object()), (&json!(status), status == 2));
        assert_eq!(summary["plates"], [json!(2), Value::Null, Value::Null, json!(1)][status as usize]);
    }
    assert_eq!(lab.results("SELECT run, command, errors FROM runs"), "1,run,1; 2,run,0");
    lab.cytofusion(&format!("{SMALL_RUN} --out results --summary map.csv")).says(2, &["would replace an input"]);
}

#[test]
fn a_warning_is_no_failure_in_json() {
    let lab = small_plates(1);
    lab.succeeds(&format!("{SMALL_RUN} --exclude-wells \"well = 'H12'\" --summary summary.json --out results"));
    for file in ["summary.json", "results/manifest.json"] {
        let record: serde_json::Value = serde_json::from_str(&lab.text(file)).unwrap();
        assert_eq!(record["warnings"][0]["kind"], "warning", "{file}");
    }
}
