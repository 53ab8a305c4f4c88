//! How far apart two curves are, in their signal's unit.

use super::curve::{Curve, POINTS, level};

/// The ways to measure it.
pub const DISTANCES: [fn(&Curve, &Curve) -> f32; 3] = [offset, euclidean, warped];

/// The difference in level. Friction shows here long before it stands out from the jitter of a curve's
/// timing.
fn offset(left: &Curve, right: &Curve) -> f32 {
    (level(left) - level(right)).abs()
}

/// The root of the mean squared difference.
pub fn euclidean(left: &Curve, right: &Curve) -> f32 {
    (left.iter().zip(right).map(|(left, right)| (left - right).powi(2)).sum::<f32>() / POINTS as f32).sqrt()
}

/// The same after dynamic time warping, which forgives a part that comes early or late.
fn warped(left: &Curve, right: &Curve) -> f32 {
    let mut costs = [f32::INFINITY; POINTS];
    for (point, left) in left.iter().enumerate() {
        let (mut diagonal, mut beside) = (if point == 0 { 0.0 } else { f32::INFINITY }, f32::INFINITY);
        for (cost, right) in costs.iter_mut().zip(right) {
            beside = (left - right).powi(2) + cost.min(diagonal).min(beside);
            diagonal = std::mem::replace(cost, beside);
        }
    }
    (costs[POINTS - 1] / POINTS as f32).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pulse(start: usize, height: f32) -> Curve {
        std::array::from_fn(|point| if (start..start + POINTS / 4).contains(&point) { height } else { 0.0 })
    }

    #[test]
    fn warping_forgives_a_delay_but_not_a_change_of_height() {
        assert_eq!(offset(&pulse(8, 2.0), &pulse(16, 3.0)), 0.25);
        assert_eq!(euclidean(&pulse(8, 2.0), &pulse(16, 2.0)), 1.0);
        assert_eq!(warped(&pulse(8, 2.0), &pulse(16, 2.0)), 0.0);
        assert_eq!(warped(&pulse(8, 2.0), &pulse(16, 3.0)), 0.5);
    }
}
