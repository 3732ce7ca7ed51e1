//! A table of cells that needs no join.

use std::path::Path;
use std::sync::Arc;

use cytofusion_core::Result;

use super::saved::SavedTable;
use super::table::ParsedTable;
use super::view::{JoinedTable, View};
use crate::formats::census::ObjectPolicy;
use crate::formats::context::FormatContext;
use crate::formats::format::{Export, Stamps};
use crate::formats::layout::JoinedColumn;
use crate::source::stats::ImportStats;
use crate::source::{FooterMetadata, Source};

impl Export for SavedTable {
    fn open(&self, path: &Path, _: &ObjectPolicy, context: &FormatContext) -> Result<Source> {
        let is_one_plate = self.header.meanings(&context.inputs.keys).keys.plate.is_empty();
        let table = Arc::new(ParsedTable::read(self, context, context.parses_all(is_one_plate))?);
        let mut stats = ImportStats::new(self.instrument().unwrap_or("plain table"), table.rows as u64);
        stats.cell_objects.extend(self.population());
        let facts = self.facts.iter().filter(|(name, _)| self.header.find(name).is_none()).cloned().collect();
        let origins = (0..).map(|column| JoinedColumn::Column { member: 0, column });
        let columns = self.header.names.iter().cloned().zip(origins).collect();
        let view = View::new(table.rows, facts, vec![JoinedTable { table, rows: None }], columns, context);
        Ok(view.into_source(path, stats, FooterMetadata::default()))
    }

    fn stamps(&self, _: &Path) -> Result<Stamps> {
        self.file_stamps()
    }

    fn content_version(&self) -> u64 {
        self.rows.as_ref().map_or(0, |rows| rows.content_version())
    }
}
