//! Clearances from an arm's spheres to zones and to each other.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;

use armwarden_dynamics::geometry::{Clearance, CollisionModel, Obstacle, Region, Zone};
use armwarden_dynamics::{BATCH, Columns, Joints, MAX_JOINTS, VectorWidth};
use common::{Dice, NOT_FINITE, hashed};
use nalgebra::Point3;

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

fn of_batch(arm: &CollisionModel, [q, uncertainty]: &Input, enough: f64) -> Vec<Clearance> {
    let mut found = Vec::new();
    arm.clearances(q, uncertainty, enough, &mut |clearance| found.push(clearance));
    found
}

fn of_pose(arm: &CollisionModel, input: &Input, pose: usize, enough: f64) -> Vec<Clearance> {
    let ([q, uncertainty], mut found) = (input.map(|columns| columns.map(|it| it[pose])), Vec::new());
    arm.clearances_at(&q, &uncertainty, enough, &mut |clearance| found.push(clearance));
    found
}

/// Twenty random arms, each with an input, at every vector width in turn.
fn cases() -> impl Iterator<Item = (CollisionModel, Input)> {
    VectorWidth::available().into_iter().flat_map(|width| {
        (0..20).map(move |seed| {
            let mut dice = Dice::new(seed);
            let model = dice.model(JOINTS).with_vector_width(width);
            (dice.collision_model(&model), any_input(&mut dice))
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
    for of_one_width in cases().collect::<Vec<_>>().chunks(20) {
        let found = of_one_width.iter().flat_map(|(arm, input)| of_batch(arm, input, f64::INFINITY));
        assert_eq!(found.map(|clearance| clearance.metres).fold(0, hashed), 0xe4a9_ec08_3936_01a5);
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
fn no_pose_within_the_uncertainty_bounds_has_less_clearance_than_is_reported() {
    for seed in 0..20 {
        let mut dice = Dice::new(seed);
        let (model, zone) = (dice.model(JOINTS), Zone::new(Region::Box { size: [1.0; 3] }, dice.pose()));
        let mut arm = dice.spheres_and_pairs(&model);
        arm.add_zone(zone.clone(), false, 0..JOINTS);
        let (q, bounds): (Joints, Joints) = (dice.within(1.0), dice.within(0.1).map(f64::abs));
        let mut checked = 0;
        arm.clearances_at(&q, &bounds, f64::INFINITY, &mut |clearance| {
            for _ in 0..30 {
                let way: Joints = dice.within(1.0);
                let poses = model.body_poses(&array::from_fn(|j| q[j] + bounds[j].copysign(way[j])));
                let placed = |body: Option<usize>| {
                    let pose = body.map(|joint| poses[joint]).unwrap_or_default();
                    arm.spheres(body).iter().map(move |sphere| (pose * sphere.centre, sphere.radius))
                };
                let from = |centre: Point3<f64>| match clearance.obstacle {
                    Obstacle::Zone(_) => zone.distance(centre),
                    Obstacle::Body(other) => placed(other.map(usize::from))
                        .map(|(other, radius)| (other - centre).norm() - radius)
                        .fold(f64::MAX, f64::min),
                };
                let mut actual = placed(Some(clearance.joint)).map(|(centre, radius)| from(centre) - radius);
                assert!(actual.all(|metres| metres >= clearance.metres), "seed {seed}: {clearance:?}");
            }
            checked += 1;
        });
        assert_eq!(checked, 13);
    }
}
