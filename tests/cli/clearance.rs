//! How closely an arm is guarded: linkages, pairs of links, the tool's fastest point, and real meshes against Coal.

use std::process::Command;

use armwarden_config::Cell;
use armwarden_dynamics::geometry::{CollisionModel, Form, Region, Zone};
use armwarden_dynamics::{Joints, Motion, per_joint};
use armwarden_supervisor::Rules;
use serde_json::json;

use crate::harness::{Desk, Ended, number};

/// A link that is a bar of 10 by 10 cm, from one x to another.
fn bar(name: &str, from: f64, to: f64) -> String {
    let (middle, length) = (from.midpoint(to), to - from);
    let shape = format!(r#"<origin xyz="{middle} 0 0"/><geometry><box size="{length} .1 .1"/></geometry>"#);
    format!(r#"<link name="{name}"><collision>{shape}</collision></link>"#)
}

/// A joint that turns `child` about z, and is named after it.
fn hinge(parent: &str, child: &str, xyz: &str, more: &str) -> String {
    format!(
        r#"<joint name="{child}_joint" type="revolute"><parent link="{parent}"/><child link="{child}"/>{more}
        <origin xyz="{xyz}"/><axis xyz="0 0 1"/><limit lower="-3.1" upper="3.1" velocity="2"/></joint>"#
    )
}

fn cell_file(urdf: &str, joints: &[impl AsRef<str>], tables: &str) -> String {
    let joint = |name: &str| {
        let limits = "job.speed = 0.4\nhard.speed = 0.5\njob.acceleration = 3.0\nhard.acceleration = 4.5";
        format!("[[joint]]\nname = '{name}'\n{limits}\ndrive.following-error = 0.0005\n")
    };
    let joints: String = joints.iter().map(|name| joint(name.as_ref())).collect();
    format!("format = 1\nname = 'arm'\n[robot]\nurdf = '{urdf}'\nkinematic-only = true\n{joints}{tables}")
}

/// `verify` of a plan that turns the last of the `joints` by an `angle`, at up to 0.3 rad/s.
fn verify(elements: &[String], joints: &[&str], tables: &str, angle: f64) -> Ended {
    let desk = Desk::new();
    desk.write("arm.urdf", &format!(r#"<robot name="arm"><link name="base"/>{}</robot>"#, elements.concat()));
    desk.write("cell.toml", &cell_file("arm.urdf", joints, tables));
    let rows = (angle * 1.875 / 0.3 / 0.02) as u32;
    let row = |n: u32| {
        let s = f64::from(n) / f64::from(rows);
        let q = angle * s.powi(3) * (10.0 - 15.0 * s + 6.0 * s * s);
        format!("{:.2}{},{q:.9}\n", 0.02 * f64::from(n), ",0".repeat(joints.len() - 1))
    };
    let header: String = (1..=joints.len()).map(|n| format!(",qref{n}")).collect();
    desk.write("plan.csv", &format!("t{header}\n{}", (0..=rows).map(row).collect::<String>()));
    desk.run("verify cell.toml plan.csv")
}

#[test]
fn a_link_on_a_mimic_joint_is_kept_out_of_a_zone() {
    let mimic = r#"<mimic joint="boom_joint" multiplier="-1"/>"#;
    let arm = [
        bar("boom", 0.0, 1.0),
        hinge("base", "boom", "0 0 1", ""),
        bar("counterweight", -1.0, 0.0),
        hinge("base", "counterweight", "0 0 .7", mimic),
    ];
    let zone = "[[zone]]\nname = 'the walkway'\nkeep = 'out'\nbox = [0.6, 0.6, 0.2]\nxyz = [0, 0.8, 0.7]";
    verify(&arm, &["boom_joint"], zone, 0.8).exits(0);
    verify(&arm, &["boom_joint"], zone, 1.5).exits(1).prints(&["counterweight would stop", "the walkway"]);
}

#[test]
fn a_link_that_slides_with_an_endless_joint_is_refused() {
    let rack = hinge("boom", "rack", "1 0 0", r#"<mimic joint="pinion_joint" multiplier="0.01"/>"#);
    let arm = [
        bar("boom", 0.0, 1.0),
        hinge("base", "boom", "0 0 1", ""),
        bar("pinion", 0.0, 0.1),
        hinge("boom", "pinion", "0.5 0 0", "").replace("revolute", "continuous"),
        bar("rack", 0.0, 0.1),
        rack.replace("revolute", "prismatic"),
    ];
    verify(&arm, &["pinion_joint", "boom_joint"], "[geometry]", 0.1).refuses(&["slides with pinion_joint"]);
}

#[test]
fn two_links_that_are_close_at_home_are_kept_apart() {
    let arm = [
        bar("upper", 0.0, 1.0),
        hinge("base", "upper", "0 0 0", ""),
        bar("hub", -0.01, 0.01),
        hinge("upper", "hub", "1.08 0 0", ""),
        bar("fore", -0.07, 0.8),
        hinge("hub", "fore", "0.01 0 0", ""),
    ];
    let joints = ["upper_joint", "hub_joint", "fore_joint"];
    verify(&arm, &joints, "[geometry]", 0.1).exits(0);
    verify(&arm, &joints, "[geometry]", 3.0).exits(1).prints(&["fore would stop", "upper"]);
    verify(&arm, &joints, "[geometry]\nmay-touch = [['upper', 'fore']]", 3.0).exits(0);
}

#[test]
fn the_tools_speed_is_that_of_its_fastest_frame_shape_or_part() {
    let frame = r#"<link name="tool0"/><joint name="flange" type="fixed">
        <parent link="wrist"/><child link="tool0"/><origin xyz="1 0 0"/></joint>"#;
    let part = "[[part]]\nname = 'rod'\nmass = 1\ncentre = [0, 0, 0]\npick = [[0, 0, 0]]\nplace = [[0, 0, 0]]\n\
        shape = { radius = 0.1, xyz = [0.9, 0, 0] }";
    let alone = "self-collision = false";
    for (length, element, table, code) in
        [(0.2, "", "", 0), (1.0, "", "", 1), (1.0, "", alone, 1), (0.2, frame, "", 1), (0.2, "", part, 1)]
    {
        let arm = [bar("wrist", 0.0, length), hinge("base", "wrist", "0 0 0", ""), element.into()];
        let ended = verify(&arm, &["wrist_joint"], &format!("[geometry]\ntool-speed = 0.15\n{table}"), 1.0);
        assert_eq!(ended.exits(code).stdout.contains("would move the tool at"), code == 1);
    }
}

#[test]
fn a_plan_whose_rows_are_far_apart_may_not_take_the_tool_past_its_speed() {
    let arm = [bar("wrist", 0.0, 1.0), hinge("base", "wrist", "0 0 0", "")];
    for (limit, code) in [(0.29, 1), (0.32, 0)] {
        verify(&arm, &["wrist_joint"], &format!("[geometry]\ntool-speed = {limit}"), 1.0).exits(code);
    }
}

/// Poses that Coal has chosen and judged, for the arm in a folder of the shared data. It has a table beside it and a
/// ceiling above, at half and at the whole of its `size` in m.
fn compare_with_coal(arm: &str, joints: Vec<String>, size: f64, may_touch: &[[&str; 2]]) {
    let (desk, urdf) = (Desk::with_shared_data(), format!("data/arms/{arm}/{arm}.urdf"));
    let boxes = [[[0.5, 0.5, 0.5], [0.0, 0.7, 0.25]], [[4.0, 4.0, 0.02], [0.0, 0.0, 1.0]]];
    let boxes = boxes.map(|it| it.map(|lengths| lengths.map(|length| length * size)));
    let zone = |(n, [sides, centre]): (usize, &[_; 2])| {
        format!("[[zone]]\nname = 'box {n}'\nkeep = 'out'\nbox = {sides:?}\nxyz = {centre:?}\n")
    };
    let zones: String = boxes.iter().enumerate().map(zone).collect();
    desk.write(
        "cell.toml",
        &cell_file(&urdf, &joints, &format!("[geometry]\nmay-touch = {may_touch:?}\n{zones}")),
    );
    let cell = Cell::load(desk.path("cell.toml").to_str().unwrap()).unwrap();

    let case = json!({ "joints": joints, "boxes": boxes, "may_touch": may_touch }).to_string();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/coal_poses.py");
    let poses = desk.spawn(Command::new("python3").args([script, &urdf, &case])).end().exits(0).json();
    let (collision, rules) = (&cell.geometry.as_ref().unwrap().collision, Rules::new(&cell));
    let (mut free, mut refused) = (0, 0);
    for kind in ["uniform", "near"] {
        let poses: Vec<(Vec<f64>, bool)> = serde_json::from_value(poses[kind].clone()).unwrap();
        assert_eq!(poses.len(), 1000);
        for (q, collides) in poses.into_iter().map(|(q, collides)| (per_joint(q), collides)) {
            assert!(!collides || !collision.is_clear(&q, &Joints::default()), "{arm} collides at {q:?}");
            if kind == "uniform" && !collides {
                (free, refused) = (free + 1, refused + u32::from(!rules.can_stop(&q.map(Motion::rest))));
            }
        }
    }
    let gap = widest_gap_to_a_plane(&desk, &cell);
    println!("{arm}: {refused} of {free} free poses refused; at rest within {:.1} mm of a plane", 1e3 * gap);
    assert!(20 * refused <= free && free > 200 && gap < 0.02);
}

/// The furthest from a plane that a link is refused at rest, over some poses and planes. It must be within what
/// `check` states.
fn widest_gap_to_a_plane(desk: &Desk, cell: &Cell) -> f64 {
    let (geometry, stated) = (cell.geometry.as_ref().unwrap(), desk.run("check cell.toml --json").json());
    let mut widest = 0.0_f64;
    for (step, (&body, solids)) in (1..10).flat_map(|step| geometry.solids.iter().map(move |it| (step, it))) {
        let (Some(body), q) = (body, cell.spread_pose(step)) else { continue };
        let (frame, tilt) =
            (cell.model.body_poses(&q)[body], cell.model.link_pose(cell.tool, &cell.spread_pose(99 + step)));
        let (plane, mut collision) = (
            Zone::new(Region::Below, tilt),
            CollisionModel::new(&cell.model, |it| geometry.collision.solids(it).to_vec(), &Joints::default()),
        );
        let corners = solids.iter().flat_map(|solid| {
            let Form::Mesh(triangles) = &solid.form else { panic!("its shapes are meshes") };
            triangles.iter().flatten().map(|corner| frame * solid.pose * corner)
        });
        let exact = corners.map(|corner| plane.distance(corner)).fold(f64::MAX, f64::min);
        collision.add_zone(plane, false, [body]);
        let mut found = f64::MAX;
        collision.clearances_at(&q, &cell.resting_error(), f64::MAX, &mut |it| found = it.metres);
        let bound = number(&stated["bodies"][body]["excess_m"]) + number(&stated["bodies"][body]["margin_m"]);
        assert!(
            (0.0..=bound).contains(&(exact - found)),
            "{} at {q:?}: {exact} and {found}",
            cell.body_name(Some(body))
        );
        widest = widest.max(exact - found);
    }
    widest
}

fn numbered(prefix: &str, count: u32) -> Vec<String> {
    (1..=count).map(|n| format!("{prefix}{n}")).collect()
}

#[test]
#[ignore = "needs the shared data and Coal"]
fn coal_agrees_on_the_fanuc() {
    let pinned = [
        ["link_1", "plink_1"],
        ["plink_1", "plink_2"],
        ["balancer_left", "piston_left"],
        ["balancer_right", "piston_right"],
    ];
    compare_with_coal("fanuc_m900ib", numbered("joint_", 6), 3.5, &pinned);
}

#[test]
#[ignore = "needs the shared data and Coal"]
fn coal_agrees_on_the_abb() {
    let pinned = [["link_1", "link_piston"], ["link_cylinder", "link_piston"]];
    compare_with_coal("abb_irb6640", numbered("joint_", 6), 3.0, &pinned);
}

#[test]
#[ignore = "needs the shared data and Coal"]
fn coal_agrees_on_the_piper() {
    compare_with_coal("agilex_piper", numbered("joint", 6), 0.7, &[]);
}

#[test]
#[ignore = "needs the shared data and Coal"]
fn coal_agrees_on_the_openarm() {
    compare_with_coal("openarm", numbered("openarm_joint", 7), 0.6, &[]);
}

#[test]
#[ignore = "needs the shared data and Coal"]
fn coal_agrees_on_the_excavator() {
    let joints = ["swing_joint", "boom_joint", "arm_joint", "bucket_joint"];
    compare_with_coal("hitachi_zx200", joints.map(String::from).into(), 8.0, &[]);
}
