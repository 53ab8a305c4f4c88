//! One `<link>` or `<joint>`, read without regard to the others.

use nalgebra::{Isometry3, Matrix3, Quaternion, SVector, UnitQuaternion, UnitVector3, Vector3};

use super::xml::Element;
use super::{Mimic, UrdfError, UrdfJoint};
use crate::inertia::Inertia;
use crate::{JointKind, rotation_from_rpy};

pub(super) struct LinkElement<'a> {
    pub element: Element<'a>,
    pub inertia: Inertia,
}

impl<'a> LinkElement<'a> {
    pub fn read(element: Element<'a>) -> Result<Self, UrdfError> {
        let inertia = element.child("inertial").map(inertial).transpose()?.unwrap_or_default();
        Ok(Self { element, inertia })
    }
}

pub(super) struct JointElement<'a> {
    pub element: Element<'a>,
    pub parent: &'a str,
    pub child: &'a str,
    pub origin: Isometry3<f64>,
    pub moving: Option<(UrdfJoint, UnitVector3<f64>)>,
}

impl<'a> JointElement<'a> {
    pub fn read(element: Element<'a>) -> Result<Self, UrdfError> {
        let parent = element.required_child("parent")?.name("link")?;
        let child = element.required_child("child")?.name("link")?;
        let moving =
            |kind, continuous| Ok(Some((moving_joint(element, child, kind, continuous)?, axis(element)?)));
        let moving = match element.name("type")?.to_ascii_lowercase().as_str() {
            "fixed" => Ok(None),
            "revolute" => moving(JointKind::Revolute, false),
            "continuous" => moving(JointKind::Revolute, true),
            "prismatic" => moving(JointKind::Prismatic, false),
            other => Err(element.error(
                format!("has type {other:?}, which a fixed-base arm cannot have"),
                "use revolute, continuous, prismatic or fixed",
            )),
        }?;
        Ok(Self { element, parent, child, origin: origin(element)?, moving })
    }
}

fn moving_joint(
    joint: Element,
    child: &str,
    kind: JointKind,
    continuous: bool,
) -> Result<UrdfJoint, UrdfError> {
    let amount = |tag, attribute| joint.child(tag).map_or(Ok(None), |element| element.amount(attribute));
    let limit = |attribute| Ok(amount("limit", attribute)?.filter(|&limit| limit > 0.0));
    Ok(UrdfJoint {
        name: joint.name("name")?.into(),
        kind,
        range: joint.child("limit").filter(|_| !continuous).map_or(Ok(None), range)?,
        soft_limits: joint
            .child("safety_controller")
            .filter(|_| !continuous)
            .map_or(Ok([None; 2]), soft_limits)?,
        continuous,
        speed: limit("velocity")?,
        effort: limit("effort")?,
        acceleration: limit("acceleration")?.into_iter().chain(limit("deceleration")?).reduce(f64::min),
        jerk: limit("jerk")?,
        mimics: joint.child("mimic").map(mimic).transpose()?,
        damping: amount("dynamics", "damping")?.unwrap_or(0.0),
        friction: amount("dynamics", "friction")?.unwrap_or(0.0),
        child: child.into(),
    })
}

fn mimic(mimic: Element) -> Result<Mimic, UrdfError> {
    Ok(Mimic {
        joint: mimic.name("joint")?.into(),
        multiplier: mimic.number("multiplier")?.unwrap_or(1.0),
        offset: mimic.number("offset")?.unwrap_or(0.0),
    })
}

fn range(limit: Element) -> Result<Option<(f64, f64)>, UrdfError> {
    let (lower, upper) = (limit.number("lower")?.unwrap_or(0.0), limit.number("upper")?.unwrap_or(0.0));
    if lower > upper {
        return Err(limit.error(format!("has lower ({lower}) above upper ({upper})"), "swap or correct them"));
    }
    Ok(Some((lower, upper)).filter(|&range| range != (0.0, 0.0)))
}

/// As in a `<limit>`, two zeros are blanks.
fn soft_limits(controller: Element) -> Result<[Option<f64>; 2], UrdfError> {
    match [controller.number("soft_lower_limit")?, controller.number("soft_upper_limit")?] {
        [Some(0.0), Some(0.0)] => Ok([None; 2]),
        [Some(lower), Some(upper)] if lower >= upper => {
            Err(controller.error(format!("has soft limits from {lower} to {upper}"), "swap or correct them"))
        }
        limits => Ok(limits),
    }
}

fn axis(joint: Element) -> Result<UnitVector3<f64>, UrdfError> {
    let Some(axis) = joint.child("axis") else { return Ok(Vector3::x_axis()) };
    let direction = unit(axis, "xyz")?.ok_or_else(|| axis.missing("xyz"))?;
    Ok(UnitVector3::new_unchecked(direction))
}

/// Of several `<origin>` elements the first counts, as in ROS.
pub(super) fn origin(owner: Element) -> Result<Isometry3<f64>, UrdfError> {
    let Some(origin) = owner.child("origin") else { return Ok(Isometry3::identity()) };
    let rotation = match (origin.numbers("rpy")?, unit(origin, "quat_xyzw")?) {
        (Some(_), Some(_)) => return Err(origin.error("has both rpy and quat_xyzw", "remove one")),
        (None, Some(xyzw)) => UnitQuaternion::new_unchecked(Quaternion::from(xyzw)),
        (rpy, None) => rotation_from_rpy(rpy.unwrap_or_default()),
    };
    Ok(Isometry3::from_parts(origin.numbers::<3>("xyz")?.unwrap_or_default().into(), rotation))
}

fn unit<const N: usize>(element: Element, attribute: &str) -> Result<Option<SVector<f64, N>>, UrdfError> {
    let normalised = |numbers: [f64; N]| {
        let no_direction = || element.error(format!("has a zero {attribute}"), "give one of length 1");
        SVector::from(numbers).try_normalize(1e-12).ok_or_else(no_direction)
    };
    element.numbers(attribute)?.map(normalised).transpose()
}

fn inertial(inertial: Element) -> Result<Inertia, UrdfError> {
    let (mass, tensor) = (inertial.required_child("mass")?, inertial.required_child("inertia")?);
    let mass = mass.amount("value")?.ok_or_else(|| mass.missing("value"))?;
    let moment = |name| tensor.amount(name)?.ok_or_else(|| tensor.missing(name));
    let product = |name| tensor.number(name)?.ok_or_else(|| tensor.missing(name));
    let (xx, yy, zz) = (moment("ixx")?, moment("iyy")?, moment("izz")?);
    let (xy, xz, yz) = (product("ixy")?, product("ixz")?, product("iyz")?);
    let tensor = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
    Ok(Inertia { mass, centre: Vector3::zeros(), tensor }.placed(&origin(inertial)?))
}
