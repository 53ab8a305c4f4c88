//! The report's arithmetic and bounds, on motions whose answers are known.

use super::moment::Signals;
use super::stop::Stop;
use super::*;

const CYCLE: f64 = 0.004;

fn report() -> IncidentReport {
    IncidentReport::new(&Cell::preset("heavy7").unwrap(), Subject::Supervised, "a test")
}

/// The arm at home, but for its first joint.
fn moment(cell: &Cell, t: f64, position: f64, speed: f64) -> Moment {
    let at_rest = |&position: &f64| Signals { position, speed: 0.0, effort: 0.0, ..Signals::NONE };
    let mut joints: Vec<_> = cell.home()[..cell.joints.len()].iter().map(at_rest).collect();
    joints[0] = Signals { position, speed, ..joints[0] };
    Moment { cycle: CYCLE, ..Moment::of_joints(t, joints) }
}

/// The first joint turns at 1 rad/s, and from 1 s on brakes at 2 rad/s².
fn braking(cycles: u32) -> (Cell, Stop) {
    let mut report = report();
    for cycle in 0..cycles {
        let t = f64::from(cycle) * CYCLE;
        if cycle == 250 {
            report.enter(Entry::new(t, Kind::Shutdown, "a stop".into()));
        }
        let braked = (t - 1.0).clamp(0.0, 0.5);
        let moment = moment(&report.cell, t, t.min(1.0) + braked - braked * braked, 1.0 - 2.0 * braked);
        report.observe(Moment { stopping: (250..450).contains(&cycle), ..moment });
    }
    report.episodes.close();
    let stop = Stop::of(&report.cell, &report.episodes.kept[0]).unwrap();
    (report.cell, stop)
}

#[test]
fn a_stop_has_the_time_and_distance_of_its_motion() {
    let (cell, stop) = braking(1000);
    assert!((stop.time - 0.5).abs() <= CYCLE * 1.01, "{}", stop.time);
    assert!((stop.joints[0].distance - 0.25).abs() < 1e-9);
    assert_eq!(stop.joints[1].time, 0.0);
    // The first axis is vertical, so the tool moves on a circle whose radius is its speed at 1 rad/s.
    let radius = moment::distance(
        moment(&cell, 0.0, 0.0, 0.0).tool(&cell),
        moment(&cell, 0.0, std::f64::consts::PI, 0.0).tool(&cell),
    ) / 2.0;
    assert!(radius > 0.1 && (stop.tool_speed - radius).abs() < 1e-4);
    assert!((stop.tool_path - 0.25 * radius).abs() < 1e-3);
}

#[test]
fn a_stop_that_is_cut_short_claims_no_standstill() {
    assert!(words::outcome(&braking(300).1).contains("does not show the arm at rest"));
}

#[test]
fn an_hour_of_trouble_takes_bounded_memory_and_keeps_its_one_shutdown() {
    let mut report = report();
    let memory = allocation_counter::measure(|| {
        for cycle in 0..180_000 {
            let t = f64::from(cycle) * 0.02;
            let kind = if cycle == 90_000 { Kind::Shutdown } else { Kind::Violation };
            if cycle % 3 == 0 {
                report.enter(Entry { bad_setpoint: true, ..Entry::new(t, kind, format!("entry {cycle}")) });
            }
            report.observe(moment(&report.cell, t, t.sin(), t.cos()));
        }
    });
    assert!(memory.bytes_max < 2_000_000, "{memory:?}");
    report.episodes.close();
    let page = page::render(&report).into_string();
    assert!(page.contains("At 1800.000 s: entry 90000.") && page.contains("These are the 8 gravest"));
    assert!(
        page.contains("entry 0<")
            && page.contains("entry 179997<")
            && page.contains("59800 entries are left out")
    );
    assert!(page.len() < 1_000_000);
}

#[test]
fn a_run_with_no_cycle_says_so_even_with_an_event() {
    let mut report = report();
    report.output(Duration::ZERO, &Output::Event(Event::Shutdown(armwarden_supervisor::Cause::Crash)));
    report.episodes.close();
    assert!(page::render(&report).into_string().contains("<h1>Nothing was recorded"));
}

#[test]
fn the_setpoint_that_caused_a_shutdown_is_kept() {
    use armwarden_scenarios::{Guarding, Script, World};
    let mut report = report();
    report.follow(World::new(&report.cell, &Script::load("tour").unwrap(), Guarding::Full, 0).unwrap());
    report.episodes.close();
    let episode = report.episodes.gravest().unwrap();
    let decided = episode.moments.iter().find(|moment| moment.t == episode.gravest.t).unwrap();
    let Signals { commanded, sent, .. } = decided.joints[episode.gravest.joint.unwrap()];
    assert!((commanded - sent).abs() > 0.01, "{commanded} against {sent}");
}

#[test]
fn a_record_that_begins_latched_says_why() {
    use armwarden_supervisor::{Memory, Supervisor};
    let mut report = report();
    let status = Supervisor::new(&report.cell, Memory::Powered).status();
    (0..3).for_each(|cycle| report.cycle(report.cell.cycle * cycle, &status));
    assert_eq!(
        page::render(&report).into_string().matches("before this record begins: the supervisor").count(),
        1
    );
}

#[test]
fn a_monitors_alarm_in_a_scenario_is_on_the_page() {
    use armwarden_monitors::{Kind, cell::Alarm};
    let (mut report, reason) = (report(), "the door is open".into());
    let alarm = Alarm { kind: Kind::Invariants, reason, blame: Vec::new() };
    armwarden_scenarios::Observer::monitor_alarm(&mut report, std::time::Duration::ZERO, &alarm);
    assert!(page::render(&report).into_string().contains("the invariants monitor: the door is open"));
}
