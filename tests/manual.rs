//! That the manual's references are the program's.
//!
//! With `UPDATE_MANUAL=1` the references are written anew.

use std::fs;

use itertools::Itertools;

use crate::lab::{Lab, repository};

const GENERATED: &str = "<!-- The rest of this page is made from the program by tests/manual.rs. -->\n";

#[track_caller]
fn assert_current(page: &str, reference: &str) {
    let path = repository().join(page);
    let text = fs::read_to_string(&path).unwrap();
    let current = format!("{}{GENERATED}{reference}", text.split_once(GENERATED).unwrap().0);
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(text == current, "{page} is out of date; run this test with UPDATE_MANUAL=1");
}

#[test]
fn the_command_reference_is_the_help() {
    let lab = Lab::new();
    let help = |command: &str| lab.succeeds(&format!("{command} -h")).stdout;
    let commands = |help: String| {
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        listed
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help")
            .map(String::from)
            .collect_vec()
    };
    let mut helps = Vec::new();
    for command in commands(help("")) {
        assert!(help(&command).contains("Example"), "{command}");
        let parts = commands(help(&command)).into_iter().map(|part| format!("{command} {part}"));
        helps.extend([command.clone()].into_iter().chain(parts).map(|name| (help(&name), name)));
    }

    let flag = regex::Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)(\S*(?: <[^>]+>\S*)?)\s+(.*)\n").unwrap();
    let row =
        |found: &regex::Captures| format!("| `{}{}` | {} |\n", &found[1], &found[2], found[3].replace('|', "\\|"));
    let uses = helps.iter().flat_map(|(help, _)| flag.captures_iter(help)).map(|found| row(&found)).collect_vec();
    let counts = uses.iter().counts();
    let header = "| Flag | Meaning |\n|---|---|\n";
    let is_shared = |row: &String| counts[row] > 2;
    let mut reference = String::new();
    for (help, name) in &helps {
        let flags = flag.captures_iter(help).filter(|found| &found[1] != "--help");
        let (shared, own): (Vec<_>, Vec<_>) = flags.partition(|found| is_shared(&row(found)));
        reference += &format!(
            "\n## {name}\n\n```text\n{}```\n",
            flag.replace_all(help, "").replace("Options:\n\n", "").replace("\nOptions:\n", "")
        );
        if !own.is_empty() {
            reference += &format!("\n{header}{}", own.iter().map(row).join(""));
        }
        if !shared.is_empty() {
            reference += &format!(
                "\n[Shared flags](#shared-flags): {}.\n",
                shared.iter().map(|found| format!("`{}`", &found[1])).join(", ")
            );
        }
    }
    reference +=
        &format!("\n## Shared flags\n\n{header}{}", uses.iter().filter(|row| is_shared(row)).unique().join(""));
    assert_current("docs/commands.md", &reference);
    lab.succeeds("completions bash").prints(&["--control-group"]);
}

#[test]
fn the_function_reference_is_the_programs() {
    let state = cytofusion_engine::sql::plain_context(1).state();
    let aggregates = state.aggregate_functions().values().map(|function| ("Aggregate", function.documentation()));
    let scalars = state.scalar_functions().values().map(|function| ("Scalar", function.documentation()));
    let windows = state.window_functions().values().map(|function| ("Window", function.documentation()));
    let all = aggregates.chain(scalars).chain(windows).filter_map(|(kind, entry)| Some((kind, entry?)));
    let ours = all.filter(|(_, entry)| entry.doc_section.label == "Screens");
    let rows = ours.map(|(kind, entry)| format!("| `{}` | {kind} | {} |\n", entry.syntax_example, entry.description));
    assert_current(
        "docs/sql.md",
        &format!("\n| Function | Kind | Gives |\n|---|---|---|\n{}", rows.sorted().dedup().join("")),
    );
}
