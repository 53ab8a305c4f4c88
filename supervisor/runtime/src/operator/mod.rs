//! The local operator's socket. One line of JSON asks; one answers, or the feed follows.

mod server;

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use armwarden_supervisor::Mode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;

pub use self::server::{MOST_CONSOLES, Operated, serve};
use super::feed::Update;
use super::report::Report;
use super::{NetworkOrder, StateDir};

const SOCKET: &str = "operator.sock";
/// How long a client waits for a line; longer than any stop takes.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// A flood of clients can push one out before it has spoken, and a stop is safe to ask for again.
const STOP_ATTEMPTS: usize = 10;

/// What an operator asks of the supervisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
pub enum Request {
    /// Only the status.
    Status,
    /// Answered once the arm is latched.
    Stop,
    /// Clear the latch.
    Reset,
    /// End the protective stops whose cause is gone.
    Restart,
    /// Mark the alarms so far as seen.
    Acknowledge,
    /// Set reduced mode, or end it.
    Reduce {
        /// Whether it is to be in force.
        on: bool,
    },
    /// Set the speed override.
    Override {
        /// From 0 to 100.
        percent: u8,
    },
    /// Grant maintenance, or with 0 end it.
    Maintain {
        /// For how long.
        seconds: u64,
    },
    /// Answered once the drives are off.
    Release,
    /// Answered once the detectors have seen to it.
    Network {
        /// What they are to do.
        #[serde(rename = "errand")]
        order: NetworkOrder,
    },
    /// Answered with the feed.
    Watch,
}

impl Request {
    /// Why it was not carried out, if the `report` that answers it shows that.
    pub fn failure<S>(self, report: &Report<S>) -> Option<String> {
        let failure = match self {
            Self::Restart => return restart_failure(report),
            Self::Stop if report.mode != Mode::Latched => {
                Some("the arm is not yet confirmed to stand still; watch `armwarden status`")
            }
            Self::Reset if report.cause.is_some() => {
                Some("not reset: the arm is still stopping, or the cause is still there")
            }
            Self::Maintain { seconds: 1.. } if report.mode != Mode::Maintenance => {
                Some("not granted: the arm must be idle; end the planner's job, or reset the latch")
            }
            Self::Reduce { on: false } if report.reduced => {
                Some("still reduced: that holds for as long as `run --commission` lasts")
            }
            Self::Release if report.joints.iter().any(|joint| joint.status.is_powered()) => Some(
                "not released: the arm must stand still, with no planner asking for it; `armwarden stop` sees to both",
            ),
            _ => None,
        };
        failure.map(String::from)
    }
}

/// What still holds the arm after a restart.
fn restart_failure<S>(report: &Report<S>) -> Option<String> {
    let safeguards = report.safeguards.as_ref().filter(|it| !it.inputs.is_empty() || it.tracker.is_some());
    let Some(safeguards) = safeguards else {
        let why = "the cell has no safety input and no tracker; a shutdown ends with `armwarden reset`";
        return Some(format!("nothing to restart: {why}"));
    };
    let stop = report.restraint_reason.clone().filter(|_| safeguards.protective_stop.is_some());
    let shutdown = report.reason.as_ref().map(|why| format!("shutdown: {why}; that needs `armwarden reset`"));
    stop.or(shutdown).map(|why| format!("the arm is still held by a {why}"))
}

/// A client's line.
#[derive(Serialize, Deserialize)]
pub struct Call {
    #[serde(flatten)]
    pub request: Request,
    /// The host from which the operator is logged in, which is never blocked from then on.
    pub from: Option<IpAddr>,
}

/// The host from which this process's user is logged in.
pub fn ssh_client() -> Option<IpAddr> {
    std::env::var("SSH_CONNECTION").ok()?.split([' ', '%']).next()?.parse().ok()
}

/// Open the socket, for its owner and group alone.
pub fn listen(state: &StateDir) -> Result<UnixListener> {
    let path = state.path().join(SOCKET);
    // The folder is ours alone, so a socket in it is a dead supervisor's.
    _ = fs::remove_file(&path);
    let bind = || {
        let listener = UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o660)).map(|()| listener)
    };
    bind().with_context(|| format!("cannot listen on {}; give --state another folder", path.display()))
}

/// Ask the supervisor whose state folder is `state`.
pub fn ask<S: DeserializeOwned>(state: &Path, request: Request) -> Result<Report<S>> {
    let mut attempts = if request == Request::Stop { STOP_ATTEMPTS } else { 1 };
    loop {
        attempts -= 1;
        match call(connect(state)?, request).and_then(|mut answer| receive(&mut answer)) {
            Err(error) if attempts > 0 && error.kind() != ErrorKind::WouldBlock => {}
            answer => return answer.map_err(|error| no_answer(state, &error)),
        }
    }
}

/// Hand that supervisor's feed to `take`, until either fails.
pub fn watch<S: DeserializeOwned>(state: &Path, mut take: impl FnMut(Update<S>) -> Result<()>) -> Result<()> {
    let mut feed = call(connect(state)?, Request::Watch).map_err(|error| no_answer(state, &error))?;
    loop {
        take(receive(&mut feed).map_err(|error| no_answer(state, &error))?)?;
    }
}

fn connect(state: &Path) -> Result<UnixStream> {
    let path = state.join(SOCKET);
    UnixStream::connect(&path).with_context(|| {
        format!(
            "no supervisor answers at {}; start `armwarden run`, or give its --state folder",
            path.display()
        )
    })
}

fn call(mut stream: UnixStream, request: Request) -> io::Result<BufReader<UnixStream>> {
    stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
    stream.write_all((serde_json::to_string(&Call { request, from: ssh_client() })? + "\n").as_bytes())?;
    Ok(BufReader::new(stream))
}

fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    if !line.ends_with('\n') {
        return Err(io::Error::other("it hung up"));
    }
    serde_json::from_str(&line).map_err(|error| io::Error::other(format!("{error}; is it the same version?")))
}

fn no_answer(state: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!("the supervisor at {} gave no answer: {error}", state.join(SOCKET).display())
}
