//! The control cells of one group on one plate, as they lie in the spool.

use std::ops::Range;

use arrow::buffer::MutableBuffer;
use cytofusion_core::{Result, Spool};
use cytofusion_stats::Values;

/// A *piece*: the control cells of one group on one plate.
pub(super) struct PooledCells {
    /// The number of cells in each control well.
    pub wells: Vec<usize>,
    /// A record for each feature of the assignment.
    pub records: Vec<Record>,
}

/// One feature of a piece: where its control cells are in the spool, and how many of all its cells lack a value.
pub(super) struct Record {
    pub bytes: Range<u64>,
    /// Whether the values are `f32`, and not `f64`.
    pub is_narrow: bool,
    pub missing: u64,
}

impl PooledCells {
    /// The control cells of one feature.
    pub fn read(&self, record: usize, spool: &Spool) -> Result<MutableBuffer> {
        let Range { start, end } = self.records[record].bytes;
        let mut bytes = MutableBuffer::from_len_zeroed((end - start) as usize);
        spool.read(start, bytes.as_slice_mut()).map(|()| bytes)
    }

    /// Splits the `cells` that [`Self::read`] gave into wells.
    pub fn wells<'a>(&'a self, record: usize, cells: &'a MutableBuffer) -> impl Iterator<Item = Values<'a>> {
        self.wells.iter().scan(0, move |end, length| {
            let well = *end..*end + length;
            *end = well.end;
            Some(match self.records[record].is_narrow {
                true => Values::F32(&cells.typed_data()[well]),
                false => Values::F64(&cells.typed_data()[well]),
            })
        })
    }
}
