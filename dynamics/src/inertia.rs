//! How a rigid body's mass is spread, and how bodies are moved and joined.

use nalgebra::{Isometry3, Matrix3, Point3, Vector3};

/// A rigid body's mass (kg), centre of mass (m) and inertia tensor (kg m²).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Inertia {
    pub mass: f64,
    pub centre: Vector3<f64>,
    /// About the centre of mass.
    pub tensor: Matrix3<f64>,
}

impl Inertia {
    /// The same body, seen from a frame in which the present one has `pose`.
    pub fn placed(self, pose: &Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix().into_inner();
        let centre = (pose * Point3::from(self.centre)).coords;
        Self { mass: self.mass, centre, tensor: rotation * self.tensor * rotation.transpose() }
    }

    /// Both bodies as one.
    pub fn joined(self, other: Self) -> Self {
        let mass = self.mass + other.mass;
        let share = if mass > 0.0 { other.mass / mass } else { 0.0 };
        let apart = other.centre - self.centre;
        let parallel_axes = Matrix3::from_diagonal_element(apart.norm_squared()) - apart * apart.transpose();
        let tensor = self.tensor + other.tensor + parallel_axes * (self.mass * share);
        Self { mass, centre: self.centre + apart * share, tensor }
    }
}

/// Whether `tensor` is finite and symmetric, with no negative moment of inertia.
///
/// The triangle inequality is not asked for: makers' own files break it on small parts.
pub(crate) fn is_inertia_tensor(tensor: &Matrix3<f64>) -> bool {
    tensor.iter().all(|value| value.is_finite())
        && tensor.diagonal().min() >= 0.0
        && (tensor - tensor.transpose()).amax() <= 1e-9 * tensor.amax()
}
