//! The home pose, from an SRDF's group states.

use armwarden_dynamics::{GroupState, Srdf};

use crate::Cell;
use crate::draft::{Draft, rounded};
use crate::error::suggest;
use crate::joint::resting_range;

/// What MoveIt configs call it, the likeliest first.
const NAMES: [&str; 6] = ["home", "ready", "all-zeros", "all_zeros", "zeros", "zero"];
/// It keeps this share of a range from each end, so that a joint that strays there is still within its limits.
const END_SHARE: f64 = 0.01;

/// Gives the joints of the `draft`, which is the `arm`, their positions in the `chosen` state or the likeliest. Gives
/// the notes.
pub(crate) fn adopt(
    draft: &mut Draft,
    arm: &Cell,
    srdf: &Srdf,
    chosen: Option<&str>,
) -> Result<Vec<String>, String> {
    let joints = draft.joint_names();
    let is_ours =
        |state: &&GroupState| state.positions.iter().any(|(joint, _)| joints.contains(&joint.as_str()));
    let states: Vec<_> = srdf.states.iter().filter(is_ours).collect();
    let names = || states.iter().map(|state| state.name.as_str());
    let name = match chosen {
        Some(chosen) if names().any(|name| name == chosen) => chosen,
        Some(chosen) => {
            return Err(format!(
                "has no state {chosen:?} for the supervised joints; {}",
                suggest(chosen, names())
            ));
        }
        None => match NAMES.iter().find_map(|known| names().find(|name| name.eq_ignore_ascii_case(known))) {
            Some(name) => name,
            None if states.is_empty() => return Ok(Vec::new()),
            None => {
                let names = Vec::from_iter(names()).join(", ");
                return Ok(vec![format!(
                    "no state of the SRDF is called home; --home chooses among {names}"
                )]);
            }
        },
    };

    let positions = || states.iter().filter(|state| state.name == name).flat_map(|state| &state.positions);
    let mut notes = Vec::new();
    for ((table, _), joint) in draft.joints.iter_mut().zip(&arm.joints) {
        let Some(&(_, stated)) = positions().find(|(name, _)| *name == joint.name) else { continue };
        let (lower, upper) = resting_range(joint).into_inner();
        let margin = END_SHARE * (upper - lower);
        let home = stated.max(lower + margin).min(upper - margin);
        let home = *table.home.insert(if home == stated { home } else { rounded(home, 6) });
        if home != stated {
            notes.push(format!(
                "{} is at {stated} in the SRDF's state `{name}`, which is at or past an end of its range; its `home` is {home}",
                joint.name
            ));
        }
    }
    Ok(notes)
}
