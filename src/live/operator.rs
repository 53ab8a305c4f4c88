//! The local operator's socket: one line of JSON asks, and one answers.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::StateDir;
use super::report::Report;

const SOCKET: &str = "operator.sock";
/// In bytes.
const LONGEST_REQUEST: u64 = 1024;
/// How long a client waits for its answer; longer than any stop takes.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
pub enum Request {
    Status,
    /// Answered once the arm is latched.
    Stop,
    Reset,
    Acknowledge,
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

/// Answer one client.
pub async fn serve(stream: UnixStream, answer: impl AsyncFnOnce(Request) -> Result<Report>) -> Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut line = String::new();
    tokio::io::BufReader::new(reader.take(LONGEST_REQUEST)).read_line(&mut line).await?;
    let report = answer(serde_json::from_str(&line)?).await?;
    Ok(writer.write_all((serde_json::to_string(&report)? + "\n").as_bytes()).await?)
}

/// Ask the supervisor whose state folder is `state`.
pub fn ask(state: &Path, request: Request) -> Result<Report> {
    let path = state.join(SOCKET);
    let mut stream = std::os::unix::net::UnixStream::connect(&path).map_err(|error| {
        anyhow!(
            "no supervisor answers at {}: {error}; start `armwarden run`, or give its --state folder",
            path.display()
        )
    })?;
    let mut exchange = || {
        stream.set_read_timeout(Some(PATIENCE))?;
        writeln!(stream, "{}", serde_json::to_string(&request)?)?;
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line)?;
        anyhow::Ok(serde_json::from_str(&line)?)
    };
    // Flattened, so that a broken socket is not taken for a closed stdout.
    exchange().map_err(|error| anyhow!("the supervisor at {} gave no answer: {error}", path.display()))
}
