//! The standby's process. It sleeps until the control thread is late, and outlives a supervisor that crashes.

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use armwarden_canbridge::bus;
use armwarden_config::Cell;
use armwarden_supervisor::Standby;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::exchange::Side;
use super::setup::{READY, Setup};
use super::shared_memory::SharedMemory;
use super::turns::{LATE, Turns};
use crate::drive_bus::{DriveBus, Frames};
use crate::{Deadline, Interrupt, Link, RealTime};

/// After a stall of the whole host, the share of a cycle that the control thread is given to go on by itself.
const GRACE: f64 = 0.25;

struct Child {
    standby: Standby,
    bus: DriveBus,
    turns: Turns,
    shared: &'static SharedMemory,
    cycle: Duration,
    /// When it is to send the next cycle, unless the control thread has by then.
    next: Instant,
    /// It reaches its end when the supervisor dies. None from then on.
    supervisor: Option<UnixStream>,
    /// A new supervisor connects to this, and waits for our end.
    successor: UnixListener,
    interrupt: Interrupt,
}

/// Be the standby of the supervisor that has started this process, with a socket to it as the standard input.
pub fn serve() -> Result<()> {
    let mut supervisor = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let child = Child::new(&supervisor);
    writeln!(supervisor, "{}", child.as_ref().map_or_else(|error| format!("{error:#}"), |_| READY.into()))?;
    child.map(Child::run)
}

impl Child {
    fn new(supervisor: &UnixStream) -> Result<Self> {
        let interrupt = Interrupt::catch()?;
        let (Setup { source, buses }, descriptors) = Setup::receive(supervisor)?;
        let mut descriptors = descriptors.into_iter();
        let mut descriptor = || descriptors.next().context("it was given too few descriptors");
        let cell = Cell::from_source(source)?;
        let (shared, successor) = (SharedMemory::map(descriptor()?)?, descriptor()?.into());
        let link = |address: &String| Ok(Link::new(bus::adopt(&address.parse()?, descriptor()?)?));
        let child = Self {
            standby: Standby::new(&cell),
            bus: DriveBus::new(&cell, buses.iter().map(link).collect::<Result<Vec<_>>>()?),
            turns: Turns::new(shared, Side::Standby, cell.cycle),
            shared,
            cycle: cell.cycle,
            next: Instant::now(),
            supervisor: Some(supervisor.try_clone()?),
            successor,
            interrupt,
        };
        RealTime::request(RealTime::STANDBY_PRIORITY);
        Ok(child)
    }

    /// It never allocates or panics, and blocks only to wait for its time.
    fn run(mut self) {
        while !self.is_done() {
            self.shared.beat();
            let is_overtaken = self.turns.is_overtaken(&self.bus);
            let deadline = self.turns.deadline();
            let wake = if is_overtaken { deadline } else { deadline.max(self.next) };
            if Instant::now() >= wake {
                if is_overtaken { self.take_over() } else { self.send_cycle() }
            } else if self.bus.is_sending() && !is_overtaken {
                Link::wait(self.bus.links(), true, wake);
                self.take_frames();
            } else {
                self.sleep_until(wake);
            }
        }
    }

    /// An arm without brakes is held up until a new supervisor comes, or we are told to end.
    fn is_done(&self) -> bool {
        let may_let_go = || self.interrupt.came() || is_readable(&self.successor, Duration::ZERO);
        self.supervisor.is_none()
            && !self.turns.is_overtaken(&self.bus)
            && (!self.standby.is_needed() || self.standby.is_parked() && may_let_go())
    }

    fn sleep_until(&mut self, wake: Instant) {
        let time = wake.saturating_duration_since(Instant::now());
        match &self.supervisor {
            Some(supervisor) if is_readable(supervisor, time) => {
                self.supervisor = None;
                self.standby.abandon();
            }
            Some(_) if wake.elapsed() >= self.cycle.mul_f64(LATE) => {
                std::thread::sleep(self.cycle.mul_f64(GRACE));
            }
            Some(_) => {}
            None => std::thread::sleep(time),
        }
    }

    fn take_over(&mut self) {
        if let Some((due, handover)) = self.turns.take_over(&mut self.bus) {
            self.standby.take_over(handover);
            self.next = due + self.cycle.mul_f64(LATE);
            // For the echoes of what was left to send.
            self.bus.allow(self.cycle);
        } else {
            self.sleep_until(Instant::now() + self.cycle.mul_f64(GRACE));
        }
    }

    /// Its cycles keep the control thread's times, and are each as late as the first.
    fn send_cycle(&mut self) {
        let mut deadline = Deadline::at(self.next);
        let missed = deadline.missed(self.cycle, 1.0 - LATE).unwrap_or(0);
        self.next = deadline.instant() + self.cycle;
        if !self.standby.is_needed() {
            return;
        }
        self.bus.allow(self.cycle.saturating_mul(missed.saturating_add(1)));
        self.take_frames();
        self.bus.end_cycle();
        let mut frames = Frames::new();
        self.standby.cycle(missed, self.bus.was_down(), &mut |frame| _ = frames.try_push(frame));
        let due = self.next - self.cycle.mul_f64(LATE);
        self.turns.send_cycle(&mut self.bus, &frames, due, |buffer| self.standby.hand_back(buffer));
        // The control thread has been quicker, and we may have read the echoes that its SYNC waits for.
        if self.turns.is_overtaken(&self.bus) {
            self.take_over();
        }
    }

    /// Unless some are being sent, frames are left in the socket until the next cycle, for whichever side sends that.
    fn take_frames(&mut self) {
        while let Some(frame) = self.bus.receive() {
            self.standby.handle_frame(&frame, &mut |frame| self.bus.send(frame));
        }
        self.bus.flush();
    }
}

fn is_readable(socket: &impl AsFd, timeout: Duration) -> bool {
    poll(&mut [PollFd::new(socket, PollFlags::IN)], Timespec::try_from(timeout).ok().as_ref()) == Ok(1)
}
