//! Work that is told to stop.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use cytofusion::{Cancellation, Config, Context, ErrorKind};
use serde_json::Value;

use crate::lab::{Background, Lab, wait_until};
use crate::simulation::{SMALL_RUN, small_plates};

fn send(signal: i32, process: &Background) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", process.0.id())]).status().unwrap().success());
}

#[test]
fn a_summary_never_outlives_its_run() {
    let lab = small_plates(2);
    let run = format!("{SMALL_RUN} --out results --summary summary.json");
    let summary = || serde_json::from_str::<Value>(&lab.text("summary.json")).unwrap();
    assert!(Command::new("mkfifo").arg(lab.path("pipe.csv")).status().unwrap().success());
    for (signal, status) in [(15, Value::from(143)), (2, 130.into()), (9, Value::Null)] {
        lab.succeeds(&run);
        assert!(summary()["exit_status"] == 0 && summary()["finished"].as_str() >= summary()["started"].as_str());
        // A plate map that is a pipe keeps the run waiting for as long as we hold it open.
        let mut waiting = lab.start(&run.replace("map.csv", "pipe.csv"), "run.log");
        let pipe = File::create(lab.path("pipe.csv")).unwrap();
        send(signal, &waiting);
        drop(pipe);
        assert_eq!(waiting.0.wait().unwrap().signal(), Some(signal));
        assert_eq!((&summary()["exit_status"], summary()["error"].is_object()), (&status, true));
        assert!(summary()["started"].is_string());
    }
}

#[test]
fn an_interrupted_query_leaves_no_spill_files() {
    let lab = Lab::new();
    let spills = lab.new_path("spills/any").with_file_name("");
    let query = "SELECT value * 7919 % 1000003 AS x FROM generate_series(1, 100000000000) ORDER BY x";
    for signal in [2, 15] {
        let mut sql =
            Background(lab.command("sql --memory-limit 200MB").arg(query).env("TMPDIR", &spills).spawn().unwrap());
        wait_until(|| walkdir::WalkDir::new(&spills).into_iter().flatten().any(|entry| entry.file_type().is_file()));
        send(signal, &sql);
        assert_eq!(sql.0.wait().unwrap().signal(), Some(signal));
        assert_eq!(fs::read_dir(&spills).unwrap().count(), 0);
    }
}

#[test]
fn a_cancelled_join_gives_its_thread_back() {
    let session =
        Context::new(Config { threads: 1.try_into().ok(), ..Config::default() }).unwrap().session(None).unwrap();
    session.sql("CREATE TABLE t AS SELECT value AS x, 1 AS k FROM generate_series(1, 3000000)").unwrap();
    for join in [
        "JOIN t b ON a.x < b.x",
        "JOIN t b ON a.x + b.x < 0",
        "CROSS JOIN t b",
        "JOIN t b ON a.k = b.k",
        "JOIN t b ON a.k = b.k AND a.x + b.x < 0",
    ] {
        let cancellation = Cancellation::default();
        let (sender, receiver) = mpsc::channel();
        let rows = session
            .with_cancellation(cancellation.clone())
            .sql(&format!("SELECT sum(a.x - b.x) FROM t a {join}"))
            .unwrap();
        std::thread::sleep(Duration::from_millis(300));
        cancellation.cancel();
        let session = session.clone();
        std::thread::spawn(move || {
            sender.send((rows.into_batch().unwrap_err().kind, session.sql("SELECT 1").unwrap().count()))
        });
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok((ErrorKind::Cancelled, 1)), "{join}");
    }
}
