//! The block-diagonal approximation to the Hessian of the ICA likelihood (Ablin, Cardoso and
//! Gramfort 2018), which couples each entry of a relative update with its transpose alone.

use ndarray::Array2;

/// The inverse of each 2 × 2 block `[[hᵢⱼ, 1], [1, hⱼᵢ]]`, where `hᵢⱼ = E[ψ′ᵢ yⱼ²]`.
pub struct Preconditioner {
    own: Array2<f64>,
    transposed: Array2<f64>,
}

impl Preconditioner {
    /// Raises each block's eigenvalues to at least `floor`.
    pub fn new(curvature: &Array2<f64>, floor: f64) -> Self {
        let mut inverse =
            Self { own: curvature.clone(), transposed: Array2::zeros(curvature.dim()) };
        for i in 0..curvature.nrows() {
            inverse.own[(i, i)] = (curvature[(i, i)] + 1.0).max(0.5).recip();
            for j in 0..i {
                let (a, b) = (curvature[(i, j)], curvature[(j, i)]);
                let lift = (floor - 0.5 * (a + b - ((a - b).powi(2) + 4.0).sqrt())).max(0.0);
                let (a, b) = (a + lift, b + lift);
                let scale = (a * b - 1.0).recip();
                (inverse.own[(i, j)], inverse.own[(j, i)]) = (b * scale, a * scale);
                (inverse.transposed[(i, j)], inverse.transposed[(j, i)]) = (-scale, -scale);
            }
        }
        inverse
    }

    /// H⁻¹ G
    pub fn solve(&self, gradient: &Array2<f64>) -> Array2<f64> {
        let mut solved = &self.own * gradient;
        ndarray::Zip::from(&mut solved)
            .and(&self.transposed)
            .and(gradient.t())
            .for_each(|out, h, g| *out += h * g);
        solved
    }
}
