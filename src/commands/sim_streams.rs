//! `sim streams`: what the monitors are shown in a scenario, as labelled tables.

use std::fmt;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use armwarden_config::Cell;
use armwarden_monitors::Kind;
use armwarden_monitors::cell::Collector;
use armwarden_scenarios::{Script, collect};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::{Finding, Format, cannot_write};

#[derive(clap::Args)]
pub struct Args {
    /// A scenario that has a line, or its file
    scenario: String,
    /// The folder to write; nothing in it is overwritten
    dir: PathBuf,
    /// For which monitors
    #[arg(long, value_delimiter = ',', value_name = "KIND,...", default_values_t = Kind::ALL)]
    kinds: Vec<Kind>,
    /// How many runs, each with the next seed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    runs: u64,
    /// The first run's seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Serialize)]
struct Report {
    files: Vec<PathBuf>,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    let script = Script::load(&args.scenario)?;
    ensure!(script.line, "{} has no line; try `healthy-line`", args.scenario);
    let cell = Cell::preset(&script.preset)?;
    fs::create_dir_all(&args.dir)
        .with_context(|| format!("cannot make the folder {}", args.dir.display()))?;
    let write = |run: u64| {
        let (seed, mut files) = (args.seed.wrapping_add(run), Vec::new());
        let collector: Collector = collect(&cell, &script, seed)?;
        let habits = collector.habits();
        for &kind in &args.kinds {
            // A line's job has no stop in it, so there is one.
            let Some(stream) = collector.streams(kind, &habits).into_iter().next() else { continue };
            let path = args.dir.join(format!("{kind}-{seed}.csv"));
            let written = File::create_new(&path).and_then(|file| stream.write(&mut BufWriter::new(file)));
            written.with_context(|| cannot_write(&path))?;
            files.push(path);
        }
        Ok(files)
    };
    format.print(&Report {
        files: (0..args.runs).into_par_iter().map(write).collect::<Result<Vec<_>>>()?.concat(),
    })?;
    Ok(Finding::None)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.files.iter().try_for_each(|file| writeln!(f, "Wrote {}", file.display()))
    }
}
