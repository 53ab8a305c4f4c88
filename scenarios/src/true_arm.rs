//! An arm whose drives are not as its supervisor's cell states them, as before it is commissioned.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;

use crate::Plant;

/// One particular arm. Its drives are the same in every run.
#[derive(Debug)]
pub struct TrueArm {
    /// The cell that states it rightly. The referee holds the arm to this one's limits and zones.
    pub cell: Cell,
    /// Of its drives' tuning.
    pub seed: u64,
    /// How far a joint that bears weight sinks into its brake, in rad or m.
    pub sag: f64,
}

impl TrueArm {
    /// It, unpowered at `pose`, with its masses and noise drawn from `seed`.
    pub fn plant(&self, pose: &Joints, seed: u64) -> Plant {
        let mut plant = Plant::with_drives_of(&self.cell, pose, seed, self.seed);
        (0..self.cell.joints.len()).for_each(|j| plant.drive_mut(j).1.brake_sag = self.sag);
        plant
    }
}
