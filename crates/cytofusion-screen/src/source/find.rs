//! Which files hold cells, in which format, and which belong together.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::cellprofiler::{self, ObjectSet};
use super::header::{Form, SavedTable};
use super::{Opener, delimited, sqlite};
use crate::discover::{FileKind, Found, find_files, has_extension};
use crate::{Error, Result, Role, counted, first_few};

pub(super) enum Export {
    Parquet,
    Table(SavedTable),
    Objects(ObjectSet),
}

type Exports = Vec<(PathBuf, Result<Export>)>;

/// A text file that is no part of a CellProfiler export, and whether the user named it.
type Loose = (Found, Result<SavedTable>);

/// A CellProfiler export, with the argument that led to it and its path.
type FoundSet = (usize, PathBuf, Result<ObjectSet>);

impl Opener {
    /// In the order of their paths, with warnings.
    pub(super) fn find_exports(&self) -> Result<(Exports, Vec<Error>)> {
        let skipped = self.inputs.platemap.iter().chain(&self.inputs.skipped).cloned().collect_vec();
        let (mut exports, mut folders) = (Exports::new(), BTreeMap::<PathBuf, Vec<Found>>::new());
        // The arguments that hold more than plain tables.
        let mut recognised = BTreeSet::new();
        for mut file in find_files(&self.inputs.cells, &skipped)? {
            if has_extension(&file.path, &["properties"]) {
                file.path = sqlite::database_of(&file.path)?;
            }
            let export = match FileKind::of(&file.path) {
                FileKind::Text => {
                    folders.entry(file.path.parent().unwrap_or(Path::new("")).into()).or_default().push(file);
                    continue;
                }
                FileKind::Parquet => Ok(Export::Parquet),
                FileKind::Sqlite => self.database(&file.path),
            };
            recognised.insert(file.argument);
            exports.push((file.path, export));
        }

        let mut loose = Vec::new();
        let folders: Vec<_> = folders.into_par_iter().map(|(folder, files)| self.folder(&folder, files)).collect();
        for (sets, others) in folders {
            for (argument, path, set) in sets {
                recognised.insert(argument);
                exports.push((path, set.map(Export::Objects)));
            }
            loose.extend(others);
        }
        let is_from_instrument =
            |table: &Result<SavedTable>| table.as_ref().is_ok_and(|table| table.instrument().is_some());
        recognised.extend(loose.iter().filter(|(_, table)| is_from_instrument(table)).map(|(file, _)| file.argument));
        let (tables, passed_over) = self.choose_tables(loose, &recognised)?;
        exports.extend(tables);
        exports.sort_by(|a, b| a.0.cmp(&b.0));
        exports.dedup_by(|a, b| a.0 == b.0);

        let names = first_few(passed_over.iter().map(|path| path.display()));
        if exports.is_empty() {
            let sources = first_few(self.inputs.cells.iter().map(|path| path.display()));
            return Err(Error::failed(format!("no cell tables in {sources}"))
                .detail("empty files, tables of wells, the plate map and the folder of --out are passed over"));
        }
        let warning = Error::failed(format!("passed over {}: {names}", counted(passed_over.len(), "file")))
            .detail("if one holds cells, name it in full");
        Ok((exports, Some(warning).filter(|_| !passed_over.is_empty()).into_iter().collect()))
    }

    fn database(&self, path: &Path) -> Result<Export> {
        let tables = sqlite::tables(path, self)?;
        let names = first_few(tables.iter().map(|table| table.name.clone()));
        let is_asked =
            |table: &SavedTable| self.inputs.object.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&table.name));
        let (mut sets, mut others) = cellprofiler::group(tables);
        if sets.iter().any(|set| set.tables().any(is_asked)) {
            sets.retain(|set| set.tables().any(is_asked));
        } else if others.iter().any(is_asked) {
            sets.clear();
            others.retain(is_asked);
        }
        match (sets.len(), others.len()) {
            (1, _) => Ok(Export::Objects(sets.remove(0))),
            (0, 1) => Ok(Export::Table(others.remove(0))),
            (0, 0) => Err(Error::cannot_read(path, "it has no tables").detail("export it again")),
            _ => Err(Error::cannot_read(path, "it is not plain which of its tables holds the cells")
                .detail(format!("name one with --object: {names}"))),
        }
    }

    /// The CellProfiler exports that `files` of one folder are part of, and the other files.
    fn folder(&self, folder: &Path, files: Vec<Found>) -> (Vec<FoundSet>, Vec<Loose>) {
        let sniff = |path: &PathBuf| delimited::sniff(path, self);
        let mut paths = files.iter().map(|file| file.path.clone()).collect_vec();
        let mut tables: Vec<Result<SavedTable>> = paths.par_iter().map(sniff).collect();
        if files.iter().all(|file| file.is_named) && tables.iter().flatten().any(cellprofiler::is_part) {
            // One table of an export stands for the others too.
            let beside = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            let beside = beside.filter(|path| FileKind::by_name(path) == Some(FileKind::Text) && !paths.contains(path));
            let beside = beside.sorted().collect_vec();
            tables.par_extend(beside.par_iter().map(sniff));
            paths.extend(beside);
        }

        let (sets, others) = cellprofiler::group(tables.iter().flatten().cloned().collect());
        let others: HashSet<PathBuf> = others.into_iter().map(|table| table.path).collect();
        let mut is_loose = paths
            .iter()
            .zip(&tables)
            .map(|(path, table)| {
                let is_note = sets.iter().any(|set| set.has_note(path));
                !is_note && (table.is_err() || others.contains(path))
            })
            .collect_vec();
        let mut exports = Vec::new();
        for set in sets {
            let Some(file) = files.iter().find(|file| set.tables().any(|table| table.path == file.path)) else {
                continue;
            };
            // The rest of an export must not pass for all of it.
            let broken = (0..paths.len()).find(|&index| tables[index].is_err() && set.could_include(&paths[index]));
            let fault = broken.and_then(|index| {
                is_loose[index] = false;
                tables[index].as_ref().err().cloned()
            });
            exports.push((file.argument, set.path_in(folder), fault.map_or(Ok(set), Err)));
        }
        (
            exports,
            files
                .into_iter()
                .zip(tables)
                .zip(is_loose)
                .filter(|(_, is_loose)| *is_loose)
                .map(|(file, _)| file)
                .collect(),
        )
    }

    /// The tables to read, and those passed over that a user might have expected among them.
    ///
    /// Folders hold plate maps, well means and notes too. So a plain table is taken from one only
    /// if it looks like cells and the folder has nothing surer.
    fn choose_tables(&self, loose: Vec<Loose>, recognised: &BTreeSet<usize>) -> Result<(Exports, Vec<PathBuf>)> {
        let looks: Vec<bool> = loose
            .par_iter()
            .map(|(file, table)| table.as_ref().is_ok_and(|table| !file.is_named && self.looks_like_cells(table)))
            .collect();
        let likely: BTreeSet<usize> =
            loose.iter().zip(&looks).filter(|(_, looks)| **looks).map(|((file, _), _)| file.argument).collect();
        let exported = |table: &Result<SavedTable>| table.as_ref().is_ok_and(|table| table.instrument().is_some());
        let with_instrument: BTreeSet<usize> =
            loose.iter().filter(|(_, table)| exported(table)).map(|(file, _)| file.argument).collect();

        let is_alone = matches!(loose.as_slice(), [(file, _)] if file.is_named);
        let (mut taken, mut passed_over) = (Vec::new(), Vec::new());
        for ((file, table), looks_like_cells) in loose.into_iter().zip(looks) {
            let is_among_text = !recognised.contains(&file.argument) || with_instrument.contains(&file.argument);
            let (is_taken, is_worth_naming) = match &table {
                // Instruments put their tables of wells beside those of cells.
                Ok(table) if table.instrument().is_some() => (self.is_instruments_cells(table) || is_alone, false),
                _ if file.is_named => (true, false),
                Err(_) => (is_among_text, false),
                Ok(table) if matches!(table.form, Form::Blank) => (false, is_among_text),
                Ok(_) if recognised.contains(&file.argument) => (false, looks_like_cells),
                Ok(_) => (looks_like_cells || !likely.contains(&file.argument), true),
            };
            match is_taken {
                true => taken.push((file.path, table)),
                false => passed_over.extend(is_worth_naming.then_some(file.path)),
            }
        }
        self.keep_one_population(&mut taken)?;
        let export = |(path, table): (PathBuf, Result<SavedTable>)| match table {
            Ok(table) if matches!(table.form, Form::Blank) => (
                path,
                Err(table
                    .cannot_read("it is empty")
                    .detail("if it is still being written, wait; otherwise leave it out")),
            ),
            table => (path, table.map(Export::Table)),
        };
        Ok((taken.into_iter().map(export).collect(), passed_over))
    }

    fn looks_like_cells(&self, table: &SavedTable) -> bool {
        let (meanings, Form::Text(layout)) = (table.header.meanings(&self.inputs.keys), &table.form) else {
            return false;
        };
        let has_a_well_twice = || {
            let (keys, mut seen) = (meanings.keys.columns(), HashSet::new());
            let rows = layout.records(table).into_iter().flatten().map_while(Result::ok);
            let mut wells =
                rows.map(|row| keys.iter().map(|&key| row.get(key).unwrap_or_default().to_vec()).collect_vec());
            wells.any(|well| !well.concat().trim_ascii().is_empty() && !seen.insert(well))
        };
        meanings.roles.contains(&Role::Feature)
            && if meanings.keys.well.is_some() { has_a_well_twice() } else { meanings.has_object_numbers }
    }

    fn is_instruments_cells(&self, table: &SavedTable) -> bool {
        let is_of_wells =
            |name: &str| name.eq_ignore_ascii_case("Number of Analyzed Fields") || name.ends_with(" per Well");
        table.header.meanings(&self.inputs.keys).has_object_numbers && !table.header.names().any(is_of_wells)
    }

    /// Harmony and Columbus write a file for each population of objects in the same wells.
    fn keep_one_population(&self, tables: &mut Vec<(PathBuf, Result<SavedTable>)>) -> Result<()> {
        let named = tables.iter().filter_map(|(path, table)| Some((path, table.as_ref().ok()?)));
        let named =
            named.filter_map(|(path, table)| Some(((path.parent(), table.fact("Plate Name")), population(table)?)));
        let plates = named.sorted().dedup().into_group_map();
        let refuse = |headline: String, populations: Vec<&String>| {
            Err(Error::usage(headline).detail(format!("choose one with --object: {}", first_few(populations))))
        };
        let Some(asked) = &self.inputs.object else {
            return match plates.iter().filter(|(_, populations)| populations.len() > 1).min() {
                Some(((folder, _), populations)) => refuse(
                    format!("{} holds several populations of one plate", folder.unwrap_or(Path::new(".")).display()),
                    populations.iter().collect(),
                ),
                None => Ok(()),
            };
        };
        let known = plates.values().flatten().sorted().dedup().collect_vec();
        if !known.is_empty() && !known.iter().any(|name| name.eq_ignore_ascii_case(asked)) {
            return refuse(format!("--object names {asked}, which is not among the populations"), known);
        }
        tables.retain(|(_, table)| {
            table.as_ref().ok().and_then(population).is_none_or(|name| name.eq_ignore_ascii_case(asked))
        });
        Ok(())
    }
}

/// Harmony names it in the preamble; Columbus in the file's name, as in `….Population - Nuclei[0]`.
pub(super) fn population(table: &SavedTable) -> Option<String> {
    let text = table.fact("Population").unwrap_or(&table.name);
    let name = text.rsplit_once("Population - ").filter(|_| table.instrument().is_some())?.1;
    Some(name.split('[').next().unwrap_or(name).trim().into())
}
