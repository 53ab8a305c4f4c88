//! Finds a move that keeps every joint limit, and runs the arm into something.

use armwarden_config::Cell;
use armwarden_dynamics::geometry::Obstacle;
use armwarden_dynamics::{Joints, Motions, parts};
use rand::RngExt;

use crate::planner::job::range;
use crate::planner::moves::{Move, Shape};
use crate::planner::speed_limits::SpeedLimits;
use crate::referee::surroundings::Surroundings;
use crate::{Machine, Random};

const TRIES: usize = 20_000;
/// The seconds between the poses at which a move is tried.
const STEP: f64 = 0.02;
/// A hit counts only if the arm is still in it this much later, so that no servo's lag lets it slip past.
const DWELL: f64 = 0.1;

/// A straight move from `from` whose only fault is to hit what is `wanted`, and the seconds until that hit.
pub(crate) fn collision_course(
    cell: &Cell,
    from: Joints,
    pace: f64,
    wanted: impl Fn(Obstacle) -> bool,
    random: &mut Random,
) -> Option<(Move, f64)> {
    let machine = Machine::of(cell);
    let surroundings = Surroundings::new(cell, &machine, 0)?;
    let speed_limits = SpeedLimits::new(cell, &machine)?;
    let hit = |q: &Joints| surroundings.nearest(&machine.poses(q), f64::MIN_POSITIVE).map(|gap| gap.obstacle);
    (0..TRIES).find_map(|_| {
        let mut to = from;
        for (q, joint) in to.iter_mut().zip(&cell.joints) {
            // An arm reaches itself only with its joints folded far in.
            let ((lower, upper), share) = (range(joint), random.random_range(-0.2..1.2_f64).clamp(0.0, 1.0));
            *q = lower + share * (upper - lower);
        }
        hit(&to).filter(|&obstacle| wanted(obstacle))?;
        let course = Move::new(cell, from, to, Shape::Straight, pace);
        let hit_at = |t: f64| hit(&course.at(t).map(|motion| motion.q));
        let mut times = (0..).map(|n| f64::from(n) * STEP).take_while(|&t| t < course.duration());
        let first = times.find(|&t| hit_at(t).is_some())?;
        let mut before = (0..).map(|n| f64::from(n) * STEP).take_while(|&t| t < first);
        let is_plain = [first, first + DWELL].iter().all(|&t| hit_at(t).is_some_and(&wanted))
            && before.all(|t| is_otherwise_legal(cell, &machine, &speed_limits, &course.at(t), &wanted));
        is_plain.then_some((course, first))
    })
}

/// Whether the guard would have nothing else to say against this moment of a move.
fn is_otherwise_legal(
    cell: &Cell,
    machine: &Machine,
    speed_limits: &SpeedLimits,
    motions: &Motions,
    wanted: impl Fn(Obstacle) -> bool,
) -> bool {
    let (Some(geometry), [q, v, _]) = (&cell.geometry, parts(motions)) else { return true };
    let mut is_legal = speed_limits.share(machine, &machine.poses(&q), &v, |_| 0.0) < 0.9;
    for (_, collision) in geometry.collision_models(Default::default()) {
        collision.clearances_at(&q, &cell.resting_error(), 0.0, &mut |gap| is_legal &= wanted(gap.obstacle));
    }
    is_legal
}
