//! From scores to flags, blame and alarms.

use crate::Verdict;

/// The most signals that are named.
const BLAMED: usize = 3;
/// A signal is named if it has this share of the guiltiest one's guilt.
const ACCOMPLICE: f32 = 0.5;

/// Raises an alarm when flags last.
pub struct Debouncer {
    reason: &'static str,
    flags_to_alarm: usize,
    /// Flags in a row.
    flags: usize,
}

impl Debouncer {
    /// One that raises an alarm at `flags_to_alarm` flags in a row.
    pub fn new(reason: &'static str, flags_to_alarm: usize) -> Self {
        Self { reason, flags_to_alarm, flags: 0 }
    }

    /// Whether its last verdict was a flag.
    pub fn is_flagging(&self) -> bool {
        self.flags > 0
    }

    /// On the next `score`, in which each of the `signals` has its `guilt`.
    pub fn verdict(&mut self, score: f32, signals: &[String], guilt: &[f32]) -> Verdict {
        if score < 1.0 {
            self.flags = 0;
            return Verdict { score, ..Verdict::default() };
        }
        self.flags += 1;
        let mut ranked = Vec::from_iter(signals.iter().zip(guilt.iter().copied()));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let guilty = ranked.iter().take(BLAMED).filter(|(_, guilt)| *guilt >= ACCOMPLICE * ranked[0].1);
        let blame = guilty.map(|&(signal, _)| signal.clone()).collect();
        Verdict {
            class: 1,
            score,
            alarm: self.flags >= self.flags_to_alarm,
            blame,
            reason: self.reason.into(),
        }
    }
}
