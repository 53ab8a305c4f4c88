//! A master with its drives, and the least supervisor that joins them to a gateway.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::Frame;
pub use armwarden_canbridge::canopen::{AbortCode, NmtCommand, Object, SdoReply, SdoRequest, Value};
use armwarden_canbridge::family::{Access, RelayedRequest};
pub use armwarden_canbridge::family::{
    AxisSettings, BootFault, Command, Denial, DriveMode, DriveState, Feedback, Gateway, GatewayEvent, Goal,
    Master, MasterEvent, Request, Settings, Target,
};
pub use armwarden_scenarios::drives::{Measurement, Task, canopen::Drive};

pub const CYCLE: Duration = Duration::from_millis(4);
pub const BRAKE_TIME: Duration = Duration::from_millis(120);
pub const NODES: [u8; 3] = [2, 3, 9];
pub const START: i32 = 5000;
pub const USER_VALUE: Object = Object::new(0x2000, 0);
pub const CONTROLWORD: Object = Object::new(0x6040, 0);
pub const MODE: Object = Object::new(0x6060, 0);
pub const TARGET: Object = Object::new(0x607A, 0);

pub fn settings() -> Settings {
    let axis = |node| AxisSettings { node, quick_stop_deceleration: 70_000, ..AxisSettings::default() };
    Settings {
        axes: NODES.map(axis).into(),
        own_node: 127,
        cycle: CYCLE,
        watchdog: Some(12 * CYCLE),
        torque: true,
        ..Settings::default()
    }
}

pub fn master(own_node: u8) -> Master {
    Master::new(&Settings { own_node, ..settings() })
}

pub fn drive(node: u8, brake_time: Option<Duration>) -> Drive {
    Drive::new(node, &settings(), brake_time, None)
}

pub fn sync() -> Frame {
    Frame::new(0x80, &[])
}

/// RPDO1 in the default layout.
pub fn rpdo(node: u8, controlword: u16, target: i32) -> Frame {
    Frame::new(0x200 + u16::from(node), &[&controlword.to_le_bytes()[..], &target.to_le_bytes()].concat())
}

pub fn sdo_reply(frames: &[Frame]) -> Option<SdoReply> {
    let frame = frames.iter().find(|frame| frame.id & !0x7F == 0x580)?;
    SdoReply::parse(frame.data.as_slice().try_into().unwrap())
}

/// A master and its drives, whose motors are wherever they are told to be.
pub struct Arm {
    pub master: Master,
    pub drives: Vec<Drive>,
    pub positions: [i32; 3],
    pub commands: [Command; 3],
    pub events: Vec<MasterEvent>,
    /// All that the master has sent.
    pub sent: Vec<Frame>,
    /// Whether a joint was ever held by neither motor nor brake.
    pub dropped: bool,
    /// How many cycles the drives' frames take to reach the master.
    pub lag: usize,
    /// Changes or loses a drive's frame on its way.
    pub tamper: fn(Frame) -> Option<Frame>,
    now: usize,
    in_flight: VecDeque<(usize, Frame)>,
}

impl Arm {
    pub fn new() -> Self {
        let started = |node| {
            let mut drive = drive(node, Some(BRAKE_TIME));
            drive.start(&mut |_| {});
            drive
        };
        Self {
            master: master(127),
            drives: NODES.map(started).into(),
            positions: [START; 3],
            commands: [Command { target: Target::at(START), ..Command::default() }; 3],
            events: Vec::new(),
            sent: Vec::new(),
            dropped: false,
            lag: 0,
            tamper: Some,
            now: 0,
            in_flight: VecDeque::new(),
        }
    }

    pub fn enabled() -> Self {
        let mut arm = Self::new();
        arm.run(Goal::Enabled, 10);
        assert_eq!(arm.states(), [DriveState::OperationEnabled; 3]);
        arm
    }

    pub fn states(&self) -> Vec<DriveState> {
        self.drives.iter().map(Drive::state).collect()
    }

    pub fn run(&mut self, goal: Goal, cycles: usize) {
        self.commands.iter_mut().for_each(|command| command.goal = goal);
        (0..cycles).for_each(|_| self.cycle());
    }

    pub fn cycle(&mut self) {
        self.move_motors();
        let mut frames = Vec::new();
        self.events.extend(self.master.cycle(&self.commands, &mut |frame| frames.push(frame)));
        self.deliver(frames);
    }

    /// Lets a cycle's time pass for the drives alone.
    pub fn move_motors(&mut self) {
        self.now += 1;
        for (drive, position) in self.drives.iter_mut().zip(&mut self.positions) {
            let (demand, before) = (drive.demand(), *position);
            self.dropped |= demand.task == Task::Off && !demand.brake_closed;
            if let Task::Follow(_, target) = demand.task {
                *position = target.position;
            }
            let velocity = position.wrapping_sub(before).wrapping_mul(250);
            let measurement = Measurement { position: *position, velocity, torque: -300 };
            drive.advance(CYCLE, measurement, &mut |frame| self.in_flight.push_back((self.now, frame)));
        }
    }

    /// Lets one drive act by itself.
    pub fn act(&mut self, axis: usize, action: impl FnOnce(&mut Drive, &mut Vec<Frame>)) {
        let mut frames = Vec::new();
        action(&mut self.drives[axis], &mut frames);
        self.in_flight.extend(frames.into_iter().map(|frame| (self.now, frame)));
        self.deliver(Vec::new());
    }

    /// Gives the master's `frames` to the drives, and carries on until the bus is quiet.
    pub fn deliver(&mut self, mut frames: Vec<Frame>) {
        loop {
            for frame in frames.drain(..) {
                for drive in &mut self.drives {
                    drive.handle_frame(&frame, &mut |frame| self.in_flight.push_back((self.now, frame)));
                }
                self.sent.push(frame);
            }
            let Some((_, frame)) = self.in_flight.pop_front_if(|(sent, _)| *sent + self.lag <= self.now)
            else {
                return;
            };
            if let Some(frame) = (self.tamper)(frame) {
                self.events.extend(self.master.handle_frame(&frame, &mut |frame| frames.push(frame)));
            }
        }
    }

    pub fn relay(&mut self, axis: usize, request: SdoRequest) -> bool {
        let mut frames = Vec::new();
        let lent = self.master.relay(axis, RelayedRequest::Sdo(request), &mut |frame| frames.push(frame));
        self.deliver(frames);
        lent
    }

    /// Reads an object of the first drive, behind the master's back.
    pub fn peek(&self, object: Object) -> u32 {
        let mut frames = Vec::new();
        self.drives[0]
            .clone()
            .handle_frame(&SdoRequest::Read(object).frame(NODES[0]), &mut |f| frames.push(f));
        let Some(SdoReply::Value(_, value)) = sdo_reply(&frames) else { panic!("cannot read {object}") };
        value.bits()
    }
}

/// An arm behind a gateway, with no guard: whatever the gateway lets the planner ask for is done.
pub struct Cell {
    pub arm: Arm,
    pub gateway: Gateway,
    pub events: Vec<GatewayEvent>,
    /// What the planner has yet to read.
    pub upstream: Vec<Frame>,
}

impl Cell {
    /// A cell whose drives have not reported yet.
    pub fn starting() -> Self {
        let allow_writes = [0x2000, 0x607C, 0x6085].map(|index| Object::new(index, 0)).into();
        let gateway = Gateway::new(&Settings { access: Access { allow_writes, layout: None }, ..settings() });
        Self { arm: Arm::new(), gateway, events: Vec::new(), upstream: Vec::new() }
    }

    /// A cell whose proxy nodes are operational, in mode 8.
    pub fn started() -> Self {
        let mut cell = Self::starting();
        cell.run(3);
        for node in NODES {
            cell.write(node, MODE, 8i8).unwrap();
        }
        cell.send(&NmtCommand::Start.frame(0));
        cell
    }

    pub fn enabled() -> Self {
        let mut cell = Self::started();
        for node in NODES {
            cell.write(node, CONTROLWORD, 0x000Fu16).unwrap();
        }
        cell.run(6);
        assert_eq!(cell.arm.states(), [DriveState::OperationEnabled; 3]);
        cell
    }

    /// Runs some cycles, and returns what the planner is sent.
    pub fn run(&mut self, cycles: usize) -> Vec<Frame> {
        for _ in 0..cycles {
            let feedback = [0, 1, 2].map(|axis| self.arm.master.report(axis).feedback);
            let event = self.gateway.cycle(&feedback, &mut |frame| self.upstream.push(frame));
            self.handle(event);
            for (axis, command) in self.arm.commands.iter_mut().enumerate() {
                let Request { goal, following, target, .. } = self.gateway.request(axis);
                let target = if following { target } else { Target::at(self.arm.positions[axis]) };
                *command = Command { goal, target, ..Command::default() };
            }
            self.arm.cycle();
            self.hand_back_replies();
        }
        std::mem::take(&mut self.upstream)
    }

    /// Sends a frame as the planner, and returns the answers.
    pub fn send(&mut self, frame: &Frame) -> Vec<Frame> {
        let unpowered = !self.arm.states().into_iter().any(DriveState::is_powered);
        let event = self.gateway.handle_frame(frame, unpowered, &mut |frame| self.upstream.push(frame));
        self.handle(event);
        std::mem::take(&mut self.upstream)
    }

    fn handle(&mut self, event: Option<GatewayEvent>) {
        self.events.extend(event);
        if let Some(GatewayEvent::Relay { axis, request: RelayedRequest::Sdo(request) }) = event {
            if !self.arm.relay(axis, request) {
                self.gateway.relayed(axis, None, &mut |frame| self.upstream.push(frame));
            }
            self.hand_back_replies();
        }
    }

    fn hand_back_replies(&mut self) {
        for event in self.arm.events.drain(..) {
            if let MasterEvent::Relayed { axis, reply } = event {
                self.gateway.relayed(axis, Some(reply), &mut |frame| self.upstream.push(frame));
            }
        }
    }

    /// One SDO exchange, which may take a cycle.
    pub fn ask(&mut self, node: u8, request: SdoRequest) -> SdoReply {
        sdo_reply(&self.send(&request.frame(node))).or_else(|| sdo_reply(&self.run(1))).expect("no reply")
    }

    pub fn read(&mut self, node: u8, object: Object) -> u32 {
        match self.ask(node, SdoRequest::Read(object)) {
            SdoReply::Value(_, value) => value.bits(),
            other => panic!("{other:?}"),
        }
    }

    pub fn write(&mut self, node: u8, object: Object, value: impl Into<Value>) -> Result<(), AbortCode> {
        match self.ask(node, SdoRequest::Write(object, value.into())) {
            SdoReply::Abort(_, code) => Err(code),
            reply => {
                assert_eq!(reply, SdoReply::Written(object));
                Ok(())
            }
        }
    }

    /// Sets up the PDO whose parameters are at `index`, as stock masters do.
    pub fn map(
        &mut self,
        node: u8,
        index: u16,
        id: u32,
        transmission: u8,
        entries: &[u32],
    ) -> Result<(), AbortCode> {
        self.write(node, Object::new(index, 1), id | 1 << 31)?;
        self.write(node, Object::new(index, 2), transmission)?;
        self.write(node, Object::new(index + 0x200, 0), 0u8)?;
        for (sub, &entry) in (1..).zip(entries) {
            self.write(node, Object::new(index + 0x200, sub), entry)?;
        }
        self.write(node, Object::new(index + 0x200, 0), entries.len() as u8)?;
        self.write(node, Object::new(index, 1), id)
    }

    /// The denials since the last call.
    pub fn denials(&mut self) -> Vec<Denial> {
        let denial = |event| if let GatewayEvent::Denied(denial) = event { Some(denial) } else { None };
        self.events.drain(..).filter_map(denial).collect()
    }
}
