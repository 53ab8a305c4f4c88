//! Follows a master and its drives on their one bus, and never sends.

use super::{DriveMode, Feedback, Gateway, GatewayEvent, MAX_AXES, Settings};
use crate::Frame;

/// A [`Gateway`] that hears the master's frames, beside the feedback of the real drives.
#[derive(Clone, Debug)]
pub struct Listener {
    gateway: Gateway,
    /// Its drives answer each frame, and not a SYNC.
    is_polled: bool,
    latest: [Option<Feedback>; MAX_AXES],
    /// Each polled drive's answer to its latest target, and to the one before.
    answers: [[Option<Feedback>; 2]; MAX_AXES],
}

impl Listener {
    /// It may join a bus whose master booted long ago, if the PDOs are those of `settings`.
    pub fn new(settings: &Settings) -> Self {
        let mut gateway = Gateway::new(settings);
        _ = gateway.cycle(&[Some(Feedback::default()); MAX_AXES], &mut drop);
        gateway.assume_enabled();
        let (latest, answers) = Default::default();
        Self { gateway, is_polled: settings.mode == DriveMode::Mit, latest, answers }
    }

    /// What the master asks for.
    pub fn gateway(&self) -> &Gateway {
        &self.gateway
    }

    /// What `axis` reported in the cycle before that of its present target.
    pub fn feedback(&self, axis: usize) -> Option<Feedback> {
        if self.is_polled { self.answers.get(axis)?[1] } else { *self.latest.get(axis)? }
    }

    /// Takes any frame on the bus, and says what a gateway would have made of it.
    pub fn handle_frame(&mut self, frame: &Frame) -> Option<GatewayEvent> {
        if let Some(axis) = self.gateway.overhear(frame, &mut self.latest) {
            self.answers[axis][0] = self.answers[axis][0].or(self.latest[axis]);
            return None;
        }
        let unpowered = !self.latest.iter().flatten().any(|feedback| feedback.state.is_powered());
        let event = self.gateway.handle_frame(frame, unpowered, &mut drop);
        if let Some(GatewayEvent::Target { axis }) = event {
            self.answers[axis] = [None, self.answers[axis][0].or(self.latest[axis])];
        }
        if let Some(GatewayEvent::Relay { axis, .. }) = event {
            // The real drive answers, and at its own pace.
            self.gateway.relayed(axis, None, &mut drop);
            _ = self.gateway.cycle(&self.latest.map(|it| Some(it.unwrap_or_default())), &mut drop);
        }
        event
    }
}
