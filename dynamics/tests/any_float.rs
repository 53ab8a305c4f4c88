//! The calls of a control cycle on floats of every kind: no panic, and no NaN that turns into a number.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;
use std::hint::black_box;

use armwarden_dynamics::elastic::{Bank, Ringing};
use armwarden_dynamics::geometry::Zone;
use armwarden_dynamics::{
    BATCH, BodyBox, Braking, Joints, Link, MAX_JOINTS, Motion, States, Stop, VectorWidth,
};
use common::{Dice, NOT_FINITE, REGIONS};
use nalgebra::{Isometry3, Point3};

/// A position, a speed, an acceleration, and the braking's acceleration and jerk.
const SOUND: [f64; 5] = [0.3, 1.0, -0.5, 2.0, 20.0];

fn stop([q, v, a, acceleration, jerk]: [f64; 5]) -> Stop {
    Stop::quickest(Motion { q, v, a }, Braking { acceleration, jerk })
}

fn figures(stop: Stop) -> [f64; 6] {
    [stop.duration(), stop.peak_speed(), stop.reach().0, stop.reach().1, stop.end(), stop.at(0.1).v]
}

#[test]
fn a_stop_from_a_nan_an_infinite_motion_or_no_braking_is_nan_throughout() {
    let motions = (0..3).flat_map(|place| NOT_FINITE.map(|value| (place, value)));
    let brakings = (3..5).flat_map(|place| [f64::NAN, 0.0, -1.0].map(|value| (place, value)));
    for (place, value) in motions.chain(brakings) {
        let mut input = SOUND;
        input[place] = value;
        for stop in [stop(input), stop(input).stretched(3.0)] {
            assert!(figures(stop).iter().all(|figure| figure.is_nan()), "{input:?}: {:?}", figures(stop));
        }
    }
}

#[test]
fn a_time_of_nan_or_an_endless_stretch_gives_nan() {
    for seconds in [f64::NAN, f64::INFINITY] {
        assert!(figures(stop(SOUND).stretched(seconds)).iter().all(|figure| figure.is_nan()), "{seconds}");
    }
    for width in VectorWidth::available() {
        let (mut times, mut states) = ([0.1; BATCH], States::default());
        times[5] = f64::NAN;
        Stop::sample(&[stop(SOUND)], &times, &mut states, width);
        for column in [states.q[0], states.v[0], states.a[0]] {
            assert_eq!(column.map(f64::is_nan), times.map(f64::is_nan), "{width}");
        }
    }
}

#[test]
fn the_default_stop_stands_still() {
    assert_eq!(figures(Stop::default()), [0.0; 6]);
}

#[test]
fn the_reach_of_any_stop_holds_its_ends_or_is_nan() {
    let mut dice = Dice::new(0);
    for _ in 0..200_000 {
        let (input, [seconds]) = (dice.any_floats(), dice.any_floats());
        for stop in [stop(input), stop(input).stretched(seconds)] {
            let [_, peak_speed, low, high, end, _] = figures(stop);
            let holds = [input[0], end].iter().all(|q| (low..=high).contains(q));
            assert!(holds || low.is_nan() && high.is_nan(), "{input:?}, {seconds}");
            assert!(peak_speed >= input[1].abs() || peak_speed.is_nan(), "{input:?}, {seconds}");
        }
    }
}

#[test]
fn the_distance_to_a_zone_is_nan_exactly_where_the_point_is_not_finite() {
    let mut dice = Dice::new(1);
    for pose in [Isometry3::identity(), dice.pose()] {
        for zone in REGIONS.map(|region| Zone::new(region, pose)) {
            for _ in 0..2000 {
                let point = dice.any_floats::<3>();
                let is_finite = point.iter().all(|value| value.is_finite());
                assert_eq!(zone.distance(Point3::from(point)).is_nan(), !is_finite, "{zone:?}, {point:?}");
            }
        }
    }
}

#[test]
fn a_bank_that_was_fed_a_nan_or_an_infinity_gives_no_finite_amplitude_again() {
    let (bank, mut dice) = (Bank::new(30.0, 0.02, 0.002), Dice::new(2));
    for _ in 0..2000 {
        let (mut ringing, mut is_spoiled) = (Ringing::default(), false);
        for change in dice.any_floats::<8>() {
            is_spoiled |= !change.is_finite();
            let amplitude = bank.step(&mut ringing, change);
            assert!(!(is_spoiled && amplitude.is_finite()), "{amplitude} after {change}");
            assert!(amplitude.is_nan() || !change.is_nan());
        }
    }
}

#[test]
fn no_float_makes_a_model_panic_or_a_clearance_nan() {
    let mut dice = Dice::new(3);
    for (joints, width) in
        (1..=MAX_JOINTS).flat_map(|n| VectorWidth::available().into_iter().map(move |w| (n, w)))
    {
        let model = dice.model(joints).with_vector_width(width);
        let (arm, link) = (dice.collision_model(&model, 3), Link::of_body(0));
        for _ in 0..200 {
            let ([q, v, a], [enough]): ([Joints; 3], _) =
                (array::from_fn(|_| dice.any_floats()), dice.any_floats());
            let (mut states, mut efforts) = (States::default(), Default::default());
            Stop::sample(&[stop(dice.any_floats()); MAX_JOINTS + 1], &dice.any_floats(), &mut states, width);
            [states.q, states.v, states.a] = [q, v, a].map(|values| values.map(|value| [value; BATCH]));
            model.inverse_batch(&states, &mut efforts);
            // Of these, only that they return is asked.
            black_box((model.mass_matrix(&q), model.jacobian(link, &q), model.gravity(&q)));
            black_box(model.sweeps([BodyBox::around(link, []); 2], &states.q));
            let results = [efforts[0][0], model.inverse(&q, &v, &a)[0]];
            assert!(v[0].is_finite() || results.iter().all(|value| !value.is_finite()), "{results:?}");
            arm.clearances(&states.q, &states.v, enough, &mut |it| assert!(!it.metres.is_nan()));
            arm.clearances_at(&q, &v.map(f64::abs), enough, &mut |it| assert!(!it.metres.is_nan()));
        }
    }
}
