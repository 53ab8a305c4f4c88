//! The model for live traffic: the one that is shipped, and its adaptation to a site.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    Attack, Capture, CaptureError, Class, Connection, Dataset, Detector, Error, Event, Example, Label, Model,
    NOVELTY_SHARE, lan,
};

/// `models/README.md` says how it was made, and from whose data.
const SHIPPED: &[u8] = include_bytes!("../models/live.safetensors");

/// How many of a site's flows are learned from, however long its capture.
const SITE_ROWS: usize = 20_000;
/// How many rows its false detections make up, however few they are.
const MISTAKE_ROWS: usize = 2000;

/// A model that was adapted to a site.
#[derive(Clone, Debug)]
pub struct Adapted {
    /// The new model.
    pub model: Model,
    /// How many flows the capture had.
    pub flows: u64,
    /// The alarms that the old model raised on the capture. The new one was taught that they are healthy,
    /// so show them to the user.
    pub unlearned: Vec<Attack>,
}

/// Why a model could not be adapted.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the inner errors say it")]
pub enum AdaptError {
    #[error(transparent)]
    Capture(#[from] CaptureError),
    #[error(transparent)]
    Model(#[from] Error),
}

impl Model {
    /// The live model, trained on NSL-KDD's header features and on the simulated network.
    pub fn shipped() -> Self {
        Self::from_bytes("the shipped model", SHIPPED).expect("the tests load the shipped model")
    }

    /// Adapt to the site whose `healthy` capture `name` describes.
    ///
    /// Novelty is measured from the site's flows from then on. If the capture raises an alarm, the network
    /// is also trained anew, on the site's flows and the simulated network's, which takes some seconds.
    pub fn adapted(&self, name: &str, healthy: Capture, seed: u64) -> Result<Adapted, AdaptError> {
        let (mut rows, mut mistakes) = (Reservoir::new(SITE_ROWS, seed), Reservoir::new(MISTAKE_ROWS, seed));
        let (mut flows, mut unlearned) = (0, Vec::new());
        let mut note = |event: Event| match event {
            Event::Flow(scored) => {
                flows += u64::from(scored.sample.first);
                rows.offer(scored.sample.connection);
                if scored.detection.is_some() {
                    mistakes.offer(scored.sample.connection);
                }
            }
            Event::Alarm(alarm) if !unlearned.contains(&alarm.attack) => unlearned.push(alarm.attack),
            Event::Alarm(_) | Event::Continues(_) => {}
        };
        let mut detector = Detector::new(self.clone())?;
        healthy.read(|frame| _ = detector.handle(frame, &mut note))?;
        detector.finish(&mut note);

        let (mut model, mut rows) = (self.clone(), rows.kept);
        if !unlearned.is_empty() {
            rows.extend(mistakes.kept.iter().cycle().take(MISTAKE_ROWS));
            let normal = |&connection| Example { connection, label: Label::Class(Class::Normal) };
            let site = Dataset::new(name, rows.iter().map(normal).collect());
            model = Self::train(&[lan::lessons(seed), site], self.settings(), seed, || ())?;
        }
        model.fit_novelty(name, &rows, NOVELTY_SHARE)?;
        Ok(Adapted { model, flows, unlearned })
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
