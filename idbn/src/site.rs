//! The model for live traffic: the one that is shipped, and what it learns at a site.

use std::fmt;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::lan::{self, Intrusion, Lan, Method, hosts};
use crate::{
    Alarm, Attack, Capture, CaptureError, Class, Connection, Dataset, Detector, Error, Event, Example, Kind,
    Label, Model, NOVELTY_SHARE,
};

/// `models/README.md` says how it was made, and from whose data.
const SHIPPED: &[u8] = include_bytes!("../models/live.safetensors");

/// How many of a site's flows are learned from, however long its captures.
const SITE_ROWS: usize = 20_000;
/// How many rows the reviewed flows make up in training, however few they are.
const REVIEWED_ROWS: usize = 2000;
/// Each simulated attack of the test is tried on this many networks.
const TEST_NETWORKS: u64 = 3;
/// Two flows are enough for an alarm, so a model that is going blind shows first in its share of them.
const TEST_RECALL: f64 = 0.8;

/// A site's healthy flows, and the alarms that a model raises on them.
pub struct SiteBaseline {
    model: Model,
    rows: Reservoir,
    /// How many flows they had.
    pub flows: u64,
    /// The alarms that they raise.
    pub alarms: Vec<Attack>,
}

impl SiteBaseline {
    /// An empty one.
    pub fn new(model: &Model, seed: u64) -> Self {
        Self { model: model.clone(), rows: Reservoir::new(SITE_ROWS, seed), flows: 0, alarms: Vec::new() }
    }

    /// Add the flows that an earlier baseline kept.
    pub fn recall(&mut self, earlier: &Dataset) {
        earlier.examples.iter().for_each(|example| self.rows.offer(example.connection));
    }

    /// Add a capture.
    pub fn read(&mut self, healthy: Capture) -> Result<(), BaselineError> {
        let mut detector = Detector::new(self.model.clone())?;
        healthy.read(|frame| _ = detector.handle(frame, &mut |event| self.note(event)))?;
        detector.finish(&mut |event| self.note(event));
        Ok(())
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Flow(scored) => {
                self.flows += u64::from(scored.sample.first);
                self.rows.offer(scored.sample.connection);
            }
            Event::Alarm(Alarm { attack, .. }) => {
                let is_new = self.alarms.iter().all(|known| known.identity() != attack.identity());
                self.alarms.extend(is_new.then_some(attack));
            }
            Event::Continues(_) => {}
        }
    }

    /// An even sample of the site's flows.
    pub fn healthy(&self, name: &str) -> Dataset {
        let normal = |&connection| Example { connection, label: Label::Class(Class::Normal) };
        Dataset::new(name, self.rows.kept.iter().map(normal).collect())
    }

    /// The model for this site. Novelty is measured from the site's flows, and a host that raised an alarm
    /// raises none of that kind again. The network stays as it is: trained to ignore one host's sweep, it would
    /// ignore every other's.
    pub fn adapted(&self, name: &str) -> Result<Model, Error> {
        let new = self.alarms.iter().filter_map(|attack| Some((attack.kind, attack.source?)));
        let familiar = self.model.familiar.iter().copied().chain(new).collect();
        Model { familiar, ..self.model.clone() }.at_home_in(&[&self.healthy(name)])
    }
}

/// Why a capture could not be added to a baseline.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the inner errors say it")]
pub enum BaselineError {
    #[error(transparent)]
    Capture(#[from] CaptureError),
    #[error(transparent)]
    Model(#[from] Error),
}

/// How well a model does its job, on simulated networks that no training sees, and on reviewed flows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct TestScores {
    /// Simulated attacks that raised their alarm in time, and most of whose flows it flags.
    pub caught: usize,
    /// Out of so many.
    pub attacks: usize,
    /// Alarms that none of them explains.
    pub false_alarms: usize,
    /// Reviewed flows that it takes for an attack, or for none, as the operator did.
    pub agreed: usize,
    /// Out of so many.
    pub reviewed: usize,
}

impl TestScores {
    /// On each count by itself: learning to ignore one host must not be paid for with missed attacks.
    pub fn are_no_worse_than(&self, old: &Self) -> bool {
        self.caught >= old.caught && self.false_alarms <= old.false_alarms && self.agreed >= old.agreed
    }
}

impl fmt::Display for TestScores {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { caught, attacks, false_alarms, agreed, reviewed } = self;
        write!(f, "catches {caught} of {attacks} simulated attacks, with {false_alarms} false alarm(s)")?;
        if *reviewed > 0 {
            write!(f, ", and agrees with {agreed} of {reviewed} reviewed flows")?;
        }
        Ok(())
    }
}

impl Model {
    /// The live model, trained on NSL-KDD's header features and on the simulated network.
    pub fn shipped() -> Self {
        Self::from_bytes("the shipped model", SHIPPED).expect("the tests load the shipped model")
    }

    fn among_strangers(&self) -> Self {
        Self { familiar: Vec::new(), ..self.clone() }
    }

    /// With novelty measured from the healthy flows in `data`.
    fn at_home_in(mut self, data: &[&Dataset]) -> Result<Self, Error> {
        let examples = data.iter().flat_map(|data| &data.examples);
        let rows: Vec<_> = examples.filter(|row| !row.label.is_attack()).map(|row| row.connection).collect();
        let names: Vec<_> = data.iter().map(|data| data.source.name.as_str()).collect();
        self.fit_novelty(&names.join(", "), &rows, NOVELTY_SHARE).map(|()| self)
    }

    /// A new network with the same settings, trained on the simulated network, a `site`'s healthy flows and
    /// the `reviewed` ones. It takes some seconds.
    pub fn retrained(&self, site: Option<&Dataset>, reviewed: &[Example], seed: u64) -> Result<Self, Error> {
        let rows = reviewed.iter().cycle().take(reviewed.len().max(REVIEWED_ROWS));
        let reviewed = Dataset::new("the reviewed flows", rows.copied().collect());
        let local = [site, Some(&reviewed)].into_iter().flatten().filter(|data| !data.examples.is_empty());
        let data: Vec<_> = [lan::training_set(seed)].into_iter().chain(local.clone().cloned()).collect();
        let model =
            Self { familiar: self.familiar.clone(), ..Self::train(&data, self.settings(), seed, || ())? };
        if site.is_some() { model.at_home_in(&local.collect::<Vec<_>>()) } else { Ok(model) }
    }

    /// Score it on the simulated attacks and healthy networks, and on the `reviewed` flows.
    pub fn test_scores(&self, reviewed: &[Example]) -> Result<TestScores, Error> {
        let agrees =
            |row: &&Example| self.classify(&row.connection).class.is_attack() == row.label.is_attack();
        let agreed = reviewed.iter().filter(agrees).count();
        let mut marks =
            TestScores { caught: 0, attacks: 0, false_alarms: 0, agreed, reviewed: reviewed.len() };
        for (method, seed) in Method::all().flat_map(|method| (0..TEST_NETWORKS).map(move |n| (method, n))) {
            let (kinds, recall) = self.under(method, seed)?;
            let alarmed = kinds.contains(&method.kind());
            marks.attacks += 1;
            marks.caught += usize::from(alarmed && recall >= TEST_RECALL);
            marks.false_alarms += kinds.len() - usize::from(alarmed);
        }
        Ok(marks)
    }

    /// The alarms on a simulated attack, and the share of its flows that are taken for one.
    fn under(&self, method: Method, seed: u64) -> Result<(Vec<Kind>, f64), Error> {
        let attack = Intrusion::typical(method, Duration::from_secs(5), method.kind().time_to_alarm());
        let (mut lan, mut kinds, mut verdicts) = (Lan::cell(seed).with_office(5), Vec::new(), [0_u32; 2]);
        lan.launch(attack);
        let mut detector = Detector::new(self.among_strangers())?;
        for frame in lan.until(attack.start + attack.lasts) {
            detector.handle(frame.frame(), &mut |event| match event {
                Event::Alarm(alarm) => kinds.push(alarm.attack.kind),
                Event::Flow(scored) if hosts::is_hostile(scored.sample.flow.originator.ip()) => {
                    verdicts[usize::from(scored.judgement.class.is_attack())] += 1;
                }
                Event::Flow(_) | Event::Continues(_) => {}
            });
        }
        Ok((kinds, f64::from(verdicts[1]) / f64::from(verdicts[0] + verdicts[1])))
    }
}

/// An even sample of however many connections come.
struct Reservoir {
    kept: Vec<Connection>,
    capacity: usize,
    offered: u64,
    random: ChaCha8Rng,
}

impl Reservoir {
    fn new(capacity: usize, seed: u64) -> Self {
        Self { kept: Vec::new(), capacity, offered: 0, random: ChaCha8Rng::seed_from_u64(seed) }
    }

    fn offer(&mut self, connection: Connection) {
        self.offered += 1;
        if self.kept.len() < self.capacity {
            self.kept.push(connection);
        } else if let Some(kept) = self.kept.get_mut(self.random.random_range(0..self.offered) as usize) {
            *kept = connection;
        }
    }
}
