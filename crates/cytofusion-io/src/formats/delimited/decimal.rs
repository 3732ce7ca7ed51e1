//! Parsing the plain decimals that make up nearly all of an export, such as `-12.345678901234567`.
//!
//! A general parser branches on each of the last digits, and measurements differ in length unpredictably. This one
//! takes sixteen digits at a time whatever their number, and leaves every other form to the general parser. It finds
//! the number's end first, so that the processor can start on the next field before this one is done.

use bytemuck::cast;
use wide::{i16x8, i32x4, u8x16, u16x8};

/// The most digits that always fit in a `u64`.
const MAX_DIGITS: usize = 19;

/// The last decimal places are the *tail*, which is one vector. The digits before them are the *head*, which is one
/// word.
pub(super) const TAIL: usize = 16;

/// The bytes that are looked at: room for a tail before the number, and two vectors from its start.
const WINDOW: usize = 48;

/// The sixteen bytes from place k on keep the last k bytes of a tail.
const TAIL_MASKS: [[u8; TAIL]; 2] = [[0; TAIL], [0xFF; TAIL]];

/// For each count of decimal places k: 10^k, the bits that it takes, and 2^(62 + bits) / 10^k rounded down.
const POWERS: [(u64, u32, u64); MAX_DIGITS + 1] = {
    let mut powers = [(0, 0, 0); MAX_DIGITS + 1];
    let mut places = 0;
    while places <= MAX_DIGITS {
        let power = 10_u64.pow(places as u32);
        let bits = power.ilog2() + 1;
        powers[places] = (power, bits, ((1_u128 << (62 + bits)) / power as u128) as u64);
        places += 1;
    }
    powers
};

/// The nearest double to the decimal that starts [`TAIL`] bytes into `window`, and its length.
#[inline(always)]
pub(super) fn parse(window: &[u8; WINDOW]) -> Option<(f64, usize)> {
    let text = &window[TAIL..];
    let sign = usize::from(text[0] == b'-');
    let stops = (non_digits(text) | non_digits(&text[TAIL..]) << TAIL) & !(sign as u32);
    let point = stops.trailing_zeros() as usize;
    if point == sign || point >= 8 {
        return None;
    }
    let length = if text[point] == b'.' { (stops & (stops - 1)).trailing_zeros() as usize } else { point };
    let places = length.saturating_sub(point + 1);
    let whole_digits = point - sign;
    let is_under_one = whole_digits == 1 && text[sign] == b'0';
    if places + whole_digits > MAX_DIGITS + usize::from(is_under_one) {
        return None;
    }

    let tail_digits = places.min(TAIL);
    let mask = vector(&TAIL_MASKS.as_flattened()[tail_digits..]);
    let tail = sixteen_digits((vector(&window[length..]) - u8x16::splat(b'0')) & mask);
    let before_point = (1 << (8 * whole_digits)) - 1;
    let without_point = word(&text[sign..]) & before_point | word(&text[sign + 1..]) & !before_point;
    let head = first_digits(without_point, whole_digits + places - tail_digits);
    let magnitude = scaled(head.wrapping_mul(POWERS[tail_digits].0).wrapping_add(tail), places)?;
    Some((f64::from_bits(magnitude.to_bits() | (sign as u64) << 63), length))
}

#[inline(always)]
fn word(text: &[u8]) -> u64 {
    text.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

#[inline(always)]
fn vector(text: &[u8]) -> u8x16 {
    text.first_chunk().map_or(u8x16::ZERO, |&bytes| u8x16::from(bytes))
}

/// A bit for each of the first sixteen bytes that is no digit.
#[inline(always)]
fn non_digits(text: &[u8]) -> u32 {
    let values = vector(text) - u8x16::splat(b'0');
    values.max(u8x16::splat(10)).simd_eq(values).to_bitmask()
}

/// The number that the first `count` bytes of `word` spell, which are one to eight digits.
#[inline(always)]
fn first_digits(word: u64, count: usize) -> u64 {
    let digits = (word & 0x0F0F_0F0F_0F0F_0F0F).wrapping_shl(64_u32.wrapping_sub(8 * count as u32));
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn sixteen_digits(digits: u8x16) -> u64 {
    let pairs: i16x8 = cast((cast::<_, u16x8>(digits) * u16x8::splat(10 << 8 | 1)) >> 8_u32);
    let fours: i32x4 = pairs.dot(i16x8::from([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(cast([fours, fours]));
    let [high, low, ..] = fours.dot(i16x8::from([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    (high as u64).wrapping_mul(100_000_000).wrapping_add(low as u64)
}

/// The nearest double to `digits / 10^places`. `None` if that lies too near the middle of two to tell.
#[inline(always)]
fn scaled(digits: u64, places: usize) -> Option<f64> {
    let (_, bits, reciprocal) = POWERS[places];
    let shift = (digits | 1).leading_zeros();
    // The reciprocal and the product are both rounded down, so the true product is less than 2 above this.
    let product = ((u128::from(digits << shift) * u128::from(reciprocal)) >> 64) as i64;
    let power_of_two = f64::from_bits(u64::from((1023_u32 + 2).wrapping_sub(shift + bits)) << 52);
    (product as f64 == product.wrapping_add(2) as f64 || digits == 0).then_some(product as f64 * power_of_two)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The number at the start of `text` and its length, if it takes the quick way.
    fn quickly(text: &str, next: u8) -> Option<(f64, usize)> {
        let around = [&[b'7'; TAIL], text.as_bytes(), &[next], &[b'7'; WINDOW]].concat();
        parse(around.first_chunk()?)
    }

    #[test]
    fn every_number_is_the_one_that_the_standard_library_reads() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut taken = 0;
        for case in 0..400_000 {
            let number = random.random_range(-1.0..1.0) * 10_f64.powi(random.random_range(-3..9));
            let text = match case % 4 {
                0 => number.to_string(),
                1 => format!("{number:.*}", random.random_range(0..24)),
                2 => (number as f32).to_string(),
                // As near to the middle of two doubles as 19 digits come.
                _ => {
                    let middle =
                        (random.random_range(1_u128 << 52..9 << 52) | 1) * 10_u128.pow(18) + (10_u128.pow(18) / 2);
                    let digits = (middle >> 52).to_string();
                    format!("{}.{}", &digits[..1], &digits[1..])
                }
            };
            if let Some((number, length)) = quickly(&text, [b',', b'\t', b'/', b':', 0xFF][case % 5]) {
                assert_eq!(number.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
                assert_eq!(length, text.len(), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 200_000, "{taken}");
    }

    #[test]
    fn zeros_keep_their_signs_and_other_forms_are_left() {
        for text in ["0", "-0", "0.0", "-0.000", "0.9999999999999999999", "9999999.999999999999", "5."] {
            let bits = quickly(text, b',').map(|(number, length)| (number.to_bits(), length));
            assert_eq!(bits, Some((text.parse::<f64>().unwrap().to_bits(), text.len())), "{text}");
        }
        for text in ["", "-", ".5", "-.5", "+5", "1e5", "1.5e5", "nan", "1.2.3", "--1", "1/2", "1.5:", "12345678.5"] {
            assert!(quickly(text, b',').is_none_or(|(_, length)| length < text.len()), "{text}");
        }
    }
}
