//! `learn --monitors`: each kind of monitor, from a cell's healthy recordings and the captures made beside them.

use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use armwarden_config::Cell;
use armwarden_idbn::{Capture, Frame, Link};
use armwarden_monitors::Kind;
use armwarden_monitors::cell::{Collector, Observation, Setup};
use armwarden_recorder::{Folder, Recording, Step, is_recording};
use rayon::prelude::*;
use serde::Serialize;

use crate::commands::network_training::own_folder;

#[derive(Serialize)]
pub struct Report {
    monitors: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    kind: Kind,
    file: Option<PathBuf>,
    /// Why there is none.
    problem: Option<String>,
    /// The recordings were too long for it, and it has seen only their start.
    cut_short: bool,
}

/// A captured frame, at its Unix time.
type Packet = (Duration, Link, Vec<u8>);

pub fn learn(name: &str, logs: &[PathBuf], captures: &[PathBuf]) -> Result<Report> {
    let folder = own_folder(name)?;
    let (cell, _) = Cell::read_for_learning(Path::new(name))?;
    let mut files = Vec::new();
    for log in logs {
        ensure!(
            log.is_dir() || is_recording(log),
            "{} is no recording, which monitors learn from",
            log.display()
        );
        files.extend(if log.is_dir() { Folder::latest_run(log)? } else { vec![log.clone()] });
    }
    let (mut collector, mut packets) = (Collector::new(Setup::of(&cell)), modbus_packets(&cell, captures)?);
    let mut last = None;
    files.iter().try_for_each(|file| read(&cell, file, &mut packets, &mut collector, &mut last))?;

    let models: Vec<_> = Kind::ALL.par_iter().map(|&kind| (kind, collector.learn(kind))).collect();
    let mut monitors = Vec::new();
    for (kind, model) in models {
        let file = folder.join(kind.file_name());
        if let Ok(model) = &model {
            model.to_file().write(&file)?;
        }
        let problem = model.err().map(|error| error.to_string());
        monitors.push(Outcome {
            kind,
            file: problem.is_none().then_some(file),
            problem,
            cut_short: collector.has_left_out(kind),
        });
    }
    let report = Report { monitors };
    ensure!(report.monitors.iter().any(|outcome| outcome.file.is_some()), "no monitor was learned\n{report}");
    Ok(report)
}

fn modbus_packets(cell: &Cell, captures: &[PathBuf]) -> Result<VecDeque<Packet>> {
    let mut packets = Vec::new();
    for path in captures {
        Capture::open(path)?.read(|frame| {
            let ports = frame.segment().into_iter().flat_map(|it| [it.source.port(), it.destination.port()]);
            if ports.into_iter().any(|port| cell.monitors.modbus_ports.contains(&port)) {
                packets.push((frame.time, frame.link, frame.bytes.into()));
            }
        })?;
    }
    packets.sort_by_key(|packet| packet.0);
    Ok(packets.into())
}

/// `last` is the Unix time of the cycle before, by which a gap shows.
fn read(
    cell: &Cell,
    path: &Path,
    packets: &mut VecDeque<Packet>,
    collector: &mut Collector,
    last: &mut Option<Duration>,
) -> Result<()> {
    let (mut recording, file) = (Recording::open(path)?, path.display());
    let recorded = recording.cell()?;
    ensure!(
        (recorded.joint_names(), recorded.cycle) == (cell.joint_names(), cell.cycle),
        "{file} is of a cell with other joints or another cycle"
    );
    let start = Duration::from_nanos(recording.header().started_ns);
    while let Some(cycle) = recording.next_cycle()? {
        let now = start + cycle.time;
        if last.replace(now).is_some_and(|last| now.abs_diff(last) > cell.drives.watchdog) {
            collector.see(&Observation::Pause, false);
        }
        while let Some((time, link, bytes)) = packets.pop_front_if(|packet| packet.0 <= now) {
            collector.packet(Frame { time, link, bytes: &bytes });
        }
        for (time, step) in &cycle.steps {
            if let Step::Input(input) = step
                && let Some(observation) = Observation::of_input(time.as_secs_f64(), input)
            {
                collector.see(&observation, false);
            }
        }
        let Some(status) = &cycle.status else { continue };
        let t = cycle.time.as_secs_f64();
        ensure!(
            status.run == 0,
            "{file}: the supervisor judged the setpoint at {t:.3} s bad; learn only from healthy runs"
        );
        collector.see(&Observation::of_status(t, status), false);
    }
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.monitors.iter().try_for_each(|Outcome { kind, file, problem, cut_short }| match file {
            Some(file) if *cut_short => {
                writeln!(f, "{kind:<12}wrote {}, from ONLY THE START of the recordings", file.display())
            }
            Some(file) => writeln!(f, "{kind:<12}wrote {}", file.display()),
            None => writeln!(f, "{kind:<12}NOT learned: {}", problem.as_deref().unwrap_or_default()),
        })
    }
}
