//! A logged motion, at the rate of a cell's drives.

use armwarden_dynamics::Joints;

/// Sample the natural cubic spline through `knots` every `step` seconds. Knots are pairs of a time
/// and a pose, in order of time; those that fall on a step come out unchanged.
pub fn resample(knots: &[(f64, Joints)], step: f64) -> Vec<Joints> {
    let [(start, first), .., (end, _)] = *knots else { return knots.iter().map(|&(_, q)| q).collect() };
    let gap = |i: usize| knots[i + 1].0 - knots[i].0;

    // The second derivative at each knot, by Thomas's algorithm.
    let mut bends = vec![Joints::default(); knots.len()];
    let mut carried = vec![0.0; knots.len()];
    for i in 1..knots.len() - 1 {
        let pivot = 2.0 * (gap(i - 1) + gap(i)) - gap(i - 1) * carried[i - 1];
        carried[i] = gap(i) / pivot;
        bends[i] = std::array::from_fn(|j| {
            let slope = |i: usize| (knots[i + 1].1[j] - knots[i].1[j]) / gap(i);
            (6.0 * (slope(i) - slope(i - 1)) - gap(i - 1) * bends[i - 1][j]) / pivot
        });
    }
    for i in (1..knots.len() - 1).rev() {
        bends[i] = std::array::from_fn(|j| bends[i][j] - carried[i] * bends[i + 1][j]);
    }

    let mut poses = vec![first];
    let mut i = 0;
    for n in 1..=((end - start) / step + 1e-6) as usize {
        let t = (start + n as f64 * step).min(end);
        while knots[i + 1].0 < t {
            i += 1;
        }
        let after = (t - knots[i].0) / gap(i);
        let weigh = |share: f64, knot: usize, j: usize| {
            share * knots[knot].1[j] + (share.powi(3) - share) * gap(i).powi(2) / 6.0 * bends[knot][j]
        };
        poses.push(std::array::from_fn(|j| weigh(1.0 - after, i, j) + weigh(after, i + 1, j)));
    }
    poses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smooth_motion_with_uneven_knots_is_recovered() {
        let uneven = |n: i32| 0.02 * f64::from(n) + if n % 2 == 1 { 0.007 } else { 0.0 };
        let motion = |t: f64| (std::f64::consts::PI * t).sin();
        let knots: Vec<_> = (0..=50).map(uneven).map(|t| (t, [motion(t); 12])).collect();
        let poses = resample(&knots, 0.004);
        assert_eq!(poses.len(), 251);
        for (n, pose) in poses.iter().enumerate() {
            assert!((pose[3] - motion(n as f64 * 0.004)).abs() < 1e-6, "step {n}");
        }
    }
}
