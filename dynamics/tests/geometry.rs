//! The balls around an arm, the gaps from them, and its springs.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;

use armwarden_dynamics::elastic::{Bank, Ringing, beam_stiffness, first_mode};
use armwarden_dynamics::geometry::{CollisionModel, Form, Obstacle, Region, Solid, Sphere, Zone, cover};
use armwarden_dynamics::{Assembly, Joints, MAX_JOINTS, Model, Urdf, rotation_from_rpy};
use common::Dice;
use nalgebra::{Isometry3, Point3, SVector, Vector3};

fn any_pose(dice: &mut Dice) -> Isometry3<f64> {
    Isometry3::from_parts(dice.within::<3>(1.0).into(), rotation_from_rpy(dice.within(3.0)))
}

#[test]
fn the_balls_hold_every_point_of_a_box_a_cylinder_and_a_loose_triangle() {
    let mut dice = Dice::new(0);
    for _ in 0..4 {
        let size @ [radius, length, _] = dice.within::<3>(0.5).map(|side| 0.01 + side.abs());
        let corners = [(); 3].map(|()| Point3::from(dice.within::<3>(1.0)));
        let forms = [Form::Box { size }, Form::Cylinder { radius, length }, Form::Mesh([corners].into())];
        let solids = forms.map(|form| Solid { pose: any_pose(&mut dice), form });
        let balls = cover(&solids).spheres;
        for _ in 0..2000 {
            let way = Vector3::from(dice.within::<3>(1.0));
            let (on_box, round) = (way / way.amax(), way / way.xy().norm().max(way.z.abs()));
            let shares = way.abs() / way.abs().sum();
            let points = [
                on_box.component_mul(&Vector3::from(size)) / 2.0,
                round.component_mul(&Vector3::new(radius, radius, length / 2.0)),
                (0..3).map(|n| corners[n].coords * shares[n]).sum(),
            ];
            for (solid, point) in solids.iter().zip(points) {
                let point = solid.pose * Point3::from(point);
                assert!(
                    balls.iter().any(|ball| (point - ball.centre).norm() <= ball.radius + 1e-12),
                    "{solid:?}"
                );
            }
        }
    }
}

#[test]
fn a_zone_gives_the_distance_from_outside_and_the_depth_from_inside() {
    let pose = any_pose(&mut Dice::new(1));
    let (cuboid, cylinder) =
        (Region::Box { size: [2.0, 4.0, 6.0] }, Region::Cylinder { radius: 1.0, length: 4.0 });
    for (region, point, distance) in [
        (cuboid, [4.0, -6.0, 0.0], 5.0),
        (cuboid, [0.0, 1.5, 0.0], -0.5),
        (cylinder, [0.0, 4.0, -6.0], 5.0),
        (cylinder, [0.0, 0.0, 1.75], -0.25),
        (Region::Sphere { radius: 1.0 }, [0.0, 3.0, 4.0], 4.0),
        (Region::Below, [9.0, 9.0, -2.0], -2.0),
    ] {
        assert!(
            (Zone::new(region, pose).distance(pose * Point3::from(point)) - distance).abs() < 1e-12,
            "{region:?}"
        );
    }
}

#[test]
fn no_pose_within_the_doubt_has_a_narrower_gap_than_is_reported() {
    for seed in 0..20 {
        let mut dice = Dice::new(seed);
        let (model, zone) = (dice.model(7), Zone::new(Region::Box { size: [1.0; 3] }, any_pose(&mut dice)));
        let balls: [[Sphere; 3]; 8] = array::from_fn(|_| {
            array::from_fn(|_| Sphere { centre: dice.within::<3>(0.3).into(), radius: 0.1 })
        });
        let mut hull =
            CollisionModel::new(&model, |body| balls[body.unwrap_or(7)].into(), &[1.1; MAX_JOINTS]);
        hull.add_zone(zone.clone(), false, 0..7);
        (1..7).for_each(|joint| hull.add_pair(joint, Some(joint - 1).filter(|_| joint % 2 == 0)));
        let (q, doubt): (Joints, Joints) = (dice.within(1.0), dice.within(0.1).map(f64::abs));
        let mut checked = 0;
        hull.clearances_at(&q, &doubt, f64::INFINITY, &mut |gap| {
            for _ in 0..30 {
                let way: Joints = dice.within(1.0);
                let poses = model.body_poses(&array::from_fn(|j| q[j] + doubt[j].copysign(way[j])));
                let centres = |body: Option<usize>| {
                    balls[body.unwrap_or(7)].map(|ball| body.map_or(ball.centre, |j| poses[j] * ball.centre))
                };
                let from = |centre: Point3<f64>| match gap.obstacle {
                    Obstacle::Zone(_) => zone.distance(centre) - 0.1,
                    Obstacle::Body(other) => centres(other.map(usize::from))
                        .iter()
                        .map(|it| (it - centre).norm() - 0.2)
                        .fold(f64::MAX, f64::min),
                };
                assert!(
                    centres(Some(gap.joint)).into_iter().all(|centre| from(centre) >= gap.metres),
                    "seed {seed}: {gap:?}"
                );
            }
            checked += 1;
        });
        assert_eq!(checked, 13);
    }
}

#[test]
fn the_jacobian_is_the_slope_of_a_links_place() {
    let mut dice = Dice::new(2);
    let (model, [q, way, _]) = (dice.model(9), dice.state());
    for link in model.link_names().filter_map(|name| model.link(name)) {
        let place =
            |by: f64| model.link_pose(link, &array::from_fn(|j| q[j] + by * way[j])).translation.vector;
        assert!(
            (model.jacobian(link, &q) * SVector::from(way) - (place(1e-6) - place(-1e-6)) / 2e-6).norm()
                < 1e-7
        );
    }
}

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

#[test]
fn a_shape_that_is_lost_in_the_rounding_of_its_place_is_wrapped_all_the_same() {
    let place = Point3::new(1e15, 0.0, 0.0);
    let pose = Isometry3::translation(place.x, 0.0, 0.0);
    let balls = cover(&[Solid { pose, form: Form::Box { size: [0.3; 3] } }]).spheres;
    assert!(balls.iter().any(|ball| (ball.centre - place).norm() <= ball.radius));
}
