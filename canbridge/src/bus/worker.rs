//! The helper thread of a bus, which does whatever may block.

use std::convert::Infallible;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Small, because a process with locked memory keeps all of it resident.
const STACK_BYTES: usize = 512 * 1024;

/// A thread that is joined on drop. Its owner declares it after the field whose drop tells it to end.
pub(super) struct Worker(Option<JoinHandle<()>>);

impl Worker {
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let thread = thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work)?;
        Ok(Self(Some(thread)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // A panic of the thread has been printed already.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

/// A thread that does its work again and again, until it is dropped.
pub(super) struct Periodic {
    _stop: mpsc::Sender<Infallible>,
    _worker: Worker,
}

impl Periodic {
    pub fn spawn(name: &str, pause: Duration, mut work: impl FnMut() + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let repeat = move || {
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                work();
            }
        };
        Ok(Self { _stop: stop, _worker: Worker::spawn(name, repeat)? })
    }
}
