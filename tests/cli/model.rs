//! `learn` and `verify` on measurements: of the simulated arm, and of three real ones.

use serde_json::{Value, json};

use crate::harness::{Desk, Sheet, assert_has, number};
use crate::verify::{changed, verify};

/// `log` from 1.5 s before `onset` to 0.3 s after it, with a step in one column there.
fn with_step(log: &Sheet, onset: usize, column: &str, by: f64) -> Sheet {
    let (t, column) = (log.rows[onset][0], log.column(column));
    let mut rows: Vec<_> =
        log.rows.iter().filter(|row| (t - 1.5..t + 0.3).contains(&row[0])).cloned().collect();
    rows.iter_mut().filter(|row| row[0] >= t).for_each(|row| row[column] += by);
    Sheet { columns: log.columns.clone(), rows }
}

/// Whether the first finding is in this joint, and comes `within` some seconds of the step.
fn is_caught(
    desk: &Desk,
    log: &Sheet,
    onset: usize,
    (kind, joint): (&str, usize),
    by: f64,
    within: f64,
) -> bool {
    let first =
        &verify(desk, &with_step(log, onset, &format!("{kind}{}", joint + 1), by), "--json").json()["first"];
    let cell = armwarden_config::Cell::load(desk.path("cell").to_str().unwrap()).unwrap();
    let caught = first["joint"] == cell.joints[joint].name
        && (0.0..=within).contains(&(number(&first["t"]) - log.rows[onset][0]));
    if !caught {
        println!(
            "after a step in {kind}{} at {} s, the first finding is {first}",
            joint + 1,
            log.rows[onset][0]
        );
    }
    caught
}

fn measured_runs(desk: &Desk, cell: &str) {
    desk.write("job.toml", "format = 1\nseconds = 30\njob = 'random'");
    desk.run(&format!("sim logs {cell} runs --scenario job.toml --measured --runs 1")).exits(0);
}

#[test]
fn a_payload_friction_and_rotors_that_the_cell_does_not_state_are_found() {
    let desk = Desk::new();
    let stated = desk.read("cell/cell.toml");
    desk.write("cell/cell.toml", &format!("{stated}[payload]\nmass = 150\ncentre = [0.1, 0, 0]"));
    measured_runs(&desk, "cell");
    let is_known = |line: &&str| !["rotor", "coulomb", "viscous"].iter().any(|key| line.starts_with(key));
    desk.write("cell/cell.toml", &stated.lines().filter(is_known).collect::<Vec<_>>().join("\n"));
    desk.run("check cell").prints(&["no model check"]);

    let model = desk.run("learn cell runs/run-00000.csv --json").exits(0).json()["model"].take();
    let near = |value: &Value, truth: f64, share: f64| {
        assert!((number(value) / truth - 1.0).abs() < share, "{value} for {truth}")
    };
    near(&model["payload_kg"][0], 150.0, 0.3);
    for (joint, [dry, viscous, rotor]) in
        [(0, [500.0, 700.0, 900.0]), (2, [350.0, 450.0, 500.0]), (4, [90.0, 90.0, 60.0])]
    {
        let joint = &model["joints"][joint];
        near(&joint["body"]["coulomb-friction"], dry, 0.1);
        near(&joint["body"]["viscous-friction"], viscous, 0.15);
        near(&joint["body"]["rotor-inertia"], rotor, 0.2);
        near(&joint["lag"], 0.02, 0.15);
        assert!(number(&joint["held_out_rms"]) < dry, "{joint}");
    }
    desk.run("check cell").prints(&["with torques and with commands"]);
    desk.run("verify cell runs/run-00000.csv")
        .exits(0)
        .prints(&["against the learned model", "Unexplained effort"]);

    let forged = with_step(&Sheet::parse(&desk.read("runs/run-00000.csv")), 500, "q3", 0.002);
    let named =
        json!({ "likely": "forged-sensor", "signals": [{ "joint": "joint_3", "signal": "position" }] });
    assert_has(
        &verify(&desk, &forged, "--json --report page.html").exits(1).json(),
        json!({ "first": { "diagnosis": named } }),
    );
    assert!(desk.read("page.html").contains("forged or broken sensor: the position of joint_3"));
}

#[test]
fn only_a_healthy_recording_teaches_and_a_slow_one_tells_little() {
    let desk = Desk::new();
    desk.run("scenario run bursts --cell cell --record bad.mcap").exits(0);
    desk.run("learn cell bad.mcap").refuses(&["bad.mcap", "only from healthy runs"]);
    desk.run("scenario run contact --record hit.mcap").exits(0);
    desk.run("learn heavy7-room hit.mcap --out model.json")
        .refuses(&["hit.mcap", "the model check stopped this run"]);
    desk.run("verify heavy7-room hit.mcap").exits(1).prints(&["looks like a contact"]);

    desk.write("short.toml", "format = 1\nseconds = 3\npace = 0.01");
    desk.run("scenario run short.toml --cell cell --record slow.mcap").exits(1).prints(&["hardly moved"]);
    desk.run("learn cell slow.mcap")
        .exits(0)
        .prints(&["too poor to tell the payload", "too poor to tell the rotor inertia"]);
    desk.run("verify cell slow.mcap").exits(0);
}

#[test]
fn logs_and_models_that_do_not_fit_are_refused_and_nothing_is_replaced() {
    let desk = Desk::new();
    measured_runs(&desk, "cell");
    let log = Sheet::parse(&desk.read("runs/run-00000.csv"));
    let learn = |log: &Sheet, more: &str| {
        desk.write("log.csv", &log.to_csv());
        desk.run(&format!("learn cell log.csv {more}"))
    };
    learn(&log, "--job").exits(0);
    let learned = desk.read("cell/model.json");
    learn(&log, "").refuses(&["job.json", "add --job"]);
    std::fs::remove_file(desk.path("cell/job.json")).unwrap();

    let (mut in_degrees, mut without_torque) = (log.clone(), log.clone());
    in_degrees.rows.iter_mut().for_each(|row| row[log.column("v2")] *= 57.3);
    without_torque.columns.iter_mut().for_each(|column| *column = column.replace("tau", "other"));
    let mut mirrored = log.clone();
    mirrored.rows.iter_mut().for_each(|row| row[log.column("tau3")] *= -1.0);
    learn(&mirrored, "").refuses(&["efforts of joint_3", "sign"]);
    learn(&changed(&log, 900, "tau2", 1e200), "").refuses(&["log.csv:902", "joint_2", "far past its limit"]);
    learn(&changed(&log, 900, "q4", 0.2), "").refuses(&["joint_4 jumps"]);
    learn(&in_degrees, "").refuses(&["speeds of joint_2", "SI units"]);
    learn(&without_torque, "runs/run-00000.csv").refuses(&["the same columns"]);
    learn(&Sheet { rows: log.rows[..100].to_vec(), ..log.clone() }, "").refuses(&["2 s or more"]);
    assert_eq!(desk.read("cell/model.json"), learned);

    let sparse = Sheet { rows: log.rows.iter().step_by(2).take(500).cloned().collect(), ..log.clone() };
    verify(&desk, &sparse, "").exits(0).prints(&["NOT against the learned model", "4.0 ms", "8.0"]);
    verify(&desk, &without_torque, "").exits(0).prints(&["NOT its efforts"]);

    for (old, new, cause) in [
        ("\"format\":1", "\"format\":2", "format 2"),
        ("\"mass\":", "\"mass\":-", "joint_1"),
        ("\"arm\":\"", "\"arm\":\"0", "another arm"),
    ] {
        desk.write("cell/model.json", &learned.replacen(old, new, 1));
        desk.run("check cell").refuses(&["cell/model.json", cause, "armwarden learn"]);
    }
    learn(&without_torque, "").exits(0).prints(&["WITHOUT torques"]);
}

/// A desk whose cell states a payload of this mass, and a log of that arm with a `true_mass`.
fn laden(stated_mass: f64, true_mass: f64) -> (Desk, Sheet) {
    let desk = Desk::new();
    let toml = desk.read("cell/cell.toml");
    let carry = |mass| {
        desk.write("cell/cell.toml", &format!("{toml}[payload]\nmass = {mass}\ncentre = [0.25, 0, 0]"))
    };
    carry(true_mass);
    measured_runs(&desk, "cell");
    carry(stated_mass);
    let log = Sheet::parse(&desk.read("runs/run-00000.csv"));
    (desk, log)
}

#[test]
fn efforts_and_speeds_at_a_wrong_scale_are_refused_in_all_joints_or_in_one() {
    let (desk, log) = laden(150.0, 150.0);
    for (columns, factor, named) in [
        ("tau", 0.5, "efforts of all joints"),
        ("tau", 2.0, "efforts of all joints"),
        ("tau", 0.001, "efforts of all joints"),
        ("tau2", 0.5, "efforts of joint_2"),
        ("tau3", 2.0, "efforts of joint_3"),
        ("tau5", 0.5, "efforts of joint_5"),
        ("v", 1.0 / 175.0, "speeds of joint_1 are 0.006"),
        ("v4", 0.0, "speeds of joint_4"),
    ] {
        let mut scaled = log.clone();
        for (column, _) in log.columns.iter().enumerate().filter(|(_, name)| name.starts_with(columns)) {
            scaled.rows.iter_mut().for_each(|row| row[column] *= factor);
        }
        desk.write("log.csv", &scaled.to_csv());
        desk.run("learn cell log.csv --accept-lighter").refuses(&[named]);
    }
    assert!(!desk.path("cell/model.json").exists());
    desk.run("learn cell runs/run-00000.csv").exits(0);
}

#[test]
fn efforts_that_only_a_negative_mass_explains_are_refused() {
    let (desk, mut log) = laden(0.0, 0.0);
    let cell = armwarden_config::Cell::preset("heavy7").unwrap();
    let (centre, inertia) = Default::default();
    let heavier = cell.model.carrying(&armwarden_dynamics::Payload {
        link: "tool".into(),
        mass: 500.0,
        centre,
        inertia,
    });
    let (positions, efforts) = (log.column("q1"), log.column("tau1"));
    for row in &mut log.rows {
        let q = armwarden_dynamics::per_joint(row[positions..][..7].iter().copied());
        (0..7).for_each(|j| row[efforts + j] -= heavier.gravity(&q)[j] - cell.model.gravity(&q)[j]);
    }
    desk.write("log.csv", &log.to_csv());
    desk.run("learn cell log.csv").refuses(&["its load to weigh -"]);
}

#[test]
fn a_lighter_model_loosens_no_limit_until_it_is_accepted() {
    // With 400 kg, the last joints cannot hold this pose.
    let (desk, _) = laden(400.0, 0.0);
    let mut still = crate::verify::log(&["q"], [0.0, 0.004, 0.008, 0.012].into_iter());
    still.rows.iter_mut().for_each(|row| row[1..].copy_from_slice(&[0.0, 0.0, 0.0, 1.57, 0.0, 0.0, 0.0]));
    let violations = || verify(&desk, &still, "--json").json()["violations"].take();
    assert_eq!(violations(), 4);
    desk.run("learn cell runs/run-00000.csv").exits(0).prints(&["Not accepted", "--accept-lighter"]);
    assert_eq!(violations(), 4);
    desk.run("check cell").prints(&["note: Not accepted"]);
    desk.run("learn cell runs/run-00000.csv --accept-lighter").exits(0);
    assert_eq!(violations(), 0);
    desk.run("check cell").prints(&["waived: the learned arm is lighter"]);
}

/// A desk whose cell is a real arm. Those without a limits file get an acceleration of 10 rad/s², which no check of
/// measurements uses.
fn real_arm(urdf: &str, joints: &[String]) -> Desk {
    let desk = Desk::with_shared_data();
    std::fs::remove_dir_all(desk.path("cell")).unwrap();
    let limits = joints
        .iter()
        .map(|joint| format!("  {joint}: {{has_acceleration_limits: true, max_acceleration: 10}}\n"));
    desk.write("limits.yaml", &format!("joint_limits:\n{}", limits.collect::<String>()));
    let limits =
        if joints.is_empty() { &format!("data/urdf/{urdf}_joint_limits.yaml") } else { "limits.yaml" };
    desk.run(&format!("init cell --urdf data/urdf/{urdf}.urdf --limits {limits}")).exits(0);
    desk
}

/// Learn one log, find nothing in the other, and catch every 2 mrad step in it. Returns the report on the other.
fn learn_and_verify(desk: &Desk, learned: &Sheet, unseen: &Sheet) -> Value {
    desk.write("learned.csv", &learned.to_csv());
    desk.run("learn cell learned.csv").exits(0);
    let joints = unseen.columns.iter().filter(|column| column.starts_with("tau")).count();
    for (n, onset) in (50..unseen.rows.len() - 50).step_by(unseen.rows.len() / 42).enumerate() {
        let (joint, by) = (n % joints, if n % 4 < 2 { 0.002 } else { -0.002 });
        assert!(is_caught(desk, unseen, onset, ("q", joint), by, 0.02), "joint {joint} at row {onset}");
    }
    verify(desk, unseen, "--json").exits(0).json()
}

#[test]
#[ignore = "needs the shared data"]
fn the_model_of_one_kr300_log_holds_for_the_other_and_catches_steps_in_it() {
    let desk = real_arm("kr300_ultra_150kg", &[]);
    let [a, b] = ["a", "b"].map(|name| Sheet::parse(&desk.read(&format!("data/arm-logs/kr300_{name}.csv"))));
    for (learned, unseen) in [(&a, &b), (&b, &a)] {
        let residuals = learn_and_verify(&desk, learned, unseen)["residual_rms"].take();
        for (joint, (most, step)) in
            [(200.0, 0.12 * 4710.0), (600.0, 0.07 * 10_200.0), (400.0, 0.07 * 9860.0)].into_iter().enumerate()
        {
            assert!(number(&residuals[joint]) <= most, "{residuals}");
            let speed = unseen.column(&format!("v{}", joint + 1));
            let onsets: Vec<_> =
                (0..2400).step_by(13).filter(|&row| unseen.rows[row][speed].abs() > 0.05).collect();
            let signed = |row: usize| if row.is_multiple_of(2) { step } else { -step };
            let caught = onsets
                .iter()
                .filter(|&&row| is_caught(&desk, unseen, row, ("tau", joint), signed(row), 0.2))
                .count();
            println!(
                "axis {}: {:.0} N m RMS, {caught} of {} steps caught",
                joint + 1,
                number(&residuals[joint]),
                onsets.len()
            );
            assert!(caught as f64 >= 0.95 * onsets.len() as f64 && onsets.len() > 50);
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn so_do_those_of_an_lwr4_and_a_panda_whose_times_are_unreliable() {
    let desk = real_arm("lwr4", &Vec::from_iter((0..7).map(|n| format!("lwr_{n}_joint"))));
    let [fast, slow] = [3, 1].map(|n| Sheet::parse(&desk.read(&format!("data/arm-logs/lwr4_{n}.csv"))));
    learn_and_verify(&desk, &fast, &slow);

    let desk = real_arm("panda_hand_mimic", &Vec::from_iter((1..=7).map(|n| format!("panda_joint{n}"))));
    // Its shapes are capsules far wider than its links, and they overlap in poses that the real arm took.
    desk.write("cell/cell.toml", desk.read("cell/cell.toml").split("\n[geometry]").next().unwrap());
    let mut early = Sheet::parse(&desk.read("data/arm-logs/panda_excitation.csv"));
    let late = Sheet { rows: early.rows.split_off(early.rows.len() / 2), columns: early.columns.clone() };
    learn_and_verify(&desk, &early, &late);
}
