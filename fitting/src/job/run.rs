//! What learning keeps of one healthy run.

use std::collections::VecDeque;

use armwarden_config::{Cell, Range};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_supervisor::job::Places;
use armwarden_supervisor::plausibility::{Claims, MISMATCH_SPAN, Stated, mismatch_growth};

/// Poses are kept at most this often, in seconds. A chord between two then cuts a curve by a
/// fraction of a milliradian.
const KEPT_EVERY: f64 = 0.0199;
const EMPTY: Range = [f64::INFINITY, f64::NEG_INFINITY];

/// The ranges of one joint.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub angle: Range,
    pub speed: Range,
    pub effort: Range,
    pub place: [Range; 3],
}

/// One healthy run. Give it the samples of a log in order.
pub struct Run<'a> {
    cell: &'a Cell,
    places: Places,
    pub(super) poses: Vec<Joints>,
    kept: usize,
    pub(super) seen: [Seen; MAX_JOINTS],
    /// The worst disagreement of the stated speeds, and of the stated torques, across the path.
    pub(super) mismatch: [Option<f64>; 2],
    /// The kept samples of the last [`MISMATCH_SPAN`], oldest first.
    recent: VecDeque<(f64, Stated)>,
}

impl Seen {
    pub fn join(self, other: Self) -> Self {
        let join = |a: Range, b: Range| [a[0].min(b[0]), a[1].max(b[1])];
        Self {
            angle: join(self.angle, other.angle),
            speed: join(self.speed, other.speed),
            effort: join(self.effort, other.effort),
            place: [0, 1, 2].map(|axis| join(self.place[axis], other.place[axis])),
        }
    }
}

impl<'a> Run<'a> {
    /// A run of the arm of `cell`, with no sample yet.
    pub fn new(cell: &'a Cell) -> Self {
        let seen = [Seen { angle: EMPTY, speed: EMPTY, effort: EMPTY, place: [EMPTY; 3] }; MAX_JOINTS];
        Self {
            cell,
            places: Places::new(cell),
            poses: Vec::new(),
            kept: 0,
            seen,
            mismatch: [None; 2],
            recent: VecDeque::new(),
        }
    }

    /// Take in the pose at time `t`, with the speeds and torques that the log has for it.
    pub fn push(&mut self, t: f64, q: Joints, claims: Claims) {
        self.widen(Some(q), claims.speed, claims.effort);
        // The newest pose is always there, so that a path reaches the end of its log.
        self.poses.truncate(self.kept);
        self.poses.push(q);
        if self.recent.back().is_some_and(|&(last, _)| t - last < KEPT_EVERY) {
            return;
        }
        self.kept += 1;
        for (seen, place) in self.seen.iter_mut().zip(self.places.at(&q)) {
            seen.place.iter_mut().zip(place).for_each(|(range, x)| widen(range, x));
        }
        let model = Some(&self.cell.model).filter(|_| !self.cell.kinematic_only);
        let stated = Stated::new(model, q, &claims);

        // The guard will see the torques that the model finds for the poses, so learn those too.
        let mut earlier = self.recent.iter().rev();
        if let (Some((t1, middle)), Some((t2, old))) = (earlier.next(), earlier.next()) {
            let (new_step, old_step, middle, old) = (t - t1, t1 - t2, middle.q, old.q);
            let a: Joints = std::array::from_fn(|j| {
                2.0 * ((q[j] - middle[j]) / new_step - (middle[j] - old[j]) / old_step)
                    / (new_step + old_step)
            });
            let v = std::array::from_fn(|j| (q[j] - middle[j]) / new_step - 0.5 * a[j] * new_step);
            self.widen(None, Some(v), model.map(|model| model.inverse(&middle, &v, &a)));
        }

        while self.recent.len() > 2 && t - self.recent[1].0 >= 0.999 * MISMATCH_SPAN {
            self.recent.pop_front();
        }
        if let Some((then, old)) =
            self.recent.iter().rev().find(|(then, _)| t - then >= 0.999 * MISMATCH_SPAN)
        {
            for (worst, found) in self.mismatch.iter_mut().zip(stated.mismatch(old, t - then)) {
                let found = found.map(|offsets| {
                    offsets.iter().fold(0.0, |most: f64, x| most.max(x.abs())) / mismatch_growth(t - then)
                });
                *worst = [*worst, found].into_iter().flatten().reduce(f64::max);
            }
        }
        self.recent.push_back((t, stated));
    }

    fn widen(&mut self, q: Option<Joints>, v: Option<Joints>, effort: Option<Joints>) {
        for (j, seen) in self.seen.iter_mut().enumerate().take(self.cell.joints.len()) {
            for (range, values) in [(&mut seen.angle, &q), (&mut seen.speed, &v), (&mut seen.effort, &effort)]
            {
                values.iter().for_each(|values| widen(range, values[j]));
            }
        }
    }
}

fn widen(range: &mut Range, value: f64) {
    *range = [range[0].min(value), range[1].max(value)];
}
