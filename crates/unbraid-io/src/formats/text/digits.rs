//! The number in a cell of known length, in the plain forms that programs write.
//!
//! Signs and digit counts change at random from cell to cell, so a parser that branches on each
//! character spends its time on wrong guesses. Digits are read eight at once instead.

/// The text from a cell's start: the longest number, and a word beyond it.
pub type Window = [u8; LONGEST + 8];
pub const LONGEST: usize = 32;

const ONES: u64 = 0x0101_0101_0101_0101;

const POWERS: [u64; 17] = {
    let (mut powers, mut exponent) = ([1; 17], 1);
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

const GREATEST_EXPONENT: i32 = 37;
/// Powers of ten from the greatest down: the leading 64 bits, and the exponent of two for the last.
const LEADING_BITS: [(u64, i32); 128] = {
    let (mut table, mut index) = ([(0, 0); 128], 0);
    let (mut bits, mut twos) = (10_u128.pow(GREATEST_EXPONENT as u32), 64);
    while index < table.len() {
        twos -= bits.leading_zeros() as i32;
        bits <<= bits.leading_zeros();
        table[index] = ((bits >> 64) as u64, twos);
        (bits, index) = (bits / 10, index + 1);
    }
    table
};

/// For each count of decimal places, the divisor of a positive and of a negative number. Digits
/// and divisor are both exact in f64, so one division rounds correctly.
const DIVISORS: [[f64; 2]; 8] = {
    let (mut divisors, mut places) = ([[0.0; 2]; 8], 0);
    while places < divisors.len() {
        divisors[places] = [POWERS[places] as f64, -(POWERS[places] as f64)];
        places += 1;
    }
    divisors
};

/// The number in the `count` characters after the `sign` (0 or 1), if those fit in one word.
#[inline(always)]
pub fn short_number(text: &Window, sign: usize, count: usize, decimal: u8) -> Option<f64> {
    if !(1..=8).contains(&count) {
        return None;
    }
    let (mut digits, mut places) = (word(text, sign, count), 0);
    if let marks @ 1.. = others(digits) {
        let mark = marks.trailing_zeros() / 8;
        digits ^= u64::from(decimal ^ b'0') << (8 * mark);
        if (digits >> (8 * mark)) as u8 != 0 || !marks.is_power_of_two() || count == 1 {
            return None;
        }
        // The digits before the mark move up into its place.
        digits += (digits & (marks - 1)) * 255;
        places = 7 - mark as usize;
    }
    Some(value(digits) as i64 as f64 / DIVISORS[places][sign])
}

/// The number that ends at `end`, if it has at most 8 digits before the mark and 19 in all, and
/// an exponent only as in `e-05`. A few that are hard to round are not found.
#[inline(always)]
pub fn long_number(text: &Window, sign: usize, mut end: usize, decimal: u8) -> Option<f64> {
    let whole = others(word(text, sign, 8)).trailing_zeros() as usize / 8;
    let mark = sign + whole;
    if whole == 0 || end > LONGEST || (mark < end && text[mark] != decimal) {
        return None;
    }
    let mut exponent = 0;
    if let [.., b'e' | b'E', sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9'] =
        text[..end]
    {
        // The comma lies between the two signs in ASCII.
        exponent =
            (i32::from(b',') - i32::from(sign)) * i32::from(10 * (tens - b'0') + (ones - b'0'));
        end -= 4;
    }
    let (whole, places) = (value(word(text, sign, whole)), end.saturating_sub(mark + 1));
    let digits = if places <= 8 {
        let fraction = word(text, mark + 1, places);
        (others(fraction) == 0).then(|| whole * POWERS[places] + value(fraction))?
    } else {
        let (first, second) = ((places - 8).min(8), places.saturating_sub(16).min(8));
        let words =
            [word(text, mark + 1, first), word(text, mark + 9, second), word(text, end - 8, 8)];
        if places > 24 || others(words[0]) | others(words[1]) | others(words[2]) != 0 {
            return None;
        }
        let high = (whole * POWERS[first] + value(words[0])).checked_mul(POWERS[second + 8])?;
        high.checked_add(value(words[1]) * POWERS[8] + value(words[2]))?
    };
    if places < 8 && exponent == 0 {
        return Some(digits as i64 as f64 / DIVISORS[places][sign]);
    }
    let size = scaled(digits, exponent - places as i32)?;
    Some(f64::from_bits(size.to_bits() | (sign as u64) << 63))
}

/// The `count` bytes from `at`, with each digit turned into its value, after enough zeros to make 8.
#[inline(always)]
fn word(text: &Window, at: usize, count: usize) -> u64 {
    let bytes = u64::from_le_bytes(*text[at..].first_chunk().expect("the window has room"));
    (bytes ^ (u64::from(b'0') * ONES)).unbounded_shl(64 - 8 * count as u32)
}

/// The top bit of each byte that is over 9. A carry can only spoil those after the first such.
#[inline(always)]
fn others(word: u64) -> u64 {
    (word.wrapping_add(0x76 * ONES) | word) & (0x80 * ONES)
}

/// The number that eight digits spell.
#[inline(always)]
fn value(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// `digits` times a power of ten, unless that lies too near the middle between two floats to tell.
#[inline(always)]
fn scaled(digits: u64, exponent: i32) -> Option<f64> {
    let &(power, twos) = LEADING_BITS.get((GREATEST_EXPONENT - exponent) as usize)?;
    let Some(top) = digits.checked_ilog2() else { return Some(0.0) };
    // The bits that are cut from the power and from the product come to less than 2 here.
    let least = ((u128::from(digits << (63 - top)) * u128::from(power)) >> 66) as i64;
    let unit = f64::from_bits(((1023 + twos + 66 - 63 + top as i32) as u64) << 52);
    (least as f64 == (least + 2) as f64).then_some(least as f64 * unit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Whether the number is found. What is found must be the standard library's value.
    fn is_found(number: &str, decimal: &str, rest: &str) -> bool {
        let text = format!("{}{rest:40}", number.replace('.', decimal));
        let (text, decimal) = (text.as_bytes().first_chunk().unwrap(), decimal.as_bytes()[0]);
        let (sign, end) = (usize::from(text[0] == b'-'), number.len());
        let found =
            [short_number(text, sign, end - sign, decimal), long_number(text, sign, end, decimal)];
        for found in found.into_iter().flatten() {
            assert_eq!(Ok(found.to_bits()), number.parse().map(f64::to_bits), "{number}");
        }
        found != [None; 2]
    }

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn agrees_with_the_standard_library(
            number in "-?[0-9]{1,10}(\\.0{0,9}[0-9]{0,20})?([eE][-+][0-9]{2})?|[-+.0-9e/:é]{1,9}",
            rest in "[;\n\t ][0-9;.é]{0,30}",
        ) {
            prop_assert_eq!(is_found(&number, ".", &rest), is_found(&number, ",", &rest));
        }
    }

    #[test]
    fn finds_nearly_all_that_programs_write() {
        let values = (1..5_000).map(|n| f64::from(n).sin() * 10_f64.powi(n % 8 - 3));
        let spellings =
            values.flat_map(|x| [format!("{x}"), format!("{x:.4}"), format!("{x:.12}E-07")]);
        assert!(spellings.filter(|number| !is_found(number, ".", "\n")).count() < 150);
    }

    #[test]
    fn rounds_rightly_next_to_a_tie() {
        // From 2^53 on, every odd number lies midway between two floats.
        for odd in ((1_u64 << 53) + 1..).step_by(2_000_000_002).take(2_000) {
            for near in [1000 * odd - 1, 1000 * odd, 1000 * odd + 1, 1000 * odd + 40] {
                let digits = near.to_string();
                let found = is_found(&format!("{}.{}e+15", &digits[..1], &digits[1..]), ".", "\n");
                assert!(found || near < 1000 * odd + 40);
            }
        }
    }
}
