//! The drives' cable, with an adapter of the supervisor's at each end. The drives hang on it in the cell's order.

use std::ops::Range;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::Settings;
use armwarden_canbridge::ring::{End, Ring, RingState};
use armwarden_config::Cell;

/// Who hears whom.
pub struct Cable {
    settings: Settings,
    /// How many drives are on the near side of its break. With none or all, an adapter is cut off or dead.
    pub broken_after: Option<usize>,
}

impl Cable {
    /// A whole one.
    pub fn new(cell: &Cell) -> Self {
        Self { settings: cell.bus_settings(), broken_after: None }
    }

    /// The drives that are joined to this `end`.
    pub fn drives_at(&self, end: End) -> Range<usize> {
        let all = self.settings.axes.len();
        match (end, self.broken_after) {
            (_, None) => 0..all,
            (End::Near, Some(count)) => 0..count,
            (End::Far, Some(count)) => count..all,
        }
    }

    /// The ends that hear this `frame` from the plant. Accessories hang beside the first drive.
    pub fn ends_for(&self, frame: &Frame) -> impl Iterator<Item = End> {
        let drive = self.settings.sender(frame).unwrap_or(0);
        End::BOTH.into_iter().filter(move |&end| self.drives_at(end).contains(&drive))
    }

    /// What the supervisor should make of it.
    pub(crate) fn state(&self) -> RingState {
        let [near, far] = End::BOTH.map(|end| self.drives_at(end).map(|drive| 1 << drive).sum());
        self.broken_after.map_or(RingState::Whole, |_| RingState::Broken { near, far })
    }
}

/// That cable with the supervisor's [`Ring`] on it, in simulated time. A frame that is sent again is not late here.
pub(crate) struct SimulatedRing {
    pub cable: Cable,
    ring: Ring,
    /// What has been sent at the near end, and not yet been looked for at the far one.
    sent: Vec<Frame>,
    /// A break to come: after how many more frames, and drives.
    coming: Option<(u32, usize)>,
}

impl SimulatedRing {
    pub fn new(cell: &Cell) -> Self {
        Self { cable: Cable::new(cell), ring: Ring::new(cell.bus_settings()), sent: Vec::new(), coming: None }
    }

    /// Breaks the cable behind so many `drives`, once so many more `frames` have been sent.
    pub fn break_after(&mut self, frames: u32, drives: usize) {
        self.coming = Some((frames, drives));
    }

    /// Sends `frame` at the near end, and gives the drives that it reaches. If it comes round as news, so is it `heard`.
    pub fn send(&mut self, frame: &Frame, heard: impl FnOnce(Frame)) -> Range<usize> {
        if let Some((_, drives)) = self.coming.take_if(|(frames, _)| *frames == 0) {
            self.cable.broken_after = Some(drives);
        }
        self.coming = self.coming.map(|(frames, drives)| (frames - 1, drives));
        self.ring.send(End::Near, frame);
        self.sent.push(frame.clone());
        if self.cable.broken_after.is_none() && self.ring.hear(End::Far, frame) {
            heard(frame.clone());
        }
        self.cable.drives_at(End::Near)
    }

    /// The frames that are sent again at the far end: all from the first that has not come round.
    pub fn send_again(&mut self) -> Vec<Frame> {
        let missing: Vec<_> = self.sent.drain(..).skip_while(|frame| !self.ring.is_missing(frame)).collect();
        missing.iter().for_each(|frame| self.ring.send(End::Far, frame));
        missing
    }

    /// How many times the supervisor is given this `frame` from the plant.
    pub fn hear(&mut self, frame: &Frame) -> usize {
        self.cable.ends_for(frame).filter(|&end| self.ring.hear(end, frame)).count()
    }

    pub fn end_cycle(&mut self) -> Option<RingState> {
        self.ring.end_cycle()
    }
}
