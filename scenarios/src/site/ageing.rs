//! A thousand work cycles and more of an arm whose friction grows. Its efforts come from inverse dynamics, since the
//! plant would take an hour.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::{FRICTION_SPEED, Joints, MAX_JOINTS, parts};
use armwarden_monitors::cell::Observation;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::script::action::Wear;
use crate::site::monitor_harness::MonitorHarness;
use crate::{Action, Observer, Outcome, Routine, Script, Stream, View};

const PERIOD: Duration = Duration::from_millis(20);
/// The noise of an effort as a share of its rating, and of a speed in rad/s.
const NOISE: [f64; 2] = [0.003, 1e-4];
/// Friction wanders with the temperature by this share, over this many seconds.
const WARMTH: [f64; 2] = [0.01, 300.0];
/// Faked wear adds this share of a new joint's friction, and a failure or a brief jam that of one joint.
const FAKED: f64 = 0.3;
const FAILURE: f64 = 1.0;
const JAM: (f64, f64) = (3.0, 2.0);

/// `cell` at the pace at which `script` runs it.
pub(crate) fn paced(cell: &Cell, script: &Script) -> Cell {
    let mut cell = cell.clone();
    cell.cycle = script.ageing.map_or(cell.cycle, |_| PERIOD);
    cell
}

pub(crate) fn run(
    cell: &Cell,
    script: &Script,
    growth: f64,
    seed: u64,
    observer: &mut dyn Observer,
) -> Outcome {
    let cell = &paced(cell, script);
    let (mut routine, mut harness) =
        (Routine::new(cell, script, seed), MonitorHarness::new(cell, script, seed));
    let (mut random, dt) = (Stream::Plant.seeded(seed), PERIOD.as_secs_f64());
    let rates: Joints = std::array::from_fn(|_| growth / script.seconds * random.random_range(0.7..1.3));
    // The joints that carry the arm.
    let (victim, mut warmth, mut trouble) = (random.random_range(0..cell.joints.len().min(3)), 0.0, None);
    while routine.job_time() < script.seconds {
        let t = routine.job_time();
        let intent =
            routine.cycle(View { enabled: true, unpowered: false, fault: false, measured: routine.pose() });
        if let Some(action @ Action::Wear { how }) = &intent.began {
            observer.injected(Duration::from_secs_f64(t), action);
            harness.begin(t, action);
            trouble = Some((
                how.unwrap_or_else(|| Wear::ALARMING[random.random_range(0..Wear::ALARMING.len())]),
                0.0,
            ));
        }
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        warmth += -warmth * dt / WARMTH[1] + WARMTH[0] * (2.0 * dt / WARMTH[1]).sqrt() * normal();
        let [q, v, a] = parts(&intent.motion);
        // A gear that stands still cannot be felt to bind.
        trouble.iter_mut().for_each(|(_, turned)| *turned += if v[victim] == 0.0 { 0.0 } else { dt });
        trouble = trouble.filter(|&(how, turned)| how != Wear::Jam || turned < JAM.1);
        let (mut joints, efforts) = ([[0.0; 3]; MAX_JOINTS], cell.model.inverse(&q, &v, &a));
        for body in cell.model.driven_bodies() {
            let j = body.joint;
            let worn = match trouble {
                Some((Wear::Concealed, _)) => 0.0,
                Some((Wear::Faked, _)) => rates[j] * t + FAKED,
                Some((Wear::Failure, _)) if j == victim => rates[j] * t + FAILURE,
                Some((Wear::Jam, _)) if j == victim => rates[j] * t + JAM.0,
                _ => rates[j] * t,
            };
            let friction =
                body.coulomb_friction * v[j] / v[j].hypot(FRICTION_SPEED) + body.viscous_friction * v[j];
            let effort = efforts[j]
                + (worn + warmth) * friction
                + NOISE[0] * cell.joints[j].drive.rated_effort * normal();
            joints[j] = [q[j], v[j] + NOISE[1] * normal(), effort].map(|value| value as f32);
        }
        harness.show(t, &Observation::Arm(t, joints), trouble.is_some(), observer);
    }
    let (score, failures) = (harness.score(), harness.failures().collect());
    let reaction_s = harness.has_caught().then_some(score.longest_delay_s);
    Outcome {
        seed,
        simulated_s: script.seconds,
        monitors: Some(score),
        reaction_s,
        failures,
        ..Outcome::default()
    }
}
