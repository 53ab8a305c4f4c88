//! The model against mechanics: worked examples, and Lagrange's equations on random arms.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use armwarden_dynamics::{
    Assembly, FRICTION_SPEED, GRAVITY, JointKind, JointSetup, Joints, MAX_JOINTS, Model, Payload, Urdf,
};
use common::Dice;
use nalgebra::{Isometry3, Matrix3, Point3, SVector, Vector3};

type Vector = SVector<f64, MAX_JOINTS>;

const ZERO: Joints = [0.0; MAX_JOINTS];
const STEP: f64 = 1e-5;

/// 2 kg on a level arm of 0.5 m, which points along y and has a flange at 1 m.
const PENDULUM: &str = r#"<robot name="pendulum">
  <link name="stand"/> <link name="flange"/>
  <link name="arm"><inertial>
    <origin xyz="0 0.5 0"/><mass value="2"/><inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
  </inertial></link>
  <joint name="pivot" type="revolute"><parent link="stand"/><child link="arm"/></joint>
  <joint name="roll" type="revolute">
    <parent link="arm"/><child link="flange"/><origin xyz="0 1 0"/><axis xyz="0 1 0"/><limit lower="-1" upper="1"/>
  </joint>
</robot>"#;

/// The pendulum with its flange locked, after `change`.
fn pendulum(change: impl FnOnce(&mut Assembly)) -> Result<Model, String> {
    let urdf = Urdf::parse(PENDULUM).unwrap();
    let mut assembly = Assembly::rigid(&urdf);
    assembly.joints.truncate(1);
    change(&mut assembly);
    Model::new(&urdf, &assembly).map_err(|error| error.to_string())
}

fn joint(name: &str) -> JointSetup {
    JointSetup { name: name.into(), ..JointSetup::default() }
}

fn payload() -> Payload {
    Payload {
        link: "flange".into(),
        mass: 3.0,
        centre: Vector3::new(0.0, 0.2, 0.0),
        inertia: Matrix3::identity(),
    }
}

#[track_caller]
fn assert_close<const N: usize>(ours: impl Into<[f64; N]>, expected: impl Into<[f64; N]>, tolerance: f64) {
    let (ours, expected) = (SVector::from(ours.into()), SVector::from(expected.into()));
    assert!((ours - expected).norm() <= tolerance * (1.0 + expected.norm()), "{ours:?} is not {expected:?}");
}

fn random_arms() -> impl Iterator<Item = (Model, [Joints; 3])> {
    let mut dice = Dice::new(1);
    (0..=MAX_JOINTS).cycle().take(130).map(move |joints| {
        let model = if joints == 0 { dice.linkage() } else { dice.model(joints) };
        let joints = model.joint_count();
        let used = |values: Joints| std::array::from_fn(|j| if j < joints { values[j] } else { 0.0 });
        (model, dice.state().map(used))
    })
}

fn stepped(q: &Joints, direction: &Joints) -> [Joints; 2] {
    [-STEP, STEP].map(|step| (Vector::from(*q) + Vector::from(*direction) * step).into())
}

fn gradient(q: &Joints, energy: impl Fn(&Joints) -> f64) -> Vector {
    Vector::from_fn(|j, _| {
        let [before, after] = stepped(q, &Vector::ith(j, 1.0).into());
        (energy(&after) - energy(&before)) / (2.0 * STEP)
    })
}

#[test]
fn a_pendulum_needs_the_torque_of_the_textbook() {
    let model = pendulum(|assembly| {
        let drive =
            JointSetup { rotor_inertia: 0.7, coulomb_friction: 4.0, viscous_friction: 0.3, ..joint("pivot") };
        (assembly.joints, assembly.payload) = (vec![drive], Some(payload()));
    })
    .unwrap();
    let (q, a) = (0.4_f64, 3.0);
    let inertia = 2.0 * 0.5 * 0.5 + 3.0 * 1.2 * 1.2 + 1.0 + 0.7;
    let weight = (2.0 * 0.5 + 3.0 * 1.2) * GRAVITY * q.cos();
    for (v, sign) in [(0.0, 0.0), (FRICTION_SPEED, 0.5_f64.sqrt()), (-200.0, -1.0)] {
        let torque = model.inverse(&[q; MAX_JOINTS], &[v; MAX_JOINTS], &[a; MAX_JOINTS])[0];
        assert_close([torque], [inertia * a + weight + 4.0 * sign + 0.3 * v], 1e-8);
    }
}

#[test]
fn an_arm_on_the_ceiling_feels_gravity_the_other_way() {
    let base = Isometry3::new(Vector3::new(1.0, 2.0, 3.0), Vector3::y() * std::f64::consts::PI);
    let model = pendulum(|assembly| assembly.base = base).unwrap();
    assert_close([model.gravity(&ZERO)[0]], [-GRAVITY], 1e-12);
    assert_eq!(model.link_pose(model.link("stand").unwrap(), &ZERO), base);
    assert_close(
        model.link_pose(model.link("flange").unwrap(), &ZERO).translation.vector,
        [1.0, 3.0, 3.0],
        1e-12,
    );
    assert_eq!((model.link("elbow"), model.deepest_link()), (None, "arm"));
}

#[test]
fn a_joint_that_moves_no_mass_fails_forward_dynamics_alone() {
    let singular = pendulum(|assembly| assembly.joints.push(joint("roll"))).unwrap();
    assert_eq!(singular.forward(&ZERO, &ZERO, &ZERO), None);
    assert_close([singular.inverse(&ZERO, &ZERO, &ZERO)[0]], [GRAVITY], 1e-12);
    assert_eq!(singular.deepest_link(), "flange");

    let driven =
        pendulum(|assembly| assembly.joints.push(JointSetup { rotor_inertia: 1e-6, ..joint("roll") }));
    assert_close([driven.unwrap().forward(&ZERO, &ZERO, &[1.0; MAX_JOINTS]).unwrap()[1]], [1e6], 1e-9);
}

#[test]
fn a_point_mass_on_its_own_axis_is_singular_despite_rounding() {
    let on_axis = Payload { inertia: Matrix3::zeros(), mass: 150.0, ..payload() };
    let mut dice = Dice::new(2);
    for joints in [1, 2].repeat(100) {
        let model = pendulum(|assembly| {
            assembly.joints.insert(0, joint("roll"));
            assembly.joints.truncate(joints);
            assembly.base = Isometry3::rotation(dice.within::<3>(2.0).into());
            assembly.payload = Some(on_axis.clone());
        });
        let [q, v, tau] = dice.state();
        assert_eq!(model.unwrap().forward(&q, &v, &tau), None);
    }
}

#[test]
fn gravity_is_the_slope_of_the_potential_energy() {
    for (model, [q, ..]) in random_arms() {
        let slope = gradient(&q, |q| {
            let poses = model.body_poses(q);
            let bodies = model.bodies().iter();
            bodies.map(|body| body.mass * GRAVITY * (poses[body.number] * Point3::from(body.centre)).z).sum()
        });
        assert_close(model.gravity(&q), slope, 1e-7);
    }
}

#[test]
fn the_mass_matrix_gives_the_kinetic_energy_of_the_bodies() {
    for (model, [q, v, _]) in random_arms() {
        let [before, after] = stepped(&q, &v).map(|q| model.body_poses(&q));
        let twice_the_energy = model.bodies().iter().map(|body| {
            let (before, after, centre) =
                (before[body.number], after[body.number], Point3::from(body.centre));
            let speed = (after * centre - before * centre) / (2.0 * STEP);
            let spin = (before.rotation.inverse() * after.rotation).scaled_axis() / (2.0 * STEP);
            let rotor = body.rotor_inertia * v[body.joint].powi(2);
            body.mass * speed.norm_squared() + spin.dot(&(body.inertia * spin)) + rotor
        });
        let (mass, speeds) = (model.mass_matrix(&q), Vector::from(v));
        assert_close([speeds.dot(&(mass * speeds))], [twice_the_energy.sum()], 1e-4);
        assert_eq!(mass, mass.transpose());
    }
}

#[test]
fn the_coriolis_term_follows_from_the_mass_matrix() {
    for (model, [q, v, _]) in random_arms() {
        let speeds = Vector::from(v);
        let [before, after] = stepped(&q, &v).map(|q| model.mass_matrix(&q) * speeds);
        let slope = gradient(&q, |q| speeds.dot(&(model.mass_matrix(q) * speeds)) / 2.0);
        assert_close(model.coriolis(&q, &v), (after - before) / (2.0 * STEP) - slope, 1e-6);
    }
}

#[test]
fn the_terms_add_up_to_inverse_dynamics_and_forward_dynamics_undoes_it() {
    for (model, [q, v, a]) in random_arms() {
        let mut sum = model.mass_matrix(&q) * Vector::from(a)
            + Vector::from(model.coriolis(&q, &v))
            + Vector::from(model.gravity(&q));
        for body in model.bodies() {
            let v = v[body.joint];
            sum[body.joint] +=
                body.viscous_friction * v + body.coulomb_friction * v / v.hypot(FRICTION_SPEED);
        }
        let torque = model.inverse(&q, &v, &a);
        assert_close(torque, sum, 1e-12);
        assert_close(model.forward(&q, &v, &torque).unwrap(), a, 1e-10);
    }
}

#[test]
fn bodies_move_along_z_from_their_placement() {
    for (model, [q, ..]) in random_arms() {
        let mut poses = [None; 2 * MAX_JOINTS];
        for body in model.bodies() {
            let motion = match body.kind {
                JointKind::Revolute => Isometry3::rotation(Vector3::z() * body.ratio * q[body.joint]),
                JointKind::Prismatic => Isometry3::translation(0.0, 0.0, body.ratio * q[body.joint]),
            };
            let parent = body.parent.map_or(Isometry3::identity(), |parent| poses[parent].unwrap());
            let pose = parent * body.placement * motion;
            assert!((pose.to_matrix() - model.body_poses(&q)[body.number].to_matrix()).norm() < 1e-12);
            poses[body.number] = Some(pose);
        }
    }
}

#[test]
fn a_mimic_joint_follows_its_leader_whether_that_is_driven_or_locked() {
    let mimic = r#"<mimic joint="pivot" multiplier="-2" offset="0.1"/><limit"#;
    let finger = r#"<link name="finger"/><joint name="slide" type="prismatic"><parent link="flange"/>
        <child link="finger"/><mimic joint="roll" multiplier="0.5" offset="0.2"/></joint></robot>"#;
    let urdf = Urdf::parse(&PENDULUM.replace("<limit", mimic).replace("</robot>", finger)).unwrap();
    let free = Model::new(&urdf, &Assembly::rigid(&urdf)).unwrap();
    let (mut q, mut all) = (ZERO, ZERO);
    (q[0], all[0], all[1], all[2]) = (0.3, 0.3, -0.5, -0.05);
    let expected = free.link_pose(free.link("finger").unwrap(), &all).to_matrix();

    let driven = Assembly {
        joints: vec![joint("pivot")],
        locked: vec![("roll".into(), 0.0)],
        ..Assembly::rigid(&urdf)
    };
    let model = Model::new(&urdf, &driven).unwrap();
    assert_eq!((model.joint_count(), model.bodies().len(), model.deepest_link()), (1, 3, "arm"));
    assert!((model.link_pose(model.link("finger").unwrap(), &q).to_matrix() - expected).norm() < 1e-12);

    let locked = Assembly { joints: vec![joint("slide")], locked: vec![("pivot".into(), 0.3)], ..driven };
    let (model, q) = (Model::new(&urdf, &locked).unwrap(), [-0.05; MAX_JOINTS]);
    assert!((model.link_pose(model.link("finger").unwrap(), &q).to_matrix() - expected).norm() < 1e-12);
}

#[test]
fn listing_some_joints_in_another_order_equals_holding_the_rest_still() {
    let mut dice = Dice::new(3);
    for _ in 0..40 {
        let urdf = dice.urdf(6);
        let whole = Assembly::rigid(&urdf);
        let order = [4, 0, 5, 2];
        let [mut q, mut v, mut a] = dice.state();
        (q[3], v[1], v[3], a[1], a[3]) = Default::default();
        let subset = Assembly {
            joints: order.map(|j| whole.joints[j].clone()).into(),
            locked: vec![(whole.joints[1].name.clone(), q[1])],
            ..whole.clone()
        };
        let [whole, subset] = [whole, subset].map(|assembly| Model::new(&urdf, &assembly).unwrap());
        let listed = |all: Joints| std::array::from_fn(|i| order.get(i).map_or(0.0, |&j| all[j]));
        assert_close(
            subset.inverse(&listed(q), &listed(v), &listed(a)),
            listed(whole.inverse(&q, &v, &a)),
            1e-12,
        );
        for link in (0..=8).map(|i| format!("l{i}")) {
            let pose = |model: &Model, q| model.link_pose(model.link(&link).unwrap(), &q).to_matrix();
            assert!((pose(&subset, listed(q)) - pose(&whole, q)).norm() < 1e-12, "{link}");
        }
    }
}

#[test]
fn a_file_may_have_more_joints_than_a_model() {
    let urdf = Dice::new(4).urdf(20);
    let mut assembly = Assembly::rigid(&urdf);
    assert!(Model::new(&urdf, &assembly).unwrap_err().to_string().contains("20 moving joints"));
    assembly.joints.truncate(MAX_JOINTS);
    assert_eq!(Model::new(&urdf, &assembly).unwrap().joint_count(), MAX_JOINTS);
}

#[test]
fn an_assembly_that_does_not_fit_is_refused_with_its_cause() {
    type Change = fn(&mut Assembly);
    let cases: [(Change, &str); 12] = [
        (|a| a.joints.clear(), "0 moving joints"),
        (|a| a.joints.push(joint("wrist")), r#"no moving joint "wrist"; use one of ["pivot", "roll"]"#),
        (|a| a.joints.push(joint("pivot")), r#""pivot" is named twice"#),
        (|a| a.locked.push(("pivot".into(), 0.0)), r#""pivot" is named twice"#),
        (|a| a.locked.push(("roll".into(), 90.0)), "a position from -1 to 1"),
        (|a| a.locked.push(("roll".into(), f64::NAN)), r#"locked position of joint "roll" (NaN)"#),
        (|a| a.joints[0].rotor_inertia = -1.0, r#"rotor inertia of joint "pivot" (-1)"#),
        (|a| a.base.translation.x = f64::INFINITY, "pose of the base"),
        (|a| a.payload = Some(Payload { link: "hand".into(), ..payload() }), r#"link "hand" is not in"#),
        (|a| a.payload = Some(Payload { mass: f64::NAN, ..payload() }), "payload's mass"),
        (
            |a| a.payload = Some(Payload { centre: Vector3::repeat(f64::NAN), ..payload() }),
            "payload's centre",
        ),
        (|a| a.payload = Some(Payload { inertia: -Matrix3::identity(), ..payload() }), "payload's inertia"),
    ];
    for (change, expected) in cases {
        let message = pendulum(change).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
