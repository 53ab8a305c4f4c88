//! The master of a set of drives: it boots them, owns their SYNC, and walks them through their states.

mod axis;
mod boot;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use self::axis::Axis;
pub(super) use self::boot::watchdog_ms;
use self::boot::{FEEDS_PER_TIMEOUT, Setup};
use super::nmt::{self, NmtState};
use super::{Layout, SdoReply, SdoRequest, emcy, id};
use crate::family::{Command, MAX_AXES, MasterEvent, Report, Settings, Timeouts, micros};
use crate::{Frame, FrameKind};

/// The [`Master`](crate::family::Master) of CiA 402 drives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Master {
    axes: ArrayVec<Axis, MAX_AXES>,
    own_node: u8,
    #[serde(alias = "patience")]
    timeouts: Timeouts,
    /// In cycles.
    heartbeat_period: u32,
    heartbeat_due_in: u32,
}

impl Master {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            axes: settings
                .axes
                .iter()
                .take(MAX_AXES)
                .map(|axis| Axis::new(Setup::new(axis, settings)))
                .collect(),
            own_node: settings.own_node,
            timeouts: Timeouts::new(settings.cycle),
            heartbeat_period: 1000 * watchdog_ms(settings)
                / FEEDS_PER_TIMEOUT
                / micros(settings.cycle).max(1),
            heartbeat_due_in: 0,
        }
    }

    pub(crate) fn report(&self, axis: usize) -> Report {
        self.axes.get(axis).map(|axis| axis.report).unwrap_or_default()
    }

    pub(crate) fn verify_again(&mut self) {
        self.axes.iter_mut().filter(|axis| !axis.report.is_powered()).for_each(|axis| axis.forget(None));
    }

    pub(crate) fn handle_frame(
        &mut self,
        frame: &Frame,
        send: &mut impl FnMut(Frame),
    ) -> Option<MasterEvent> {
        let is_our_heartbeat = frame.kind != FrameKind::Error
            && id::standard(frame, frame.kind) == Some(id::of(id::HEARTBEAT, self.own_node));
        if is_our_heartbeat || is_command(frame, self.axes.iter().map(Axis::node)) {
            return Some(MasterEvent::ForeignCommand { id: frame.id });
        }
        let (service, node) = id::split(id::standard(frame, FrameKind::Data)?);
        let (axis, drive) = self.axes.iter_mut().enumerate().find(|(_, drive)| drive.node() == node)?;
        let data = frame.data.as_slice();
        match service {
            id::TPDO1 => drive.handle_status(data),
            id::TPDO2 => drive.handle_motion(data),
            id::SDO_REPLY => {
                let reply = drive.handle_reply(SdoReply::parse(data.try_into().ok()?)?, send)?;
                return Some(MasterEvent::Relayed { axis, reply });
            }
            id::EMCY => {
                let code = emcy::parse(data).filter(|&code| code != emcy::CLEARED)?;
                if code == emcy::HEARTBEAT_LOST {
                    drive.handle_heartbeat_lost();
                }
                return Some(MasterEvent::Emergency { axis, code });
            }
            id::HEARTBEAT if nmt::is_boot_up(data) => {
                // A drive that restarts loses its feedback, and the next cycle acts on that.
                drive.forget(None);
                drive.boot(None, send);
            }
            id::HEARTBEAT if nmt::is_toggled(data) => drive.handle_guard_reply(),
            _ => {}
        }
        None
    }

    /// Sends each reporting drive its command, then SYNC, then the heartbeat if it is due.
    ///
    /// Each drive is asked for one transition toward its goal. An enabled drive leaves only by "disable
    /// operation" or a quick stop, and a drive in quick stop leaves only for an enable.
    pub(crate) fn cycle(
        &mut self,
        commands: &[Command],
        send: &mut impl FnMut(Frame),
    ) -> Option<MasterEvent> {
        let timeouts = self.timeouts;
        for (drive, command) in self.axes.iter_mut().zip(commands) {
            drive.command(command, timeouts, send);
        }
        send(Frame::new(id::SYNC, &[]));
        self.heartbeat_due_in = self.heartbeat_due_in.saturating_sub(1);
        if self.heartbeat_due_in == 0 {
            self.heartbeat_due_in = self.heartbeat_period;
            send(NmtState::Operational.heartbeat(self.own_node));
            self.axes.iter().for_each(|drive| drive.guard(send));
        }
        self.axes.iter_mut().for_each(|drive| drive.count_cycle(timeouts, send));
        (self.axes.iter_mut().enumerate()).find_map(|(axis, drive)| {
            Some(MasterEvent::Relayed { axis, reply: drive.expire_relay(timeouts)? })
        })
    }

    /// A SYNC would make each drive take up its last target again, so this reads by SDO. It sends no heartbeat either:
    /// the watchdogs are to bound the whole time that the drives go without a command.
    pub(crate) fn poll(&mut self, send: &mut impl FnMut(Frame)) {
        self.axes.iter_mut().for_each(|drive| drive.poll(send));
        self.heartbeat_due_in = 0;
    }

    /// Lends a drive's one SDO channel to `request`, if the drive is booted and the channel free.
    ///
    /// Every request but an abort is then answered by one [`MasterEvent::Relayed`].
    pub(crate) fn relay(&mut self, axis: usize, request: SdoRequest, send: &mut impl FnMut(Frame)) -> bool {
        self.axes.get_mut(axis).is_some_and(|drive| drive.relay(request, send))
    }
}

/// Whether one of these `nodes` might obey `frame`. Some do not look at the length or the flags.
pub(super) fn is_command(frame: &Frame, mut nodes: impl Iterator<Item = u8>) -> bool {
    let Some(id) = id::standard(frame, frame.kind).filter(|_| frame.kind != FrameKind::Error) else {
        return false;
    };
    match id::split(id) {
        (id::NMT, 0) => frame.data.get(1).is_none_or(|&to| nodes.any(|node| nmt::addresses(to, node))),
        (id::SYNC, 0) => true,
        (id::RPDO1 | id::RPDO2 | id::RPDO3 | id::RPDO4 | id::SDO_REQUEST, to) => nodes.any(|node| node == to),
        _ => false,
    }
}

/// The PDOs of a cycle, its SYNC, a heartbeat and one relayed SDO exchange.
pub(crate) fn traffic(settings: &Settings) -> Vec<Frame> {
    let pdos: Vec<_> = Layout::own(settings).used().map(|(_, mapping)| mapping.size()).collect();
    let sizes = pdos.repeat(settings.axes.len()).into_iter().chain([0, 1, 8, 8]);
    sizes.map(|size| Frame::new(0, &vec![0; size])).collect()
}
