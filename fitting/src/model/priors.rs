//! How far an arm's parameters may be from what its files state, and whether a motion has told them.

use std::array::from_fn;

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::Joints;
use armwarden_dynamics::identify::{Fit, Observation, Parameters, identify};

/// A parameter is told once its uncertainty is worth less than this share of the effort limit, at the job's limits;
/// or is less than this share of its value.
const TOLD: f64 = 0.02;
const TOLD_SHARE: f64 = 0.4;

/// The best fit, and for each joint what the motion was too poor to tell. The guard's stops rest on the fit, so
/// those keep their stated values.
pub(super) fn fit(cell: &Cell, observations: &[Observation]) -> (Fit, Vec<Vec<&'static str>>) {
    let loads: Vec<_> = cell.parts.iter().map(|part| part.load.clone()).collect();
    let noise = from_fn(|j| cell.joints.get(j).map_or(1.0, |joint| 0.03 * joint.effort));
    let fit = |spreads: &[Parameters]| identify(&cell.stated_model, &loads, spreads, &noise, observations);
    let wide = spreads(cell, observations);
    let (first, mut narrow) = (fit(&wide), wide.clone());
    let joints = narrow.iter_mut().zip(&first.doubts).zip(&cell.joints).enumerate();
    let untold = joints
        .map(|(j, ((spread, uncertainty), joint))| {
            pin_untold(spread, [&first.parameters[j], uncertainty], joint, cell.tool.joint() == Some(j))
        })
        .collect();
    (if narrow == wide { first } else { fit(&narrow) }, untold)
}

fn pin_untold(
    spread: &mut Parameters,
    [value, uncertainty]: [&Parameters; 2],
    joint: &Joint,
    is_tool: bool,
) -> Vec<&'static str> {
    let (mut untold, Joint { effort, job, .. }) = (Vec::new(), joint);
    let mut pin = |name, is_told: bool, spread: &mut f64| {
        if !is_told {
            *spread = 0.0;
            untold.push(name);
        }
    };
    let is_told = |of: fn(&Parameters) -> f64, at: f64| {
        of(uncertainty) < (TOLD * effort / at).max(TOLD_SHARE * of(value))
    };
    pin("dry friction", is_told(|it| it.coulomb_friction, 1.0), &mut spread.coulomb_friction);
    pin("viscous friction", is_told(|it| it.viscous_friction, job.speed), &mut spread.viscous_friction);
    pin("rotor inertia", is_told(|it| it.rotor_inertia, job.acceleration), &mut spread.rotor_inertia);
    if is_tool {
        pin("payload", uncertainty.mass < 0.2 * spread.mass, &mut spread.mass);
    } else if uncertainty.mass > 0.5 * spread.mass
        && uncertainty.centre.iter().all(|&uncertainty| uncertainty > 0.5 * spread.centre[0])
    {
        // A link's spread is narrow enough for it to stay near its stated mass.
        untold.push("link's mass");
    }
    untold
}

/// How far each parameter is likely to be from its stated value.
pub(super) fn spreads(cell: &Cell, observations: &[Observation]) -> Vec<Parameters> {
    let bodies = cell.stated_model.bodies();
    let reach: f64 = bodies
        .iter()
        .filter(|body| body.parent.is_some())
        .map(|body| body.placement.translation.vector.norm())
        .sum();
    let arm_mass: f64 = bodies.iter().map(|body| body.mass).sum();
    let balanced = balanced(cell, observations);
    let spread = |(j, Joint { effort, hard, .. }): (usize, &Joint)| {
        let mass = bodies.iter().find(|body| body.number == j).map_or(0.0, |body| body.mass);
        // The tool's body stands for an unknown payload too.
        let is_tool = cell.tool.joint() == Some(j);
        let spring = if balanced == Some(j) { *effort } else { 0.0 };
        Parameters {
            mass: if is_tool { mass.max(0.1 * arm_mass) } else { 0.1 * mass },
            centre: [reach * if is_tool { 0.05 } else { 0.01 }; 3],
            inertia_scale: 0.3,
            rotor_inertia: 0.3 * effort / hard.acceleration.min(1.0),
            coulomb_friction: 0.2 * effort,
            viscous_friction: 0.3 * effort,
            balance: [0.05 * effort, spring, spring],
        }
    };
    cell.joints.iter().enumerate().map(spread).collect()
}

/// Where there is a counterbalance, it is on the first joint that bears much of the weight.
fn balanced(cell: &Cell, observations: &[Observation]) -> Option<usize> {
    let borne = observations.iter().map(|it| cell.stated_model.gravity(&it.motion[0]));
    let borne = borne.fold(Joints::default(), |sum, gravity| from_fn(|j| sum[j] + gravity[j].abs()));
    let most = borne.into_iter().fold(0.0, f64::max);
    cell.stated_model.driven_bodies().map(|body| body.joint).find(|&j| borne[j] > 0.25 * most)
}
