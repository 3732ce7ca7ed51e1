//! Parsing the plain decimals that make up nearly all of an export, such as `-12.345678901234567`.
//!
//! A general parser branches on each of the last digits, and measurements differ in length unpredictably. This one
//! takes eight digits at a time whatever their number, and leaves every other form to the general parser.

/// The most digits that always fit in a `u64`.
const MAX_DIGITS: usize = 19;

/// The bytes that are looked at: a sign, seven digits, a point and three words of digits, with room to spare.
const WINDOW: usize = 40;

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

/// The nearest double to the digits and fraction with which `text` starts, and their length in bytes.
#[inline(always)]
pub(super) fn parse(text: &[u8; WINDOW]) -> Option<(f64, usize)> {
    let is_negative = text[0] == b'-';
    let signed = |number: f64| f64::from_bits(number.to_bits() | u64::from(is_negative) << 63);
    let (whole, whole_digits) = leading_digits(text, usize::from(is_negative), true);
    let point = usize::from(is_negative) + whole_digits;
    if !(1..8).contains(&whole_digits) {
        return None;
    } else if text[point] != b'.' {
        return Some((signed(whole as i64 as f64), point));
    }

    let (mut digits, mut places) = (whole, 0);
    for word in 0..3 {
        let (more, count) = leading_digits(text, point + 1 + 8 * word, places == 8 * word);
        digits = digits.wrapping_mul(POWERS[count].0).wrapping_add(more);
        places += count;
    }
    if places + whole_digits - usize::from(whole == 0) > MAX_DIGITS || places == 0 {
        return None;
    }
    Some((signed(scaled(digits, places)?), point + 1 + places))
}

/// The value and the count of up to eight digits from `at` on; none unless they are `wanted`.
#[inline(always)]
fn leading_digits(text: &[u8; WINDOW], at: usize, wanted: bool) -> (u64, usize) {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let word = text[at..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes)) ^ (0x30 * EACH_BYTE);
    // A byte's top bit is set if it is above nine. A carry can only spoil the bytes after such a one.
    let others = (word.wrapping_add(0x76 * EACH_BYTE) | word) & (0x80 * EACH_BYTE);
    let count = (others | u64::from(!wanted)).trailing_zeros() / 8;
    let digits = word.unbounded_shl(64 - 8 * count);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

/// The nearest double to `digits / 10^places`. `None` if that lies too near the middle of two to tell.
#[inline(always)]
fn scaled(digits: u64, places: usize) -> Option<f64> {
    let (_, bits, reciprocal) = POWERS[places];
    let shift = (digits | 1).leading_zeros();
    // The reciprocal and the product are both rounded down, so the true product is less than 2 above this.
    let product = ((u128::from(digits << shift) * u128::from(reciprocal)) >> 64) as i64;
    let power_of_two = f64::from_bits(u64::from(1023 + 2 - shift - bits) << 52);
    (product as f64 == (product + 2) as f64 || digits == 0).then_some(product as f64 * power_of_two)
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
        parse(&window).filter(|&(_, length)| length == text.len()).map(|(number, _)| number)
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
        for text in ["0", "-0", "0.0", "-0.000", "0.9999999999999999999", "9999999.999999999999"] {
            assert_eq!(quickly(text, b',').map(f64::to_bits), text.parse().ok().map(f64::to_bits), "{text}");
        }
        for text in ["", "-", ".5", "5.", "+5", "1e5", "1.5e5", "nan", "1.2.3", "--1"] {
            assert_eq!(quickly(text, b','), None, "{text}");
        }
    }
}
