//! One proxy node's SDO requests on their way to the real drive.

use serde::{Deserialize, Serialize};

use crate::canopen::{SdoReply, SdoRequest};

/// A request that the master has been asked to pass on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Lent {
    request: SdoRequest,
    /// In cycles.
    age: u32,
    /// Whether the planner still waits for the reply.
    wanted: bool,
}

/// A queue of one request, and the exchange under way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relay {
    queued: Option<SdoRequest>,
    lent: Option<Lent>,
    /// Whether the drive has more segments of a read to give.
    uploading: bool,
}

impl Relay {
    pub fn is_uploading(&self) -> bool {
        self.uploading
    }

    /// Queues `request`, unless the planner has yet to get an earlier reply.
    pub fn enqueue(&mut self, request: SdoRequest) -> bool {
        let busy = self.queued.is_some_and(expects_reply) || self.lent.is_some_and(|lent| lent.wanted);
        if !busy {
            (self.queued, self.uploading) = (Some(request), false);
        }
        !busy
    }

    /// The planner has given up its transfer.
    pub fn cancel(&mut self) {
        (self.queued, self.uploading) = (None, false);
        if let Some(lent) = &mut self.lent {
            lent.wanted = false;
        }
    }

    /// Takes the queued request, if the drive's channel is free.
    pub fn release(&mut self) -> Option<SdoRequest> {
        let request = self.queued.take_if(|_| self.lent.is_none())?;
        self.lent = expects_reply(request).then_some(Lent { request, age: 0, wanted: true });
        Some(request)
    }

    /// Ends the exchange with the reply that `answer` gives, and returns it if the planner waits for it.
    pub fn finish(&mut self, answer: impl FnOnce(SdoRequest) -> SdoReply) -> Option<SdoReply> {
        let Lent { request, wanted, .. } = self.lent?;
        let reply = Some(answer(request)).filter(|&reply| request.is_answered_by(reply))?;
        self.lent = None;
        self.uploading =
            wanted && matches!(reply, SdoReply::Segmented(..) | SdoReply::Segment { last: false, .. });
        wanted.then_some(reply)
    }

    /// Counts a cycle, and tells whether the exchange has now taken more than `limit` of them.
    pub fn count_cycle(&mut self, limit: u32) -> bool {
        self.lent.as_mut().is_some_and(|lent| {
            lent.age = lent.age.saturating_add(1);
            lent.age > limit
        })
    }
}

fn expects_reply(request: SdoRequest) -> bool {
    !matches!(request, SdoRequest::Abort(..))
}
