//! What a cell adds to a URDF: which joints move, their drives, the mounting and the payload.

use std::collections::BTreeSet;

use nalgebra::{Isometry3, Matrix3, Vector3};

use crate::inertia::is_inertia_tensor;
use crate::{MAX_BODIES, MAX_JOINTS, Urdf, UrdfJoint};

/// How an arm is installed.
#[derive(Clone, Debug, PartialEq)]
pub struct Assembly {
    /// The joints that move, in the order that the model indexes them.
    pub joints: Vec<JointSetup>,
    /// Where other joints are held (rad or m). One that is in neither list is held at zero. A mimic joint that is
    /// not among the `joints` follows its leader, whatever this says.
    pub locked: Vec<(String, f64)>,
    /// The pose of the root link in the world, whose z axis points up.
    pub base: Isometry3<f64>,
    /// What the arm carries.
    pub payload: Option<Payload>,
}

/// A moving joint and its drive. All values are at the joint side of the gear.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JointSetup {
    /// The joint's name in the URDF.
    pub name: String,
    /// The motor's inertia times the square of the gear ratio (kg m² or kg).
    pub rotor_inertia: f64,
    /// Dry friction (N m or N), which fades out below [`FRICTION_SPEED`](crate::FRICTION_SPEED).
    pub coulomb_friction: f64,
    /// Friction per unit of speed (N m s/rad or N s/m).
    pub viscous_friction: f64,
}

/// A rigid load that is fixed to a link.
#[derive(Clone, Debug, PartialEq)]
pub struct Payload {
    /// The link's name in the URDF.
    pub link: String,
    /// In kg.
    pub mass: f64,
    /// The centre of mass in the link's frame (m).
    pub centre: Vector3<f64>,
    /// About the centre of mass, along the link's axes (kg m²).
    pub inertia: Matrix3<f64>,
}

/// A joint of the URDF stands at `ratio` times the position of the model's `joint`, if it has one, plus `offset`.
pub(crate) struct Coupling {
    pub joint: Option<usize>,
    pub ratio: f64,
    pub offset: f64,
}

/// Why an [`Assembly`] does not fit its URDF.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// No joint moves, or too many do.
    #[error(
        "the arm has {0} moving joints, and a model takes 1 to {MAX_JOINTS}; list the ones that are driven"
    )]
    JointCount(usize),
    /// Too many joints mimic those that move.
    #[error(
        "{0} joints move, with those that mimic others, and a model takes {MAX_BODIES}; describe the arm alone"
    )]
    BodyCount(usize),
    /// A listed or locked joint is fixed, or not in the URDF.
    #[error("the URDF has no moving joint {name:?}; use one of {known:?}")]
    UnknownJoint {
        /// The name given.
        name: String,
        /// The URDF's moving joints.
        known: Vec<String>,
    },
    /// A joint appears twice among the listed and the locked.
    #[error("joint {0:?} is named twice; list it once, as either moving or locked")]
    RepeatedJoint(String),
    /// The payload's link is not in the URDF.
    #[error("the payload's link {0:?} is not in the URDF; name the link that carries it")]
    UnknownLink(String),
    /// A value that no real arm has.
    #[error("{what} is not valid; give {expected}")]
    Value {
        /// The value's place.
        what: String,
        /// What would be valid.
        expected: String,
    },
}

impl Assembly {
    /// The URDF's rigid bodies and nothing more. Every moving joint is free, mimic joints too.
    pub fn rigid(urdf: &Urdf) -> Self {
        let names = urdf.moving_joints().iter().map(|joint| joint.name.clone());
        let joints = names.map(|name| JointSetup { name, ..JointSetup::default() }).collect();
        Self { joints, locked: Vec::new(), base: Isometry3::identity(), payload: None }
    }

    /// What moves a joint of the URDF.
    pub(crate) fn coupling(&self, joint: &UrdfJoint) -> Coupling {
        let listed = |name: &str| self.joints.iter().position(|joint| joint.name == name);
        let (name, ratio, offset) = match &joint.mimics {
            Some(mimic) if listed(&joint.name).is_none() => (&mimic.joint, mimic.multiplier, mimic.offset),
            _ => (&joint.name, 1.0, 0.0),
        };
        let held =
            self.locked.iter().find(|(locked, _)| locked == name).map_or(0.0, |&(_, position)| position);
        Coupling { joint: listed(name), ratio, offset: ratio * held + offset }
    }

    pub(crate) fn check(&self, urdf: &Urdf) -> Result<(), ModelError> {
        if !(1..=MAX_JOINTS).contains(&self.joints.len()) {
            return Err(ModelError::JointCount(self.joints.len()));
        }
        let bodies = urdf.moving_joints().iter().filter_map(|joint| self.coupling(joint).joint).count();
        if bodies > MAX_BODIES {
            return Err(ModelError::BodyCount(bodies));
        }
        let mut named = BTreeSet::new();
        let mut find = |name: &String| {
            if !named.insert(name.clone()) {
                return Err(ModelError::RepeatedJoint(name.clone()));
            }
            let joints = urdf.moving_joints();
            joints.iter().find(|joint| joint.name == *name).ok_or_else(|| ModelError::UnknownJoint {
                name: name.clone(),
                known: joints.iter().map(|joint| joint.name.clone()).collect(),
            })
        };
        for joint in &self.joints {
            find(&joint.name)?;
            for (what, value) in [
                ("rotor inertia", joint.rotor_inertia),
                ("Coulomb friction", joint.coulomb_friction),
                ("viscous friction", joint.viscous_friction),
            ] {
                require_amount(value, &format!("the {what} of joint {:?}", joint.name))?;
            }
        }
        for (name, position) in &self.locked {
            let what = format!("the locked position of joint {name:?} ({position})");
            let range =
                Some(find(name)?).filter(|joint| joint.mimics.is_none()).and_then(|joint| joint.range);
            require(position.is_finite(), &what, "a finite number")?;
            if let Some((lower, upper)) = range {
                let expected = format!("a position from {lower} to {upper}, in rad or m");
                require((lower..=upper).contains(position), &what, &expected)?;
            }
        }
        let finite = self.base.to_matrix().iter().all(|value| value.is_finite());
        require(finite, "the pose of the base", "finite numbers")?;
        self.payload.as_ref().map_or(Ok(()), |payload| payload.check(urdf))
    }
}

impl Payload {
    fn check(&self, urdf: &Urdf) -> Result<(), ModelError> {
        if !urdf.links().iter().any(|link| link.name == self.link) {
            return Err(ModelError::UnknownLink(self.link.clone()));
        }
        require_amount(self.mass, "the payload's mass")?;
        require(self.centre.iter().all(|value| value.is_finite()), "the payload's centre", "finite numbers")?;
        let expected = "a symmetric matrix of finite numbers with no negative value on its diagonal";
        require(is_inertia_tensor(&self.inertia), "the payload's inertia", expected)
    }
}

fn require(valid: bool, what: &str, expected: &str) -> Result<(), ModelError> {
    if valid { Ok(()) } else { Err(ModelError::Value { what: what.into(), expected: expected.into() }) }
}

fn require_amount(value: f64, what: &str) -> Result<(), ModelError> {
    require(value.is_finite() && value >= 0.0, &format!("{what} ({value})"), "a finite number, zero or more")
}
