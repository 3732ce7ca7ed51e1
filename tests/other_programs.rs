//! Tests with real servers, clients and a browser. They are ignored by default; `.ci/run` installs what they need.

mod buckets;

use crate::lab::{Lab, repository};

fn analysed_sample() -> Lab {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    lab
}

#[test]
#[ignore = "needs psql, openssl, and Python with psycopg and SQLAlchemy"]
fn postgres_clients_are_served() {
    let lab = analysed_sample();
    let arguments = shlex::try_quote(repository().to_str().unwrap()).unwrap().into_owned();
    lab.python("tests/other_programs/postgres_clients.py", &arguments).prints(&["passed"]);
}

#[test]
#[ignore = "needs a PostgreSQL server, and Python with psycopg"]
fn dashboard_queries_give_the_answers_of_postgres() {
    analysed_sample().python("tests/other_programs/same_as_postgres.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Java, the JDBC driver and Superset"]
fn dashboard_programs_are_served() {
    analysed_sample().python("tests/other_programs/dashboard_programs.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_report_works_in_a_browser() {
    let lab = Lab::with_sample();
    lab.write("platemap.csv", lab.text("platemap.csv").replace("cpd13", "</script><b>"));
    lab.write("cells/SIM05.parquet", "PAR1");
    lab.cytofusion("run --config screen.toml").says(3, &[]);
    lab.python("tests/other_programs/report_in_browser.py", "results '</script><b>'").prints(&["checked"]);
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_report_tells_the_truth_and_leads_to_the_evidence() {
    Lab::with_sample().python("tests/other_programs/report_answers.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_report_is_ready_to_hand_over() {
    Lab::with_sample().python("tests/other_programs/report_to_hand_over.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Firefox, and Python with websockets"]
fn both_pages_open_in_firefox() {
    Lab::with_sample().python("tests/other_programs/in_firefox.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_labelling_page_survives_edits_and_haste() {
    Lab::new().python("tests/other_programs/label_survives_mishaps.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_labelling_page_loses_and_falsifies_nothing() {
    Lab::new().python("tests/other_programs/label_keeps_labels.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn queries_on_cells_give_the_answers_of_duckdb() {
    Lab::new().python("tests/other_programs/same_as_duckdb.py", "").prints(&["passed"]);
}

#[test]
#[ignore = "needs Python with NumPy, pandas and PyArrow"]
fn calls_on_simulated_screens_are_honest_and_sensitive() {
    let program = shlex::try_quote(env!("CARGO_BIN_EXE_cytofusion")).unwrap();
    let only = "clean everything drift failed-wells atypical-controls one-mechanism active-rows one-feature rare";
    let arguments = format!(". --program {program} --seeds 1 2 3 --only {only}");
    let table = Lab::new().python("benches/calibration.py", &arguments).stdout;
    let rows = table.lines().skip(2).map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    assert_eq!(rows.clone().count(), 10);
    for row in rows {
        let [wrong, found, wells] = [3, 4, 5].map(|cell| row[cell].trim_end_matches('%').parse::<f64>().unwrap());
        assert!(wrong <= 7.0 && found >= if row[1] == "rare" { 75.0 } else { 90.0 } && wells <= 7.0, "{table}");
    }
}
