//! Fifteen real arms against reference values from Pinocchio.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use armwarden_dynamics::{Assembly, Joints, Model, Urdf};

/// Relative to the largest entry of the vector or matrix that is compared.
const TOLERANCE: f64 = 1e-9;

fn relative_error(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut error, mut scale) = (0.0_f64, f64::MIN_POSITIVE);
    for (ours, reference) in pairs {
        assert!(ours.is_finite());
        error = error.max((ours - reference).abs());
        scale = scale.max(reference.abs());
    }
    error / scale
}

/// The errors of one arm: torque, tip position and tip rotation in each state, and each mass matrix.
fn errors(urdf: &str, golden: &str) -> Vec<(&'static str, f64)> {
    let urdf = Urdf::parse(urdf).unwrap();
    let model = Model::new(&urdf, &Assembly::rigid(&urdf)).unwrap();
    let (comment, table) = golden.split_once('\n').unwrap();
    let tip = model.link(comment.split_once("tip=").unwrap().1).unwrap();
    let names: Vec<_> = urdf.moving_joints().iter().map(|joint| joint.name.as_str()).collect();
    let mut table = csv::Reader::from_reader(table.as_bytes());
    let listed: Vec<_> = table.headers().unwrap().iter().filter_map(|name| name.strip_prefix("q:")).collect();
    assert_eq!(names, listed, "the mass matrix is compared in this order");

    let mut errors = Vec::new();
    for row in table.deserialize::<HashMap<String, Option<f64>>>() {
        let row = row.unwrap();
        let cell = |name: String| row[&name].unwrap();
        let [q, v, a, tau]: [Joints; 4] = ["q", "v", "a", "tau"].map(|kind| {
            std::array::from_fn(|j| names.get(j).map_or(0.0, |name| cell(format!("{kind}:{name}"))))
        });
        let square = |n| (0..n).flat_map(move |i| (0..n).map(move |j| (i, j)));

        errors.push(("torque", relative_error(model.inverse(&q, &v, &a).into_iter().zip(tau))));
        let pose = model.link_pose(tip, &q).to_matrix();
        let position =
            ["x", "y", "z"].iter().enumerate().map(|(i, x)| (pose[(i, 3)], cell(format!("tip_{x}"))));
        errors.push(("position", relative_error(position)));
        errors.push((
            "rotation",
            relative_error(square(3).map(|(i, j)| (pose[(i, j)], cell(format!("tip_r{i}{j}"))))),
        ));
        if row["M_0_0"].is_some() {
            let mass = model.mass_matrix(&q);
            let entries = square(names.len()).map(|(i, j)| (mass[(i, j)], cell(format!("M_{i}_{j}"))));
            errors.push(("mass matrix", relative_error(entries)));
        }
    }
    errors
}

#[test]
#[ignore = "needs the shared data"]
fn torque_pose_and_mass_matrix_match_the_reference() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data");
    let mut arms = 0;
    for entry in fs::read_dir(data.join("golden")).unwrap() {
        let path = entry.unwrap().path();
        let Some(arm) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".csv") else { continue };
        let urdf = fs::read_to_string(data.join(format!("urdf/{arm}.urdf"))).unwrap();
        let errors = errors(&urdf, &fs::read_to_string(&path).unwrap());
        assert_eq!(errors.len(), 3 * 200 + 20, "{arm}");
        let (what, worst) = errors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        println!("{arm}: {worst:.1e} ({what})");
        assert!(worst <= TOLERANCE, "{arm}: the {what} is off by {worst:e}");
        arms += 1;
    }
    assert_eq!(arms, 15);
}
