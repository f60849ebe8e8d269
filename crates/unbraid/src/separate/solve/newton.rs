//! The block-diagonal approximation to the Hessian of the ICA likelihood (Ablin, Cardoso and
//! Gramfort 2018), which couples each entry of a relative update with its transpose alone.

use ndarray::Array2;

/// Replaces G by H⁻¹ G. H has the 2 × 2 blocks `[[hᵢⱼ, 1], [1, hⱼᵢ]]`, where `curvature` gives
/// `hᵢⱼ = E[ψ′ᵢ yⱼ²]`, with their eigenvalues raised to at least `floor`.
pub fn precondition(
    gradient: &mut Array2<f64>,
    floor: f64,
    curvature: impl Fn(usize, usize) -> f64,
) {
    for i in 0..gradient.nrows() {
        gradient[(i, i)] /= (curvature(i, i) + 1.0).max(0.5);
        for j in 0..i {
            let (mut a, mut b) = (curvature(i, j), curvature(j, i));
            if a < floor || (a - floor) * (b - floor) < 1.0 {
                let lift = floor - 0.5 * (a + b - ((a - b).powi(2) + 4.0).sqrt());
                (a, b) = (a + lift, b + lift);
            }
            let (scale, own, other) = ((a * b - 1.0).recip(), gradient[(i, j)], gradient[(j, i)]);
            gradient[(i, j)] = scale * (b * own - other);
            gradient[(j, i)] = scale * (a * other - own);
        }
    }
}
