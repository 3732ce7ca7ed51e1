//! Flags and the TOML file.

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plates};

#[test]
fn paths_are_relative_to_the_file_and_flags_win() {
    let lab = Lab::new();
    lab.parquet("screen [1]/P1.parquet", "well,size; A1,1; A1,2; A1,3; A1,4");
    lab.write("screen [1]/map.csv", "well,drug\nA1,none");
    lab.write(
        "screen [1]/screen.toml",
        "cells = ['*.parquet']\nplatemap = 'map.csv'\ncontrols = \"drug = 'none'\"\nbins = 3\nout = 'results'",
    );
    let config = "--config 'screen [1]/screen.toml'";
    lab.succeeds(&format!("run {config}"));
    assert_eq!(lab.query(config, "SELECT max(bin) FROM bins"), "3");
    lab.succeeds(&format!("run {config} --bins 2 --out results"));
    assert_eq!(lab.results("SELECT max(bin) FROM bins"), "2");
}

#[test]
fn every_flag_of_run_is_a_key() {
    let lab = Lab::new();
    lab.write("screen.toml", "nonesuch = 1");
    let keys = lab.cytofusion("run --config screen.toml").stderr;
    let help = lab.succeeds("run --help").stdout;
    let flags: Vec<&str> =
        help.lines().filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next()).collect();
    assert!(flags.contains(&"controls"));
    for flag in flags.into_iter().filter(|flag| *flag != "config") {
        assert!(keys.contains(&format!("`{flag}`")), "{flag} is not in {keys}");
    }
}

#[test]
fn a_flag_turns_off_what_the_file_turns_on() {
    let lab = small_plates(1);
    lab.write("screen.toml", "medians = true\nno_corrections = true");
    let run = |flags: &str| {
        lab.succeeds(&format!("{SMALL_RUN} --config screen.toml --out results {flags}"));
        let config = cytofusion::Results::open(lab.path("results")).unwrap().config().unwrap();
        (lab.results("SELECT count(median) > 0 FROM means"), config.no_corrections, config.correct_position)
    };
    assert_eq!(run(""), ("true".into(), true, false));
    assert_eq!(run("--medians=false --correct-position=false"), ("false".into(), true, false));
    assert_eq!(run("--correct-position"), ("true".into(), false, true));
}

#[test]
fn a_value_that_cannot_be_used_is_named_with_a_remedy() {
    let lab = small_plates(1);
    for (flag, remedy) in
        [("--prior plates", "screen, controls, plate"), ("--medians=perhaps", "true or false"), ("--bins 1", "2")]
    {
        let (name, value) = flag.split_once([' ', '=']).unwrap();
        lab.cytofusion(&format!("{SMALL_RUN} --out results --summary summary.json {flag}"))
            .says(2, &[name, value, remedy]);
        assert!(lab.text("summary.json").contains(name));
        lab.write("screen.toml", format!("\n{} = '{value}'", &name[2..]));
        lab.cytofusion(&format!("{SMALL_RUN} --out results --config screen.toml"))
            .says(2, &["line 2 of screen.toml", remedy]);
    }
}
