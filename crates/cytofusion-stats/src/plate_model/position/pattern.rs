//! The patterns that plates are searched for.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use itertools::{Itertools, iproduct};
use ndarray::Array2;

use crate::plate_model::block::{CONTROLS, WellBlock};
use crate::plate_model::well::ModelWell;

/// Each ring of wells has this share of the edge effect of the one outside it.
const EDGE_DECAY: f32 = 0.4;

/// A pattern that covers more than this share of a block is too wide to be a series of related compounds.
const MAX_LOCAL_SHARE: f64 = 0.2;

/// A way in which values can depend on the position on a plate. Rows and columns count from 1, and rings from the
/// outermost, which is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// An effect that is strongest in the outermost wells and fades inwards.
    Edge(Sides),
    /// An effect on the outermost wells alone.
    Rim(Sides),
    /// The wells at one depth from the edge.
    Ring(u8),
    /// The product of the row and the column, each raised to a power.
    Gradient {
        row_power: u8,
        column_power: u8,
    },
    /// An effect that grows with the squared distance from the plate's centre.
    Bowl,
    AlternateRows,
    AlternateColumns,
    Rows {
        first: u8,
        last: u8,
    },
    Columns {
        first: u8,
        last: u8,
    },
    /// A round patch that fades from its centre.
    Patch {
        row: u8,
        column: u8,
        diameter: u8,
    },
}

/// The sides of a plate that an edge effect touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sides {
    All,
    LeftAndRight,
    TopAndBottom,
}

#[derive(Clone, Copy)]
struct WellPosition {
    row: u8,
    column: u8,
}

/// The first and the last row and column of a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Extent {
    rows: [u8; 2],
    columns: [u8; 2],
}

impl Extent {
    fn of(wells: &[ModelWell], block: &WellBlock) -> Self {
        let ends = |of: fn(&ModelWell) -> u8| {
            block.wells.iter().map(|&well| of(&wells[well])).minmax().into_option().map_or([0; 2], <[u8; 2]>::from)
        };
        Self { rows: ends(|well| well.row), columns: ends(|well| well.column) }
    }

    fn width(self) -> usize {
        usize::from(self.columns[1] - self.columns[0]) + 1
    }
}

impl Pattern {
    pub(super) fn is_local(self) -> bool {
        matches!(self, Self::Rows { .. } | Self::Columns { .. } | Self::Patch { .. })
    }

    /// Whether the pattern is exactly one ring, row or column.
    pub(super) fn is_single_line(self) -> bool {
        match self {
            Self::Rows { first, last } | Self::Columns { first, last } => last == first,
            _ => matches!(self, Self::Ring(_)),
        }
    }

    fn value(self, well: WellPosition, Extent { rows, columns }: Extent) -> f32 {
        // Cannot overflow: `rows` and `columns` are the first and last that the plate's wells have.
        let from_ends = |place: u8, [first, last]: [u8; 2]| place.wrapping_sub(first).min(last.wrapping_sub(place));
        let depth = |sides: Sides| match sides {
            Sides::All => from_ends(well.row, rows).min(from_ends(well.column, columns)),
            Sides::LeftAndRight => from_ends(well.column, columns),
            Sides::TopAndBottom => from_ends(well.row, rows),
        };
        let across = |place: u8, [first, last]: [u8; 2]| {
            f32::from(place.wrapping_sub(first)) / f32::from(last.wrapping_sub(first).max(1))
        };
        let y = 2.0 * across(well.row, rows) - 1.0;
        let x = 2.0 * across(well.column, columns) - 1.0;
        match self {
            Self::Edge(sides) => EDGE_DECAY.powi(depth(sides).into()),
            Self::Rim(sides) => f32::from(depth(sides) == 0),
            Self::Ring(ring) => f32::from(depth(Sides::All) == ring),
            Self::Gradient { row_power, column_power } => y.powi(row_power.into()) * x.powi(column_power.into()),
            Self::Bowl => (x * x + y * y) / 2.0,
            Self::AlternateRows => f32::from(well.row % 2),
            Self::AlternateColumns => f32::from(well.column % 2),
            Self::Rows { first, last } => f32::from((first..=last).contains(&well.row)),
            Self::Columns { first, last } => f32::from((first..=last).contains(&well.column)),
            Self::Patch { row, column, diameter } => {
                let square =
                    f32::from(well.row.abs_diff(row)).powi(2) + f32::from(well.column.abs_diff(column)).powi(2);
                let exponent = 2.0 * square / f32::from(diameter).powi(2);
                // Far from its centre a patch is exactly 0, since arithmetic on tiny floats is slow.
                if exponent < 8.0 { (-exponent).exp() } else { 0.0 }
            }
        }
    }
}

/// A row's name: A to Z, then AA and so on.
fn row_name(row: u8) -> String {
    let letter = |place: u8| char::from(b'A' + place);
    let row = row.saturating_sub(1);
    (row / 26).checked_sub(1).map(letter).into_iter().chain([letter(row % 26)]).collect()
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Edge(_) | Self::Rim(_) | Self::Ring(_) | Self::Bowl => write!(formatter, "the edge"),
            Self::Gradient { .. } => write!(formatter, "a gradient"),
            Self::AlternateRows => write!(formatter, "alternate rows"),
            Self::AlternateColumns => write!(formatter, "alternate columns"),
            Self::Rows { first, last } if first == last => write!(formatter, "row {}", row_name(first)),
            Self::Rows { first, last } => write!(formatter, "rows {} to {}", row_name(first), row_name(last)),
            Self::Columns { first, last } if first == last => write!(formatter, "column {first}"),
            Self::Columns { first, last } => write!(formatter, "columns {first} to {last}"),
            Self::Patch { row, column, .. } => write!(formatter, "a patch around {}{column:02}", row_name(row)),
        }
    }
}

/// Every pattern's value at each position of the screen's plates, worked out once for each size of plate.
pub(crate) struct PositionPatterns(HashMap<Extent, PatternMatrix>);

/// Every pattern's value in some wells.
#[derive(Clone)]
pub(crate) struct PatternMatrix {
    pub patterns: Vec<Pattern>,
    /// A row for each pattern and a column for each well.
    pub(super) values: Array2<f32>,
}

impl PositionPatterns {
    pub fn new(wells: &[ModelWell], blocks: &[WellBlock]) -> Self {
        let extents = blocks.iter().map(|block| Extent::of(wells, block)).unique();
        Self(extents.map(|extent| (extent, PatternMatrix::new(extent))).collect())
    }

    pub fn of(&self, wells: &[ModelWell], block: &WellBlock) -> Cow<'_, PatternMatrix> {
        let extent = Extent::of(wells, block);
        let whole = &self.0[&extent];
        if block.wells.len() == whole.values.ncols() {
            return Cow::Borrowed(whole);
        }
        let place = |well: &ModelWell| {
            usize::from(well.row - extent.rows[0]) * extent.width() + usize::from(well.column - extent.columns[0])
        };
        let places = block.wells.iter().map(|&well| place(&wells[well])).collect_vec();
        let mut values = Array2::zeros((whole.patterns.len(), places.len()));
        for (mut own, all) in values.outer_iter_mut().zip(whole.values.outer_iter()) {
            own.iter_mut().zip(&places).for_each(|(value, &place)| *value = all[place]);
        }
        Cow::Owned(PatternMatrix { patterns: whole.patterns.clone(), values })
    }
}

impl PatternMatrix {
    /// The matrix of every position within `extent`, row by row.
    fn new(extent: Extent) -> Self {
        let Extent { rows, columns } = extent;
        let mut patterns =
            vec![Pattern::Edge(Sides::All), Pattern::Bowl, Pattern::AlternateRows, Pattern::AlternateColumns];
        for sides in [Sides::LeftAndRight, Sides::TopAndBottom] {
            patterns.extend([Pattern::Edge(sides), Pattern::Rim(sides)]);
        }
        patterns.extend((0..3).map(Pattern::Ring));
        let powers = [(0, 1), (1, 0), (0, 2), (2, 0), (1, 1)];
        patterns.extend(powers.map(|(row_power, column_power)| Pattern::Gradient { row_power, column_power }));
        patterns.extend(bands(rows).map(|[first, last]| Pattern::Rows { first, last }));
        patterns.extend(bands(columns).map(|[first, last]| Pattern::Columns { first, last }));
        // Larger plates have smaller wells, and their patches cover more of them.
        let unit = (columns[1] - columns[0]) / 32 + 1;
        for (diameter, step) in [(3 * unit, 2 * unit), (6 * unit, 3 * unit)] {
            let places = |[first, last]: [u8; 2]| (first..=last).step_by(step.into());
            let centres = iproduct!(places(rows), places(columns));
            patterns.extend(centres.map(|(row, column)| Pattern::Patch { row, column, diameter }));
        }
        let places =
            iproduct!(rows[0]..=rows[1], columns[0]..=columns[1]).map(|(row, column)| WellPosition { row, column });
        let places = places.collect_vec();
        let value = |(pattern, place): (usize, usize)| patterns[pattern].value(places[place], extent);
        Self { values: Array2::from_shape_fn((patterns.len(), places.len()), value), patterns }
    }

    /// The wells in which the pattern in this `row` of the matrix has at least half of its strength. `None` unless it
    /// is so local that a series of related compounds could produce it too, and no control lies in it to tell the two
    /// apart.
    pub fn unconfirmed_wells(&self, row: usize, block: &WellBlock) -> Option<Vec<usize>> {
        let wells = self.values.row(row).iter().positions(|&value| value >= 0.5).collect_vec();
        let is_local =
            self.patterns[row].is_local() && wells.len() as f64 <= MAX_LOCAL_SHARE * block.wells.len() as f64;
        (is_local && wells.iter().all(|&well| block.levels[well] != CONTROLS)).then_some(wells)
    }
}

/// Each line, each pair of adjacent lines, and each step: all lines from one to the nearer end.
fn bands([first, last]: [u8; 2]) -> impl Iterator<Item = [u8; 2]> {
    let lines = (first..=last).map(|line| [line, line]);
    let pairs = (first..last).map(|line| [line, line + 1]);
    let steps =
        (first..last).map(move |line| if line - first < last - line { [first, line] } else { [line + 1, last] });
    lines.chain(pairs).chain(steps).unique()
}
