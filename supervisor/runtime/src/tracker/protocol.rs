//! The lines of the tracker's protocol.

use armwarden_config::{Cell, TrackerSettings};
use armwarden_dynamics::geometry::Capsule;
use armwarden_supervisor::tracker::Seen;
use serde::{Deserialize, Serialize};

use crate::port::refusal::{self, Code, Refusal};
use crate::port::{Protocol, Role};

const VERSION: u64 = 1;

pub const PROTOCOL: Protocol = Protocol {
    role: Role::Tracker,
    // It holds the most points that a scan may have, at full precision.
    longest_line: 1 << 18,
    is_hello: |line| Ok(Report::parse(line)?.is_none()),
};

/// A line from the tracker.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
enum Request {
    Hello { version: u64 },
    Report { t: f64, capsules: Option<Vec<Capsule>>, points: Option<Vec<[f32; 2]>>, blind: Option<String> },
}

/// What a tracker has measured.
pub struct Report {
    /// When, in s since 1970.
    pub t: f64,
    pub seen: Seen,
    /// Why it is blind, if it is.
    pub reason: Option<String>,
}

/// A line to the tracker, other than a refusal.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Reply {
    Welcome { version: u64, cell: String, fingerprint: String, timeout: f64, clock_error: f64 },
    Accepted,
}

impl Report {
    /// Read one line, or say why it is refused. None is a hello.
    pub fn parse(line: &[u8]) -> Result<Option<Self>, Refusal> {
        match refusal::parse(line, VERSION)? {
            Request::Hello { version: VERSION } => Ok(None),
            Request::Hello { .. } => Err(refusal::wrong_version(VERSION)),
            Request::Report { t, capsules, points, blind } => {
                let seen = match (capsules, points, &blind) {
                    (Some(capsules), None, None) => Seen::Capsules(capsules),
                    (None, Some(points), None) => Seen::Scan(points),
                    (None, None, Some(_)) => Seen::Blind,
                    _ => {
                        let reason = "a report has exactly one of `capsules`, `points` and `blind`";
                        return Err(Code::MALFORMED.because(reason));
                    }
                };
                Ok(Some(Self { t, seen, reason: blind.as_deref().map(refusal::one_line) }))
            }
        }
    }
}

impl Reply {
    pub fn welcome(cell: &Cell, tracker: &TrackerSettings) -> Self {
        Self::Welcome {
            version: VERSION,
            cell: cell.name.clone(),
            fingerprint: cell.fingerprint(),
            timeout: tracker.timeout.as_secs_f64(),
            clock_error: tracker.clock_error.as_secs_f64(),
        }
    }
}
