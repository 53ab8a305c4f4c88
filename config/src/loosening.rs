//! What keeps a learned model from loosening the effort limits.
//!
//! The guard's stops use the learned masses. Where those are lighter than the stated ones, a motion that the cell's
//! files refuse would pass. So unless the user has accepted the model, the effort margin grows by what it gains. If
//! that is much, as with a counterbalance, the guard first goes back to the stated values wherever they are heavier.

use armwarden_dynamics::{Joints, MAX_JOINTS, Model, per_joint};

use crate::{Cell, Joint};

/// How many poses are searched.
const POSES: u32 = 2048;
/// The most that is added to the effort margin, which every joint then loses.
const MOST_MARGIN: f64 = 0.1;

/// By how much a learned model would loosen the effort limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Loosening {
    /// The joint where it is most, and the share of that joint's limit.
    joint: usize,
    share: f64,
    /// What was added to the effort margin against it.
    margin: f64,
}

impl Cell {
    /// What is done so that its learned model loosens no limit, in words; None if nothing is.
    pub fn held_back(&self) -> Option<String> {
        let margin = self.loosening.filter(|_| !self.is_model_accepted())?.margin;
        let measures = [
            self.heavier_model.is_some().then(|| "the guard keeps the stated masses".into()),
            (self.heavier_model.is_none() || margin >= 1e-3)
                .then(|| format!("{:.1} % is added to `effort-margin`", 100.0 * margin)),
        ];
        Some(format!(
            "Not accepted: {}. So {}. If the logs are right, learn again with --accept-lighter.",
            self.describe_loosening()?,
            measures.into_iter().flatten().collect::<Vec<_>>().join(", and ")
        ))
    }

    /// The loosening that the user has accepted, in words.
    pub(crate) fn accepted_loosening(&self) -> Option<String> {
        self.describe_loosening().filter(|_| self.is_model_accepted())
    }

    fn describe_loosening(&self) -> Option<String> {
        let Loosening { joint, share, .. } = self.loosening?;
        Some(format!(
            "the learned arm is lighter than the stated one, which loosens the effort limit of {} by {:.1} %",
            self.joints[joint].name,
            100.0 * share
        ))
    }

    fn is_model_accepted(&self) -> bool {
        self.learned.as_ref().is_some_and(|model| model.accepted)
    }

    /// Undoes what was done against the last model, and does what the present one needs.
    pub(crate) fn keep_effort_limits(&mut self) {
        self.guard.effort_margin -= self.loosening.map_or(0.0, |last| last.margin);
        (self.loosening, self.heavier_model) = (self.loosening_by(&self.model), None);
        let Some(loosening) = self.loosening.filter(|_| !self.is_model_accepted()) else { return };
        let mut margin = loosening.share;
        for model in [self.heavier_of_both(), self.stated_model.clone()] {
            if margin > MOST_MARGIN {
                margin = self.loosening_by(&model).map_or(0.0, |left| left.share);
                self.heavier_model = Some(model);
            }
        }
        self.guard.effort_margin += margin;
        self.loosening = Some(Loosening { margin, ..loosening });
    }

    /// The stated arm, with each mass, rotor and friction that was learned to be greater.
    fn heavier_of_both(&self) -> Model {
        let mut learned = self.model.driven_bodies();
        self.stated_model.adjusted(|body| {
            let Some(learned) = learned.next() else { return };
            if learned.mass > body.mass {
                (body.mass, body.centre, body.inertia) = (learned.mass, learned.centre, learned.inertia);
            }
            body.rotor_inertia = body.rotor_inertia.max(learned.rotor_inertia);
            body.coulomb_friction = body.coulomb_friction.max(learned.coulomb_friction);
            body.viscous_friction = body.viscous_friction.max(learned.viscous_friction);
        })
    }

    /// In each pose, the arm's pace is raised until the stated model uses a joint's effort up. What `model` has left
    /// there is its loosening.
    fn loosening_by(&self, model: &Model) -> Option<Loosening> {
        if self.kinematic_only || model.bodies() == self.stated_model.bodies() {
            return None;
        }
        let mut most = Loosening::default();
        for (stated, other) in self.with_each_load(&self.stated_model).iter().zip(self.with_each_load(model))
        {
            for q in (0..POSES).map(|step| self.spread_pose(step)) {
                let (stated, other) = (self.demand(stated, &q), self.demand(&other, &q));
                for (joint, Joint { effort, .. }) in self.joints.iter().enumerate() {
                    let usable = effort * (1.0 - self.guard.effort_margin);
                    let pace = ((usable - stated.holding[joint]) / stated.moving[joint]).max(0.0);
                    let share = (usable - other.holding[joint] - pace * other.moving[joint]) / effort;
                    if pace <= 1.0 && share > most.share {
                        most = Loosening { joint, share, margin: 0.0 };
                    }
                }
            }
        }
        (most.share > 0.0).then_some(most)
    }

    fn demand(&self, model: &Model, q: &Joints) -> Demand {
        let (rest, speeds) = ([0.0; MAX_JOINTS], per_joint(self.joints.iter().map(|joint| joint.hard.speed)));
        let (holding, mass) = (model.inverse(q, &rest, &rest), model.mass_matrix(q));
        let [forward, back] = [speeds, speeds.map(|speed| -speed)].map(|v| model.inverse(q, &v, &rest));
        let moving = |j: usize| {
            let inertial =
                self.joints.iter().enumerate().map(|(k, it)| mass[(j, k)].abs() * it.hard.acceleration);
            inertial.sum::<f64>() + (forward[j] - holding[j]).abs().max((back[j] - holding[j]).abs())
        };
        Demand { holding: holding.map(f64::abs), moving: std::array::from_fn(moving) }
    }
}

/// The sizes of the efforts that a pose takes.
struct Demand {
    /// To stand there.
    holding: Joints,
    /// About the most that moving at the hard limits adds to that.
    moving: Joints,
}
