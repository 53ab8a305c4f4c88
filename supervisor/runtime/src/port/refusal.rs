//! Reading a line's JSON, and saying why a line is refused.

use armwarden_supervisor::network;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In characters. A reason may quote the peer's own text.
const LONGEST_REASON: usize = 200;

/// Why a line was not taken in, or a connection ends.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub(crate) seq: Option<u64>,
    pub(crate) code: Code,
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Version,
    Hello,
    Occupied,
    Oversized,
    UnknownType,
    UnknownField,
    Length,
    Rate,
    Silent,
    Part,
    Clock,
    Frozen,
    #[serde(untagged)]
    Core(network::Refusal),
}

impl Refusal {
    /// As that of the line with this number.
    pub(crate) fn of(self, seq: u64) -> Self {
        Self { seq: Some(seq), ..self }
    }
}

impl From<network::Refusal> for Refusal {
    fn from(refusal: network::Refusal) -> Self {
        Code::Core(refusal).because(refusal)
    }
}

impl Code {
    pub const MALFORMED: Self = Self::Core(network::Refusal::Malformed);

    pub fn because(self, reason: impl ToString) -> Refusal {
        Refusal { seq: None, code: self, reason: one_line(&reason.to_string()) }
    }
}

/// A peer's `text`, cut to one short line.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").chars().take(LONGEST_REASON).collect()
}

/// Read one `line` of a protocol that has this `version`.
pub fn parse<T: DeserializeOwned>(line: &[u8], version: u64) -> Result<T, Refusal> {
    if !line.starts_with(b"{") {
        return Err(Code::MALFORMED.because("a line must be one JSON object"));
    }
    serde_json::from_slice(line).map_err(|error| explain(line, &error.to_string(), version))
}

pub fn wrong_version(ours: u64) -> Refusal {
    Code::Version.because(format!("this supervisor speaks version {ours} of the protocol, and no other"))
}

/// The refusal of a line that serde did not take.
fn explain(line: &[u8], error: &str, version: u64) -> Refusal {
    let loose: Value = serde_json::from_slice(line).unwrap_or_default();
    // Another version's hello may have other fields.
    let refusal = if loose["type"] == "hello" && loose["version"] != version {
        wrong_version(version)
    } else if let Some(rest) = error.strip_prefix("unknown variant") {
        Code::UnknownType.because(format!("unknown type{rest}"))
    } else if error.starts_with("unknown field") {
        Code::UnknownField.because(error)
    } else {
        Code::MALFORMED.because(error)
    };
    Refusal { seq: loose["seq"].as_u64(), ..refusal }
}
