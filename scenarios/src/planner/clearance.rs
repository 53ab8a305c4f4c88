//! The clearances that a legal job keeps: from the zones, and between the arm's links.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use rapier3d_f64::parry::bounding_volume::BoundingSphere;
use rapier3d_f64::prelude::Vector;

use crate::plant::{Machine, Poses};
use crate::referee::shape::Shape;
use crate::referee::surroundings::{Pair, Surroundings};

/// Between two shapes, each is taken to stand out by this share of its size, as a coarser model of it would.
const COARSENESS: f64 = 0.005;
/// Two shapes are built close, as a balancer and its link are, if at home they lack the clearance for this many times
/// the resting uncertainty. They then keep the levers of the places that come near, and not those of their far ends.
const CLOSE: f64 = 2.0;
/// Such a place is a sphere, whose radius is at least this share of its shape's size.
const PLACE: f64 = 0.05;
/// The [`COARSENESS`] of shapes that are built close.
const CLOSE_COARSENESS: f64 = 0.002;

/// The clearances that one load adds: for load 0 the arm's own, and then each part's.
pub(super) struct Clearances {
    surroundings: Surroundings,
    zoned: Vec<FromZone>,
    pairs: Vec<Between>,
}

/// From a zone, a shape keeps what its body's model stands out by, and the levers of that body's far end.
struct FromZone {
    shape_and_zone: (usize, usize),
    excess: f64,
    levers: Levers,
    extent: f64,
}

/// Between two shapes, only the joints between them count.
struct Between {
    sides: [Side; 2],
    is_close: bool,
}

struct Side {
    shape: usize,
    levers: Levers,
    /// That of its body's joint.
    axis: Vector,
    reach: Reach,
}

/// How far some points of a body are from the axis of its joint, and from its origin.
type Reach = [f64; 2];

/// The most that a unit of each joint moves some points: the factors of 1, and of each length of their [`Reach`].
struct Levers([Joints; 3]);

impl Clearances {
    /// None if the cell has no geometry, or the load is a part with no shape.
    pub fn new(cell: &Cell, machine: &Machine, load: usize) -> Option<Self> {
        let (geometry, surroundings) = (cell.geometry.as_ref()?, Surroundings::new(cell, machine, load)?);
        let Surroundings { shapes, zoned, pairs, .. } = &surroundings;
        if load > 0 {
            geometry.parts[load - 1].as_ref()?;
        }
        let is_added = |shape: usize| load == 0 || shape == shapes.len() - 1;

        let from_zone = |&(shape, zone): &(usize, usize)| {
            let body = shapes[shape].body;
            let corners = shapes.iter().filter(|it| it.body == body).flat_map(Shape::corners);
            let mut numbers = geometry.solids.keys().flatten();
            let number = numbers.find(|&&number| Some(machine.body_of(cell, number)) == body);
            FromZone {
                shape_and_zone: (shape, zone),
                excess: number.map_or(0.0, |&number| geometry.excess(number)),
                levers: Levers::new(cell, machine, body, None),
                extent: reach(corners, Vector::ZERO)[1],
            }
        };
        let side = |[shape, other]: [usize; 2]| {
            let body = shapes[shape].body;
            let axis = machine.chain(body).next().map_or(Vector::ZERO, |body| (*body.axis).into());
            let levers = Levers::new(cell, machine, body, shapes[other].body);
            Side { shape, levers, axis, reach: reach(shapes[shape].corners(), axis) }
        };
        let (home, generous) = (machine.poses(&cell.home()), cell.resting_error().map(|error| CLOSE * error));
        let between = |&Pair { shapes: [one, other], .. }: &Pair| {
            let whole = Between { sides: [[one, other], [other, one]].map(side), is_close: false };
            Between { is_close: !whole.is_kept(shapes, &home, &generous), ..whole }
        };
        Some(Self {
            zoned: zoned.iter().filter(|(shape, _)| is_added(*shape)).map(from_zone).collect(),
            pairs: pairs.iter().filter(|it| it.is_guarded && is_added(it.shapes[0])).map(between).collect(),
            surroundings,
        })
    }

    /// Whether they are kept at `poses`, with each joint off by its `uncertainty`.
    pub fn are_kept(&self, poses: &Poses, uncertainty: &Joints) -> bool {
        let is_kept = |it: &FromZone| {
            let clearance = it.excess + it.levers.margin(uncertainty)([it.extent; 2]);
            self.surroundings.keeps(it.shape_and_zone, clearance, poses)
        };
        self.zoned.iter().all(is_kept)
            && self.pairs.iter().all(|pair| pair.is_kept(&self.surroundings.shapes, poses, uncertainty))
    }

    /// The widest margin that any shape has to the world.
    pub fn widest_margin(&self, uncertainty: &Joints) -> f64 {
        self.zoned.iter().map(|it| it.levers.margin(uncertainty)([it.extent; 2])).fold(0.0, f64::max)
    }
}

impl Between {
    fn is_kept(&self, shapes: &[Shape], poses: &Poses, uncertainty: &Joints) -> bool {
        let [ours, theirs] = self.sides.each_ref().map(|side| {
            let (size, margin) = (shapes[side.shape].size(), side.levers.margin(uncertainty));
            move |place: BoundingSphere| {
                if !self.is_close {
                    return COARSENESS * size + margin(side.reach);
                }
                let local = reach([(place.center(), place.radius().max(PLACE * size))], side.axis);
                CLOSE_COARSENESS * size + margin([0, 1].map(|n| local[n].min(side.reach[n])))
            }
        });
        let [one, other] = self.sides.each_ref().map(|side| &shapes[side.shape]);
        !one.is_within(|[here, there]| ours(here) + theirs(there), other, poses)
    }
}

impl Levers {
    /// Of one `body`, as seen from an `other`. Each is the length of the arm from that joint on, stretched out.
    fn new(cell: &Cell, machine: &Machine, body: Option<usize>, other: Option<usize>) -> Self {
        let (mut lever, mut length, mut levers) = ([0.0, 1.0, 0.0], 0.0, [Joints::default(); 3]);
        for body in
            machine.chain(body).take_while(|body| machine.chain(other).all(|it| it.number != body.number))
        {
            let (hard, ratio) = (cell.joints[body.joint].hard, body.ratio.abs());
            for (factors, factor) in levers.iter_mut().zip(if body.slides { [1.0, 0.0, 0.0] } else { lever })
            {
                factors[body.joint] += ratio * factor;
            }
            length += body.mount.translation.vector.norm()
                + if body.slides { ratio * hard.lower.abs().max(hard.upper.abs()) } else { 0.0 };
            lever = [length, 0.0, 1.0];
        }
        Self(levers)
    }

    /// How far points with some reach may be off, in m, with each joint off by its `uncertainty`.
    fn margin(&self, uncertainty: &Joints) -> impl Fn(Reach) -> f64 + use<> {
        let [fixed, by_axis, by_origin] = self
            .0
            .map(|factors| factors.iter().zip(uncertainty).map(|(factor, by)| factor * by).sum::<f64>());
        move |[from_axis, from_origin]| fixed + by_axis * from_axis + by_origin * from_origin
    }
}

/// That of some `spheres`, as centres and radii.
fn reach(spheres: impl IntoIterator<Item = (Vector, f64)>, axis: Vector) -> Reach {
    spheres.into_iter().fold([0.0; 2], |[from_axis, from_origin], (centre, radius)| {
        [from_axis.max(centre.cross(axis).length() + radius), from_origin.max(centre.length() + radius)]
    })
}
