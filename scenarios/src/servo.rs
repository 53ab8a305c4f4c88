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

    /// Unpowered: be ready to start from `q`.
    pub fn rest_at(&mut self, q: f64) {
        (self.input, self.slope, self.stages) = (q, 0.0, [q; 3]);
    }

    /// Reach `target` in `seconds`.
    pub fn aim(&mut self, target: f64, seconds: f64) {
        self.slope = (target - self.input) / seconds;
    }

    /// Ignore targets, and lose up to `speed`.
    pub fn slow_down(&mut self, speed: f64) {
        self.slope -= self.slope.clamp(-speed, speed);
    }

    /// The joint's position, with the speed and acceleration to give it for the next `seconds`.
    pub fn step(&mut self, q: f64, v: f64, seconds: f64) -> Motion {
        let [first, second, third] = self.stages;
        let reference = Motion {
            q: third,
            v: (second - third) / self.filter,
            a: (first - 2.0 * second + third) / (self.filter * self.filter),
        };
        self.input += self.slope * seconds;
        let share = seconds / self.filter;
        self.stages = [
            first + share * (self.input - first),
            second + share * (first - second),
            third + share * (second - third),
        ];

        let error = reference - Motion { q, v, a: 0.0 };
        self.bias += BANDWIDTH.powi(3) * error.q * seconds;
        let feedback = 3.0 * BANDWIDTH * (error.v + BANDWIDTH * error.q) + self.bias;
        Motion { q, v: reference.v, a: reference.a + feedback }
    }

    /// The drive is saturated, so take back what the integrator has just gathered.
    pub fn unwind(&mut self, q: f64, seconds: f64) {
        self.bias -= BANDWIDTH.powi(3) * (self.stages[2] - q) * seconds;
    }
}
