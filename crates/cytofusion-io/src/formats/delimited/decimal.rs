//! Parsing the plain decimals that make up nearly all of an export, such as `-12.345678901234567`.
//!
//! A general parser branches on each of the last digits, and measurements differ in length unpredictably. This one
//! takes eight digits at a time whatever their number, and leaves every other form to the general parser. It finds
//! the field's end first, so that the processor can start on the next field before this one is done.

/// The most digits that always fit in a `u64`.
const MAX_DIGITS: usize = 19;

/// The bytes that are looked at: a word for the sign and the whole part, three for the fraction, and room to spare.
const WINDOW: usize = 40;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// For each count of decimal places k: 10^k, the bits that it takes, and 2^(62 + bits) / 10^k rounded down.
const POWERS: [(u64, u32, u64); MAX_DIGITS + 1] = {
    let (mut powers, mut places) = ([(0, 0, 0); MAX_DIGITS + 1], 0);
    while places <= MAX_DIGITS {
        let power = 10_u64.pow(places as u32);
        let bits = power.ilog2() + 1;
        powers[places] = (power, bits, ((1_u128 << (62 + bits)) / power as u128) as u64);
        places += 1;
    }
    powers
};

/// The nearest double to the field with which `text` starts, and the field's length.
#[inline(always)]
pub(super) fn parse(text: &[u8; WINDOW], separator: u8) -> Option<(f64, usize)> {
    // An array's `map` is not inlined here, which costs a tenth of the parsing.
    let end = |at: usize| bytes_before(separator, word(text, at));
    let ends = [end(0), end(8), end(16)];
    let length = ends[0] + ends[0] / 8 * (ends[1] + ends[1] / 8 * ends[2]);
    let sign = usize::from(text[0] == b'-');
    let point = bytes_before(b'.', word(text, 0)).min(length);
    let places = length.saturating_sub(point + 1);
    let (whole, mut others) = digits(word(text, sign), point.saturating_sub(sign));
    if point <= sign || point == 8 || places + point - sign - usize::from(whole == 0) > MAX_DIGITS {
        return None;
    }

    let mut number = whole;
    for first in [0, 8, 16] {
        let count = places.saturating_sub(first).min(8);
        let (more, more_others) = digits(word(text, point + 1 + first), count);
        number = number.wrapping_mul(POWERS[count].0).wrapping_add(more);
        others |= more_others;
    }
    let magnitude = scaled(number, places).filter(|_| others == 0)?;
    Some((f64::from_bits(magnitude.to_bits() | (sign as u64) << 63), length))
}

#[inline(always)]
fn word(text: &[u8; WINDOW], at: usize) -> u64 {
    text[at..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

/// The place of the first `byte` in `word`, or 8.
#[inline(always)]
fn bytes_before(byte: u8, word: u64) -> usize {
    let differences = word ^ (u64::from(byte) * EACH_BYTE);
    (differences.wrapping_sub(EACH_BYTE) & !differences & (0x80 * EACH_BYTE)).trailing_zeros() as usize / 8
}

/// The value of the first `count` bytes of `word`, and a number that is not zero if any of them is no digit.
#[inline(always)]
fn digits(word: u64, count: usize) -> (u64, u64) {
    // Two shifts can move all 64 bits out, which one cannot without a branch.
    let half_shift = 32_u32.wrapping_sub(4 * count as u32);
    let digits = (word ^ (0x30 * EACH_BYTE)).wrapping_shl(half_shift).wrapping_shl(half_shift);
    let others = (digits.wrapping_add(0x76 * EACH_BYTE) | digits) & (0x80 * EACH_BYTE);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, others)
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

    /// The whole of `text` as a number, if it takes the quick way.
    fn quickly(text: &str, next: u8) -> Option<f64> {
        let mut window = [b'7'; WINDOW];
        window[..text.len()].copy_from_slice(text.as_bytes());
        window[text.len()] = next;
        parse(&window, next).inspect(|&(_, length)| assert_eq!(length, text.len())).map(|(number, _)| number)
    }

    #[test]
    fn every_number_is_the_one_that_the_standard_library_reads() {
        let (mut random, mut taken) = (ChaCha8Rng::seed_from_u64(1), 0);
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
            if let Some(number) = quickly(&text, [b',', b'\t', b'/', b':', 0xFF][case % 5]) {
                assert_eq!(number.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 200_000, "{taken}");
    }

    #[test]
    fn zeros_keep_their_signs_and_other_forms_are_left() {
        for text in ["0", "-0", "0.0", "-0.000", "0.9999999999999999999", "9999999.999999999999", "5."] {
            assert_eq!(quickly(text, b',').map(f64::to_bits), text.parse().ok().map(f64::to_bits), "{text}");
        }
        for text in ["", "-", ".5", "-.5", "+5", "1e5", "1.5e5", "nan", "1.2.3", "--1", "1/2", "1.5:", "12345678.5"] {
            assert_eq!(quickly(text, b','), None, "{text}");
        }
    }
}
