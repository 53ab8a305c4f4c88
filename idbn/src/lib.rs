//! Network flows, and the deep belief network that classifies them.

mod class;
mod connection;
mod data;
mod detect;
mod encoding;
mod error;
mod evaluation;
mod flows;
mod intrusion_detector;
pub mod lan;
mod model;
mod nominal;
mod novelty;
mod rbm;
mod recipe;
pub mod response;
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
pub use intrusion_detector::{
    Blocked, FlowSummary, Incident, IntrusionDetector, MOST_INCIDENTS, Overview, Response, Review,
};
pub use model::Model;
pub use nominal::{Flag, Protocol, Service};
pub use novelty::{MIN_HEALTHY, NOVELTY_SHARE, Surge};
pub use recipe::{Recipe, Settings};
pub use site::{BaselineError, SiteBaseline, TestScores};
pub use table::ScoredWriter;
