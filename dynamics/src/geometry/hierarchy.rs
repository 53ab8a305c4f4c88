//! A solid's convex pieces, under ever larger convex hulls.

use nalgebra::Isometry3;

use super::convex::bounding_box;
use super::levers::Reach;
use super::query::PRECISION;
use super::{Convex, Sphere};

/// A hull follows the two below it to within this share of its radius, if it has vertices enough.
const TOLERANCE: f64 = 0.005;

/// A bounding volume hierarchy: a convex shape that is a piece of a solid, or holds two halves of its pieces.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    pub(super) convex: Convex,
    pub(super) bounding: Sphere,
    /// That of what it holds, in its body's frame.
    pub(super) reach: Reach,
    pub(super) halves: Option<Box<[Self; 2]>>,
}

impl Hierarchy {
    /// Of some `pieces`, whose frame is at `pose` in that of their body. None if there are none.
    pub fn new(pieces: &[Convex], pose: &Isometry3<f64>) -> Option<Self> {
        Self::above(pieces.iter().map(|piece| Self::piece(piece.placed(pose))).collect())
    }

    pub(super) fn piece(convex: Convex) -> Self {
        // A sphere that turns about its centre stays where it is.
        let beyond = if convex.is_sphere() { 0.0 } else { convex.padding() };
        let reach = Reach::of(convex.vertices(), beyond);
        Self { bounding: convex.bounding_sphere(), reach, convex, halves: None }
    }

    fn above(mut pieces: Vec<Self>) -> Option<Self> {
        if pieces.len() < 2 {
            return pieces.pop();
        }
        let (low, high) = bounding_box(pieces.iter().map(|piece| piece.bounding.centre.coords));
        let axis = (high - low).imax();
        pieces.sort_by(|one, other| one.bounding.centre[axis].total_cmp(&other.bounding.centre[axis]));
        let upper = pieces.split_off(pieces.len() / 2);
        let [one, other] = [Self::above(pieces)?, Self::above(upper)?];

        let vertices: Vec<_> = one.convex.vertices().chain(other.convex.vertices()).collect();
        let padding = one.convex.padding().max(other.convex.padding());
        let radius = Sphere::around([one.bounding, other.bounding].into_iter()).radius;
        let convex = Convex::around(&vertices, padding, TOLERANCE * radius);
        let (bounding, reach) = (convex.bounding_sphere(), one.reach.max(other.reach));
        Some(Self { convex, bounding, reach, halves: Some(Box::new([one, other])) })
    }

    /// The pieces at its bottom, in their body's frame.
    pub fn pieces(&self) -> Vec<&Convex> {
        self.halves
            .as_ref()
            .map_or(vec![&self.convex], |halves| halves.iter().flat_map(Self::pieces).collect())
    }

    /// The most that a clearance is given too low (m), against that of the solid's convex hull.
    pub fn excess(&self) -> f64 {
        self.pieces().into_iter().map(Convex::excess).fold(0.0, f64::max) + PRECISION
    }

    /// Whether its bounding sphere is the solid itself.
    pub(super) fn is_sphere(&self) -> bool {
        self.convex.is_sphere() && self.halves.is_none()
    }
}
