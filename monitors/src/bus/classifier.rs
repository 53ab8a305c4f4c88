//! The paper's classifier, which judges each frame on its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use armwarden_learning::candle::{self, Device, Tensor};
use armwarden_learning::{ModelFile, Network};

use super::evidence::Evidence;
use super::fitting::{Examples, fit};
use super::{Key, are_machines, labelled_frames, spread};
use crate::{About, Error, Message, Method, Sample, TrainingSet, Verdict, Watch};

/// Levenberg-Marquardt's Jacobian grows with the square of this.
const MOST_CLASSES: usize = 8;
/// About as many frames are trained on, shared evenly among the classes.
const EXAMPLES: usize = 3000;
/// The identifier's 32 bits, the bus, the length and 8 bytes.
const FEATURES: usize = 42;

pub struct Classifier {
    /// The features that vary in the training, which are the network's inputs.
    features: Vec<usize>,
    /// What each of its outputs stands for.
    classes: Vec<usize>,
    network: Network,
    names: Vec<String>,
}

impl Classifier {
    pub fn train(set: &TrainingSet) -> Result<Self, Error> {
        let by_class = labelled_frames(set.streams);
        if !(2..=MOST_CLASSES).contains(&by_class.len()) {
            return Err(Error::Data(format!(
                "this recipe needs 2 to {MOST_CLASSES} labelled classes; for healthy frames alone, use `default`"
            )));
        }
        let (mut training, mut validation) = (Vec::new(), Vec::new());
        for (output, frames) in (0..).zip(by_class.values()) {
            let [early, late] = draw(frames, EXAMPLES / by_class.len());
            training.extend(early.into_iter().map(|frame| (frame, output)));
            validation.extend(late.into_iter().map(|frame| (frame, output)));
        }
        let varies = |&place: &usize| {
            training.iter().any(|it| feature(&it.0, place) != feature(&training[0].0, place))
        };
        let features = Vec::from_iter((0..FEATURES).filter(varies));
        if features.is_empty() {
            return Err(Error::Data("all the frames are the same; give classes that differ".into()));
        }
        let examples = [examples(&training, &features)?, examples(&validation, &features)?];
        let network = fit(set.about.recipe == "paper-lm", by_class.len(), &examples, set.seed)?;
        Ok(Self {
            features,
            classes: by_class.into_keys().collect(),
            network,
            names: set.about.classes.clone(),
        })
    }

    pub fn load(about: &About, file: &ModelFile) -> Result<Self, Error> {
        let (features, classes): (Vec<usize>, Vec<usize>) = (file.get("features")?, file.get("classes")?);
        let fits = |list: &[usize], most, end| list.len() <= most && list.iter().all(|&it| it < end);
        if !fits(&features, FEATURES, FEATURES) || !fits(&classes, MOST_CLASSES, about.classes.len()) {
            return Err(file.damaged("its features or classes are out of range").into());
        }
        let network = Network::load("network", [features.len(), classes.len()], file)?;
        Ok(Self { features, classes, network, names: about.classes.clone() })
    }

    /// The likeliest class, and the odds of the likeliest other class against `normal`.
    fn classify(&self, frame: &Message) -> (usize, f32) {
        let (mut inputs, mut logits) = ([0.0; FEATURES], [0.0; MOST_CLASSES]);
        inputs.iter_mut().zip(&self.features).for_each(|(input, &place)| *input = feature(frame, place));
        self.network.apply(&inputs[..self.features.len()], &mut logits[..self.classes.len()]);
        let others = self.classes.iter().zip(logits).filter(|(class, _)| **class > 0);
        let Some((&class, logit)) = others.max_by(|a, b| a.1.total_cmp(&b.1)) else { return (0, 0.0) };
        let odds = if are_machines(&self.classes) { 1.0 } else { (logit - logits[0]).min(20.0).exp() };
        (if odds >= 1.0 { class } else { 0 }, odds)
    }
}

/// About `count` frames to train on, and as many later ones to validate on.
/// Each identifier gives the same number, so that the rare ones are learned too.
fn draw(frames: &[Message], count: usize) -> [Vec<Message>; 2] {
    let mut groups = BTreeMap::<Key, Vec<Message>>::new();
    frames.iter().for_each(|frame| groups.entry(Key::of(frame)).or_default().push(*frame));
    let groups = Vec::from_iter(groups.into_values());
    let (each, [mut early, mut late]) = ((count / groups.len()).max(1), [Vec::new(), Vec::new()]);
    for group in spread(&groups, groups.len().min(count)) {
        let (first, last) = group.split_at((group.len() * 85).div_ceil(100));
        early.extend(spread(first, each));
        late.extend(spread(if last.is_empty() { first } else { last }, each));
    }
    [early, late]
}

/// From -1 to 1.
fn feature(frame: &Message, place: usize) -> f32 {
    let share = match place {
        0..32 => (frame.id >> place & 1) as f32,
        32 => f32::from(frame.bus) / f32::from(frame.bus.saturating_add(1)),
        33 => f32::from(frame.length.min(8)) / 8.0,
        _ => f32::from(frame.data[place - 34]) / 255.0,
    };
    2.0 * share - 1.0
}

fn examples(frames: &[(Message, u32)], features: &[usize]) -> candle::Result<Examples> {
    let inputs = frames.iter().flat_map(|(frame, _)| features.iter().map(|&place| feature(frame, place)));
    Ok(Examples {
        inputs: Tensor::from_vec(inputs.collect(), (frames.len(), features.len()), &Device::Cpu)?,
        classes: Tensor::from_iter(frames.iter().map(|&(_, class)| class), &Device::Cpu)?,
    })
}

impl Method for Classifier {
    fn names_classes(&self) -> bool {
        true
    }

    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        Box::new(Classifying { classifier: self, evidence: Evidence::default() })
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("features", &self.features);
        file.put("classes", &self.classes);
        self.network.store("network", file);
    }

    fn describe(&self) -> Vec<String> {
        let names = Vec::from_iter(self.classes.iter().map(|&class| self.names[class].as_str()));
        vec![format!("a network of shape {:?} tells apart: {}", self.network.shape(), names.join(", "))]
    }
}

struct Classifying {
    classifier: Arc<Classifier>,
    evidence: Evidence,
}

impl Watch for Classifying {
    fn see(&mut self, t: f64, sample: Sample) -> Option<Verdict> {
        let Sample::Frame(frame) = sample else { return None };
        let (class, score) = self.classifier.classify(frame);
        let alarm = !are_machines(&self.classifier.classes) && self.evidence.weigh(t, class > 0);
        if class == 0 {
            return Some(Verdict { score, alarm, ..Verdict::default() });
        }
        let reason = format!("looks like {}", self.classifier.names[class]);
        Some(Verdict { class, score, alarm, blame: vec![Key::of(frame).to_string()], reason })
    }
}
