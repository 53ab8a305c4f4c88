//! Plans and streams that toppra, Pinocchio, Coal and Ruckig have had a hand in.
//!
//! `PLANS` says how many plans of each kind are drawn, and `PLANS_SEED` draws others.

use std::process::Command;

use armwarden_config::Cell;
use armwarden_supervisor::Rules;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Desk, Sheet, number};
use crate::plans::{KR500, as_setpoints, as_trajectory};

fn plan_count() -> usize {
    std::env::var("PLANS").map_or(25, |count| count.parse().unwrap())
}

/// Writes `count` of this `kind` for `cell` into a folder of that name, and gives each file's name less its ending.
fn generate(desk: &Desk, kind: &str, count: usize, cell: &Cell, mut case: Value) -> Vec<String> {
    let rules = Rules::new(cell);
    let joints = cell.joints.iter().zip(&rules.kernel.joints).map(|(joint, limits)| {
        let job = joint.job;
        json!({
            "name": joint.name, "lower": job.lower.max(-1e3), "upper": job.upper.min(1e3), "speed": job.speed,
            "acceleration": job.acceleration, "jerk": job.jerk.min(limits.braking().jerk),
        })
    });
    let seed = std::env::var("PLANS_SEED").map_or(0, |seed| seed.parse::<u32>().unwrap());
    (case["joints"], case["seed"], case["cycle"]) =
        (joints.collect(), json!(seed), json!(rules.kernel.cycle));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/plans.py");
    let arguments = ["-B", script, kind, &count.to_string(), kind, &case.to_string()];
    desk.spawn(Command::new("python3").args(arguments)).end().exits(0);
    (0..count).map(|n| format!("{kind}/{n}")).collect()
}

fn load(desk: &Desk, cell: &str) -> Cell {
    Cell::load(desk.path(cell).to_str().unwrap()).unwrap()
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

#[test]
#[ignore = "needs the shared data and toppra"]
fn toppras_plans_and_lines_at_the_very_limits_run_as_trajectories_and_as_setpoints() {
    let desk = Desk::with_shared_data();
    desk.run(KR500).exits(0);
    let (count, worst) = (plan_count(), plan_count() - 1);
    for kind in ["via", "line"] {
        let case = json!({ "urdf": "data/urdf/kr500_r2800_2.urdf" });
        let measure = |name: &String| {
            let file = format!("{name}.csv");
            let (off_path, slowing) = as_trajectory(&desk, "kr500", &file);
            [off_path, slowing, as_setpoints(&desk, "kr500", &file)]
        };
        let found: Vec<_> =
            generate(&desk, kind, count, &load(&desk, "kr500"), case).par_iter().map(measure).collect();
        let [off_path, slowing, behind] = [0, 1, 2].map(|n| sorted(found.iter().map(|it| it[n])));
        println!(
            "{kind}: within {:.2} mrad, in {:.3} times their time and at most {:.3}, {} over 1.10; as setpoints within {:.2} mrad",
            1e3 * off_path[worst],
            slowing[count / 2],
            slowing[worst],
            slowing.iter().filter(|&&it| it > 1.10).count(),
            1e3 * behind[worst]
        );
        assert!(off_path[worst] <= 2e-3 && behind[worst] <= 0.01);
        // The jerk limit costs a move of a second, or one with a sharp curve, more than a tenth of its time.
        assert!(slowing[count * 4 / 5] <= 1.10 && slowing[worst] <= 1.35);
    }
}

#[test]
#[ignore = "needs the shared data, toppra and Coal"]
fn trajectories_that_pass_close_to_zones_are_played_whole() {
    let (desk, urdf) = (Desk::with_shared_data(), "data/arms/abb_irb6640/abb_irb6640.urdf");
    let pinned = [["link_1", "link_piston"], ["link_cylinder", "link_piston"]];
    desk.run(&format!(
        "init abb --urdf {urdf} --kinematic-only --acceleration-time 0.4 --following-error 0.0005 \
         --may-touch link_1,link_piston --may-touch link_cylinder,link_piston"
    ))
    .exits(0);
    // A pillar, a table and a ceiling.
    let boxes = [
        [[0.4, 0.4, 4.0], [1.2, 1.9, 2.0]],
        [[1.0, 1.5, 0.8], [1.9, -0.8, 0.4]],
        [[9.0, 9.0, 0.1], [0.0, 0.0, 3.0]],
    ];
    let zone = |(n, [sides, centre]): (usize, &[_; 2])| {
        format!("\n[[zone]]\nname = 'box {n}'\nkeep = 'out'\nbox = {sides:?}\nxyz = {centre:?}\n")
    };
    desk.write(
        "abb/cell.toml",
        &(desk.read("abb/cell.toml") + &boxes.iter().enumerate().map(zone).collect::<String>()),
    );
    let case =
        json!({ "urdf": urdf, "boxes": boxes, "may_touch": pinned, "share": 0.5, "self_clearance": 0.01 });
    let slowing = |name: &String| {
        let report = desk.run(&format!("verify abb {name}.csv --as trajectory --json")).exits(0).json();
        number(&report["played"]["seconds"]) / number(&report["played"]["planned_s"])
    };
    let count = 2 * plan_count();
    let slowings: Vec<_> =
        generate(&desk, "near", count, &load(&desk, "abb"), case).par_iter().map(slowing).collect();
    let slowings = sorted(slowings);
    println!(
        "in {:.2} times their time at the median, and at most {:.2}",
        slowings[count / 2],
        slowings[count - 1]
    );
    assert!(slowings[count / 2] <= 1.5);
}

#[test]
#[ignore = "needs Ruckig"]
fn a_hand_is_followed_more_closely_than_by_ruckig() {
    for (haste, most) in [(0.5, 0.5), (0.95, 0.5), (1.5, 1.1), (2.5, 1.1)] {
        let desk = Desk::new();
        let ratio = |name: &String| {
            desk.run(&format!("verify openarm {name}.csv --as targets --out {name}-sent.csv")).exits(0);
            let [hand, ours, theirs] =
                ["hand", "sent", "ruckig"].map(|it| Sheet::parse(&desk.read(&format!("{name}-{it}.csv"))));
            let squares = |arm: &Sheet| -> f64 {
                let at = |t: f64| {
                    &arm.rows[arm.rows.partition_point(|row| row[0] < t - 1e-6).min(arm.rows.len() - 1)]
                };
                hand.rows
                    .iter()
                    .flat_map(|row| row[1..].iter().zip(&at(row[0])[1..]))
                    .map(|(a, b)| (a - b).powi(2))
                    .sum()
            };
            (squares(&ours) / squares(&theirs)).sqrt()
        };
        let cell = Cell::preset("openarm").unwrap();
        let ratios = sorted(generate(&desk, "hand", 10, &cell, json!({ "haste": haste })).iter().map(ratio));
        println!(
            "at a haste of {haste}: {:.2} of Ruckig's RMS error, and at most {:.2}",
            ratios[5], ratios[9]
        );
        assert!(ratios[9] <= most);
    }
}
