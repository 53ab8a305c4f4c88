//! Writing a cell from a preset, or from a URDF and a limits file as people write them.

use std::fs;
use std::path::{Path, PathBuf};

use armwarden_config::{Cell, CellError, Description, Origin, init};
use armwarden_dynamics::Urdf;

const YAML: &str = include_str!("data/joint_limits.yaml");
const PICKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/picker.urdf");

/// Runs `init` in a scratch folder, and checks that a failure leaves nothing there.
fn written(urdf: &Path, yaml: &str, kinematic_only: bool, joints: &[&str]) -> Result<Cell, CellError> {
    let scratch = tempfile::tempdir().unwrap();
    let limits = scratch.path().join("limits.yaml");
    fs::write(&limits, yaml).unwrap();
    let joints = (!joints.is_empty()).then(|| joints.iter().map(|&name| name.into()).collect());
    let origin = Origin::Urdf(Description {
        urdf: urdf.into(),
        limits: Some(limits),
        kinematic_only,
        joints,
        ..Description::default()
    });
    let path = init(&scratch.path().join("new/cell"), origin);
    assert_eq!(scratch.path().join("new").exists(), path.is_ok());
    Ok(Cell::load(path?.path.to_str().unwrap()).unwrap())
}

fn picker(yaml: &str) -> Result<Cell, CellError> {
    written(Path::new(PICKER), yaml, false, &[])
}

fn names(cell: &Cell) -> Vec<&str> {
    cell.joints.iter().map(|joint| joint.name.as_str()).collect()
}

#[test]
fn a_written_preset_is_the_preset_and_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let path = init(dir.path(), Origin::Preset("heavy7")).unwrap().path;
    assert_eq!(Cell::load(path.to_str().unwrap()).unwrap().source, Cell::preset("heavy7").unwrap().source);
    fs::write(&path, "mine").unwrap();
    assert!(init(dir.path(), Origin::Preset("heavy7")).unwrap_err().message.contains("already exists"));
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
    assert!(init(dir.path(), Origin::Preset("heavy")).unwrap_err().message.contains("`heavy7`"));
}

#[test]
fn a_urdf_in_the_folder_is_kept_if_it_is_the_same_and_in_the_way_if_not() {
    let dir = tempfile::tempdir().unwrap();
    let urdf = dir.path().join("heavy7.urdf");
    fs::write(&urdf, "mine").unwrap();
    assert!(init(dir.path(), Origin::Preset("heavy7")).unwrap_err().file.ends_with("heavy7.urdf"));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    fs::write(&urdf, Cell::preset("heavy7").unwrap().source.urdf).unwrap();
    assert!(init(dir.path(), Origin::Preset("heavy7")).is_ok());
}

#[test]
fn limits_are_derived_from_both_files() {
    let cell = picker(YAML).unwrap();
    let [rail, shoulder, elbow, wrist] = &cell.joints[..] else { panic!("{:?}", names(&cell)) };
    assert_eq!((rail.job.speed, rail.job.jerk, rail.hard.jerk), (1.0, f64::INFINITY, 30.0));
    assert_eq!((shoulder.job.lower, shoulder.job.upper, shoulder.hard.upper), (-1.57, 1.0, 1.57));
    assert_eq!((shoulder.job.speed, shoulder.hard.speed), (1.5, 2.0));
    assert_eq!((shoulder.hard.acceleration, shoulder.hard.jerk), (6.0, 15.63));
    assert_eq!((elbow.job.speed, elbow.hard.speed, elbow.effort), (2.5, 2.5, 100.0));
    assert_eq!((wrist.job.speed, wrist.job.acceleration, wrist.job.jerk), (3.0, 6.0, f64::INFINITY));
    assert_eq!(cell.locked, [("finger".into(), 0.01), ("thumb".into(), 0.0)]);
}

#[test]
fn other_ways_to_write_the_same_limits_give_the_same_cell() {
    let nested =
        format!("/**:\n  ros__parameters:\n    joints: [a, b]\n    {}", YAML.replace('\n', "\n    "));
    for yaml in [
        nested,
        format!("\u{feff}---\n{}", YAML.replace('\n', "\r\n")),
        YAML.replace("true", "True").replace("false", "no"),
        YAML.replace("max_velocity: 2.5", "max_velocity: '2.5'"),
        YAML.replace("-1.571", "!degrees -90"),
        format!("{YAML}  thumb:\n    max_acceleration: 1\n"),
    ] {
        assert_eq!(picker(&yaml).unwrap().fingerprint(), picker(YAML).unwrap().fingerprint(), "{yaml}");
    }
}

#[test]
fn a_descriptions_own_limits_file_names_its_joints_without_their_prefix() {
    let scratch = tempfile::tempdir().unwrap();
    let urdf = scratch.path().join("arms.urdf");
    let joint = |name: &str, parent: &str| {
        format!(
            r#"<link name="{name}_link"/><joint name="{name}" type="revolute"><parent link="{parent}"/>
            <child link="{name}_link"/><limit lower="-2" upper="2" velocity="3" acceleration="5" effort="9"/></joint>"#
        )
    };
    let arm = |side: &str| {
        let [one, two, finger] = ["joint1", "joint2", "finger_joint1"].map(|name| format!("{side}_{name}"));
        joint(&one, "base") + &joint(&two, &format!("{one}_link")) + &joint(&finger, &format!("{two}_link"))
    };
    let describe =
        |arms: String| fs::write(&urdf, format!(r#"<robot><link name="base"/>{arms}</robot>"#)).unwrap();
    let yaml = "joint1:\n  limit: {lower: -1, upper: 1.5, velocity: 2, effort: 7}\njoint2:\n  limit:\n    velocity: 1";

    describe(arm("left"));
    let cell = written(&urdf, yaml, true, &[]).unwrap();
    let (job, effort) = (cell.joints[0].job, cell.joints[0].effort);
    assert_eq!(names(&cell), ["left_joint1", "left_joint2"]);
    assert_eq!(
        (job.lower, job.upper, job.speed, effort, cell.joints[1].job.speed),
        (-1.0, 1.5, 2.0, 7.0, 1.0)
    );

    describe(arm("left") + &arm("right"));
    assert!(written(&urdf, yaml, true, &[]).unwrap_err().message.contains("both `left_` and `right_`"));
    assert_eq!(written(&urdf, yaml, true, &["right_joint2"]).unwrap().joints[0].job.speed, 1.0);
}

#[test]
fn joints_can_be_chosen_and_light_fingers_are_fine() {
    let chosen = written(Path::new(PICKER), YAML, false, &["elbow", "shoulder"]).unwrap();
    assert_eq!(names(&chosen), ["elbow", "shoulder"]);
    assert_eq!(chosen.locked[0], ("rail".into(), 0.5));
    let with_finger = picker(&format!("{YAML}  finger:\n    max_acceleration: 1\n")).unwrap();
    assert_eq!(names(&with_finger), ["rail", "shoulder", "elbow", "wrist", "finger"]);
}

#[test]
fn a_bad_limits_file_is_refused_with_the_cause() {
    for (old, new, words) in [
        ("elbow:", "elbo:", "limits.yaml:21:5: the URDF has no moving joint \"elbo\"; did you mean `elbow`?"),
        ("3.01", "172", "wrist: `max_velocity` is 172, beyond the URDF's 3"),
        ("-1.571", "-1.6", "`min_position` is -1.6, beyond the URDF's -1.57"),
        ("max_velocity: 2.5", "max_velocity: .nan", "elbow: `max_velocity` is NaN"),
        ("max_velocity: 2.5", "max_velocity: 0", "elbow: `max_velocity` is 0"),
        ("max_velocity: 2.5", "max_velocity: 2,5", "line 22"),
        ("max_jerk: 5.21", "max_jerks: 5.21", "`max_jerk` is missing"),
        ("wrist:", "elbow:", "duplicate"),
        ("joint_limits:", "limits:", "found 0 `joint_limits:` sections"),
    ] {
        let error = picker(&YAML.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn missing_limits_come_with_the_yaml_to_add() {
    let error =
        picker("joint_limits:\n  elbow: { max_acceleration: 1, max_velocity: 1 }").unwrap_err().message;
    let wanted = |joint, limit| format!("\n  {joint}:\n    has_{limit}_limits: true\n    max_{limit}: ...");
    let yaml =
        [wanted("rail", "acceleration"), wanted("shoulder", "acceleration"), wanted("elbow", "effort")];
    assert!(error.contains(&format!("joint_limits:{}\n\n", yaml.concat())), "{error}");
}

fn shared(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/urdf").join(file)
}

#[test]
#[ignore = "needs the shared data"]
fn the_kuka_arms_work_with_their_own_limits_files() {
    for (arm, judges_jerk) in
        [("kr300_ultra_150kg", true), ("kr300_r2700_2", false), ("kr500_r2800_2", false)]
    {
        let yaml = fs::read_to_string(shared(&format!("{arm}_joint_limits.yaml"))).unwrap();
        let cell = written(&shared(&format!("{arm}.urdf")), &yaml, false, &[]).unwrap();
        assert_eq!(cell.joints.len(), 6);
        for joint in &cell.joints {
            assert!(yaml.contains(&format!("max_acceleration: {}", joint.job.acceleration)));
            assert!((joint.hard.acceleration / joint.job.acceleration - 1.5).abs() < 1e-9);
            assert_eq!(joint.job.jerk.is_finite(), judges_jerk);
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn every_other_arm_works_once_it_has_accelerations() {
    for (arm, joints, has_inertias) in [
        ("iiwa14_spheres", 7, true),
        ("irb6640_no_inertials", 6, false),
        ("kinova_gen3", 7, true),
        ("kr10_on_kl100_rail", 7, true),
        ("kr210_l150", 6, true),
        ("lwr4", 7, true),
        ("openarm_v10", 7, true),
        ("panda_hand_mimic", 7, true),
        ("schunk_lwa4d", 7, false),
        ("staubli_tx40", 6, true),
        ("ur10", 6, true),
        ("ur5", 6, true),
    ] {
        let path = shared(&format!("{arm}.urdf"));
        let urdf = Urdf::parse(&fs::read_to_string(&path).unwrap()).unwrap();
        let mut yaml = "joint_limits:\n".to_owned();
        for joint in urdf.moving_joints().iter().filter(|joint| !joint.name.contains("finger")) {
            let effort = joint.effort.unwrap_or(50_000.0);
            yaml += &format!("  {}: {{ max_acceleration: 2, max_effort: {effort} }}\n", joint.name);
        }
        let refusal = written(&path, &yaml, false, &[]).err();
        assert_eq!(refusal.is_none(), has_inertias, "{arm}: {refusal:?}");
        assert!(refusal.is_none_or(|error| error.message.contains("--kinematic-only")));
        assert_eq!(written(&path, &yaml, true, &[]).unwrap().joints.len(), joints, "{arm}");
    }
}
