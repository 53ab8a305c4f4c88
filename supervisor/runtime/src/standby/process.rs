//! The supervisor's end of the standby's process: it starts it, watches it, and starts it again.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use armwarden_config::Cell;
use armwarden_supervisor::Severity;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::StandbyState;
use super::exchange::{Side, Word};
use super::setup::{READY, Setup};
use super::shared_memory::SharedMemory;
use super::turns::Turns;
use crate::{DriveBus, StateDir};

/// In the state folder: where a new supervisor finds a standby that the last one has left, and ours until that has gone.
const SOCKET: &str = "standby.sock";
const NEW_SOCKET: &str = "standby.new";
/// How long a standby may take to load the cell, and one that was left behind to put the arm down.
const LONGEST_START: Duration = Duration::from_secs(60);
const LONGEST_STOP: Duration = Duration::from_secs(15);
const POLL_PERIOD: Duration = Duration::from_millis(20);
/// It counts as frozen after this many polls, a second, without a heartbeat.
const SILENT_POLLS: u32 = 50;
/// The pause before a restart doubles from the poll period up to this. One that lasted as long is restarted promptly.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The standby in a child process: this program again, whose command `standby` must call [`serve`](super::serve).
/// Dropping this leaves it to stop the arm.
pub struct StandbyProcess {
    launcher: Arc<Launcher>,
    shared: &'static SharedMemory,
    running: Option<Running>,
}

/// All that it is started with.
struct Launcher {
    setup: Setup,
    descriptors: Vec<OwnedFd>,
}

struct Running {
    child: Child,
    /// It takes the end of this for our death.
    _socket: UnixStream,
}

impl StandbyProcess {
    /// Starts one, and waits until it is ready. None if the `bus` has no socket to share.
    pub fn start(cell: &Cell, bus: &DriveBus, state: &StateDir) -> Result<Option<Self>> {
        let Some(sockets) = bus.links().map(|link| link.bus().socket()).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let (memory, path) = (SharedMemory::create()?, state.path().join(NEW_SOCKET));
        _ = fs::remove_file(&path);
        let successor =
            UnixListener::bind(&path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let descriptors = [memory.as_fd(), successor.as_fd()].into_iter().chain(sockets);
        let buses = bus.links().map(|link| link.address().to_string()).collect();
        let launcher = Launcher {
            setup: Setup { source: cell.source.clone(), buses },
            descriptors: descriptors.map(|it| it.try_clone_to_owned()).collect::<Result<_, _>>()?,
        };
        let running = Some(launcher.launch()?);
        Ok(Some(Self { launcher: launcher.into(), shared: SharedMemory::map(&memory)?, running }))
    }

    /// The control thread's side of the hand-over.
    pub fn turns(&self, cycle: Duration) -> Turns {
        Turns::new(self.shared, Side::Control, cycle)
    }

    /// Keeps one running for ever, and `tell`s of each change.
    pub async fn keep_running(&mut self, tell: impl Fn(StandbyState, Severity, String)) {
        let mut pause = POLL_PERIOD;
        loop {
            let started = Instant::now();
            let failure = self.failure().await;
            self.end();
            let text =
                format!("the standby {failure}, so a crash would stop the arm dead; it is started again");
            tell(StandbyState::Down, Severity::Alarm, text);
            pause = if started.elapsed() > LONGEST_PAUSE { POLL_PERIOD } else { pause };
            while self.running.is_none() {
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
                let launcher = self.launcher.clone();
                match spawn_blocking(move || launcher.launch()).await.map_err(Into::into).flatten() {
                    Ok(running) => self.running = Some(running),
                    Err(error) => tell(StandbyState::Down, Severity::Warning, format!("{error:#}")),
                }
            }
            tell(StandbyState::Ready, Severity::Info, "the standby is ready again".into());
        }
    }

    /// Waits until it has failed, and says how.
    async fn failure(&mut self) -> String {
        let (mut heartbeat, mut silent_polls) = (0, 0);
        while silent_polls < SILENT_POLLS {
            if let Some(Ok(Some(status))) = self.running.as_mut().map(|running| running.child.try_wait()) {
                return format!("has ended ({status})");
            }
            let earlier = std::mem::replace(&mut heartbeat, self.shared.heartbeat.get());
            silent_polls = if heartbeat == earlier { silent_polls + 1 } else { 0 };
            sleep(POLL_PERIOD).await;
        }
        "is frozen".into()
    }

    /// Ends it at once.
    pub fn end(&mut self) {
        if let Some(Running { mut child, .. }) = self.running.take() {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Launcher {
    fn launch(&self) -> Result<Running> {
        let (socket, theirs) = UnixStream::pair()?;
        // This path is the running program even after an upgrade. The terminal's keys must not reach the child, and
        // it must hold no pipe open, since it may outlive us.
        let mut child = (Command::new("/proc/self/exe").arg0("armwarden").arg("standby"))
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start the standby")?;
        let set_up = || {
            socket.set_read_timeout(Some(LONGEST_START))?;
            self.setup.send(&socket, &Vec::from_iter(self.descriptors.iter().map(AsFd::as_fd)))?;
            let answer = BufReader::new(&socket).lines().next().context("it ended")??;
            ensure!(answer == READY, "{answer}");
            Ok(())
        };
        if let Err(error) = set_up() {
            _ = child.kill().and_then(|()| child.wait());
            return Err(error.context("cannot start the standby"));
        }
        Ok(Running { child, _socket: socket })
    }
}

/// Takes the arm from a standby that a crashed supervisor has left, once that has stopped it. True if there was one.
pub fn relieve(state: &StateDir) -> Result<bool> {
    let path = state.path().join(SOCKET);
    let earlier = UnixStream::connect(&path).ok();
    if let Some(mut socket) = earlier.as_ref() {
        socket.set_read_timeout(Some(LONGEST_STOP))?;
        if socket.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            bail!(
                "the last supervisor's standby still has the arm; use the hardware stop, and end `armwarden standby`"
            );
        }
    }
    // A cell without a standby has no new socket.
    _ = fs::rename(state.path().join(NEW_SOCKET), path);
    Ok(earlier.is_some())
}
