//! `init` on descriptions as they ship: xacro in packages, an SRDF, and limits with gaps.

use std::fs;
use std::process::Command;

use armwarden_config::Cell;

use crate::harness::Desk;

const CRANE: &str = "init crane --urdf src/crane/urdf/crane.urdf.xacro";
const SRDF: &str = "--srdf src/crane/config/crane.srdf.xacro";

/// With a workspace in `src`, whose packages are not called as their folders are.
fn workspace() -> Desk {
    let (desk, source) = (Desk::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/xacro/tests/data/src"));
    assert!(Command::new("cp").args(["-r", source]).arg(desk.path("src")).status().unwrap().success());
    desk
}

/// Takes the cell off the desk.
fn take(desk: &Desk) -> Cell {
    let cell = Cell::load(desk.path("crane").to_str().unwrap()).unwrap();
    fs::remove_dir_all(desk.path("crane")).unwrap();
    cell
}

/// The cell that these options give, and what `init` says of it.
fn crane(desk: &Desk, options: &str) -> (Cell, String) {
    let said = desk.run(&format!("{CRANE} {options}")).exits(0).stdout;
    (take(desk), said)
}

fn accelerations(cell: &Cell) -> Vec<f64> {
    cell.joints.iter().map(|joint| joint.job.acceleration).collect()
}

#[test]
fn a_xacro_description_becomes_a_cell_that_guards_its_body_and_needs_no_other_file() {
    let desk = workspace();
    let options = "--arg prefix:=left_ --acceleration-time 0.5 --following-error 0.002,left_luff=0.001";
    assert!(!desk.run(&format!("{CRANE} {SRDF} {options}")).exits(0).stdout.contains("note"));
    fs::remove_dir_all(desk.path("src")).unwrap();
    desk.run("check crane").exits(0);
    desk.run("scenario run bursts --cell crane").exits(0);

    let cell = take(&desk);
    assert_eq!(cell.joint_names(), ["left_slew", "left_luff", "left_elbow"]);
    assert_eq!(cell.joints[0].hard.upper, 170_f64.to_radians());
    assert_eq!(Vec::from_iter(cell.joints.iter().map(|it| it.drive.following_error)), [0.002, 0.001, 0.002]);
    assert_eq!(cell.geometry.as_ref().unwrap().solids.len(), 3);
}

#[test]
fn a_package_is_found_in_a_sourced_workspace_or_on_the_package_path() {
    let (desk, init) = (workspace(), format!("{CRANE} --acceleration-time 1"));
    let fingerprint = crane(&desk, "--acceleration-time 1").0.fingerprint().to_owned();
    fs::create_dir_all(desk.path("opt/ros/share")).unwrap();
    fs::rename(desk.path("src/vendor/shared"), desk.path("opt/ros/share/crane_common")).unwrap();
    desk.run(&init).refuses(&["crane.urdf.xacro:6:3", "`crane_common` is not found", "--package-path"]);

    for (launcher, option) in [
        ("env AMENT_PREFIX_PATH=absent:opt/ros", ""),
        ("env ROS_PACKAGE_PATH=opt", ""),
        ("", "--package-path opt"),
        ("", "--package-path opt/ros/share/crane_common"),
    ] {
        desk.start_under(launcher, &format!("{init} {option}")).end().exits(0);
        assert_eq!(take(&desk).fingerprint(), fingerprint);
    }
    fs::create_dir(desk.path("opt/old")).unwrap();
    fs::rename(desk.path("opt/ros/share/crane_common/package.xml"), desk.path("opt/old/package.xml"))
        .unwrap();
    desk.write("opt/old/COLCON_IGNORE", "");
    desk.run(&format!("{init} --package-path opt")).refuses(&["is not found"]);
    // A folder with no manifest is known by its own name.
    desk.run(&format!("{init} --package-path opt/ros/share")).exits(0);
}

#[test]
fn two_packages_of_one_name_and_a_misspelt_argument_are_refused() {
    let desk = workspace();
    desk.run(&format!("{CRANE} --arg griper:=true")).refuses(&["no argument `griper`", "`gripper`?"]);
    fs::create_dir(desk.path("src/vendor/copy")).unwrap();
    desk.write("src/vendor/copy/package.xml", &desk.read("src/vendor/shared/package.xml"));
    desk.run(CRANE).refuses(&["is in both", "vendor/copy", "vendor/shared"]);
    crane(&desk, "--acceleration-time 1 --package-path src/vendor/shared");
}

#[test]
fn the_tip_is_the_tool_frame() {
    let (desk, file) = (workspace(), "src/crane/urdf/crane.urdf.xacro");
    let tip = |options: &str| crane(&desk, &format!("--acceleration-time 1 {options}")).0.tip;
    assert_eq!([tip(""), tip("--arg gripper:=true"), tip("--tip jib")], ["tool0", "hook_tcp", "jib"]);
    desk.run(&format!("{CRANE} --acceleration-time 1 --tip tool")).refuses(&["did you mean `tool0`"]);

    let unnamed =
        |name| desk.read(name).replace("flange", "plate").replace("tool0", "eye").replace("_tcp", "");
    [file, &SRDF["--srdf ".len()..]].into_iter().for_each(|name| desk.write(name, &unnamed(name)));
    assert_eq!([tip("--arg gripper:=true"), tip(&format!("--arg gripper:=true {SRDF}"))], ["hook", "plate"]);
}

#[test]
fn an_srdf_gives_the_home_pose_and_the_links_that_may_touch() {
    let (desk, options) = (workspace(), format!("--acceleration-time 1 {SRDF}"));
    let pairs = |cell: &Cell| {
        cell.geometry
            .iter()
            .map(|it| it.collision.pairs().count() + it.collision.separated_pairs().count())
            .sum::<usize>()
    };
    let (plain, ready) = (crane(&desk, "--acceleration-time 1").0, crane(&desk, &options).0);
    assert_eq!((&plain.home()[..3], pairs(&plain)), (&[0.0, 0.0, 0.2][..], 1));
    assert_eq!((&ready.home()[..3], pairs(&ready)), (&[0.0, 0.5, 1.0][..], 0));

    let (folded, said) = crane(&desk, &format!("{options} --home folded"));
    assert!(said.contains("elbow is at 2.5") && (1.95..1.99).contains(&folded.home()[2]), "{said}");
    assert_ne!(folded.fingerprint(), ready.fingerprint());
    desk.run(&format!("{CRANE} {options} --home fold")).refuses(&["crane.srdf.xacro", "`folded`?"]);

    desk.run(&format!("{CRANE} {options}")).exits(0);
    desk.edit("crane/cell.toml", "home = 1.0", "home = 2.0");
    desk.run("check crane").refuses(&["cell.toml:", "elbow: `home` is 2.0", "following error"]);
    desk.run(&format!("init other --urdf cell/heavy7.urdf {options}")).refuses(&["is of another arm"]);
}

#[test]
fn a_time_to_full_speed_fills_gaps_and_replaces_placeholders() {
    let desk = workspace();
    desk.run(CRANE).refuses(&["--acceleration-time", "--acceleration-from-efforts"]);
    let limits = |slew, luff, elbow| {
        let yaml = format!("joint_limits:\n  slew: {{{slew}}}\n  luff: {{{luff}}}\n  elbow: {{{elbow}}}");
        desk.write("limits.yaml", &yaml.replace('=', "max_acceleration: "));
    };
    let with = |options: &str| crane(&desk, &format!("--limits limits.yaml {options}"));

    limits("=3", "=0.2", "has_acceleration_limits: false, =9");
    let (cell, said) = with("--acceleration-time elbow=0.5");
    assert!(said.contains("of luff look like placeholders"), "{said}");
    assert_eq!((accelerations(&cell), cell.joints[2].hard.acceleration), (vec![3.0, 0.2, 4.0], 6.0));
    let (cell, said) = with("--acceleration-time 0.25");
    assert_eq!((accelerations(&cell), said.contains("REPLACED")), (vec![3.0, 4.0, 8.0], true));
    limits("=3, max_deceleration: -2", "=1, max_deceleration: -2", "=2");
    assert_eq!(accelerations(&with("").0), [2.0, 1.0, 2.0]);

    limits("=1", "=1", "=1");
    assert!(with("").1.contains("all joints have the same"));
    desk.run(&format!("{CRANE} --acceleration-time 1,2,3")).refuses(&["JOINT=NUMBER"]);
    desk.run(&format!("{CRANE} --acceleration-time slow=1")).refuses(&["did you mean `slew`"]);
}

#[test]
fn accelerations_from_the_efforts_take_much_of_the_weakest_joints_and_no_more() {
    let (desk, limits) = (workspace(), "src/crane/config/joint_limits.yaml");
    desk.edit(limits, "max_effort: 400.0", "max_effort: 150");
    let (cell, said) = crane(&desk, "--acceleration-from-efforts");
    assert!(said.contains("the effort of luff"), "{said}");
    // The arm stretched out level, while the luff and the elbow both brake a fall.
    let (mut q, mut a) = ([0.0; armwarden_dynamics::MAX_JOINTS], [0.0; armwarden_dynamics::MAX_JOINTS]);
    (q[1], a[1], a[2]) = (1.57, -cell.joints[1].hard.acceleration, -cell.joints[2].hard.acceleration);
    let share = cell.model.inverse(&q, &Default::default(), &a)[1].abs() / 150.0;
    assert!((0.55..0.62).contains(&share), "{share}");

    desk.edit(limits, "max_effort: 150", "max_effort: 50");
    desk.run(&format!("{CRANE} --acceleration-from-efforts")).refuses(&["luff needs", "--acceleration-time"]);
}

#[test]
fn a_link_without_a_shape_is_named() {
    let (desk, file) = (workspace(), "src/crane/urdf/segment.xacro");
    desk.edit(file, "<collision>", "<xacro:unless value=\"${child == 'boom'}\"><collision>");
    desk.edit(file, "</collision>", "</collision></xacro:unless>");
    let (cell, said) = crane(&desk, "--acceleration-time 1");
    assert!(
        said.contains("boom cannot be guarded without a <collision>") && cell.geometry.is_some(),
        "{said}"
    );
}

#[test]
#[ignore = "needs the shared data"]
fn public_descriptions_need_options_and_no_edit() {
    let desk = Desk::with_shared_data();
    for (folder, options, tip, joints) in [
        (
            "arms/fanuc_m900ib",
            "--urdf @fanuc_m900ib.urdf --kinematic-only --acceleration-time 0.8",
            "tool0",
            6,
        ),
        (
            "arms/abb_irb6640",
            "--urdf @abb_irb6640.urdf --srdf @abb_irb6640_185_280.srdf --limits @joint_limits.yaml --kinematic-only",
            "tool0",
            6,
        ),
        ("arms/agilex_piper", "--urdf @agilex_piper.urdf --acceleration-time 0.5", "link6", 6),
        (
            "arms/openarm",
            "--urdf @openarm.urdf --limits @joint_limits.yaml --acceleration-from-efforts",
            "openarm_hand_tcp",
            7,
        ),
        (
            "arms/hitachi_zx200",
            "--urdf @hitachi_zx200.urdf --srdf @zx200.srdf --limits @joint_limits.yaml --kinematic-only \
             --acceleration-time 0.4 --joints swing_joint,boom_joint,arm_joint,bucket_joint",
            "bucket_end_link",
            4,
        ),
        ("urdf", "--urdf @kr500_r2800_2.urdf --limits @kr500_r2800_2_joint_limits.yaml", "tool0", 6),
    ] {
        let options = options.replace('@', &format!("data/{folder}/"));
        let said = desk.run(&format!("init crane {options}")).exits(0).stdout;
        assert_eq!(said.contains("look like placeholders"), folder.contains("abb"), "{said}");
        assert!(!said.contains("cannot be guarded"), "{said}");
        assert_eq!(said.matches("overlap in every pose").count() == 4, folder.contains("fanuc"), "{said}");
        let checked = desk.run("check crane").stdout;
        assert!(!checked.contains("at the home pose") || !checked.contains("may-touch"), "{checked}");
        let cell = take(&desk);
        assert_eq!((cell.tip.as_str(), cell.joints.len(), cell.geometry.is_some()), (tip, joints, true));
    }
}
