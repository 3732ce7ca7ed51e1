//! The variance, the covariance and their kin, of each group. They hold six numbers for a group.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef};
use cytofusion_stats::Moments;
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};

use crate::functions::arguments::numbers;
use crate::functions::groups::{GroupedValues, Resizable, floats, states_of_rows};

const STATE: [&str; 6] = ["count", "mean_x", "mean_y", "squares_x", "squares_y", "products"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Statistic {
    Variance { is_of_sample: bool },
    Deviation { is_of_sample: bool },
    Covariance { is_of_sample: bool },
    Correlation,
}

impl Statistic {
    fn of(self, moments: &Moments) -> Option<f64> {
        let mean = |total: f64, is_of_sample: bool| {
            let count = moments.count - f64::from(is_of_sample);
            (count > 0.0).then(|| total / count)
        };
        let [x, y] = moments.squares;
        match self {
            Self::Variance { is_of_sample } => mean(x, is_of_sample),
            Self::Deviation { is_of_sample } => mean(x, is_of_sample).map(f64::sqrt),
            Self::Covariance { is_of_sample } => mean(moments.products, is_of_sample),
            Self::Correlation => (x != 0.0 && y != 0.0).then(|| moments.products / (x.sqrt() * y.sqrt())),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct GroupMoments {
    statistic: Statistic,
    groups: Vec<Moments>,
}

impl GroupMoments {
    pub fn new(statistic: Statistic) -> Self {
        Self { statistic, groups: Vec::new() }
    }

    pub fn state_fields(call: &str) -> Vec<FieldRef> {
        STATE.map(|name| Field::new(format!("{call}[{name}]"), DataType::Float64, true).into()).into()
    }
}

impl Resizable for GroupMoments {
    fn resize(&mut self, groups: usize) {
        self.groups.resize(groups, Moments::default());
    }
}

impl GroupsAccumulator for GroupMoments {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        passing: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.resize(count);
        let present = GroupedValues::present(arguments, groups, passing)?;
        let (x, y) = (floats(&present.arrays[0]), present.arrays.get(1).map(floats));
        for (group, rows) in present.runs() {
            match y {
                _ if rows.len() == 1 => self.groups[group].add(x.get(rows.start), y.map_or(0.0, |y| y.get(rows.start))),
                Some(y) => self.groups[group].merge(Moments::of_pairs(x.slice(rows.clone()), y.slice(rows))),
                None => self.groups[group].merge(Moments::of(x.slice(rows))),
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.resize(count);
        let states: [&Float64Array; STATE.len()] = std::array::from_fn(|place| numbers(&states[place]));
        for (row, &group) in groups.iter().enumerate() {
            let [count, mean_x, mean_y, x, y, products] = states.map(|state| state.value(row));
            self.groups[group].merge(Moments { count, means: [mean_x, mean_y], squares: [x, y], products });
        }
        Ok(())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let groups = emit_to.take_needed(&mut self.groups);
        let state =
            |own: &Moments| [own.count, own.means[0], own.means[1], own.squares[0], own.squares[1], own.products];
        let column = |place: usize| Float64Array::from_iter_values(groups.iter().map(|own| state(own)[place]));
        Ok((0..STATE.len()).map(|place| Arc::new(column(place)) as ArrayRef).collect())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let groups = emit_to.take_needed(&mut self.groups);
        Ok(Arc::new(groups.iter().map(|moments| self.statistic.of(moments)).collect::<Float64Array>()))
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], passing: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        states_of_rows(Self::new(self.statistic), arguments, passing)
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<Moments>()
    }
}
