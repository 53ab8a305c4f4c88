//! A running supervisor, reached through its operator's socket.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use armwarden_detectors::{Report, Update};
use armwarden_runtime::{Request, ask, watch};

use super::{Model, Source};

const RECONNECT_PERIOD: Duration = Duration::from_millis(500);
/// Updates that may wait for the screen: enough for the whole past that the feed opens with.
const BACKLOG: usize = 2048;
/// How long an order gets to leave, when the operator quits right after giving it.
const LAST_CALL: Duration = Duration::from_secs(1);

/// A running supervisor as the console's source.
pub struct Attached {
    state: PathBuf,
    updates: Receiver<Result<Update>>,
    /// Each order has a connection of its own, so that a stop waits for nothing else.
    orders: Vec<(Request, JoinHandle<Result<()>>)>,
}

impl Attached {
    /// Keep connecting to the supervisor whose state folder is `state`.
    pub fn to(state: PathBuf) -> Self {
        let (feed, updates) = mpsc::sync_channel(BACKLOG);
        let folder = state.clone();
        thread::spawn(move || {
            while let Err(error) = watch(&folder, |update| Ok(feed.send(Ok(update))?))
                && feed.send(Err(error)).is_ok()
            {
                thread::sleep(RECONNECT_PERIOD);
            }
        });
        Self { state, updates, orders: Vec::new() }
    }
}

impl Source for Attached {
    fn update(&mut self, model: &mut Model) {
        for update in self.updates.try_iter().take(BACKLOG) {
            match update {
                Ok(update) => model.apply(update),
                Err(error) => model.lose(format!("{error:#}")),
            }
        }
        for (request, call) in self.orders.extract_if(.., |(_, call)| call.is_finished()) {
            if let Ok(Err(error)) = call.join() {
                model.notify(match request {
                    Request::Stop => format!("STOP NOT CONFIRMED: use the hardware stop. {error:#}"),
                    _ => format!("Not done: {error:#}"),
                });
            }
        }
    }

    fn order(&mut self, request: Request) {
        if self.orders.iter().all(|(underway, _)| *underway != request) {
            let state = self.state.clone();
            let call = move || {
                let report: Report = ask(&state, request)?;
                request.failure(&report).map_or(Ok(()), |why| bail!(why))
            };
            self.orders.push((request, thread::spawn(call)));
        }
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        let quit = Instant::now();
        while quit.elapsed() < LAST_CALL && self.orders.iter().any(|(_, call)| !call.is_finished()) {
            thread::sleep(LAST_CALL / 100);
        }
    }
}
