//! `idbn scan` and `idbn simulate`: flows from a capture, or from the simulated network.

use std::fmt;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use armwarden_detectors::live_model;
use armwarden_idbn::{Attack, Capture, Class, Detector, Ending, Event, Model, ScoredWriter, lan};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::output::{Finding, Format, cannot_write, destination, note};

/// How many alarms are listed; all are counted.
const LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A pcap or pcapng file, gzipped or not
    capture: PathBuf,
    /// A cell's network.safetensors, or a model from `idbn train --headers-only`, in place of the shipped one
    #[arg(long)]
    model: Option<PathBuf>,
    /// Write the flow table: each flow's features and verdict, and an empty label
    #[arg(long, value_name = "FILE.csv", value_parser = destination(&["csv"]))]
    flows: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The flow table to write
    #[arg(long, value_name = "FILE.csv", value_parser = destination(&["csv"]))]
    out: PathBuf,
    /// The same seed gives the same table
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Default, Serialize)]
struct Report {
    packets: u64,
    /// Packets that belong to no flow.
    other_packets: u64,
    flows: u64,
    /// Times that the model took a flow for an attack.
    suspicions: u64,
    /// Those of them that a pattern bore out.
    detections: u64,
    alarms: u64,
    listed: Vec<Found>,
    cut_short: bool,
}

#[derive(Serialize)]
struct Found {
    /// Seconds after the first flow began.
    t: f64,
    class: Class,
    #[serde(flatten)]
    attack: Attack,
}

/// Takes the detector's events.
struct Scan {
    report: Report,
    start: Option<Duration>,
    table: Option<io::Result<ScoredWriter<File>>>,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let capture = Capture::open(&args.capture)?;
    let mut detector = Detector::new(args.model.as_deref().map_or(Ok(Model::shipped()), live_model)?)?;
    let table = args.flows.as_deref().map(create).transpose()?;

    let mut scan = Scan { report: Report::default(), start: None, table: table.map(Ok) };
    let spinner = ProgressBar::new_spinner();
    let ending = capture.read(|frame| {
        let decoded = detector.handle(frame, &mut |event| scan.take(event));
        scan.report.packets += 1;
        scan.report.other_packets += u64::from(!decoded);
        if scan.report.packets.is_multiple_of(500_000) {
            spinner.set_message(format!("{} packets", scan.report.packets));
        }
    });
    spinner.finish_and_clear();
    scan.report.cut_short = ending? == Ending::CutShort;
    detector.finish(&mut |event| scan.take(event));

    if let Some((table, path)) = scan.table.zip(args.flows) {
        table.and_then(|mut table| table.flush()).with_context(|| cannot_write(&path))?;
    }
    if scan.report.cut_short {
        note(&format!("note: {} ends within a packet; those before it were read", args.capture.display()));
    }
    format.print(&scan.report)?;
    Ok(Finding::when(scan.report.alarms > 0))
}

impl Scan {
    fn take(&mut self, event: Event) {
        match event {
            Event::Flow(scored) => {
                self.start.get_or_insert(scored.sample.flow.start);
                self.report.flows += u64::from(scored.sample.first);
                self.report.suspicions += u64::from(scored.judgement.class.is_attack());
                self.report.detections += u64::from(scored.detection.is_some());
                if let Some(Ok(table)) = &mut self.table
                    && let Err(error) = table.write(scored, None)
                {
                    self.table = Some(Err(error));
                }
            }
            Event::Alarm(alarm) => {
                self.report.alarms += 1;
                if self.report.listed.len() < LISTED {
                    let t = alarm.time.saturating_sub(self.start.unwrap_or_default()).as_secs_f64();
                    self.report.listed.push(Found {
                        t,
                        class: alarm.attack.kind.class(),
                        attack: alarm.attack,
                    });
                }
            }
            Event::Continues(_) => {}
        }
    }
}

#[derive(Serialize)]
struct Simulated {
    out: String,
    rows: usize,
}

pub fn simulate(args: SimulateArgs, format: Format) -> Result<Finding> {
    let flows = lan::training_set(args.seed);
    File::create(&args.out).and_then(|file| flows.write(file)).with_context(|| cannot_write(&args.out))?;
    format.print(&Simulated { out: args.out.display().to_string(), rows: flows.examples.len() })?;
    Ok(Finding::None)
}

fn create(path: &Path) -> Result<ScoredWriter<File>> {
    File::create(path).and_then(ScoredWriter::new).with_context(|| cannot_write(path))
}

impl fmt::Display for Simulated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {} labelled rows to {}", self.rows, self.out)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { packets, other_packets, flows, suspicions, detections, alarms, .. } = self;
        writeln!(f, "Packets: {packets}, of which {other_packets} belong to no TCP, UDP or ICMP flow")?;
        writeln!(f, "Flows:   {flows}; suspected by the model: {suspicions}; corroborated: {detections}")?;
        writeln!(f, "Alarms:  {alarms}")?;
        for Found { t, class, attack } in &self.listed {
            writeln!(f, "  t = {t:.2} s: {attack} ({class})")?;
        }
        match alarms - self.listed.len() as u64 {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more"),
        }
    }
}
