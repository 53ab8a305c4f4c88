//! The two training methods of Francia and El-Sheikh, "Applied Machine Learning to Vehicle Security", 3.1.

use armwarden_learning::candle::Result;
use nalgebra::{DMatrix, DVector};

pub type Weights = DVector<f32>;

/// Møller's method (Neural Networks 6, 1993), in his symbols. It goes on while `goes_on` likes each new result.
pub fn scaled_conjugate_gradient(
    mut w: Weights,
    epochs: usize,
    loss_and_gradient: impl Fn(&Weights) -> Result<(f32, Weights)>,
    mut goes_on: impl FnMut(&Weights) -> Result<bool>,
) -> Result<()> {
    /// The length of the step that measures the curvature. A shorter one is lost in the rounding of an `f32`.
    const SIGMA: f32 = 1e-2;
    let (mut loss, mut g) = loss_and_gradient(&w)?;
    let (mut p, mut lambda) = (-&g, 1e-6);
    for epoch in 1..=epochs {
        if g.norm() < 1e-6 {
            break;
        }
        let (sigma, square, mu) = (SIGMA / p.norm(), p.norm_squared(), -p.dot(&g));
        let curvature = p.dot(&(loss_and_gradient(&(&w + sigma * &p))?.1 - &g)) / sigma;
        if curvature + lambda * square <= 0.0 {
            lambda = -2.0 * curvature / square;
        }
        let delta = curvature + lambda * square;
        let trial = &w + mu / delta * &p;
        let (trial_loss, trial_g) = loss_and_gradient(&trial)?;
        // The fall of the loss, as a share of what the parabola promised.
        let comparison = 2.0 * delta * (loss - trial_loss) / (mu * mu);
        if comparison >= 0.75 {
            lambda /= 4.0;
        } else if comparison < 0.25 {
            lambda += delta * (1.0 - comparison) / square;
        }
        if comparison >= 0.0 {
            let beta = if epoch.is_multiple_of(w.len()) { 0.0 } else { trial_g.dot(&(&trial_g - &g)) / mu };
            (p, w, loss, g) = (beta * p - &trial_g, trial, trial_loss, trial_g);
            if !goes_on(&w)? {
                break;
            }
        }
    }
    Ok(())
}

/// Equation 15, with MATLAB's rule for μ. The Jacobian is transposed: it has a column for each of the `errors`.
pub fn levenberg_marquardt(
    mut w: Weights,
    epochs: usize,
    errors: impl Fn(&Weights) -> Result<DVector<f32>>,
    jacobian: impl Fn(&Weights) -> Result<DMatrix<f32>>,
    mut goes_on: impl FnMut(&Weights) -> Result<bool>,
) -> Result<()> {
    let (mut e, mut mu) = (errors(&w)?, 1.0);
    for _ in 0..epochs {
        let j = jacobian(&w)?;
        let (hessian, gradient) = (&j * j.transpose(), &j * &e);
        (w, e) = loop {
            if let Some(damped) = (&hessian + DMatrix::identity(w.len(), w.len()) * mu).cholesky() {
                let trial = &w - damped.solve(&gradient);
                let trial_e = errors(&trial)?;
                if trial_e.norm() < e.norm() {
                    break (trial, trial_e);
                }
            }
            mu *= 10.0;
            if mu > 1e10 {
                return Ok(());
            }
        };
        mu = f32::max(mu / 10.0, 1e-10);
        if !goes_on(&w)? {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use nalgebra::{dmatrix, dvector};

    use super::*;

    #[test]
    fn both_follow_rosenbrocks_valley_to_its_end() -> Result<()> {
        let errors = |w: &Weights| dvector![10.0 * (w[1] - w[0] * w[0]), 1.0 - w[0]];
        let jacobian = |w: &Weights| dmatrix![-20.0 * w[0], -1.0; 10.0, 0.0];
        let loss_and_gradient = |w: &Weights| Ok((errors(w).norm_squared() / 2.0, jacobian(w) * errors(w)));
        let (start, mut by_scg, mut by_lm) = (dvector![-1.2, 1.0], Vec::new(), Vec::new());
        let keep = |path: &mut Vec<Weights>, w: &Weights| {
            path.push(w.clone());
            Ok(true)
        };
        scaled_conjugate_gradient(start.clone(), 300, loss_and_gradient, |w| keep(&mut by_scg, w))?;
        levenberg_marquardt(start, 40, |w| Ok(errors(w)), |w| Ok(jacobian(w)), |w| keep(&mut by_lm, w))?;
        for end in [by_scg.pop().unwrap(), by_lm.pop().unwrap()] {
            assert!((&end - dvector![1.0, 1.0]).norm() < 1e-2, "{end}");
        }
        Ok(())
    }
}
