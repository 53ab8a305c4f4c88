//! One run's rows or frames, in memory.

use std::ops::Range;

use armwarden_canbridge::{Frame, FrameKind};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The signal that numbers the work cycles. Where there is one, it is the first.
pub const CYCLE: &str = "cycle";

/// A sample's place in its stream's classes, if that is known.
pub type Label = Option<u8>;

/// As much of a CAN frame as the monitors look at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// Which bus. In a cell, 0 is the planner's and 1 the drives'.
    pub bus: u8,
    /// The identifier. As in SocketCAN, bit 31 marks a long one, and bit 30 a remote frame.
    pub id: u32,
    /// The length of the payload.
    pub length: u8,
    /// Its first bytes, filled up with zeros.
    pub data: [u8; 8],
}

impl Message {
    /// None for an error frame, which no node has sent.
    pub fn of(bus: u8, frame: &Frame) -> Option<Self> {
        let id =
            frame.id | u32::from(frame.extended) << 31 | u32::from(frame.kind == FrameKind::Remote) << 30;
        let data = std::array::from_fn(|place| frame.data.get(place).copied().unwrap_or(0));
        (frame.kind != FrameKind::Error).then_some(Self { bus, id, length: frame.data.len() as u8, data })
    }
}

/// One moment of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample<'a> {
    /// A finite value for each signal.
    Row(&'a [f32]),
    /// A frame.
    Frame(&'a Message),
}

/// Either rows or frames, in the order of their times.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stream {
    /// What messages call it.
    pub name: String,
    /// The names of a row's values; none if it has frames.
    pub signals: Vec<String>,
    /// What its labels stand for. The first is `normal`.
    pub classes: Vec<String>,
    /// Of each sample, in seconds. Where a table has no such number, the row's own.
    pub times: Vec<f64>,
    /// Of each sample.
    pub labels: Vec<Label>,
    values: Vec<f32>,
    frames: Vec<Message>,
}

impl Stream {
    /// With no samples yet. With no `signals`, it is for frames.
    pub fn new(name: &str, signals: Vec<String>) -> Self {
        Self { name: name.into(), signals, classes: vec!["normal".into()], ..Self::default() }
    }

    /// Add a sample of the sort that it is for.
    pub fn push(&mut self, t: f64, sample: Sample, label: Label) {
        self.times.push(t);
        self.labels.push(label);
        match sample {
            Sample::Row(values) => self.values.extend(values),
            Sample::Frame(frame) => self.frames.push(*frame),
        }
    }

    /// Move the frames of each bus to the one that stands at its place in `numbers`.
    pub(crate) fn renumber_buses(&mut self, numbers: &[u8]) {
        self.frames.iter_mut().for_each(|frame| frame.bus = numbers[usize::from(frame.bus)]);
    }

    /// The label of the class with this name, which is added if it is new and there is room.
    pub fn label(&mut self, class: &str) -> Label {
        let place = self.classes.iter().position(|known| known == class).unwrap_or(self.classes.len());
        let label = place.try_into().ok()?;
        self.classes.resize(self.classes.len().max(place + 1), class.into());
        Some(label)
    }

    /// How many samples it has.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Its rows.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.signals.len().max(1))
    }

    /// Its frames.
    pub fn frames(&self) -> &[Message] {
        &self.frames
    }

    /// Whichever it has, with their times.
    pub fn samples(&self) -> impl Iterator<Item = (f64, Sample<'_>)> {
        self.times
            .iter()
            .copied()
            .zip(self.rows().map(Sample::Row).chain(self.frames.iter().map(Sample::Frame)))
    }

    /// Whether this sample is known to be part of an attack.
    pub fn is_attack(&self, sample: usize) -> bool {
        self.labels[sample].is_some_and(|class| class > 0)
    }

    /// Some of its samples, as far as it has them.
    pub fn part(&self, range: Range<usize>) -> Self {
        let mut part = Self { classes: self.classes.clone(), ..Self::new(&self.name, self.signals.clone()) };
        let samples = self.samples().zip(&self.labels).take(range.end).skip(range.start);
        samples.for_each(|((t, sample), &label)| part.push(t, sample, label));
        part
    }

    /// The stretches that have no labelled attack, each as a run of its own.
    pub fn healthy_parts(&self) -> Vec<Self> {
        let mut parts = Vec::<Self>::new();
        for (place, (t, sample)) in self.samples().enumerate().filter(|(place, _)| !self.is_attack(*place)) {
            if parts.is_empty() || self.is_attack(place - 1) {
                parts.push(Self::new(&self.name, self.signals.clone()));
            }
            if let Some(part) = parts.last_mut() {
                part.push(t, sample, self.labels[place]);
            }
        }
        parts
    }

    /// With these `signals` in this order, in any letter case, and with labels that go on from these `classes`.
    pub fn aligned(mut self, signals: &[String], classes: &[String]) -> Result<Self, Error> {
        if self.signals != signals {
            let place = |wanted: &String| {
                self.signals.iter().position(|it| it.to_lowercase() == wanted.to_lowercase()).ok_or_else(
                    || {
                        Error::Data(format!(
                            "{} has no column {wanted:?}; give files with the same signals",
                            self.name
                        ))
                    },
                )
            };
            let places = signals.iter().map(place).collect::<Result<Vec<_>, _>>()?;
            self.values = self.rows().flat_map(|row| places.iter().map(|&place| row[place])).collect();
            self.signals = signals.into();
        }
        let own = std::mem::replace(&mut self.classes, classes.into());
        let labels: Vec<_> = own.iter().map(|class| self.label(class)).collect();
        self.labels.iter_mut().for_each(|label| *label = label.and_then(|own| labels[usize::from(own)]));
        Ok(self)
    }
}
