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

/// Up to 15 characters, with at most 8 digits on each side of the mark. Such a number is the
/// quotient of two that are exact in f64, so one division rounds it correctly.
#[inline(always)]
fn short_decimal(text: &[u8; 24], decimal: u8) -> Option<(f64, usize)> {
    // The next cell cannot start until `end` is known, so that is found first, in few steps.
    let [low, high] = [0, 8].map(|at| {
        // A byte is no digit if it is over 9 here. A carry can only spoil those after the number.
        let word = word(text, at);
        u128::from((word.wrapping_add(0x76 * ONES) | word) & (0x80 * ONES))
    });
    let sign = usize::from(text[0] == b'-');
    let others = (low | high << 64) ^ (sign as u128) << 7;
    let mark = others.trailing_zeros() as usize / 8;
    let next = (others & others.wrapping_sub(1)).trailing_zeros() as usize / 8;
    let (end, after) =
        if text[mark] == decimal { (next, next.wrapping_sub(mark + 1)) } else { (mark, 0) };
    let before = mark - sign;
    if end > 15
        || !(1..=8).contains(&before)
        || after > 8
        || matches!(text[end], b'e' | b'E' | b'.')
    {
        return None;
    }
    let digits =
        value(word(text, sign), before) * POWERS[after] + value(word(text, mark + 1), after);
    let size = digits as i64 as f64 / POWERS[after] as i64 as f64;
    Some((f64::from_bits(size.to_bits() | (sign as u64) << 63), end))
}

/// Eight bytes from `at`, with each digit turned into its value.
#[inline(always)]
fn word(text: &[u8; 24], at: usize) -> u64 {
    u64::from_le_bytes(*text[at..].first_chunk().expect("at most 16 bytes come before"))
        ^ (0x30 * ONES)
}

/// The number that the first `count` digits of a word spell.
#[inline(always)]
fn value(word: u64, count: usize) -> u64 {
    let singles = word.unbounded_shl(64 - 8 * count as u32);
    let pairs = singles.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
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
