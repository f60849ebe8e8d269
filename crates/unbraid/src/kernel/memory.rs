//! Large buffers. Filling fresh memory costs more in page faults than in copying, unless the
//! pages are huge.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};

use ndarray::Array2;

use super::Sample;

/// `len` zeros, in huge pages where the system has them; `None` if the memory is not there.
pub fn zeros<T: Sample>(len: usize) -> Option<Vec<T>> {
    if len == 0 {
        return Some(Vec::new());
    }
    let layout = Layout::array::<T>(len).ok()?;
    // SAFETY: the layout's size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return None;
    }
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = start.align_offset(HUGE_PAGE);
        if layout.size() >= 2 * HUGE_PAGE && skipped < HUGE_PAGE {
            // SAFETY: the range lies within the allocation, and the advice changes no contents.
            unsafe {
                libc::madvise(
                    start.add(skipped).cast(),
                    layout.size() - skipped,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
    // SAFETY: the global allocator gave this layout, and zero bits are a valid f32 or f64.
    Some(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}

/// The same as a row-major array, for a result that the caller's input has shown to fit.
pub(crate) fn array<T: Sample>((rows, columns): (usize, usize)) -> Array2<T> {
    let zeros = zeros(rows * columns).expect("out of memory");
    Array2::from_shape_vec((rows, columns), zeros).expect("the length fits the shape")
}

/// Asks the cache for as much again as `values`, from where they end. The hardware loses the trail
/// of a stream that is read in short bursts.
#[inline]
pub(crate) fn prefetch_after<T>(values: &[T]) {
    let end = values.as_ptr_range().end.cast::<i8>();
    for _line in (0..size_of_val(values).min(1 << 13)).step_by(64).map(|at| end.wrapping_add(at)) {
        // SAFETY: a prefetch reads nothing, so any address will do.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_zeros_or_refuses() {
        for len in [0, 3, 1 << 20] {
            assert_eq!(zeros(len), Some(vec![0.0_f32; len]));
        }
        assert_eq!(zeros::<f64>(usize::MAX / 4), None);
    }
}
