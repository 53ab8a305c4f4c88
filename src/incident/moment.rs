//! The arm in one cycle, whether a supervisor, a log or the simulator tells of it.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::{JointStatus, Mode, SafeguardStatus, Status};
use armwarden_tables::Sample;

/// Stands for a value that the source does not have. It spreads through sums, and is a gap in a plot.
pub const UNKNOWN: f64 = f64::NAN;

#[derive(Clone)]
pub struct Moment {
    /// In seconds.
    pub t: f64,
    /// The step between setpoints, where it is fixed. The jitter of `t` is then no change of speed.
    pub cycle: f64,
    /// A controlled shutdown or a protective stop is under way.
    pub stopping: bool,
    pub joints: Vec<Signals>,
    /// The share of its speed at which the arm is to go.
    pub speed_scale: f64,
    /// None if there is nothing to tell of them.
    pub safeguards: Option<Box<SafeguardStatus>>,
}

/// One joint, in SI units.
#[derive(Clone, Copy)]
pub struct Signals {
    pub commanded: f64,
    pub sent: f64,
    pub predicted: f64,
    /// Where the verified stop ends.
    pub stop: f64,
    /// These three are measured.
    pub position: f64,
    pub speed: f64,
    pub effort: f64,
}

impl Signals {
    pub const NONE: Self = Self {
        commanded: UNKNOWN,
        sent: UNKNOWN,
        predicted: UNKNOWN,
        stop: UNKNOWN,
        position: UNKNOWN,
        speed: UNKNOWN,
        effort: UNKNOWN,
    };

    /// The best that is known of where the joint is.
    pub fn place(&self) -> f64 {
        first_known([self.position, self.predicted, self.commanded])
    }
}

pub fn first_known<const N: usize>(values: [f64; N]) -> f64 {
    values.into_iter().find(|value| !value.is_nan()).unwrap_or(UNKNOWN)
}

impl Moment {
    /// With no supervisor to tell of it.
    pub fn of_joints(t: f64, joints: Vec<Signals>) -> Self {
        Self { t, cycle: UNKNOWN, stopping: false, joints, speed_scale: UNKNOWN, safeguards: None }
    }

    pub fn of_status(t: f64, cycle: f64, status: &Status) -> Self {
        let signals = |joint: &JointStatus| {
            let (commanded, JointStatus { sent, predicted, stop, .. }) =
                (joint.commanded.unwrap_or(UNKNOWN), *joint);
            let asked = Signals { commanded, sent, predicted, stop, ..Signals::NONE };
            match joint.measured {
                Some(it) => Signals { position: it.position, speed: it.speed, effort: it.effort, ..asked },
                // Until its drive has first reported, the supervisor has no idea where a joint is.
                None if status.mode == Mode::Idle => Signals::NONE,
                None => asked,
            }
        };
        Self {
            t,
            cycle,
            stopping: status.mode == Mode::Stopping,
            joints: status.joints.iter().map(signals).collect(),
            speed_scale: status.speed_scale,
            safeguards: (status.safeguards != SafeguardStatus::default())
                .then(|| status.safeguards.clone().into()),
        }
    }

    pub fn of_row(row: &Sample, joints: usize) -> Self {
        let signals = |j: usize| {
            let [commanded, position, speed, effort] = [&row.command, &row.position, &row.speed, &row.effort]
                .map(|values| values.as_ref().map_or(UNKNOWN, |values| values[j]));
            Signals { commanded, position, speed, effort, ..Signals::NONE }
        };
        Self::of_joints(row.t, (0..joints).map(signals).collect())
    }

    /// From the arm to the nearest person, in m.
    pub fn person_distance(&self) -> f64 {
        self.safeguards.as_ref().and_then(|it| it.distance).unwrap_or(UNKNOWN)
    }

    /// Whether a protective stop is demanded.
    pub fn is_held(&self) -> bool {
        self.safeguards.as_ref().is_some_and(|it| it.stop.is_some())
    }

    /// A joint's measured speed or, for want of that, the change of its place since `before`.
    pub fn speed(&self, before: &Self, joint: usize) -> f64 {
        first_known([self.joints[joint].speed, self.rate(before, joint, Signals::place)])
    }

    /// How fast one of a joint's signals has changed since `before`.
    pub fn rate(&self, before: &Self, joint: usize, signal: fn(&Signals) -> f64) -> f64 {
        let step = if before.t < self.t { first_known([self.cycle, self.t - before.t]) } else { UNKNOWN };
        (signal(&self.joints[joint]) - signal(&before.joints[joint])) / step
    }

    /// The best that is known of where the joints are.
    pub fn pose(&self) -> Joints {
        std::array::from_fn(|j| self.joints.get(j).map_or(0.0, Signals::place))
    }

    /// Where the tool is, in m.
    pub fn tool(&self, cell: &Cell) -> [f64; 3] {
        cell.tool_at(&self.pose()).into()
    }

    /// In m/s. It comes from the joints' speeds, because differences of positions are noisy.
    pub fn tool_speed(&self, cell: &Cell, before: &Self) -> f64 {
        const INSTANT: f64 = 1e-6;
        let mut next = self.pose();
        (0..self.joints.len()).for_each(|j| next[j] += INSTANT * self.speed(before, j));
        distance(self.tool(cell), cell.tool_at(&next).into()) / INSTANT
    }
}

pub fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}
