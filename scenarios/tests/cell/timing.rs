//! Planners and hosts that keep poor time.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{DriveMode, Goal};
use armwarden_scenarios::{Guarding, Observer, World};
use armwarden_supervisor::{Event, Input, Output, Supervisor};

use crate::bench::{Bench, is_rpdo, rpdo, sync};
use crate::{Events, every_mode, heavy7, heavy7_in, run, script};

const SLIPS: &str = "at = 0.3, every = 0.3, spread = 0.3, do = 'slip'";

#[test]
fn a_master_that_slips_is_stopped_with_the_name_of_the_setting() {
    let cell = heavy7();
    let (_, events) = run(&cell, &script(6.0, &["at = 1, at-speed = true, do = 'slip'"]), 0);
    let first = events.0.iter().find(|event| matches!(event, Event::Violation { .. })).unwrap();
    assert!(first.describe(&cell).contains("`synchronised = false`"), "{}", first.describe(&cell));
}

#[test]
fn with_that_setting_it_is_smoothed_and_never_blamed() {
    let mut cell = heavy7();
    cell.planner.synchronised = false;
    let mut slipping = script(20.0, &[SLIPS]);
    slipping.pace = 1.0;
    for (seed, job) in
        [armwarden_scenarios::Job::PickAndPlace, armwarden_scenarios::Job::Random].into_iter().enumerate()
    {
        slipping.job = job;
        let (outcome, events) = run(&cell, &slipping, seed as u64);
        assert_eq!((events.violations(), outcome.shutdown), (0, None));
        assert!(outcome.altered > 0);
    }
}

#[test]
fn an_unsynchronised_cell_still_stops_at_five_in_a_row() {
    let mut cell = heavy7();
    cell.planner.synchronised = false;
    let attack = "at = 1, at-speed = true, do = 'burst', length = [5, 5], size = [0.1, 1]";
    assert_eq!(run(&cell, &script(4.0, &[SLIPS, attack]), 0).0.shutdown, Some("violations-in-a-row"));
}

/// The least and the greatest time between the supervisor's cycles.
struct Spacing(Option<Duration>, Duration, Duration);

impl Observer for Spacing {
    fn input(&mut self, now: Duration, _: &Supervisor, input: &Input) {
        if let Some(last) = (*input == Input::Tick).then(|| self.0.replace(now)).flatten() {
            (self.1, self.2) = (self.1.min(now - last), self.2.max(now - last));
        }
    }
}

#[test]
fn late_setpoints_are_no_violation_and_leave_the_sync_steady() {
    let script = script(8.0, &["at = 0.5, every = 0.7, at-speed = true, do = 'delay', seconds = 0.06"]);
    let (outcome, events) = run(&heavy7(), &script, 0);
    assert!(events.0.contains(&Event::Late));
    assert_eq!((events.violations(), outcome.shutdown), (0, None));

    let mut spacing = Spacing(None, Duration::MAX, Duration::ZERO);
    World::new(&heavy7(), &script, Guarding::Full, 0).unwrap().run(&mut spacing);
    assert!(spacing.1 >= Duration::from_micros(3990) && spacing.2 <= Duration::from_micros(4010));
}

#[test]
fn missed_deadlines_are_counted_and_never_blamed_on_the_planner() {
    // The arm rides out one cycle without SYNC. Seven outlast the drives' watchdogs.
    for (seconds, cause) in [(0.004, None), (0.028, Some("stalled"))] {
        let script = script(8.0, &[&format!("at = 0.5, every = 0.1, do = 'stall', seconds = {seconds}")]);
        let mut world = World::new(&heavy7(), &script, Guarding::Full, 0).unwrap();
        while !world.is_over() {
            world.step(&mut ());
        }
        let counters = world.supervisor().unwrap().status().counters;
        assert!(counters.missed_deadlines >= 7, "{counters:?}");
        assert_eq!((counters.violations, counters.late_setpoints, world.outcome().shutdown), (0, 0, cause));
    }
}

#[test]
fn silence_at_standstill_is_no_fault() {
    let mut resting = script(3.0, &["at = 1, do = 'silence', seconds = 1"]);
    resting.job = armwarden_scenarios::Job::Waypoints([heavy7().home()].into());
    let mut events = Events::default();
    let outcome = World::new(&heavy7(), &resting, Guarding::Full, 0).unwrap().run(&mut events);
    assert_eq!((outcome.shutdown, outcome.altered, events.violations()), (None, 0, 0));
}

/// Keep the master's frames back for a while, and then deliver them all at once.
fn hold_up(bench: &mut Bench, seconds: f64) {
    let (keep, kept) = std::sync::mpsc::channel::<Frame>();
    bench.tamper(move |frame| keep.send(frame).map(|()| vec![]).unwrap());
    bench.run(seconds);
    bench.tamper(|frame| vec![frame]);
    kept.try_iter().for_each(|frame| bench.send(frame));
}

#[test]
fn a_master_whose_targets_do_not_wait_for_its_sync_may_be_late_too() {
    let mut bench = Bench::cold(&heavy7(), true);
    bench.want(Goal::Disabled, 0.6);
    (1..=7).for_each(|node| bench.write(node, 0x1400, 2, 255u8).unwrap());
    bench.enable();
    bench.get_up_to_speed();
    hold_up(&mut bench, 0.06);
    bench.run(1.5);
    assert_eq!((bench.violations(), bench.cause()), (0, None), "{:#?}", bench.log());
}

#[test]
fn late_speeds_are_all_played_though_they_are_equal() {
    let travel = |is_late: bool| {
        let mut bench = Bench::enabled(&heavy7_in(DriveMode::Csv), true);
        let (start, drive) = (bench.pose()[6], bench.cell.joints[6].drive);
        bench.tamper(|frame| if is_rpdo(&frame) || frame == sync() { vec![] } else { vec![frame] });
        let mut waiting = Vec::new();
        for cycle in 0..500 {
            let ramp = |from: i32| (f64::from(cycle - from) / 100.0).clamp(0.0, 1.0);
            let [up, down] = [ramp(0), ramp(300)].map(|share| share * share * (3.0 - 2.0 * share));
            waiting.extend([rpdo(7, 0x0F, drive.speed_counts(0.3 * (up - down))), sync()]);
            if !(is_late && (200..210).contains(&cycle)) {
                waiting.drain(..).for_each(|frame| bench.send(frame));
            }
            bench.cycle();
        }
        assert_eq!(bench.violations(), 0, "{:#?}", bench.log());
        bench.pose()[6] - start
    };
    let (punctual, late) = (travel(false), travel(true));
    assert!(punctual > 0.35 && (late - punctual).abs() < 1e-3, "{late} for {punctual}");
}

/// Follows the first joint's targets from the master to its drive, and the drive's next report back.
#[derive(Default)]
struct RoundTrips {
    /// The identifiers of its target and of its report.
    ids: [u32; 2],
    /// Each target or report on its way, with the time when the master sent the target.
    to_drive: Vec<(Duration, Frame)>,
    at_drive: Option<Duration>,
    to_master: Vec<(Duration, Frame)>,
    times: Vec<Duration>,
}

/// Takes the one frame on the `way` with this data, and forgets all before it.
fn arrived(way: &mut Vec<(Duration, Frame)>, frame: &Frame) -> Option<Duration> {
    let places: Vec<_> = (0..way.len()).filter(|&place| way[place].1.data == frame.data).collect();
    let (sent, _) = way.drain(..=*places.first()?).next_back()?;
    (places.len() == 1).then_some(sent)
}

impl Observer for RoundTrips {
    fn input(&mut self, now: Duration, _: &Supervisor, input: &Input) {
        match input {
            Input::Planner(frame) if frame.id == self.ids[0] => self.to_drive.push((now, frame.clone())),
            Input::Drives(frame) if frame.id == self.ids[1] => {
                self.to_master.extend(self.at_drive.take().map(|sent| (sent, frame.clone())));
            }
            _ => {}
        }
    }

    fn output(&mut self, now: Duration, output: &Output) {
        match output {
            Output::Drives(frame) if frame.id == self.ids[0] => {
                self.at_drive = arrived(&mut self.to_drive, frame)
            }
            Output::Planner(frame) if frame.id == self.ids[1] => {
                self.times.extend(arrived(&mut self.to_master, frame).map(|sent| now - sent));
            }
            _ => {}
        }
    }
}

/// On a plain wire, the report comes in the same instant as its target.
#[test]
fn the_way_through_the_supervisor_adds_two_cycles_to_a_masters_loop_and_one_with_a_short_buffer() {
    for (mut cell, (buffer, most)) in
        every_mode().flat_map(|cell| [(cell.clone(), (1.5, 2.1)), (cell, (0.5, 1.1))])
    {
        cell.planner.buffer = cell.cycle.mul_f64(buffer);
        let ids = if cell.drives.mode == DriveMode::Mit { [0x01, 0x11] } else { [0x201, 0x181] };
        let mut trips = RoundTrips { ids, ..RoundTrips::default() };
        World::new(&cell, &script(10.0, &[]), Guarding::Full, 0).unwrap().run(&mut trips);
        trips.times.sort();
        let median = trips.times[trips.times.len() / 2].div_duration_f64(cell.cycle);
        println!("{median:.2} cycles with a buffer of {buffer}, of {}", trips.times.len());
        assert!(trips.times.len() > 100 && median <= most, "{median}");
    }
}
