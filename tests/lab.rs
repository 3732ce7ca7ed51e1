//! A temporary folder in which to write inputs and run the program.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use cytofusion_testing::Folder;
use itertools::Itertools;
use serde_json::Value;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().into()
}

pub struct Lab(Folder);

impl Deref for Lab {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Background(pub Child);

impl Background {
    /// Servers print their address first.
    pub fn first_line(&mut self) -> String {
        BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A port below those that the system hands out, so that no other connection is given it before its server starts.
pub fn free_port() -> u16 {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    let next = || 20_000 + (std::process::id() % 100) as u16 * 100 + TRIED.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// The limit is only there so that a broken test ends.
#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let since = Instant::now();
    while !is_so() {
        assert!(since.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}

impl Lab {
    pub fn new() -> Self {
        Self(Folder::default())
    }

    /// With a copy of the sample screen and its `screen.toml`.
    pub fn with_sample() -> Self {
        let lab = Self::new();
        let samples = repository().join("data-samples");
        let plates = (1..=4).map(|plate| format!("cells/SIM0{plate}.parquet"));
        for name in plates.chain(["platemap.csv".into(), "screen.toml".into(), "mitotic.txt".into()]) {
            lab.write(&name, fs::read(samples.join(&name)).unwrap());
        }
        lab
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cytofusion"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.path("")).stdin(Stdio::null());
        // A cluster keeps its secret in the home.
        command.env("HOME", self.path(""));
        command
    }

    pub fn cytofusion(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Outcome {
        self.cytofusion(arguments).says(0, &[])
    }

    /// The rows without their header, on one line: `A01,3; A02,`.
    #[track_caller]
    pub fn query(&self, tables: &str, sql: &str) -> String {
        let outcome = Outcome::of(self.command(&format!("sql --format raw-csv {tables}")).arg(sql));
        outcome.says(0, &[]).stdout.lines().skip(1).join("; ")
    }

    /// A query of the folder `results`.
    #[track_caller]
    pub fn results(&self, sql: &str) -> String {
        self.query("--results results", sql)
    }

    #[track_caller]
    pub fn json(&self, tables: &str, sql: &str) -> Vec<Value> {
        let outcome = Outcome::of(self.command(&format!("sql --format json {tables}")).arg(sql));
        serde_json::from_str(&outcome.says(0, &[]).stdout).unwrap()
    }

    /// Every table as an outside program reads it.
    pub fn tables(&self, results: &str) -> BTreeMap<String, RecordBatch> {
        let folders =
            fs::read_dir(self.path(results)).unwrap().map(|entry| entry.unwrap()).filter(|entry| entry.path().is_dir());
        let names = folders.map(|entry| entry.file_name().into_string().unwrap()).filter(|name| is_of_the_screen(name));
        names.map(|name| (name.clone(), self.read_rows(&format!("{results}/{name}")))).collect()
    }

    /// That `results` are, to the last bit, what `run` gives in a new folder.
    #[track_caller]
    pub fn assert_as_if_new(&self, run: &str, results: &str) {
        let _ = fs::remove_dir_all(self.path("new"));
        self.cytofusion(&format!("{run} --out new"));
        self.assert_identical("new", results);
    }

    #[track_caller]
    pub fn assert_identical(&self, expected: &str, found: &str) {
        self.assert_identical_but_for(&[], expected, found);
    }

    #[track_caller]
    pub fn assert_identical_but_for(&self, tables: &[&str], expected: &str, found: &str) {
        let (mut expected, mut found) = (self.tables(expected), self.tables(found));
        [&mut expected, &mut found].into_iter().for_each(|all| all.retain(|name, _| !tables.contains(&name.as_str())));
        assert_eq!(expected.keys().collect_vec(), found.keys().collect_vec());
        expected.iter().for_each(|(name, rows)| assert!(*rows == found[name], "the table {name} differs"));
    }

    /// Starts a command that goes on until it is dropped, and keeps its standard error in `log`.
    pub fn start(&self, arguments: &str, log: &str) -> Background {
        let log = File::create(self.path(log)).unwrap();
        Background(self.command(arguments).stdout(Stdio::piped()).stderr(log).spawn().unwrap())
    }

    /// Runs `script` in a shell, in which `cytofusion` is the program. `prefix` is a command that starts the shell.
    pub fn shell(&self, prefix: &[&str], script: &str) -> Outcome {
        let script = format!("cytofusion() {{ \"$PROGRAM\" \"$@\"; }}; {script}");
        let words = prefix.iter().copied().chain(["sh", "-c", &script]).collect_vec();
        Outcome::of(
            Command::new(words[0])
                .args(&words[1..])
                .env("PROGRAM", env!("CARGO_BIN_EXE_cytofusion"))
                .current_dir(self.path("")),
        )
    }

    /// Runs a script of the repository, or one with an absolute path.
    #[track_caller]
    pub fn python(&self, script: impl AsRef<Path>, arguments: &str) -> Outcome {
        let mut command = Command::new("python3");
        command.arg(repository().join(script)).args(shlex::split(arguments).unwrap()).current_dir(self.path(""));
        let outcome = Outcome::of(command.env("CYTOFUSION", env!("CARGO_BIN_EXE_cytofusion")));
        assert_eq!(outcome.status, Some(0), "{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// Compares every table of two results folders, sums to rounding.
    #[track_caller]
    pub fn assert_same_results(&self, expected: &str, found: &str) {
        let tables = fs::read_dir(self.path(expected)).unwrap().map(|entry| entry.unwrap());
        let tables = tables.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap());
        for table in tables.filter(|name| is_of_the_screen(name)) {
            let key = |row: &Value| {
                let exact = row.as_object().unwrap().values().filter(|value| value.is_string() || value.is_i64());
                exact.map(Value::to_string).collect_vec()
            };
            let [expected, found] = [expected, found].map(|folder| {
                let rows = self.json(&format!("--results {folder}"), &format!("SELECT * FROM {table}"));
                rows.into_iter().sorted_by_cached_key(key).collect_vec()
            });
            assert_close(&expected.into(), &found.into(), 1e-9, &table);
        }
    }
}

/// The tables `runs` and `inputs` tell how the results came about.
fn is_of_the_screen(table: &str) -> bool {
    !table.starts_with('.') && !["runs", "inputs"].contains(&table)
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Checks the exit status, and that standard error has each of `phrases`.
    #[track_caller]
    pub fn says(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in:\n{}", self.stderr);
        }
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self
    }

    /// Checks that standard output has each of `phrases`, however it is spaced.
    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        let printed = self.stdout.split_whitespace().join(" ");
        for phrase in phrases {
            assert!(printed.contains(phrase), "{phrase:?} is not in:\n{}", self.stdout);
        }
        self
    }
}

/// Equal, but for a `tolerance` on numbers that is relative above 1.
#[track_caller]
pub fn assert_close(expected: &Value, found: &Value, tolerance: f64, what: &str) {
    fn is_close(a: &Value, b: &Value, tolerance: f64) -> bool {
        let all =
            |mut pairs: Box<dyn Iterator<Item = (&Value, &Value)> + '_>| pairs.all(|(a, b)| is_close(a, b, tolerance));
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => {
                let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
                (a - b).abs() <= tolerance * a.abs().max(1.0)
            }
            (Value::Array(a), Value::Array(b)) => a.len() == b.len() && all(Box::new(a.iter().zip(b))),
            (Value::Object(a), Value::Object(b)) => a.keys().eq(b.keys()) && all(Box::new(a.values().zip(b.values()))),
            _ => a == b,
        }
    }
    if let (Value::Array(expected), Value::Array(found)) = (expected, found) {
        for (expected, found) in expected.iter().zip(found) {
            assert!(is_close(expected, found, tolerance), "{what}: expected {expected}, found {found}");
        }
        assert_eq!(expected.len(), found.len(), "{what}: rows");
    } else {
        assert!(is_close(expected, found, tolerance), "{what}: expected {expected}, found {found}");
    }
}
