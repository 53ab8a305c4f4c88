//! One drive's position loop.

use armwarden_config::Joint;
use armwarden_dynamics::Motion;

/// The loop's three poles, in rad/s.
const BANDWIDTH: f64 = 50.0;
/// In seconds. A shorter filter would pass each step of one count on to the motor.
const SHORTEST_FILTER: f64 = 0.002;

/// Interpolates between targets, smooths them into a reference, and asks for the acceleration
/// that keeps the joint on it.
pub(crate) struct Servo {
    /// The interpolated target and its slope.
    input: f64,
    slope: f64,
    /// Three first-order lags in a row, each of `filter` seconds.
    stages: [f64; 3],
    filter: f64,
    /// The integrator. It outlives a disable, as a drive remembers its holding torque.
    bias: f64,
}

impl Servo {
    /// Interpolation and feedback take a cycle each, and the filter the rest of the drive's lag.
    pub fn new(joint: &Joint, cycle: f64, q: f64) -> Self {
        let filter = ((joint.drive.lag.as_secs_f64() - 2.0 * cycle) / 3.0).max(SHORTEST_FILTER);
        Self { input: q, slope: 0.0, stages: [q; 3], filter, bias: 0.0 }
    }

    /// Not in use: be ready to take over from `now`.
    pub fn coast(&mut self, now: Motion) {
        let ahead = |stages: f64| now.q + stages * self.filter * now.v;
        (self.input, self.slope, self.stages) = (ahead(3.0), now.v, [2.0, 1.0, 0.0].map(ahead));
    }

    /// Go on at `speed`. A speed loop with an integrator is a position loop on the sum of its targets.
    pub fn run(&mut self, speed: f64) {
        self.slope = speed;
    }

    /// Reach `target` in `seconds`.
    pub fn aim(&mut self, target: f64, seconds: f64) {
        self.slope = (target - self.input) / seconds;
    }

    /// Ignore targets, and lose up to `speed`.
    pub fn slow_down(&mut self, speed: f64) {
        self.slope -= self.slope.clamp(-speed, speed);
    }

    /// The joint's position, with the speed and acceleration to give it for the next `seconds`. A speed that is
    /// `fed_forward` takes the place of the loop's own.
    pub fn step(&mut self, Motion { q, v, .. }: Motion, fed_forward: Option<f64>, seconds: f64) -> Motion {
        let [first, second, third] = self.stages;
        let reference = Motion {
            q: third,
            v: (second - third) / self.filter,
            a: (first - 2.0 * second + third) / (self.filter * self.filter),
        };
        let pull = fed_forward.map_or(0.0, |speed| speed - self.slope);
        self.input += self.slope * seconds;
        let share = seconds / self.filter;
        self.stages = [
            first + share * (self.input - first),
            second + share * (first - second),
            third + share * (second - third),
        ];

        let error = reference - Motion { q, v, a: 0.0 };
        self.bias += BANDWIDTH.powi(3) * error.q * seconds;
        let feedback = 3.0 * BANDWIDTH * (error.v + pull + BANDWIDTH * error.q) + self.bias;
        Motion { q, v: reference.v, a: reference.a + feedback }
    }

    /// The drive is saturated, so take back what the integrator has just gathered.
    pub fn unwind(&mut self, q: f64, seconds: f64) {
        self.bias -= BANDWIDTH.powi(3) * (self.stages[2] - q) * seconds;
    }
}
