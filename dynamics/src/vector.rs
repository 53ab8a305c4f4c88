//! Vectors in space over any [`Real`]. nalgebra's need a scalar type that exists on every CPU.

use std::ops::{Add, Mul, Sub};

use nalgebra::{Isometry3, Vector3};
use serde::{Deserialize, Serialize};

use crate::lanes::{Real, gathered};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vector<T> {
    pub x: T,
    pub y: T,
    pub z: T,
}

impl<T: Real> Vector<T> {
    #[inline(always)]
    pub fn along_z(z: T) -> Self {
        Self { x: z.constant(0.0), y: z.constant(0.0), z }
    }

    /// The scalar product with a constant.
    #[inline(always)]
    pub fn dot(self, other: Vector<f64>) -> T {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    #[inline(always)]
    pub fn norm_squared(self) -> T {
        self.x * self.x + self.y * self.y + self.z * self.z
    }
}

impl Vector<f64> {
    /// The same vector in every lane of `like`.
    #[inline(always)]
    pub fn splat<T: Real>(self, like: T) -> Vector<T> {
        Vector { x: like.constant(self.x), y: like.constant(self.y), z: like.constant(self.z) }
    }
}

impl<T> Vector<T> {
    #[inline(always)]
    fn map<U>(&self, convert: &impl Fn(&T) -> U) -> Vector<U> {
        Vector { x: convert(&self.x), y: convert(&self.y), z: convert(&self.z) }
    }
}

impl<T: Copy> Vector<T> {
    /// The cross product. `self` may be a constant of the model while `other` has lanes.
    #[inline(always)]
    pub fn cross<U: Copy + Mul<T, Output = U> + Sub<Output = U>>(self, other: Vector<U>) -> Vector<U> {
        Vector {
            x: other.z * self.y - other.y * self.z,
            y: other.x * self.z - other.z * self.x,
            z: other.y * self.x - other.x * self.y,
        }
    }
}

impl<T: Real> Add for Vector<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z }
    }
}

impl<T: Real> Sub for Vector<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z }
    }
}

impl<T: Mul<U, Output = T>, U: Copy> Mul<U> for Vector<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: U) -> Self {
        Self { x: self.x * factor, y: self.y * factor, z: self.z * factor }
    }
}

impl From<Vector3<f64>> for Vector<f64> {
    fn from(vector: Vector3<f64>) -> Self {
        Self { x: vector.x, y: vector.y, z: vector.z }
    }
}

impl From<Vector<f64>> for Vector3<f64> {
    fn from(vector: Vector<f64>) -> Self {
        Self::new(vector.x, vector.y, vector.z)
    }
}

/// The map from a body's points `r` to `origin + x r.x + y r.y + z r.z`: where they are in the
/// world, or how they accelerate.
#[derive(Clone, Copy)]
pub(crate) struct Affine<T> {
    pub origin: Vector<T>,
    pub x: Vector<T>,
    pub y: Vector<T>,
    pub z: Vector<T>,
}

impl<T> Affine<T> {
    /// Its twelve numbers, each as `convert` makes it.
    #[inline(always)]
    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Affine<U> {
        Affine {
            origin: self.origin.map(&convert),
            x: self.x.map(&convert),
            y: self.y.map(&convert),
            z: self.z.map(&convert),
        }
    }
}

impl Affine<f64> {
    /// The same map in every lane of `like`.
    #[inline(always)]
    pub fn splat<T: Real>(self, like: T) -> Affine<T> {
        Affine {
            origin: self.origin.splat(like),
            x: self.x.splat(like),
            y: self.y.splat(like),
            z: self.z.splat(like),
        }
    }
}

impl<const P: usize> Affine<[f64; P]> {
    /// The lanes of some `maps`, one after the other.
    #[inline(always)]
    pub fn gathered<T: Real>(maps: &[Affine<T>]) -> Self {
        let column = |of: fn(&Affine<T>) -> Vector<T>| Vector {
            x: gathered(|n| of(&maps[n]).x, maps.len()),
            y: gathered(|n| of(&maps[n]).y, maps.len()),
            z: gathered(|n| of(&maps[n]).z, maps.len()),
        };
        Self {
            origin: column(|it| it.origin),
            x: column(|it| it.x),
            y: column(|it| it.y),
            z: column(|it| it.z),
        }
    }
}

impl From<&Isometry3<f64>> for Affine<f64> {
    fn from(pose: &Isometry3<f64>) -> Self {
        let [x, y, z] = [Vector3::x(), Vector3::y(), Vector3::z()].map(|axis| (pose * axis).into());
        Self { origin: pose.translation.vector.into(), x, y, z }
    }
}

impl<T: Real> Affine<T> {
    /// The map that changes nothing, with the lanes of `like`.
    #[inline(always)]
    pub fn identity(like: T) -> Self {
        let (zero, one) = (Vector::along_z(like.constant(0.0)), like.constant(1.0));
        Self {
            origin: zero,
            x: Vector { x: one, ..zero },
            y: Vector { y: one, ..zero },
            z: Vector::along_z(one),
        }
    }

    #[inline(always)]
    pub fn of_direction(&self, direction: Vector<f64>) -> Vector<T> {
        self.x * direction.x + self.y * direction.y + self.z * direction.z
    }

    #[inline(always)]
    pub fn of_point(&self, point: Vector<f64>) -> Vector<T> {
        self.origin + self.of_direction(point)
    }

    /// For a frame: a `direction` of the world, along its own axes.
    #[inline(always)]
    pub fn along_axes(&self, direction: Vector<f64>) -> Vector<T> {
        Vector { x: self.x.dot(direction), y: self.y.dot(direction), z: self.z.dot(direction) }
    }

    /// For two frames in the world: the `other` one in this one.
    #[inline(always)]
    pub fn relative(&self, other: &Self) -> Self {
        Self {
            origin: self.project(other.origin - self.origin),
            x: self.project(other.x),
            y: self.project(other.y),
            z: self.project(other.z),
        }
    }

    #[inline(always)]
    fn project(&self, v: Vector<T>) -> Vector<T> {
        let Self { x, y, z, .. } = self;
        Vector {
            x: x.x * v.x + x.y * v.y + x.z * v.z,
            y: y.x * v.x + y.y * v.y + y.z * v.z,
            z: z.x * v.x + z.y * v.y + z.z * v.z,
        }
    }
}
