//! How far an arm's links and gears give.

use armwarden_dynamics::elastic::beam_stiffness;
use armwarden_dynamics::{JointKind, Link, Model};

use crate::key::{Fault, Key};
use crate::schema::ElasticTable;

/// The spring of one joint, with its link and its gear in series.
pub(crate) fn stiffness(
    at: &Key,
    table: &ElasticTable,
    arm: &Model,
    joint: usize,
    tool: Link,
) -> Result<f64, Fault> {
    let children = arm.bodies().iter().filter(|body| body.parent == Some(joint)).map(|body| body.placement);
    let ends = children.chain((tool.body() == Some(joint)).then(|| tool.pose()));
    let to_the_end = ends.map(|end| end.translation.vector.norm()).fold(0.0, f64::max);
    let slides = arm.driven_bodies().any(|body| body.joint == joint && body.kind == JointKind::Prismatic);
    let link = match (table.modulus, table.section, table.gear) {
        (Some(modulus), Some(section), _) if !slides => beam_stiffness(
            at.key("modulus").within(modulus, 1e8..=2e12).map_err(|fault| fault.because("it is in Pa, and steel has 2.1e11"))?,
            at.key("section").within(section, 1e-12..=10.0).map_err(|fault| fault.because("it is the second moment of area, in m^4"))?,
            at.key("length").within(table.length.unwrap_or(to_the_end), 1e-3..=100.0)?,
        ),
        (None, None, Some(_)) => f64::INFINITY,
        _ => return Err(at.fault("give a `gear` stiffness, or for a joint that turns its link's `modulus` and `section`, or all three")),
    };
    let gear = at.key("gear").optional(table.gear, 1.0..=1e12)?.unwrap_or(f64::INFINITY);
    Ok((link.recip() + gear.recip()).recip())
}
