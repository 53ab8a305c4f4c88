//! Reports on a run of the simulated cell.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::geometry::People;
use armwarden_idbn::Incident;
use armwarden_monitors::cell::Alarm;
use armwarden_scenarios::drives::{Demand, Task};
use armwarden_scenarios::{Action, Breach, Observer, Outcome, World};
use armwarden_supervisor::{Output, SafeguardStatus};

use super::IncidentReport;
use super::moment::{Moment, Signals, UNKNOWN};
use super::timeline::{Entry, Kind};

impl Observer for IncidentReport {
    fn output(&mut self, now: Duration, output: &Output) {
        IncidentReport::output(self, now, output);
    }

    fn injected(&mut self, now: Duration, action: &Action) {
        self.enter(Entry::new(now.as_secs_f64(), Kind::Injection, action.to_string()));
    }

    fn monitor_alarm(&mut self, now: Duration, alarm: &Alarm) {
        self.enter(Entry::new(now.as_secs_f64(), Kind::Alarm, alarm.to_string()));
    }

    fn network_alarm(&mut self, now: Duration, incident: &Incident) {
        self.enter(Entry::new(now.as_secs_f64(), Kind::Alarm, incident.to_string()));
    }
}

impl IncidentReport {
    /// Run `world` to its end, and report on it.
    pub fn follow(&mut self, mut world: World) -> Outcome {
        while !world.is_over() {
            let (was_safe, before) = (world.plant().ruling().breach.is_none(), world.plant().time());
            world.step(self);
            // With no supervisor the arm keeps the planner's time, and may not have moved in this step.
            let (plant, supervisor) = (world.plant(), world.supervisor());
            let t = supervisor.map_or(plant.time(), |_| world.now().as_secs_f64());
            if let Some(breach) = plant.ruling().breach.as_ref().filter(|_| was_safe) {
                self.breached(t, breach);
            }
            match supervisor {
                Some(supervisor) => self.cycle(world.now(), &supervisor.status()),
                None if t > before => self.observe(truth(&self.cell, &world)),
                None => {}
            }
        }
        let outcome = world.outcome();
        // A breach comes first among the failures, and is the headline already.
        for failure in outcome.failures.iter().skip(outcome.ruling.breach.is_some().into()) {
            self.finding(format!("The referee failed this run: {failure}."));
        }
        outcome
    }

    fn breached(&mut self, t: f64, Breach { joint, what, value, limit, .. }: &Breach) {
        let (kind, text) = match *what {
            "contact" => (Kind::Contact, format!("the link of {joint} touched a person at {value:.2} m/s")),
            _ => {
                (Kind::Breach, format!("{joint} broke its {what} limit, with {value:.4} against {limit:.4}"))
            }
        };
        let joint = self.cell.joints.iter().position(|it| it.name == *joint);
        self.enter(Entry::new(t, kind, text).on(joint));
    }
}

/// The true state of the arm and of the people, and the targets that its drives follow.
fn truth(cell: &Cell, world: &World) -> Moment {
    let plant = world.plant();
    let signals = |(j, demand): (usize, Demand)| {
        let (position, speed, effort) = (plant.mechanism().q()[j], plant.mechanism().v()[j], plant.effort(j));
        let commanded = match demand.task {
            Task::Follow(mode, target) if mode.has_positions() => {
                cell.joints[j].drive.position(target.position, position)
            }
            _ => UNKNOWN,
        };
        Signals { commanded, position, speed, effort, ..Signals::NONE }
    };
    let people = People { capsules: world.people().take(People::MAX_CAPSULES).collect(), is_planar: false };
    let people = Some(people).filter(|it| !it.capsules.is_empty());
    Moment {
        safeguards: people
            .map(|it| SafeguardStatus { people: Some(it), ..SafeguardStatus::default() }.into()),
        ..Moment::of_joints(plant.time(), plant.demands().enumerate().map(signals).collect())
    }
}
