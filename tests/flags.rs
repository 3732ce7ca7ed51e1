//! That no command offers a flag that it ignores. `flags.txt` has the calls, and a value for each flag.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::process::Command;

use cytofusion::settings::Settings;
use cytofusion::{
    ActivityOptions, CellExportOptions, Config, EvaluateOptions, ExportOptions, KindOptions, Preparation,
    SampleOptions, SimilarOptions, TrainOptions,
};
use itertools::Itertools;
use regex::Regex;
use walkdir::WalkDir;

use crate::lab::{Lab, Outcome, repository};

/// These must change no result, which `invariance.rs` and `limits.rs` check.
const RESOURCES: [&str; 2] = ["--threads", "--memory-limit"];

/// All that a call printed and wrote.
#[derive(Clone, PartialEq)]
struct Effect {
    status: Option<i32>,
    stdout: String,
    stderr: String,
    files: BTreeMap<String, Vec<u8>>,
}

/// The flags that are made from declared settings. Any other is a field of its command, and clippy finds one that is
/// never read.
fn declared_flags() -> BTreeSet<String> {
    fn of<T: Settings>() -> Vec<String> {
        T::declared().iter().map(|setting| format!("--{}", setting.name())).collect()
    }
    let of_cells = [of::<Config>(), of::<CellExportOptions>(), of::<SampleOptions>(), of::<TrainOptions>()];
    let of_profiles = [of::<Preparation>(), of::<KindOptions>(), of::<ExportOptions>()];
    let of_comparisons = [of::<ActivityOptions>(), of::<SimilarOptions>(), of::<EvaluateOptions>()];
    let all = of_cells.into_iter().chain(of_profiles).chain(of_comparisons).flatten();
    // Each command has its own `--out` and `--cells`.
    all.filter(|flag| !RESOURCES.contains(&flag.as_str()) && !["--out", "--cells"].contains(&flag.as_str())).collect()
}

fn offered_flags(lab: &Lab, command: &str) -> BTreeSet<String> {
    let help = lab.succeeds(&format!("{command} --help")).stdout;
    let flag = Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)").unwrap();
    let declared = declared_flags();
    flag.captures_iter(&help).map(|found| found[1].to_owned()).filter(|flag| declared.contains(flag)).collect()
}

/// Two plates of the sample, and the other inputs that `flags.txt` names.
fn lab() -> Lab {
    let lab = Lab::with_sample();
    ["SIM03", "SIM04"].iter().for_each(|plate| fs::remove_file(lab.path(&format!("cells/{plate}.parquet"))).unwrap());
    let design = "platemap = 'platemap.csv'\ncontrols = \"compound = 'DMSO'\"\ntreatment = 'compound'";
    lab.write("screen.toml", format!("{design}\ndose = 'concentration'\nrules = 'mitotic.txt'"));
    lab.succeeds("run cells --config screen.toml --out results");
    lab.succeeds("profiles results --normalize none --out wells.csv");
    let gaps = "CASE WHEN well <> 'A01' OR plate = 'SIM01' THEN Cells_AreaShape_Area END AS gaps";
    let swamping = "Cells_AreaShape_Area * CASE WHEN Metadata_compound = 'DMSO' THEN 1e-9 ELSE 1 END AS swamping";
    let odd = lab.succeeds(&format!("sql --cells wells.csv --format csv \"SELECT *, {gaps}, {swamping} FROM cells\""));
    lab.write("odd-wells.csv", odd.stdout);
    for copy in ["a", "b"] {
        lab.write(&format!("wells-twice/{copy}.csv"), lab.text("wells.csv"));
        lab.write(&format!("cells-twice/{copy}.parquet"), fs::read(lab.path("cells/SIM01.parquet")).unwrap());
    }
    lab.csv("export/Image.csv", "ImageNumber,Metadata_Plate,Metadata_Well; 1,SIM01,A01");
    lab.csv("export/Cells.csv", "ImageNumber,ObjectNumber,Area; 1,1,5");

    // Since the results in `earlier`, one plate has gone and the other has lost half of its cells.
    copy_folder(&lab, "cells", "changed");
    lab.succeeds("run changed --config screen.toml --out earlier");
    fs::remove_file(lab.path("changed/SIM02.parquet")).unwrap();
    let cells = lab.read_rows("changed");
    lab.write_rows("changed/SIM01.parquet", &cells.slice(0, cells.num_rows() / 2), 1 << 20);
    lab
}

fn files_in(lab: &Lab, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let root = lab.path(folder);
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    files.map(|path| (path.strip_prefix(&root).unwrap().display().to_string(), fs::read(path).unwrap())).collect()
}

fn copy_folder(lab: &Lab, from: &str, to: &str) {
    files_in(lab, from).into_iter().for_each(|(name, bytes)| lab.write(&format!("{to}/{name}"), bytes));
}

/// A `call` with `more` after it. A first word of `more` that is no flag is its input, and a later flag wins.
fn command_line(lab: &Lab, call: &str, more: &str) -> Command {
    let mut more = shlex::split(more).unwrap();
    let input = more.first().is_some_and(|word| !word.starts_with("--")).then(|| more.remove(0));
    let call = call.replace("{cells}", input.as_deref().unwrap_or("cells"));
    let call = call.replace("{wells}", input.as_deref().unwrap_or("wells.csv"));
    let words = [shlex::split(&call).unwrap(), more].concat();
    let flags = words.chunk_by(|_, next| !next.starts_with("--")).rev().unique_by(|flag| &flag[0]).collect_vec();
    let mut command = lab.command("");
    command.args(flags.into_iter().rev().flatten());
    command
}

fn effect(lab: &Lab, call: &str, more: &str) -> Effect {
    let _ = fs::remove_dir_all(lab.path("out"));
    fs::create_dir(lab.path("out")).unwrap();
    if more.contains("out/earlier") {
        copy_folder(lab, "earlier", "out/earlier");
    }
    let Outcome { status, stdout, stderr } = Outcome::of(&mut command_line(lab, call, more));
    // These files and this time differ from run to run, or only record the flags.
    let mut files = files_in(lab, "out");
    files.retain(|name, _| !["manifest", "report.html", "runs", ".cytofusion"].iter().any(|part| name.contains(part)));
    let stdout = stdout.lines().map(|line| line.split(" features, in ").next().unwrap_or(line)).join("\n");
    Effect { status, stdout, stderr, files }
}

#[test]
fn every_flag_that_a_command_offers_changes_what_it_does() {
    let lab = lab();
    let text = fs::read_to_string(repository().join("tests/flags.txt")).unwrap();
    let (calls, trials) = text.split_once("\n\n").unwrap();
    let [calls, trials] = [calls, trials].map(|part| part.lines().filter(|line| !line.starts_with('#')).collect_vec());
    let trials = trials.iter().map(|trial| trial.split_once(" | ").unwrap_or(("", trial)));
    let trials = trials.into_group_map_by(|(_, flag)| flag.split(' ').next().unwrap());

    let mut without_flag = HashMap::new();
    let mut ignored = Vec::new();
    for (command, calls) in calls.into_iter().into_group_map_by(|call| call.split(' ').next().unwrap()) {
        // If a call differed from itself, every flag would seem to act.
        for &call in &calls {
            let plain = without_flag.entry((call, "")).or_insert_with(|| effect(&lab, call, ""));
            assert!(plain.status == Some(0) && *plain == effect(&lab, call, ""), "{call}: {}", plain.stderr);
        }
        for flag in offered_flags(&lab, command) {
            let own = trials.get(flag.as_str()).unwrap_or_else(|| panic!("flags.txt has no value for {flag}"));
            let acts = own.iter().cartesian_product(&calls).any(|(&(before, flag), &call)| {
                let with_flag = effect(&lab, call, &format!("{before} {flag}"));
                let is_refused = ["Usage:", "results already have"].iter().any(|text| with_flag.stderr.contains(text));
                !is_refused
                    && with_flag != *without_flag.entry((call, before)).or_insert_with(|| effect(&lab, call, before))
            });
            ignored.extend((!acts).then(|| format!("{command} {flag}")));
        }
    }
    assert_eq!(ignored, [""; 0]);
}

/// The two servers never end by themselves. They open their cells as these commands do, and pass on the same settings.
#[test]
fn the_servers_offer_only_the_flags_of_the_commands_whose_work_they_do() {
    let lab = Lab::new();
    assert!(offered_flags(&lab, "serve").is_subset(&offered_flags(&lab, "sql")));
    let of_both = &offered_flags(&lab, "sample") | &offered_flags(&lab, "train");
    assert_eq!(offered_flags(&lab, "label").difference(&of_both).collect_vec(), ["--images"]);
}

#[test]
fn the_short_help_of_every_command_fits_on_a_screen() {
    let lab = Lab::new();
    let commands =
        "run inspect import sql export profiles activity similar evaluate curves label sample train score serve";
    for command in commands.split(' ') {
        let help = lab.succeeds(&format!("{command} -h")).stdout;
        assert!(help.lines().count() <= 50 && help.lines().all(|line| line.chars().count() <= 100), "{help}");
    }
    lab.cytofusion("inspect cells --prune").says(2, &["--prune", "does not apply to inspect"]);
}
