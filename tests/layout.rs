//! That the workspace keeps the shape that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use regex::Regex;
use walkdir::WalkDir;

use crate::lab::{Outcome, repository};

/// A module by its path in its crate, which is empty for the root.
type Module = Vec<String>;

#[test]
fn the_analysis_crate_builds_without_datafusion() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("tree --offline --package cytofusion-analysis --prefix none".split(' ')).current_dir(repository());
    let crates = Outcome::of(&mut cargo).says(0, &[]).stdout;
    assert!(crates.contains("cytofusion-stats") && !crates.contains("datafusion"), "{crates}");
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let crates = repository().join("crates");
    let roots = fs::read_dir(&crates).unwrap().map(|entry| entry.unwrap().path().join("src"));
    let mut found = 0;
    for root in roots {
        let mut imports = imports(&root);
        found += imports.values().map(BTreeSet::len).sum::<usize>();
        // What is left when modules that import nothing, or that nothing imports, are taken away again and again.
        loop {
            let left = imports.clone();
            imports.retain(|module, used| {
                used.iter().any(|used| left.contains_key(used)) && left.values().any(|used| used.contains(module))
            });
            if imports.len() == left.len() {
                break;
            }
        }
        assert!(
            imports.is_empty(),
            "{}: {}",
            root.display(),
            imports.keys().map(|module| module.join("::")).join(", ")
        );
    }
    assert!(found > 100, "only {found} imports were understood");
}

/// For each file under `root`, the others that its code names by `crate::`, `super::` or `self::`. Unit tests aside.
fn imports(root: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let files = WalkDir::new(root)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != "main.rs")
        .map(|entry| entry.unwrap().into_path());
    let source = |path: &Path| {
        let names = path.strip_prefix(root).unwrap().with_extension("");
        let names = names.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "lib");
        (names.collect(), fs::read_to_string(path).unwrap())
    };
    let sources: BTreeMap<Module, String> =
        files.filter(|path| path.extension().is_some_and(|kind| kind == "rs")).map(|path| source(&path)).collect();

    let paths = Regex::new(r"[^$\w]((?:crate|super|self)(?:::\w+)*)::(?:\{([^;]*)\};|(\w+|\*))").unwrap();
    let used_by = |module: &Module, text: &str| {
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).join("\n");
        let mut used = BTreeSet::new();
        for found in paths.captures_iter(&code) {
            for item in
                found.get(2).or(found.get(3)).unwrap().as_str().split(',').filter(|item| !item.trim().is_empty())
            {
                let mut path = module.clone();
                for name in found[1].split("::").chain(item.trim().split("::")) {
                    match name {
                        "crate" => path.clear(),
                        "super" => _ = path.pop(),
                        "self" => {}
                        name => path.push(name.into()),
                    }
                }
                while !sources.contains_key(&path) {
                    path.pop();
                }
                used.insert(path);
            }
        }
        used.remove(module);
        used
    };
    sources.iter().map(|(module, text)| (module.clone(), used_by(module, text))).collect()
}
