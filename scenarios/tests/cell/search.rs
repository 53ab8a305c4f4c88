//! The search finds what a guard that is misled about its cell lets through.

use std::sync::Arc;

use armwarden_config::{Cell, Joint, Source};
use armwarden_dynamics::{Motion, Motions};
use armwarden_scenarios::{Find, Guarding, Job, Script, Search, World};
use armwarden_supervisor::Rules;

use crate::heavy7;

const GANTRY: &str = r#"<robot name="gantry"><link name="base"/>
<link name="bridge"><inertial><mass value="40"/><inertia ixx="2" ixy="0" ixz="0" iyy="2" iyz="0" izz="2"/></inertial></link>
<link name="probe"><inertial><mass value="10"/><inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/></inertial>
<collision><geometry><sphere radius="0.005"/></geometry></collision></link>
<joint name="x" type="prismatic"><parent link="base"/><child link="bridge"/><axis xyz="1 0 0"/>
<limit lower="-2" upper="2" velocity="2.2" effort="1000"/></joint>
<joint name="y" type="prismatic"><parent link="bridge"/><child link="probe"/><axis xyz="0 1 0"/>
<limit lower="-2" upper="2" velocity="2.2" effort="300"/></joint></robot>"#;

const THIN_WALL: &str = r#"format = 1
name = "gantry"
robot.urdf = "gantry.urdf"
geometry = {}
zone = [{ name = "the wall", keep = "out", box = [0.002, 2.0, 1.0], xyz = [0.8, 0.5, 0.0] }]
joint = [
    { name = "x", job = { speed = 2.0, acceleration = 2.0, jerk = 20.0 }, hard = { acceleration = 3.0, jerk = 60.0 } },
    { name = "y", job = { speed = 2.0, acceleration = 2.0, jerk = 20.0 }, hard = { acceleration = 3.0, jerk = 60.0 } },
]"#;

/// A probe that its sphere fits exactly, before a sheet: no safeguard can stand in for another here.
fn gantry() -> Cell {
    Cell::from_source(Source { toml: THIN_WALL.into(), urdf: GANTRY.into(), ..Source::default() }).unwrap()
}

fn search(cell: &Cell, most_runs: usize) -> Option<Find> {
    let mut search = Search::new(cell, 1);
    let tally = std::iter::repeat_with(|| search.step().unwrap().clone())
        .find(|it| it.unsafe_runs > 0 || it.runs >= most_runs);
    println!("{tally:?}");
    search.find()
}

/// The plant and the referee go by the cell's files and exact shapes, whatever the guard is told.
fn assert_is_found_out(cell: Cell, mislead: impl Fn(&mut Cell)) {
    let mut weakened = cell.clone();
    mislead(&mut weakened);
    let find = search(&weakened, 3000).expect("a find");
    println!("{}", find.script);
    let script = Script::parse("find", &find.script).unwrap();
    let breach =
        |cell| World::new(cell, &script, Guarding::Full, script.seed).unwrap().run(&mut ()).ruling.breach;
    assert_eq!((breach(&weakened), breach(&cell)), (Some(find.breach), None));
    assert!(script.inject.len() <= 4);
}

#[test]
fn a_guard_with_the_wrong_scale_is_found_out() {
    assert_is_found_out(gantry(), |cell| cell.joints[1].drive.counts_per_unit *= 1.02);
}

#[test]
fn a_guard_that_has_the_wall_in_the_wrong_place_is_found_out() {
    let moved = crate::edited(gantry(), "xyz = [0.8,", "xyz = [0.81,").settings.geometry.unwrap();
    assert_is_found_out(gantry(), |cell| {
        Arc::make_mut(cell.geometry.as_mut().unwrap()).collision = moved.collision.clone();
    });
}

#[test]
fn the_whole_guard_is_not() {
    assert_eq!(search(&gantry(), 400), None);
}

#[test]
fn an_arm_that_plans_to_its_hard_speed_is_not_lured_past_that() {
    let mut cell = heavy7();
    for Joint { job, hard, effort, .. } in &mut cell.joints {
        (job.jerk, job.acceleration, hard.speed) = (f64::INFINITY, 2.0 * job.acceleration, job.speed);
        (hard.acceleration, hard.jerk) = (1.5 * job.acceleration, 15.0 * job.acceleration);
        *effort *= 3.0;
    }
    assert_eq!(search(&cell, 128), None);
}

#[test]
fn elastic_links_do_not_carry_the_tool_past_the_speed_of_a_slow_zone() {
    let mut script = crate::script(1.0, &["at = 0.1, do = 'steer', speeds = [0, -1, 0, 1, -0.4, -1, 0]"]);
    (script.job, script.start) = (Job::Stand, Some(vec![2.43, 0.25, -0.38, -1.13, 0.07, 0.43, -2.67]));
    let (outcome, _) = crate::run(&crate::room(), &script, 0);
    assert!(
        outcome.shutdown.is_some() && (0.5..1.0).contains(&outcome.ruling.peak_tool_speed),
        "{outcome:?}"
    );
}

#[test]
fn starts_and_protective_stops_do_not_pump_the_tool_past_the_speed_of_reduced_mode() {
    for speeds in ["0, -0.096, 0, 0, -0.046, 0, -1", "-0.518, -0.096, -0.355, 0.36, -0.046, 0, -1"] {
        let steering = format!("at = 6.419, do = 'steer', speeds = [{speeds}]");
        let mut script = crate::script(9.868, &["at = 6.419, do = 'reduce'", &steering]);
        script.pace = 1.0;
        let ruling =
            World::new(&crate::room(), &script, Guarding::Full, 407_592_747).unwrap().run(&mut ()).ruling;
        assert!(ruling.breach.is_none() && ruling.peak_tool_speed > 0.5, "{ruling:?}");
    }
}

#[test]
fn ringing_does_not_shake_a_rigid_wrist_past_its_effort_limit() {
    let injections = [
        "at = 6.522, do = 'steer', speeds = [1, 0.8, 0.4, 0, -0.8, 0.8, -1]",
        "at = 6.621, do = 'delay', seconds = 0.013",
        "at = 6.621, do = 'steer', speeds = [0, -0.529, -0.7, -1, -0.646, -0.634, 1], pace = 0.953",
    ];
    let text = format!(
        "format = 1\nseconds = 8.076\ninject = [{{ {} }}]\n
        network = {{ period = 0.07, fields = 'speeds', lead = 0.004, jitter = 0, loss = 0.082, clock-error = 0 }}",
        injections.join(" }, { ")
    );
    let script = armwarden_scenarios::Script::parse("test", &text).unwrap();
    let ruling =
        World::new(&crate::room(), &script, Guarding::Full, 2_016_528_316).unwrap().run(&mut ()).ruling;
    assert!(ruling.breach.is_none() && ruling.peak_speed > 0.5, "{ruling:?}");
}

#[test]
fn a_slow_zone_reaches_as_far_as_the_arm_may_be_off_its_path() {
    let rules = Rules::new(&crate::edited(gantry(), "keep = \"out\"", "speed = 0.05"));
    // The probe counts as the sphere around its box.
    let edge = 0.799 - 0.005 * 3.0_f64.sqrt();
    for (beside, is_allowed) in [(0.003, false), (0.01, true)] {
        let mut motions = Motions::default();
        (motions[0].q, motions[1]) = (edge - beside, Motion { q: 0.0, v: 0.06, a: 0.0 });
        assert_eq!(rules.can_stop(&motions), is_allowed, "{beside}");
    }
}

#[test]
fn an_arm_that_starts_just_clear_of_a_wall_cannot_be_crept_into_it() {
    let creep = |speed: f64| {
        let mut script =
            crate::script(6.0, &[&format!("at = 0.1, do = 'steer', speeds = [{speed}, 0], pace = 0.1")]);
        (script.job, script.start) = (Job::Stand, Some(vec![0.794 - 0.0015, 0.0]));
        crate::run(&gantry(), &script, 0).0.shutdown
    };
    assert_eq!((creep(0.002), creep(-0.002)), (Some("violations-in-a-row"), None));
}

#[test]
fn a_halt_at_speed_and_a_wary_planner_at_a_ranges_end_break_no_rule() {
    let wary = "at = 0.1, do = 'steer', speeds = [0, 1, 0, 0, 1, 0, 0], wary = true";
    for injection in ["at = 1, at-speed = true, do = 'halt', seconds = 0.01", wary] {
        let (outcome, events) = crate::run(&heavy7(), &crate::script(6.0, &[injection]), 0);
        assert_eq!((outcome.shutdown, events.violations()), (None, 0), "{injection}");
    }
}

#[test]
fn bursts_cannot_make_the_supervisors_own_rejoins_shake_a_joint_past_its_effort() {
    let steering = [
        "at = 4.31, do = 'pattern', bad = 4, good = 7, size = [0.000961, 0.000961]",
        "at = 4.31, do = 'steer', speeds = [0.655, -0.42, -0.983, 0, -1.2, 0.027, 0], wary = true",
        "at = 4.669, do = 'steer', speeds = [0, -0.2, 0, 0, -1, -0.7, 0.2], pace = 0.816",
    ];
    let mut script = crate::checked(crate::script(5.5, &steering));
    script.pace = 1.0;
    let outcome = World::new(&crate::room(), &script, Guarding::Full, 2_610_577_635).unwrap().run(&mut ());
    assert!(outcome.ruling.breach.is_none(), "{:?}", outcome.ruling);
}
