//! Scored flows as a table that people can read, label and train on.

use std::fmt::Display;
use std::io::{self, Write};

use crate::{Class, FlowWriter, Label, Scored};

const TITLES: [&str; 10] = [
    "flow",
    "start",
    "source",
    "source_port",
    "destination",
    "destination_port",
    "state",
    "verdict",
    "novelty",
    "detection",
];

/// Writes a row for each look at a flow: its ends, the verdicts on it, and its features.
pub struct ScoredWriter<W: Write>(FlowWriter<W>);

impl<W: Write> ScoredWriter<W> {
    /// Start with the titles.
    pub fn new(out: W) -> io::Result<Self> {
        FlowWriter::new(out, &TITLES).map(Self)
    }

    /// `truth` is what a person says that the flow is. A row without is never trained on.
    pub fn write(&mut self, scored: &Scored, truth: Option<Class>) -> io::Result<()> {
        let Scored { sample, judgement, detection } = scored;
        let flow = &sample.flow;
        let cells: [&dyn Display; TITLES.len()] = [
            &flow.id,
            &format_args!("{:.6}", flow.start.as_secs_f64()),
            &flow.originator.ip(),
            &flow.originator.port(),
            &flow.responder.ip(),
            &flow.responder.port(),
            &flow.state(),
            &judgement.class,
            &format_args!("{:.2}", judgement.novelty),
            &detection.map_or("", |attack| attack.kind.class().name()),
        ];
        self.0.write(&cells, &sample.connection, truth.map(Label::Class))
    }

    /// Write out what is buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
