//! That the manual's references are the program's, and that its links work.
//!
//! With `UPDATE_MANUAL=1` the references are written anew.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use regex::Regex;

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

/// One flag in a long help.
#[derive(PartialEq, Eq, Hash)]
struct Flag {
    name: String,
    /// The flag's row in a table.
    row: String,
}

/// A long help without its flags, and then the flags under each of its headings.
fn parse_help(help: &str) -> (String, Vec<(String, Vec<Flag>)>) {
    let start = Regex::new(r"(?m)^(?:  -\w, | {6})(--[\w-]+)(.*)\n").unwrap();
    let mut rest = String::new();
    let mut sections = Vec::new();
    for section in help.split_inclusive('\n').collect_vec().chunk_by(|_, next| next.starts_with([' ', '\n'])) {
        let text = section.concat();
        let meanings = start.split(&text).skip(1).map(|meaning| meaning.split_whitespace().join(" "));
        let flags = start.captures_iter(&text).zip(meanings).map(|(found, meaning)| {
            let meaning =
                meaning.replace(" Possible values: - ", ". One of: ").replace(" - ", "; ").replace('|', "\\|");
            Flag { name: found[1].into(), row: format!("| `{}{}` | {meaning} |\n", &found[1], &found[2]) }
        });
        match start.is_match(&text) {
            true => sections.push((section[0].trim().into(), flags.filter(|flag| flag.name != "--help").collect())),
            false => rest += &text,
        }
    }
    (rest, sections)
}

/// The long help of each command and of each of its parts, with its name.
fn helps(lab: &Lab, parent: &str) -> Vec<(String, String)> {
    let help = lab.succeeds(&format!("{parent} --help")).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    let parts = names.flat_map(|name| helps(lab, format!("{parent} {name}").trim())).collect_vec();
    [(parent.into(), help)].into_iter().chain(parts).collect()
}

#[test]
fn the_command_reference_is_the_help() {
    const HEADER: &str = "| Flag | Meaning |\n|---|---|\n";
    let lab = Lab::new();
    let commands = helps(&lab, "").into_iter().skip(1).map(|(name, help)| (name, parse_help(&help))).collect_vec();
    let all_flags = || commands.iter().flat_map(|(_, (_, sections))| sections);
    let uses = all_flags().flat_map(|(_, flags)| flags).counts();
    let is_shared = |flag: &&Flag| uses[flag] > 2;

    let mut reference = String::new();
    for (name, (text, sections)) in &commands {
        assert!(name.contains(' ') || text.contains("Example"), "{name}");
        reference += &format!("\n## {name}\n\n```text\n{}\n```\n", text.trim());
        let own = sections.iter().flat_map(|(_, flags)| flags).filter(|flag| !is_shared(flag));
        let own = own.map(|flag| &flag.row).join("");
        if !own.is_empty() {
            reference += &format!("\n{HEADER}{own}");
        }
        let shared = sections.iter().filter_map(|(heading, flags)| {
            let names = flags.iter().filter(is_shared).map(|flag| format!("`{}`", flag.name)).join(", ");
            (!names.is_empty()).then(|| format!("- {heading} {names}\n"))
        });
        let shared = shared.collect::<String>();
        if !shared.is_empty() {
            reference += &format!("\n[Shared flags](#shared-flags):\n\n{shared}");
        }
    }

    reference += "\n## Shared flags\n";
    let shared =
        all_flags().flat_map(|(heading, flags)| flags.iter().filter(is_shared).map(move |flag| (heading, flag)));
    let shared = shared.unique_by(|(_, flag)| *flag).collect_vec();
    for heading in shared.iter().map(|(heading, _)| *heading).unique() {
        let rows = shared.iter().filter(|(own, _)| *own == heading).map(|(_, flag)| &flag.row).join("");
        reference += &format!("\n### {}\n\n{HEADER}{rows}", heading.trim_end_matches(':'));
    }
    assert_current("docs/commands.md", &reference);
    lab.succeeds("completions bash").prints(&["--control-group"]);
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let letters = heading.trim().to_lowercase().replace(' ', "-");
    letters.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_are_there() {
    let code = Regex::new(r"(?s)```.*?```").unwrap();
    let link = Regex::new(r"\]\(([^)#\s]*)(?:#([^)\s]+))?\)").unwrap();
    let prose = |page: &Path| code.replace_all(&fs::read_to_string(page).unwrap(), "").into_owned();
    let folders =
        ["", "docs", "data-samples", "queries"].map(|folder| fs::read_dir(repository().join(folder)).unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut checked = 0;
    let mut broken = Vec::new();
    for page in files.filter(|path| path.extension().is_some_and(|kind| kind == "md")) {
        for found in link.captures_iter(&prose(&page)).filter(|found| !found[1].contains("://")) {
            let target = if found[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&found[1]) };
            let has_heading = |wanted: regex::Match| {
                let text = prose(&target);
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                headings.any(|line| anchor(line.trim_start_matches('#')) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
    assert_eq!(broken, [""; 0]);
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
