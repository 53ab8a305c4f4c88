//! Stopping times and distances of the first three axes that carry the tool, after ISO 10218-1 Annex B. It is for reports, and allocates.

use armwarden_dynamics::{Braking, Joints, Model, Motion, Payload, parts};
use armwarden_kernel::Joint;
use itertools::iproduct;

use crate::settings::ControlMode;
use crate::{CellSettings, GENTLEST_STOP, Rules};

/// The shares of the job's speed, of the load and of the reach that are tabled.
pub const SHARES: [f64; 3] = [0.33, 0.66, 1.0];
/// Of so many poses over the ranges, so many are tried: those whose reach is nearest to the one wanted.
const POSES: u32 = 4096;
const POSES_TRIED: usize = 8;
/// A drive's lag is taken to be up to this many times the stated one.
const LAG_FACTOR: f64 = 1.25;
/// The estimate of a speed may be this many times the top one.
const SPEED_MARGIN: f64 = 1.01;

/// One axis at one speed, load and reach.
#[derive(Clone, Debug)]
pub struct Stopping {
    /// The joint's index.
    pub joint: usize,
    /// Each is one of the [`SHARES`].
    pub speed: f64,
    #[expect(missing_docs, reason = "as the speed")]
    pub load: f64,
    #[expect(missing_docs, reason = "as the speed")]
    pub reach: f64,
    /// The longest of our stops from the poses that were tried, and of the drives' own. None if the guard allows
    /// that speed in none of them.
    pub stops: Option<[Travel; 2]>,
}

/// From the decision to stop, or the host's death, until the joint rests.
#[derive(Clone, Copy, Debug)]
pub struct Travel {
    /// In s.
    pub time: f64,
    /// Of the joint, in rad or m.
    pub distance: f64,
    /// Of the tool along its path, in m.
    pub tool_distance: f64,
}

/// For a `cell` whose model has this `payload`. The whole load is that and the heaviest part. Ranges, zones and the
/// limits on the tool's speed are left out, since they can only keep the arm slower.
pub fn table(cell: &CellSettings, payload: Option<&Payload>) -> Vec<Stopping> {
    let part = cell.parts.iter().map(|part| &part.load).max_by(|one, other| one.mass.total_cmp(&other.mass));
    let laden = |share: f64| {
        let mut cell = CellSettings { geometry: None, job: None, parts: Vec::new(), ..cell.clone() };
        for (load, factor) in [(payload, share - 1.0), (part, share)] {
            let Some(load) = load else { continue };
            let load = Payload { mass: factor * load.mass, inertia: factor * load.inertia, ..load.clone() };
            cell.model = cell.model.carrying(&load);
            cell.heavier_model = cell.heavier_model.as_ref().map(|model| model.carrying(&load));
        }
        for joint in &mut cell.joints {
            (joint.hard.lower, joint.hard.upper) = (f64::NEG_INFINITY, f64::INFINITY);
        }
        (share, Rules::new(&cell))
    };
    let (loads, mut table) = (SHARES.map(laden), Vec::new());
    let to_the_base = Vec::from_iter(cell.model.chain(cell.tool.body()).filter(|body| body.is_driven()));
    for joint in to_the_base.iter().rev().take(3).map(|body| body.joint) {
        let with_lever = |q: Joints| (cell.model.jacobian(cell.tool, &q).column(joint).norm(), q);
        let mut poses: Vec<_> = (0..POSES).map(|step| with_lever(cell.spread_pose(step))).collect();
        let longest = poses.iter().map(|&(lever, _)| lever).fold(0.0, f64::max);
        for reach in SHARES {
            poses.sort_by(|a, b| (a.0 - reach * longest).abs().total_cmp(&(b.0 - reach * longest).abs()));
            for ((load, rules), speed) in iproduct!(&loads, SHARES) {
                let v = speed * cell.joints[joint].job.speed;
                let tries = iproduct!(&poses[..POSES_TRIED], [v, -v]);
                let stops = tries
                    .filter_map(|(&(lever, q), v)| stops(rules, joint, &q, v, lever.max(reach * longest)));
                let stops = stops.reduce(|[a, b], [c, d]| [a.longer(c), b.longer(d)]);
                table.push(Stopping { joint, speed, load: *load, reach, stops });
            }
        }
    }
    table
}

/// The seconds from a change at a safety input's node until the arm rests, at worst: two cycles until it brakes, the
/// longest stop, and the time for the drives to settle.
pub fn protective_stop_time(cell: &CellSettings) -> f64 {
    let settings = cell.kernel_settings();
    2.0 * settings.cycle + longest_stop(cell) + settings.settling_time()
}

/// The seconds of a stop from the top speeds, with an acceleration to end first. In a cell with safeguards the kernel
/// allows no longer one.
pub(crate) fn longest_stop(cell: &CellSettings) -> f64 {
    let (joints, models) = (Vec::from_iter(cell.kernel_joints()), cell.effort_models());
    // The share of its braking that the efforts allow in poses all over the ranges, with every joint against each in turn.
    let fits = |strength: f64, (model, step): (&Model, u32)| {
        let q = cell.spread_pose(step);
        let (mass, weight) = (model.mass_matrix(&q), model.gravity(&q));
        joints.iter().enumerate().all(|(j, joint)| {
            let braking = joints.iter().enumerate().map(|(k, it)| mass[(j, k)].abs() * it.top_acceleration());
            weight[j].abs() + strength * braking.sum::<f64>()
                <= joint.effort * (1.0 - cell.guard.effort_margin)
        })
    };
    let always_fits = |&strength: &f64| iproduct!(&models, 0..POSES / 8).all(|it| fits(strength, it));
    let strength = [1.0, 2.0 * GENTLEST_STOP].into_iter().find(always_fits).unwrap_or(GENTLEST_STOP);
    let each = |joint: &Joint| {
        let Braking { acceleration, jerk } = joint.braking();
        let braking = strength * acceleration;
        SPEED_MARGIN * joint.top_speed() / braking + (joint.hard.acceleration + braking) / jerk
    };
    joints.iter().map(each).fold(0.0, f64::max)
}

impl Travel {
    fn longer(self, other: Self) -> Self {
        Self {
            time: self.time.max(other.time),
            distance: self.distance.max(other.distance),
            tool_distance: self.tool_distance.max(other.tool_distance),
        }
    }
}

/// Our stop and the drives' own, for joint `j` at speed `v` in pose `q`, where the tool has this `lever`.
fn stops(rules: &Rules, j: usize, q: &Joints, v: f64, lever: f64) -> Option<[Travel; 2]> {
    let (settings, mut motions) = (&rules.kernel, q.map(Motion::rest));
    let joint = &settings.joints[j];
    motions[j].v = v;
    let (start, stop) = rules.stop_from(&motions)?;
    let after = |delay: f64, time: f64, distance: f64| {
        // A cycle of the lag is the feedback's, in which the joint is no further behind.
        let delay = delay + LAG_FACTOR * joint.lag - settings.cycle;
        let distance = distance + v.abs() * delay;
        Travel { time: time + delay, distance, tool_distance: distance * lever }
    };
    // The acceleration that a stop begins with is an estimate, and may be off in the worse direction.
    motions[j].a = joint.estimation.acceleration_uncertainty.min(joint.job.acceleration).copysign(v);
    let stop = rules
        .stop_from(&motions)
        .map(|it| it.1)
        .filter(|it| (it.end()[j] - stop.end()[j]) * v > 0.0)
        .unwrap_or(stop);
    let duration = (0..).map(|cycles| f64::from(cycles) * settings.cycle).find(|&time| stop.is_over(time))?;
    let ours = after(settings.cycle, duration, (stop.end()[j] - q[j]).abs());

    // A spring has caught its joint by the end of its run-on. Any other drive then brakes, as hard as its effort lets it.
    let mut deceleration =
        if settings.mode == ControlMode::Impedance { f64::INFINITY } else { joint.top_acceleration() };
    motions[j].a = -joint.top_acceleration().copysign(v);
    for model in settings.models.iter().filter(|_| settings.mode != ControlMode::Impedance) {
        let [q, speeds, accelerations] = parts(&motions);
        let peak = model.inverse(&q, &speeds, &accelerations)[j];
        let (usable, holding) = (settings.usable_effort(joint), model.gravity(&q)[j] * peak.signum());
        if peak.abs() > usable {
            deceleration *= (usable - holding) / (peak.abs() - holding);
        }
    }
    Some([ours, after(start.run_on[j], v.abs() / deceleration, 0.5 * v * v / deceleration)])
}
