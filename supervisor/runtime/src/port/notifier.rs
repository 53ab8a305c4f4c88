//! What a port has to tell the operator.

use std::sync::{Mutex, mpsc};

use armwarden_supervisor::{Severity, TokenBucket};

use crate::uptime;

/// Each kind of notice is logged in bursts of this many, and then one a second.
const NOTICE_BURST: u32 = 32;

/// Those of one port, on their way to the log.
pub type Notices = mpsc::Receiver<(Severity, String)>;

/// Notices of one kind. Others can cause them at will, so their rate is limited.
pub struct Notifier {
    notices: mpsc::SyncSender<(Severity, String)>,
    /// With the number that were left out since the last.
    allowance: Mutex<(TokenBucket<1, NOTICE_BURST>, u64)>,
}

impl Notifier {
    /// One of each of `N` kinds, and where their notices arrive.
    pub fn several<const N: usize>() -> ([Self; N], Notices) {
        let (sender, notices) = mpsc::sync_channel((N + 1) * NOTICE_BURST as usize);
        (std::array::from_fn(|_| Self { notices: sender.clone(), allowance: Mutex::default() }), notices)
    }

    pub fn post(&self, severity: Severity, mut text: String) {
        let Ok(mut guard) = self.allowance.lock() else { return };
        let (allowance, left_out) = &mut *guard;
        if *left_out > 0 {
            text += &format!(" (and {left_out} more were not logged)");
        }
        let posted = allowance.take(uptime()) && self.notices.try_send((severity, text)).is_ok();
        *left_out = if posted { 0 } else { *left_out + 1 };
    }
}
