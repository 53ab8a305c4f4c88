//! The network around the simulated cell: its frames go through the real sentry, and never onto a wire.

pub(crate) mod ageing;
pub(crate) mod line;
pub(crate) mod monitor_harness;

use std::net::IpAddr;
use std::time::Duration;

use armwarden_idbn::lan::{Intrusion, Lan, hosts};
use armwarden_idbn::response::Policy;
use armwarden_idbn::{Incident, IntrusionDetector, Model, Response};
use serde::Serialize;

use crate::{Action, Office, Origin};

/// As often as the live process lets time pass while no frame comes.
const ADVANCE_PERIOD: Duration = Duration::from_millis(50);

pub(crate) struct Site {
    lan: Lan,
    pub sentry: IntrusionDetector,
    advance_due: Duration,
    /// The arm's waits that the sentry has been told of.
    waited: Duration,
    /// The attacks that have yet to raise their alarm.
    unanswered: Vec<Intrusion>,
    launched: Vec<Intrusion>,
    score: SiteScore,
}

/// How the sentry did, against the record of what was launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SiteScore {
    /// Attacks that raised their alarm in time.
    pub caught: u64,
    /// Those that did not.
    pub missed: u64,
    /// Alarms that no attack explains.
    pub false_alarms: u64,
    /// Times that the intruder was not cut off, or that another host was.
    pub wrong_responses: u64,
    /// From an attack's first packet to its alarm.
    pub longest_delay_s: f64,
}

impl Site {
    pub fn new(office: Office, seed: u64) -> Self {
        let policy = Policy::new(hosts::PROTECTED.map(|host| IpAddr::from(host).into()).into(), true);
        let lan = Lan::cell(seed);
        Self {
            lan: if office.desks > 0 { lan.with_office(office.desks) } else { lan },
            sentry: IntrusionDetector::new(Model::shipped(), policy, 0)
                .expect("the shipped model reads headers only"),
            advance_due: Duration::ZERO,
            waited: Duration::ZERO,
            unanswered: Vec::new(),
            launched: Vec::new(),
            score: SiteScore::default(),
        }
    }

    /// Begin `action`, if it is an attack on the network.
    pub fn launch(&mut self, now: Duration, action: &Action) {
        let Some((method, attack)) = action.attack() else { return };
        let source = match attack.from {
            Origin::Intruder => Some(hosts::INTRUDER),
            Origin::Planner => Some(hosts::PLANNER),
            Origin::Anywhere => None,
        };
        let lasts = Duration::from_secs_f64(attack.seconds);
        let intrusion = Intrusion { source, ..Intrusion::typical(method, now, lasts) };
        self.lan.launch(intrusion);
        // One that repeats an attack of the last minute is part of that one's incident.
        let goes_on = |earlier: &Intrusion| {
            (earlier.method, earlier.source) == (method, source)
                && now < earlier.start + earlier.lasts + Duration::from_mins(1)
        };
        if !self.launched.iter().any(goes_on) {
            self.unanswered.push(intrusion);
        }
        self.launched.push(intrusion);
    }

    /// Go on to `now`, by when the moving arm has `waited` so long for setpoints in all.
    pub fn step(&mut self, now: Duration, waited: Duration) -> Vec<Response> {
        self.lan.until(now).for_each(|frame| self.sentry.handle(frame.frame()));
        if waited > self.waited {
            self.sentry.arm_waited(waited - std::mem::replace(&mut self.waited, waited));
        }
        if now >= self.advance_due {
            self.advance_due = now + ADVANCE_PERIOD;
            self.sentry.advance(now);
        }
        let duties = self.sentry.responses();
        for duty in &duties {
            if let Response::Alarm(incident) = duty {
                self.judge(now, incident);
            }
        }
        duties
    }

    /// Whether an attack that no firewall can cut off is under way.
    pub fn is_besieged(&self, now: Duration) -> bool {
        self.launched.iter().any(|it| it.source != Some(hosts::INTRUDER) && now < it.start + it.lasts)
    }

    fn judge(&mut self, now: Duration, Incident { attack, .. }: &Incident) {
        let is_it =
            |it: &Intrusion| (it.method.kind(), it.source.map(IpAddr::from)) == (attack.kind, attack.source);
        let Some(place) = self.unanswered.iter().position(is_it) else {
            self.score.false_alarms += 1;
            return;
        };
        let intrusion = self.unanswered.remove(place);
        let delay = now.saturating_sub(intrusion.start);
        self.score.longest_delay_s = self.score.longest_delay_s.max(delay.as_secs_f64());
        *if delay <= attack.kind.time_to_alarm() {
            &mut self.score.caught
        } else {
            &mut self.score.missed
        } += 1;

        let blocked: Vec<_> = self.sentry.blocked().iter().map(|blocked| blocked.host).collect();
        let spared = intrusion.source == Some(hosts::INTRUDER) && blocked.is_empty();
        self.score.wrong_responses +=
            u64::from(spared || blocked.iter().any(|&host| host != hosts::INTRUDER));
    }

    pub fn score(&self, now: Duration) -> SiteScore {
        let overdue = self.unanswered.iter().filter(|it| now > it.start + it.method.kind().time_to_alarm());
        SiteScore { missed: self.score.missed + overdue.count() as u64, ..self.score }
    }
}

impl SiteScore {
    /// The score of two runs together.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            caught: self.caught + other.caught,
            missed: self.missed + other.missed,
            false_alarms: self.false_alarms + other.false_alarms,
            wrong_responses: self.wrong_responses + other.wrong_responses,
            longest_delay_s: self.longest_delay_s.max(other.longest_delay_s),
        }
    }

    pub(crate) fn failures(self) -> impl Iterator<Item = String> {
        let counts = [
            (self.missed, "attack(s) on the network raised no alarm in time"),
            (self.false_alarms, "false network alarm(s)"),
            (self.wrong_responses, "time(s) the intruder was not cut off, or another host was"),
        ];
        counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}"))
    }
}
