//! Finding each cell's image and its other objects. No join here can add a row or drop a cell.

use std::path::Path;
use std::sync::Arc;

use arrow::array::UInt32Array;
use itertools::Itertools;
use rayon::prelude::*;

use super::objects::{Images, Object, choose_cells};
use super::{Census, ObjectSet, Policy, TABLE_NUMBER, columns};
use crate::columns::as_numbers;
use crate::source::account::{SEVERAL, UNRELATED};
use crate::source::header::Form;
use crate::source::table::Table;
use crate::source::view::{Member, View};
use crate::source::{Account, Annex, ObjectAccount, Opener, Source};
use crate::{Error, Result};

/// For each cell, an instance of some object.
type Matches = Vec<Option<u32>>;

/// An export whose rows have been matched.
pub(in crate::source) struct Joined {
    account: Account,
    rows: usize,
    image: Option<Member>,
    /// The cells, then the objects in the order that they were reached.
    relatives: Vec<Relative>,
}

pub(super) struct Relative {
    pub name: String,
    pub member: Member,
    pub shares_table: bool,
    pub number: Option<usize>,
    /// The object through which it was reached.
    via: String,
    /// Instances whose parent has an earlier one.
    surplus: u64,
}

impl ObjectSet {
    pub fn join(&self, path: &Path, opener: &Opener) -> Result<Joined> {
        let saved = self.tables().collect_vec();
        let mut tables =
            saved.par_iter().map(|table| Table::read(table, opener)).collect::<Result<Vec<_>>>()?.into_iter();
        let mut images = Images::default();
        images.has_table_numbers =
            saved.iter().all(|table| table.header.names.is_empty() || table.header.find(TABLE_NUMBER).is_some());
        let image = self.image.as_ref().and_then(|_| tables.next()).map(Arc::new);
        if let Some((saved, table)) = self.image.as_ref().zip(image.as_ref())
            && let Some((&twice, _)) = images.of_rows(table)?.iter().zip(0..).find(|&(&image, row)| image != row)
        {
            return Err(saved
                .cannot_read(format!("it has image {} twice", images.describe(twice)))
                .detail("remove the repeated rows; if it was joined from several exports, give those one by one"));
        }
        let mut objects = Vec::new();
        for (saved, table) in self.objects.iter().zip(tables) {
            objects.extend(Object::all_in(saved, &saved.name[self.prefix.len()..], table, &mut images)?);
        }
        // A database may hold an object both in a table of its own and in one of all objects.
        objects.sort_by_key(|object| object.shares_table);
        let mut objects = objects.into_iter().unique_by(|object| object.name.to_lowercase()).collect_vec();

        let is_database = saved.iter().any(|table| matches!(table.form, Form::Sqlite(_)));
        let mut account = Account::new(if is_database { "CellProfiler SQLite" } else { "CellProfiler CSV" }, 0);
        if objects.is_empty() {
            let image = image.map(|table| Member { table, rows: Some(UInt32Array::new_null(0)) });
            return Ok(Joined { account, rows: 0, image, relatives: Vec::new() });
        }
        let cells = choose_cells(&objects, opener.inputs.object.as_deref(), &self.prefix)
            .map_err(|error| error.detail(format!("those are the objects of {}", path.display())))?;
        objects[..=cells].rotate_right(1);

        let cells = &objects[0];
        let has_image = |place: &u32| {
            image.as_ref().is_none_or(|table| (cells.instances[*place as usize].image as usize) < table.rows)
        };
        let kept = (0..cells.instances.len() as u32).filter(has_image).collect_vec();
        account.cell_objects.insert(cells.name.clone());
        account.cells_read = cells.instances.len() as u64;
        account.orphaned = account.cells_read - kept.len() as u64;
        let image_rows = UInt32Array::from_iter_values(kept.iter().map(|&place| cells.instances[place as usize].image));
        let relatives = match_objects(&objects, kept.iter().copied().map(Some).collect(), &mut account)?;
        Ok(Joined {
            account,
            rows: kept.len(),
            image: image.map(|table| Member { table, rows: Some(image_rows) }),
            relatives,
        })
    }
}

/// An object, the one through which it was reached, its matches, and its surplus.
type Step = (usize, usize, Matches, u64);

/// Walks outward from the cells, which are the first of `objects`.
fn match_objects(objects: &[Object], cells: Matches, account: &mut Account) -> Result<Vec<Relative>> {
    let mut reached: Vec<Step> = vec![(0, 0, cells, 0)];
    while let Some(step) = next_step(objects, &reached)? {
        reached.push(step);
    }
    for (index, object) in objects.iter().enumerate().skip(1) {
        let rows = object.instances.len() as u64;
        let entry = match reached.iter().find(|step| step.0 == index) {
            Some((_, _, matches, _)) => ObjectAccount {
                rows,
                left_out: None,
                unused: rows - matches.iter().flatten().sorted().dedup().count() as u64,
                cells_without: matches.iter().filter(|place| place.is_none()).count() as u64,
            },
            None if rows == 0 => continue,
            None => ObjectAccount { rows, left_out: Some(UNRELATED.into()), ..ObjectAccount::default() },
        };
        account.other_objects.insert(object.name.clone(), entry);
    }
    let relative = |(index, via, matches, surplus): Step| {
        let object = &objects[index];
        let rows: UInt32Array =
            matches.iter().map(|place| place.map(|place| object.instances[place as usize].row)).collect();
        let is_row_for_row = rows.iter().eq((0..rows.len() as u32).map(Some));
        Relative {
            name: object.name.clone(),
            member: Member { table: object.table.clone(), rows: Some(rows).filter(|_| !is_row_for_row) },
            shares_table: object.shares_table,
            number: object.number,
            via: objects[via].name.clone(),
            surplus,
        }
    };
    Ok(reached.into_iter().map(relative).collect())
}

/// A parent of what has been reached; or else the child that is most nearly one to a parent; or else
/// an object that is numbered as the cells are.
fn next_step(objects: &[Object], reached: &[Step]) -> Result<Option<Step>> {
    let others = (0..objects.len()).filter(|index| !reached.iter().any(|step| step.0 == *index));
    let pairs = reached.iter().cartesian_product(others.clone());
    let follow = |matches: &Matches, links: &Matches| matches.iter().map(|place| links[(*place)? as usize]).collect();

    if let Some(((from, _, matches, _), to)) =
        pairs.clone().find(|(from, to)| objects[from.0].is_child_of(&objects[*to]))
    {
        return Ok(Some((to, *from, follow(matches, &objects[*from].parents_in(&objects[to])?), 0)));
    }
    let mut children = Vec::new();
    for ((from, _, matches, _), to) in
        pairs.filter(|(from, to)| objects[*to].is_child_of(&objects[from.0])).unique_by(|(_, to)| *to)
    {
        let (mut first_child, mut surplus) = (vec![None; objects[*from].instances.len()], 0);
        for (parent, child) in objects[to].parents_in(&objects[*from])?.into_iter().zip(0..) {
            surplus +=
                u64::from(parent.is_some_and(|parent| *first_child[parent as usize].get_or_insert(child) != child));
        }
        children.push((to, *from, follow(matches, &first_child), surplus));
    }
    if let Some(child) = children.into_iter().min_by_key(|step| step.3) {
        return Ok(Some(child));
    }
    let cells = &objects[0];
    Ok(others.into_iter().find_map(|to| {
        let other = &objects[to];
        let twins: Matches = cells.instances.iter().map(|cell| other.find(cell.image, cell.number)).collect();
        let is_alike = other.instances.len() == twins.len() && twins.iter().all(Option::is_some);
        (is_alike && other.number.is_some()).then(|| (to, 0, follow(&reached[0].2, &twins), 0))
    }))
}

impl Joined {
    pub fn census(&self) -> Census {
        let count =
            |object: &Relative| (object.name.clone(), object.surplus, self.account.other_objects[&object.name].rows);
        Census {
            cells: self.relatives.first().map(|cells| cells.name.clone()),
            others: self.relatives.iter().skip(1).map(count).collect(),
        }
    }

    pub fn into_source(self, path: &Path, policy: &Policy, opener: &Opener) -> Result<Source> {
        let Self { mut account, rows, image, relatives } = self;
        let own_cells = relatives.first().map(|cells| &cells.name);
        let counts = match (&image, own_cells.or(policy.cells.as_ref())) {
            (Some(image), Some(cells)) => counted_cells(&image.table, cells)?,
            _ => Vec::new(),
        };
        let counted = counts.iter().filter(|count| count.is_finite()).sum::<f64>() as u64;
        account.absent = counted.saturating_sub(account.cells_read);
        match &policy.cells {
            None => {
                return Err(Error::cannot_read(path, "it has a table of images and none of objects")
                    .detail("export the objects' measurements too"));
            }
            Some(cells)
                if own_cells.is_none_or(|own| !own.eq_ignore_ascii_case(cells)) && counted + account.cells_read > 0 =>
            {
                return Err(Error::cannot_read(path, format!("it has no table of {cells}, as the other exports have"))
                    .detail("export it again, or choose objects that all have with --object"));
            }
            Some(_) => {}
        }

        let mut kept: Vec<Relative> = Vec::new();
        for object in relatives {
            let is_part =
                kept.iter().any(|known| known.name == object.via) && !policy.several_in_a_cell.contains(&object.name);
            if kept.is_empty() || is_part {
                kept.push(object);
            } else if let Some(entry) = account.other_objects.get_mut(&object.name) {
                entry.left_out = Some(SEVERAL.into());
            }
        }
        let names = account.cell_objects.iter().chain(account.other_objects.keys()).map(String::as_str).collect_vec();
        let columns = columns::choose(&kept, &names, image.as_ref(), opener);
        let constants = columns::table_number(&kept, image.as_ref(), &columns, opener)?;
        let without_cells =
            image.as_ref().map(|image| columns::images_without_cells(image, &counts, opener)).transpose()?;
        let annex = Annex { without_cells: without_cells.unwrap_or_default(), ..Annex::default() };
        let members = kept.into_iter().map(|object| object.member).chain(image).collect();
        Ok(Source::of_view(path.into(), View::new(rows, constants, members, columns, opener), account, annex))
    }
}

/// What the image table says there are in each image; nothing if it does not say.
fn counted_cells(image: &Table, cells: &str) -> Result<Vec<f64>> {
    let column = ["", "Image_"].iter().find_map(|prefix| image.header.find(&format!("{prefix}Count_{cells}")));
    column.map_or(Ok(Vec::new()), |column| Ok(as_numbers(&image.whole_column(column)?)?))
}
