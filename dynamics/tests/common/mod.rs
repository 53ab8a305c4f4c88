//! Seeded random arms, with every feature that a real one may have.

use std::array;
use std::f64::consts::FRAC_PI_2;

use armwarden_dynamics::geometry::{CollisionModel, Form, Hierarchy, Region, Solid, Triangle, Zone};
use armwarden_dynamics::{Assembly, Joints, MAX_BODIES, MAX_JOINTS, Model, Payload, Urdf, rotation_from_rpy};
use nalgebra::{Isometry3, Matrix3, Point3, Vector3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rapier3d_f64::parry::shape::SharedShape;

pub const NOT_FINITE: [f64; 4] = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

/// One of each kind.
pub const REGIONS: [Region; 4] = [
    Region::Box { size: [0.4, 1.0, 2.0] },
    Region::Below,
    Region::Sphere { radius: 0.5 },
    Region::Cylinder { radius: 0.3, length: 1.0 },
];

/// `hash` with the bits of `value` mixed in.
pub fn hashed(hash: u64, value: f64) -> u64 {
    (hash.rotate_left(5) ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// parry's shapes for a solid: a mesh is one for each triangle.
pub fn exact(Solid { pose, form }: &Solid) -> Vec<(Isometry3<f64>, SharedShape)> {
    let along_z = Isometry3::rotation(Vector3::x() * FRAC_PI_2);
    match *form {
        Form::Sphere { radius } => vec![(*pose, SharedShape::ball(radius))],
        Form::Box { size: [x, y, z] } => vec![(*pose, SharedShape::cuboid(x / 2.0, y / 2.0, z / 2.0))],
        Form::Cylinder { radius, length } => {
            vec![(pose * along_z, SharedShape::cylinder(length / 2.0, radius))]
        }
        Form::Mesh(ref triangles) => triangles
            .iter()
            .map(|&[a, b, c]| (*pose, SharedShape::triangle(a.into(), b.into(), c.into())))
            .collect(),
    }
}

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn within<const N: usize>(&mut self, bound: f64) -> [f64; N] {
        array::from_fn(|_| self.0.random_range(-bound..bound))
    }

    /// Ordinary values, mixed with random bits and with the edge cases of `f64`.
    pub fn any_floats<const N: usize>(&mut self) -> [f64; N] {
        let edges = [NOT_FINITE, [0.0, -0.0, f64::MAX, f64::MIN], [5e-324, 1e-200, 1e200, -1e17]];
        array::from_fn(|_| match self.0.random_range(0..8) {
            0 => edges.as_flattened()[self.0.random_range(0..12)],
            1 => f64::from_bits(self.0.random()),
            _ => self.0.random_range(-3.0..3.0),
        })
    }

    pub fn pose(&mut self) -> Isometry3<f64> {
        Isometry3::from_parts(self.within::<3>(1.0).into(), rotation_from_rpy(self.within(3.0)))
    }

    /// For each body and last the base: a sphere, a box, a cylinder and a mesh of loose triangles.
    pub fn solids(&mut self) -> Vec<[Solid; 4]> {
        let mut solids = || {
            let triangles = [(); 6].map(|()| [(); 3].map(|()| Point3::from(self.within::<3>(0.15))));
            let forms = [
                Form::Sphere { radius: 0.1 },
                Form::Box { size: [0.1, 0.2, 0.3] },
                Form::Cylinder { radius: 0.05, length: 0.3 },
                Form::Mesh(<[Triangle; 6]>::into(triangles)),
            ];
            forms.map(|form| Solid {
                pose: Isometry3 { translation: self.within::<3>(0.2).into(), ..self.pose() },
                form,
            })
        };
        (0..=MAX_BODIES).map(|_| solids()).collect()
    }

    /// With the first so many of each body's `solids`. Each body but the first is paired with another or the base.
    pub fn paired(model: &Model, solids: &[[Solid; 4]], count: usize) -> CollisionModel {
        let of_body = |body: Option<usize>| {
            let solids = solids[body.unwrap_or(MAX_BODIES)].iter().take(count);
            solids.filter_map(|solid| Hierarchy::new(&solid.form.pieces(), &solid.pose)).collect()
        };
        let mut arm = CollisionModel::new(model, of_body, &[1.1; MAX_JOINTS]);
        (1..model.bodies().len()).for_each(|j| arm.add_pair(j, Some(j - 1).filter(|_| j % 2 == 0)));
        arm
    }

    /// With so many random solids on each body, a keep-out zone of each kind and a keep-in box along the world's axes.
    pub fn collision_model(&mut self, model: &Model, solids: usize) -> CollisionModel {
        let (mut arm, joints) = (Self::paired(model, &self.solids(), solids), 0..model.bodies().len());
        for region in REGIONS {
            arm.add_zone(Zone::new(region, self.pose()), false, joints.clone());
        }
        arm.add_zone(Zone::new(Region::Box { size: [4.0; 3] }, [0.1, 0.2, 0.3].into()), true, joints);
        arm
    }

    /// Positions, speeds and accelerations, with values in the unused entries too.
    pub fn state(&mut self) -> [Joints; 3] {
        [3.0, 2.0, 5.0].map(|bound| self.within(bound))
    }

    fn triple(&mut self, bound: f64) -> String {
        self.within::<3>(bound).map(|value| value.to_string()).join(" ")
    }

    /// A branching tree of links `l0`, `l1`, ..., held by joints `j1`, `j2`, ..., of which two are fixed.
    pub fn urdf(&mut self, moving: usize) -> Urdf {
        Urdf::parse(&self.description(moving)).unwrap()
    }

    /// An arm with six driven joints, and three that mimic some of those, directly or not.
    pub fn linkage(&mut self) -> Model {
        let mut text = self.description(9);
        for (follower, leader) in [(3, 1), (6, 8), (9, 3)] {
            let ([multiplier, offset], child) = (self.within(1.5), format!(r#"<child link="l{follower}"/>"#));
            let mimic = format!(r#"<mimic joint="j{leader}" multiplier="{multiplier}" offset="{offset}"/>"#);
            text = text.replace(&child, &(mimic + &child));
        }
        let urdf = Urdf::parse(&text).unwrap();
        let mut assembly = Assembly::rigid(&urdf);
        assembly.joints.retain(|joint| !["j3", "j6", "j9"].contains(&&*joint.name));
        Model::new(&urdf, &assembly).unwrap()
    }

    fn description(&mut self, moving: usize) -> String {
        let mut text = String::from(r#"<robot name="random"><link name="l0"/>"#);
        for i in 1..=moving + 2 {
            let parent = if self.0.random_bool(0.7) { i - 1 } else { self.0.random_range(0..i) };
            let kind = ["revolute", "continuous", "prismatic"][self.0.random_range(0..3)];
            let kind = if i == 2 || i == moving + 2 { "fixed" } else { kind };
            // Real arms have axes that are parallel, or miss that by a rounded π.
            let (rpy, axis) = match self.0.random_range(0..4) {
                0 => ("0 0 0".into(), "0 0 1".into()),
                1 => ("3.14159265359 0 0".into(), "0 0 -1".into()),
                _ => (self.triple(3.0), self.triple(1.0)),
            };
            let (xyz, centre, tilt) = (self.triple(0.5), self.triple(0.3), self.triple(3.0));
            let mass = self.0.random_range(1.0..20.0);
            text += &format!(
                r#"<link name="l{i}"><inertial>
                     <origin xyz="{centre}" rpy="{tilt}"/><mass value="{mass}"/>
                     <inertia ixx="0.3" ixy="0.01" ixz="-0.02" iyy="0.4" iyz="0.03" izz="0.5"/>
                   </inertial></link>
                   <joint name="j{i}" type="{kind}">
                     <parent link="l{parent}"/><child link="l{i}"/>
                     <origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>
                   </joint>"#
            );
        }
        text + "</robot>"
    }

    /// An arm on a tilted base, with drives and a payload, whose joints are listed children first.
    pub fn model(&mut self, moving: usize) -> Model {
        let urdf = self.urdf(moving);
        let mut assembly = Assembly::rigid(&urdf);
        assembly.joints.reverse();
        for joint in &mut assembly.joints {
            [joint.rotor_inertia, joint.coulomb_friction, joint.viscous_friction] =
                self.within(2.0).map(f64::abs);
        }
        assembly.base = self.pose();
        let centre = Vector3::from(self.within::<3>(0.2));
        let link = format!("l{}", moving + 2);
        assembly.payload = Some(Payload { link, mass: 5.0, centre, inertia: Matrix3::identity() * 0.1 });
        let model = Model::new(&urdf, &assembly).unwrap();
        assert_eq!(model.joint_count(), moving);
        model
    }
}
