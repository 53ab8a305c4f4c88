//! `scenario search`: try to break the promise on a cell.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use armwarden_config::Cell;
use armwarden_scenarios::{Find, Input, Job, Script, Search, Tally, stand_in_note};
use serde::Serialize;

use crate::commands::{replace_file, simulated_cell};
use crate::output::{Finding, Format, progress};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// The same seed tries the same attacks
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Attack with this kind of input alone. By default, with each that the cell takes
    #[arg(long, value_name = "setpoints|targets|trajectories", value_parser = kind_of_input)]
    input: Option<Input>,
    /// How long to search, unless something is found before
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=604_800))]
    seconds: u64,
    /// Where to write a find, as a scenario; nothing is overwritten [default: find-1.toml, or the next that is free]
    #[arg(long, value_name = "FILE.toml", value_parser = crate::output::destination(&["toml"]))]
    out: Option<PathBuf>,
}

fn kind_of_input(name: &str) -> serde_json::Result<Input> {
    serde_json::from_value(name.to_lowercase().into())
}

#[derive(Serialize)]
struct Report {
    cell: String,
    #[serde(flatten)]
    tally: Tally,
    find: Option<Find>,
    file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    if let Some(taken) = args.out.as_ref().filter(|file| file.exists()) {
        bail!("{} exists already; give --out another name", taken.display());
    }
    let mut script = Script::plain(Job::Stand, 1.0);
    script.model_check = Cell::load(&args.cell)?.checks_model();
    let cell = simulated_cell(Some(&args.cell), &script)?;

    let (mut search, start, bar) =
        (Search::new(&cell, args.seed).with_input(args.input), Instant::now(), progress(args.seconds, "s"));
    let mut tally = Tally::default();
    while tally.unsafe_runs == 0 && bar.position() < args.seconds {
        tally.clone_from(search.step()?);
        bar.set_position(start.elapsed().as_secs());
    }
    let find = search.find();
    drop(bar);
    ensure!(
        find.is_some() || search.has_moved(),
        "the guard never let the arm move, so nothing was tried; see `armwarden check {}`",
        args.cell
    );

    let free = || (1..).map(|number| format!("find-{number}.toml")).find(|name| !Path::new(name).exists());
    let file = find.as_ref().and_then(|_| args.out.clone().or_else(|| free().map(PathBuf::from)));
    let written =
        find.iter().zip(&file).try_for_each(|(find, file)| replace_file(file, find.script.as_bytes()));
    // A find that cannot be written is still shown.
    let finding = Finding::when(find.is_some());
    let (file, note) = (file.filter(|_| written.is_ok()), stand_in_note(&cell));
    format.print(&Report { cell: args.cell.clone(), tally, find, file, note })?;
    written.map(|()| finding)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { cell, tally, find, file, note } = self;
        writeln!(
            f,
            "{cell}: {} attacks, {:.0} simulated seconds, {} unsafe",
            tally.runs, tally.simulated_s, tally.unsafe_runs
        )?;
        for (label, value, scale, unit) in [
            ("least room to a range's end", tally.least_room, 1e3, "mrad or mm"),
            ("least clearance", tally.least_clearance_m, 1e3, "mm"),
            ("least gap to a person", tally.least_separation_m, 1e3, "mm"),
            ("peak speed", tally.peak_speed, 100.0, "% of the hard limit"),
            ("peak effort", tally.peak_effort, 100.0, "% of the limit"),
            ("peak speed of the tool", tally.peak_tool_speed, 100.0, "% of its limit"),
        ] {
            if let Some(value) = &value {
                writeln!(f, "  {label:<29}{:.1} {unit}", scale * value)?;
            }
        }
        super::write_note(f, note.as_deref())?;
        let Some(Find { breach, script }) = find else {
            return writeln!(f, "No attack broke a limit. That is evidence, and no proof.");
        };
        writeln!(f, "UNSAFE {breach}")?;
        match file {
            Some(file) => writeln!(
                f,
                "See it with: armwarden scenario run {} --cell {cell} --report find.html",
                file.display()
            ),
            None => writeln!(f, "\n{script}"),
        }
    }
}
