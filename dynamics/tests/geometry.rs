//! The convex pieces of a solid, the distance to a zone, and the Jacobian.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;
use std::f64::consts::FRAC_PI_2;

use armwarden_dynamics::BodyBox;
use armwarden_dynamics::geometry::{CollisionModel, Form, Hierarchy, Region, Zone};
use common::Dice;
use nalgebra::{Isometry3, Point3, SVector, Vector3};

/// A tube about z with a radius of 0.2 m and a wall of 0.02, of so many `sides`.
fn tube(sides: u32) -> Form {
    let corner = |side: u32, [radius, z]: [f64; 2]| {
        let angle = std::f64::consts::TAU * f64::from(side) / f64::from(sides);
        Point3::new(radius * angle.cos(), radius * angle.sin(), z)
    };
    let outline = [[0.2, -0.3], [0.2, 0.3], [0.18, 0.3], [0.18, -0.3], [0.2, -0.3]];
    let faces = (0..sides).flat_map(|side| (0..4).map(move |edge| (side, outline[edge], outline[edge + 1])));
    let halves = faces.flat_map(|(side, from, to)| {
        let [a, b, c, d] =
            [(side, from), (side + 1, from), (side + 1, to), (side, to)].map(|(n, at)| corner(n, at));
        [[a, b, c], [a, c, d]]
    });
    Form::Mesh(halves.collect())
}

#[test]
fn a_tube_stays_hollow_and_its_pieces_stand_out_by_no_more_than_is_stated() {
    let pieces = Hierarchy::new(&tube(360).pieces(), &Isometry3::identity()).unwrap();
    let model = Dice::new(0).model(1);
    let (q, excess) = ([0.0; 12], pieces.excess());
    let clearance = |region, pose: Isometry3<f64>| {
        let mut arm = CollisionModel::new(&model, |body| Vec::from_iter(body.map(|_| pieces.clone())), &q);
        arm.add_zone(Zone::new(region, model.body_poses(&q)[0] * pose), false, [0]);
        arm.nearest(&q)[0].unwrap().metres
    };
    assert!(excess < 1e-3, "{excess}");
    let rod = clearance(Region::Cylinder { radius: 0.1, length: 2.0 }, Isometry3::identity());
    assert!((0.075..=0.08).contains(&rod), "{rod}");
    // A ball that touches the wall from the hollow is not as deep as it is within the whole tube.
    let touching = |depth: f64| {
        clearance(Region::Sphere { radius: 0.02 }, Isometry3::translation(0.16 + depth, 0.0, 0.0))
    };
    assert!((-0.05..0.0).contains(&touching(0.002)) && touching(0.002) > touching(0.02));
    for turn in [0.0, 0.3, 1.0, 2.5] {
        let facing = Isometry3::rotation(Vector3::z() * turn) * Isometry3::rotation(Vector3::x() * FRAC_PI_2);
        let plane = clearance(Region::Below, facing * Isometry3::translation(0.0, 0.0, -0.25));
        assert!((0.05 - excess - 1e-4..=0.05 + 1e-5).contains(&plane), "{plane}");
    }
}

#[test]
fn a_zone_gives_the_distance_from_outside_and_the_depth_from_inside() {
    let pose = Dice::new(1).pose();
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
fn the_jacobian_is_the_slope_of_a_links_place() {
    let mut dice = Dice::new(2);
    let (model, [q, way, _]) = (dice.linkage(), dice.state());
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
fn the_step_of_a_box_is_that_of_its_fastest_corner() {
    let mut dice = Dice::new(3);
    let (model, [from, to, _]) = (dice.linkage(), dice.state());
    for link in model.link_names().filter_map(|name| model.link(name)) {
        let (origin, size) = (link.pose().translation.vector, Vector3::new(0.1, -0.2, 0.3));
        let moved = |corner: usize| {
            let point =
                Point3::from(origin + Vector3::from_fn(|axis, _| size[axis] * (corner >> axis & 1) as f64));
            let [from, to] = [from, to].map(|q| model.link_pose(link, &q) * link.pose().inverse() * point);
            (to - from).norm()
        };
        let (_, step) = model.step_of(BodyBox::around(link, [origin + size]), [&from, &to]);
        assert!((step - (0..8).map(moved).fold(0.0, f64::max)).abs() < 1e-12);
    }
}

#[test]
fn a_mesh_without_area_or_lost_in_the_rounding_of_its_place_is_held_all_the_same() {
    let far = Point3::new(1e15, 0.0, 0.0);
    let (x, y) = (Vector3::x() * 0.125, Vector3::y());
    for corners in
        [[far; 3], [far, far + x, far + y], [Point3::origin(), y.into(), Point3::new(0.0, 2.0, 0.0)]]
    {
        let pieces = Form::Mesh([corners].into()).pieces();
        let is_held = |corner: &Point3<f64>| {
            pieces
                .iter()
                .any(|piece| piece.vertices().any(|it| (it - corner.coords).norm() <= piece.padding()))
        };
        assert!(is_held(&corners[0]) && is_held(&corners[2]), "{pieces:?}");
    }
}
