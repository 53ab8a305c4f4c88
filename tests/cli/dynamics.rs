//! `dynamics`, against a pendulum worked by hand and against reference values of real arms.

use serde_json::json;

use crate::harness::{Desk, Sheet};

/// A point mass of 2 kg, 0.5 m along x, that swings about y. It states no limits.
const PENDULUM: &str = r#"<robot name="pendulum">
  <link name="base"/> <link name="bob"/>
  <link name="rod"><inertial>
    <origin xyz="0.5 0 0"/> <mass value="2"/> <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
  </inertial></link>
  <joint name="pivot" type="continuous"><parent link="base"/> <child link="rod"/> <axis xyz="0 1 0"/></joint>
  <joint name="weld" type="fixed"><parent link="rod"/> <child link="bob"/> <origin xyz="0.5 0 0"/></joint>
</robot>"#;

/// The largest difference, as a share of the reference's largest entry.
fn relative_error(ours: &[f64], reference: &[f64]) -> f64 {
    assert!(ours.len() == reference.len() && ours.iter().chain(reference).all(|value| value.is_finite()));
    let scale = reference.iter().map(|value| value.abs()).fold(f64::MIN_POSITIVE, f64::max);
    ours.iter().zip(reference).map(|(ours, reference)| (ours - reference).abs() / scale).fold(0.0, f64::max)
}

#[test]
fn a_pendulum_without_limits_gives_the_textbook_torque_and_tip() {
    let desk = Desk::new();
    desk.write("pendulum.urdf", PENDULUM);
    desk.write("states.csv", "a:pivot,q:pivot,v:pivot\n0,0,0\n3,0.7,5\n");
    let command = "dynamics pendulum.urdf states.csv --tip bob";
    let Sheet { columns, rows } = Sheet::parse(&desk.run(command).exits(0).stdout);

    assert_eq!(columns, ["tau:pivot", "tip_x", "tip_y", "tip_z"]);
    assert_eq!(rows.len(), 2);
    for (row, (q, a)) in rows.iter().zip([(0.0_f64, 0.0), (0.7, 3.0)]) {
        let torque = 2.0 * 0.5 * (0.5 * a - 9.81 * q.cos());
        assert!(relative_error(row, &[torque, 0.5 * q.cos(), 0.0, -0.5 * q.sin()]) < 1e-12, "{row:?}");
    }
    assert_eq!(desk.run(&format!("{command} --json")).json(), json!({ "columns": columns, "rows": rows }));
}

#[test]
fn joints_that_the_table_leaves_out_are_locked_with_a_note() {
    let desk = Desk::new();
    desk.write("states.csv", "q:joint_2,v:joint_2,a:joint_2\n0,0,0\n");
    desk.run("dynamics cell/heavy7.urdf states.csv").exits(0).prints(&["tau:joint_2,tip_x"]).logs(&[
        "joint_1",
        "locked at zero",
        "joint_7",
    ]);
}

#[test]
#[ignore = "needs the shared data"]
fn all_fifteen_golden_files_match_to_1e_9() {
    let desk = Desk::with_shared_data();
    let files = desk.path("data/golden").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let arms: Vec<_> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix(".csv")?.to_owned())).collect();
    assert_eq!(arms.len(), 15);

    for arm in arms {
        let text = desk.read(&format!("data/golden/{arm}.csv"));
        let tip = text.split_once("tip=").unwrap().1.lines().next().unwrap();
        let command = format!("dynamics data/urdf/{arm}.urdf data/golden/{arm}.csv --tip {tip}");
        let (ours, golden) = (Sheet::parse(&desk.run(&command).exits(0).stdout), Sheet::parse(&text));
        let joints = golden.columns.iter().filter(|column| column.starts_with("tau:")).count();
        assert_eq!((ours.rows.len(), ours.columns.len()), (200, joints + 3), "{arm}");

        for (row, golden_row) in ours.rows.iter().zip(&golden.rows) {
            let reference: Vec<_> = ours.columns.iter().map(|name| golden_row[golden.column(name)]).collect();
            for part in [0..joints, joints..joints + 3] {
                let error = relative_error(&row[part.clone()], &reference[part]);
                assert!(error <= 1e-9, "{arm} is off by {error:e}: {row:?} against {reference:?}");
            }
        }
    }
}
