//! Clearances from an arm's solids to zones and to each other.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;
use std::f64::consts::FRAC_PI_2;

use armwarden_dynamics::geometry::{
    Clearance, CollisionModel, Form, Hierarchy, Obstacle, Region, Scope, Solid, Zone,
};
use armwarden_dynamics::{
    Assembly, BATCH, Columns, IndexSet, Interval, JointKind, Joints, MAX_BODIES, MAX_JOINTS, Model, Urdf,
    VectorWidth,
};
use common::{Dice, NOT_FINITE, REGIONS, exact, hashed};
use nalgebra::{Isometry3, Vector3};
use rapier3d_f64::parry::query;
use rapier3d_f64::parry::shape::SharedShape;

const JOINTS: usize = 7;
/// Those of [`Dice::collision_model`]: each body to five zones, and six pairs.
const CLEARANCES: usize = 5 * JOINTS + 6;

/// The positions and the uncertainty bounds of a batch.
type Input = [Columns; 2];

/// Poses near each other, as along a stop.
fn any_input(dice: &mut Dice) -> Input {
    let q = dice.within::<MAX_JOINTS>(1.0).map(|start| dice.within(0.1).map(|step| start + step));
    [q, array::from_fn(|_| dice.within(0.01).map(f64::abs))]
}

fn of_batch(arm: &CollisionModel, [q, uncertainty]: &Input, scope: impl Into<Scope>) -> Vec<Clearance> {
    let mut found = Vec::new();
    arm.clearances(q, uncertainty, scope, &mut |clearance| found.push(clearance));
    found
}

fn of_pose(arm: &CollisionModel, input: &Input, pose: usize, scope: impl Into<Scope>) -> Vec<Clearance> {
    let ([q, uncertainty], mut found) = (input.map(|columns| columns.map(|it| it[pose])), Vec::new());
    arm.clearances_at(&q, &uncertainty, scope, &mut |clearance| found.push(clearance));
    found
}

/// Twenty random arms, each with an input, at every vector width in turn.
fn cases() -> impl Iterator<Item = (CollisionModel, Input)> {
    cases_with(1)
}

/// The same with so many `solids` on each body. The first is a sphere.
fn cases_with(solids: usize) -> impl Iterator<Item = (CollisionModel, Input)> {
    VectorWidth::available().into_iter().flat_map(move |width| {
        (0..20).map(move |seed| {
            let mut dice = Dice::new(seed);
            let model = dice.model(JOINTS).with_vector_width(width);
            (dice.collision_model(&model, solids), any_input(&mut dice))
        })
    })
}

fn assert_all_minus_infinity(arm: &CollisionModel, input: &Input, pose: usize, enough: f64) {
    for found in [of_batch(arm, input, enough), of_pose(arm, input, pose, enough)] {
        let metres: Vec<_> = found.iter().map(|clearance| clearance.metres).collect();
        assert_eq!(metres, [f64::NEG_INFINITY; CLEARANCES], "pose {pose}, enough {enough}");
    }
}

#[test]
fn a_value_that_is_not_finite_makes_every_clearance_minus_infinity() {
    for (arm, valid) in cases().step_by(10) {
        for (kind, joint) in (0..2).flat_map(|kind| (0..JOINTS).map(move |joint| (kind, joint))) {
            for (pose, value) in (0..BATCH).flat_map(|pose| NOT_FINITE.map(|value| (pose, value))) {
                let mut input = valid;
                input[kind][joint][pose] = value;
                for enough in [f64::NEG_INFINITY, 0.0, f64::INFINITY] {
                    assert_all_minus_infinity(&arm, &input, pose, enough);
                }
            }
        }
    }
}

#[test]
fn so_does_a_position_that_overflows_a_negative_bound_or_a_threshold_of_nan() {
    for (arm, valid) in cases() {
        for (kind, value) in [(0, f64::MAX), (0, -1e200), (1, f64::MAX), (1, -1e-3)] {
            let mut input = valid;
            input[kind][3][9] = value;
            assert_all_minus_infinity(&arm, &input, 9, 0.0);
        }
        assert_all_minus_infinity(&arm, &valid, 0, f64::NAN);
    }
}

#[test]
fn unused_entries_are_ignored() {
    for (arm, clean) in cases() {
        let mut dirty = clean;
        dirty.iter_mut().for_each(|columns| columns[JOINTS..].fill([f64::NAN; BATCH]));
        let [from_clean, from_dirty] = [clean, dirty].map(|input| {
            let found = of_batch(&arm, &input, f64::INFINITY);
            let margin = arm.margin(&found[0], &input[1].map(|bounds| bounds[0]));
            (found, of_pose(&arm, &input, 0, f64::INFINITY), margin)
        });
        assert_eq!(from_clean, from_dirty);
    }
}

/// Renew the hash when the order of any arithmetic changes: older recordings then replay differently.
#[test]
fn clearances_are_the_same_bits_at_every_width_and_on_every_processor() {
    for of_one_width in cases_with(4).collect::<Vec<_>>().chunks(20) {
        let found = of_one_width.iter().flat_map(|(arm, input)| of_batch(arm, input, f64::INFINITY));
        assert_eq!(found.map(|clearance| clearance.metres).fold(0, hashed), 0x7065_9e0e_f4c8_c827);
    }
}

#[test]
fn a_batch_gives_the_least_of_its_single_poses() {
    for (arm, input) in cases() {
        let singles = (0..BATCH).map(|pose| of_pose(&arm, &input, pose, f64::INFINITY));
        let least = singles.reduce(|least, next| {
            least.into_iter().zip(next).map(|(a, b)| if b < a { b } else { a }).collect()
        });
        assert_eq!(Some(of_batch(&arm, &input, f64::INFINITY)), least);
    }
}

#[test]
fn skipping_what_is_far_changes_no_clearance_under_the_threshold() {
    for (arm, input) in cases() {
        let calls: [&dyn Fn(f64) -> Vec<Clearance>; 2] =
            [&|enough| of_batch(&arm, &input, enough), &|enough| of_pose(&arm, &input, 7, enough)];
        for call in calls {
            let all = call(f64::INFINITY);
            for enough in all.iter().flat_map(|it| [it.metres, it.metres.next_up()]) {
                let under: Vec<_> = all.iter().copied().filter(|it| it.metres < enough).collect();
                assert_eq!(call(enough), under);
            }
        }
    }
}

#[test]
fn a_switched_zone_is_left_out_unless_it_is_on() {
    for (mut arm, input) in cases().take(20) {
        let both = |arm: &CollisionModel, scope: Scope| {
            [of_batch(arm, &input, scope), of_pose(arm, &input, 7, scope)]
        };
        let all = both(&arm, f64::INFINITY.into());
        arm.switched = IndexSet(0b10110);
        for switched_on in [0, 0b00011, 0b10100, u64::MAX].map(IndexSet) {
            let (off, mut left) = (arm.switched.without(switched_on), all.clone());
            left.iter_mut().for_each(|all| all.retain(|it| (it.obstacle.zone() & off).is_empty()));
            assert_eq!(left[0].len(), CLEARANCES - JOINTS * off.iter().count());
            assert_eq!(both(&arm, Scope { enough: f64::INFINITY, switched_on, ..Scope::default() }), left);
        }
    }
}

/// With a sphere and a box on each body, no query uses up its measurements.
#[test]
fn a_watched_zone_is_reported_wherever_it_would_be_if_it_were_on_and_changes_no_other_clearance() {
    let (watched, mut reported) = (IndexSet(0b10101), 0);
    for (mut arm, input) in cases_with(2).take(20) {
        arm.switched = watched | IndexSet::only(1);
        for enough in [0.0, 0.2] {
            let scopes =
                [Scope { switched_on: watched, ..enough.into() }, Scope { watched, ..enough.into() }];
            let is_watched = |it: &Clearance| !(it.obstacle.zone() & watched).is_empty();
            let pairs =
                [scopes.map(|it| of_batch(&arm, &input, it)), scopes.map(|it| of_pose(&arm, &input, 7, it))];
            for pair in pairs {
                let [on, off] = pair.map(|all| all.into_iter().partition::<Vec<_>, _>(is_watched));
                let names = |all: &[Clearance]| Vec::from_iter(all.iter().map(|it| (it.body, it.obstacle)));
                assert_eq!((names(&off.0), off.1), (names(&on.0), on.1), "enough {enough}");
                reported += on.0.len();
            }
        }
    }
    assert!(reported > 100, "{reported}");
}

#[test]
fn queries_without_a_scope_leave_switched_zones_out() {
    let (model, q) = (Dice::new(0).model(1), Joints::default());
    let mut arm = Dice::paired(&model, &Dice::new(0).solids(), 4);
    arm.add_zone(Zone::new(Region::Sphere { radius: 9.0 }, Isometry3::identity()), false, [0]);
    assert!(!arm.is_clear(&q, &q) && arm.nearest(&q)[0].is_some());
    arm.switched = IndexSet::only(0);
    assert!(arm.is_clear(&q, &q) && arm.nearest(&q)[0].is_none());
}

/// A linkage whose bodies have so many solids and keep out of one zone, and parry's distance for each clearance.
fn linkage(seed: u64, count: usize) -> (CollisionModel, impl Fn(&Clearance, &Joints) -> f64) {
    let mut dice = Dice::new(seed);
    let (model, solids, pose, region) =
        (dice.linkage(), dice.solids(), dice.pose(), REGIONS[seed as usize % 4]);
    let mut arm = Dice::paired(&model, &solids, count);
    arm.add_zone(Zone::new(region, pose), false, 0..model.bodies().len());
    let zone = match region {
        Region::Below => vec![(pose, SharedShape::halfspace(Vector3::z().into()))],
        Region::Box { size } => exact(&Solid { pose, form: Form::Box { size } }),
        Region::Sphere { radius } => exact(&Solid { pose, form: Form::Sphere { radius } }),
        Region::Cylinder { radius, length } => {
            exact(&Solid { pose, form: Form::Cylinder { radius, length } })
        }
    };
    let distance = move |clearance: &Clearance, q: &Joints| {
        let poses = model.body_poses(q);
        let placed = |body: Option<usize>| {
            let shapes = solids[body.unwrap_or(MAX_BODIES)][..count].iter().flat_map(exact);
            Vec::from_iter(shapes.map(|(pose, shape)| (body.map_or(pose, |body| poses[body] * pose), shape)))
        };
        let theirs = match clearance.obstacle {
            Obstacle::Zone(_) => zone.clone(),
            Obstacle::Body(other) => placed(other.map(usize::from)),
        };
        let to_theirs = |(at, ours): (Isometry3<f64>, SharedShape)| {
            let each =
                theirs.iter().map(|(pose, it)| query::distance(&at.into(), &*ours, &(*pose).into(), &**it));
            each.map(|result| result.unwrap().distance).fold(f64::MAX, f64::min)
        };
        placed(Some(clearance.body)).into_iter().map(to_theirs).fold(f64::MAX, f64::min)
    };
    (arm, distance)
}

#[test]
fn the_clearance_of_boxes_and_cylinders_is_parrys_distance() {
    for seed in 0..40 {
        let ((arm, distance), q) = (linkage(seed, 3), Dice::new(seed).within(1.0));
        let mut checked = 0;
        arm.clearances_at(&q, &Joints::default(), f64::INFINITY, &mut |found| {
            let exact = distance(&found, &q);
            assert!(
                (exact - 6e-4..=exact + 1e-6).contains(&found.metres.max(0.0)),
                "{seed}: {found:?}, {exact}"
            );
            checked += 1;
        });
        assert_eq!(checked, 17);
    }
}

#[test]
fn no_pose_within_the_uncertainty_bounds_of_a_batch_has_less_clearance_than_is_reported() {
    let mut positive = 0;
    for seed in 0..40 {
        let ((arm, distance), mut dice) = (linkage(seed, 4), Dice::new(seed));
        let input @ [q, bounds] = any_input(&mut dice);
        for found in of_batch(&arm, &input, f64::INFINITY).iter().filter(|found| found.metres > 0.0) {
            for pose in 0..BATCH {
                let way: Joints = dice.within(1.0);
                let exact =
                    distance(found, &array::from_fn(|j| q[j][pose] + bounds[j][pose].copysign(way[j])));
                assert!(exact >= found.metres - 1e-6, "seed {seed}: {found:?}, {exact}");
            }
            positive += 1;
        }
    }
    assert!(positive > 300, "{positive}");
}

#[test]
fn the_depth_in_a_zone_is_that_of_the_deepest_corner() {
    let (model, q) = (Dice::new(0).model(1), Joints::default());
    let tilt = Isometry3::rotation(Vector3::x() * FRAC_PI_2 / 2.0);
    let cube = Hierarchy::new(&Form::Box { size: [0.2; 3] }.pieces(), &tilt);
    let edge = 0.1 * 2.0_f64.sqrt();
    for depth in [-0.05, 0.001, 0.012, 0.1] {
        for (region, keep_in, top) in [
            (Region::Below, false, 0.0),
            (Region::Box { size: [2.0; 3] }, false, 1.0),
            (Region::Sphere { radius: 0.5 }, false, 0.5),
            (Region::Cylinder { radius: 0.5, length: 1.0 }, false, 0.5),
            (Region::Box { size: [2.0; 3] }, true, -1.0),
        ] {
            let mut arm = CollisionModel::new(&model, |body| Vec::from_iter(body.and(cube.clone())), &q);
            let pose = model.body_poses(&q)[0] * Isometry3::translation(0.0, 0.0, depth - edge - top);
            arm.add_zone(Zone::new(region, pose), keep_in, [0]);
            let found = arm.nearest(&q)[0].unwrap().metres;
            assert!((found + depth).abs() < 1e-5, "{region:?}: {found} for {depth}");
        }
    }
}

/// A paddle that turns about x beside a wall, and carries a block out along y.
fn paddle(gap: f64) -> CollisionModel {
    let urdf = Urdf::parse(
        r#"<robot name="paddle"><link name="base"/><link name="hub"/><link name="paddle"/>
        <joint name="turn" type="continuous"><parent link="base"/><child link="hub"/></joint>
        <joint name="slide" type="prismatic"><parent link="hub"/><child link="paddle"/><axis xyz="0 1 0"/></joint>
        </robot>"#,
    );
    let model = urdf.map(|urdf| Model::new(&urdf, &Assembly::rigid(&urdf))).unwrap().unwrap();
    let block = |size, pose: Isometry3<f64>| Hierarchy::new(&Form::Box { size }.pieces(), &pose).unwrap();
    let solids = |body| match body {
        None => vec![block([0.1, 0.2, 0.2], Isometry3::translation(0.1 + gap, 0.0, 0.5))],
        Some(0) => Vec::new(),
        _ => vec![block([0.1; 3], model.link("paddle").unwrap().pose())],
    };
    CollisionModel::new(&model, solids, &[0.5; MAX_JOINTS])
}

#[test]
fn two_links_never_meet_only_if_no_pose_within_the_ranges_brings_them_together() {
    let ranges = |out| {
        [Interval { lower: f64::NEG_INFINITY, upper: f64::INFINITY }, Interval { lower: 0.0, upper: out }]
    };
    let proven = |gap, out| {
        let mut paddle = paddle(gap).of_pair(1, None);
        paddle.prove_separations(&ranges(out));
        paddle
    };
    let never_meet = |gap, out| proven(gap, out).separated_pairs().count() == 1;
    assert!(never_meet(0.005, 0.5));
    assert!(!never_meet(-0.001, 0.5));
    // The block's corner gets out to 0.4 m, where the wall begins, from a travel of 0.3469.
    assert!(never_meet(-0.001, 0.34));
    assert!(!never_meet(-0.001, 0.347));

    let mut outside = Joints::default();
    outside[..2].copy_from_slice(&[FRAC_PI_2, 0.45]);
    assert!(!proven(-0.001, 0.34).is_clear(&outside, &Joints::default()));
}

#[test]
fn a_piece_near_its_axis_has_a_margin_of_its_own_against_another_body() {
    let (model, q) =
        (Dice::new(3).model(1).adjusted(|body| body.kind = JointKind::Revolute), Joints::default());
    let cube =
        |side, pose: Isometry3<f64>| Hierarchy::new(&Form::Box { size: [side; 3] }.pieces(), &pose).unwrap();
    let solids = |body: Option<usize>| match body {
        Some(_) => [0.1, 1.0].map(|x| cube(0.0, Isometry3::translation(x, 0.0, x))).into(),
        None => vec![cube(4.0, model.body_poses(&q)[0] * Isometry3::translation(0.0, 0.0, -1.92))],
    };
    let arm = CollisionModel::new(&model, solids, &q).of_pair(0, None);
    for (bound, expected) in [(0.1, 0.02 - 0.01), (0.2, 0.0), (0.4, -0.5 * 0.4)] {
        let found = of_pose(&arm, &[Columns::default(), [[bound; BATCH]; MAX_JOINTS]], 0, 1.0);
        assert!((found[0].metres - expected).abs() < 1e-5, "{found:?}");
    }
}
