//! Scores a model on labelled connections.

use armwarden_learning::Confusion;

use crate::class::{Class, Label};
use crate::data::Dataset;
use crate::error::Error;
use crate::model::Model;

/// A model's verdicts beside the truth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evaluation {
    /// The five classes, or only normal and anomaly if the data or the model has no families.
    pub classes: Vec<&'static str>,
    /// In the order of `classes`.
    pub confusion: Confusion,
    /// The same for the network alone, if the model also has a novelty score.
    pub without_novelty: Option<Confusion>,
}

impl Model {
    /// Classifies all of `data`, as one stream.
    pub fn evaluate(&self, data: &Dataset) -> Result<Evaluation, Error> {
        if self.uses_content() && !data.has_content() {
            return Err(Error::NoContent);
        }
        let families = self.knows_families() && data.examples.iter().all(|row| row.label.class().is_some());
        let classes = match families {
            true => Class::ALL.map(Class::name).to_vec(),
            false => vec![Class::Normal.name(), Label::Anomaly.name()],
        };
        let place = |label: Label| match label.class() {
            Some(class) if families => class as usize,
            _ => usize::from(label.is_attack()),
        };
        let confusion = |model: &Self| {
            let (mut confusion, mut surge) = (Confusion::new(classes.len()), model.surge());
            for example in &data.examples {
                let verdict = surge.weigh(model.classify(&example.connection)).class;
                confusion.add(place(example.label), place(Label::Class(verdict)));
            }
            confusion
        };
        let without_novelty =
            self.novelty.is_some().then(|| confusion(&Self { novelty: None, ..self.clone() }));
        Ok(Evaluation { confusion: confusion(self), without_novelty, classes })
    }
}
