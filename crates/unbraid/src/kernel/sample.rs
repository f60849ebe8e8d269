/// A precision that callers may hold their samples in: `f32` or `f64`.
pub trait Sample: ndarray::NdFloat + Into<f64> + Sealed {
    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

use sealed::Sealed;

/// Kernels rely on there being no other such type.
mod sealed {
    pub trait Sealed: faer::traits::ComplexField {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

impl Sample for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Sample for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}
