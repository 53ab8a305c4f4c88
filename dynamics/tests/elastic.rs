//! The natural frequency of elastic links, and the estimate of their vibration.

use armwarden_dynamics::elastic::{Bank, Ringing, beam_stiffness, first_mode};
use armwarden_dynamics::{Assembly, Joints, MAX_JOINTS, Model, Urdf};

#[test]
fn a_mass_on_a_cantilever_has_the_textbook_frequency() {
    let urdf = Urdf::parse(
        r#"<robot name="beam"><link name="wall"/>
           <link name="beam"><inertial><origin xyz="2 0 0"/><mass value="50"/>
             <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/></inertial></link>
           <joint name="root" type="continuous"><parent link="wall"/><child link="beam"/><axis xyz="0 1 0"/></joint></robot>"#,
    )
    .unwrap();
    let (model, mut stiffness) =
        (Model::new(&urdf, &Assembly::rigid(&urdf)).unwrap(), [f64::INFINITY; MAX_JOINTS]);
    stiffness[0] = beam_stiffness(2e11, 1e-6, 2.0);
    let textbook = (3.0 * 2e11 * 1e-6 / (50.0 * 8.0_f64)).sqrt();
    assert!((first_mode(&model, &stiffness, &Joints::default()) - textbook).abs() < 1e-9);
}

#[test]
fn the_bank_builds_up_anywhere_in_its_span_and_not_under_it() {
    let amplitude = |frequency: f64| {
        let (bank, mut ringing) = (Bank::new(30.0, 0.02, 0.002), Ringing::default());
        let effort = |n: u32| (frequency * 0.002 * f64::from(n)).sin();
        (1..5000).map(|n| bank.step(&mut ringing, effort(n) - effort(n - 1))).last().unwrap()
    };
    // At resonance it is 1 / (2 × 0.02) times the effort that drives it.
    assert!((30..85).all(|frequency| (18.0..26.0).contains(&amplitude(frequency.into()))));
    assert!(amplitude(5.0) < 0.25);
}
