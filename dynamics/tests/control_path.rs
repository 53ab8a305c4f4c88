//! What the control thread relies on: the same bits everywhere, no allocation, and no panic.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;
use std::hint::black_box;

use armwarden_dynamics::{BATCH, Joints, MAX_JOINTS, Model, States, VectorWidth};
use common::{Dice, hashed};

fn batch(states: &[[Joints; 3]; BATCH]) -> States {
    let [q, v, a] = [0, 1, 2].map(|order| array::from_fn(|joint| states.map(|state| state[order][joint])));
    States { q, v, a }
}

/// Asks the model all that it can answer, and hands over every number.
fn each_result(model: &Model, state: &[Joints; 3], mut take: impl FnMut(f64)) {
    let [q, v, a] = state;
    let mut torque = [[f64::NAN; BATCH]; MAX_JOINTS];
    model.inverse_batch(&batch(&[*state; BATCH]), &mut torque);
    let accelerations = model.forward(q, v, a).unwrap_or([f64::NAN; MAX_JOINTS]);
    let vectors = [model.inverse(q, v, a), accelerations, model.gravity(q), model.coriolis(q, v)];
    let tip = model.link_pose(model.link(model.deepest_link()).unwrap(), q);
    for pose in model.body_poses(q)[..MAX_JOINTS].iter().chain([&tip]) {
        pose.to_matrix().iter().copied().for_each(&mut take);
    }
    let mass = model.mass_matrix(q);
    torque.as_flattened().iter().chain(vectors.as_flattened()).chain(&mass).copied().for_each(take);
}

fn at_every_width(model: &Model) -> impl Iterator<Item = Model> {
    VectorWidth::available().into_iter().map(|width| model.with_vector_width(width))
}

#[test]
fn a_model_starts_at_the_widest_width() {
    let model = Dice::new(0).model(3);
    let widths = VectorWidth::available();
    assert_eq!(Some(&model.vector_width()), widths.last());
    assert_eq!(at_every_width(&model).map(|model| model.vector_width()).collect::<Vec<_>>(), widths);
}

/// The pinned hash extends the claim to whichever processor runs this. It must be renewed when the
/// order of any arithmetic changes, which also means that older recordings replay differently.
#[test]
fn results_are_the_same_bits_at_every_width_and_on_every_processor() {
    for width in VectorWidth::available() {
        let mut dice = Dice::new(1);
        let mut hash = 0_u64;
        for joints in (1..=MAX_JOINTS).cycle().take(48) {
            each_result(&dice.model(joints).with_vector_width(width), &dice.state(), |value| {
                assert!(value.is_finite());
                hash = hashed(hash, value);
            });
        }
        assert_eq!(hash, 0xd1cf_2d3e_324a_c0b1, "{width}");
    }
}

#[test]
fn a_batch_gives_the_bits_of_its_single_states() {
    let mut dice = Dice::new(2);
    for joints in 1..=MAX_JOINTS {
        let states = array::from_fn(|_| dice.state());
        for model in at_every_width(&dice.model(joints)) {
            let mut torque = [[f64::NAN; BATCH]; MAX_JOINTS];
            model.inverse_batch(&batch(&states), &mut torque);
            for (i, [q, v, a]) in states.iter().enumerate() {
                let batched = torque.map(|column| column[i].to_bits());
                assert_eq!(batched, model.inverse(q, v, a).map(f64::to_bits), "{}", model.vector_width());
            }
        }
    }
}

#[test]
fn no_call_allocates() {
    let mut dice = Dice::new(3);
    for model in at_every_width(&dice.model(MAX_JOINTS)) {
        let (arm, state) = (dice.collision_model(&model, 4), dice.state());
        let used = allocation_counter::measure(|| {
            each_result(&model, &state, |value| _ = black_box(value));
            black_box(arm.nearest(&state[0]));
            arm.clearances(&batch(&[state; BATCH]).q, &Default::default(), 0.0, &mut |it| _ = black_box(it));
        });
        assert_eq!(used.count_total, 0, "{}", model.vector_width());
    }
}

#[test]
fn a_nan_reaches_its_joints_result_and_no_other_state() {
    let mut dice = Dice::new(4);
    for model in at_every_width(&dice.model(7)) {
        for (order, joint) in (0..3).flat_map(|order| (0..7).map(move |joint| (order, joint))) {
            let mut states = [dice.state(); BATCH];
            states[5][order][joint] = f64::NAN;
            let [q, v, a] = &states[5];
            assert!(model.inverse(q, v, a)[joint].is_nan());
            assert!(model.forward(q, v, a).unwrap()[joint].is_nan());
            assert_eq!(model.body_poses(q)[joint].to_matrix().sum().is_nan(), order == 0);
            let mut torque = Default::default();
            model.inverse_batch(&batch(&states), &mut torque);
            assert_eq!(torque[joint].map(f64::is_nan), array::from_fn(|state| state == 5));
        }
    }
}

#[test]
fn unused_entries_are_ignored() {
    let mut dice = Dice::new(5);
    let (model, clean) = (dice.model(5), dice.state());
    let dirty = clean.map(|joints| array::from_fn(|j| if j < 5 { joints[j] } else { f64::NAN }));
    let [from_clean, from_dirty] = [clean, dirty].map(|state| {
        let mut results = Vec::new();
        each_result(&model, &state, |value| results.push(value));
        results
    });
    assert_eq!(from_clean, from_dirty);
}

#[test]
fn an_absurd_state_gives_no_plausible_torque_and_no_panic() {
    let model = Dice::new(6).model(7);
    for value in [f64::INFINITY, f64::NEG_INFINITY, f64::MAX, -1e200] {
        let state = [[value; MAX_JOINTS]; 3];
        each_result(&model, &state, |value| _ = black_box(value));
        assert!(model.inverse(&state[0], &state[1], &state[2])[..7].iter().all(|torque| !torque.is_finite()));
    }
}
