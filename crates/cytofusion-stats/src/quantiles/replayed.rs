//! Exact order statistics of a sample that is too large to hold, in up to six passes over it.

use crate::Values;

/// Shows the same parts of a sample to a visitor each time that it is called.
pub type Replay<'a> = &'a dyn Fn(&mut dyn FnMut(Values));

/// Each pass cuts a stretch into up to 2¹² pieces.
const BITS: u32 = 12;

pub(crate) struct Replayed<'a> {
    parts: Replay<'a>,
    pub len: usize,
    whole: Stretch,
}

/// Some values that are adjacent in the sorted sample.
#[derive(Clone, Copy, PartialEq)]
struct Stretch {
    /// The index of the first.
    start: usize,
    len: usize,
    /// The keys of the first and the last.
    low: u64,
    high: u64,
}

impl Stretch {
    const EMPTY: Self = Self { start: 0, len: 0, low: u64::MAX, high: 0 };

    #[inline]
    fn add(&mut self, key: u64) {
        (self.len, self.low, self.high) = (self.len + 1, self.low.min(key), self.high.max(key));
    }
}

impl<'a> Replayed<'a> {
    pub fn new(parts: Replay<'a>) -> Option<Self> {
        let mut whole = Stretch::EMPTY;
        parts(&mut |part| part.for_each_present(|value| whole.add(key(value))));
        (whole.len > 0).then_some(Self { parts, len: whole.len, whole })
    }

    /// Narrows the stretch around each of the ascending `indices` until its values are all the same.
    pub fn values_at(self, indices: &[usize]) -> Vec<f64> {
        let mut around = vec![self.whole; indices.len()];
        loop {
            let mut open: Vec<Stretch> = around.iter().copied().filter(|stretch| stretch.low < stretch.high).collect();
            open.dedup();
            if open.is_empty() {
                return around.iter().map(|stretch| value(stretch.low)).collect();
            }
            let pieces = self.cut(&open);
            for (stretch, &index) in around.iter_mut().zip(indices).filter(|(stretch, _)| stretch.low < stretch.high) {
                *stretch = pieces[pieces.partition_point(|piece| piece.start + piece.len <= index)];
            }
        }
    }

    /// The pieces of the ascending `stretches`, in order.
    fn cut(&self, stretches: &[Stretch]) -> Vec<Stretch> {
        let shift = |stretch: &Stretch| ((stretch.high - stretch.low).ilog2() + 1).saturating_sub(BITS);
        let shifts: Vec<u32> = stretches.iter().map(shift).collect();
        let mut pieces = vec![Stretch::EMPTY; stretches.len() << BITS];
        (self.parts)(&mut |part| {
            part.for_each_present(|value| {
                let key = key(value);
                let at = stretches.partition_point(|stretch| stretch.high < key);
                if let Some(stretch) = stretches.get(at).filter(|stretch| stretch.low <= key) {
                    pieces[(at << BITS) + ((key - stretch.low) >> shifts[at]) as usize].add(key);
                }
            });
        });
        for (stretch, pieces) in stretches.iter().zip(pieces.chunks_mut(1 << BITS)) {
            let mut start = stretch.start;
            for piece in pieces {
                piece.start = start;
                start += piece.len;
            }
            // Only a replay that broke off leaves a gap. Closing it ends the search, whose answer is then discarded.
            if start != stretch.start + stretch.len {
                return vec![Stretch { high: self.whole.low, ..self.whole }];
            }
        }
        pieces
    }
}

const SIGN: u64 = 1 << 63;

/// An integer that sorts as the value does.
#[inline]
fn key(value: f64) -> u64 {
    // Adding zero turns −0.0 into 0.0.
    let bits = (value + 0.0).to_bits();
    bits ^ (((bits as i64) >> 63) as u64 | SIGN)
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}
