//! Reads a URDF, and makes sure that it describes one tree of rigid bodies on a fixed base.

mod collada;
mod elements;
mod shapes;
mod srdf;
mod xml;

use std::collections::BTreeMap;

use nalgebra::{Isometry3, UnitVector3};

use crate::JointKind;
use crate::inertia::Inertia;
pub use collada::collada_triangles;
use elements::{JointElement, LinkElement};
pub use shapes::{Collision, LinkKind, Shape, collisions, disabled_collisions, link_kinds};
pub use srdf::{GroupState, Srdf};
use xml::{Element, Source};

/// Why a text is not a usable URDF.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}; {remedy}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct UrdfError {
    /// Counted from 1; `None` if the fault is in the file as a whole.
    pub line: Option<usize>,
    /// What is wrong, and in which link or joint.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
}

/// A joint that can move. A limit that the file leaves out, or gives as zero, is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct UrdfJoint {
    /// Unique among the joints.
    pub name: String,
    /// A continuous joint is revolute.
    pub kind: JointKind,
    /// The lowest and highest position (rad or m). If the file gives only one, the other is zero.
    pub range: Option<(f64, f64)>,
    /// The soft limits of its `<safety_controller>`, lower and upper.
    pub soft_limits: [Option<f64>; 2],
    /// Whether the joint turns without end, and so has no range.
    pub continuous: bool,
    /// In rad/s or m/s.
    pub speed: Option<f64>,
    /// In N m or N.
    pub effort: Option<f64>,
    /// The lesser of URDF 1.2's `acceleration` and `deceleration` (rad/s² or m/s²).
    pub acceleration: Option<f64>,
    /// In rad/s³ or m/s³.
    pub jerk: Option<f64>,
    /// The joint that this one follows. That mimics no other.
    pub mimics: Option<Mimic>,
    /// Viscous friction (N m s/rad or N s/m).
    pub damping: f64,
    /// Dry friction (N m or N).
    pub friction: f64,
    /// The link that the joint moves.
    pub child: String,
}

/// A `<mimic>`: its joint stands at `multiplier` times the position of another, plus `offset`.
#[derive(Clone, Debug, PartialEq)]
pub struct Mimic {
    /// The other joint's name.
    pub joint: String,
    /// In this joint's unit for each of the other's.
    pub multiplier: f64,
    /// In rad or m.
    pub offset: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UrdfLink {
    pub name: String,
    pub inertia: Inertia,
    /// `None` for the root.
    pub attachment: Option<Attachment>,
}

/// The joint that holds a link.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attachment {
    /// An index into [`Urdf::links`].
    pub parent: usize,
    pub origin: Isometry3<f64>,
    /// An index into [`Urdf::moving_joints`] and the joint's axis, unless it is fixed.
    pub moving: Option<(usize, UnitVector3<f64>)>,
}

/// A valid description of a fixed-base robot.
#[derive(Clone, Debug, PartialEq)]
pub struct Urdf {
    name: String,
    links: Vec<UrdfLink>,
    moving_joints: Vec<UrdfJoint>,
}

impl Urdf {
    /// The longest text that is read. Real arms take a few tens of kilobytes.
    pub const MAX_BYTES: usize = 4 << 20;
    /// How deep XML elements may be nested. Real files stay below ten.
    pub const MAX_NESTING: usize = 64;
    /// How many XML namespaces may be declared. Real files have about a dozen at most.
    pub const MAX_NAMESPACES: usize = 256;
    /// How many attributes one tag may have. No tag of a URDF needs ten.
    pub const MAX_ATTRIBUTES: usize = 512;

    /// Reads the links and joints. Shapes, transmissions and other tools' extensions are passed over.
    pub fn parse(text: &str) -> Result<Self, UrdfError> {
        let source = Source::parse(text)?;
        let robot = source.robot()?;
        let links = by_name(robot.children("link"), LinkElement::read)?;
        let mut joints = by_name(robot.children("joint"), JointElement::read)?;
        resolve_mimics(&mut joints)?;
        let root = find_root(robot, &links, &joints)?;

        let mut children = BTreeMap::<_, Vec<_>>::new();
        for joint in joints.values() {
            children.entry(joint.parent).or_default().push(joint);
        }
        let name = if robot.attribute("name").is_some_and(|name| !name.is_empty()) {
            robot.name("name")?
        } else {
            ""
        };
        let mut urdf = Self { name: name.into(), links: Vec::new(), moving_joints: Vec::new() };
        let mut pending = vec![(root, None)];
        while let Some((name, held_by)) = pending.pop() {
            let index = urdf.links.len();
            let attachment = held_by.map(|(parent, joint)| urdf.attach(parent, joint));
            urdf.links.push(UrdfLink { name: name.into(), inertia: links[name].inertia, attachment });
            let below = children.remove(name).unwrap_or_default();
            pending.extend(below.into_iter().rev().map(|joint| (joint.child, Some((index, joint)))));
        }
        // Every link but the root has one parent, so what the walk missed leads back into a loop.
        match children.values().flatten().next() {
            Some(joint) => Err(joint.element.error(
                "is part of a loop of joints, or hangs from one",
                "remove a joint so that every link leads back to the root",
            )),
            None => Ok(urdf),
        }
    }

    /// The robot's name, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The revolute, continuous and prismatic joints: depth first, with branches in order of name.
    pub fn moving_joints(&self) -> &[UrdfJoint] {
        &self.moving_joints
    }

    /// Every link, parents first.
    pub(crate) fn links(&self) -> &[UrdfLink] {
        &self.links
    }

    fn attach(&mut self, parent: usize, joint: &JointElement) -> Attachment {
        let moving = joint.moving.clone().map(|(moving, axis)| {
            self.moving_joints.push(moving);
            (self.moving_joints.len() - 1, axis)
        });
        Attachment { parent, origin: joint.origin, moving }
    }
}

fn by_name<'a, T>(
    elements: impl Iterator<Item = Element<'a>>,
    read: impl Fn(Element<'a>) -> Result<T, UrdfError>,
) -> Result<BTreeMap<&'a str, T>, UrdfError> {
    let mut named = BTreeMap::new();
    for element in elements {
        if named.insert(element.name("name")?, read(element)?).is_some() {
            return Err(element.error("is defined twice", "remove one, or give each a name of its own"));
        }
    }
    Ok(named)
}

/// Lets each mimic joint name the first of its chain, if it mimics one that mimics another.
fn resolve_mimics(joints: &mut BTreeMap<&str, JointElement>) -> Result<(), UrdfError> {
    /// Real chains have one or two links, so a longer one is a loop.
    const LONGEST_CHAIN: usize = 16;
    let stated: BTreeMap<_, _> = joints
        .iter()
        .map(|(&name, joint)| (name, joint.moving.as_ref().and_then(|(moving, _)| moving.mimics.clone())))
        .collect();
    for JointElement { element, moving, .. } in joints.values_mut() {
        let Some((UrdfJoint { mimics: Some(mimic), .. }, _)) = moving else { continue };
        for step in 0.. {
            let Some(next) = stated.get(&*mimic.joint).filter(|_| step < LONGEST_CHAIN) else {
                let fault =
                    if step < LONGEST_CHAIN { "is not a joint of this robot" } else { "leads back to it" };
                let cause = format!("mimics {:?}, which {fault}", mimic.joint);
                return Err(element.error(cause, "correct the name, or remove <mimic>"));
            };
            let Some(next) = next else { break };
            *mimic = Mimic {
                joint: next.joint.clone(),
                multiplier: mimic.multiplier * next.multiplier,
                offset: mimic.multiplier * next.offset + mimic.offset,
            };
        }
    }
    Ok(())
}

/// Checks what the joints refer to, and finds the one link that none of them holds.
fn find_root<'a>(
    robot: Element,
    links: &BTreeMap<&'a str, LinkElement>,
    joints: &BTreeMap<&str, JointElement>,
) -> Result<&'a str, UrdfError> {
    let mut holders = BTreeMap::new();
    for (&name, joint) in joints {
        if let Some(missing) = [joint.parent, joint.child].into_iter().find(|link| !links.contains_key(link))
        {
            let cause = format!("refers to link {missing:?}, which is not defined");
            return Err(joint.element.error(cause, "correct the name, or add the link"));
        }
        if let Some(other) = holders.insert(joint.child, name) {
            let cause = format!("closes a loop, since joint {other:?} already holds link {:?}", joint.child);
            return Err(joint.element.error(cause, "give each link one parent"));
        }
    }
    let mut roots = links.iter().filter(|(name, _)| !holders.contains_key(*name));
    match (roots.next(), roots.next()) {
        (Some((root, _)), None) => Ok(root),
        (Some((first, _)), Some((_, second))) => Err(second.element.error(
            format!("is a second root, beside link {first:?}"),
            "connect the two with a joint, or remove one",
        )),
        _ if links.is_empty() => Err(robot.error("has no links", "add a <link> for each part of the arm")),
        _ => {
            Err(robot.error("has no root link, since its joints form a loop", "remove one joint of the loop"))
        }
    }
}
