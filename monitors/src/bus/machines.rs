//! Which machine a frame is from, by the values that each has sent under its identifier.

use std::collections::BTreeMap;
use std::sync::Arc;

use armwarden_learning::ModelFile;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::{About, Error, Message, Method, Sample, Verdict, Watch};

/// The length, and the 16 halves of bytes.
const PARTS: usize = 17;

pub struct Machines {
    senders: BTreeMap<Key, Vec<Sender>>,
    names: Vec<String>,
}

/// A machine that uses an identifier.
#[derive(Serialize, Deserialize)]
struct Sender {
    class: usize,
    /// For each part of a frame, a bit for each value that it has had.
    seen: [u16; PARTS],
}

fn parts(frame: &Message) -> impl Iterator<Item = u16> {
    let halves = frame.data.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    halves.chain([frame.length.min(15)]).map(|value| 1 << value)
}

impl Sender {
    /// In bits, if the values that it has had are alike in chance, and any other is rare.
    fn surprise(&self, frame: &Message) -> f32 {
        let bits = |(value, seen): (u16, u16)| {
            if seen & value == 0 { 10.0 } else { (seen.count_ones() as f32).log2() }
        };
        parts(frame).zip(self.seen).map(bits).sum()
    }
}

impl Machines {
    pub fn train(about: &About, by_class: &BTreeMap<usize, Vec<Message>>) -> Result<Self, Error> {
        if by_class.len() < 2 {
            return Err(Error::Data(
                "no frame is healthy; give healthy frames, or those of two machines or more".into(),
            ));
        }
        let mut senders = BTreeMap::<Key, Vec<Sender>>::new();
        for (&class, frames) in by_class {
            let mut seen = BTreeMap::<Key, [u16; PARTS]>::new();
            for frame in frames {
                let seen = seen.entry(Key::of(frame)).or_default();
                seen.iter_mut().zip(parts(frame)).for_each(|(seen, value)| *seen |= value);
            }
            super::check_count(seen.len())?;
            seen.into_iter()
                .for_each(|(key, seen)| senders.entry(key).or_default().push(Sender { class, seen }));
        }
        Ok(Self { senders, names: about.classes.clone() })
    }

    pub fn load(about: &About, file: &ModelFile) -> Result<Self, Error> {
        let senders: Vec<(Key, Vec<Sender>)> = file.get("senders")?;
        if !senders.iter().flat_map(|it| &it.1).all(|sender| (1..about.classes.len()).contains(&sender.class))
        {
            return Err(file.damaged("a machine has no name").into());
        }
        Ok(Self { senders: senders.into_iter().collect(), names: about.classes.clone() })
    }
}

impl Method for Machines {
    fn names_classes(&self) -> bool {
        true
    }

    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        Box::new(Naming(self))
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("machines", &true);
        file.put("senders", &Vec::from_iter(&self.senders));
    }

    fn describe(&self) -> Vec<String> {
        let count = |class| self.senders.values().flatten().filter(|sender| sender.class == class).count();
        (1..self.names.len())
            .map(|class| format!("{}: {} identifiers", self.names[class], count(class)))
            .collect()
    }
}

struct Naming(Arc<Machines>);

impl Watch for Naming {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let Sample::Frame(frame) = sample else { return None };
        let key = Key::of(frame);
        let senders = self.0.senders.get(&key).into_iter().flatten();
        let likeliest = senders.min_by(|a, b| a.surprise(frame).total_cmp(&b.surprise(frame)));
        Some(likeliest.map_or_else(Verdict::default, |&Sender { class, .. }| Verdict {
            class,
            score: 1.0,
            alarm: false,
            blame: vec![key.to_string()],
            reason: format!("looks like {}", self.0.names[class]),
        }))
    }
}
