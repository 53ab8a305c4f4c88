//! Keeps what a cell shows, to learn from it.

use std::collections::BTreeMap;

use armwarden_idbn::{Capture, CaptureError, Frame};

use super::rows::{Habits, Rows, signals};
use super::sampler::{Observation, PERIOD, Sampler, Setup, Snapshot};
use crate::tables::MOST_VALUES;
use crate::{Error, Kind, Label, Model, Sample, Stream, recipes};

/// Half an hour of a seven-axis cell at 250 Hz, in 260 MB.
const MOST_FRAMES: usize = 10_000_000;
/// A register is a signal if it has a value in this share of the snapshots.
const PRESENCE: f64 = 0.9;

/// After this many seconds with no frame, a capture goes on as another run.
const LONGEST_SILENCE: f64 = 60.0;

/// One stretch in which the arm is at work.
struct Run {
    snapshots: Vec<(Snapshot, Label)>,
    frames: Stream,
}

/// The runs of a cell.
pub struct Collector {
    sampler: Sampler,
    runs: Vec<Run>,
    is_at_work: bool,
    /// The frames, and the snapshots' values, that there is still room for. Later ones are left out.
    frames_left: usize,
    values_left: usize,
}

impl Collector {
    /// With no run yet.
    pub fn new(setup: Setup) -> Self {
        Self {
            sampler: Sampler::new(setup),
            runs: Vec::new(),
            is_at_work: false,
            frames_left: MOST_FRAMES,
            values_left: MOST_VALUES,
        }
    }

    /// The same, with room for only this many frames.
    #[must_use]
    pub fn with_room_for(self, frames: usize) -> Self {
        Self { frames_left: frames, ..self }
    }

    /// Whether it has run out of room for what `kind` learns from.
    pub fn has_left_out(&self, kind: Kind) -> bool {
        0 == if kind == Kind::Bus { self.frames_left } else { self.values_left }
    }

    /// For captures alone, of Modbus servers on these `ports`.
    pub fn of_registers(ports: &[u16]) -> Self {
        Self::new(Setup { cycle: PERIOD, ports: ports.into(), ..Setup::default() })
    }

    /// Take in a capture that has no arm beside it.
    pub fn read(&mut self, capture: Capture) -> Result<(), CaptureError> {
        let mut due = f64::MIN;
        capture.read(|frame| {
            let t = frame.time.as_secs_f64();
            if (t - due).abs() > LONGEST_SILENCE {
                self.see(&Observation::Pause, false);
                due = t + PERIOD;
            }
            while due <= t {
                self.see(&Observation::Arm(due, Default::default()), false);
                due += PERIOD;
            }
            self.packet(frame);
        })?;
        Ok(())
    }

    /// Take in a frame of the cell's network.
    pub fn packet(&mut self, frame: Frame) {
        self.sampler.packet(frame);
    }

    /// Take in an observation, and whether it is known to be part of an attack.
    pub fn see(&mut self, observation: &Observation, is_attack: bool) {
        let label = Some(is_attack.into());
        if matches!(observation, Observation::Arm(..)) && !std::mem::replace(&mut self.is_at_work, true) {
            self.runs.push(Run { snapshots: Vec::new(), frames: stream(self.runs.len(), Vec::new()) });
        }
        match (observation, self.runs.last_mut().filter(|_| self.is_at_work)) {
            (Observation::Arm(t, joints), Some(run)) if self.values_left > 0 => {
                if let Some(snapshot) = self.sampler.cycle(*t, joints) {
                    self.values_left = self.values_left.saturating_sub(snapshot.size());
                    run.snapshots.push((snapshot, label));
                }
            }
            (Observation::Frame(t, message), Some(run)) if self.frames_left > 0 => {
                run.frames.push(*t, Sample::Frame(message), label);
                self.frames_left -= 1;
            }
            (Observation::Pause, _) => {
                self.sampler.pause();
                self.is_at_work = false;
            }
            _ => {}
        }
    }

    /// Add the runs of another.
    pub fn and(mut self, other: Self) -> Self {
        for mut run in other.runs {
            run.frames = run.frames.part(0..self.frames_left);
            self.frames_left -= run.frames.len();
            self.runs.push(run);
        }
        self
    }

    fn snapshots(&self) -> impl Iterator<Item = &Snapshot> + Clone {
        self.runs.iter().flat_map(|run| &run.snapshots).map(|(snapshot, _)| snapshot)
    }

    /// What it has seen while nothing was wrong.
    pub fn habits(&self) -> Habits {
        let snapshots = self.runs.iter().flat_map(|run| &run.snapshots);
        Habits::of(
            &self.sampler.setup,
            snapshots.filter(|(_, label)| *label == Some(0)).map(|(snapshot, _)| snapshot),
        )
    }

    /// Each run that has something for `kind`, in a cell with these `habits`.
    pub fn streams(&self, kind: Kind, habits: &Habits) -> Vec<Stream> {
        let mut counts = BTreeMap::<&str, usize>::new();
        self.snapshots()
            .flat_map(|it| it.registers.names())
            .for_each(|name| *counts.entry(name).or_default() += 1);
        let least = PRESENCE * self.snapshots().count() as f64;
        let registers: Vec<_> =
            counts.into_iter().filter(|it| it.1 as f64 >= least).map(|it| it.0.into()).collect();
        let signals = signals(kind, &self.sampler.setup, &registers);
        let of_run = |(number, run): (usize, &Run)| {
            if kind == Kind::Bus {
                return run.frames.clone();
            }
            let (mut rows, mut stream) =
                (Rows::new(&signals, &self.sampler.setup, habits), stream(number, signals.clone()));
            for (snapshot, label) in run.snapshots.iter().filter(|_| !signals.is_empty()) {
                if let Some(row) = rows.row(snapshot) {
                    stream.push(snapshot.t, Sample::Row(&row), *label);
                }
            }
            stream
        };
        self.runs.iter().enumerate().map(of_run).filter(|stream| !stream.is_empty()).collect()
    }

    /// The default model of `kind` for this cell.
    pub fn learn(&self, kind: Kind) -> Result<Model, Error> {
        let habits = self.habits();
        let streams = self.streams(kind, &habits);
        if streams.is_empty() {
            return Err(Error::Data(match kind {
                Kind::Registers => "no Modbus traffic was captured while the arm worked".into(),
                Kind::Wear => "the arm never rests at a station, and moves on".into(),
                _ => "the arm was never at work".into(),
            }));
        }
        let mut model = Model::train(kind, recipes(kind)[0], streams, 0)?;
        model.habits = habits;
        Ok(model)
    }
}

fn stream(number: usize, signals: Vec<String>) -> Stream {
    let mut stream = Stream::new(&format!("run {}", number + 1), signals);
    stream.label("anomaly");
    stream
}
