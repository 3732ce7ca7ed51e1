//! A table of cells that needs no join.

use std::path::Path;
use std::sync::Arc;

use cytofusion_core::Result;

use super::saved::SavedTable;
use super::table::Table;
use super::view::{Member, View};
use crate::formats::census::ObjectPolicy;
use crate::formats::context::Opener;
use crate::formats::format::{Export, Stamps};
use crate::formats::layout::Origin;
use crate::source::stats::ImportStats;
use crate::source::{FooterMetadata, Source};

impl Export for SavedTable {
    fn open(&self, path: &Path, _: &ObjectPolicy, opener: &Opener) -> Result<Source> {
        let is_one_plate = self.header.meanings(&opener.inputs.keys).keys.plate.is_empty();
        let table = Arc::new(Table::read(self, opener, opener.parses_all(is_one_plate))?);
        let mut stats = ImportStats::new(self.instrument().unwrap_or("plain table"), table.rows as u64);
        stats.cell_objects.extend(self.population());
        let facts = self.facts.iter().filter(|(name, _)| self.header.find(name).is_none()).cloned().collect();
        let origins = (0..).map(|column| Origin::Column { member: 0, column });
        let columns = self.header.names.iter().cloned().zip(origins).collect();
        let view = View::new(table.rows, facts, vec![Member { table, rows: None }], columns, opener);
        Ok(view.into_source(path, stats, FooterMetadata::default()))
    }

    fn stamps(&self, _: &Path) -> Result<Stamps> {
        self.file_stamps()
    }

    fn content_version(&self) -> u64 {
        self.rows.as_ref().map_or(0, |rows| rows.content_version())
    }
}
