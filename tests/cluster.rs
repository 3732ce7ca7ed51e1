//! A scheduler and its executors, each a process on loopback.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use datafusion::physical_plan::empty::EmptyExec;
use itertools::{Itertools, iproduct, izip};
use regex::{Captures, Regex};
use sqllogictest::{QueryExpect, Record, StatementExpect};

use crate::lab::{Background, Lab, Outcome, assert_close, repository, wait_until};
use crate::simulation::{SMALL_RUN, small_plate, small_plates, spoil};

struct Cluster {
    flag: String,
    scheduler: Background,
    executors: Vec<Background>,
}

fn cluster(lab: &Lab, executors: usize) -> Cluster {
    let mut scheduler = lab.start("cluster scheduler --port 0 --executor-timeout 10s", "scheduler.log");
    let url = scheduler.first_line();
    let start =
        |number| lab.start(&format!("cluster executor --scheduler {url} --threads 1"), &format!("{number}.log"));
    let count = executors;
    let executors = (0..executors).map(start).collect();
    let is_ready = || {
        let mut socket = std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        let mut answer = String::new();
        socket.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").and_then(|()| socket.read_to_string(&mut answer)).unwrap();
        count == 0 || answer.contains(&format!("ready: {count} executors"))
    };
    wait_until(is_ready);
    Cluster { flag: format!("--cluster {url}"), scheduler, executors }
}

/// The plates that an executor has been given to bin.
fn binned(lab: &Lab, executor: usize) -> Vec<String> {
    lab.text(&format!("{executor}.log"))
        .lines()
        .filter_map(|line| Some(line.strip_prefix("binning: ")?.into()))
        .collect()
}

#[test]
fn two_executors_share_a_run_and_give_the_local_tables() {
    let lab = small_plates(8);
    let Cluster { flag, scheduler: _scheduler, executors: _executors } = cluster(&lab, 2);
    lab.succeeds(&format!("{SMALL_RUN} --cell-classes {flag} --out results"));
    lab.assert_as_if_new(&format!("{SMALL_RUN} --cell-classes"), "results");
    let shares = [0, 1].map(|executor| binned(&lab, executor));
    assert!(shares.iter().all(|plates| !plates.is_empty()), "{shares:?}");
    assert_eq!(shares.concat().iter().sorted().join(" "), "P01 P02 P03 P04 P05 P06 P07 P08");

    lab.parquet("cells/P09.parquet", &small_plate(9, 0));
    lab.succeeds(&format!("{SMALL_RUN} --cell-classes {flag} --out results")).prints(&["Read 1 plate"]);
    lab.parquet("cells/P10.parquet", &small_plate(10, 0));
    spoil(&lab, "cells/P10.parquet");
    for options in ["", "--control-group screen --where 'shape < 2'"] {
        lab.cytofusion(&format!("{SMALL_RUN} {options} {flag} --out results")).says(3, &["P10.parquet", "damaged"]);
        lab.assert_as_if_new(&format!("{SMALL_RUN} {options}"), "results");
    }
    let gated = format!(
        "{SMALL_RUN} --gate 'round: shape < control_percentile(shape, 30)' --derive 'twice: 2 * shape' --exclude-wells \"plate = 'P10'\""
    );
    lab.succeeds(&format!("{gated} {flag} --out gated"));
    lab.assert_as_if_new(&gated, "gated");
    lab.succeeds(&format!("score cells --rules big.txt {flag} --out scores"));
    lab.assert_as_if_new("score cells --rules big.txt", "scores");
}

#[test]
fn queries_give_the_local_answers() {
    let lab = Lab::with_sample();
    let cluster = cluster(&lab, 2);
    lab.succeeds("run --config screen.toml");
    let files = fs::read_dir(repository().join("queries"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let others = [
        "SELECT enrichment_prior(count, cells)['alpha'], chi_square_p(count, cells) FROM enrichment WHERE class = 'mitotic'",
        "SELECT count(*), (SELECT max(cells) FROM wells) FROM cells WHERE plate = 'SIM02'",
        "SELECT count(*) FROM cells WHERE plate = 'none'",
        "SELECT plate, avg(outlier_score) FROM outlier_scores() GROUP BY 1 ORDER BY 1",
        "SELECT * FROM plate_heatmap WHERE plate = 'SIM02' ORDER BY well",
        "SELECT table_name FROM information_schema.tables ORDER BY 1",
    ];
    for query in files.chain(others.map(String::from)) {
        let [local, remote] = ["", &cluster.flag].map(|flag| lab.json(&format!("--config screen.toml {flag}"), &query));
        assert_close(&local.into(), &remote.into(), 1e-7, &query);
    }
    assert!([0, 1].iter().all(|executor| lab.text(&format!("{executor}.log")).contains("cells, ")));
}

/// Sums that are taken in another order differ in their last digits.
fn rounded(text: &str) -> String {
    let round = |number: &Captures| format!("{:.6e}", (number[0].parse::<f64>().unwrap() * 1e9).round());
    Regex::new(r"\d+(\.\d+)?e-?\d+|\d+\.\d+").unwrap().replace_all(text, round).into()
}

fn generated_joins() -> Vec<String> {
    let small = "(SELECT plate, cells / 96 AS cells FROM plates)";
    let large = "(SELECT plate, nullif(cells, 150) AS cells FROM wells WHERE well_row < 3)";
    let conditions = [
        "a.plate = b.plate AND b.cells > 190",
        "a.cells = b.cells",
        "a.cells + 40 < b.cells",
        "a.plate = b.plate AND a.cells + 30 < b.cells",
    ];
    let mut queries = Vec::new();
    for ((a, b), condition) in iproduct!([(small, large), (large, small)], conditions) {
        let joins = ["INNER", "LEFT", "RIGHT", "FULL"];
        queries.extend(
            joins.map(|kind| format!("SELECT a.*, b.cells AS other FROM {a} a {kind} JOIN {b} b ON {condition}")),
        );
        let tests = ["EXISTS", "NOT EXISTS", "a.cells = 1 OR EXISTS"];
        queries.extend(
            tests.map(|test| format!("SELECT * FROM {a} a WHERE {test} (SELECT 1 FROM {b} b WHERE {condition})")),
        );
    }
    for (test, column) in iproduct!(["IN", "NOT IN"], ["plate", "nullif(cells, 191)"]) {
        queries.push(format!(
            "SELECT plate FROM plates WHERE {column} {test} (SELECT {column} FROM wells WHERE cells > 190)"
        ));
    }
    queries.extend(
        ["UNION", "UNION ALL", "INTERSECT", "EXCEPT"]
            .map(|kind| format!("SELECT * FROM {small} {kind} SELECT * FROM {large}")),
    );
    queries.extend([
        "SELECT count(*) FROM plates a CROSS JOIN wells b",
        "SELECT value, count(well) FROM generate_series(0, 9) LEFT JOIN wells ON well_row = value GROUP BY 1",
        "WITH RECURSIVE r(n) AS (SELECT min(well_row) + 0 FROM wells UNION ALL SELECT n + 1 FROM r WHERE n < (SELECT count(*) FROM plates)) SELECT * FROM r",
        "SELECT plate, well, rank() OVER (PARTITION BY plate ORDER BY cells) FROM wells",
        "SELECT * FROM (SELECT plate, well FROM wells ORDER BY cells, plate, well LIMIT 7) LEFT JOIN plates USING (plate)",
        "SELECT cells * cells, CAST(cells / 2.0 AS INT), round(cells / 7.0, 2) FROM wells WHERE well = 'A1'",
    ].map(String::from));
    queries
}

#[test]
fn joins_of_every_type_and_the_specified_queries_give_the_local_rows() {
    let lab = Lab::with_sample();
    let cluster = cluster(&lab, 2);
    lab.succeeds("run --config screen.toml");
    let mut queries = generated_joins();
    for file in fs::read_dir(repository().join("tests/sql")).unwrap() {
        let records = sqllogictest::parse_file::<sqllogictest::DefaultColumnType>(file.unwrap().path()).unwrap();
        queries.extend(records.into_iter().filter_map(|record| match record {
            Record::Query { sql, expected: QueryExpect::Results { .. }, .. }
            | Record::Statement { sql, expected: StatementExpect::Ok, .. } => Some(sql),
            _ => None,
        }));
    }
    // More threads than the cluster has partitions must not make it pass for this machine.
    let [local, remote] = ["", &cluster.flag].map(|flag| {
        let mut sql = lab.command(&format!("sql --config screen.toml --format raw-csv --threads 20 {flag}"));
        Outcome::of(sql.arg(queries.iter().map(|query| format!("{query}; SELECT '----'")).join(";\n")))
            .says(0, &[])
            .stdout
    });
    let answers = |text: &str| {
        text.split("Utf8(\"\"----")
            .map(|rows| rounded(rows).lines().map(String::from).sorted().collect_vec())
            .collect_vec()
    };
    assert_eq!(answers(&local).len(), queries.len() + 1);
    for (query, local, remote) in izip!(&queries, answers(&local), answers(&remote)) {
        assert_eq!(local, remote, "{query}");
    }
}

#[test]
fn only_those_who_know_the_secret_are_served() {
    let lab = small_plates(1);
    let stranger = small_plates(1);
    let cluster = cluster(&lab, 1);
    let url = cluster.flag.trim_start_matches("--cluster ");
    stranger.cytofusion(&format!("{SMALL_RUN} {} --out results", cluster.flag)).says(1, &["another secret"]);
    stranger.cytofusion(&format!("cluster executor --scheduler {url}")).says(1, &["another secret"]);

    // A client that skips the greeting is refused by the scheduler itself.
    let mut socket = std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let request =
        "POST /ballista.protobuf.SchedulerGrpc/ExecuteQuery HTTP/1.0\r\ncontent-type: application/grpc\r\n\r\n";
    socket.write_all(request.as_bytes()).unwrap();
    assert!(std::io::read_to_string(socket).unwrap().contains("grpc-status: 16"));

    let mut told = stranger.command(&format!("{SMALL_RUN} {} --out results", cluster.flag));
    Outcome::of(told.env("CYTOFUSION_CLUSTER_SECRET", lab.text(".config/cytofusion/cluster-secret"))).says(0, &[]);
}

#[test]
fn a_run_outlives_an_executor() {
    let lab = small_plates(99);
    let mut cluster = cluster(&lab, 2);
    let mut run = lab.start(&format!("{SMALL_RUN} {} --out results", cluster.flag), "run.log");
    wait_until(|| binned(&lab, 1).len() >= 3);
    cluster.executors.pop();
    assert!(binned(&lab, 0).len() + binned(&lab, 1).len() < 99, "it was killed too late");
    assert!(run.0.wait().unwrap().success(), "{}", lab.text("run.log"));
    lab.assert_as_if_new(SMALL_RUN, "results");
}

#[test]
fn a_run_that_loses_its_scheduler_fails_and_the_next_resumes() {
    let lab = small_plates(99);
    let Cluster { flag, scheduler, executors } = cluster(&lab, 1);
    let mut run = lab.start(&format!("{SMALL_RUN} {flag} --out results"), "run.log");
    wait_until(|| binned(&lab, 0).len() >= 4);
    drop(scheduler);
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
    assert!(lab.text("run.log").contains("cannot reach the scheduler"), "{}", lab.text("run.log"));

    drop(executors);
    let again = cluster(&lab, 1);
    lab.succeeds(&format!("{SMALL_RUN} {} --out results", again.flag));
    assert!((1..=96).contains(&binned(&lab, 0).len()));
    lab.assert_as_if_new(SMALL_RUN, "results");
}

#[test]
fn a_cluster_that_cannot_work_is_named() {
    let lab = small_plates(1);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    lab.cytofusion(&format!("{SMALL_RUN} --cluster http://{closed} --out results"))
        .says(1, &["cannot reach the scheduler"]);
    let empty = cluster(&lab, 0);
    lab.cytofusion(&format!("{SMALL_RUN} {} --out results", empty.flag)).says(1, &["has no executors"]);
    lab.cytofusion("sql --cluster ftp://x 'SELECT 1'").says(2, &["http://HOST:PORT"]);

    let nothing = std::sync::Arc::new(EmptyExec::new(arrow::datatypes::Schema::empty().into()));
    let refusal = cytofusion_engine::remote::decode_plan(b"\x050.0.0", nothing, Default::default()).unwrap_err();
    assert!(refusal.headline.contains("the client is cytofusion 0.0.0"));
}

/// `/proc/self/cwd` is another folder for each process.
#[test]
#[cfg(target_os = "linux")]
fn an_executor_that_cannot_see_the_input_says_so() {
    let lab = small_plates(2);
    let elsewhere = Lab::new();
    let cluster = cluster(&elsewhere, 1);
    fs::create_dir(lab.path(".config")).unwrap();
    std::os::unix::fs::symlink(elsewhere.path(".config/cytofusion"), lab.path(".config/cytofusion")).unwrap();
    for command in ["run --controls true --out results", "sql 'SELECT sum(size) FROM cells' --cells"] {
        let outcome = lab.cytofusion(&format!("{command} /proc/self/cwd/cells {}", cluster.flag));
        outcome.says(1, &["an executor cannot see the input", "same paths"]);
    }
}
