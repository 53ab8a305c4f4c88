//! What MoveIt's SRDF says of an arm's poses, tool and drives.

use super::UrdfError;
use super::xml::{Element, Source};

/// The parts of an SRDF from which a cell is made, in the file's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Srdf {
    /// Its named poses.
    pub states: Vec<GroupState>,
    /// The link at the end of each `<chain>`.
    pub chain_tips: Vec<String>,
    /// The joints that no drive moves.
    pub passive_joints: Vec<String>,
}

/// A named pose of one group of joints.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupState {
    /// Other groups may have a state of the same name.
    pub name: String,
    /// By joint, in rad or m. A planar or floating joint is left out.
    pub positions: Vec<(String, f64)>,
}

impl Srdf {
    /// Reads the text of an SRDF.
    pub fn parse(text: &str) -> Result<Self, UrdfError> {
        let source = Source::parse(text)?;
        let robot = source.robot()?;
        let names = |tag, attribute| {
            let elements = robot.descendants().filter(|element| element.is(tag));
            elements.filter_map(|element| Some(element.attribute(attribute)?.to_owned())).collect()
        };
        Ok(Self {
            states: robot.children("group_state").map(state).collect::<Result<_, _>>()?,
            chain_tips: names("chain", "tip_link"),
            passive_joints: names("passive_joint", "name"),
        })
    }
}

fn state(state: Element) -> Result<GroupState, UrdfError> {
    let has_one_value = |joint: &Element| joint.attribute("value").is_none_or(|it| !it.contains(' '));
    let position = |joint: Element| {
        Ok((joint.name("name")?.into(), joint.number("value")?.ok_or_else(|| joint.missing("value"))?))
    };
    let positions = state.children("joint").filter(has_one_value).map(position).collect::<Result<_, _>>()?;
    Ok(GroupState { name: state.name("name")?.into(), positions })
}
