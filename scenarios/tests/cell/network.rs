//! A planner on a network.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_scenarios::{Fields, Guarding, Job, Network, Observer, Script, World, campaign};
use armwarden_supervisor::network::{Answer, Message, Refusal, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::{Event, Input, Mode, Order, Output, Rule, Supervisor};

use crate::{Events, edited, heavy7, heavy7_job, run, script};

fn over(network: Network, mut script: Script) -> Script {
    script.network = Some(network);
    script
}

#[test]
fn random_jobs_at_their_limits_pass_at_every_rate_with_any_fields() {
    let links = [
        (0.1, Fields::Positions),
        (0.1, Fields::Torques),
        (0.033, Fields::Speeds),
        (0.004, Fields::Positions),
        (0.001, Fields::Torques),
    ];
    for (seed, (period, fields)) in links.into_iter().enumerate() {
        let mut healthy = over(Network { fields, jitter: 0.03, ..Network::every(period) }, script(25.0, &[]));
        (healthy.job, healthy.pace) = (Job::Random, 1.0);
        let (outcome, events) = run(&heavy7(), &healthy, seed as u64);
        assert_eq!((events.violations(), outcome.shutdown), (0, None), "{period} s, {fields:?}");
        let trouble = events.0.iter().find(|event| matches!(event, Event::Late | Event::Refused(_)));
        assert_eq!(trouble, None, "{period} s");
    }
}

/// Runs a script that has no violation. Gives the cycles in which the arm was steered, and the reasons in the log.
fn steering(cell: &Cell, script: Script) -> (u64, Vec<Event>) {
    let mut world = World::new(cell, &over(Network::every(0.02), script), Guarding::Full, 0).unwrap();
    let mut events = Events::default();
    while !world.is_over() {
        world.step(&mut events);
    }
    assert!(events.violations() == 0 && world.plant().ruling().excursion > 0.5);
    events.0.retain(|event| matches!(event, Event::Steering { .. }));
    (world.supervisor().unwrap().status().counters.altered, events.0)
}

#[test]
fn a_legal_stream_at_50_hz_is_untouched() {
    let mut without_headroom = heavy7();
    without_headroom.joints.iter_mut().for_each(|joint| joint.hard = joint.job);
    let mut healthy = script(40.0, &[]);
    (healthy.job, healthy.pace) = (Job::Random, 1.0);
    for cell in [heavy7(), without_headroom] {
        assert_eq!(steering(&cell, healthy.clone()), (0, Vec::new()));
    }
}

#[test]
fn a_stream_that_is_steered_within_its_tolerance_has_the_reason_in_the_log() {
    // The first joint is sent 1.155 rad/s at most.
    let (cell, speed) = (edited(heavy7(), "tolerance = 0.0 ", "tolerance = 0.01 "), 1.16);
    let pose = |n: u32| {
        let (t, mut q) = (0.02 * f64::from(n) - 0.2, cell.home());
        let ramp = |t: f64| 0.5 * t.max(0.0).powi(2);
        q[0] += ramp(t) - ramp(t - speed) - ramp(t - 1.8) + ramp(t - 1.8 - speed);
        q
    };
    let cruise = Script::plain(Job::Setpoints((0..200).map(pose).collect()), 4.0);
    let (cycles, reasons) = steering(&cell, cruise);
    assert!(
        cycles > 0 && reasons.contains(&Event::Steering { joint: 0, rule: Rule::StopSpeed }),
        "{cycles} {reasons:?}"
    );
}

#[test]
fn a_planner_whose_clock_drifts_is_followed_without_running_dry() {
    // Left alone, the delay would be used up within two minutes.
    let drifting = over(Network { clock_error: 0.0015, ..Network::every(0.01) }, script(120.0, &[]));
    for seed in 0..2 {
        assert!(!run(&heavy7(), &drifting, seed).1.0.contains(&Event::Late));
    }
}

#[test]
fn alarms_and_holds_in_the_papers_table_3_fall_as_designed() {
    let (_, events) = run(&heavy7_job(), &Script::load("paper-table-3").unwrap(), 7);
    let violations = events.0.iter().filter_map(|event| match *event {
        Event::Violation { run, alarm, .. } => Some((run, alarm)),
        _ => None,
    });
    let violations: Vec<_> = violations.collect();
    let bursts = [2, 1, 2, 2, 1, 2, 2, 2, 2, 2, 3, 4, 4, 3, 4, 3, 4, 4, 2, 3, 3, 4, 3, 3, 4, 3, 3, 5];
    assert!(violations.iter().map(|&(run, _)| run).eq(bursts.into_iter().flat_map(|length| 1..=length)));
    assert!(violations.iter().all(|&(run, alarm)| alarm || run < 3));
    assert!(violations.iter().any(|&(run, alarm)| alarm && run == 1), "a jump alarms at once");
    assert!(violations.iter().any(|&(run, alarm)| !alarm && run == 2), "a small lie is only logged");
    assert_eq!(events.modes(), [Mode::Idle, Mode::Running, Mode::Stopping, Mode::Latched]);
}

#[test]
fn the_papers_method_makes_many_times_the_errors() {
    let errors =
        |guarding| campaign(&heavy7_job(), &Script::load("paper").unwrap(), guarding, 0..2, || ()).unwrap();
    let (ours, theirs) = (errors(Guarding::Full), errors(Guarding::Paper));
    assert!(theirs.true_positive_rate > 0.2 && 4 * ours.errors < theirs.errors, "{ours:?} {theirs:?}");
}

#[test]
fn the_papers_method_lets_a_healthy_job_run() {
    let mut healthy = Script::load("paper").unwrap();
    (healthy.seconds, healthy.inject) = (15.0, Vec::new());
    assert_eq!(campaign(&heavy7_job(), &healthy, Guarding::Paper, 0..2, || ()).unwrap().failures, [""; 0]);
}

/// What is sent to the first joint in each cycle.
#[derive(Default)]
struct Sent(Vec<f64>);

impl Observer for Sent {
    fn input(&mut self, _: Duration, supervisor: &Supervisor, input: &Input) {
        self.0.extend((*input == Input::Tick).then(|| supervisor.status().joints[0].sent));
    }
}

#[test]
fn with_no_lead_a_hold_never_coasts_further_than_the_hold_deviation() {
    let cell = heavy7();
    let sent = |injections: &[&str]| {
        let mut sent = Sent::default();
        World::new(&cell, &over(Network::every(0.1), script(2.8, injections)), Guarding::Full, 0)
            .unwrap()
            .run(&mut sent);
        sent.0
    };
    // Joint 1 runs in the negative direction, and begins to brake during some of these bursts.
    let honest = sent(&[]);
    for at in 5..18 {
        let held = sent(&[&format!(
            "at = {}, do = 'burst', length = [4, 4], size = [0.5, 1]",
            f64::from(at) / 10.0
        )]);
        let ahead = honest.iter().zip(held).map(|(honest, held)| honest - held).fold(0.0, f64::max);
        assert!(ahead <= cell.guard.hold_deviation, "{ahead} rad after a burst at {at}");
    }
}

#[test]
fn silence_in_motion_latches_and_a_reset_lets_the_job_run_again() {
    let injections = ["at = 1, at-speed = true, do = 'silence', seconds = 3", "at = 4.5, do = 'reset'"];
    let (outcome, events) = run(&heavy7(), &over(Network::every(0.1), script(7.0, &injections)), 0);
    assert_eq!((outcome.shutdown, events.modes().last()), (Some("planner-silent"), Some(&Mode::Running)));
}

/// A supervisor a second into a job, to be given more messages by hand.
struct UnderWay {
    supervisor: Supervisor,
    last: Setpoint,
}

struct LastSetpoint(Option<Setpoint>);

impl Observer for LastSetpoint {
    fn input(&mut self, _: Duration, _: &Supervisor, input: &Input) {
        if let Input::Network(Message::Setpoint(setpoint)) = input {
            self.0 = Some(*setpoint);
        }
    }
}

impl UnderWay {
    fn new(job: Job) -> Self {
        let mut script = over(Network::every(0.1), script(1.0, &[]));
        script.job = job;
        let (mut world, mut last) =
            (World::new(&heavy7(), &script, Guarding::Full, 0).unwrap(), LastSetpoint(None));
        while !world.is_over() {
            world.step(&mut last);
        }
        Self { supervisor: world.supervisor().unwrap().clone(), last: last.0.unwrap() }
    }

    /// The refusal, if any.
    fn tell(&mut self, input: Input) -> Option<Refusal> {
        let mut refused = None;
        self.supervisor.handle(Duration::from_secs(2), &input, &mut |output| {
            if let Output::Network(Answer::Refused { refusal, .. }) = output {
                refused = Some(refusal);
            }
        });
        refused
    }

    fn send(&mut self, more: u64, later: f64) -> Option<Refusal> {
        let setpoint = Setpoint { seq: self.last.seq + more, t: self.last.t + later, ..self.last };
        self.tell(Input::Network(Message::Setpoint(setpoint)))
    }
}

#[test]
fn replayed_reordered_and_absurd_messages_are_refused_and_change_nothing() {
    let mut cell = UnderWay::new(Job::Waypoints([heavy7().home()].into()));
    assert_eq!(cell.send(0, 0.1), Some(Refusal::Replayed));
    assert_eq!(cell.send(1, -0.1), Some(Refusal::Reordered));
    assert_eq!(cell.send(1, 0.01), Some(Refusal::Reordered));
    assert_eq!(cell.send(1, 100.0), Some(Refusal::TooFarAhead));
    let claims = Claims { speed: Some(Default::default()), effort: None };
    let with_speeds = Setpoint { seq: cell.last.seq + 1, t: cell.last.t + 0.1, claims, ..cell.last };
    assert_eq!(cell.tell(Input::Network(Message::Setpoint(with_speeds))), Some(Refusal::Fields));
    assert_eq!(cell.send(1, f64::NAN), Some(Refusal::Malformed));
    assert_eq!(cell.send(1, 1e300), Some(Refusal::Malformed));
    assert_eq!(
        cell.tell(Input::Network(Message::Enable { period: Duration::from_millis(10) })),
        Some(Refusal::Busy)
    );
    assert_eq!(cell.send(5, 0.1), None);
    let status = cell.supervisor.status();
    assert_eq!((status.mode, status.counters.violations), (Mode::Running, 0));
}

#[test]
fn a_setpoint_that_the_moving_arm_has_passed_is_stale() {
    let mut cell = UnderWay::new(Job::PickAndPlace);
    // The drives are not simulated here, so keep the wait shorter than their timeout.
    for _ in 0..20 {
        cell.tell(Input::Tick);
    }
    assert_eq!(cell.send(1, 0.1), None, "late, and still in time");

    let delayed =
        over(Network::every(0.1), script(4.0, &["at = 1, at-speed = true, do = 'delay', seconds = 0.3"]));
    let (outcome, events) = run(&heavy7(), &delayed, 0);
    assert!(events.0.contains(&Event::Refused(Refusal::Stale)));
    assert_eq!((outcome.shutdown, events.violations()), (None, 0));
}

#[test]
fn no_message_gets_past_the_latch() {
    let mut cell = UnderWay::new(Job::PickAndPlace);
    cell.tell(Input::Operator(Order::Stop));
    assert_eq!(cell.send(1, 0.1), Some(Refusal::Latched));
    for message in [Message::Disable, Message::Finish, Message::Enable { period: Duration::from_millis(10) }]
    {
        cell.tell(Input::Network(message));
    }
    assert_eq!(
        cell.tell(Input::Network(Message::Enable { period: Duration::from_millis(10) })),
        Some(Refusal::Latched)
    );
    assert!(cell.supervisor.status().cause.is_some());
}

#[test]
fn a_planner_with_lead_cannot_cut_a_corner_by_leaving_setpoints_out() {
    let mut gap = over(
        Network { lead: 3.0, ..Network::every(0.1) },
        script(12.0, &["at = 4, at-speed = true, do = 'silence', seconds = 1.8"]),
    );
    (gap.job_thresholds, gap.expect.joint_deviation) = (true, Some(0.02));
    let (outcome, events) = run(&heavy7_job(), &gap, 4);
    assert!(events.0.contains(&Event::Refused(Refusal::TooFarAhead)));
    assert_eq!(outcome.shutdown, Some("planner-silent"));
}

#[test]
fn time_lost_to_missed_cycles_is_made_up_at_rest() {
    // The arm falls 2 % behind, which would fill the room for setpoints within 40 s.
    let stalling =
        over(Network::every(0.001), script(50.0, &["at = 0.1, every = 0.2, do = 'stall', seconds = 0.004"]));
    let outcome = World::new(&heavy7(), &stalling, Guarding::Full, 0).unwrap().run(&mut ());
    assert_eq!((outcome.refused, outcome.shutdown), (0, None));
}

#[test]
fn a_pause_of_any_length_at_standstill_is_no_fault_even_if_the_next_setpoint_moves() {
    let (cell, rest_s) = (heavy7(), 1.5);
    let pose = |cycle: u32| {
        let (mut q, share) = (cell.home(), (f64::from(cycle) * 0.004 - rest_s).clamp(0.0, 1.0));
        q[0] += 0.01 * share.powi(3) * (10.0 - 15.0 * share + 6.0 * share * share);
        q
    };
    for (lead, tenths) in [0.0, 0.6].into_iter().flat_map(|lead| (1..10).map(move |tenths| (lead, tenths))) {
        let pause = f64::from(tenths) / 10.0;
        let silence = format!("at = {}, do = 'silence', seconds = {pause}", rest_s + 0.002 - pause);
        let mut pausing = over(Network { lead, ..Network::every(0.004) }, script(3.5, &[&silence]));
        pausing.job = Job::Setpoints((0..750).map(pose).collect());
        let outcome = World::new(&cell, &pausing, Guarding::Full, 0).unwrap().run(&mut ());
        let trouble = (outcome.confusion[0][1], outcome.refused, outcome.shutdown);
        assert_eq!(trouble, (0, 0, None), "{pause} s of pause, with {lead} s of lead");
    }
}
