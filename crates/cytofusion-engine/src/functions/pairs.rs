//! The accumulator of an aggregate that needs all its rows, two numbers each.

use arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;

use super::arguments::list;

pub(super) type Pair = (f64, f64);

#[derive(Debug)]
pub(super) struct Pairs {
    pairs: Vec<Pair>,
    /// Checks some rows, and leaves out those with a missing number.
    read: fn(&ArrayRef, &ArrayRef) -> Result<Vec<Pair>>,
    finish: fn(&[Pair]) -> Result<ScalarValue>,
}

impl Pairs {
    pub fn boxed(
        read: fn(&ArrayRef, &ArrayRef) -> Result<Vec<Pair>>,
        finish: fn(&[Pair]) -> Result<ScalarValue>,
    ) -> Box<dyn Accumulator> {
        Box::new(Self { pairs: Vec::new(), read, finish })
    }
}

impl Accumulator for Pairs {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.pairs.extend((self.read)(&arguments[0], &arguments[1])?);
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let (first, second): (Vec<f64>, Vec<f64>) = std::mem::take(&mut self.pairs).into_iter().unzip();
        Ok(vec![list(Float64Array::from(first)), list(Float64Array::from(second))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let lists = states[0].as_list::<i32>().iter().zip(states[1].as_list::<i32>().iter());
        lists.filter_map(|(first, second)| Some([first?, second?])).try_for_each(|pair| self.update_batch(&pair))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // Sorting makes the sums the same in whatever order the rows came.
        self.pairs.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        (self.finish)(&self.pairs)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.pairs.capacity() * size_of::<Pair>()
    }
}
