//! The estimated vibration of elastic links, which takes its share of each effort limit and of the tool's speed.

use armwarden_dynamics::elastic::{Bank, Ringing, efforts_and_mobilities};
use armwarden_dynamics::{Joints, Link, MAX_JOINTS, Model, Motions, parts, per_joint};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::Settings;

/// What the kernel knows of an elastic arm.
#[derive(Clone, Debug)]
pub struct Elasticity {
    /// The links without their motors, and with the heaviest load.
    pub links: Model,
    /// The lowest natural frequency in any pose, in rad/s.
    pub first_mode: f64,
    /// Oscillators at every frequency that the first mode may have, for steps of one cycle.
    pub bank: Bank,
}

/// How a stream of commands has set the elastic links ringing. It is kept across halts, since links go on ringing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vibration {
    oscillators: [Ringing; MAX_JOINTS],
    /// What the links took at the last command of this stream.
    effort: Option<Joints>,
    amplitudes: Joints,
    /// The speed of each spring for each unit of that, in the last pose of a stream.
    mobilities: Joints,
}

impl Vibration {
    /// The greatest effort that each joint may be ringing with.
    pub fn amplitudes(&self) -> &Joints {
        &self.amplitudes
    }

    /// A new stream begins, maybe in another pose. That is no blow to the links.
    pub fn restart(&mut self) {
        self.effort = None;
    }

    /// Go one step of `bank` on: to `motion`, or without one, with no change in the links' efforts.
    pub fn step(&mut self, settings: &Settings, bank: &Bank, motion: Option<&Motions>) {
        let Some(Elasticity { links, .. }) = &settings.elasticity else { return };
        let effort = motion.map(parts).map(|[q, v, a]| links.inverse(&q, &v, &a));
        let [now, before] = effort.zip(self.effort).map(<[Joints; 2]>::from).unwrap_or_default();
        self.effort = effort.or(self.effort);
        let elastic = per_joint(izip!(&settings.joints, &mut self.oscillators, now, before).map(
            |(joint, oscillators, now, before)| {
                if joint.stiffness.is_finite() { bank.step(oscillators, now - before) } else { 0.0 }
            },
        ));
        let stiffness = per_joint(settings.joints.iter().map(|joint| joint.stiffness));
        let at =
            |motion: &Motions| efforts_and_mobilities(links, &stiffness, &motion.map(|it| it.q), elastic);
        [self.amplitudes, self.mobilities] = motion.map_or([elastic, self.mobilities], at);
    }

    /// What elastic links may add to the speed of `link`'s origin in this `motion`, in m/s: by their ringing, and by
    /// what they would ring with once their present acceleration ends.
    pub(crate) fn speed_of(&self, settings: &Settings, link: Link, motion: &Motions) -> f64 {
        let Some(Elasticity { first_mode, .. }) = settings.elasticity else { return 0.0 };
        let levers = settings.workspace.model.jacobian(link, &motion.map(|it| it.q));
        let speeds = izip!(self.amplitudes, self.mobilities, motion)
            .map(|(effort, mobility, it)| effort * mobility + it.a.abs() / first_mode);
        let each = izip!(&settings.joints, levers.column_iter(), speeds);
        each.filter(|it| it.0.stiffness.is_finite()).map(|(_, lever, speed)| lever.norm() * speed).sum()
    }
}
