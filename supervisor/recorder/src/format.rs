//! What a recording holds: its topics, and the messages that are stored with names.

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use armwarden_config::Source;
use armwarden_supervisor::Severity;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::invalid;

/// The version of the layout. New topics, fields and variants do not change it.
pub const FORMAT: u32 = 3;

/// Far deeper than any of the core's types.
const MAX_DEPTH: usize = 64;

/// The first message of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The [`FORMAT`] that it was written in.
    pub format: u32,
    /// The release that wrote it.
    pub version: String,
    /// The cell's name.
    pub cell: String,
    /// The cell's fingerprint.
    pub fingerprint: String,
    /// The joints' names.
    pub joints: Vec<String>,
    /// For each joint, its drive's counts in one unit of position, speed and effort.
    #[serde(default)]
    pub counts_per_unit: Vec<[f64; 3]>,
    /// The cell's files.
    pub source: Source,
    /// The Unix time of the supervisor's start; 0 in a simulation. The files of one run share it.
    pub started_ns: u64,
    /// Cycles run before this file.
    pub earlier_cycles: u64,
    /// Cycles just before this file that were not recorded.
    pub lost_cycles: u64,
}

impl Header {
    /// When the supervisor started, in UTC and as RFC 3339 writes it; None in a simulation.
    pub fn started(&self) -> Option<String> {
        let time = UNIX_EPOCH + Duration::from_nanos(self.started_ns);
        (time != UNIX_EPOCH).then(|| humantime::format_rfc3339_millis(time).to_string())
    }
}

/// A line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// Seconds since the supervisor started.
    pub t: f64,
    /// How much attention it needs.
    pub severity: Severity,
    /// What happened, in plain words.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Header,
    /// A `Snapshot` of the core before the first cycle.
    State,
    /// The `Memory` that the supervisor started with, in the first file of a run.
    Memory,
    /// A `Status`, whenever more has changed than [`Topic::Samples`] tells.
    Status,
    /// The joints' numbers, for other programs to plot. Up to format 2 each cycle has them, and no samples.
    Joints,
    /// The same of every cycle, packed.
    Samples,
    /// The core's events in words. Only other programs read them, since the cycles hold the events.
    Events,
    /// What happened outside the core.
    Notes,
    /// The last message of each cycle.
    Cycles,
}

/// A topic's name, and how its messages are encoded.
pub(crate) struct Channel {
    pub topic: &'static str,
    pub encoding: &'static str,
    pub schema_name: &'static str,
    pub schema_encoding: &'static str,
    pub schema: &'static str,
}

impl Topic {
    /// In the order of their declaration.
    pub const ALL: [Self; 9] = [
        Self::Header,
        Self::State,
        Self::Memory,
        Self::Status,
        Self::Joints,
        Self::Samples,
        Self::Events,
        Self::Notes,
        Self::Cycles,
    ];

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|topic| topic.channel().topic.as_bytes() == name)
    }

    /// Both encodings are among those that Foxglove decodes by the schema alone.
    pub fn channel(self) -> Channel {
        let described = |encoding, schema_encoding| {
            move |topic, schema_name, schema| Channel {
                topic,
                encoding,
                schema_name,
                schema_encoding,
                schema,
            }
        };
        let (json, ros) = (described("json", "jsonschema"), described("ros1", "ros1msg"));
        let packed = |topic| ros(topic, "armwarden/Packed", include_str!("schemas/Packed.msg"));
        let note = |topic| json(topic, "armwarden/Note", include_str!("schemas/Note.json"));
        match self {
            Self::Header => json("/header", "armwarden/Header", include_str!("schemas/Header.json")),
            Self::State => packed("/state"),
            Self::Memory => packed("/memory"),
            Self::Status => packed("/status"),
            Self::Joints => ros("/joints", "armwarden/Joints", include_str!("schemas/Joints.msg")),
            Self::Samples => ros("/samples", "armwarden/Samples", include_str!("schemas/Samples.msg")),
            Self::Events => note("/events"),
            Self::Notes => note("/notes"),
            Self::Cycles => ros("/cycles", "armwarden/Cycle", include_str!("schemas/Cycle.msg")),
        }
    }
}

/// MessagePack with names. Unlike JSON, it keeps infinities and NaN.
pub(crate) fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(invalid)
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut deserializer).map_err(invalid)
}

/// 64 bits hold 584 years.
pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
