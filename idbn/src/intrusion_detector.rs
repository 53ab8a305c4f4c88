//! The detector and the response policy as one machine, with what an operator is shown of them.
//!
//! It has no I/O or clock, so the live process and the simulator run the same code.

use std::collections::VecDeque;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hashlink::LinkedHashMap;
use serde::{Deserialize, Serialize};

use crate::response::{Action, Block, Input, Policy, Uncut};
use crate::{Attack, Class, Detector, Error, Event, Evidence, Flag, Frame, Kind, Model, Protocol, Scored};

/// How many of the latest alarms can be reviewed, and how many of the latest flows are shown.
pub const MOST_INCIDENTS: usize = 32;
const MOST_SUMMARIES: usize = 48;
/// The planner's link is degraded once the arm has waited this long for setpoints within the span.
const DEGRADED_WAIT: Duration = Duration::from_millis(100);
const DEGRADED_SPAN: Duration = Duration::from_secs(2);

/// An alarm, and what has come of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incident {
    /// Counts the alarms, from 1.
    pub number: u64,
    /// What was found.
    #[serde(flatten)]
    pub attack: Attack,
    /// Why it was not cut off, if it was not.
    pub uncut: Option<Uncut>,
    /// What the operator has said of it.
    pub review: Option<Review>,
}

/// The operator's word on an alarm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Review {
    /// It was an attack.
    Confirmed,
    /// It was healthy traffic.
    Dismissed,
}

/// What the caller must do.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// Tell the operator.
    Alarm(Incident),
    /// Save these flows and packets.
    Keep(Incident, Evidence),
    /// Make the firewall match [`IntrusionDetector::blocked`].
    Firewall,
    /// Ask the supervisor for a controlled shutdown.
    Stop(Attack),
}

/// The network at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    /// Frames seen so far.
    pub packets: u64,
    /// Flows seen so far.
    pub flows: u64,
    /// Alarms raised so far.
    pub alarms: u64,
    /// Whether the planner's setpoints keep the arm waiting.
    pub link_degraded: bool,
    /// The latest alarms, newest first.
    pub incidents: Vec<Incident>,
    /// The hosts that are cut off.
    pub blocked: Vec<Blocked>,
    /// The flows that were scored last, newest first.
    pub latest: Vec<FlowSummary>,
}

/// A host that is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocked {
    /// Who.
    pub host: IpAddr,
    /// For what.
    pub kind: Kind,
    /// For how much longer, rounded up.
    pub seconds_left: u64,
}

/// A flow at its latest look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "as in a `Flow`")]
pub struct FlowSummary {
    pub protocol: Protocol,
    pub originator: SocketAddr,
    pub responder: SocketAddr,
    pub state: Flag,
    /// In both directions.
    pub bytes: u64,
    /// What the model takes it for.
    pub verdict: Class,
    /// Whether a pattern across flows bears that out.
    pub corroborated: bool,
}

/// Watches a network and answers attacks. Give it each frame, [`advance`](Self::advance) it about ten
/// times a second, and carry out its [`responses`](Self::responses).
pub struct IntrusionDetector {
    detector: Detector,
    responder: Responder,
}

/// The response policy, and the record of alarms and flows. The detector calls into it.
struct Responder {
    policy: Policy,
    now: Duration,
    packets: u64,
    flows: u64,
    alarms: u64,
    /// Oldest first, each with the flows that its review would label.
    incidents: VecDeque<(Incident, Vec<Scored>)>,
    summaries: LinkedHashMap<u64, FlowSummary>,
    /// When the arm waited for setpoints, and for how long.
    waits: VecDeque<(Duration, Duration)>,
    responses: Vec<Response>,
}

impl IntrusionDetector {
    /// Its alarms are numbered on from `earlier_alarms`.
    pub fn new(model: Model, policy: Policy, earlier_alarms: u64) -> Result<Self, Error> {
        let (now, packets, flows, incidents, summaries, waits, responses) = Default::default();
        let responder = Responder {
            policy,
            now,
            packets,
            flows,
            alarms: earlier_alarms,
            incidents,
            summaries,
            waits,
            responses,
        };
        Ok(Self { detector: Detector::new(model)?, responder })
    }

    /// Take in a frame. Times never run backwards.
    pub fn handle(&mut self, frame: Frame) {
        (self.responder.now, self.responder.packets) = (frame.time, self.responder.packets + 1);
        self.detector.handle(frame, &mut |event| self.responder.note(event));
    }

    /// Let time pass.
    pub fn advance(&mut self, now: Duration) {
        self.responder.now = now;
        self.detector.advance(now, &mut |event| self.responder.note(event));
        while self.responder.waits.pop_front_if(|(then, _)| *then + DEGRADED_SPAN < now).is_some() {}
        self.tell(Input::LinkDegraded(self.responder.is_link_degraded()));
    }

    /// The moving arm has just waited this long for the planner's setpoints.
    pub fn arm_waited(&mut self, time: Duration) {
        self.responder.waits.push_back((self.responder.now, time));
    }

    /// Pass something on to the policy.
    pub fn tell(&mut self, input: Input) {
        self.responder.decide(input);
    }

    /// What is to be done, in order.
    pub fn responses(&mut self) -> Vec<Response> {
        std::mem::take(&mut self.responder.responses)
    }

    /// The hosts that are cut off.
    pub fn blocked(&self) -> Vec<Blocked> {
        let now = self.responder.now;
        let left = |until: Duration| (until - now).as_secs_f64().ceil() as u64;
        let blocked = |Block { host, until, kind }| Blocked { host, kind, seconds_left: left(until) };
        self.responder.policy.blocked(now).map(blocked).collect()
    }

    /// Take the operator's word on one of the latest alarms, and give the flows that it is about.
    pub fn review(&mut self, number: u64, review: Review) -> Option<(Incident, Vec<Scored>)> {
        let (incident, flows) = self.responder.incidents.iter_mut().find(|(it, _)| it.number == number)?;
        incident.review = Some(review);
        let (incident, flows) = (*incident, flows.clone());
        self.tell(Input::Dismissed(incident.attack, review == Review::Dismissed));
        Some((incident, flows))
    }

    /// What an operator is shown.
    pub fn overview(&self) -> Overview {
        let Responder { packets, flows, alarms, incidents, summaries, .. } = &self.responder;
        Overview {
            packets: *packets,
            flows: *flows,
            alarms: *alarms,
            link_degraded: self.responder.is_link_degraded(),
            incidents: incidents.iter().rev().map(|(incident, _)| *incident).collect(),
            blocked: self.blocked(),
            latest: summaries.values().rev().copied().collect(),
        }
    }
}

impl Responder {
    fn note(&mut self, event: Event) {
        match event {
            Event::Flow(scored) => {
                self.flows += u64::from(scored.sample.first);
                // An intruder's own server could vouch for anyone.
                if let Some([server, client]) = scored.sample.flow.ssh_login()
                    && self.policy.is_the_cells(server)
                {
                    self.decide(Input::LoggedIn(client));
                }
                self.summaries.insert(scored.sample.flow.id, FlowSummary::of(scored));
                if self.summaries.len() > MOST_SUMMARIES {
                    self.summaries.pop_front();
                }
            }
            Event::Alarm(alarm) => {
                // The evidence of a flood holds all its target's traffic, and the planner's is no part of it.
                let flows = alarm.evidence.flows.iter().filter(|flow| flow.is_part_of(&alarm.attack));
                let flows = flows.copied().collect();
                self.decide(Input::Alarm(alarm));
                if let Some((_, to_review)) = self.incidents.back_mut() {
                    *to_review = flows;
                }
            }
            Event::Continues(attack) => self.decide(Input::Continues(attack)),
        }
    }

    fn decide(&mut self, input: Input) {
        let Self { policy, now, alarms, incidents, responses, .. } = self;
        policy.handle(*now, input, &mut |action| match action {
            Action::Alarm(attack, uncut) => {
                *alarms += 1;
                let incident = Incident { number: *alarms, attack, uncut, review: None };
                incidents.drain(..incidents.len().saturating_sub(MOST_INCIDENTS - 1));
                incidents.push_back((incident, Vec::new()));
                responses.push(Response::Alarm(incident));
            }
            Action::KeepEvidence(_, evidence) => {
                responses.extend(incidents.back().map(|&(incident, _)| Response::Keep(incident, evidence)));
            }
            Action::Block(_) | Action::Unblock(_) => responses.push(Response::Firewall),
            Action::Stop(attack) => responses.push(Response::Stop(attack)),
        });
    }

    fn is_link_degraded(&self) -> bool {
        self.waits.iter().map(|&(_, wait)| wait).sum::<Duration>() >= DEGRADED_WAIT
    }
}

impl FlowSummary {
    /// The titles of its [`cells`](Self::cells).
    pub const TITLES: [&str; 6] = ["from", "to", "over", "state", "bytes", "verdict"];

    /// As a row of a table. An attack that only the model sees has a `?`, and one that is borne out a `!`.
    pub fn cells(&self) -> [String; 6] {
        let mark = match (self.corroborated, self.verdict.is_attack()) {
            (true, _) => "!",
            (false, true) => "?",
            (false, false) => "",
        };
        let Self { originator, responder, protocol, state, bytes, verdict, .. } = self;
        let verdict = format!("{verdict}{mark}");
        [originator as &dyn fmt::Display, responder, protocol, state, bytes, &verdict]
            .map(ToString::to_string)
    }

    fn of(Scored { sample, judgement, detection }: &Scored) -> Self {
        let flow = &sample.flow;
        Self {
            protocol: flow.protocol,
            originator: flow.originator,
            responder: flow.responder,
            state: flow.state(),
            bytes: flow.sent().bytes + flow.received().bytes,
            verdict: judgement.class,
            corroborated: detection.is_some(),
        }
    }
}

impl Incident {
    /// What its flows are, by the operator's word.
    pub fn class(&self) -> Option<Class> {
        self.review.map(|review| match review {
            Review::Confirmed => self.attack.kind.class(),
            Review::Dismissed => Class::Normal,
        })
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "network alarm {}: {}; ", self.number, self.attack)?;
        match self.uncut {
            Some(why) => write!(f, "it is not cut off, since {why}"),
            None => write!(f, "that host is cut off"),
        }
    }
}

/// Its totals.
impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { packets, flows, alarms, blocked, .. } = self;
        write!(f, "{packets} packets, {flows} flows, {alarms} alarm(s), {} host(s) blocked", blocked.len())?;
        f.write_str(if self.link_degraded { "; the planner's link is DEGRADED" } else { "" })
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::Confirmed { "confirmed" } else { "dismissed" })
    }
}
