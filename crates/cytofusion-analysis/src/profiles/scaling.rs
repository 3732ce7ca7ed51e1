//! Putting each column on a common scale, and filling its gaps.

use std::collections::HashMap;

use arrow::datatypes::Float64Type;
use cytofusion_core::{Error, Result};
use cytofusion_stats::{Normalisation, median};
use cytofusion_store::tables::GroupTable;
use itertools::{Itertools, izip};

use super::fit::ColumnFit;
use super::kind::Kind;
use super::matrix::Matrix;
use super::options::{Against, Normalize, Per, Preparation};
use super::source::{ProfileSource, needs_cells};

/// What scaling found of one column.
#[derive(Clone)]
pub(super) struct ColumnSummary {
    /// How many wells lack a value. `unscaled` counts those of them that had one before scaling.
    pub missing: usize,
    pub unscaled: usize,
    /// Whether some plate has a value in every well.
    pub has_whole_plate: bool,
    /// The population variance of the values that are there, and the largest of their sizes.
    pub variance: f64,
    pub max_size: f64,
    pub fit: ColumnFit,
}

/// Rows that are scaled together.
struct Set {
    group: Option<usize>,
    places: Vec<usize>,
    /// The places of the rows that the scale is fitted to.
    fitted: Vec<usize>,
}

/// Where a set's centre and scale come from.
enum ScaleSource {
    AsItIs,
    Wells(Normalisation),
    /// The control cells' 1st percentile, and from there to their 99th, by control group and feature. Scaling the cells
    /// and then averaging them is scaling their average.
    Percentiles(HashMap<(usize, String), [f64; 2]>),
}

pub(super) struct Scaler {
    method: ScaleSource,
    sets: Vec<Set>,
    controls: Vec<usize>,
    plates: Vec<Vec<usize>>,
    is_screen_wide: bool,
}

impl Scaler {
    pub fn new(source: &ProfileSource, matrix: &Matrix, base: Kind, options: &Preparation) -> Result<Self> {
        let wells = source.wells();
        let method = match options.normalize {
            Normalize::Percentile if (options.against, options.per) != (Against::Controls, Per::Group) => {
                return Err(Error::usage("--normalize percentile uses the cells of each group's controls")
                    .detail("leave out --against and --per"));
            }
            _ if base == Kind::Binned => ScaleSource::AsItIs,
            Normalize::Percentile => ScaleSource::Percentiles(percentiles(source)?),
            other => other.of_wells().map_or(ScaleSource::AsItIs, ScaleSource::Wells),
        };
        let is_control = |place: &usize| wells[matrix.rows[*place]].is_reference;
        let groups = (0..matrix.rows.len())
            .into_group_map_by(|&place| wells[matrix.rows[place]].group.filter(|_| options.per == Per::Group));
        let set = |(group, places): (Option<usize>, Vec<usize>)| {
            let fitted =
                places.iter().copied().filter(|place| options.against == Against::All || is_control(place)).collect();
            Set { group, places, fitted }
        };
        let controls = (0..matrix.rows.len()).filter(is_control).collect();
        let plates = (0..matrix.rows.len()).into_group_map_by(|&place| wells[matrix.rows[place]].plate);
        Ok(Self {
            method,
            plates: plates.into_values().collect(),
            sets: groups.into_iter().map(set).collect(),
            controls,
            is_screen_wide: options.per == Per::Screen,
        })
    }

    /// Scales one column in place, by what is `saved` of it if anything is. Returns whether the values changed.
    pub fn scale(
        &self,
        name: &str,
        values: &mut [f64],
        saved: Option<&ColumnFit>,
        fills: bool,
    ) -> (ColumnSummary, bool) {
        let lacking = |values: &[f64]| values.iter().filter(|value| !value.is_finite()).count();
        let unmeasured = lacking(values);
        let mut scale = None;
        for set in &self.sets {
            scale = match &self.method {
                ScaleSource::AsItIs => continue,
                _ if self.is_screen_wide && saved.is_some() => saved.and_then(|saved| saved.scale),
                ScaleSource::Wells(method) => method.fit(&set.fitted.iter().map(|&place| values[place]).collect_vec()),
                ScaleSource::Percentiles(known) => {
                    set.group.and_then(|group| known.get(&(group, name.to_owned())).copied())
                }
            };
            let [centre, spread] = scale.unwrap_or([f64::NAN; 2]);
            set.places.iter().for_each(|&place| values[place] = (values[place] - centre) / spread);
        }

        let missing = lacking(values);
        let present = || values.iter().copied().filter(|value| value.is_finite());
        let mean = present().sum::<f64>() / (values.len() - missing) as f64;
        let variance = present().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - missing) as f64;
        let max_size = present().fold(0.0, |largest, value| if value.abs() > largest { value.abs() } else { largest });
        let has_whole_plate = self.plates.iter().any(|plate| plate.iter().all(|&place| values[place].is_finite()));
        let usual =
            || median(self.controls.iter().map(|&place| values[place])).or_else(|| median(present())).unwrap_or(0.0);
        let fill = saved.map_or_else(usual, |saved| saved.fill);
        values.iter_mut().filter(|value| fills && missing > 0 && !value.is_finite()).for_each(|value| *value = fill);

        let fit =
            ColumnFit { name: name.into(), scale: scale.filter(|_| self.is_screen_wide), fill, is_bounded: false };
        let has_changed = !matches!(self.method, ScaleSource::AsItIs) || (fills && missing > 0);
        (
            ColumnSummary { missing, unscaled: missing - unmeasured, has_whole_plate, variance, max_size, fit },
            has_changed,
        )
    }
}

fn percentiles(source: &ProfileSource) -> Result<HashMap<(usize, String), [f64; 2]>> {
    let stored = source.stored_cells().ok_or_else(needs_cells)?;
    let table = stored.files.read(GroupTable::Features.name())?;
    let groups = table.texts("control_group")?;
    let features = table.texts("feature")?;
    let lows = table.numbers::<Float64Type>("percentile_1")?;
    let highs = table.numbers::<Float64Type>("percentile_99")?;
    let range = |(group, feature, low, high): (Option<&str>, Option<&str>, Option<f64>, Option<f64>)| {
        let group = stored.wells.groups.binary_search_by(|known| Some(known.as_str()).cmp(&group)).ok()?;
        (high? > low?).then_some(((group, feature?.to_owned()), [low?, high? - low?]))
    };
    Ok(izip!(&groups, &features, &lows, &highs).filter_map(range).collect())
}
