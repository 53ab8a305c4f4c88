//! A cell's geometry and its fingerprint, and the operator's reduced mode.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Desk, LiveCell, assert_has, number};

#[test]
#[ignore = "needs the shared data"]
fn the_kr500_goes_from_init_to_a_guarded_run() {
    let (desk, arm) = (Desk::with_shared_data(), "data/urdf/kr500_r2800_2");
    desk.run(&format!("init kuka --urdf {arm}.urdf --limits {arm}_joint_limits.yaml")).exits(0);
    fs::remove_file(desk.path("data")).unwrap();
    let pillar = "[[zone]]\nname = 'the pillar'\nkeep = 'out'\nradius = 0.2\nlength = 5\nxyz = [-1, 2.2, 2]";
    desk.write("kuka/cell.toml", &(desk.read("kuka/cell.toml") + pillar));
    desk.run("check kuka").exits(0).prints(&["pieces", "At home "]);
    desk.write("job.toml", "format = 1\nseconds = 20\njob = 'random'\nexpect.untouched = true");
    for scenario in ["job.toml", "limit-run"] {
        assert!(
            number(
                &desk.run(&format!("scenario run {scenario} --cell kuka --json")).exits(0).json()["least_clearance_m"]
            ) > 0.0
        );
    }
}

#[test]
fn a_report_shows_the_zones_and_the_clearance() {
    let desk = Desk::new();
    desk.run("scenario run keep-out --report page.html").exits(0);
    let page = desk.read("page.html");
    for text in ["link_7 would stop", "Least clearance, mm", ">the conveyor</text>"] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn an_srdf_excuses_a_pair_of_links() {
    let desk = Desk::new();
    desk.write("cell/cell.toml", &(desk.read("cell/cell.toml") + "[geometry]\n"));
    desk.run("check cell").exits(0).prints(&["link_6 is 140 mm from link_4"]);
    desk.write(
        "cell/arm.srdf",
        r#"<robot name="heavy7"><disable_collisions link1="link_4" link2="link_6" reason="Never"/></robot>"#,
    );
    desk.edit("cell/cell.toml", "[geometry]", "[geometry]\nsrdf = 'arm.srdf'");
    assert!(!desk.run("check cell --json").exits(0).json()["clearance"].to_string().contains("from link_4"));
}

#[test]
fn a_bad_zone_part_spring_or_mesh_is_refused_with_its_place_and_cause() {
    let desk = Desk::new();
    let (toml, urdf) = (desk.read("cell/cell.toml"), desk.read("cell/heavy7.urdf"));
    let part = "[[part]]\nname = 'a'\nmass = 1\ncentre = [0, 0, 0]\nplace = [[1, 0, 0]]\n";
    for (tables, cause) in [
        ("[[zone]]\nname = 'a'\nradius = 1", "`keep = \"out\"`"),
        ("[[zone]]\nname = 'a'\nkeep = 'out'\nbox = [1, 1]", "3 numbers"),
        ("[[zone]]\nname = 'a'\nkeep = 'out'\nplane = true\nrpy = [0, 90, 0]", "degrees"),
        ("[[zone]]\nname = 'a'\nkeep = 'out'\nplane = true\nxyz = [0, 0, -750]", "not in mm"),
        ("[[zone]]\nname = 'a'\nkeep = 'in'\nbox = [900, 900, 600]", "not in mm"),
        ("[[zone]]\nname = 'a'\nkeep = 'out'\nradius = 1\nignore = ['link7']", "link_7"),
        ("[[zone]]\nname = 'a'\nkeep = 'out'\nradius = 1\nignore = ['tool']", "\"link_7\" move as one body"),
        ("[[zone]]\nname = 'a'\nspeed = 1\nradius = 1\nignore = ['link_7']", "can `ignore` nothing"),
        ("[geometry]\nsrdf = 'absent.srdf'", "is not found"),
        (&format!("{part}pick = []"), "1 to 64 places"),
        (&format!("{part}pick = [[1, nan, 0]]"), "NaN"),
    ] {
        desk.write("cell/cell.toml", &format!("{toml}{tables}"));
        desk.run("check cell").refuses(&["cell/cell.toml:", cause]);
    }
    desk.write(
        "cell/cell.toml",
        &toml.replace("rotor-inertia = 900.0", "elastic = { modulus = 210, section = 1e-3 }"),
    );
    desk.run("check cell").refuses(&["cell/cell.toml:", "in Pa"]);

    desk.write("cell/cell.toml", &format!("{toml}[geometry]"));
    let mesh = r#"<mesh filename="package://arm/column.stl"/>"#;
    desk.write("cell/heavy7.urdf", &urdf.replace(r#"<cylinder radius="0.28" length="0.4"/>"#, mesh));
    desk.run("check cell").refuses(&["package://arm/column.stl", "is not found"]);
    fs::create_dir(desk.path("cell/arm")).unwrap();
    let stl = |size| {
        format!(
            "solid s\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex {size} 0 0\nvertex 0 {size} 0\nendloop\nendfacet\nendsolid s\n"
        )
    };
    desk.write("cell/arm/column.stl", &stl(300.0));
    desk.run("check cell").refuses(&["column.stl", "scale of 0.001"]);
    desk.write("cell/arm/column.stl", &stl(0.3));
    desk.run("check cell").exits(0);
}

#[test]
fn run_refuses_a_cell_a_urdf_or_a_learned_file_that_is_not_the_expected_one() {
    let desk = Desk::new();
    desk.run("init room --preset heavy7-room").exits(0);
    let fingerprint = desk.run("check room --json").json()["fingerprint"].as_str().unwrap().to_owned();
    let run = || desk.run(&format!("run room --expect {fingerprint} --planner absent0 --drives absent1"));
    run().refuses(&["absent"]);
    for (file, old, new) in [
        ("room/cell.toml", "radius = 0.2", "radius = 0.1"),
        ("room/cell.toml", "mass = 100.0", "mass = 10.0"),
        ("room/heavy7.urdf", "effort=\"30000\"", "effort=\"90000\""),
        ("room/model.json", "\"moving\":0.", "\"moving\":1."),
    ] {
        let text = desk.read(file);
        desk.edit(file, old, new);
        run().refuses(&["--expect"]);
        desk.write(file, &text);
    }
    desk.write("room/network.safetensors", "");
    run().refuses(&["--expect"]);
}

#[test]
fn the_operator_sets_reduced_mode_and_it_outlasts_a_restart() {
    let cell = LiveCell::on_loopback();
    let first = cell.supervise();
    assert_has(&cell.operate("speed reduced --json").exits(0).json(), json!({ "reduced": true }));
    first.process.end_with(Signal::TERM).exits(0);

    let mut supervisor = cell.supervise();
    cell.plan(&supervisor, "").end().exits(1);
    supervisor.process.logged("protective stop");
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "shutdowns": 0 }));
    cell.operate("status").exits(0).prints(&["reduced mode"]);
    assert_has(&cell.operate("speed full --json").exits(0).json(), json!({ "reduced": false }));
    cell.plan(&supervisor, "--seconds 1").end().exits(0);
    cell.end_safe();
}
