//! Flags and the TOML file.

use crate::lab::Lab;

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
    let help = lab.succeeds("run -h").stdout;
    let flags: Vec<&str> = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next()).collect();
    assert!(flags.contains(&"controls"));
    for flag in flags.into_iter().filter(|flag| *flag != "config") {
        assert!(keys.contains(&format!("`{flag}`")), "{flag} is not in {keys}");
    }
}
