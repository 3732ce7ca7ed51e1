//! The patterns that plates are searched for.

use std::fmt;

use itertools::{Itertools, iproduct};
use ndarray::Array2;

use crate::hits::well::TestedWell;

/// Each ring of wells has this share of the edge effect of the one outside it.
const EDGE_DECAY: f32 = 0.4;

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

impl Pattern {
    /// Whether the pattern is so local that a series of related compounds could produce it too.
    pub(super) fn is_local(self) -> bool {
        matches!(self, Self::Rows { .. } | Self::Columns { .. } | Self::Patch { .. })
    }

    /// Whether the pattern is a ring, or one or two rows or columns, where an artefact can begin abruptly.
    pub(super) fn is_line(self) -> bool {
        match self {
            Self::Rows { first, last } | Self::Columns { first, last } => last - first < 2,
            _ => matches!(self, Self::Ring(_)),
        }
    }

    /// Whether the pattern is exactly one ring, row or column.
    pub(super) fn is_single_line(self) -> bool {
        match self {
            Self::Rows { first, last } | Self::Columns { first, last } => last == first,
            _ => matches!(self, Self::Ring(_)),
        }
    }

    fn value(self, well: &TestedWell, rows: [u8; 2], columns: [u8; 2]) -> f32 {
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
        let (y, x) = (2.0 * across(well.row, rows) - 1.0, 2.0 * across(well.column, columns) - 1.0);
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

/// Every pattern's value in each well of a plate.
pub(super) struct PatternMatrix {
    pub patterns: Vec<Pattern>,
    /// A row for each pattern and a column for each well.
    pub values: Array2<f32>,
}

impl PatternMatrix {
    pub fn new(wells: &[&TestedWell]) -> Self {
        let ends = |of: fn(&&TestedWell) -> u8| wells.iter().map(of).minmax().into_option().map(<[u8; 2]>::from);
        let Some((rows, columns)) = ends(|well| well.row).zip(ends(|well| well.column)) else {
            return Self { patterns: Vec::new(), values: Array2::zeros((0, 0)) };
        };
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
        let value = |(pattern, well): (usize, usize)| patterns[pattern].value(wells[well], rows, columns);
        Self { values: Array2::from_shape_fn((patterns.len(), wells.len()), value), patterns }
    }

    /// The wells in which a pattern has at least half of its strength.
    pub fn wells_of(&self, shape: usize) -> Vec<usize> {
        self.values.row(shape).iter().positions(|&value| value >= 0.5).collect()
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
