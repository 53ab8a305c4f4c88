//! The plant and the guard's dynamics are two opinions on one arm.

use armwarden_dynamics::{Assembly, Joints, Model, Urdf, rotation_from_rpy};
use armwarden_scenarios::{Load, Machine, Mechanism};
use rand::{RngExt, SeedableRng};

use crate::linkage::PALLETISER;

/// The worst difference in acceleration over one of the plant's steps, as a share of the largest one.
fn disagreement(text: &str, rotor_inertia: f64, step: f64) -> f64 {
    let urdf = Urdf::parse(text).unwrap();
    let mut assembly = Assembly::rigid(&urdf);
    assembly.base =
        nalgebra::Isometry3::from_parts([0.3, -1.0, 2.0].into(), rotation_from_rpy([0.4, -0.2, 0.9]));
    let mut cell = String::from("robot = { base-xyz = [0.3, -1.0, 2.0], base-rpy = [0.4, -0.2, 0.9] }\n");
    let mimics = urdf.moving_joints().iter().filter(|joint| joint.mimics.is_some());
    let idle: Vec<_> = mimics.map(|joint| &*joint.name).chain(["latch"]).collect();
    assembly.joints.retain(|joint| !idle.contains(&&*joint.name));
    if text == PALLETISER {
        assembly.locked = vec![("latch".into(), 0.4), ("flap".into(), -1.0)];
        cell += "locked = { latch = 0.4, flap = -1.0 }\n";
    }
    for joint in &mut assembly.joints {
        let viscous = 0.5 * rotor_inertia;
        (joint.rotor_inertia, joint.viscous_friction, joint.coulomb_friction) = (rotor_inertia, viscous, 0.0);
        cell += &format!("[[joint]]\nname = '{}'\ncoulomb-friction = 0.0\n", joint.name);
        cell += &format!("rotor-inertia = {rotor_inertia:?}\nviscous-friction = {viscous:?}\n");
    }
    let model = Model::new(&urdf, &assembly).unwrap();
    let (machine, joints) = (Machine::read(text, &cell, model.deepest_link()), model.joint_count());
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let mut worst = 0.0f64;
    for _ in 0..20 {
        let mut draw = |size: f64| -> Joints {
            std::array::from_fn(|j| if j < joints { random.random_range(-size..size) } else { 0.0 })
        };
        let (q, v, a) = (draw(1.5), draw(1.0), draw(4.0));
        let effort = model.inverse(&q, &v, &a);
        let ours = model.forward(&q, &v, &effort).unwrap();
        let mut mechanism = Mechanism::new(&machine, &q, &v);
        mechanism.step(step, &effort.map(|effort| Load { effort, ..Load::default() }));
        for j in 0..joints {
            worst = worst.max(((mechanism.v()[j] - v[j]) / step - ours[j]).abs() / 4.0);
        }
    }
    worst
}

/// The plant's step is of first order, so a tenth of the step must leave a tenth of the difference. That of a
/// linkage leaves none, but for the rounding of its numerical derivative.
fn assert_agreement(name: &str, urdf: &str, rotor_inertia: f64) {
    let [coarse, fine] = [1e-3, 1e-4].map(|step| disagreement(urdf, rotor_inertia, step));
    assert!(coarse < 0.02 && fine < 0.11 * coarse + 1e-7, "{name}: {coarse} at 1 ms, {fine} at 0.1 ms");
}

#[test]
fn they_agree_on_heavy7_within_the_integrators_error() {
    assert_agreement("heavy7", &crate::heavy7().source.urdf, 10.0);
}

#[test]
fn they_agree_on_a_linkage_with_offsets_chains_and_a_locked_leader() {
    assert_agreement("the palletiser", PALLETISER, 0.0);
    assert_agreement("the palletiser with motors", PALLETISER, 2.0);
}

#[test]
#[ignore = "needs the shared data"]
fn they_agree_on_rails_branches_and_point_masses() {
    for (name, rotor_inertia) in [
        ("kr10_on_kl100_rail", 0.5),
        ("panda_hand_mimic", 0.1),
        ("kr300_ultra_150kg", 5.0),
        ("ur10", 0.1),
        ("kinova_gen3", 0.1),
    ] {
        let path = format!("{}/../../shared/data/urdf/{name}.urdf", env!("CARGO_MANIFEST_DIR"));
        assert_agreement(name, &std::fs::read_to_string(path).unwrap(), rotor_inertia);
    }
}
