//! The smallest cell that has it all: a joint with a brake and one without, real frames, and motors that obey at once.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{Command, DriveState, Goal, Master, Settings, Target};
use armwarden_config::{Cell, Source};
use armwarden_scenarios::drives::{Demand, Drive, Measurement, Task};
use armwarden_supervisor::network::{Message, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::{Input, Memory, Mode, Order, Output, Supervisor};

const URDF: &str = r#"<robot name="tiny"><link name="base"/><link name="upper"/><link name="lower"/>
<joint name="braked" type="continuous"><parent link="base"/><child link="upper"/></joint>
<joint name="unbraked" type="continuous"><parent link="upper"/><child link="lower"/></joint></robot>"#;

const TOML: &str = r#"format = 1
name = "tiny"
cycle-ms = 100
robot = { urdf = "tiny.urdf", kinematic-only = true }
guard = { alarm-after = 1, stop-after = 2 }
planner = { buffer-ms = 0, silence-ms = 200 }
drives = { watchdog-ms = 500, feedback-timeout-ms = 300 }
joint = [
    { name = "braked", job = { speed = 0.1, acceleration = 0.2 }, drive = { lag-ms = 100, brake-time-ms = 200 } },
    { name = "unbraked", job = { speed = 0.1, acceleration = 0.2 }, drive = { lag-ms = 100 } },
]"#;

pub const CYCLE: Duration = Duration::from_millis(100);
/// The counts by which a moving planner goes on in each cycle. It gets up to that in two.
const STEP: i32 = 200;
/// No timer of the core's that matters here runs for more cycles.
const LONGEST_TIMER: u32 = 12;
/// A shutdown that is left alone is over in this many.
const LONGEST_SHUTDOWN: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    // The planner does each of these until the next, and clears each fault that it can.
    Disable,
    QuickStop,
    Move,
    Halt,
    Lie,
    FallSilent,
    MoveByNetwork,
    RestartNodes,
    // The operator.
    Stop,
    Reset,
    Release,
    Maintain,
    Exit,
    // The host, and the hardware. The last three last until they come again.
    Crash,
    Stall,
    Alarm,
    SlowDisk,
    EmergencyStop(usize),
    Mute(usize),
}

pub const EVENTS: [Event; 21] = {
    use Event::*;
    [
        Disable,
        QuickStop,
        Move,
        Halt,
        Lie,
        FallSilent,
        MoveByNetwork,
        RestartNodes,
        Stop,
        Reset,
        Release,
        Maintain,
        Exit,
        Crash,
        Stall,
        Alarm,
        SlowDisk,
        EmergencyStop(0),
        EmergencyStop(1),
        Mute(0),
        Mute(1),
    ]
};

#[derive(Clone)]
struct Joint {
    drive: Drive,
    measured: Measurement,
    has_torque: bool,
    /// It had that when the supervisor started, which takes it in hand before it can put it down.
    is_inherited: bool,
    is_pressed: bool,
    is_mute: bool,
}

#[derive(Clone)]
pub struct TinyCell {
    pub supervisor: Supervisor,
    /// All that it has given out, but for frames.
    pub told: Vec<Output>,
    joints: [Joint; 2],
    master: Master,
    conduct: Event,
    /// The planner's setpoints, and how far they went in the last cycle.
    aims: [i32; 2],
    step: i32,
    /// What the disk holds, what it is writing, and whether that takes it long.
    pub stored: Memory,
    writing: Option<Memory>,
    is_slow: bool,
    /// The arm has not moved since it was switched on, or since the operator said that it is supported.
    is_supported: bool,
    cycles: u32,
    /// How it looked after the last cycle, and for how many it has.
    looks: (String, u32),
}

impl TinyCell {
    pub fn idle() -> Self {
        let cell =
            Cell::from_source(Source { toml: TOML.into(), urdf: URDF.into(), ..Source::default() }).unwrap();
        let settings = cell.bus_settings();
        let joint = |j: usize| {
            let mut drive = Drive::new(&settings, j, cell.joints[j].drive.brake_time, None);
            drive.start(&mut drop);
            Joint {
                drive,
                measured: Measurement::default(),
                has_torque: false,
                is_inherited: false,
                is_pressed: false,
                is_mute: false,
            }
        };
        let mut tiny = Self {
            joints: [0, 1].map(joint),
            master: Master::new(&Settings { own_node: 126, ..settings }),
            supervisor: Supervisor::new(&cell, Memory::Clear),
            told: Vec::new(),
            conduct: Event::Disable,
            aims: [0; 2],
            step: 0,
            stored: Memory::Clear,
            writing: None,
            is_slow: false,
            is_supported: true,
            cycles: 0,
            looks: Default::default(),
        };
        (0..60).for_each(|_| tiny.cycle(None));
        tiny
    }

    pub fn moving() -> Self {
        let tiny = Self::idle().then(Event::Move, 20);
        assert!(tiny.mode() == Mode::Running && tiny.is_moving());
        tiny
    }

    /// After `event`, and so many more cycles.
    pub fn then(mut self, event: Event, cycles: u32) -> Self {
        self.cycle(Some(event));
        (0..cycles).for_each(|_| self.cycle(None));
        self
    }

    pub fn has_torque(&self) -> bool {
        self.joints.iter().any(|joint| joint.has_torque)
    }

    pub fn mode(&self) -> Mode {
        self.supervisor.mode()
    }

    pub fn is_moving(&self) -> bool {
        self.joints.iter().any(|joint| joint.measured.velocity != 0)
    }

    pub fn looks(&self) -> (String, u32) {
        self.looks.clone()
    }

    pub fn admits(&self, event: Event) -> bool {
        event != self.conduct
    }

    /// One cycle, which begins with `event`, and must keep the promises.
    pub fn cycle(&mut self, event: Option<Event>) {
        let (mode, was_latched) = (self.mode(), self.supervisor.status().cause.is_some());
        let before = self.joints.each_ref().map(|joint| (joint.drive.demand(), joint.measured));
        let was_powered = before.iter().any(|(demand, _)| matches!(demand.task, Task::Follow(..)));
        let was_stored = matches!(self.stored, Memory::Latched(_));
        let restarts = event == Some(Event::Crash) || self.supervisor.may_exit();
        let is_unstored = self.writing.is_some() || !was_stored;

        if restarts {
            let is_parked = self.supervisor.may_exit();
            (self.supervisor, self.writing) = (Supervisor::new(self.supervisor.cell(), self.stored), None);
            self.joints.iter_mut().for_each(|joint| joint.is_inherited = joint.has_torque);
            let is_latched = self.supervisor.status().cause.is_some();
            assert!(is_latched || is_parked || !self.is_moving(), "a crash in motion has not latched");
            assert!(is_latched || !is_parked || !was_latched, "an exit has cleared the latch");
        }
        event.into_iter().for_each(|event| self.happen(event));
        let is_reset = event == Some(Event::Reset) && mode == Mode::Latched;
        // A power cut may forget a latch that is not yet on the disk, but only if nothing had been enabled.
        let is_forgotten = restarts && is_unstored && (!was_powered || self.stored == Memory::Clear);
        assert!(
            !was_latched || is_reset || is_forgotten || self.supervisor.status().cause.is_some(),
            "the latch is gone"
        );
        self.plan();
        self.give(Input::Tick);
        self.move_on();

        for (j, (joint, (_, before))) in self.joints.iter().zip(before).enumerate() {
            let must_rest = mode == Mode::Latched || was_latched && before.velocity == 0;
            assert!(!must_rest || joint.measured.velocity == 0, "joint {j} moves while latched");
        }
        self.look();
        assert!(self.mode() != Mode::Stopping || self.looks.1 < LONGEST_SHUTDOWN, "the shutdown never ends");
    }

    fn happen(&mut self, event: Event) {
        let mut sent = Vec::new();
        match event {
            Event::RestartNodes => self.give(Input::Planner(Frame::new(0, &[0x81, 0]))),
            Event::Stop => self.give(Input::Operator(Order::Stop)),
            Event::Reset => self.give(Input::Operator(Order::Reset)),
            Event::Maintain => self.give(Input::Operator(Order::Maintain(4 * CYCLE))),
            Event::Exit => self.give(Input::Operator(Order::Exit)),
            Event::Release => {
                self.is_supported = true;
                self.give(Input::Operator(Order::Release));
            }
            Event::Crash => {}
            Event::Stall => {
                (0..6).for_each(|_| self.move_on());
                self.give(Input::Missed(6));
            }
            Event::Alarm => self.give(Input::NetworkAttack),
            Event::SlowDisk => self.is_slow ^= true,
            Event::Mute(j) => self.joints[j].is_mute ^= true,
            Event::EmergencyStop(j) => {
                let Joint { drive, is_pressed, .. } = &mut self.joints[j];
                *is_pressed ^= true;
                if *is_pressed {
                    drive.emergency_stop(&mut |frame| sent.push(frame))
                } else {
                    drive.release_emergency_stop()
                }
            }
            conduct => {
                if std::mem::replace(&mut self.conduct, conduct) == Event::MoveByNetwork {
                    self.give(Input::Network(Message::Disable));
                }
            }
        }
        sent.into_iter().for_each(|frame| self.give(Input::Drives(frame)));
    }

    fn plan(&mut self) {
        let is_followed = matches!(self.mode(), Mode::Running | Mode::Holding);
        self.step = if is_followed { STEP.min(self.step + STEP / 2) } else { 0 };
        for (aim, joint) in self.aims.iter_mut().zip(&self.joints) {
            *aim = if is_followed { *aim + self.step } else { joint.measured.position };
        }
        let (goal, lie) = match self.conduct {
            Event::FallSilent => return,
            Event::MoveByNetwork if !is_followed => {
                return self.give(Input::Network(Message::Enable { period: CYCLE }));
            }
            Event::MoveByNetwork => {
                let joints = &self.supervisor.cell().joints;
                let q = std::array::from_fn(|j| {
                    joints.get(j).map_or(0.0, |it| it.drive.position(self.aims[j], 0.0))
                });
                let (seq, t) = (self.cycles.into(), (self.cycles * CYCLE).as_secs_f64());
                return self.give(Input::Network(Message::Setpoint(Setpoint {
                    seq,
                    t,
                    q,
                    claims: Claims::default(),
                })));
            }
            Event::Disable => (Goal::Disabled, 0),
            Event::QuickStop => (Goal::QuickStop, 0),
            conduct => (Goal::Enabled, if conduct == Event::Lie { 100 * STEP } else { 0 }),
        };
        let halt = self.conduct == Event::Halt;
        let commands = self.aims.map(|aim| Command {
            cut_torque: false,
            goal,
            halt,
            reset_fault: true,
            target: Target::at(aim + lie),
            homing: None,
        });
        let mut sent = Vec::new();
        _ = self.master.cycle(&commands, &mut |frame| sent.push(frame));
        sent.into_iter().for_each(|frame| self.give(Input::Planner(frame)));
    }

    /// Give the core an input, and all that comes of it.
    pub fn give(&mut self, input: Input) {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            self.supervisor.handle(self.cycles * CYCLE, &input, &mut |output| match output {
                Output::Planner(frame) => {
                    _ = self.master.handle_frame(&frame, &mut |it| inputs.push_back(Input::Planner(it)))
                }
                Output::Drives(frame) => {
                    for Joint { drive, is_mute, .. } in &mut self.joints {
                        drive.handle_frame(&frame, &mut |it| {
                            inputs.extend((!*is_mute).then_some(Input::Drives(it)))
                        });
                    }
                }
                Output::Remember(memory) => {
                    assert_eq!(self.writing.replace(memory), None, "two writes at once")
                }
                other => self.told.push(other),
            });
            self.watch_torque();
        }
    }

    fn watch_torque(&mut self) {
        for (j, Joint { drive, measured, has_torque, is_inherited, .. }) in self.joints.iter_mut().enumerate()
        {
            let Demand { task, brake_closed, .. } = drive.demand();
            match (std::mem::replace(has_torque, task != Task::Off), *has_torque) {
                (true, false) => {
                    assert_eq!(measured.velocity, 0, "joint {j} has lost its torque in motion");
                    assert!(
                        brake_closed || self.is_supported && j == 1,
                        "joint {j} has lost its torque with no brake"
                    );
                }
                (false, true) if !std::mem::take(is_inherited) => {
                    assert_ne!(self.stored, Memory::Clear, "joint {j} has torque that a crash would forget")
                }
                _ => {}
            }
        }
    }

    fn move_on(&mut self) {
        let mut sent = Vec::new();
        for Joint { drive, measured, is_mute, .. } in &mut self.joints {
            let position = if let Task::Follow(_, target) = drive.demand().task {
                target.position
            } else {
                measured.position
            };
            *measured = Measurement { position, velocity: 10 * (position - measured.position), torque: 0 };
            drive.advance(CYCLE, *measured, &mut |frame| sent.extend((!*is_mute).then_some(frame)));
        }
        self.cycles += 1;
        self.is_supported &= !self.is_moving();
        self.watch_torque();
        sent.into_iter().for_each(|frame| self.give(Input::Drives(frame)));
        if let Some(memory) = self.writing.take_if(|_| !self.is_slow) {
            self.stored = memory;
            self.give(Input::Remembered);
        }
    }

    fn look(&mut self) {
        let status = self.supervisor.status();
        let joint = |j: usize| {
            let Joint { drive, measured, is_pressed, is_mute, .. } = &self.joints[j];
            let demand = drive.demand();
            let states: [Option<DriveState>; 2] = [
                status.joints[j].measured.map(|it| it.state),
                self.master.report(j).feedback.map(|it| it.state),
            ];
            (
                states,
                std::mem::discriminant(&demand.task),
                demand.brake_closed,
                measured.velocity.signum(),
                is_pressed,
                is_mute,
            )
        };
        let memories =
            [Some(self.stored), self.writing].map(|memory| memory.as_ref().map(std::mem::discriminant));
        let looks = format!(
            "{:?}",
            (
                status.mode,
                status.run,
                self.conduct,
                [0, 1].map(joint),
                memories,
                self.is_slow,
                self.is_supported
            )
        );
        let age = if looks == self.looks.0 { LONGEST_TIMER.min(self.looks.1 + 1) } else { 0 };
        self.looks = (looks, age);
    }
}
