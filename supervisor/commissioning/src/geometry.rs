//! What the arm's description says of one joint's moves.

use armwarden_dynamics::{JointKind, Joints, Motion};
use armwarden_supervisor::{CellSettings, REDUCED_SPEED, Rules};

/// The share of the job's limits that a move uses.
pub const PACE: f64 = 0.15;
/// The share of reduced mode's speed that it gives the furthest link.
const TOOL_PACE: f64 = 0.7;
/// A joint's free way is looked for in this many steps.
const STEPS: u32 = 80;

/// The speed at which joint `j` is commissioned, in rad/s or m/s.
pub fn slow_speed(cell: &CellSettings, j: usize, pose: &Joints) -> f64 {
    let links = cell.model.link_names().filter_map(|name| cell.model.link(name));
    let lever = links.map(|link| cell.model.jacobian(link, pose).column(j).norm()).fold(0.0, f64::max);
    (PACE * cell.joints[j].job.speed).min(TOOL_PACE * REDUCED_SPEED / lever)
}

/// How much of this `way` joint `j` can go from `pose`, within its job's range and clear of the zones and of the arm.
pub fn free_way(cell: &CellSettings, j: usize, pose: &Joints, way: f64) -> f64 {
    let (rules, job) = (Rules::new(cell), cell.joints[j].job);
    let is_free = |&way: &f64| {
        let motions = std::array::from_fn(|k| Motion::rest(pose[k] + if k == j { way } else { 0.0 }));
        (job.lower..=job.upper).contains(&(pose[j] + way)) && rules.can_stop(&motions)
    };
    (1..=STEPS).map(|step| way * f64::from(step) / f64::from(STEPS)).take_while(is_free).last().unwrap_or(0.0)
}

/// The joint's positive direction in the world, in words.
pub fn positive_direction(cell: &CellSettings, j: usize, pose: &Joints) -> String {
    let frame = cell.model.body_poses(pose)[j].to_matrix();
    let (nearest, along) =
        (0..3).map(|n| (n, frame[(n, 2)])).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
    let side = [["the cell's -x", "the cell's +x"], ["the cell's -y", "the cell's +y"], ["below", "above"]]
        [nearest][usize::from(along > 0.0)];
    let rise = cell.model.jacobian(cell.tool, pose).column(j).try_normalize(0.05).map_or(0.0, |way| way.z);
    let tool = match rise {
        0.5.. => ", which lifts the tool",
        ..-0.5 => ", which lowers the tool",
        _ => "",
    };
    match cell.joints[j].kind {
        JointKind::Revolute => format!("anticlockwise as seen from {side}{tool}"),
        JointKind::Prismatic => format!("toward someone who looks from {side}{tool}"),
    }
}
