//! What the operating system grants a control loop: priority, locked memory, clocks and signals.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use rustix::mm::{MlockAllFlags, mlockall};
use rustix::thread::disable_transparent_huge_pages;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use thread_priority::{
    RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy, set_thread_priority_and_policy,
    thread_native_id,
};

/// Which real-time measures are in force.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RealTime {
    /// The thread runs under `SCHED_FIFO`.
    pub priority: bool,
    /// The process's memory cannot be paged out.
    pub locked_memory: bool,
}

impl RealTime {
    /// Just below the kernel's threaded interrupt handlers, which deliver our frames.
    pub const STANDBY_PRIORITY: u8 = 49;
    /// Below that, so that a control thread which never sleeps cannot keep the standby from its core.
    pub const CONTROL_PRIORITY: u8 = 48;

    /// Ask for this `priority` for the calling thread, and to lock the memory that is mapped so far.
    pub fn request(priority: u8) -> Self {
        let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
        let raise = |level| {
            set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Crossplatform(level), policy)
        };
        // To merge pages into a huge one, the kernel takes them away for a while, however they are locked.
        _ = disable_transparent_huge_pages(true);
        Self {
            priority: priority.try_into().is_ok_and(|level| raise(level).is_ok()),
            // The control thread maps nothing later, and locking what others do could make them fail.
            locked_memory: mlockall(MlockAllFlags::CURRENT).is_ok(),
        }
    }

    /// What a control thread would be granted.
    pub fn probe() -> Self {
        thread::spawn(|| Self::request(Self::STANDBY_PRIORITY)).join().unwrap_or_default()
    }
}

impl fmt::Display for RealTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let priority = match self.priority {
            true => "real-time priority",
            false => "NO real-time priority (grant CAP_SYS_NICE, or `ulimit -r 49`)",
        };
        let memory = match self.locked_memory {
            true => "locked memory",
            false => "NO locked memory (grant CAP_IPC_LOCK, or `ulimit -l unlimited`)",
        };
        write!(f, "{priority}, {memory}")
    }
}

/// One with a small stack, since all of it is locked in memory.
pub fn helper_thread(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into()).stack_size(512 << 10)
}

/// The CPU time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The time of the next cycle. It is absolute, so lateness does not add up.
#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    /// One that is due at once.
    pub fn now() -> Self {
        Self(Instant::now())
    }

    /// One that is due then.
    pub fn at(instant: Instant) -> Self {
        Self(instant)
    }

    /// When it is due.
    pub fn instant(&self) -> Instant {
        self.0
    }

    /// None before the deadline. After it, skip each cycle that is late by more than this `share` of one, and say how
    /// many that left out; a burst of cycles to catch up would jolt the drives.
    pub fn missed(&mut self, cycle: Duration, share: f64) -> Option<u32> {
        let late = Instant::now().checked_duration_since(self.0)?;
        let missed = (late.div_duration_f64(cycle) + 1.0 - share) as u32;
        self.advance(cycle.saturating_mul(missed));
        Some(missed)
    }

    /// Move it on by `period`.
    pub fn advance(&mut self, period: Duration) {
        self.0 = self.0.checked_add(period).unwrap_or(self.0);
    }
}

/// Notes SIGINT, SIGTERM and SIGHUP instead of dying of them. Under `nohup` the last stays ignored.
#[derive(Clone)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Begin to note them.
    pub fn catch() -> io::Result<Self> {
        let flag = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM].into_iter().chain((!is_under_nohup()).then_some(SIGHUP)) {
            signal_hook::flag::register(signal, flag.clone())?;
        }
        Ok(Self(flag))
    }

    /// Whether one has come.
    pub fn came(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Notes a terminal's Ctrl-Z instead of being suspended by it, which would leave the drives to stop dead.
pub(crate) struct SuspendKey(Arc<AtomicBool>);

impl SuspendKey {
    pub fn catch() -> io::Result<Self> {
        let flag = Arc::<AtomicBool>::default();
        signal_hook::flag::register(SIGTSTP, flag.clone()).map(|_| Self(flag))
    }

    /// Whether it has been pressed since the last call.
    pub fn was_pressed(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

/// Whether this process was started with SIGHUP ignored, which is the lowest bit of that mask.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 == 1)
}

/// The time since this host started, which never steps.
pub fn uptime() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
}
