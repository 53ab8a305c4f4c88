//! How fast the arm may go with people around, so that the kernel's separation check keeps passing.
//!
//! For each of a row of speeds it finds where a stop from that speed would end, and when. A quicker stop passes those
//! places earlier, so a speed is allowed if the ends of its own stop and of all slower ones are out of reach in time.

use armwarden_dynamics::geometry::People;
use armwarden_dynamics::{BATCH, Columns, MAX_JOINTS, Motions};
use armwarden_kernel::{Joint, Sighting};
use itertools::izip;

use crate::stopping::longest_stop;
use crate::{CellSettings, Rules};

/// The share of its acceleration that the arm is taken to slow with. The rest is for the path's curves.
const BRAKING_SHARE: f64 = 0.85;
/// People are kept this many tracker's uncertainties further away than the kernel needs, since their reports jump by that.
const NOISE_MARGIN: f64 = 1.0;
/// And this many metres, for the kernel's own margins at speed.
const MARGIN: f64 = 0.05;
/// Below this share of the top speeds, the arm's direction is mostly rounding, and counts for less.
const LEAST_SHARE: f64 = 0.01;

/// The share of the joints' top speeds that an arm in this `motion` may have, from 0 to 1.
pub(crate) fn speed_scale(rules: &Rules, sighting: &Sighting, motion: &Motions) -> f64 {
    let settings = &rules.kernel;
    let separation = settings.safeguards.separation.as_ref().filter(|_| !sighting.people.capsules.is_empty());
    let Some(separation) = separation else { return 1.0 };
    let (delay, braking_time) = (reaction_time(rules), braking_time(rules));
    let shares: [f64; BATCH] = std::array::from_fn(|n| n as f64 / (BATCH - 1) as f64);
    let speeds = izip!(&settings.joints, motion).map(|(joint, it)| it.v.abs() / joint.top_speed());
    let present = speeds.fold(LEAST_SHARE, f64::max);

    let [mut ends, mut uncertainty]: [Columns; 2] = [[[0.0; BATCH]; MAX_JOINTS]; 2];
    for (joint, it, ends, uncertainty) in izip!(&settings.joints, motion, &mut ends, &mut uncertainty) {
        *ends = shares.map(|share| it.q + it.v / present * share * (delay + 0.5 * share * braking_time));
        *uncertainty = [joint.resting_error(); BATCH];
    }
    let least =
        separation.distance(settings, sighting, delay) + NOISE_MARGIN * separation.uncertainty + MARGIN;
    let needed = |share: f64| least + separation.speed * share * braking_time;
    // One metre more, so that the last speed which passes has its true distance for the interpolation.
    let distances = separation.arm.distances(&sighting.people, [&ends, &uncertainty], needed(1.0) + 1.0);
    let spare = |n: usize| distances[n] - needed(shares[n]);
    match (0..BATCH).find(|&n| spare(n) < 0.0) {
        None => 1.0,
        Some(0) => 0.0,
        Some(n) => shares[n - 1] + shares[1] * spare(n - 1) / (spare(n - 1) - spare(n)),
    }
}

/// How far from the arm's base, in m, the tracker must see everyone: someone who steps into a smaller field could reach
/// the arm before it rests. It is for reports, and holds for a scan if `is_planar`, or else for capsules.
pub fn field_radius(cell: &CellSettings, is_planar: bool) -> Option<f64> {
    let settings = cell.kernel_settings();
    let separation = settings.safeguards.separation.as_ref()?;
    let base = cell.model.bodies().first()?.placement.translation;
    let reaches = (0..4096).map(|step| separation.arm.reach_from([base.x, base.y], &cell.spread_pose(step)));
    let oldest = Sighting { people: People { is_planar, ..People::default() }, age: separation.timeout };
    let stop = longest_stop(cell) + settings.watchdog;
    Some(reaches.fold(0.0, f64::max) + separation.distance(&settings, &oldest, stop))
}

/// The seconds before the arm slows: it may have to end an acceleration first, and the host may die.
fn reaction_time(rules: &Rules) -> f64 {
    let ramp = |joint: &Joint| 2.0 * joint.top_acceleration() / joint.braking().jerk;
    let settings = &rules.kernel;
    settings.joints.iter().map(ramp).fold(0.0, f64::max) + rules.trajectories.smoothing + settings.watchdog
}

/// The seconds in which it then slows from the top speeds to rest.
fn braking_time(rules: &Rules) -> f64 {
    (rules.trajectories.longest_stop() - rules.trajectories.smoothing) / BRAKING_SHARE
}
