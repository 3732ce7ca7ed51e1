//! A CellProfiler export as one table of cells.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use cytofusion_core::{Error, Result};
use itertools::Itertools;

use super::columns;
use super::join::{Joined, Relative};
use super::object_set::ObjectSet;
use crate::columns::as_numbers;
use crate::formats::census::{Census, ObjectPolicy};
use crate::formats::context::FormatContext;
use crate::formats::format::{Export, Stamps};
use crate::formats::spooled::saved::SavedTable;
use crate::formats::spooled::table::ParsedTable;
use crate::formats::spooled::view::View;
use crate::source::stats::SEVERAL;
use crate::source::{FooterMetadata, Source};

struct ObjectExport {
    set: ObjectSet,
    /// The join that `census` made to count the objects, kept so that `open` need not make it again.
    joined: Mutex<Option<Joined>>,
}

impl ObjectSet {
    pub fn into_export(self) -> Box<dyn Export> {
        Box::new(ObjectExport { set: self, joined: Mutex::default() })
    }
}

impl Export for ObjectExport {
    fn open(&self, path: &Path, policy: &ObjectPolicy, context: &FormatContext) -> Result<Source> {
        let joined = self.joined.lock().unwrap_or_else(PoisonError::into_inner).take();
        joined.map_or_else(|| self.set.join(path, context), Ok)?.into_source(path, policy, context)
    }

    fn stamps(&self, _: &Path) -> Result<Stamps> {
        self.set.tables().dedup_by(|a, b| a.path == b.path).map(SavedTable::file_stamps).flatten_ok().collect()
    }

    fn has_objects(&self) -> bool {
        true
    }

    fn census(&self, path: &Path, context: &FormatContext) -> Result<Census> {
        let joined = self.set.join(path, context)?;
        Ok(self.joined.lock().unwrap_or_else(PoisonError::into_inner).insert(joined).census())
    }
}

impl Joined {
    fn census(&self) -> Census {
        let count =
            |object: &Relative| (object.name.clone(), object.surplus, self.stats.other_objects[&object.name].rows);
        Census {
            cells: self.relatives.first().map(|cells| cells.name.clone()),
            others: self.relatives.iter().skip(1).map(count).collect(),
        }
    }

    fn into_source(self, path: &Path, policy: &ObjectPolicy, context: &FormatContext) -> Result<Source> {
        let Self { mut stats, rows, image, relatives } = self;
        let own_cells = relatives.first().map(|cells| &cells.name);
        let counts = match (&image, own_cells.or(policy.cells.as_ref())) {
            (Some(image), Some(cells)) => counted_cells(&image.table, cells)?,
            _ => Vec::new(),
        };
        let counted = counts.iter().filter(|count| count.is_finite()).sum::<f64>() as u64;
        stats.absent = counted.saturating_sub(stats.cells_read);
        if !counts.is_empty() && counted == 0 {
            stats.empty_files.clear();
        }
        let has_cells = counted > 0 || stats.cells_read > 0;
        match &policy.cells {
            None => {
                return Err(Error::cannot_read(path, "it has a table of images and none of objects")
                    .detail("export the objects' measurements too"));
            }
            Some(cells) if own_cells.is_none_or(|own| !own.eq_ignore_ascii_case(cells)) && has_cells => {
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
            } else if let Some(entry) = stats.other_objects.get_mut(&object.name) {
                entry.left_out = Some(SEVERAL.into());
            }
        }
        let names = stats.cell_objects.iter().chain(stats.other_objects.keys()).map(String::as_str).collect_vec();
        let columns = columns::choose(&kept, &names, image.as_ref(), context);
        let constants = columns::table_number(&kept, image.as_ref(), &columns, context)?;
        // A table of cells that has not even a header was never written, and does not show that an image is empty.
        let is_unwritten = stats.cells_read == 0 && !stats.empty_files.is_empty();
        let listed = image.as_ref().filter(|_| !is_unwritten);
        let without_cells = listed.map(|image| columns::images_without_cells(image, &counts, context)).transpose()?;
        let footer = FooterMetadata { without_cells: without_cells.unwrap_or_default(), ..FooterMetadata::default() };
        let members = kept.into_iter().map(|object| object.member).chain(image).collect();
        Ok(View::new(rows, constants, members, columns, context).into_source(path, stats, footer))
    }
}

/// The number of cells in each image, as the image table gives it. Empty if that table has no such column.
fn counted_cells(image: &ParsedTable, cells: &str) -> Result<Vec<f64>> {
    let column = ["", "Image_"].iter().find_map(|prefix| image.header.find(&format!("{prefix}Count_{cells}")));
    column.map_or(Ok(Vec::new()), |column| Ok(as_numbers(&image.whole_column(column)?)?))
}
