//! Small numbers that stand for the keys of rows, so that a table can do the work of a hash map.

use multiversion::multiversion;

/// A table for more codes than this would take longer to clear than a batch of rows to look up.
const MAX_CODES: u32 = 1 << 16;

/// A code for each row. Two rows have the same only if their keys are equal.
///
/// ```
/// use cytofusion_stats::codes;
///
/// let codes = codes::of_f64(&[-1.0, 4.0, -1.0], &[]).unwrap();
/// let first_rows = codes.map_by_example(|rows| Ok::<_, ()>(rows.iter().map(|&row| row as usize).collect()));
/// assert_eq!(first_rows, Ok(vec![0, 1, 0]));
/// assert!(codes::of_f64(&[0.5], &[]).is_none());
/// ```
#[derive(Debug)]
pub struct RowCodes {
    of_rows: Vec<u32>,
    /// Every code is below this.
    count: u32,
}

impl RowCodes {
    /// Codes for the pairs of this key and the `other`, unless they would be too many.
    pub fn and(mut self, other: &Self) -> Option<Self> {
        self.count = self.count.checked_mul(other.count).filter(|&count| count <= MAX_CODES)?;
        let pair = |own: u32, theirs: u32| own.wrapping_mul(other.count).wrapping_add(theirs);
        self.of_rows.iter_mut().zip(&other.of_rows).for_each(|(own, &theirs)| *own = pair(*own, theirs));
        Some(self)
    }

    /// Gives the `missing` rows a code of their own.
    #[must_use]
    pub fn with_missing(mut self, missing: &[usize]) -> Self {
        missing.iter().for_each(|&row| self.of_rows[row] = self.count);
        self.count += u32::from(!missing.is_empty());
        self
    }

    /// A number for each row. `look_up` is given the first row with each code, and returns the numbers of those rows.
    pub fn map_by_example<E>(&self, look_up: impl FnOnce(Vec<u32>) -> Result<Vec<usize>, E>) -> Result<Vec<usize>, E> {
        Lookup(vec![None; self.count as usize]).map(&self.of_rows, look_up)
    }
}

/// The numbers of the codes that have been looked up, by code.
#[derive(Debug, Default)]
pub struct Lookup<T>(Vec<Option<T>>);

impl<T: Copy + Default> Lookup<T> {
    /// The number of each of `codes`. `look_up` is given the first row with each new code, and returns their numbers.
    pub fn map<E>(&mut self, codes: &[u32], look_up: impl FnOnce(Vec<u32>) -> Result<Vec<T>, E>) -> Result<Vec<T>, E> {
        let mut examples = Vec::new();
        for (row, &code) in codes.iter().enumerate() {
            if self.0.get(code as usize).is_none_or(Option::is_none) {
                self.0.resize(self.0.len().max(code as usize + 1), None);
                self.0[code as usize] = Some(T::default());
                examples.push(row as u32);
            }
        }
        if !examples.is_empty() {
            for (&row, number) in examples.iter().zip(look_up(examples.clone())?) {
                self.0[codes[row as usize] as usize] = Some(number);
            }
        }
        Ok(codes.iter().map(|&code| self.0[code as usize].unwrap_or_default()).collect())
    }

    /// The memory that the table takes, in bytes.
    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

macro_rules! codes_of_integers {
    ($name:ident, $integer:ty) => {
        /// Gives each row a code for its integer. Returns `None` if the values lie too far apart.
        #[multiversion(targets("x86_64+avx2"))]
        pub fn $name(values: &[$integer]) -> Option<RowCodes> {
            let (mut least, mut most) = (<$integer>::MAX, <$integer>::MIN);
            for &value in values {
                (least, most) = (least.min(value), most.max(value));
            }
            let span = u32::try_from(most.abs_diff(least)).ok().filter(|&span| span < MAX_CODES)?;
            let mut of_rows = vec![0; values.len()];
            for (code, value) in of_rows.iter_mut().zip(values) {
                *code = value.wrapping_sub(least) as u32;
            }
            Some(RowCodes { of_rows, count: span + 1 })
        }
    };
}

macro_rules! codes_of_floats {
    ($name:ident, $float:ty) => {
        /// Gives each row a code for its float. Returns `None` unless all but the `missing` rows are whole numbers that
        /// lie close together.
        #[multiversion(targets("x86_64+avx2"))]
        pub fn $name(values: &[$float], missing: &[usize]) -> Option<RowCodes> {
            // Adding 1.5 times the power of two at which floats are one apart leaves a small whole number in the last
            // bits. Unlike a cast, that vectorises.
            const SHIFT: $float = 1.5 / <$float>::EPSILON;
            let in_last_bits = |value: $float| (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i32;
            let is_exact = |value: $float| (in_last_bits(value) as $float == value) & (value.abs() < SHIFT / 4.0);
            let (mut whole, mut inexact) = (vec![0; values.len()], 0_usize);
            for (whole, &value) in whole.iter_mut().zip(values) {
                *whole = in_last_bits(value);
                inexact = inexact.wrapping_add(usize::from(!is_exact(value)));
            }
            let present = (0..values.len()).find(|row| missing.binary_search(row).is_err()).map_or(0, |row| whole[row]);
            missing.iter().for_each(|&row| whole[row] = present);
            (inexact == missing.iter().filter(|&&row| !is_exact(values[row])).count()).then(|| of_i32(&whole))?
        }
    };
}

codes_of_integers!(of_u32, u32);
codes_of_integers!(of_i32, i32);
codes_of_integers!(of_i64, i64);
codes_of_floats!(of_f32, f32);
codes_of_floats!(of_f64, f64);

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn rows_share_a_code_exactly_when_their_keys_are_equal() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let odd = [0.5, -0.0, 1e-30, 3e6, 16_777_216.0, 4_294_967_296.0, -1e30, f32::INFINITY, f32::NAN];
        let mut coded = 0;
        for _ in 0..500 {
            let mut keys: Vec<f32> = (0..40).map(|_| random.random_range(-4..4) as f32).collect();
            keys[random.random_range(0..8)] = *odd.choose(&mut random).unwrap();
            let missing: Vec<usize> = (0..40).filter(|_| random.random_bool(0.3)).collect();
            let others: Vec<i64> = (0..40).map(|_| i64::MAX - random.random_range(0..2)).collect();
            let key = |row: usize| ((!missing.contains(&row)).then_some(keys[row]), others[row]);
            let expected: Vec<_> = (0..40).map(|row| (0..40).position(|first| key(first) == key(row))).collect();
            let doubles: Vec<f64> = keys.iter().map(|&key| key.into()).collect();
            for codes in [of_f32(&keys, &missing), of_f64(&doubles, &missing)].into_iter().flatten() {
                let pairs = codes.with_missing(&missing).and(&of_i64(&others).unwrap()).unwrap();
                let found = pairs.map_by_example(|rows| Ok::<_, ()>(rows.iter().map(|&row| row as usize).collect()));
                assert_eq!(found.unwrap().into_iter().map(Some).collect::<Vec<_>>(), expected);
                coded += 1;
            }
        }
        assert!((200..600).contains(&coded), "{coded}");
    }
}
