//! The range of values that an encoding must hold.

use ndarray::{ArrayView1, ArrayView2};

/// The least and the greatest value of each channel, missing ones aside.
pub fn extents(data: ArrayView2<f64>) -> Vec<(f64, f64)> {
    if !data.is_standard_layout() || data.ncols() < 4 {
        return data.columns().into_iter().map(extent).collect();
    }
    let mut extents = vec![NO_EXTENT; data.ncols()];
    for row in data.rows() {
        let values = row.to_slice().expect("the rows are contiguous");
        extents.iter_mut().zip(values).for_each(|(extent, &value)| *extent = widen(*extent, value));
    }
    extents
}

pub fn extent(values: ArrayView1<f64>) -> (f64, f64) {
    let Some(values) = values.to_slice() else {
        return values.fold(NO_EXTENT, |extent, &value| widen(extent, value));
    };
    // Several at once, since each comparison must wait for the last.
    let (mut lanes, (groups, rest)) = ([NO_EXTENT; 8], values.as_chunks::<8>());
    groups
        .iter()
        .for_each(|group| lanes = std::array::from_fn(|lane| widen(lanes[lane], group[lane])));
    let rest = rest.iter().fold(NO_EXTENT, |extent, &value| widen(extent, value));
    lanes.into_iter().fold(rest, |all, lane| (all.0.min(lane.0), all.1.max(lane.1)))
}

const NO_EXTENT: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

#[inline(always)]
fn widen((least, greatest): (f64, f64), value: f64) -> (f64, f64) {
    (if value < least { value } else { least }, if value > greatest { value } else { greatest })
}
