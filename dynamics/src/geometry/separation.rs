//! Shows that two bodies never meet, wherever their joints are.

use std::collections::VecDeque;
use std::f64::consts::PI;

use super::CollisionModel;
use crate::{Interval, JointKind, Joints, per_joint};

/// The search gives up after this many boxes. Two links that slide past each other at 2 mm take some thousands.
const MOST_BOXES: usize = 20_000;
/// With more joints than this between them, two links are seldom always close, and a proof would only save some time in
/// each cycle. The search then gives up after fewer boxes.
const FEW_JOINTS: usize = 3;
const FEW_BOXES: usize = 500;
/// All searches of one model give up after this many measurements, which take some seconds.
const MOST_MEASUREMENTS: u32 = 3_000_000;

impl CollisionModel {
    /// Find the pairs that never meet while the joints are within these `ranges`, and measure them only outside those.
    pub fn prove_separations(&mut self, ranges: &[Interval]) {
        let mut measurements = 0;
        for index in 0..self.pairs.len() {
            let (body, other) = (self.pairs[index].body, self.pairs[index].other);
            self.pairs[index].never_meets = self.never_meet(body, other, ranges, &mut measurements);
        }
        self.ranges = ranges.to_vec();
    }

    /// Whether a `body` is shown to be clear of an `other` in every pose within the joints' `ranges`.
    ///
    /// The ranges are a box of poses. It is clear if its centre is, with the box's half widths as the uncertainty.
    /// Otherwise it is halved across the joint that moves the bodies most. Large boxes come first, so a contact is
    /// usually found soon.
    fn never_meet(
        &self,
        body: usize,
        other: Option<usize>,
        ranges: &[Interval],
        measurements: &mut u32,
    ) -> bool {
        let pair = self.of_pair(body, other);
        let Some(levers) = pair.pairs.first().map(|pair| &pair.levers.0) else { return true };
        let span = |(joint, &Interval { lower, upper }): (usize, &Interval)| {
            let mut moved = self.model.bodies().iter().filter(|body| body.joint == joint);
            let repeats = moved.all(|body| body.kind == JointKind::Revolute && body.ratio.fract() == 0.0);
            match upper - lower {
                _ if levers[joint] == 0.0 => (0.0, 0.0),
                width if repeats && width > 2.0 * PI => (0.0, PI),
                width => (lower.midpoint(upper), width / 2.0),
            }
        };
        let spans = per_joint(ranges.iter().enumerate().map(span));
        let mut boxes = VecDeque::from([(spans.map(|span| span.0), spans.map(|span| span.1))]);
        let joints = levers.iter().filter(|&&lever| lever > 0.0).count();
        for _ in 0..if joints <= FEW_JOINTS { MOST_BOXES } else { FEW_BOXES } {
            let Some((centre, mut halves)) = boxes.pop_front() else { return true };
            if pair.is_clear_counted(&centre, &halves, measurements) {
                continue;
            }
            if *measurements > MOST_MEASUREMENTS
                || !pair.is_clear_counted(&centre, &Joints::default(), measurements)
            {
                break;
            }
            let motion = |joint: usize| levers[joint] * halves[joint];
            let widest =
                (0..levers.len()).max_by(|&a, &b| motion(a).total_cmp(&motion(b))).unwrap_or_default();
            halves[widest] /= 2.0;
            for side in [-1.0, 1.0] {
                let mut centre = centre;
                centre[widest] += side * halves[widest];
                boxes.push_back((centre, halves));
            }
        }
        false
    }
}
