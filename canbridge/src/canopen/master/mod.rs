//! The master of a set of drives: it boots them, owns their SYNC, and walks them through their states.

mod axis;
mod boot;

use std::time::Duration;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

pub use self::axis::Axis;
use self::axis::Patience;
pub use self::boot::BootFault;
use self::boot::Setup;
use super::nmt::{self, NmtState};
use super::pdo::{Pdo, Slot};
use super::{Goal, MAX_AXES, SdoReply, SdoRequest, emcy, id, micros};
use crate::{Frame, FrameKind};

/// What a [`Master`] needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MasterSettings {
    /// Each axis's node id, from 1 to 127.
    pub nodes: ArrayVec<u8, MAX_AXES>,
    /// The node id of the master's heartbeat.
    pub own_node: u8,
    /// The time between calls of [`Master::cycle`].
    pub cycle: Duration,
    /// How long a drive goes without the heartbeat before it stops by itself.
    pub watchdog: Duration,
    /// How hard each drive then brakes (6085), in its own units.
    pub quick_stop_deceleration: [u32; MAX_AXES],
    /// The drives have no torque (6077) to report.
    pub no_torque: bool,
}

/// What to ask of one drive in one cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The state to walk toward.
    pub goal: Goal,
    /// The target position, in counts.
    pub target: i32,
    /// Whether to keep sending fault resets while the drive is in fault.
    pub reset_fault: bool,
    /// The controlword's halt bit.
    pub halt: bool,
}

/// Something that the master's owner should know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MasterEvent {
    /// A drive that had been configured has restarted.
    Rebooted {
        /// Which drive.
        axis: usize,
    },
    /// A drive reports an error. Messages that clear one are no event.
    Emergency {
        /// Which drive.
        axis: usize,
        /// The error code, never 0.
        code: u16,
    },
    /// Someone else sent what only this master may send: NMT, SYNC, an RPDO, an SDO request or its heartbeat.
    ForeignCommand {
        /// The frame's identifier.
        id: u32,
    },
    /// The answer to a request given to [`Master::relay`].
    Relayed {
        /// Which drive.
        axis: usize,
        /// Its reply, or an abort if none came.
        reply: SdoReply,
    },
}

/// The master of up to [`MAX_AXES`] drives.
///
/// Give it every frame that others send on the bus, and call [`cycle`](Self::cycle) once a cycle. It
/// boots the drives by itself, however late they appear and however often they restart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Master {
    axes: ArrayVec<Axis, MAX_AXES>,
    own_node: u8,
    patience: Patience,
    /// In cycles.
    heartbeat_period: u32,
    heartbeat_due_in: u32,
}

impl Master {
    /// A master that has sent nothing yet.
    pub fn new(settings: MasterSettings) -> Self {
        let MasterSettings { nodes, own_node, cycle, watchdog, quick_stop_deceleration, no_torque } =
            settings;
        // A timeout of 0 would switch the drives' watchdogs off.
        let watchdog_ms = micros(watchdog).div_ceil(1000).clamp(1, u16::MAX.into());
        let heartbeat_consumer = u32::from(own_node) << 16 | watchdog_ms;
        let period = boot::period(cycle);
        let axis = |(node, quick_stop_deceleration)| {
            Axis::new(Setup { node, heartbeat_consumer, period, quick_stop_deceleration, no_torque })
        };
        Self {
            axes: nodes.into_iter().zip(quick_stop_deceleration).map(axis).collect(),
            own_node,
            patience: Patience::new(cycle),
            heartbeat_period: 1000 * watchdog_ms / 4 / micros(cycle).max(1),
            heartbeat_due_in: 0,
        }
    }

    /// One drive. An axis that the settings do not list never has feedback.
    pub fn axis(&self, axis: usize) -> &Axis {
        const UNLISTED: Axis = Axis::new(Setup {
            node: 0,
            heartbeat_consumer: 0,
            period: (0, 0),
            quick_stop_deceleration: 0,
            no_torque: false,
        });
        self.axes.get(axis).unwrap_or(&UNLISTED)
    }

    /// Takes a frame that someone else sent.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> Option<MasterEvent> {
        if self.is_command(frame) {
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
                let was_running = drive.is_running();
                drive.boot(None, send);
                return was_running.then_some(MasterEvent::Rebooted { axis });
            }
            _ => {}
        }
        None
    }

    /// Whether a drive might obey `frame`. Some do not look at the length or the flags.
    fn is_command(&self, frame: &Frame) -> bool {
        let Some(id) = id::standard(frame, frame.kind).filter(|_| frame.kind != FrameKind::Error) else {
            return false;
        };
        let mut nodes = self.axes.iter().map(Axis::node);
        match id::split(id) {
            (id::NMT, 0) => frame.data.get(1).is_none_or(|&to| nodes.any(|node| nmt::addresses(to, node))),
            (id::SYNC, 0) => true,
            (id::RPDO1 | id::RPDO2 | id::RPDO3 | id::RPDO4 | id::SDO_REQUEST, to) => {
                nodes.any(|node| node == to)
            }
            (id::HEARTBEAT, node) => node == self.own_node,
            _ => false,
        }
    }

    /// Sends each reporting drive its command, then SYNC, then the heartbeat if it is due.
    ///
    /// Each drive is asked for one transition toward its goal. An enabled drive leaves only by "disable
    /// operation" or a quick stop, and a drive in quick stop leaves only for [`Goal::Enabled`].
    #[must_use = "a relayed request may have timed out"]
    pub fn cycle(&mut self, commands: &[Command], send: &mut impl FnMut(Frame)) -> Option<MasterEvent> {
        let patience = self.patience;
        for (drive, command) in self.axes.iter_mut().zip(commands) {
            drive.command(command, patience, send);
        }
        send(Frame::new(id::SYNC, &[]));
        self.heartbeat_due_in = self.heartbeat_due_in.saturating_sub(1);
        if self.heartbeat_due_in == 0 {
            self.heartbeat_due_in = self.heartbeat_period;
            send(NmtState::Operational.heartbeat(self.own_node));
        }
        self.axes.iter_mut().for_each(|drive| drive.count_cycle(patience, send));
        (self.axes.iter_mut().enumerate()).find_map(|(axis, drive)| {
            Some(MasterEvent::Relayed { axis, reply: drive.expire_relay(patience)? })
        })
    }

    /// Lends a drive's one SDO channel to `request`, if the drive is booted and the channel free.
    ///
    /// Every request but an abort is then answered by one [`MasterEvent::Relayed`].
    pub fn relay(&mut self, axis: usize, request: SdoRequest, send: &mut impl FnMut(Frame)) -> bool {
        self.axes.get_mut(axis).is_some_and(|drive| drive.relay(request, send))
    }
}

/// The most bits that one cycle of `axes` running drives puts on their bus: the PDOs, SYNC, the
/// heartbeat and one relayed SDO exchange, with the worst bit stuffing.
pub fn bits_per_cycle(axes: usize) -> u32 {
    let frame = |bytes| crate::frame::stuffed_bits(false, bytes);
    let pdos = Slot::all().map(|slot| Pdo::new(slot, 1)).filter(|pdo| pdo.id().is_some());
    let per_axis: u32 = pdos.map(|pdo| frame(pdo.size())).sum();
    per_axis.saturating_mul(axes as u32).saturating_add(frame(0) + frame(1) + 2 * frame(8))
}
