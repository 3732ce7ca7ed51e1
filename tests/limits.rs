//! The memory limit, and the stated limits on inputs.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use itertools::Itertools;

use crate::lab::Lab;
use crate::simulation::simulate;

#[test]
fn the_least_memory_that_is_asked_for_gives_the_same_tables() {
    let lab = simulate(1, 3, |_| 200, |_, _, _| false);
    let run = "run cells.parquet --platemap map.csv --controls \"compound = 'DMSO'\" --control-group screen";
    lab.succeeds(&format!("{run} --out ample"));
    let refusal =
        lab.cytofusion(&format!("{run} --out tight --memory-limit 20MB")).says(1, &["not enough memory for plate"]);
    let least = refusal.stderr.split_whitespace().last().unwrap();
    lab.succeeds(&format!("{run} --out tight --memory-limit {least}"));
    lab.assert_same_results("ample", "tight");
    lab.cytofusion(&format!("{run} --out tight --memory-limit 512")).says(2, &["with its unit"]);
}

#[test]
fn controls_too_many_to_hold_get_the_cutoffs_of_sql() {
    let lab = simulate(2, 2, |_| 5600, |_, _, _| false);
    lab.succeeds("run cells.parquet --controls true --control-group screen --features f0,foci --out results");
    let cutoffs = "SELECT unnest(percentile_cutoffs(f0, 5)[2:6]) FROM cells";
    assert_eq!(
        lab.results("SELECT upper FROM cutoffs WHERE feature = 'f0'"),
        lab.query("--cells cells.parquet", cutoffs)
    );
    assert_eq!(lab.results("SELECT min(control_cells) FROM features"), "1075200");

    let by_well = "SELECT well, percentile_cutoffs(f0, 5)[2] FROM cells GROUP BY well ORDER BY well";
    let tight = "--cells cells.parquet --threads 2 --memory-limit 200MB";
    assert_eq!(lab.query(tight, by_well), lab.query("--cells cells.parquet", by_well));
    let plan = lab.query(tight, &format!("EXPLAIN {by_well}"));
    assert!(plan.contains("WellAggregateExec") && !plan.contains("partitioning=Hash"), "{plan}");
}

#[test]
fn a_query_spills_or_stops_at_the_memory_limit() {
    let lab = Lab::new();
    let numbers = "FROM generate_series(1, 6000000)";
    let groups = format!("SELECT count(*) FROM (SELECT DISTINCT value * 7 {numbers})");
    assert_eq!(lab.query("--memory-limit 160MB", &groups), "6000000");
    let whole = format!("sql --memory-limit 160MB 'SELECT percentile_cutoffs(value, 2) {numbers}'");
    lab.cytofusion(&whole).says(1, &["for want of memory", "--memory-limit"]);
}

#[test]
fn tables_that_would_not_fit_are_refused_with_the_limit_that_would_do() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    for (command, cause, megabytes) in [
        ("train cells --class 'Nuclei_AreaShape_Area > 300'", "training on", 110),
        ("profiles results --out profiles.parquet", "a plate's profiles", 90),
        ("evaluate results --label compound --kind mean", "profiles of 384 wells", 90),
    ] {
        let refusal =
            lab.cytofusion(&format!("{command} --memory-limit {megabytes}MB")).says(1, &["not enough memory", cause]);
        let least = refusal.stderr.split_whitespace().find(|word| word.ends_with("MB")).unwrap();
        lab.succeeds(&format!("{command} --memory-limit {least} --threads 1"));
    }
}

#[test]
fn a_footer_or_a_table_past_its_limit_is_refused() {
    let lab = Lab::new();
    for (bytes, words) in [(450_000_000_u32, "over 400 MB, the limit"), (100_000_000, "at least 500MB")] {
        let mut file = File::create(lab.path("huge.parquet")).unwrap();
        file.seek(SeekFrom::Start(u64::from(bytes) + 100)).unwrap();
        file.write_all(&[bytes.to_le_bytes(), *b"PAR1"].concat()).unwrap();
        lab.cytofusion("run huge.parquet --controls true --out results --memory-limit 200MB")
            .says(1, &["huge.parquet", words]);
    }
    lab.csv(
        "wide.csv",
        &format!("well,{}; A1,{}", (0..50_000).map(|column| format!("f{column}")).join(","), ["1"; 50_000].join(",")),
    );
    lab.cytofusion("run wide.csv --controls true --out results").says(1, &["over 50,000 columns"]);
    assert!(!lab.path("results").exists());
}
