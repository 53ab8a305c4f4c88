//! Network flows, and the deep belief network that classifies them.

mod class;
mod connection;
mod data;
mod detect;
mod encoding;
mod error;
mod evaluation;
mod flows;
pub mod lan;
mod model;
mod nominal;
mod novelty;
mod rbm;
mod recipe;
pub mod response;
mod sentry;
mod site;
mod table;
mod training;

pub use class::{Class, Judgement, Label};
pub use connection::{Connection, Content, Traffic};
pub use data::{Dataset, Example, FlowWriter, MAX_DATA_BYTES, MAX_ROWS};
pub use detect::{Alarm, Attack, Detector, Event, Evidence, KeptFrame, Kind, Scored};
pub use encoding::{Coding, Scaling};
pub use error::Error;
pub use evaluation::Evaluation;
pub use flows::{
    Capture, CaptureError, Ending, Flow, Frame, Link, Sample, Segment, Tracker, Volume, write_capture,
};
pub use model::Model;
pub use nominal::{Flag, Protocol, Service};
pub use novelty::{MIN_HEALTHY, NOVELTY_SHARE, Surge};
pub use recipe::{Recipe, Settings};
pub use sentry::{Blocked, Duty, Glance, Incident, IntrusionDetector, MOST_INCIDENTS, Overview, Review};
pub use site::{Marks, Survey, SurveyError};
pub use table::ScoredWriter;
