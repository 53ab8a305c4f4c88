//! One drive's cascade: an interpolator, a P position loop and a PI speed loop. It knows nothing of the arm.

use std::collections::VecDeque;

use super::mechanism::Load;
use super::quirks::Tuning;

/// The speed loop's integral action sets in at this share of its bandwidth.
const INTEGRAL_SHARE: f64 = 1.0 / 6.0;

/// What the cascade follows for one cycle, in SI units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Input {
    /// Reach this position at the cycle's end, with this speed fed forward by the master.
    Position(f64, f64),
    /// Go on at the last interpolated speed.
    RunOn,
    Speed(f64),
    /// Ramp to rest at this deceleration, and hold there.
    Halt(f64),
}

pub(super) struct Servo {
    pub tuning: Tuning,
    /// The speed loop's gain, in N m s/rad or N s/m.
    speed_gain: f64,
    /// Inputs that wait out the drive's delay, and the one in force; None while the loops are open.
    waiting: VecDeque<Input>,
    input: Option<Input>,
    /// The interpolated position, and its speed in this cycle.
    interpolated: f64,
    slope: f64,
    /// That speed after each of the two filters, and the same for the master's feed-forward.
    smoothed: [f64; 2],
    fed_forward: [f64; 2],
    /// The position that the loop is to hold, and the speed that it asked for in the last step.
    demand: f64,
    reference: f64,
    /// The speed loop's integrator, in N m or N. It outlives a disable, as drives remember their holding torque.
    integral: f64,
}

impl Servo {
    /// Tuned for a joint with up to this `inertia`, which takes the effort `holding` to stand.
    pub fn new(tuning: Tuning, inertia: f64, holding: f64) -> Self {
        let (waiting, input, interpolated, slope, smoothed, fed_forward, demand, reference) =
            Default::default();
        let (speed_gain, integral) = (tuning.speed_bandwidth * inertia, holding);
        Self {
            tuning,
            speed_gain,
            waiting,
            input,
            interpolated,
            slope,
            smoothed,
            fed_forward,
            demand,
            reference,
            integral,
        }
    }

    /// Open the loops. If something else has the motor give an `effort`, they will take over from that.
    pub fn open(&mut self, effort: Option<f64>) {
        (self.input, self.integral) = (None, effort.unwrap_or(self.integral));
    }

    pub fn is_closed(&self) -> bool {
        self.input.is_some()
    }

    /// Begin a cycle of so many seconds, with the joint at `q` and `v`.
    pub fn begin_cycle(&mut self, input: Input, q: f64, v: f64, cycle: f64) {
        let halts = |input: Option<Input>| matches!(input, Some(Input::Halt(_)));
        if self.input.is_none() || halts(self.input) != halts(Some(input)) {
            (self.interpolated, self.demand, self.slope, self.smoothed) = (q, q, v, [v; 2]);
            self.fed_forward = [0.0; 2];
            self.waiting = vec![input; self.tuning.delay].into();
        }
        self.waiting.push_back(input);
        self.input = self.waiting.pop_front();
        match self.input {
            Some(Input::Position(target, _)) => self.slope = (target - self.interpolated) / cycle,
            Some(Input::Speed(speed)) => self.slope = speed,
            _ => {}
        }
    }

    /// What the motor is to give for the next `seconds`, with the joint at `q`.
    pub fn load(&mut self, q: f64, seconds: f64) -> Load {
        let Tuning { smoothing, position_gain, feed_forward, .. } = self.tuning;
        let filter = |stages: &mut [f64; 2], input: f64, time: f64| {
            stages[0] += (input - stages[0]) * seconds / (seconds + time);
            stages[1] += (stages[0] - stages[1]) * seconds / (seconds + time);
            stages[1]
        };
        let correction = position_gain * (self.demand - q);
        let speed;
        (speed, self.reference) = match self.input {
            Some(Input::Halt(deceleration)) => {
                self.slope -= self.slope.clamp(-deceleration * seconds, deceleration * seconds);
                (self.slope, self.slope + correction)
            }
            Some(Input::Speed(_)) => {
                let speed = filter(
                    &mut self.smoothed,
                    self.slope,
                    smoothing + 0.5 * (1.0 - feed_forward) / position_gain,
                );
                (speed, speed)
            }
            input => {
                let offset = if let Some(Input::Position(_, offset)) = input { offset } else { 0.0 };
                let offset = filter(&mut self.fed_forward, offset, smoothing);
                let speed = filter(&mut self.smoothed, self.slope, smoothing);
                (speed, feed_forward * speed + (1.0 - feed_forward) * offset + correction)
            }
        };
        self.interpolated += self.slope * seconds;
        self.demand += speed * seconds;
        Load {
            effort: self.speed_gain * self.reference + self.integral,
            damping: self.speed_gain,
            friction: 0.0,
        }
    }

    /// The step has ended at speed `v`, and the motor was not saturated.
    pub fn integrate(&mut self, v: f64, seconds: f64) {
        let rate = INTEGRAL_SHARE * self.tuning.speed_bandwidth;
        self.integral += self.speed_gain * rate * (self.reference - v) * seconds;
    }
}
