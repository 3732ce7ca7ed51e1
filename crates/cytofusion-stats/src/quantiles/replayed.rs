//! Exact order statistics of a sample that is too large to hold, in up to six passes over it.

use crate::values::Values;

/// Shows the same parts of a sample to a visitor each time that it is called.
pub type Replay<'a> = &'a dyn Fn(&mut dyn FnMut(Values));

/// Each pass splits a segment into up to 2¹² pieces.
const BITS: u32 = 12;

pub(crate) struct Replayed<'a> {
    parts: Replay<'a>,
    pub len: usize,
    whole: Segment,
}

/// Some values that are adjacent in the sorted sample.
#[derive(Clone, Copy, PartialEq)]
struct Segment {
    /// The index of the segment's first value in the sorted sample.
    start: usize,
    len: usize,
    /// The sort keys of the segment's first and last values.
    low: u64,
    high: u64,
}

impl Segment {
    const EMPTY: Self = Self { start: 0, len: 0, low: u64::MAX, high: 0 };

    #[inline]
    fn add(&mut self, key: u64) {
        // Cannot overflow: `len` counts values that were visited one by one.
        self.len = self.len.wrapping_add(1);
        (self.low, self.high) = (self.low.min(key), self.high.max(key));
    }
}

impl<'a> Replayed<'a> {
    pub fn new(parts: Replay<'a>) -> Option<Self> {
        let mut whole = Segment::EMPTY;
        parts(&mut |part| part.for_each_present(|value| whole.add(key(value))));
        (whole.len > 0).then_some(Self { parts, len: whole.len, whole })
    }

    /// The values at the ascending `indices` of the sorted sample. Each pass narrows the segment around each index,
    /// until all its values are equal.
    pub fn values_at(self, indices: &[usize]) -> Vec<f64> {
        let mut around = vec![self.whole; indices.len()];
        loop {
            let mut open: Vec<Segment> = around.iter().copied().filter(|segment| segment.low < segment.high).collect();
            open.dedup();
            if open.is_empty() {
                return around.iter().map(|segment| value(segment.low)).collect();
            }
            let pieces = self.split(&open);
            for (segment, &index) in around.iter_mut().zip(indices).filter(|(segment, _)| segment.low < segment.high) {
                *segment = pieces[pieces.partition_point(|piece| piece.start + piece.len <= index)];
            }
        }
    }

    /// Splits each of the ascending `segments` in one pass over the sample, and returns the pieces in order.
    fn split(&self, segments: &[Segment]) -> Vec<Segment> {
        let shift = |segment: &Segment| ((segment.high - segment.low).ilog2() + 1).saturating_sub(BITS);
        let shifts: Vec<u32> = segments.iter().map(shift).collect();
        let mut pieces = vec![Segment::EMPTY; segments.len() << BITS];
        (self.parts)(&mut |part| {
            part.for_each_present(|value| {
                let key = key(value);
                let at = segments.partition_point(|segment| segment.high < key);
                if let Some(segment) = segments.get(at).filter(|segment| segment.low <= key) {
                    // Cannot overflow: `key` is in the segment, the shift is below 64, and the piece below 2¹².
                    let piece = key.wrapping_sub(segment.low).wrapping_shr(shifts[at]) as usize;
                    pieces[(at << BITS).wrapping_add(piece)].add(key);
                }
            });
        });
        for (segment, pieces) in segments.iter().zip(pieces.chunks_mut(1 << BITS)) {
            let mut start = segment.start;
            for piece in pieces {
                piece.start = start;
                // Cannot overflow: the pieces hold no more values than were visited.
                start = start.wrapping_add(piece.len);
            }
            // The counts disagree only if a replay broke off. A constant segment then ends the search, whose answer the
            // caller discards.
            if start != segment.start + segment.len {
                return vec![Segment { high: self.whole.low, ..self.whole }];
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
