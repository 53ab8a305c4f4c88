//! The drives' bus as their master uses it: one cycle's frames at a time, at one end or round a ring.
//!
//! SYNC waits until the targets before it are on the wire. So no adapter can let it overtake one, and the targets that
//! a pulled cable has held up have no SYNC behind them when they leave at last.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use armwarden_canbridge::Frame;
use armwarden_canbridge::bus::{Backlog, BusAddress, BusError, Fence};
use armwarden_canbridge::canopen::is_sync;
use armwarden_canbridge::ring::{End, Ring, RingState};
use armwarden_supervisor::CellSettings;
use arrayvec::ArrayVec;

use crate::link::{Link, OUTBOX, Traffic};

/// The frames of one cycle.
pub(crate) type Frames = ArrayVec<Frame, OUTBOX>;

/// The shares of a cycle for which nothing may come round before the far end sends it: in a ring that was whole, where
/// a slow adapter must not make it send a second SYNC, and in one that was broken.
const WAIT_IF_WHOLE: f64 = 0.5;
const WAIT_IF_BROKEN: f64 = 0.125;

/// It never allocates or blocks.
pub struct DriveBus {
    /// The near end, and in a ring the far one.
    ends: ArrayVec<Adapter, 2>,
    ring: Option<Ring>,
    cycle: Duration,
    /// This cycle's frames, and those that have followed it, from the first that is not done with.
    frames: Frames,
    /// When one of them was last sent at the near end, or came round.
    progressed: Instant,
    /// The far end has begun to send them.
    is_bridging: bool,
    was_fenced: bool,
}

/// One end.
struct Adapter {
    link: Link,
    /// Those of the first of the frames.
    fences: &'static [Fence],
    /// How many of the frames it is done with.
    done: usize,
    /// Its backlog has been seen empty in this cycle.
    has_drained: bool,
    /// It was not in the whole last cycle, so nobody acknowledges its frames. More would only grow stale behind those.
    is_stuck: bool,
}

impl DriveBus {
    /// Opens the bus at `near`, and its other end at `far`.
    pub fn open(cell: &CellSettings, near: &BusAddress, far: Option<&BusAddress>) -> Result<Self> {
        ensure!(
            far != Some(near) || matches!(near, BusAddress::SocketcandListen { port: 0, .. }),
            "both ends of the drives' ring are {near}; give the far end an adapter of its own"
        );
        let open = |address| {
            let mut link = Link::open(address)?;
            link.bus_mut().ask_for_echoes()?;
            anyhow::Ok(link)
        };
        let near = open(near).context("the drives' bus")?;
        let far = far.map(open).transpose().context("the far end of the drives' ring")?;
        Ok(Self::new(cell, [near].into_iter().chain(far)))
    }

    pub(crate) fn new(cell: &CellSettings, ends: impl IntoIterator<Item = Link>) -> Self {
        let adapter = |link| Adapter { link, fences: &[], done: 0, has_drained: true, is_stuck: false };
        let ends: ArrayVec<_, 2> = ends.into_iter().take(2).map(adapter).collect();
        Self {
            ring: ends.is_full().then(|| Ring::new(cell.bus_settings())),
            ends,
            cycle: cell.cycle,
            frames: Frames::new(),
            progressed: Instant::now(),
            is_bridging: false,
            was_fenced: false,
        }
    }

    /// The near end, and any far one.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.ends.iter().map(|end| &end.link)
    }

    /// The totals of the near end. It is down only if any far end is too.
    pub(crate) fn traffic(&self) -> Traffic {
        let near = self.links().next().map(Link::traffic).unwrap_or_default();
        Traffic { down: self.links().all(|link| link.traffic().down), ..near }
    }

    /// A bus that is no ring counts as a whole one.
    pub(crate) fn ring_state(&self) -> RingState {
        self.ring.as_ref().map(Ring::state).unwrap_or_default()
    }

    /// Whether no end reaches the drives, or none has for a moment since the last call.
    pub(crate) fn was_down(&mut self) -> bool {
        // Each end is asked, since that clears its note.
        self.ends.iter_mut().map(|end| end.link.was_down()).filter(|&was_down| !was_down).count() == 0
    }

    /// Whether some frame is yet to be sent, or to come round.
    pub(crate) fn is_sending(&self) -> bool {
        self.ends.iter().any(|end| end.done < self.frames.len())
    }

    /// Whether the other process has kept this cycle's frames back.
    pub(crate) fn was_fenced(&self) -> bool {
        self.was_fenced
    }

    /// Allows the intake of `time` on the wire.
    pub(crate) fn allow(&mut self, time: Duration) {
        self.ends.iter_mut().for_each(|end| end.link.allow(time));
    }

    /// The next frame that is news.
    pub(crate) fn receive(&mut self) -> Option<Frame> {
        let Self { ends, ring, .. } = self;
        ends.iter_mut().zip(End::BOTH).find_map(|(adapter, end)| {
            let mut frames = std::iter::from_fn(|| adapter.link.receive());
            frames.find(|frame| ring.as_mut().is_none_or(|ring| ring.hear(end, frame)))
        })
    }

    /// Throws away all that has come so far.
    pub(crate) fn discard(&mut self) {
        for end in &mut self.ends {
            while end.link.bus_mut().receive().is_ok_and(|frame| frame.is_some()) {}
        }
    }

    /// Ends a cycle, and gives up on what is still unsent. Gives the ring's state if that has changed.
    pub(crate) fn end_cycle(&mut self) -> Option<RingState> {
        // In a broken ring, what was sent just now would not come round either.
        if self.ring.as_ref().is_some_and(Ring::seems_broken) {
            self.progressed = self.progressed.checked_sub(self.cycle).unwrap_or(self.progressed);
            self.flush();
        }
        if let Some(near) = self.ends.first_mut() {
            near.link.give_up(self.frames.len().saturating_sub(near.done));
        }
        self.forget_frames();
        self.ends.iter_mut().for_each(Adapter::end_cycle);
        self.ring.as_mut().and_then(Ring::end_cycle)
    }

    /// Whatever is unsent stays so.
    pub(crate) fn forget_frames(&mut self) {
        (self.is_bridging, self.was_fenced) = (false, false);
        self.frames.clear();
        self.ends.iter_mut().for_each(|end| (end.fences, end.done) = (&[], 0));
    }

    /// Goes on after the other process, which has `sent` these frames last. They may yet come round.
    pub(crate) fn resynchronise(&mut self, sent: &[Frame]) {
        self.forget_frames();
        self.ends.iter_mut().for_each(|end| end.link.bus_mut().resynchronise());
        if let Some(ring) = &mut self.ring {
            End::BOTH.into_iter().for_each(|end| sent.iter().for_each(|frame| ring.expect(end, frame)));
        }
    }

    /// Sends a cycle's `frames` ahead of any that wait, each behind its fence at either end, if it has one.
    pub(crate) fn send_cycle(&mut self, frames: &[Frame], fences: [&'static [Fence]; 2]) {
        let done = self.ends.first().map_or(0, |near| near.done);
        self.frames.drain(..done);
        let waiting = self.frames.len();
        frames.iter().for_each(|frame| self.send(frame.clone()));
        self.frames.rotate_left(waiting);
        (self.is_bridging, self.was_fenced) = (false, false);
        self.ends.iter_mut().zip(fences).for_each(|(end, fences)| (end.fences, end.done) = (fences, 0));
        self.progressed = Instant::now();
        self.flush();
    }

    /// Has the next [`flush`](Self::flush) send `frame`, after those that wait.
    pub(crate) fn send(&mut self, frame: Frame) {
        if let (Err(_), Some(near)) = (self.frames.try_push(frame), self.ends.first_mut()) {
            near.link.give_up(1);
        }
    }

    /// Sends what can be sent now.
    pub(crate) fn flush(&mut self) {
        if self.is_sending() && self.try_flush().is_err() {
            self.forget_frames();
            self.was_fenced = true;
        }
        let done = self.ends.iter().map(|end| end.done).min().unwrap_or(0);
        self.frames.drain(..done);
        for end in &mut self.ends {
            (end.fences, end.done) = (end.fences.get(done..).unwrap_or_default(), end.done - done);
        }
    }

    fn try_flush(&mut self) -> Result<(), Fenced> {
        let Self { ends, ring, frames, .. } = self;
        let [near, far @ ..] = ends.as_mut_slice() else { return Ok(()) };
        let sent = near.flush(frames)?;
        let (Some(ring), [far]) = (ring, far) else { return Ok(()) };
        sent.iter().for_each(|frame| ring.send(End::Near, frame));

        let now = Instant::now();
        if !self.is_bridging {
            let awaited = frames.get(far.done..near.done).unwrap_or_default();
            let come_round = awaited.iter().take_while(|frame| !ring.is_missing(frame)).count();
            if come_round > 0 || !sent.is_empty() && awaited.len() == sent.len() {
                self.progressed = now;
            }
            far.done += come_round;
            let wait = if ring.seems_broken() { WAIT_IF_BROKEN } else { WAIT_IF_WHOLE };
            self.is_bridging = far.done < frames.len() && now >= self.progressed + self.cycle.mul_f64(wait);
        }
        if self.is_bridging {
            far.flush(frames)?.iter().for_each(|frame| ring.send(End::Far, frame));
        }
        Ok(())
    }
}

/// The other process has taken the bus.
struct Fenced;

impl Adapter {
    /// Sends as many of `frames` as may go now, and gives those that it has got done with.
    fn flush<'a>(&mut self, frames: &'a [Frame]) -> Result<&'a [Frame], Fenced> {
        let first = self.done;
        while let Some(rest @ [next, ..]) = frames.get(self.done..) {
            if self.is_stuck {
                self.link.give_up(rest.len());
                self.done = frames.len();
                break;
            }
            if is_sync(next) && !self.is_drained() {
                break;
            }
            let up_to_sync = 1 + rest.iter().skip(1).take_while(|frame| !is_sync(frame)).count();
            let fences = self.fences.get(self.done..).filter(|fences| !fences.is_empty());
            let count = if self.link.bus().backlog().is_some() { up_to_sync } else { rest.len() };
            match self.link.transmit(rest.get(..count).unwrap_or(rest), fences) {
                Ok(done) => self.done += done,
                Err(BusError::Fenced) => return Err(Fenced),
                Err(_) => break,
            }
        }
        Ok(frames.get(first..self.done).unwrap_or_default())
    }

    fn is_drained(&mut self) -> bool {
        let is_drained = self.link.bus().backlog().is_none_or(|backlog| backlog == Backlog::Empty);
        self.has_drained |= is_drained;
        is_drained
    }

    fn end_cycle(&mut self) {
        let backlog = self.link.bus().backlog().unwrap_or(Backlog::Empty);
        let had_drained = std::mem::replace(&mut self.has_drained, backlog == Backlog::Empty);
        self.is_stuck = !had_drained && backlog == Backlog::InQueue;
        // The other process may have read them, or the adapter lost them.
        self.link.bus_mut().forget_echoes();
    }
}

#[cfg(test)]
mod tests;
