//! A scheduler and its executors, each a process on loopback.

use std::fs;
use std::net::TcpListener;

use datafusion::physical_plan::empty::EmptyExec;
use itertools::Itertools;

use crate::lab::{Background, Lab, assert_close, repository, wait_until};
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
    let (count, executors) = (executors, (0..executors).map(start).collect());
    let is_ready = || {
        use std::io::{Read, Write};
        let (mut socket, mut answer) =
            (std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap(), String::new());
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
    assert!([0, 1].iter().all(|executor| lab.text(&format!("{executor}.log")).contains("cells, columns=")));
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
    let (lab, elsewhere) = (small_plates(2), Lab::new());
    let cluster = cluster(&elsewhere, 1);
    for command in ["run --controls true --out results", "sql 'SELECT sum(size) FROM cells' --cells"] {
        let outcome = lab.cytofusion(&format!("{command} /proc/self/cwd/cells {}", cluster.flag));
        outcome.says(1, &["an executor cannot see the input", "same paths"]);
    }
}
