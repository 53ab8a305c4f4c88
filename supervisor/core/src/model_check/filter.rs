//! The small filters that the check is built of, each for all joints at once.

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

/// How far a joint goes, in rad or m, while its dry friction turns round.
const FRICTION_TRAVEL: f64 = 3e-5;
/// Far below any signal. What decays toward it never turns subnormal, which is slow.
pub(super) const TINY: f64 = 1e-30;

pub(super) fn each(value: impl FnMut(usize) -> f64) -> Joints {
    std::array::from_fn(value)
}

/// The share of the way to its input that a first-order lag of `time` goes in `dt`.
pub(super) fn share(dt: f64, time: f64) -> f64 {
    dt / (dt + time)
}

/// Two first-order lags in a row.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lowpass([Joints; 2]);

impl Lowpass {
    pub fn at(value: Joints) -> Self {
        Self([value; 2])
    }

    pub fn step(&mut self, input: &Joints, share: impl Fn(usize) -> f64) -> Joints {
        let [first, second] = &mut self.0;
        for (j, ((first, second), input)) in first.iter_mut().zip(&mut *second).zip(input).enumerate() {
            *first += share(j) * (input + TINY - *first);
            *second += share(j) * (*first - *second);
        }
        *second
    }
}

/// The greatest recent size of a signal.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Peak(pub Joints);

impl Peak {
    pub fn step(&mut self, input: &Joints, share: f64) -> Joints {
        self.0 = each(|j| input[j].abs().max((1.0 - share) * self.0[j]).max(TINY));
        self.0
    }
}

/// Dahl's model of dry friction: the share of it that each joint feels. A joint that stops keeps what it had.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DahlFriction(Joints);

impl DahlFriction {
    /// After `dt` more seconds at this `speed`.
    pub fn step(&mut self, speed: &Joints, dt: f64) -> Joints {
        let travel = speed.map(|speed| speed * dt / FRICTION_TRAVEL);
        self.0 = each(|j| (self.0[j] + travel[j]) / (1.0 + travel[j].abs()));
        self.0
    }
}
