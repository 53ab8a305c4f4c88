//! Tells systemd that the supervisor is ready, what it is doing, and that its control thread is alive.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::control::Snapshot;

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Each message waits for a new snapshot, which only a cycle that has ended can give.
/// Outside systemd nothing is sent.
pub async fn notify(mut snapshots: watch::Receiver<Option<Snapshot>>) {
    let pause = sd_notify::watchdog_enabled().map_or(LONGEST_PAUSE, |limit| LONGEST_PAUSE.min(limit / 4));
    let mut told_ready = false;
    while snapshots.changed().await.is_ok() {
        let Some((mode, cause)) = snapshots.borrow().as_ref().map(|now| (now.status.mode, now.status.cause))
        else {
            continue;
        };
        let status = cause.map_or(mode.to_string(), |cause| format!("{mode}: {}", cause.name()));
        // Sending blocks if systemd is not reading.
        let sent = spawn_blocking(move || {
            let states = [NotifyState::Ready, NotifyState::Watchdog, NotifyState::Status(&status)];
            sd_notify::notify(&states[usize::from(told_ready)..])
        });
        told_ready |= matches!(sent.await, Ok(Ok(())));
        sleep(pause).await;
        snapshots.mark_unchanged();
    }
}
