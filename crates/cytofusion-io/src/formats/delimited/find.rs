//! Which text files hold cells, and which belong together.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;
use rayon::prelude::*;

use super::sniff::sniff;
use crate::columns::Role;
use crate::files::paths::has_extension_unzipped;
use crate::formats::cellprofiler::object_set::{ObjectSet, group_tables, has_image_number};
use crate::formats::context::FormatContext;
use crate::formats::format::{Export, Format, FoundExports, FoundFile};
use crate::formats::spooled::saved::SavedTable;
use crate::sheets::workbook::is_workbook;
use crate::source::stats::empty_files;
use crate::text::TEXT_EXTENSIONS;

pub(crate) const TEXT: Format =
    Format { name: "text", extensions: &["csv", "tsv", "tab", "txt", "xlsx", "xlsm"], recognises: |_, _| false, find };

/// Tables by their paths.
type TablesByPath = Vec<(PathBuf, Result<SavedTable>)>;

/// A text file that is no part of a CellProfiler export, and the table that was found in it.
type Loose = (FoundFile, Result<SavedTable>);

/// A CellProfiler export, with the argument that led to it and its path.
type FoundSet = (usize, PathBuf, Result<ObjectSet>);

fn find(files: Vec<FoundFile>, context: &FormatContext, found: &mut FoundExports) -> Result<()> {
    let mut folders = BTreeMap::<PathBuf, Vec<FoundFile>>::new();
    // Workbooks in a folder are slow to read and are mostly notes, so they wait until the text has been seen.
    let (workbooks, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| !file.is_named && is_workbook(&file.path));
    for file in files {
        folders.entry(file.path.parent().unwrap_or(Path::new("")).into()).or_default().push(file);
    }
    let folders: Vec<_> = folders.into_par_iter().map(|(path, files)| folder(context, &path, files)).collect();
    let mut loose = Vec::new();
    let mut empty_images = Vec::new();
    for (sets, others) in folders {
        for (argument, path, mut set) in sets {
            let empty_image = set.as_mut().ok().and_then(|set| set.image.take_if(|image| image.is_blank()));
            let has_wells = |table: &SavedTable| table.header.meanings(&context.inputs.keys).keys.well.is_some();
            if empty_image.is_none() || set.as_ref().is_ok_and(|set| set.tables().any(has_wells)) {
                found.add(argument, path, set.map(ObjectSet::into_export));
            } else {
                found.recognised.insert(argument);
                empty_images.extend(empty_image.map(|image| image.path));
            }
        }
        loose.extend(others);
    }
    if !empty_images.is_empty() {
        let warning = empty_files(empty_images.iter().map(|path| path.display()));
        found
            .warnings
            .push(warning.detail("without its image table a site has no well, so it is left out; export it again"));
    }
    let from_instruments = loose.iter().filter(|(_, table)| is_from_instrument(table));
    found.recognised.extend(from_instruments.map(|(file, _)| file.argument));
    loose.extend(workbooks_like(&loose, workbooks, context, &found.recognised));

    let (tables, passed_over) = choose_tables(context, loose, &found.recognised)?;
    found.exports.extend(tables.into_iter().map(|(path, table)| (path, table.and_then(into_export))));
    found.pass_over(&passed_over);
    Ok(())
}

/// The `workbooks` from folders that are worth reading: those with no text table beside them, those with the columns of
/// such a table, and those that have wells where no text table does.
fn workbooks_like(
    texts: &[Loose],
    workbooks: Vec<FoundFile>,
    context: &FormatContext,
    recognised: &BTreeSet<usize>,
) -> Vec<Loose> {
    let has_wells = |table: &SavedTable| table.header.meanings(&context.inputs.keys).keys.well.is_some();
    let taken = |file: FoundFile| {
        let beside = texts.iter().filter(|(text, _)| text.argument == file.argument);
        let beside = beside.filter_map(|(_, table)| table.as_ref().ok()).collect_vec();
        let table = sniff(&file.path, context);
        let is_alike = table.as_ref().is_ok_and(|table| {
            beside.iter().any(|text| text.header == table.header)
                || (has_wells(table) && !beside.iter().any(|text| has_wells(text)))
        });
        (beside.is_empty() || is_alike).then_some((file, table))
    };
    workbooks.into_par_iter().filter(|file| !recognised.contains(&file.argument)).filter_map(taken).collect()
}

fn is_from_instrument(table: &Result<SavedTable>) -> bool {
    table.as_ref().is_ok_and(|table| table.instrument().is_some())
}

fn into_export(table: SavedTable) -> Result<Box<dyn Export>> {
    if table.is_blank() {
        return Err(table
            .cannot_read("it is empty")
            .detail("if it is still being written, wait; otherwise leave it out"));
    }
    Ok(Box::new(table))
}

/// The CellProfiler exports that `files` of one folder are part of, and the other files.
fn folder(context: &FormatContext, folder: &Path, files: Vec<FoundFile>) -> (Vec<FoundSet>, Vec<Loose>) {
    let look_at = |path: &PathBuf| sniff(path, context);
    let mut paths = files.iter().map(|file| file.path.clone()).collect_vec();
    let mut tables: Vec<Result<SavedTable>> = paths.par_iter().map(look_at).collect();
    if files.iter().all(|file| file.is_named) && tables.iter().flatten().any(has_image_number) {
        // One table of an export stands for the others too.
        let beside = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let beside = beside.filter(|path| has_extension_unzipped(path, TEXT_EXTENSIONS) && !paths.contains(path));
        let beside = beside.sorted().collect_vec();
        tables.par_extend(beside.par_iter().map(look_at));
        paths.extend(beside);
    }

    let (sets, others) = group_tables(tables.iter().flatten().cloned().collect());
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
    let loose = files.into_iter().zip(tables).zip(is_loose).filter(|(_, is_loose)| *is_loose);
    (exports, loose.map(|(file, _)| file).collect())
}

/// The tables to read, and the files that were passed over though a user might have expected them to be read.
///
/// Folders hold plate maps, well means and notes too. So a plain table is taken from one only
/// if it looks like cells and the folder has nothing surer.
fn choose_tables(
    context: &FormatContext,
    loose: Vec<Loose>,
    recognised: &BTreeSet<usize>,
) -> Result<(TablesByPath, Vec<PathBuf>)> {
    let mut looks: Vec<bool> = loose
        .par_iter()
        .map(|(file, table)| table.as_ref().is_ok_and(|table| !file.is_named && looks_like_cells(context, table)))
        .collect();
    // One table of wells that repeats a well must not displace the many that have its columns.
    let tables = loose.iter().enumerate().filter_map(|(place, (file, table))| {
        Some(((file.argument, table.as_ref().ok()?.header.names().collect_vec()), place))
    });
    for alike in tables.into_group_map().into_values() {
        if (1..alike.len().div_ceil(2)).contains(&alike.iter().filter(|&&place| looks[place]).count()) {
            alike.into_iter().for_each(|place| looks[place] = true);
        }
    }
    let likely: BTreeSet<usize> =
        loose.iter().zip(&looks).filter(|(_, looks)| **looks).map(|((file, _), _)| file.argument).collect();
    let with_instrument: BTreeSet<usize> =
        loose.iter().filter(|(_, table)| is_from_instrument(table)).map(|(file, _)| file.argument).collect();

    let is_alone = matches!(loose.as_slice(), [(file, _)] if file.is_named);
    let mut taken = Vec::new();
    let mut passed_over = Vec::new();
    for ((file, table), looks_like_cells) in loose.into_iter().zip(looks) {
        let is_among_text = !recognised.contains(&file.argument) || with_instrument.contains(&file.argument);
        let (is_taken, is_worth_naming) = match &table {
            // Instruments put their tables of wells beside those of cells.
            Ok(table) if table.instrument().is_some() => (is_instruments_cells(context, table) || is_alone, false),
            _ if file.is_named => (true, false),
            Err(_) => (is_among_text, false),
            Ok(table) if table.is_blank() => (false, is_among_text),
            Ok(_) if recognised.contains(&file.argument) => (false, looks_like_cells),
            Ok(_) => (looks_like_cells || !likely.contains(&file.argument), true),
        };
        match is_taken {
            true => taken.push((file.path, table)),
            false => passed_over.extend(is_worth_naming.then_some(file.path)),
        }
    }
    keep_one_population(context, &mut taken)?;
    Ok((taken, passed_over))
}

fn looks_like_cells(context: &FormatContext, table: &SavedTable) -> bool {
    let meanings = table.header.meanings(&context.inputs.keys);
    let has_a_well_twice =
        || table.rows.as_ref().is_some_and(|rows| rows.repeats_values(table, &meanings.keys.columns()));
    meanings.roles.contains(&Role::Feature)
        && if meanings.keys.well.is_some() { has_a_well_twice() } else { meanings.has_object_numbers() }
}

fn is_instruments_cells(context: &FormatContext, table: &SavedTable) -> bool {
    let is_of_wells =
        |name: &str| name.eq_ignore_ascii_case("Number of Analyzed Fields") || name.ends_with(" per Well");
    table.header.meanings(&context.inputs.keys).has_object_numbers() && !table.header.names().any(is_of_wells)
}

/// Harmony and Columbus write a file for each population of objects in the same wells.
fn keep_one_population(context: &FormatContext, tables: &mut TablesByPath) -> Result<()> {
    let named = tables.iter().filter_map(|(path, table)| Some((path, table.as_ref().ok()?)));
    let named =
        named.filter_map(|(path, table)| Some(((path.parent(), table.fact("Plate Name")), table.population()?)));
    let plates = named.sorted().dedup().into_group_map();
    let refuse = |headline: String, populations: Vec<&String>| {
        Err(Error::usage(headline).detail(format!("choose one with --object: {}", first_few(populations))))
    };
    let Some(asked) = &context.inputs.config.object else {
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
        table.as_ref().ok().and_then(SavedTable::population).is_none_or(|name| name.eq_ignore_ascii_case(asked))
    });
    Ok(())
}
