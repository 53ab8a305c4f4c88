//! Reports on a run of the simulated cell.

use std::time::Duration;

use armwarden_canbridge::canopen::{Demand, Servo};
use armwarden_config::Cell;
use armwarden_scenarios::{Action, Breach, Observer, Outcome, Rig, World};
use armwarden_supervisor::{Output, Scale};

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
}

impl IncidentReport {
    /// Run `world` to its end, and report on it.
    pub fn follow(&mut self, mut world: World) -> Outcome {
        while !world.is_over() {
            let was_safe = world.rig().ruling().breach.is_none();
            world.step(self);
            let t = world.now().as_secs_f64();
            if let Some(Breach { joint, what, value, limit, .. }) =
                world.rig().ruling().breach.as_ref().filter(|_| was_safe)
            {
                let text = format!("{joint} broke its {what} limit, with {value:.4} against {limit:.4}");
                let joint = self.cell.joints.iter().position(|it| it.name == *joint);
                self.enter(Entry::new(t, Kind::Breach, text).on(joint));
            }
            match world.supervisor() {
                Some(supervisor) => self.cycle(world.now(), &supervisor.status()),
                None => self.observe(truth(&self.cell, t, world.rig())),
            }
        }
        let outcome = world.outcome();
        if !outcome.failures.is_empty() {
            self.finding(format!("The referee failed this run: {}.", outcome.failures.join("; ")));
        }
        outcome
    }
}

/// The arm's true state, and the targets that its drives follow.
fn truth(cell: &Cell, t: f64, rig: &Rig) -> Moment {
    let signals = |(j, demand): (usize, Demand)| {
        let (position, speed, effort) = (rig.mechanism().q()[j], rig.mechanism().v()[j], rig.effort()[j]);
        let commanded = match demand.servo {
            Servo::Follow(target) => cell.joints[j].drive.position(target, position),
            _ => UNKNOWN,
        };
        Signals { commanded, position, speed, effort, ..Signals::NONE }
    };
    Moment { t, stopping: false, joints: rig.demands().enumerate().map(signals).collect() }
}
