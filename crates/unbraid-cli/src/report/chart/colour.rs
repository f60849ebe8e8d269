//! Colours that colour-blind readers can tell apart, and pictures made of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::ArrayView2;

/// The colour of the `n`th series.
pub(super) fn series(n: usize) -> &'static str {
    const COLOURS: [&str; 8] =
        ["#0b69b0", "#d55e00", "#009e73", "#b8559a", "#e69f00", "#56b4e9", "#39424e", "#8c7a3b"];
    COLOURS[n % COLOURS.len()]
}

/// Red, green and blue for a value from −1 (blue) through 0 (white) to 1 (red); grey for NaN.
pub(super) fn shade(value: f64) -> [u8; 3] {
    const STOPS: [[u8; 3]; 5] =
        [[24, 88, 160], [130, 186, 218], [250, 250, 250], [244, 160, 124], [172, 24, 43]];
    if value.is_nan() {
        return [200; 3];
    }
    let place = (value.clamp(-1.0, 1.0) + 1.0) * 2.0;
    let stop = (place as usize).min(STOPS.len() - 2);
    std::array::from_fn(|part| {
        let (from, to) = (f64::from(STOPS[stop][part]), f64::from(STOPS[stop + 1][part]));
        (from + (to - from) * (place - stop as f64)).round() as u8
    })
}

/// A data URL of a BMP picture with one [`shade`]d pixel for each value.
pub(super) fn bitmap(values: ArrayView2<f64>) -> String {
    const HEADER: usize = 54;
    let (height, width) = values.dim();
    let stride = (3 * width).next_multiple_of(4);
    let one_plane_of_24_bits = 1 | 24 << 16;
    let header = [HEADER + stride * height, 0, HEADER, 40, width, height, one_plane_of_24_bits];
    let mut file = b"BM".to_vec();
    file.extend(header.into_iter().flat_map(|field| (field as u32).to_le_bytes()));
    file.resize(HEADER, 0);
    // The format runs from the bottom row up, and from blue to red.
    for row in values.outer_iter().rev() {
        let end = file.len() + stride;
        file.extend(row.iter().flat_map(|&value| shade(value).into_iter().rev()));
        file.resize(end, 0);
    }
    format!("data:image/bmp;base64,{}", BASE64_STANDARD.encode(file))
}
