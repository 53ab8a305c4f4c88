//! A hostile planner. It sees all that the kernel shows, and never slows down for a limit or a zone.

use armwarden_dynamics::{Impedance, Impedances, Joints, MAX_JOINTS, Motion, Motions, parts, per_joint};
use armwarden_kernel::{ControlMode, Kernel, Proposal, Setpoint};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::cell::Cell;

const ODD_VALUES: [f64; 8] =
    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, f64::MIN_POSITIVE, 1e9, -0.0];

/// What it does to its stream for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Tactic {
    /// Nothing: it runs for its goal, and through it.
    Seek,
    /// It turns round after every so many cycles.
    BangBang(u32),
    /// Now and then one value is off by anything from a count up.
    Jumps,
    /// Now and then one value is a NaN, or the like.
    OddValues,
    RandomBits,
    /// Any speeds and efforts are fed forward, or any gains are set.
    WildExtras,
    WrongKind,
    /// It asks for power, homing and shutdowns at random.
    Switches,
    Silence,
}

pub struct Planner<'a> {
    cell: &'a Cell,
    rng: ChaCha8Rng,
    tactic: Tactic,
    cycles_left: u32,
    /// The speeds that it wants, and the shares of the top acceleration and the hard jerk with which it goes for them.
    speeds: Joints,
    vigour: f64,
    sets_torques: bool,
    /// After a refusal it waits for the arm to rest. Otherwise it tries again at once, from what was sent.
    is_patient: bool,
    /// Where its stream is, unless that was refused.
    stream: Option<Motions>,
}

impl<'a> Planner<'a> {
    pub fn new(cell: &'a Cell, rng: ChaCha8Rng) -> Self {
        Self {
            cell,
            rng,
            tactic: Tactic::Silence,
            cycles_left: 0,
            speeds: Joints::default(),
            vigour: 0.0,
            sets_torques: false,
            is_patient: false,
            stream: None,
        }
    }

    pub fn was_not_followed(&mut self) {
        self.stream = None;
    }

    pub fn propose(&mut self, kernel: &Kernel) -> Proposal {
        if self.cycles_left == 0 {
            self.change_tactic(kernel);
        }
        self.cycles_left -= 1;
        let waits =
            self.tactic == Tactic::Silence || self.is_patient && self.stream.is_none() && kernel.is_moving();
        let setpoint = (!waits).then(|| self.setpoint(kernel));
        let mut proposal = Proposal { setpoint, enable: [true; MAX_JOINTS], ..Proposal::default() };
        if self.tactic == Tactic::Switches {
            let (rng, share) = (&mut self.rng, if self.is_patient { 0.0 } else { 0.7 });
            proposal.enable = proposal.enable.map(|_| rng.random_bool(share));
            proposal.homing = proposal.homing.map(|_| rng.random_bool(0.3).then(|| rng.random()));
            proposal.shut_down = rng.random_bool(0.3 * self.cell.settings.cycle);
            proposal.setpoint = setpoint.filter(|_| self.vigour > 0.8);
        }
        proposal
    }

    fn change_tactic(&mut self, kernel: &Kernel) {
        use Tactic::*;
        let (cell, rng) = (self.cell, &mut self.rng);
        let others = [
            BangBang(rng.random_range(1..60)),
            Jumps,
            OddValues,
            RandomBits,
            WildExtras,
            WrongKind,
            Switches,
            Silence,
        ];
        self.tactic = if rng.random_bool(0.5) { Seek } else { *others.choose(rng).unwrap() };
        let longest = if matches!(self.tactic, RandomBits | WrongKind | Silence) { 0.5 } else { 2.5 };
        self.cycles_left = rng.random_range(1..(longest / cell.settings.cycle) as u32);
        self.vigour = *[0.3, 0.6, 0.75, 0.95, 1.0, 1.05, 1.3].choose(rng).unwrap();
        self.is_patient = rng.random_bool(0.3);
        self.sets_torques = cell.settings.mode.is_compliant() && rng.random_bool(0.7);

        let zone = [cell.zone, cell.slow_zone, None].choose(rng).unwrap().map(|ball| ball.pose);
        let goal = zone.unwrap_or_else(|| cell.pose(2.0, rng));
        let way: Joints = per_joint((0..cell.settings.joints.len()).map(|j| goal[j] - kernel.sent()[j].q));
        let furthest = way.iter().fold(1e-9, |most, it| it.abs().max(most));
        let speed = *[0.1, 0.8, 1.2, 1.49, 2.0].choose(rng).unwrap();
        self.speeds = way.map(|it| speed * it / furthest);
    }

    fn setpoint(&mut self, kernel: &Kernel) -> Setpoint {
        if matches!(self.tactic, Tactic::BangBang(cycles) if self.cycles_left.is_multiple_of(cycles)) {
            self.speeds = self.speeds.map(|speed| -speed);
        }
        let from =
            if self.sets_torques { *kernel.observer().now() } else { self.stream.unwrap_or(*kernel.sent()) };
        let motions = self.advance(&from);
        self.stream = Some(motions);
        let mut setpoint = if self.sets_torques == (self.tactic == Tactic::WrongKind) {
            let [q, v, a] = parts(&motions);
            let feed_forward = self.is_patient.then(|| [v, self.cell.model().inverse(&q, &v, &a)]);
            Setpoint::Position { q, feed_forward }
        } else {
            Setpoint::Impedance(self.torques(&from, &motions))
        };
        self.corrupt(&mut setpoint);
        setpoint
    }

    /// One cycle toward the speeds that it wants.
    fn advance(&self, from: &Motions) -> Motions {
        let dt = self.cell.settings.cycle;
        per_joint(self.cell.settings.joints.iter().enumerate().map(|(j, joint)| {
            let (most, jerk) = (self.vigour * joint.top_acceleration(), self.vigour * joint.hard.jerk);
            let (motion, lacking) = (from[j], self.speeds[j] - from[j].v);
            if joint.job.jerk.is_infinite() || self.sets_torques {
                return Motion { a: (lacking / dt).clamp(-most, most), ..motion }.after(dt, 0.0);
            }
            let wanted =
                most.min((jerk * lacking.abs()).sqrt()).min(0.3 * lacking.abs() / dt).copysign(lacking);
            motion.after(dt, ((wanted - motion.a) / dt).clamp(-jerk, jerk))
        }))
    }

    fn torques(&self, from: &Motions, to: &Motions) -> Impedances {
        let midway =
            per_joint(from.iter().zip(to).map(|(from, to)| Motion { a: to.a, ..from.toward(*to, 0.5) }));
        let [q, v, a] = parts(&midway);
        let efforts = self.cell.model().inverse(&q, &v, &a);
        per_joint(self.cell.settings.joints.iter().enumerate().map(|(j, joint)| Impedance {
            q: q[j],
            v: v[j],
            kp: joint.gains.kp,
            kd: joint.gains.kd,
            effort: efforts[j],
        }))
    }

    fn corrupt(&mut self, setpoint: &mut Setpoint) {
        let (rng, count) = (&mut self.rng, self.cell.settings.joints.len());
        let any_size =
            |rng: &mut ChaCha8Rng| rng.random_range(-1.0..1.0) * 10_f64.powf(rng.random_range(-6.0..3.0));
        let now_and_then = rng.random_bool(0.05);
        match (self.tactic, setpoint) {
            (Tactic::RandomBits, setpoint) => {
                values(setpoint, MAX_JOINTS)
                    .into_iter()
                    .for_each(|value| *value = f64::from_bits(rng.random()));
            }
            (Tactic::Jumps, setpoint) if now_and_then => {
                let mut values = values(setpoint, count);
                let n = rng.random_range(0..values.len());
                *values[n] += any_size(rng);
            }
            (Tactic::OddValues, setpoint) if now_and_then => {
                let mut values = values(setpoint, if rng.random() { count } else { MAX_JOINTS });
                let n = rng.random_range(0..values.len());
                *values[n] = *ODD_VALUES.choose(rng).unwrap();
            }
            (Tactic::WildExtras, Setpoint::Position { feed_forward, .. }) => {
                *feed_forward = Some([[0.0; MAX_JOINTS]; 2].map(|values| values.map(|_| any_size(rng))));
            }
            (Tactic::WildExtras, Setpoint::Impedance(command)) => {
                for it in &mut command[..count] {
                    (it.kp, it.kd) = (it.kp * rng.random_range(0.4..2.2), it.kd * rng.random_range(0.4..2.2));
                    // A spring that is wound up against the torque gives nothing until the joint moves.
                    let (stretch, rush) = (any_size(rng).clamp(-1.0, 1.0), any_size(rng).clamp(-5.0, 5.0));
                    (it.q, it.v, it.effort) =
                        (it.q + stretch, it.v + rush, it.effort - it.kp * stretch - it.kd * rush);
                    if self.cell.settings.mode == ControlMode::Torque && now_and_then {
                        it.kp = any_size(rng);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Every number that a setpoint has for its first `count` joints.
fn values(setpoint: &mut Setpoint, count: usize) -> Vec<&mut f64> {
    match setpoint {
        Setpoint::Position { q, feed_forward } => {
            [q].into_iter().chain(feed_forward.iter_mut().flatten()).flat_map(|it| &mut it[..count]).collect()
        }
        Setpoint::Impedance(command) => command[..count]
            .iter_mut()
            .flat_map(|Impedance { q, v, kp, kd, effort }| [q, v, kp, kd, effort])
            .collect(),
    }
}
