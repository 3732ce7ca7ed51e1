//! Finding each cell's image and its other objects. No join here can add a row or drop a cell.

use std::path::Path;
use std::sync::Arc;

use arrow::array::UInt32Array;
use cytofusion_core::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::object_set::{ObjectSet, TABLE_NUMBER};
use super::objects::{ImageNumbers, ObjectTable, choose_cells};
use crate::columns::as_text;
use crate::formats::context::FormatContext;
use crate::formats::spooled::table::ParsedTable;
use crate::formats::spooled::view::JoinedTable;
use crate::source::stats::{ImportStats, ObjectStats, UNRELATED};
use crate::text::is_missing;

/// For each cell, an instance of some object.
type Matches = Vec<Option<u32>>;

/// An export whose rows have been matched.
pub(crate) struct Joined {
    pub stats: ImportStats,
    pub rows: usize,
    pub image: Option<JoinedTable>,
    /// The cells, then the other objects in the order in which they were matched.
    pub relatives: Vec<Relative>,
}

pub(crate) struct Relative {
    pub name: String,
    pub member: JoinedTable,
    pub shares_table: bool,
    pub number: Option<usize>,
    /// The object that links this one to the cells.
    pub via: String,
    /// How many instances are not the first child of their parent.
    pub surplus: u64,
}

impl ObjectSet {
    pub fn join(&self, path: &Path, context: &FormatContext) -> Result<Joined> {
        let saved = self.tables().collect_vec();
        let image = self
            .image
            .as_ref()
            .map(|saved| ParsedTable::read(saved, context, context.parses_all(false)))
            .transpose()?
            .map(Arc::new);
        let is_one_plate = image.as_ref().map_or(Ok(false), |image| image.is_of_one_plate(context))?;
        let tables =
            self.objects.par_iter().map(|saved| ParsedTable::read(saved, context, context.parses_all(is_one_plate)));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let mut images = ImageNumbers::default();
        images.has_table_numbers =
            saved.iter().all(|table| table.header.names.is_empty() || table.header.find(TABLE_NUMBER).is_some());

        if let Some((saved, table)) = self.image.as_ref().zip(image.as_ref())
            && let Some((&twice, _)) = images.of_rows(table)?.iter().zip(0..).find(|&(&image, row)| image != row)
        {
            return Err(saved
                .cannot_read(format!("it has image {} twice", images.describe(twice)))
                .detail("remove the repeated rows; if it was joined from several exports, give those one by one"));
        }
        let mut objects = Vec::new();
        for (saved, table) in self.objects.iter().zip(tables) {
            objects.extend(ObjectTable::all_in(saved, &saved.name[self.prefix.len()..], table, &mut images)?);
        }
        // A database may hold an object both in a table of its own and in one of all objects.
        objects.sort_by_key(|object| object.shares_table);
        let mut objects = objects.into_iter().unique_by(|object| object.name.to_lowercase()).collect_vec();

        let format = saved.iter().find_map(|table| table.rows.as_ref()).map_or("CSV", |rows| rows.format_name());
        let mut stats = ImportStats::new(&format!("CellProfiler {format}"), 0);
        stats
            .empty_files
            .extend(saved.iter().filter(|table| table.is_blank()).map(|table| table.path.display().to_string()));
        if objects.is_empty() {
            let image = image.map(|table| JoinedTable { table, rows: Some(UInt32Array::new_null(0)) });
            return Ok(Joined { stats, rows: 0, image, relatives: Vec::new() });
        }
        let cells = choose_cells(&objects, context.inputs.config.object.as_deref(), &self.prefix)
            .map_err(|error| error.detail(format!("those are the objects of {}", path.display())))?;
        objects[..=cells].rotate_right(1);

        let cells = &objects[0];
        let without_wells = image.as_ref().map_or(Ok(Vec::new()), |table| images_without_wells(table, context))?;
        let has_image = |place: &u32| {
            let row = cells.instances[*place as usize].image as usize;
            image.as_ref().is_none_or(|table| row < table.rows && without_wells.binary_search(&row).is_err())
        };
        let kept = (0..cells.instances.len() as u32).filter(has_image).collect_vec();
        stats.cell_objects.insert(cells.name.clone());
        stats.cells_read = cells.instances.len() as u64;
        stats.orphaned = stats.cells_read - kept.len() as u64;
        let image_rows = UInt32Array::from_iter_values(kept.iter().map(|&place| cells.instances[place as usize].image));
        let relatives = match_objects(&objects, kept.iter().copied().map(Some).collect(), &mut stats)?;
        Ok(Joined {
            stats,
            rows: kept.len(),
            image: image.map(|table| JoinedTable { table, rows: Some(image_rows) }),
            relatives,
        })
    }
}

/// The ascending rows of the images whose well is `nan` or blank, as CellProfiler writes where it could not tell.
pub(super) fn images_without_wells(images: &ParsedTable, context: &FormatContext) -> Result<Vec<usize>> {
    let Some(well) = images.header.meanings(&context.inputs.keys).keys.well else { return Ok(Vec::new()) };
    let wells = as_text(&images.whole_column(well.columns()[0])?)?;
    Ok(wells.iter().positions(|well| well.is_none_or(is_missing)).collect())
}

/// An object that has been matched to the cells. Objects go by their index.
struct JoinStep {
    object: usize,
    /// The object that links this one to the cells.
    via: usize,
    matches: Matches,
    /// How many instances are not the first child of their parent.
    surplus: u64,
}

/// Walks outward from the cells, which are the first of `objects`.
fn match_objects(objects: &[ObjectTable], cells: Matches, stats: &mut ImportStats) -> Result<Vec<Relative>> {
    let mut steps = vec![JoinStep { object: 0, via: 0, matches: cells, surplus: 0 }];
    while let Some(step) = next_step(objects, &steps)? {
        steps.push(step);
    }
    for (index, object) in objects.iter().enumerate().skip(1) {
        let rows = object.instances.len() as u64;
        let entry = match steps.iter().find(|step| step.object == index) {
            Some(JoinStep { matches, .. }) => ObjectStats {
                rows,
                left_out: None,
                unused: rows - matches.iter().flatten().sorted().dedup().count() as u64,
                cells_without: matches.iter().filter(|place| place.is_none()).count() as u64,
            },
            None if rows == 0 => continue,
            None => ObjectStats { rows, left_out: Some(UNRELATED.into()), ..ObjectStats::default() },
        };
        stats.other_objects.insert(object.name.clone(), entry);
    }
    let relative = |JoinStep { object, via, matches, surplus }| {
        let object = &objects[object];
        let rows: UInt32Array =
            matches.iter().map(|place| place.map(|place| object.instances[place as usize].row)).collect();
        let is_row_for_row = rows.iter().eq((0..rows.len() as u32).map(Some));
        Relative {
            name: object.name.clone(),
            member: JoinedTable { table: object.table.clone(), rows: Some(rows).filter(|_| !is_row_for_row) },
            shares_table: object.shares_table,
            number: object.number,
            via: objects[via].name.clone(),
            surplus,
        }
    };
    Ok(steps.into_iter().map(relative).collect())
}

/// The next object to match: a parent of a matched object; or else the child with the least surplus; or else
/// an object that is numbered as the cells are.
fn next_step(objects: &[ObjectTable], steps: &[JoinStep]) -> Result<Option<JoinStep>> {
    let others = (0..objects.len()).filter(|index| !steps.iter().any(|step| step.object == *index));
    let pairs = steps.iter().cartesian_product(others.clone());
    let follow = |matches: &Matches, links: &Matches| matches.iter().map(|place| links[(*place)? as usize]).collect();

    if let Some((from, to)) = pairs.clone().find(|(from, to)| objects[from.object].is_child_of(&objects[*to])) {
        let matches = follow(&from.matches, &objects[from.object].parents_in(&objects[to])?);
        return Ok(Some(JoinStep { object: to, via: from.object, matches, surplus: 0 }));
    }
    let mut children = Vec::new();
    let to_children = pairs.filter(|(from, to)| objects[*to].is_child_of(&objects[from.object]));
    for (from, to) in to_children.unique_by(|(_, to)| *to) {
        let parents = &objects[from.object];
        let mut first_child = vec![None; parents.instances.len()];
        let mut surplus = 0;
        for (parent, child) in objects[to].parents_in(parents)?.into_iter().zip(0..) {
            if let Some(parent) = parent {
                surplus += u64::from(*first_child[parent as usize].get_or_insert(child) != child);
            }
        }
        children.push(JoinStep { object: to, via: from.object, matches: follow(&from.matches, &first_child), surplus });
    }
    if let Some(child) = children.into_iter().min_by_key(|step| step.surplus) {
        return Ok(Some(child));
    }
    let cells = &objects[0];
    Ok(others.into_iter().find_map(|to| {
        let other = &objects[to];
        let twins: Matches = cells.instances.iter().map(|cell| other.find(cell.image, cell.number)).collect();
        let is_alike = other.instances.len() == twins.len() && twins.iter().all(Option::is_some);
        let step = || JoinStep { object: to, via: 0, matches: follow(&steps[0].matches, &twins), surplus: 0 };
        (is_alike && other.number.is_some()).then(step)
    }))
}
