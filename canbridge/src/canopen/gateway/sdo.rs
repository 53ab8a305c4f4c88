//! The planner's SDO requests: answered by a proxy node, relayed to the drive, or denied.

use super::policy::may_calibrate;
use super::{Gateway, may_allow_write};
use crate::Frame;
use crate::canopen::node::{Orders, Served};
use crate::canopen::pdo::{self, Slot};
use crate::canopen::{AbortCode, SdoReply, SdoRequest};
use crate::family::{Denial, GatewayEvent, RelayedRequest};

impl Gateway {
    pub(super) fn handle_sdo(
        &mut self,
        axis: usize,
        data: [u8; 8],
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        let node = self.proxy_nodes.get(axis).filter(|proxy_node| proxy_node.node.is_responsive())?.node.id();
        let (object, outcome) = match SdoRequest::parse(data) {
            Ok(request) => (request.object(), self.serve(axis, request, send)),
            Err(object) => (object, Err(Denial::UnsupportedTransfer { node })),
        };
        outcome.unwrap_or_else(|denial| {
            send(SdoReply::Abort(object, denial.abort_code()).frame(node));
            Some(GatewayEvent::Denied(denial))
        })
    }

    /// An error is a denial that the planner has yet to be told of.
    fn serve(
        &mut self,
        axis: usize,
        request: SdoRequest,
        send: &mut impl FnMut(Frame),
    ) -> Result<Option<GatewayEvent>, Denial> {
        let clash = self.takes_id_in_use(axis, request);
        let Some(proxy_node) = self.proxy_nodes.get_mut(axis) else { return Ok(None) };
        let (node, object) = (proxy_node.node.id(), request.object());
        if clash {
            return Err(Denial::BadValue { node, object, code: AbortCode::BAD_VALUE });
        }
        if let SdoRequest::Write(_, value) = request
            && let Some(denial) = proxy_node.vet(&Orders::of(object, value.bits()))
        {
            return Err(denial);
        }
        Ok(match proxy_node.node.serve(request, send) {
            Some(Served::Done) => None,
            Some(Served::Orders(orders)) => {
                proxy_node.apply(&orders).then_some(GatewayEvent::Target { axis })
            }
            Some(Served::Option(_)) => Some(GatewayEvent::Overruled),
            Some(Served::Refused(code)) => {
                Some(GatewayEvent::Denied(Denial::BadValue { node, object, code }))
            }
            None if proxy_node.repeats_pinned(request) => {
                proxy_node.node.reply(SdoReply::Written(object), send);
                None
            }
            None => {
                self.enqueue(axis, request)?;
                self.release(axis, send)
            }
        })
    }

    /// Whether `request` would switch a PDO on with the identifier of another.
    fn takes_id_in_use(&self, axis: usize, request: SdoRequest) -> bool {
        let SdoRequest::Write(object, value) = request else { return false };
        let slot = Slot::of(object).filter(|slot| slot.parameter(1) == object);
        let id = pdo::active_id(value.bits()).and_then(|id| u16::try_from(id).ok());
        let Some((slot, id)) = slot.zip(id) else { return false };
        (self.proxy_nodes.iter().enumerate())
            .any(|(owner, other)| other.node.slot_of(id).is_some_and(|used| (owner, used) != (axis, slot)))
    }

    fn enqueue(&mut self, axis: usize, request: SdoRequest) -> Result<(), Denial> {
        let Some(proxy_node) = self.proxy_nodes.get_mut(axis) else { return Ok(()) };
        let (node, uploading) = (proxy_node.node.id(), proxy_node.relay.is_uploading());
        match request {
            SdoRequest::Write(object, _) => {
                let is_listed = self.allow_writes.contains(&object) && may_allow_write(object);
                if proxy_node.pins(object) || !(is_listed || proxy_node.maintenance && may_calibrate(object))
                {
                    return Err(Denial::ObjectNotAllowed { node, object });
                }
                if !self.unpowered {
                    return Err(Denial::NotWhilePowered { node, object });
                }
            }
            SdoRequest::ReadSegment { .. } if !uploading => return Err(Denial::UnsupportedTransfer { node }),
            SdoRequest::Abort(..) => {
                proxy_node.relay.cancel();
                if !uploading {
                    return Ok(());
                }
            }
            SdoRequest::Read(_) | SdoRequest::ReadSegment { .. } => {}
        }
        if proxy_node.relay.enqueue(request) { Ok(()) } else { Err(Denial::Rate { node }) }
    }

    /// Lets the axis's queued request go to the drive, unless one has gone in this cycle.
    pub(super) fn release(&mut self, axis: usize, send: &mut impl FnMut(Frame)) -> Option<GatewayEvent> {
        let proxy_node = self.proxy_nodes.get_mut(axis).filter(|_| self.may_relay)?;
        let request = proxy_node.relay.release()?;
        // The drives may have been enabled while the write waited.
        if let (SdoRequest::Write(object, _), false) = (request, self.unpowered) {
            let denial = Denial::NotWhilePowered { node: proxy_node.node.id(), object };
            proxy_node.abort_relay(denial.abort_code(), send);
            return Some(GatewayEvent::Denied(denial));
        }
        (self.may_relay, self.last_relayed) = (false, axis);
        Some(GatewayEvent::Relay { axis, request: RelayedRequest::Sdo(request) })
    }
}
