//! What a cell leaves unguarded is a problem, or is waived and then repeated everywhere.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Desk, LiveCell, assert_has};

const FENCE: &str = "[[zone]]\nname = 'the fence'\nkeep = 'in'\nradius = 9\n";
const MASS: &str =
    r#"<inertial><mass value="5"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>"#;
const LOOKS: &str = r#"<visual><geometry><sphere radius="0.1"/></geometry></visual>"#;

fn add(desk: &Desk, tables: &str) {
    desk.write("cell/cell.toml", &format!("{}\n{tables}\n", desk.read("cell/cell.toml")));
}

/// Assert that the cell fails `check` and does not run, until the `waiver` is added.
#[track_caller]
fn assert_gap(desk: &Desk, what: &str, waiver: &str) {
    desk.run("check cell").exits(1).prints(&[&format!("PROBLEM: {what}")]);
    desk.run("run cell").refuses(&["cannot be kept safe", what]);
    add(desk, waiver);
    desk.run("check cell").exits(0).prints(&[&format!("waived: {what}")]);
}

#[test]
fn a_link_that_has_mass_or_looks_needs_a_shape_once_the_body_is_guarded() {
    for contents in [MASS, LOOKS] {
        let desk = Desk::new();
        desk.edit(
            "cell/heavy7.urdf",
            r#"<link name="tool"/>"#,
            &format!(r#"<link name="tool">{contents}</link>"#),
        );
        assert_has(&desk.run("check cell --json").exits(0).json(), json!({ "waived": [] }));
        add(&desk, FENCE);
        assert_gap(&desk, "tool has no shape", "[waive]\nshapes = ['tool']");
        add(&desk, "[[shape]]\nradius = 0.1");
        assert_has(&desk.run("check cell --json").exits(0).json(), json!({ "waived": [] }));
    }
}

#[test]
fn a_frame_with_a_token_mass_and_a_marker_needs_none() {
    let desk = Desk::new();
    let marker = format!(r#"<link name="tool">{}{LOOKS}</link>"#, MASS.replace('5', "0.001"));
    desk.edit("cell/heavy7.urdf", r#"<link name="tool"/>"#, &marker);
    add(&desk, FENCE);
    desk.run("check cell").exits(0);
    desk.edit(
        "cell/heavy7.urdf",
        LOOKS,
        r#"<visual><geometry><mesh filename="hand.stl"/></geometry></visual>"#,
    );
    desk.run("check cell").exits(1).prints(&["PROBLEM: tool has no shape"]);
}

#[test]
fn an_empty_link_needs_one_too_unless_it_is_a_frame_or_the_middle_of_a_gimbal() {
    let joint = |name: &str, parent: &str, child: &str, x: f64| {
        format!(
            r#"<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{child}"/>
            <origin xyz="{x} 0 0"/><limit lower="-1" upper="1" velocity="1" effort="0"/></joint>"#
        )
    };
    let desk = Desk::new();
    let write_arm = |offset: f64| {
        let links = r#"<link name="base"/><link name="middle"/><link name="tcp"/>
            <link name="hand"><collision><geometry><sphere radius="0.1"/></geometry></collision></link>
            <joint name="mount" type="fixed"><parent link="hand"/><child link="tcp"/></joint>"#;
        let joints = joint("yaw", "base", "middle", 0.0) + &joint("pitch", "middle", "hand", offset);
        desk.write("cell/arm.urdf", &format!(r#"<robot name="r">{links}{joints}</robot>"#));
    };
    let table = |name| format!("[[joint]]\nname = '{name}'\njob.acceleration = 1\nhard.acceleration = 2\n");
    let start = "format = 1\nname = 'r'\nrobot = { urdf = 'arm.urdf', kinematic-only = true }\n";
    desk.write("cell/cell.toml", &format!("{start}{}{}{FENCE}", table("yaw"), table("pitch")));
    write_arm(0.0);
    desk.run("check cell").exits(0).prints(&["waived: the cell is kinematic only"]);
    write_arm(0.5);
    assert_gap(&desk, "middle has no shape", "[waive]\nshapes = ['middle']");

    let hand =
        r#"<link name="hand"><collision><geometry><sphere radius="0.1"/></geometry></collision></link>"#;
    let shaped_middle =
        r#"<link name="middle"><collision><geometry><sphere radius="0.1"/></geometry></collision></link>"#;
    desk.edit("cell/arm.urdf", r#"<link name="middle"/>"#, shaped_middle);
    desk.edit("cell/arm.urdf", hand, r#"<link name="hand"></link>"#);
    desk.run("check cell").exits(1).prints(&["PROBLEM: hand has no shape"]);
    desk.edit("cell/arm.urdf", r#""hand">"#, &format!(r#""hand">{}"#, MASS.replace('5', "0.001")));
    desk.run("check cell").exits(0);

    desk.edit("cell/cell.toml", &table("pitch"), "");
    assert_gap(&desk, "not supervised, and taken to be locked: pitch at 0", "[locked]\npitch = 0");
}

#[test]
fn a_payload_and_a_part_need_shapes() {
    let load = "mass = 10\ncentre = [0.1, 0, 0]";
    let desk = Desk::new();
    add(&desk, &format!("{FENCE}[payload]\n{load}\n[[shape]]\nlink = 'link_3'\nradius = 0.1"));
    assert_gap(&desk, "the payload has no shape", "[waive]\npayload-shape = true");

    let desk = Desk::new();
    add(&desk, &format!("{FENCE}[[part]]\nname = 'a lid'\n{load}\npick = [[1, 0, 0]]\nplace = [[1, 1, 0]]"));
    assert_gap(&desk, "a lid has no shape", "[waive]\nshapes = ['a lid']");
    desk.edit("cell/cell.toml", "['a lid']", "['a lit']");
    desk.run("check cell").refuses(&["cell/cell.toml:", "no link or part \"a lit\"", "a lid"]);
}

#[test]
fn a_tool_that_no_joint_moves_is_a_problem() {
    let desk = Desk::new().with_preset("openarm");
    desk.edit("cell/cell.toml", "tip = \"tool\"", "tip = \"link0\"");
    desk.run("check cell").exits(1).prints(&["PROBLEM: the tool's speed is not checked", "robot.tip"]);
}

#[test]
fn a_model_for_another_cycle_is_a_problem_and_a_waiver_changes_the_fingerprint() {
    let desk = Desk::new().with_preset("heavy7-room");
    desk.edit("cell/cell.toml", "cycle-ms = 4", "cycle-ms = 8");
    let before = desk.run("check cell --json").exits(1).prints(&["the model check is off"]).json();
    add(&desk, "[waive]\nmodel-check = true");
    let after = desk.run("check cell --json").exits(0).json();
    assert!(after["waived"].to_string().contains("the model check is off"), "{after:#}");
    assert_ne!(before["fingerprint"], after["fingerprint"]);
}

#[test]
fn check_run_and_status_repeat_the_same_waivers_and_status_shows_a_model_check_that_is_off() {
    let desk = Desk::new().with_preset("heavy7-room");
    desk.write("cell/arm.srdf", r#"<robot><disable_collisions link1="link_1" link2="link_7"/></robot>"#);
    desk.edit(
        "cell/cell.toml",
        "[geometry]",
        "[geometry]\nsrdf = 'arm.srdf'\nmay-touch = [['link_3', 'link_5']]",
    );
    let waived = [
        "the conveyor does not hold for a casting",
        "the table does not hold for a casting",
        "link_3 and link_5 may touch",
        "arm.srdf lets these touch: link_1 and link_7",
    ];
    // Its cycle is 20 ms, and the model's 4.
    let cell = LiveCell::on_loopback_with(desk);
    assert_has(&cell.desk.run("check cell --json").exits(1).json(), json!({ "waived": waived }));
    let supervisor = cell.supervise();
    cell.operate("status").prints(&waived).prints(&["PROBLEM: the model check is off"]);
    let status = cell.operate("status --json").json();
    assert_has(&status, json!({ "waived": waived }));
    assert!(status["problems"][0].to_string().contains("the model check is off"), "{status:#}");
    supervisor.process.end_with(Signal::TERM).logs(&waived);
}
