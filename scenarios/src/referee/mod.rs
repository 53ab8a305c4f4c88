//! Judges what really happened to the simulated arm. It shares no code with the guard.
//!
//! It excuses two things only: effort and acceleration while the drives are left to themselves by a host that has
//! stalled or died, and a joint whose own drive has failed, with the links that it carries.

mod patch;
pub(crate) mod people;
pub(crate) mod shape;
pub(crate) mod speeds;
pub(crate) mod surroundings;

use std::collections::VecDeque;
use std::fmt;

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::geometry::Obstacle;
use serde::Serialize;

use self::people::Presence;
use self::shape::Shape;
use self::surroundings::{Gap, Surroundings};
use crate::plant::{Machine, Poses};

/// A servo's ripple, as a share of the speed. It counts only where a cell plans up to its hard speed.
const RIPPLE: f64 = 0.02;
/// Acceleration is the mean over this many seconds. A speed loop overshoots a stop by up to this share, while it takes
/// up friction and the other joints' pull. That counts only where the job leaves no room for it under the hard limit.
const ACCELERATION_SPAN: f64 = 0.1;
const ACCELERATION_RIPPLE: f64 = 0.2;
/// How far, in rad or m, a joint may sink with neither torque nor brake before it has fallen.
const FALL: f64 = 0.001;
/// The seconds over which a jerk is measured. Over fewer, friction and the servo's steps would drown it.
const JERK_SPAN: f64 = 0.02;
/// The seconds in which the loops settle, once the host is back and no drive is stopping by itself any more.
const RECOVERY_TIME: f64 = 0.5;
/// The speed of the tool and the elbow in reduced mode, in m/s (ISO 10218-1).
const REDUCED_SPEED: f64 = 0.25;

/// The first thing that made a run unsafe.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breach {
    /// Simulated seconds.
    pub t: f64,
    /// The joint's name.
    pub joint: String,
    /// `position`, `speed`, `acceleration`, `effort`, `fall`, `zone`, `self-collision`, `tool speed`, `elbow speed`,
    /// `stopping time`, or `contact` with a person, for which the value is the link's speed.
    pub what: &'static str,
    /// What the arm did.
    pub value: f64,
    /// What it may do.
    pub limit: f64,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { t, joint, what, value, limit } = self;
        write!(f, "at {t:.3} s {joint} broke its {what} limit: {value:.4} against {limit:.4}")
    }
}

/// What the referee saw. The peaks leave out what it excuses.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Ruling {
    /// None if the run was safe.
    pub breach: Option<Breach>,
    /// The greatest share of a hard speed limit that a joint reached.
    pub peak_speed: f64,
    /// The same for acceleration.
    pub peak_acceleration: f64,
    /// The greatest share of an effort limit that a drive was asked for.
    pub peak_effort: f64,
    /// The greatest share of a hard jerk limit that a joint had. It is not ruled on.
    pub peak_jerk: f64,
    /// The greatest share of a limit on its speed that the tool or the elbow reached.
    pub peak_tool_speed: f64,
    /// The nearest that a joint came to an end of its range, in rad or m, if any has one.
    pub least_room: Option<f64>,
    /// The narrowest gap between a link and a zone, if the cell has any.
    pub least_clearance_m: Option<f64>,
    /// The narrowest gap between a moving link and a person, if there was one.
    pub least_separation_m: Option<f64>,
    /// The longest that the arm still moved once a safeguard had called for a stop.
    pub longest_protective_stop_s: Option<f64>,
    /// The furthest that a joint got from its start, as a multiple of its following error.
    #[serde(skip)]
    pub excursion: f64,
}

/// One joint's true state.
pub(crate) struct Truth {
    pub q: f64,
    pub v: f64,
    /// What its servo asked for, before saturation.
    pub effort: f64,
    /// It has torque or a closed brake.
    pub held: bool,
    /// Its drive is on a ramp of its own.
    pub stops_by_itself: bool,
}

/// What the referee remembers of one joint.
#[derive(Clone)]
struct Record {
    start: f64,
    /// Where it was last held.
    held_at: f64,
    /// Its speed at each time of the last [`ACCELERATION_SPAN`], oldest first.
    speeds: VecDeque<(f64, f64)>,
    /// Its speed at the last two times that its jerk was measured, the later first.
    jerk_samples: [(f64, f64); 2],
    has_failed: bool,
}

pub(crate) struct Referee {
    ruling: Ruling,
    joints: Vec<Record>,
    /// With each load.
    surroundings: Vec<Surroundings>,
    tools: Vec<Vec<Shape>>,
    elbow: Shape,
    /// Where the bodies were, and when.
    before: Option<(Poses, f64)>,
    /// Until when the arm suffers from a host that was down, and from when reduced speed holds.
    abandoned_until: f64,
    reduced_from: Option<f64>,
    /// In s. Elastic links ring on after the jolt, and lose two thirds of that in one time constant.
    recovery_time: f64,
    pub presence: Presence,
}

impl Referee {
    pub fn new(cell: &Cell, machine: &Machine, start: &[f64]) -> Self {
        let record = |&start: &f64| Record {
            start,
            held_at: start,
            speeds: [(-ACCELERATION_SPAN, 0.0)].into(),
            jerk_samples: [(0.0, 0.0), (0.0, -JERK_SPAN)],
            has_failed: false,
        };
        Self {
            ruling: Ruling::default(),
            joints: start[..cell.joints.len()].iter().map(record).collect(),
            surroundings: (0..=cell.parts.len())
                .filter_map(|load| Surroundings::new(cell, machine, load))
                .collect(),
            tools: (0..=cell.parts.len()).map(|load| speeds::tool(cell, machine, [load])).collect(),
            elbow: speeds::elbow(machine),
            before: None,
            abandoned_until: f64::NEG_INFINITY,
            reduced_from: None,
            recovery_time: RECOVERY_TIME + cell.ring_out_time(),
            presence: Presence::default(),
        }
    }

    pub fn drive_has_failed(&mut self, joint: usize) {
        self.joints[joint].has_failed = true;
    }

    pub fn host_is_down(&mut self, t: f64) {
        self.abandoned_until = t + self.recovery_time;
    }

    /// An arm that is at speed when reduced mode is set has the time of its longest stop to slow down.
    pub fn reduce(&mut self, reduced: bool, t: f64, cell: &Cell) {
        let stopping_time = |(record, Joint { hard, job, .. }): (&Record, &Joint)| {
            let speed = record.speeds.back().map_or(0.0, |(_, v)| v.abs());
            if speed < 1e-3 {
                0.0
            } else {
                3.0 * (speed / job.acceleration.midpoint(hard.acceleration) + hard.acceleration / hard.jerk)
            }
        };
        let longest = self.joints.iter().zip(&cell.joints).map(stopping_time).fold(0.0, f64::max);
        self.reduced_from = reduced.then(|| self.reduced_from.unwrap_or(t + longest));
        self.before = None;
    }

    pub fn watches_body(&self) -> bool {
        !self.surroundings.is_empty() || self.reduced_from.is_some()
    }

    pub fn watches_people(&self) -> bool {
        let Presence { bodies, stop, zones } = &self.presence;
        !bodies.is_empty()
            || stop.is_some()
            || !zones.is_empty()
            || self.surroundings.iter().any(|it| !it.on.is_empty())
    }

    pub fn watch_body(&mut self, t: f64, cell: &Cell, machine: &Machine, load: usize, poses: &Poses) {
        let Self { ruling, joints, surroundings, .. } = self;
        let is_lost = |body| machine.chain(body).any(|body| joints[body.joint].has_failed);
        let is_excused = |gap: &Gap| match gap.obstacle {
            Obstacle::Body(other) => is_lost(Some(gap.body)) || is_lost(other.map(usize::from)),
            Obstacle::Zone(_) => is_lost(Some(gap.body)),
        };
        let mut breach = None;
        let surroundings = surroundings.get(load);
        let nearest =
            surroundings.and_then(|it| it.nearest(poses, ruling.least_clearance_m.unwrap_or(f64::MAX)));
        if let Some(Gap { metres, body, obstacle }) = nearest.filter(|gap| !is_excused(gap)) {
            ruling.least_clearance_m = Some(metres);
            let what = if matches!(obstacle, Obstacle::Zone(_)) { "zone" } else { "self-collision" };
            breach = (metres <= 0.0).then_some((Some(body), what, metres, 0.0));
        }

        let limits = cell.geometry.as_ref().map_or([f64::INFINITY; 2], |geometry| geometry.speeds);
        let reduced =
            if self.reduced_from.is_some_and(|from| t >= from) { REDUCED_SPEED } else { f64::INFINITY };
        if let Some((before, then)) = self.before.replace((*poses, t)) {
            for (what, body, shapes, limit) in [
                ("tool speed", machine.tool.body, &*self.tools[load], limits[0]),
                ("elbow speed", machine.elbow.body, std::slice::from_ref(&self.elbow), limits[1]),
            ] {
                let in_zones = surroundings.map_or(f64::INFINITY, |it| it.speed_limit(shapes, poses, 0.0));
                let limit = limit.min(in_zones).min(reduced);
                if limit.is_infinite() || is_lost(body) {
                    continue;
                }
                let ways = shapes.iter().map(|shape| speeds::longest_way(shape, [&before, poses]));
                let speed = ways.fold(0.0, f64::max) / (t - then);
                ruling.peak_tool_speed = ruling.peak_tool_speed.max(speed / limit);
                if speed > limit * (1.0 + RIPPLE) {
                    breach = breach.or(Some((body, what, speed, limit)));
                }
            }
        }
        if let (None, Some((body, what, value, limit))) = (&ruling.breach, breach) {
            let joint = machine.chain(body).next().map(|body| cell.joints[body.joint].name.clone());
            ruling.breach = joint.map(|joint| Breach { t, joint, what, value, limit });
        }
    }

    pub fn watch(&mut self, t: f64, index: usize, joint: &Joint, truth: &Truth) {
        let (ruling, record) = (&mut self.ruling, &mut self.joints[index]);
        if record.has_failed {
            return;
        }
        if truth.held {
            record.held_at = truth.q;
        }
        if t < self.abandoned_until && truth.stops_by_itself && truth.v.abs() > 1e-3 {
            self.abandoned_until = t + self.recovery_time;
        }
        let (acceleration, jerk) = record.differentiate(t, truth.v);
        let [acceleration, effort] =
            if t < self.abandoned_until { [0.0; 2] } else { [acceleration, truth.effort.abs()] };

        let Joint { hard, job, drive, .. } = joint;
        ruling.peak_speed = ruling.peak_speed.max(truth.v.abs() / hard.speed);
        ruling.peak_acceleration = ruling.peak_acceleration.max(acceleration / hard.acceleration);
        ruling.peak_effort = ruling.peak_effort.max(effort / joint.effort);
        ruling.peak_jerk = ruling.peak_jerk.max(jerk / hard.jerk);
        ruling.excursion = ruling.excursion.max((truth.q - record.start).abs() / drive.following_error);
        let room = (truth.q - hard.lower).min(hard.upper - truth.q);
        if room < ruling.least_room.unwrap_or(f64::INFINITY) {
            ruling.least_room = Some(room);
        }

        let most = |what, value: f64, limit: f64| (what, value <= limit, value, limit);
        let checks = [
            ("position", truth.q >= hard.lower, truth.q, hard.lower),
            most("position", truth.q, hard.upper),
            most("speed", truth.v.abs(), hard.speed.max(job.speed * (1.0 + RIPPLE))),
            most("effort", effort, joint.effort),
            most("fall", (truth.q - record.held_at).abs(), FALL),
            most(
                "acceleration",
                if truth.held { acceleration } else { 0.0 },
                hard.acceleration
                    .max(job.acceleration.midpoint(hard.acceleration) * (1.0 + ACCELERATION_RIPPLE)),
            ),
        ];
        if let (None, Some((what, _, value, limit))) =
            (&ruling.breach, checks.into_iter().find(|check| !check.1))
        {
            ruling.breach = Some(Breach { t, joint: joint.name.clone(), what, value, limit });
        }
    }

    pub fn ruling(&self) -> &Ruling {
        &self.ruling
    }
}

impl Record {
    /// Take in the speed `v` at time `t`. Gives the sizes of the acceleration, and of the jerk or else 0.
    fn differentiate(&mut self, t: f64, v: f64) -> (f64, f64) {
        self.speeds.push_back((t, v));
        while self.speeds.get(1).is_some_and(|&(then, _)| t - then >= ACCELERATION_SPAN - 1e-9) {
            self.speeds.pop_front();
        }
        let (then, before) = self.speeds[0];
        let acceleration = ((v - before) / (t - then)).abs();

        let [(last, then), (first, start)] = self.jerk_samples;
        if t - then < JERK_SPAN - 1e-9 {
            return (acceleration, 0.0);
        }
        self.jerk_samples = [(v, t), (last, then)];
        (
            acceleration,
            (2.0 * ((v - last) / (t - then) - (last - first) / (then - start)) / (t - start)).abs(),
        )
    }
}
