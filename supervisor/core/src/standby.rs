//! The standby: a kernel and a master of the drives, with no planner. It sends the cycles that the supervisor does not.
//!
//! It proposes no motion, so each of its cycles goes one step along the stop that the supervisor verified last.

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{Accessory, Goal, MasterEvent};
use armwarden_dynamics::MAX_JOINTS;
use armwarden_kernel::{Inputs, Kernel, Loads, Operator, Proposal};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::drive_port::DrivePort;
use crate::settings::MAX_ACCESSORIES;
use crate::{CellSettings, Rules};

/// The most bytes of a handover: twice those of twelve joints with every option.
pub const HANDOVER_BYTES: usize = 48 << 10;
/// The identifiers of which the latest frame is kept for the supervisor: five for each drive, and the other nodes'.
const IDENTIFIERS: usize = 112;

pub(crate) type Accessories = ArrayVec<Accessory, MAX_ACCESSORIES>;

/// All that one process needs to send the cycle after the other's. The large parts are borrowed while it is packed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handover<K = Kernel, D = DrivePort, A = Accessories> {
    pub kernel: K,
    pub drives: D,
    pub accessories: A,
    pub orders: Orders,
    pub elapsed: Elapsed,
    /// How many of those cycles have passed since the supervisor's last.
    pub lapse: u32,
    /// The frames that the standby has taken from the bus meanwhile: the latest with each identifier, in order.
    pub heard: ArrayVec<Frame, IDENTIFIERS>,
}

/// What the supervisor would go on telling the kernel.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub wanted: [Goal; MAX_JOINTS],
    pub homing: [Option<bool>; MAX_JOINTS],
    pub shut_down: bool,
    pub loads: Loads,
    pub operator: Operator,
    pub crash_is_remembered: bool,
}

/// The cycles since the supervisor started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Elapsed {
    /// Those in which either process stepped the kernel.
    pub stepped: u64,
    /// Those in which neither did, since the whole host stalled.
    pub missed: u64,
}

impl<K: Serialize, D: Serialize, A: Serialize> Handover<K, D, A> {
    /// Writes it to the start of `buffer`, and gives its length. That is zero if it does not fit.
    pub fn pack(&self, buffer: &mut [u8]) -> usize {
        postcard::to_slice(self, buffer).map_or(0, |packed| packed.len())
    }
}

impl Handover {
    /// None if another release has packed it.
    pub fn unpack(packed: &[u8]) -> Option<Self> {
        let (handover, []) = postcard::take_from_bytes(packed).ok()? else { return None };
        Some(handover)
    }
}

/// Like the supervisor, it has no I/O, clock or allocation once it is made.
pub struct Standby {
    cell: CellSettings,
    rules: Box<Rules>,
    handover: Box<Option<Handover>>,
    is_abandoned: bool,
}

impl Standby {
    /// One that has been handed nothing yet.
    pub fn new(cell: &CellSettings) -> Self {
        Self {
            cell: cell.clone(),
            rules: Box::new(Rules::new(cell)),
            handover: Box::new(None),
            is_abandoned: false,
        }
    }

    /// Go on from what [`Supervisor::hand_over`](crate::Supervisor::hand_over) or [`hand_back`](Self::hand_back) packed.
    pub fn take_over(&mut self, packed: &[u8]) {
        *self.handover = Handover::unpack(packed);
    }

    /// Packs what [`Input::HandBack`](crate::Input::HandBack) is to hold, and gives its length.
    pub fn hand_back(&self, buffer: &mut [u8]) -> usize {
        self.handover.as_ref().as_ref().map_or(0, |handover| handover.pack(buffer))
    }

    /// The supervisor has died. The arm is to be shut down.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    /// Whether some drive may have torque, and so needs its cycles.
    pub fn is_needed(&self) -> bool {
        self.kernel().is_some_and(|kernel| !kernel.is_unpowered())
    }

    /// Whether the arm is at rest and put down. Joints without a brake may still hold.
    pub fn is_parked(&self) -> bool {
        self.kernel().is_none_or(|kernel| kernel.is_parked(&self.rules.kernel))
    }

    fn kernel(&self) -> Option<&Kernel> {
        self.handover.as_ref().as_ref().map(|handover| &handover.kernel)
    }

    /// Takes a frame from the drives' bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        let Some(Handover { drives, accessories, orders, heard, .. }) = &mut *self.handover else { return };
        heard.retain(|earlier| (earlier.id, earlier.extended) != (frame.id, frame.extended));
        if heard.is_full() {
            heard.remove(0);
        }
        _ = heard.try_push(frame.clone());
        if !accessories.iter_mut().any(|accessory| accessory.hear(frame)) {
            let event = drives.handle_frame(frame, send);
            orders.shut_down |= matches!(event, Some(MasterEvent::ForeignCommand { .. }));
        }
    }

    /// Sends one cycle. The whole host has `missed` so many before it.
    pub fn cycle(&mut self, missed: u32, bus_down: bool, send: &mut impl FnMut(Frame)) {
        let Self { cell, rules, handover, is_abandoned } = self;
        let Some(Handover { kernel, drives, accessories, orders, elapsed, lapse, .. }) = &mut **handover
        else {
            return;
        };
        *lapse = lapse.saturating_add(missed).saturating_add(1);
        *elapsed = Elapsed { stepped: elapsed.stepped + 1, missed: elapsed.missed + u64::from(missed) };
        orders.shut_down |= *is_abandoned || *lapse > rules.cycles(cell.longest_lapse());
        if orders.shut_down || kernel.latch().is_some() {
            orders.wanted = [Goal::Disabled; MAX_JOINTS];
        }

        let Orders { wanted, homing, shut_down, loads, operator, crash_is_remembered } = *orders;
        let inputs = Inputs {
            missed,
            feedback: drives.feedback(cell, rules, &kernel.sent().map(|motion| motion.q)),
            bus_down,
            sensor_faults: drives.sensor_faults,
            diagnosing: false,
            loads,
            crash_is_remembered,
            operator,
            channels: drives.io.channels(cell, rules),
            sighting: None,
        };
        let enable = wanted.map(|goal| goal == Goal::Enabled);
        let command = kernel.step(&rules.kernel, &inputs, |_| Proposal {
            enable,
            homing,
            shut_down,
            ..Proposal::default()
        });
        drives.send(cell, &command, &wanted, send);
        accessories.iter_mut().for_each(|accessory| accessory.cycle(false, send));
    }
}
