//! Numeric columns with one value in each well, such as a dose. As a feature, one would make a hit of every compound.

use arrow::array::ArrayRef;
use cytofusion_core::Result;
use itertools::Itertools;

use crate::screen::Screen;
use crate::screen::opening::file_index::FileIndex;

/// At least this many rows must repeat the value of their well's first row. Fewer may be an example typed by hand.
const MIN_REPEATS: u64 = 50;

/// The `features` that differ between wells and never within one, each with its value in every well.
///
/// One that is the same throughout the screen is a constant feature, and is reported as that.
pub(super) fn find(
    screen: &Screen,
    file_indexes: &[(usize, FileIndex)],
    features: &[usize],
) -> Result<Vec<(usize, ArrayRef)>> {
    let mut found = Vec::new();
    for &column in features {
        // A feature is indexed only in a file whose first rows show one value for each well.
        let is_indexed = |(file, index): &(usize, FileIndex)| {
            let is_empty = index.cells.iter().all(|&cells| cells == 0);
            screen.catalog.place(*file, column).is_none_or(|place| is_empty || index.has_metadata_of(place))
        };
        if !screen.catalog.columns[column].data_type.is_numeric() || !file_indexes.iter().all(is_indexed) {
            continue;
        }
        let Some(values) = screen.values_of_wells(column, file_indexes) else { continue };
        let repeated = screen.wells.iter().zip(&values).filter(|(well, value)| well.rows > 1 && value.is_some());
        let repeats: u64 = repeated.clone().map(|(well, _)| well.rows - 1).sum();
        if repeats >= MIN_REPEATS && !repeated.map(|(_, value)| value).all_equal() {
            found.push((column, screen.as_well_values(column, values)?));
        }
    }
    Ok(found)
}
