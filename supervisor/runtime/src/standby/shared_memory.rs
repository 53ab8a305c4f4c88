//! The memory that the supervisor shares with its standby.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use armwarden_canbridge::bus::Fence;
use armwarden_supervisor::HANDOVER_BYTES;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::exchange::{Exchange, Word};
use crate::link::OUTBOX;

/// The most that a commit holds: a handover, and the cycle's frames.
pub const CONTENT_BYTES: usize = HANDOVER_BYTES + 80 * OUTBOX;

/// It holds only numbers, so any bytes are a value of it.
#[repr(C)]
pub struct SharedMemory {
    pub exchange: Exchange<AtomicU64, Fence, { CONTENT_BYTES / 8 }, OUTBOX>,
    /// The time by which the control thread will have sent its next frames, on the [`Clock`].
    pub deadline: AtomicU64,
    /// The standby counts this up for as long as it runs.
    pub heartbeat: AtomicU64,
}

impl SharedMemory {
    /// A file of zeros, to be mapped.
    pub fn create() -> io::Result<OwnedFd> {
        let file = memfd_create("armwarden-standby", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        ftruncate(&file, size_of::<Self>() as u64)?;
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(file)
    }

    /// Maps such a `file` for as long as the process lives.
    pub fn map(file: impl AsFd) -> io::Result<&'static Self> {
        if rustix::fs::fstat(&file)?.st_size != size_of::<Self>() as i64 {
            return Err(io::Error::other("the shared memory has another size"));
        }
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::POPULATE);
        // SAFETY: the mapping is new, aligned to a page, large enough, and never removed, and its file cannot shrink.
        // All that either process changes in it is atomic.
        #[allow(unsafe_code)]
        Ok(unsafe { &*mmap(std::ptr::null_mut(), size_of::<Self>(), access, flags, file, 0)?.cast() })
    }

    pub fn beat(&self) {
        self.heartbeat.set(self.heartbeat.get().wrapping_add(1));
    }
}

/// Turns instants into nanoseconds of the host's uptime, which mean the same to both processes.
#[derive(Clone, Copy)]
pub struct Clock {
    instant: Instant,
    uptime: Duration,
}

impl Clock {
    /// The two clocks are read together a few times, since this thread may be held up between them.
    pub fn new() -> Self {
        let read = |_| {
            let (instant, uptime) = (Instant::now(), crate::uptime());
            (instant.elapsed(), Self { instant, uptime })
        };
        let first = read(0);
        (1..4).map(read).fold(first, |best, next| if next.0 < best.0 { next } else { best }).1
    }

    pub fn nanoseconds(self, instant: Instant) -> u64 {
        (self.uptime + instant.saturating_duration_since(self.instant)).as_nanos() as u64
    }

    /// A time before this clock was made is taken to be that.
    pub fn instant(self, nanoseconds: u64) -> Instant {
        self.instant + Duration::from_nanos(nanoseconds).saturating_sub(self.uptime)
    }
}
