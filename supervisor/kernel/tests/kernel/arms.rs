//! Small arms, and the settings that the tests start from.

use armwarden_dynamics::geometry::{
    BoundingSpheres, Capsule, CollisionModel, Form, Hierarchy, People, Region, Zone,
};
use armwarden_dynamics::{
    Assembly, BodyBox, Impedance, Impedances, Joints, MAX_JOINTS, Model, Motion, Motions, Payload, Urdf,
    per_joint,
};
use armwarden_kernel::{
    ControlMode, Elasticity, Estimation, Gains, IndexSet, Joint, Limits, Point, Resolution, Separation,
    Settings, Sighting, Workspace,
};
use nalgebra::{Isometry3, Matrix3, Vector3};

/// An arm's body is a ball of this radius at its elbow and at its tool. A part is a larger one at the tool.
pub const BODY_RADIUS: f64 = 0.0625;
pub const PART_RADIUS: f64 = 0.0925;
pub const PART_MASS: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arm {
    /// A slide along x that moves 10 kg, and on it a lift along z that moves 4 kg. Its figures can be had by hand.
    Gantry,
    /// Two hinges in the x-z plane, with links of 0.6 and 0.5 m.
    Planar,
    /// It slews, luffs a boom of 0.5 m, and telescopes that from 0.9 m.
    Crane,
    /// The gantry with both slides along x, so that braking one loads the other.
    Telescope,
}

impl Arm {
    /// Each joint's type, axis, and offset along x from the one before; and the point mass that it moves, with its x.
    fn joints(self) -> &'static [(&'static str, &'static str, f64, f64, f64)] {
        match self {
            Self::Gantry => &[("prismatic", "1 0 0", 0.0, 6.0, 0.0), ("prismatic", "0 0 1", 0.0, 4.0, 0.0)],
            Self::Telescope => {
                &[("prismatic", "1 0 0", 0.0, 6.0, 0.0), ("prismatic", "1 0 0", 0.0, 4.0, 0.0)]
            }
            Self::Planar => &[("revolute", "0 -1 0", 0.0, 5.0, 0.6), ("revolute", "0 -1 0", 0.6, 4.0, 0.5)],
            Self::Crane => &[
                ("revolute", "0 0 1", 0.0, 5.0, 0.0),
                ("revolute", "0 -1 0", 0.0, 5.0, 0.5),
                ("prismatic", "1 0 0", 0.9, 4.0, 0.0),
            ],
        }
    }

    /// Where its elbow and its tool are, worked out without the model.
    pub fn points(self, q: &Joints) -> [Vector3<f64>; 2] {
        let toward =
            |slew: f64, luff: f64| Vector3::new(slew.cos() * luff.cos(), slew.sin() * luff.cos(), luff.sin());
        match self {
            Self::Gantry => [Vector3::new(q[0], 0.0, 0.0), Vector3::new(q[0], 0.0, q[1])],
            Self::Telescope => [q[0] * Vector3::x(), (q[0] + q[1]) * Vector3::x()],
            Self::Planar => {
                let elbow = 0.6 * toward(0.0, q[0]);
                [elbow, elbow + 0.5 * toward(0.0, q[0] + q[1])]
            }
            Self::Crane => {
                let boom = toward(q[0], q[1]);
                [0.5 * boom, (0.9 + q[2]) * boom]
            }
        }
    }

    /// With this inertia and dry `friction` in each drive. The masses of the last two links are the elbow and the tool.
    pub fn model(self, rotor_inertia: f64, friction: f64) -> Model {
        let mut text = String::from(r#"<robot name="arm"> <link name="link0"/>"#);
        for (j, (kind, axis, offset, mass, x)) in self.joints().iter().enumerate() {
            let (child, end) = (j + 1, ["tool", "elbow", "turret"][self.joints().len() - 1 - j]);
            text += &format!(
                r#"<joint name="joint{j}" type="{kind}">
                     <parent link="link{j}"/> <child link="link{child}"/>
                     <origin xyz="{offset} 0 0"/> <axis xyz="{axis}"/>
                     <limit lower="-3" upper="3" velocity="1" effort="1"/>
                   </joint>
                   <link name="link{child}">
                     <inertial>
                       <origin xyz="{x} 0 0"/> <mass value="{mass}"/>
                       <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
                     </inertial>
                   </link>
                   <joint name="to_{end}" type="fixed">
                     <parent link="link{child}"/> <child link="{end}"/> <origin xyz="{x} 0 0"/>
                   </joint>
                   <link name="{end}"/>"#
            );
        }
        let urdf = Urdf::parse(&(text + "</robot>")).unwrap();
        let mut assembly = Assembly::rigid(&urdf);
        for joint in &mut assembly.joints {
            (joint.rotor_inertia, joint.coulomb_friction) = (rotor_inertia, friction);
        }
        Model::new(&urdf, &assembly).unwrap()
    }
}

/// A rigid arm with brakes, in an empty cell, whose planner's jerk is judged.
///
/// Each joint may be sent within ±1.48, at up to 1.5 a second. It brakes at 4, built up with a jerk of 40, and would
/// run on for 0.05 s without the kernel.
pub fn settings(model: Model, mode: ControlMode) -> Settings {
    let hard = Limits { lower: -1.5, upper: 1.5, speed: 1.8, acceleration: 5.0, jerk: 50.0 };
    let job = Limits { speed: 1.2, acceleration: 3.0, jerk: 30.0, ..hard };
    let (cycle, resolution) = (0.01, Resolution { position: 1e-6, speed: 1e-3, effort: 0.05 });
    let joint = |friction| Joint {
        hard,
        job,
        effort: 200.0,
        stiffness: f64::INFINITY,
        position_uncertainty: 0.0,
        friction,
        lag: if mode.is_compliant() { cycle } else { 0.04 },
        following_error: 0.02,
        brake_time: Some(0.06),
        gains: if mode == ControlMode::Impedance {
            Gains { kp: 4000.0, kd: 200.0 }
        } else {
            Gains::default()
        },
        resolution,
        estimation: Estimation::new(&job, &hard, resolution.position, cycle),
    };
    let points = ["tool", "elbow"]
        .map(|name| Point { extent: BodyBox::around(model.link(name).unwrap(), []), speed: f64::INFINITY });
    Settings {
        mode,
        cycle,
        watchdog: 0.04,
        feedback_timeout: 0.03,
        effort_margin: 0.1,
        gain_range: [0.5, 2.0],
        joints: model.dry_friction().into_iter().take(model.joint_count()).map(joint).collect(),
        models: [model.clone()].into_iter().collect(),
        elasticity: None,
        workspace: Workspace { model, collision: Default::default(), points, slow_zones: Default::default() },
        safeguards: Default::default(),
    }
}

/// Give it a part that it may carry, as load 1.
pub fn add_part(settings: &mut Settings) {
    let part =
        Payload { link: "tool".into(), mass: PART_MASS, centre: Vector3::zeros(), inertia: Matrix3::zeros() };
    settings.models.push(settings.models[0].carrying(&part));
}

/// Give it a body, and its part one if it has that, to be kept out of any `zones`.
pub fn keep_out(settings: &mut Settings, zones: &[Zone]) {
    let model = &settings.workspace.model;
    let body = |links: &[&str], radius| {
        let spheres = |joint| {
            let links =
                links.iter().map(|name| model.link(name).unwrap()).filter(|link| link.joint() == joint);
            links.filter_map(|link| Hierarchy::new(&Form::Sphere { radius }.pieces(), &link.pose())).collect()
        };
        let mut body = CollisionModel::new(model, spheres, &[0.4; MAX_JOINTS]);
        zones.iter().for_each(|zone| body.add_zone(zone.clone(), false, 0..model.joint_count()));
        Some(body)
    };
    let bodies = [body(&["elbow", "tool"], BODY_RADIUS), body(&["tool"], PART_RADIUS)];
    settings.workspace.collision = bodies.into_iter().take(settings.models.len()).collect();
}

/// Have those of its `zones` hold only while they are switched on.
pub fn make_switched(settings: &mut Settings, zones: IndexSet) {
    settings.workspace.collision.iter_mut().flatten().for_each(|body| body.switched = zones);
}

/// Give it a tracker that is up to 0.1 m off, and is lost after 0.205 s. It must have a body.
pub fn track(settings: &mut Settings) {
    let mut bodies = settings.workspace.collision.iter().flatten();
    let arm = BoundingSpheres::new(bodies.next().unwrap(), bodies);
    settings.safeguards.separation = Some(Separation {
        arm,
        speed: 1.6,
        uncertainty: 0.1,
        reach: 0.85,
        timeout: 0.205,
        restarts_itself: false,
    });
}

/// Of someone who is a ball about `centre`, so many seconds ago.
pub fn sighting(centre: Vector3<f64>, radius: f64, age: f64) -> Sighting {
    let capsule = Capsule { ends: [centre.cast().into(); 2], radius: radius as f32 };
    Sighting { people: People { capsules: [capsule].into_iter().collect(), is_planar: false }, age }
}

/// Make one joint elastic. The arm's first mode is then at `first_mode` rad/s, with 2 % of damping.
pub fn make_elastic(settings: &mut Settings, joint: usize, stiffness: f64, first_mode: f64) {
    settings.joints[joint].stiffness = stiffness;
    let (links, bank) = (
        settings.models[0].links_alone(),
        armwarden_dynamics::elastic::Bank::new(0.85 * first_mode, 0.02, settings.cycle),
    );
    settings.elasticity = Some(Elasticity { links, first_mode, bank });
}

pub fn ball(centre: Vector3<f64>, radius: f64) -> Zone {
    Zone::new(Region::Sphere { radius }, Isometry3::translation(centre.x, centre.y, centre.z))
}

/// These values for the first joints, and zero for the rest.
pub fn joints(values: &[f64]) -> Joints {
    per_joint(values.iter().copied())
}

/// What the gantry's lift holds up, in N.
pub const WEIGHT: f64 = 4.0 * 9.81;

/// The gantry, with no friction.
pub fn gantry(mode: ControlMode) -> Settings {
    settings(Arm::Gantry.model(0.0, 0.0), mode)
}

/// All that is beyond this `x`.
pub fn wall(x: f64) -> Zone {
    Zone::new(Region::Box { size: [20.0; 3] }, Isometry3::translation(x + 10.0, 0.0, 0.0))
}

/// All that is above this `z`.
pub fn ceiling(z: f64) -> Zone {
    Zone::new(Region::Box { size: [20.0; 3] }, Isometry3::translation(0.0, 0.0, z + 10.0))
}

/// The position, speed and acceleration of the first joints. The others rest at zero.
pub fn motions(values: &[[f64; 3]]) -> Motions {
    per_joint(values.iter().map(|&[q, v, a]| Motion { q, v, a }))
}

/// Plain torques.
pub fn torques(efforts: &[f64]) -> Impedances {
    per_joint(efforts.iter().map(|&effort| Impedance { effort, ..Impedance::default() }))
}
