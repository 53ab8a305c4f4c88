//! The distance from an arm's bounding spheres to people.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;
use std::hint::black_box;

use armwarden_dynamics::geometry::{BoundingSpheres, Capsule, People, Solid};
use armwarden_dynamics::{BATCH, Columns, Joints, MAX_JOINTS, Model, VectorWidth};
use common::{Dice, NOT_FINITE, exact, hashed};
use nalgebra::{Isometry3, Point3, Vector3};
use rapier3d_f64::parry::query;
use rapier3d_f64::parry::shape::SharedShape;

/// An arm with mimic joints, and a part that it may carry on each body.
struct Case {
    model: Model,
    /// Those of the arm, and those of its part.
    solids: [Vec<[Solid; 4]>; 2],
    /// How many of each body's solids are in use. The first is a sphere.
    counts: [usize; 2],
    spheres: BoundingSpheres,
    people: People,
    /// Poses near each other, as along a stop, and their uncertainty bounds.
    input: [Columns; 2],
}

impl Case {
    /// Every other seed has a planar scan. Some of the capsules are spheres, and some have no radius.
    fn new(seed: u64, counts: [usize; 2], width: VectorWidth) -> Self {
        let mut dice = Dice::new(seed);
        let (model, solids) = (dice.linkage().with_vector_width(width), [dice.solids(), dice.solids()]);
        let [arm, part] = [0, 1].map(|n| Dice::paired(&model, &solids[n], counts[n]));
        let capsule = |n: u64| {
            let (start, along, [radius]) = (dice.within::<3>(6.0), dice.within::<3>(0.8), dice.within(0.3));
            let end = array::from_fn(|axis| start[axis] + if n % 4 == 3 { 0.0 } else { along[axis] });
            let radius = if n % 5 == 4 { 0.0 } else { radius.abs() as f32 };
            Capsule { ends: [start, end].map(|it| it.map(|value| value as f32)), radius }
        };
        let people = People { capsules: (0..=seed % 16).map(capsule).collect(), is_planar: seed % 2 == 1 };
        let q = dice.within::<MAX_JOINTS>(0.8).map(|start| dice.within(0.2).map(|step| start + step));
        let input = [q, array::from_fn(|_| dice.within(0.02).map(f64::abs))];
        Self {
            spheres: BoundingSpheres::new(&arm, [&part].into_iter()),
            model,
            solids,
            counts,
            people,
            input,
        }
    }

    fn pose(&self, n: usize) -> [Joints; 2] {
        self.input.map(|columns| columns.map(|column| column[n]))
    }

    fn distances(&self, enough: f64) -> [f64; BATCH] {
        self.spheres.distances(&self.people, self.input.each_ref(), enough)
    }

    fn distance(&self, n: usize) -> f64 {
        let [q, uncertainty] = self.pose(n);
        self.spheres.distance(&self.people, &q, &uncertainty)
    }

    /// parry's least distance from any solid to anyone. What a scan has seen is tried at the height of each solid.
    fn true_distance(&self, q: &Joints) -> f64 {
        let (poses, mut least) = (self.model.body_poses(q), f64::INFINITY);
        for (body, frame) in poses.iter().enumerate().take(self.model.bodies().len()) {
            let solids = [0, 1].into_iter().flat_map(|n| &self.solids[n][body][..self.counts[n]]);
            for (pose, shape) in solids.flat_map(exact) {
                let pose = frame * pose;
                for Capsule { ends, radius } in &self.people.capsules {
                    let height = |z| if self.people.is_planar { pose.translation.z } else { f64::from(z) };
                    let [a, b] = ends.map(|[x, y, z]| Point3::new(x.into(), y.into(), height(z)));
                    let person = SharedShape::capsule(a.into(), b.into(), f64::from(*radius));
                    let found =
                        query::distance(&pose.into(), &*shape, &Isometry3::identity().into(), &*person);
                    least = least.min(found.unwrap().distance);
                }
            }
        }
        least
    }
}

fn widest() -> VectorWidth {
    *VectorWidth::available().last().unwrap()
}

fn cases(counts: [usize; 2]) -> impl Iterator<Item = Case> {
    (0..32).map(move |seed| Case::new(seed, counts, widest()))
}

#[test]
fn for_an_arm_of_spheres_it_is_parrys_distance() {
    for (seed, case) in cases([1, 0]).chain(cases([0, 1])).enumerate() {
        let [q, _] = case.pose(0);
        let (found, exact) =
            (case.spheres.distance(&case.people, &q, &Joints::default()), case.true_distance(&q));
        assert!((found.max(0.0) - exact).abs() < 1e-5, "{seed}: {found} for {exact}");
    }
}

#[test]
fn no_solid_of_the_arm_or_its_part_is_nearer_in_any_pose_within_the_uncertainty_bounds() {
    let (mut dice, mut positive) = (Dice::new(0), 0);
    // Spheres alone leave no slack to hide a margin that is too small.
    for (seed, case) in cases([4, 2]).chain(cases([1, 0])).enumerate() {
        for (n, found) in case.distances(f64::INFINITY).into_iter().enumerate().step_by(5) {
            let ([q, bounds], way): (_, Joints) = (case.pose(n), dice.within(1.0));
            let exact = case.true_distance(&array::from_fn(|j| q[j] + bounds[j].copysign(way[j])));
            assert!((exact - 1.5..=exact + 1e-5).contains(&found), "{seed}, pose {n}: {found} for {exact}");
            positive += u32::from(found > 0.0);
        }
    }
    assert!(positive > 250, "{positive}");
}

#[test]
fn a_batch_gives_the_distances_of_its_single_poses_up_to_enough() {
    for (seed, case) in cases([4, 2]).enumerate() {
        let singles: [f64; BATCH] = array::from_fn(|n| case.distance(n));
        for enough in singles.iter().flat_map(|it| [it - 1e-6, it + 1e-6]).chain([-9.0, 0.0, f64::INFINITY]) {
            for (found, single) in case.distances(enough).into_iter().zip(singles) {
                assert!((found - single.min(enough)).abs() < 1e-12, "{seed}: {found} for {single}, {enough}");
            }
        }
    }
}

/// Renew the hash when the order of any arithmetic changes: older recordings then replay differently.
#[test]
fn distances_are_the_same_bits_at_every_width_and_on_every_processor() {
    for width in VectorWidth::available() {
        let cases = (0..16).map(|seed| Case::new(seed, [4, 2], width));
        let found = cases.flat_map(|it| it.distances(f64::INFINITY).into_iter().chain([it.distance(0)]));
        assert_eq!(found.fold(0, hashed), 0x1a2e_ded5_e93c_4e6d, "{width}");
    }
}

#[test]
fn nobody_is_as_far_as_is_enough() {
    let case = Case { people: People::default(), ..Case::new(0, [4, 2], widest()) };
    assert_eq!((case.distances(2.5), case.distance(0)), ([2.5; BATCH], f64::INFINITY));
}

#[test]
fn the_reach_from_a_vertical_is_that_of_the_furthest_sphere() {
    for case in cases([1, 0]) {
        let ([q, _], point) = (case.pose(0), Vector3::new(0.3, -0.7, 0.0));
        let centres =
            case.model.body_poses(&q).into_iter().zip(&case.solids[0]).take(case.model.bodies().len());
        let reaches =
            centres.map(|(pose, solids)| ((pose * solids[0].pose).translation.vector - point).xy().norm());
        let furthest = reaches.fold(0.0, f64::max) + 0.1;
        assert!((case.spheres.reach_from([point.x, point.y], &q) - furthest).abs() < 1e-6);
    }
}

#[track_caller]
fn assert_minus_infinity(case: &Case, pose: usize) {
    assert_eq!(case.distance(pose), f64::NEG_INFINITY);
    for enough in [-1.0, 0.0, f64::INFINITY] {
        assert_eq!(case.distances(enough), [f64::NEG_INFINITY; BATCH]);
    }
}

#[test]
fn a_pose_or_bound_that_is_not_finite_a_negative_bound_or_a_threshold_of_nan_gives_minus_infinity() {
    for mut case in cases([4, 2]).take(4) {
        assert_eq!(case.distances(f64::NAN), [f64::NEG_INFINITY; BATCH]);
        let faults = (0..2).flat_map(|kind| NOT_FINITE.map(|value| (kind, value))).chain([(1, -1e-9)]);
        for (kind, value) in faults {
            for (joint, pose) in (0..case.model.joint_count()).flat_map(|j| (0..BATCH).map(move |n| (j, n))) {
                let valid = std::mem::replace(&mut case.input[kind][joint][pose], value);
                assert_minus_infinity(&case, pose);
                case.input[kind][joint][pose] = valid;
            }
        }
    }
}

#[test]
fn so_does_a_capsule_that_is_not_finite_beyond_a_kilometre_or_of_negative_radius() {
    let beyond = People::FARTHEST.next_up();
    for mut case in cases([4, 2]).take(4) {
        let valid = case.people.capsules[0];
        for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, beyond, -beyond] {
            for number in 0..6 {
                case.people.capsules[0].ends.as_flattened_mut()[number] = value;
                assert_minus_infinity(&case, 0);
                case.people.capsules[0] = valid;
            }
        }
        for radius in [f32::NAN, f32::INFINITY, beyond, -1e-9] {
            case.people.capsules[0].radius = radius;
            assert_minus_infinity(&case, 0);
        }
        case.people.capsules[0] = Capsule { ends: [[1000.0; 3], [-1000.0; 3]], radius: 1000.0 };
        assert!(case.people.is_valid() && case.distance(0).is_finite());
    }
}

#[test]
fn unused_entries_are_ignored() {
    for mut case in cases([4, 2]).take(4) {
        let (clean, joints) = ((case.distances(f64::INFINITY), case.distance(0)), case.model.joint_count());
        case.input.iter_mut().for_each(|columns| columns[joints..].fill([f64::NAN; BATCH]));
        assert_eq!((case.distances(f64::INFINITY), case.distance(0)), clean);
    }
}

#[test]
fn no_float_makes_it_allocate_panic_or_give_nan() {
    let mut dice = Dice::new(1);
    for (seed, width) in
        (0..16).flat_map(|seed| VectorWidth::available().into_iter().map(move |it| (seed, it)))
    {
        let mut case = Case::new(seed, [4, 2], width);
        for round in 0..200 {
            let ([enough, radius], [q, bounds]) = (dice.any_floats(), [(); 2].map(|()| dice.any_floats()));
            case.input = [q, bounds.map(f64::abs)].map(|values: Joints| values.map(|value| [value; BATCH]));
            if round % 2 == 1 {
                let ends = [(); 2].map(|()| dice.any_floats().map(|value| value as f32));
                case.people.capsules[0] = Capsule { ends, radius: radius.abs() as f32 };
            }
            let used = allocation_counter::measure(|| {
                assert!(!case.distance(0).is_nan() && !case.distances(enough).iter().any(|it| it.is_nan()));
                black_box(case.spheres.reach_from([enough, radius], &q));
            });
            assert_eq!(used.count_total, 0);
        }
    }
}
