//! `scenario detection`: the share of lies that is caught, against their size.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use armwarden_scenarios::{Fields, Guarding, Script, campaign};
use maud::Render;
use serde::Serialize;

use crate::output::{Finding, Format, cannot_write, destination, progress, table};
use crate::plot::{Axis, BLUE, GREEN, Pen, Plot, RED, Series};

/// The ends of the bins, as shares of a field's range.
const EDGES: [f64; 9] = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
/// Each curve's name, its guard, whether it has the job's thresholds, and what the planner states.
const CURVES: [(&str, Guarding, bool, Fields); 5] = [
    ("with the envelope", Guarding::Full, true, Fields::Torques),
    ("with it, positions only", Guarding::Full, true, Fields::Positions),
    ("without it", Guarding::Full, false, Fields::Torques),
    ("without it, positions only", Guarding::Full, false, Fields::Positions),
    ("the paper's method", Guarding::Paper, true, Fields::Torques),
];

#[derive(clap::Args)]
pub struct Args {
    /// Draw the curves in this SVG file
    #[arg(long, value_name = "FILE", value_parser = destination(&["svg"]))]
    plot: Option<PathBuf>,
    /// The first run's seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Runs of the scenario `paper` for each curve
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    runs: u64,
}

#[derive(Serialize)]
struct Report {
    edges: [f64; 9],
    curves: Vec<Curve>,
}

#[derive(Serialize)]
struct Curve {
    name: &'static str,
    /// For each bin, the lies in it and the share of them that was caught.
    lies: Vec<usize>,
    caught: Vec<f64>,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    let cell = crate::commands::simulated_cell(None, &Script::load("paper")?)?;
    let bar = progress(args.runs * CURVES.len() as u64, "runs");
    let mut curves = Vec::new();
    for (name, guarding, job_thresholds, fields) in CURVES {
        let mut script = Script::load("paper")?;
        script.job_thresholds = job_thresholds;
        if let Some(network) = &mut script.network {
            network.fields = fields;
        }
        let lies =
            campaign(&cell, &script, guarding, args.seed..args.seed.saturating_add(args.runs), || {
                bar.inc(1)
            })?
            .lies;
        let bin = |&[low, high]: &[f64; 2]| {
            let inside = || lies.iter().filter(|(share, _)| (low..high).contains(share));
            (
                inside().count(),
                inside().filter(|(_, caught)| *caught).count() as f64 / inside().count().max(1) as f64,
            )
        };
        let (lies, caught) = EDGES.array_windows().map(bin).unzip();
        curves.push(Curve { name, lies, caught });
    }
    drop(bar);

    let report = Report { edges: EDGES, curves };
    if let Some(file) = &args.plot {
        std::fs::write(file, report.plot()).with_context(|| cannot_write(file))?;
    }
    format.print(&report)?;
    Ok(Finding::None)
}

impl Report {
    fn plot(&self) -> String {
        let pen = |colour| Pen::new(colour, 2.0).with_dots();
        let pens = [pen(BLUE), pen(BLUE).dashed("5 3"), pen(GREEN), pen(GREEN).dashed("5 3"), pen(RED)];
        let series = |(curve, pen): (&Curve, Pen)| {
            let middles = self.edges.array_windows().map(|[low, high]| 100.0 * (low * high).sqrt());
            let points = middles.zip(curve.caught.iter().map(|share| 100.0 * share)).collect();
            Series { label: curve.name.into(), pen, points }
        };
        let plot = Plot {
            title: "The share of corrupted setpoints that is caught, against the size of the corruption"
                .into(),
            size: (760.0, 380.0),
            x: Axis::logarithmic("size of the corruption, % of the field's range", [0.11, 50.0]),
            y: Axis::linear("caught, %", [0.0, 100.0]).padded(),
            series: self.curves.iter().zip(pens).map(series).collect(),
            levels: Vec::new(),
            marks: Vec::new(),
            legend: true,
        };
        plot.render().into_string() + "\n"
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let titles = self.edges.map(|edge| format!("<{}", 100.0 * edge));
        let header =
            std::array::from_fn(|n| if n == 0 { "% caught, by size in % of the range" } else { &titles[n] });
        let row = |curve: &Curve| -> [String; 9] {
            std::array::from_fn(|n| {
                if n == 0 { curve.name.into() } else { format!("{:.1}", 100.0 * curve.caught[n - 1]) }
            })
        };
        write!(f, "{}", table(header, self.curves.iter().map(row)))
    }
}
