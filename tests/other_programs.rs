//! Tests with real servers, clients and a browser. They are ignored by default; `.ci/run` installs what they need.

mod buckets;

use crate::lab::{Lab, repository};

#[test]
#[ignore = "needs psql, openssl, and Python with psycopg and SQLAlchemy"]
fn postgres_clients_are_served() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    let arguments = shlex::try_quote(repository().to_str().unwrap()).unwrap().into_owned();
    lab.python("tests/other_programs/postgres_clients.py", &arguments).prints(&["passed"]);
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
