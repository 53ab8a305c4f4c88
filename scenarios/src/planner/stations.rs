//! Where the pick-and-place job goes.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use nalgebra::{Matrix3, Point3, Vector3};

use crate::planner::job::range;

/// Each joint's place is a share of the way from its home to the end of its range.
const SHARES: [[f64; 7]; 4] = [
    [-0.3, 0.35, -0.3, 0.1, 0.2, -0.2, 0.1],
    [-0.3, 0.22, -0.26, 0.1, 0.1, -0.2, 0.1],
    [0.35, 0.5, -0.5, -0.2, 0.3, 0.3, -0.16],
    [0.35, 0.4, -0.48, -0.2, 0.2, 0.3, -0.16],
];
/// How far above a part's station the tool waits, in reaches.
const LIFT: f64 = 3.0;

/// Over the pick, at it, over the place, and at it. In a cell with parts, those are the first one's.
pub(crate) fn stations(cell: &Cell) -> [Joints; 4] {
    let usual = SHARES.map(|shares| {
        let mut station = cell.home();
        for ((q, joint), share) in station.iter_mut().zip(&cell.joints).zip(shares) {
            let (lower, upper) = range(joint);
            *q += share * if share > 0.0 { upper - *q } else { *q - lower };
        }
        station
    });
    let Some(part) = cell.parts.first() else { return usual };
    let (pick, place) = (reach(cell, usual[1], part.pick[0]), reach(cell, usual[3], part.place[0]));
    let over = |pose| reach(cell, pose, cell.tool_at(&pose) + Vector3::z() * LIFT * part.reach);
    [over(pick), pick, over(place), place]
}

/// The pose near `q` whose tool comes nearest to `goal`, by damped least squares.
fn reach(cell: &Cell, mut q: Joints, goal: Point3<f64>) -> Joints {
    for _ in 0..200 {
        let (jacobian, way) =
            (cell.model.jacobian(cell.tool, &q), (goal - cell.tool_at(&q)).cap_magnitude(0.05));
        let damped = (jacobian * jacobian.transpose() + Matrix3::from_diagonal_element(1e-3)).try_inverse();
        let step = jacobian.transpose() * damped.unwrap_or_default() * way;
        for ((q, joint), step) in q.iter_mut().zip(&cell.joints).zip(&step) {
            let (lower, upper) = range(joint);
            *q = (*q + step).clamp(lower, upper);
        }
    }
    q
}
