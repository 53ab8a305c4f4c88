//! Frames in; scored flows, detections and alarms out.
//!
//! The model alone flags too much ordinary traffic to be trusted with an alarm. A flow is a *detection*
//! when the model takes it for an attack and it also fits a pattern across connections, and two detections
//! of one attack within a window raise an *alarm*, once for as long as the attack lasts.

mod attack;
mod evidence;
mod patterns;

use std::net::IpAddr;
use std::time::Duration;

use hashlink::LruCache;

pub use attack::{Attack, Kind};
pub use evidence::{Evidence, KeptFrame};

use crate::flows::Arp;
use crate::{Connection, Error, Frame, Judgement, Model, Sample, Surge, Tracker};
use evidence::Past;
use patterns::Patterns;

/// Two detections this close belong to one attack.
const WINDOW: Duration = Duration::from_secs(60);
const BETWEEN_REMINDERS: Duration = Duration::from_secs(1);
const INCIDENTS: usize = 4096;
/// Gathering evidence searches the recent past, so in a storm of alarms only this many a second get any.
const GATHERED_PER_SECOND: u32 = 16;

/// A look at a flow, with the verdicts on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored {
    /// The flow and its features.
    pub sample: Sample,
    /// What the model makes of it.
    pub judgement: Judgement,
    /// The attack, if the flow is a detection.
    pub detection: Option<Attack>,
}

impl Scored {
    /// Whether this flow, from the evidence of `attack`, is itself part of it.
    pub(crate) fn is_part_of(&self, attack: &Attack) -> bool {
        let flow = &self.sample.flow;
        // The flows that built up the pattern are no detections, and are like those that are.
        let is_like = match attack.kind {
            Kind::Scan | Kind::Flood => flow.failure().is_some(),
            Kind::Guessing => patterns::is_short_login(&self.sample),
            Kind::Malformed => false,
        };
        let from_source = attack.source.is_none_or(|source| source == flow.originator.ip());
        self.detection.is_some_and(|found| found.identity() == attack.identity())
            || is_like && from_source && self.judgement.class.is_attack()
    }
}

/// An attack that has just been confirmed.
#[derive(Clone, Debug, PartialEq)]
pub struct Alarm {
    /// When.
    pub time: Duration,
    /// What.
    pub attack: Attack,
    /// Why.
    pub evidence: Evidence,
}

/// What the detector reports.
#[derive(Clone, Debug, PartialEq)]
pub enum Event<'a> {
    /// A flow was scored.
    Flow(&'a Scored),
    /// An attack began.
    Alarm(Alarm),
    /// An attack that raised an alarm goes on. This comes at most once a second for each.
    Continues(Attack),
}

/// Watches a network. It reads no clock: give it each frame, and call [`Self::advance`] about ten times a
/// second on the frames' clock while none comes.
pub struct Detector {
    tracker: Tracker,
    scorer: Scorer,
}

impl Detector {
    /// A model that uses the content features is refused, since headers do not give them.
    pub fn new(model: Model) -> Result<Self, Error> {
        if model.uses_content() {
            return Err(Error::NoContent);
        }
        let scorer = Scorer {
            surge: model.surge(),
            patterns: Patterns::new(model.familiar.clone()),
            model,
            last: None,
            incidents: LruCache::new(INCIDENTS),
            past: Past::default(),
            gathered: (0, 0),
        };
        Ok(Self { tracker: Tracker::default(), scorer })
    }

    /// Take in a frame, and say whether it held TCP, UDP or ICMP.
    pub fn handle(&mut self, frame: Frame, out: &mut impl FnMut(Event)) -> bool {
        let decoded = self.tracker.handle(frame, &mut |sample| self.scorer.score(sample, out));
        let arp = if decoded { None } else { Arp::decode(frame) };
        if let Some(arp) = arp {
            self.scorer.patterns.overhear(self.tracker.now(), arp);
        }
        if decoded || arp.is_some() {
            self.scorer.past.add_frame(frame);
        }
        decoded
    }

    /// Let time pass.
    pub fn advance(&mut self, time: Duration, out: &mut impl FnMut(Event)) {
        self.tracker.advance(time, &mut |sample| self.scorer.score(sample, out));
    }

    /// Score what is left at the end of a capture.
    pub fn finish(&mut self, out: &mut impl FnMut(Event)) {
        self.tracker.finish(&mut |sample| self.scorer.score(sample, out));
    }
}

struct Incident {
    detected: Duration,
    reported: Option<Duration>,
}

/// Classifies each flow, and raises an alarm once a pattern bears the verdict out.
struct Scorer {
    model: Model,
    surge: Surge,
    /// A flood's flows have the same features one after another, so one verdict serves for them all.
    last: Option<(Connection, Judgement)>,
    patterns: Patterns,
    incidents: LruCache<(Kind, IpAddr), Incident>,
    past: Past,
    /// A second of the clock, and how many alarms fell in it.
    gathered: (u64, u32),
}

impl Scorer {
    fn score(&mut self, sample: Sample, out: &mut impl FnMut(Event)) {
        let judgement = match self.last {
            Some((connection, judgement)) if connection == sample.connection => judgement,
            _ => self.last.insert((sample.connection, self.model.classify(&sample.connection))).1,
        };
        let detection = self.patterns.observe(&sample).filter(|_| judgement.class.is_attack());
        // A pattern bears novelty out as well as a surge does.
        let weighed = self.surge.weigh(judgement);
        let scored =
            Scored { sample, judgement: if detection.is_some() { judgement } else { weighed }, detection };
        self.past.add_flow(scored);
        out(Event::Flow(&scored));
        if let Some(event) = detection.and_then(|attack| self.confirm(sample.time, attack)) {
            out(event);
        }
    }

    fn confirm(&mut self, time: Duration, attack: Attack) -> Option<Event<'static>> {
        let known = self.incidents.get_mut(&attack.identity());
        let Some(incident) = known.filter(|incident| time <= incident.detected + WINDOW) else {
            self.incidents.insert(attack.identity(), Incident { detected: time, reported: None });
            return None;
        };
        incident.detected = time;
        if incident.reported.is_some_and(|reported| time < reported + BETWEEN_REMINDERS) {
            return None;
        }
        Some(match incident.reported.replace(time) {
            Some(_) => Event::Continues(attack),
            None => Event::Alarm(Alarm { time, attack, evidence: self.gather(time, &attack) }),
        })
    }

    fn gather(&mut self, time: Duration, attack: &Attack) -> Evidence {
        let (second, alarms) = self.gathered;
        self.gathered = if second == time.as_secs() { (second, alarms + 1) } else { (time.as_secs(), 1) };
        if self.gathered.1 <= GATHERED_PER_SECOND { self.past.evidence(attack) } else { Evidence::default() }
    }
}
