//! How far the simulated arm really was from the path that its job intended.

use std::collections::VecDeque;

use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS};
use nalgebra::{SVector, Vector3};
use serde::Serialize;

use crate::planner::moves::Move;

/// The arm may still be on any of this many of the latest moves.
const MOVES: usize = 4;
/// Straight pieces for each; those of a wide swing cut its arc by a fraction of a millimetre.
const PIECES: u32 = 100;

/// The greatest distances from the intended path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Deviation {
    /// Of the worst joint, in rad or m.
    pub joint: f64,
    /// Of the tool, in m.
    pub tool_m: f64,
}

impl Deviation {
    pub(crate) fn max(self, other: Self) -> Self {
        Self { joint: self.joint.max(other.joint), tool_m: self.tool_m.max(other.tool_m) }
    }
}

/// The poses along a move, and the tool's places.
type Line = (Vec<SVector<f64, MAX_JOINTS>>, Vec<Vector3<f64>>);

#[derive(Default)]
pub(crate) struct Course {
    moves: VecDeque<Line>,
    pub worst: Deviation,
}

impl Course {
    pub fn plan(&mut self, cell: &Cell, planned: &Move) {
        let pose =
            |n: u32| planned.at(planned.duration() * f64::from(n) / f64::from(PIECES)).map(|motion| motion.q);
        self.moves
            .push_front((0..=PIECES).map(pose).map(|q| (SVector::from(q), cell.tool_at(&q).coords)).unzip());
        self.moves.truncate(MOVES);
    }

    pub fn watch(&mut self, cell: &Cell, q: &Joints) {
        let (pose, place) = (SVector::from(*q), cell.tool_at(q).coords);
        let joint = self.moves.iter().flat_map(|(poses, _)| offsets(poses, pose)).map(|offset| offset.amax());
        let tool_m =
            self.moves.iter().flat_map(|(_, places)| offsets(places, place)).map(|offset| offset.norm());
        if let Some((joint, tool_m)) = joint.reduce(f64::min).zip(tool_m.reduce(f64::min)) {
            self.worst = self.worst.max(Deviation { joint, tool_m });
        }
    }
}

/// From each piece of a line to `point`.
fn offsets<const N: usize>(
    line: &[SVector<f64, N>],
    point: SVector<f64, N>,
) -> impl Iterator<Item = SVector<f64, N>> {
    line.array_windows().map(move |[from, to]| {
        let (piece, offset) = (to - from, point - from);
        offset - piece * (offset.dot(&piece) / piece.norm_squared().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    })
}
