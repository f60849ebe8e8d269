//! The number at the start of some text.
//!
//! Signs and digit counts change at random from cell to cell, so a parser that branches on each
//! character spends its time on wrong guesses. Short decimals are read eight bytes at once instead.

const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
const ONES: u64 = 0x0101_0101_0101_0101;

/// The number and its length in bytes. With a decimal comma, only short numbers are found.
#[inline(always)]
pub fn leading_number(text: &[u8], decimal: u8) -> Option<(f64, usize)> {
    let short = text.first_chunk().and_then(|text| short_decimal(text, decimal));
    short.or_else(|| {
        let (number, length) = fast_float2::parse_partial(text).ok()?;
        (decimal == b'.' || !text[..length].contains(&b'.')).then_some((number, length))
    })
}

/// Up to 7 digits before the mark and 8 after. Such a number is the quotient of two that are
/// exact in f64, so one division rounds it correctly.
#[inline(always)]
fn short_decimal(text: &[u8; 24], decimal: u8) -> Option<(f64, usize)> {
    let sign = usize::from(text[0] == b'-');
    let (whole, before) = digits(text, sign);
    let mark = sign + before;
    let (fraction, after) = if text[mark] == decimal { digits(text, mark + 1) } else { (0, 0) };
    let end = mark + after + usize::from(after > 0);
    if !(1..8).contains(&before) || matches!(text[end], b'0'..=b'9' | b'e' | b'E' | b'.') {
        return None;
    }
    let size = (whole * POWERS[after] + fraction) as i64 as f64 / POWERS[after] as i64 as f64;
    Some((f64::from_bits(size.to_bits() | (sign as u64) << 63), end))
}

/// The value and the count of up to eight digits from `at`.
#[inline(always)]
fn digits(text: &[u8; 24], at: usize) -> (u64, usize) {
    let word = u64::from_le_bytes(*text[at..].first_chunk().expect("at most 10 bytes come before"))
        ^ (0x30 * ONES);
    // A byte is no digit if it is now over 9. A carry can only spoil the bytes after such a one.
    let count = ((word.wrapping_add(0x76 * ONES) | word) & (0x80 * ONES)).trailing_zeros() / 8;
    let singles = word.unbounded_shl(64 - 8 * count);
    let pairs = singles.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn agrees_with_the_standard_library(
            number in "-?[0-9]{1,10}(\\.[0-9]{0,11})?(e-?[0-9])?",
            rest in "[;\n\t /:é][0-9;.é]{0,30}",
        ) {
            let (found, length) = leading_number(format!("{number}{rest}").as_bytes(), b'.').unwrap();
            prop_assert_eq!((found.to_bits(), length), (number.parse::<f64>().unwrap().to_bits(), number.len()));

            let with_comma = leading_number(format!("{}{rest}", number.replace('.', ",")).as_bytes(), b',');
            prop_assert!(with_comma.is_none_or(|(same, end)| end < length || same.to_bits() == found.to_bits()));
        }
    }
}
