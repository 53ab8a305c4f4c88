//! Which of a description's links is its tool frame.

use armwarden_dynamics::{Model, Srdf};

use crate::draft::Draft;

/// What descriptions call it, after any prefix. A gripper's centre point comes before the flange that carries it.
const NAMES: [&str; 6] = ["tcp", "tcp_link", "tool0", "flange", "ee_link", "tool_frame"];
/// A joint with one of these in its name works a gripper, and does not place the tool.
const GRIPPING: [&str; 3] = ["finger", "gripper", "knuckle"];

/// A link that is named as one, or else the end of one of the SRDF's chains, or else the farthest frame that is fixed to
/// the arm's last joint.
pub(crate) fn tool_frame(model: &Model, srdf: &Srdf, draft: &Draft) -> String {
    let body = |name: &str| model.link(name).and_then(|link| link.body());
    let depth = |name: &&str| model.chain(body(name)).filter(|body| body.is_driven()).count();
    let grips = |name: &str| GRIPPING.iter().any(|word| name.to_lowercase().contains(word));
    let links = draft
        .joints
        .iter()
        .rev()
        .filter(|(_, joint)| !grips(&joint.name))
        .map(|(_, joint)| joint.child.as_str());
    let last = links.max_by_key(depth).unwrap_or(model.deepest_link());
    // A flange near the base is that of a mounting.
    let deepest = |names: Vec<_>| {
        names.into_iter().rev().filter(|name| 2 * depth(name) > depth(&last)).max_by_key(depth)
    };
    let is_called = |name: &str, known| {
        name.to_lowercase().strip_suffix(known).is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
    };
    let named = |known| deepest(model.link_names().filter(|name| is_called(name, known)).collect());

    let place = |name: &str| model.link(name).map(|link| link.pose().translation.vector).unwrap_or_default();
    let reach = |name: &&str| (place(name) - place(last)).norm();
    let is_fixed = |name: &&str| draft.locked.iter().all(|joint| joint.child != *name);
    let frames = model.link_names().filter(|name| body(name) == body(last) && reach(name) > 0.0);
    let farthest = frames.max_by(|a, b| is_fixed(a).cmp(&is_fixed(b)).then(reach(a).total_cmp(&reach(b))));

    let chain_tip = || deepest(srdf.chain_tips.iter().map(String::as_str).collect());
    NAMES.into_iter().find_map(named).or_else(chain_tip).or(farthest).unwrap_or(last).into()
}
