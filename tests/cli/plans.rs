//! `verify --as` and `--out`, on the plans and streams that real planners make.

use serde_json::json;

use crate::harness::{Desk, Sheet, assert_has};
use crate::verify::{changed, even_times, log, verify};

pub const KR500: &str =
    "init kr500 --urdf data/urdf/kr500_r2800_2.urdf --limits data/urdf/kr500_r2800_2_joint_limits.yaml";

/// Each row's time and positions.
fn poses(sheet: &Sheet) -> Vec<(f64, &[f64])> {
    let joints = sheet.columns.iter().filter(|name| name.starts_with('q')).count();
    sheet.rows.iter().map(|row| (row[0], &row[1..=joints])).collect()
}

/// How far `pose` is from the path that was `sent`.
fn distance(pose: &[f64], sent: &[(f64, &[f64])]) -> f64 {
    let from_step = |[(_, a), (_, b)]: &[(f64, &[f64]); 2]| {
        let sum = |term: &dyn Fn(usize) -> f64| (0..pose.len()).map(term).sum::<f64>();
        let share = (sum(&|j| (pose[j] - a[j]) * (b[j] - a[j])) / sum(&|j| (b[j] - a[j]).powi(2)).max(1e-30))
            .clamp(0.0, 1.0);
        sum(&|j| (pose[j] - a[j] - share * (b[j] - a[j])).powi(2)).sqrt()
    };
    sent.array_windows().map(from_step).fold(f64::INFINITY, f64::min)
}

/// What ros2_control's trajectory controller makes of a plan with speeds and accelerations, at 250 Hz.
fn quintic_stream(plan: &Sheet) -> Sheet {
    let (joints, end) = (poses(plan)[0].1.len(), plan.rows.last().unwrap()[0]);
    let row = |t: f64| {
        let at = t.clamp(0.0, end);
        let next = plan.rows.partition_point(|row| row[0] <= at).min(plan.rows.len() - 1);
        let (from, to) = (&plan.rows[next - 1], &plan.rows[next]);
        let (h, s) = (to[0] - from[0], (at - from[0]) / (to[0] - from[0]));
        // Hermite's basis for one end.
        let end = |row: &[f64], j: usize, s: f64, h: f64| {
            let [q, v, a] = [0, 1, 2].map(|order| row[1 + order * joints + j]);
            (1.0 - s).powi(3)
                * (q * (1.0 + 3.0 * s + 6.0 * s * s) + v * h * s * (1.0 + 3.0 * s) + a * h * h * s * s / 2.0)
        };
        [t].into_iter().chain((0..joints).map(|j| end(from, j, s, h) + end(to, j, 1.0 - s, -h))).collect()
    };
    let rows = (-10..(250.0 * end) as i32 + 50).map(|n| row(f64::from(n) / 250.0)).collect();
    Sheet { columns: plan.columns[..=joints].to_vec(), rows }
}

/// How far from its waypoints the plan in `file` is played, and in how many times its own time.
pub fn as_trajectory(desk: &Desk, cell: &str, file: &str) -> (f64, f64) {
    let out = file.replace('/', "-");
    desk.run(&format!("verify {cell} {file} --as trajectory --out {out}")).exits(0);
    let (plan, sent) = (Sheet::parse(&desk.read(file)), Sheet::parse(&desk.read(&out)));
    let (waypoints, sent) = (poses(&plan), poses(&sent));
    let furthest = waypoints.iter().map(|(_, q)| distance(q, &sent)).fold(0.0, f64::max);
    (furthest, sent.last().unwrap().0 / waypoints.last().unwrap().0)
}

/// How far behind its quintic stream the arm is sent.
pub fn as_setpoints(desk: &Desk, cell: &str, file: &str) -> f64 {
    let (stream, name) = (quintic_stream(&Sheet::parse(&desk.read(file))), file.replace('/', "-"));
    desk.write(&format!("stream-{name}"), &stream.to_csv());
    desk.run(&format!("verify {cell} stream-{name} --out {name}")).exits(0);
    let sent = Sheet::parse(&desk.read(&name));
    let gaps =
        stream.rows.iter().zip(&sent.rows).flat_map(|(a, b)| a.iter().zip(b).map(|(a, b)| (a - b).abs()));
    gaps.fold(0.0, f64::max)
}

#[test]
#[ignore = "needs the shared data"]
fn moveits_time_optimal_plans_are_played_on_their_waypoints_and_nearly_in_their_time() {
    let desk = Desk::with_shared_data();
    desk.run(KR500).exits(0);
    for name in ["1_ptp", "2_via", "3_via", "4_line"]
        .into_iter()
        .flat_map(|it| ["heavy7", "kr500"].map(|arm| (arm, it)))
    {
        let (cell, file) = (name.0, format!("data/plans/{}_{}.csv", name.0, name.1));
        let (furthest, slowing) = as_trajectory(&desk, cell, &file);
        println!("{file}: within {:.2} mrad, in {slowing:.3} times its time", 1e3 * furthest);
        assert!(furthest <= 2e-3 && slowing <= 1.10);

        if cell == "kr500" {
            let furthest = as_setpoints(&desk, cell, &file);
            println!("  as setpoints: within {:.2} mrad", 1e3 * furthest);
            assert!(furthest <= 0.01);
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn the_streams_that_latched_an_earlier_release_run() {
    let desk = Desk::with_shared_data();
    std::fs::create_dir(desk.path("moveit")).unwrap();
    desk.write("moveit/arm.urdf", &desk.read("faults/planners/moveit/arm.urdf"));
    desk.write(
        "moveit/cell.toml",
        &(desk.read("faults/planners/moveit/cell.toml") + "[planner]\ntolerance = 0.01"),
    );
    for file in
        ["totg-quintic", "cruise-plus-0.05-percent"].map(|name| format!("faults/planners/moveit/{name}.csv"))
    {
        desk.run(&format!("verify faults/planners/moveit {file}")).exits(1);
        desk.run(&format!("verify moveit {file}")).exits(0);
        desk.run(&format!("verify faults/planners/moveit {file} --as trajectory")).exits(0);
    }
    desk.run("verify openarm faults/planners/held-30hz.csv --as targets --simulate")
        .exits(0)
        .prints(&["no shutdown"]);
}

#[test]
fn a_tolerance_lets_a_small_excess_through_and_neither_a_lasting_one_nor_a_jump() {
    let desk = Desk::new();
    // The first joint's job has 1.1 rad/s and 1 rad/s², and it is sent 1.155 rad/s at most.
    let cruising = |speed: f64| {
        let mut plan = log(&["q"], (-10..1400).map(|n| f64::from(n) * 0.004));
        for row in &mut plan.rows {
            let ramp = |t: f64| 0.5 * t.max(0.0).powi(2);
            let t = row[0];
            row[1..].fill(0.0);
            row[1] = ramp(t) - ramp(t - speed) - ramp(t - 4.0) + ramp(t - 4.0 - speed) - 2.5;
        }
        plan
    };
    verify(&desk, &cruising(1.11), "").exits(1);
    desk.edit("cell/cell.toml", "tolerance = 0.0 ", "tolerance = 0.01 ");
    verify(&desk, &cruising(1.11), "").exits(0);
    assert_has(
        &verify(&desk, &cruising(1.165), "--json").exits(1).json(),
        json!({ "first": { "rule": "tolerance" } }),
    );
    let jumping = changed(&cruising(1.0), 700, "q3", 0.011);
    assert_has(
        &verify(&desk, &jumping, "--json").exits(1).json(),
        json!({ "violations": 1, "first": { "line": 702 } }),
    );
}

#[test]
fn only_a_masters_slips_are_blamed_on_its_clock_and_excused() {
    let desk = Desk::new();
    let slipping = |step: usize| {
        let mut plan = log(&["q"], even_times().step_by(step));
        let (before, slipped) = plan.rows.split_at_mut(500 / step);
        slipped[0][1..].copy_from_slice(&before.last().unwrap()[1..]);
        plan
    };
    let is_advised = |plan: &Sheet| verify(&desk, plan, "").exits(1).stdout.contains("synchronised = false");
    let mut hurried = log(&["q"], even_times());
    hurried.rows.iter_mut().for_each(|row| row[1] *= 5.0);
    assert_eq!([&slipping(1), &slipping(5), &hurried].map(is_advised), [true, false, false]);

    // The network port takes any other rate, and knows no slips.
    desk.edit("cell/cell.toml", "synchronised = true", "synchronised = false");
    verify(&desk, &slipping(1), "").exits(0);
    verify(&desk, &slipping(5), "").exits(1);
    desk.edit("cell/cell.toml", "absent0", "tcp://127.0.0.1:7402");
    verify(&desk, &slipping(1), "").exits(1);
}

#[test]
fn out_has_each_cycle_on_the_logs_clock_until_the_arm_rests() {
    let desk = Desk::new();
    for (input, step, furthest) in
        [("setpoints", 1, 1e-12), ("setpoints", 5, 1e-3), ("targets", 8, 5e-3), ("trajectory", 25, 0.02)]
    {
        let (whole, mut plan) = (log(&["q"], even_times()), log(&["q"], even_times().step_by(step)));
        plan.rows.iter_mut().for_each(|row| row[0] += 100.0);
        verify(&desk, &plan, &format!("--as {input} --out sent.csv")).exits(0);
        let sent = Sheet::parse(&desk.read("sent.csv"));
        assert_eq!(sent.columns[..2], ["t", "q:joint_1"]);
        assert!(sent.rows.array_windows().all(|[a, b]| (b[0] - a[0] - 0.004).abs() < 1e-5), "{input}");
        for row in &sent.rows {
            let planned = &whole.rows[(((row[0] - 100.0) / 0.004).round() as usize).min(1000)];
            assert!(
                (row[1] - planned[1]).abs() <= furthest,
                "{input} at {}: {}",
                row[0],
                row[1] - planned[1]
            );
        }
        assert!((sent.rows.last().unwrap()[1] - 0.5).abs() < 1e-4, "{input}");
    }
    verify(&desk, &log(&["q"], even_times()), "--out log.csv").refuses(&["overwrite the log"]);
}

#[test]
fn a_refused_trajectory_has_its_time_joint_and_rule() {
    let (desk, plan) = (Desk::new(), log(&["q"], even_times().step_by(25)));
    let report = verify(&desk, &changed(&plan, 20, "q2", 2.0), "--as trajectory --json").exits(1).json();
    assert_has(
        &report,
        json!({ "violations": 1, "first": { "joint": "joint_2", "rule": "acceleration", "line": 21 } }),
    );
    verify(&desk, &plan, "--as trajectory").exits(0).prints(&["planned for 4.00 s"]);
}
