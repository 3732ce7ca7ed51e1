//! That the manual's commands run as they are written, on the sample screen under the names that they use.
//!
//! Only places are changed: servers get a free port of the loopback address, and `/screens/a` is the test's folder.
//! The commands that build and install the program are run by `.ci/run`.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

use image::{ImageBuffer, Luma};
use itertools::Itertools;
use regex::Regex;

use crate::lab::{Lab, free_port, repository, wait_until};

#[derive(PartialEq)]
pub enum Need {
    Nothing,
    PostgresTools,
    Bucket,
}

/// Scripts that run one after the other in one folder.
type Walk = Vec<String>;

/// The shell blocks of a page, its indented commands, and those in the files of cron, systemd and Snakemake.
fn scripts(page: &str) -> Vec<String> {
    let forms = [
        r"```sh\n((?s:.*?))```",
        r"^ {2,4}((?:cytofusion|psql) .*)",
        r"^(?:[\d*]+ ){5}(cytofusion .*)",
        r"^ExecStart=\S*/(cytofusion .*)",
        r#"^ +shell: "(.*)""#,
    ];
    let page = page.replace("\\\n", "");
    let forms = Regex::new(&format!("(?m){}", forms.join("|"))).unwrap();
    let found = forms.captures_iter(&page).map(|found| found.extract::<1>().1[0].to_owned());
    found.filter(|script| !script.contains("pip install")).collect()
}

fn need(script: &str) -> Need {
    match script {
        _ if script.contains("s3://") => Need::Bucket,
        _ if script.starts_with("psql") || script.contains("--tls-cert") => Need::PostgresTools,
        _ => Need::Nothing,
    }
}

pub fn needing(wanted: Need) -> Vec<Walk> {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|kind| kind == "md"));
    let mut walks: Vec<Walk> = Vec::new();
    for page in pages.chain([repository().join("README.md")]).sorted() {
        let text = fs::read_to_string(&page).unwrap();
        // In the reference each command's examples stand alone.
        let parts = if page.ends_with("commands.md") { text.split("\n## ").collect() } else { vec![&*text] };
        for part in parts {
            let (alone, in_turn): (Vec<_>, Vec<_>) = scripts(part).into_iter().partition(|one| stands_alone(one));
            walks.extend(alone.into_iter().map(|script| vec![script]).chain([in_turn]));
        }
    }
    let need_of = |walk: &Walk| walk.iter().map(|script| need(script)).find(|need| *need != Need::Nothing);
    walks.retain(|walk| !walk.is_empty() && need_of(walk).unwrap_or(Need::Nothing) == wanted);
    assert!(!walks.is_empty());
    walks
}

fn stands_alone(script: &str) -> bool {
    ["--cluster", "cytofusion label", "s3://", "--tls-cert"].iter().any(|word| script.contains(word))
}

/// A script's processes, which all end when it is dropped.
pub struct Processes(Child);

impl Drop for Processes {
    fn drop(&mut self) {
        let _ = Command::new("bash").args(["-c", &format!("kill -KILL -- -{}", self.0.id())]).output();
        let _ = self.0.wait();
    }
}

/// Runs a script until it succeeds or, if it is a server, until it gives an address.
pub fn run(lab: &Lab, script: &str, port: u16, variables: &[(&str, &str)]) -> Processes {
    let port = port.to_string();
    let here = lab.path("").display().to_string();
    let places = [("50050", &*port), ("5433", &port), ("0.0.0.0", "127.0.0.1"), ("/screens/a", ".")];
    let wildcards = [("{input.config:q}", "screen.toml"), ("{threads}", "2"), ("{output:q}", "summary.json")];
    let placed = places.iter().chain(&wildcards).fold(script.to_owned(), |text, (from, to)| text.replace(from, to));

    let _ = fs::remove_file(lab.path("example.log"));
    let log = File::create(lab.path("example.log")).unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-ec", &placed]).current_dir(&here).process_group(0);
    shell.env_clear().env("PATH", format!("{here}/bin:{}", std::env::var("PATH").unwrap())).env("HOME", &here);
    shell.env("SLURM_CPUS_PER_TASK", "1").envs(variables.iter().copied());
    shell.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
    let mut processes = Processes(shell.spawn().unwrap());

    let is_server = Regex::new(r"^cytofusion (serve|label|cluster) .*\n?$").unwrap().is_match(script);
    wait_until(|| processes.0.try_wait().unwrap().is_some() || (is_server && lab.text("example.log").contains("://")));
    let status = processes.0.try_wait().unwrap().map(|status| status.code());
    assert_eq!(status, (!is_server).then_some(Some(0)), "{script}\n{}", lab.text("example.log"));
    processes
}

fn walk_through(need: Need) {
    for walk in needing(need) {
        let lab = lab_for(&walk[0]);
        let port = free_port();
        // Servers stay for the commands that follow them.
        let _running = walk.iter().map(|script| run(&lab, script, port, &[])).collect_vec();
    }
}

#[test]
fn the_examples_run() {
    walk_through(Need::Nothing);
}

#[test]
#[ignore = "needs psql and openssl"]
fn the_examples_with_postgres_tools_run() {
    walk_through(Need::PostgresTools);
}

/// A folder with the files that a walk needs, by its first `script`.
pub fn lab_for(script: &str) -> Lab {
    let lab = match script {
        _ if script.starts_with("cytofusion label") => imaged_plate(),
        _ if script.starts_with("cytofusion import plate1.sqlite") => exports(),
        _ => sample(),
    };
    if !script.contains("--cluster") && lab.path("screen.toml").exists() {
        lab.succeeds("run --config screen.toml");
    }
    if script.contains("--tls-cert") {
        lab.write("secret", "a password");
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out chain.pem -subj /CN=localhost";
        lab.shell(&[], &format!("openssl {request}")).says(0, &[]);
    }
    fs::create_dir_all(lab.path(".local/share/bash-completion/completions")).unwrap();

    symlink(env!("CARGO_BIN_EXE_cytofusion"), lab.new_path("bin/cytofusion")).unwrap();
    // These make the test's machine the one node of a Slurm job.
    for (name, body) in [("srun", r#"exec "$@""#), ("hostname", "echo 127.0.0.1")] {
        lab.write(&format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(lab.path(&format!("bin/{name}")), fs::Permissions::from_mode(0o755)).unwrap();
    }
    lab
}

fn sample() -> Lab {
    let lab = Lab::with_sample();
    for folder in ["data-samples", "queries"] {
        let files = walkdir::WalkDir::new(repository().join(folder)).into_iter();
        for file in files.filter_entry(|file| file.file_name() != "results") {
            let path = file.unwrap().into_path();
            if path.is_file() {
                lab.write(path.strip_prefix(repository()).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
            }
        }
    }
    for plate in 1..=4 {
        let cells = lab.path(&format!("cells/SIM0{plate}.parquet"));
        fs::copy(&cells, lab.new_path(&format!("plates/{plate}.parquet"))).unwrap();
        // `--settle` waits for files that are new.
        File::open(cells).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    let save = |name: &str, sql: &str| {
        lab.write(
            name,
            lab.succeeds(&format!("sql --cells plates --platemap platemap.csv --format csv '{sql}'")).stdout,
        )
    };
    let described = "plate, well, compound, concentration, moa";
    save("map.csv", &format!("SELECT {described}, compound AS gene FROM wells"));
    save(
        "wells.csv",
        &format!("SELECT {described}, avg(Cells_AreaShape_Area) AS area FROM cells GROUP BY {described}"),
    );
    save(
        "labels.csv",
        "SELECT plate, well, ImageNumber, ObjectNumber, CAST(Nuclei_AreaShape_Area > 600 AS TEXT) AS class FROM cells
         ORDER BY 1, 2, 3, 4 LIMIT 300",
    );
    lab
}

fn imaged_plate() -> Lab {
    let lab = Lab::new();
    let header = "plate,well,ObjectNumber,area,Location_Center_X,Location_Center_Y,FileName_DNA";
    lab.parquet("plates/1.parquet", &format!("{header}; P,A1,1,10,20,30,a.png; P,A1,2,12,40,30,a.png"));
    ImageBuffer::from_fn(64, 48, |x, _| Luma([x as u8])).save(lab.new_path("images/a.png")).unwrap();
    lab
}

fn exports() -> Lab {
    let lab = Lab::new();
    let tables = "CREATE TABLE Image AS SELECT 1 AS ImageNumber, 'P1' AS Metadata_Plate, 'A01' AS Metadata_Well;
                  CREATE TABLE Cells AS SELECT 1 AS ImageNumber, 1 AS ObjectNumber, 10.5 AS Cells_Area";
    rusqlite::Connection::open(lab.path("plate1.sqlite")).unwrap().execute_batch(tables).unwrap();
    lab.csv("exports/plate2/Image.csv", "ImageNumber,Metadata_Plate,Metadata_Well; 1,P2,A01");
    lab.csv("exports/plate2/Cells.csv", "ImageNumber,ObjectNumber,Area; 1,1,12.5");
    lab
}
