//! The spheres around an arm, the distance to a zone, and the Jacobian.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use std::array;

use armwarden_dynamics::geometry::{Form, Region, Solid, Zone, cover};
use common::Dice;
use nalgebra::{Isometry3, Point3, SVector, Vector3};

#[test]
fn the_spheres_hold_every_point_of_a_box_a_cylinder_and_a_loose_triangle() {
    let mut dice = Dice::new(0);
    for _ in 0..4 {
        let size @ [radius, length, _] = dice.within::<3>(0.5).map(|side| 0.01 + side.abs());
        let corners = [(); 3].map(|()| Point3::from(dice.within::<3>(1.0)));
        let forms = [Form::Box { size }, Form::Cylinder { radius, length }, Form::Mesh([corners].into())];
        let solids = forms.map(|form| Solid { pose: dice.pose(), form });
        let spheres = cover(&solids).spheres;
        for _ in 0..2000 {
            let way = Vector3::from(dice.within::<3>(1.0));
            let (on_box, on_cylinder) = (way / way.amax(), way / way.xy().norm().max(way.z.abs()));
            let shares = way.abs() / way.abs().sum();
            let points = [
                on_box.component_mul(&Vector3::from(size)) / 2.0,
                on_cylinder.component_mul(&Vector3::new(radius, radius, length / 2.0)),
                (0..3).map(|n| corners[n].coords * shares[n]).sum(),
            ];
            for (solid, point) in solids.iter().zip(points) {
                let point = solid.pose * Point3::from(point);
                assert!(
                    spheres.iter().any(|sphere| (point - sphere.centre).norm() <= sphere.radius + 1e-12),
                    "{solid:?}"
                );
            }
        }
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
fn a_shape_that_is_lost_in_the_rounding_of_its_place_is_wrapped_all_the_same() {
    let place = Point3::new(1e15, 0.0, 0.0);
    let pose = Isometry3::translation(place.x, 0.0, 0.0);
    let spheres = cover(&[Solid { pose, form: Form::Box { size: [0.3; 3] } }]).spheres;
    assert!(spheres.iter().any(|sphere| (sphere.centre - place).norm() <= sphere.radius));
}
