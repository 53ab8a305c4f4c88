//! `replay`: decide a recording again, and explain it.

mod account;
mod can_log;
mod tally;

use std::fs::File;
use std::io::BufWriter;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use armwarden_config::Cell;
use armwarden_recorder::{Cycle, Folder, Recording, Replay, RosbagWriter, Step, is_recording, is_rosbag};

use crate::incident::{IncidentReport, ReportOption, Subject};
use crate::output::{Finding, Format, cannot_write, destination, note, progress};
use account::Account;
use can_log::Export;

#[derive(clap::Args)]
pub struct Args {
    /// A recording, several of one run, a folder (for its latest run), or a CAN log (candump, ASC or TRC)
    #[arg(required = true, value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// Decide with this cell, and show what would differ. A CAN log needs one
    #[arg(long)]
    cell: Option<String>,
    /// Write the frames of both buses, or of a CAN log, as a candump log
    #[arg(long, value_name = "FILE.log", value_parser = destination(&["log"]))]
    export: Option<PathBuf>,
    /// Write the measured motion as a rosbag2, with /joint_states, /tf and /robot_description
    #[arg(long, value_name = "FILE.mcap", value_parser = bag_destination)]
    rosbag: Option<PathBuf>,
    /// The planner's bus, in a CAN log that has several
    #[arg(long, value_name = "NAME")]
    interface: Option<String>,
    #[command(flatten)]
    report: ReportOption,
}

/// The files of one run, on their way through the core and into whatever was asked for.
struct Session {
    /// The cell that decides.
    cell: Cell,
    replay: Option<Replay>,
    account: Account,
    page: Option<IncidentReport>,
    export: Option<Export>,
    bag: Option<(RosbagWriter<BufWriter<File>>, PathBuf)>,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let paths = match &args.recordings[..] {
        [folder] if folder.is_dir() => latest_run(folder)?,
        [log] if log.is_file() && !is_recording(log) => {
            ensure!(args.rosbag.is_none(), "--rosbag needs a recording, and {} is none", log.display());
            return can_log::play(log, &args, format);
        }
        files => in_order(files)?,
    };
    ensure!(args.interface.is_none(), "--interface is for a CAN log; a recording knows its buses");
    let first = Recording::open(&paths[0])?;
    let recorded = first.cell()?;
    let cell = args.cell.as_deref().map_or_else(|| Ok(recorded.clone()), Cell::load)?;
    check_fit(&recorded, &cell)?;

    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let page = args
        .report
        .page
        .as_ref()
        .map(|_| IncidentReport::new(&recorded, Subject::Supervised, names.join(", ")));
    let export = args.export.as_deref().map(|path| Export::create(path, first.header())).transpose()?;
    let create_bag = |path: PathBuf| {
        let (file, started) = (File::create(&path).map(BufWriter::new), first.header().started_ns);
        let bag = file.and_then(|file| RosbagWriter::new(file, &recorded, started));
        bag.with_context(|| cannot_write(&path)).map(|bag| (bag, path))
    };
    let bag = args.rosbag.map(create_bag).transpose()?;
    let account = Account::new(names, first.header(), recorded, &cell);
    let mut sitting = Session { cell, replay: None, account, page, export, bag };
    drop(first);

    let bar = progress(
        paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len() >> 10).sum(),
        "KiB",
    );
    for path in &paths {
        let (mut recording, done) = (Recording::open(path)?, bar.position());
        without_panic(|| sitting.play(&mut recording, |read| bar.set_position(done + (read >> 10))))?
            .with_context(|| {
                format!("{}: it holds a state or a value that no supervisor can have", path.display())
            })?;
    }
    drop(bar);

    let Session { account, page, export, bag, .. } = sitting;
    export.map(Export::finish).transpose()?;
    if let Some((bag, path)) = bag {
        bag.finish().with_context(|| cannot_write(&path))?;
    }
    if let Some((mut page, path)) = page.zip(args.report.page) {
        account.annotate(&mut page);
        page.write(&path)?;
    }
    format.print(&account)?;
    Ok(Finding::when(!account.is_confirmed()))
}

impl Session {
    fn play(&mut self, recording: &mut Recording, has_read: impl Fn(u64)) -> Result<()> {
        // Across a mere change of file, a changed cell goes on from its own decisions.
        let earlier_cycles = recording.header().earlier_cycles;
        self.replay.take_if(|replay| replay.supervisor().status().counters.cycles != earlier_cycles);
        self.account.open(recording.header());
        if self.replay.is_none() {
            self.replay =
                Replay::new(recording, self.cell.clone()).map_err(|why| self.account.undecided(why)).ok();
        }
        while let Some(cycle) = recording.next_cycle()? {
            self.account.count(cycle, self.replay.as_mut());
            if let Some(page) = &mut self.page {
                show(page, cycle);
            }
            if let Some(export) = &mut self.export {
                export.write(cycle)?;
            }
            if let Some(((bag, path), status)) = self.bag.as_mut().zip(cycle.status.as_ref()) {
                bag.cycle(cycle.time, status).with_context(|| cannot_write(path))?;
            }
            if self.account.cycles.is_multiple_of(1024) {
                has_read(recording.position());
            }
        }
        self.account.cut_short |= recording.is_cut_short();
        Ok(())
    }
}

/// A recording has the same ending as a bag, and must not be lost to one.
fn bag_destination(text: &str) -> Result<PathBuf> {
    let path = destination(&["mcap"])(text)?;
    ensure!(!is_recording(&path) || is_rosbag(&path), "it is a recording, which is never overwritten");
    Ok(path)
}

fn show(page: &mut IncidentReport, cycle: &Cycle) {
    cycle.notes.iter().for_each(|note| page.note(note));
    for (time, step) in &cycle.steps {
        if let Step::Output(output) = step {
            page.output(*time, output);
        }
    }
    if let Some(status) = &cycle.status {
        page.cycle(cycle.time, status);
    }
}

/// After a crash and a restart, the latest run is not the one that the user is looking for.
fn latest_run(folder: &Path) -> Result<Vec<PathBuf>> {
    let run = Folder::latest_run(folder)?;
    if let Some(incident) = Folder::latest_incident(folder)?.filter(|file| !run.contains(file)) {
        note(&format!("note: this is the latest run; the latest incident is in {}", incident.display()));
    }
    Ok(run)
}

/// The files of one run, oldest first.
fn in_order(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let recording = Recording::open(path)?;
        let header = recording.header();
        files.push((header.earlier_cycles, (header.started_ns, header.fingerprint.clone()), path));
    }
    files.sort();
    if let Some([(.., one), (.., other)]) = files.array_windows().find(|[a, b]| a.0 == b.0 || a.1 != b.1) {
        bail!("{} and {} are not parts of one run; replay each by itself", one.display(), other.display());
    }
    Ok(files.into_iter().map(|(.., path)| path.clone()).collect())
}

/// The recorded frames and ticks mean nothing to a cell with other drives or another cycle.
fn check_fit(recorded: &Cell, cell: &Cell) -> Result<()> {
    let drives = |cell: &Cell| {
        let drives: Vec<_> =
            cell.joints.iter().map(|it| format!("{} on node {}", it.name, it.drive.node)).collect();
        drives.join(", ")
    };
    ensure!(
        drives(cell) == drives(recorded),
        "the cell has {}, and the recording has {}; give a cell of the same arm",
        drives(cell),
        drives(recorded)
    );
    ensure!(
        cell.cycle == recorded.cycle,
        "the cell's cycle is {:?}, and the recording's is {:?}; set `cycle-ms` to match",
        cell.cycle,
        recorded.cycle
    );
    Ok(())
}

/// The core trusts its own state, which a forged file can make impossible. The inner error is the panic's.
fn without_panic(job: impl FnOnce() -> Result<()>) -> Result<Result<()>> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(job));
    panic::set_hook(hook);
    match outcome {
        Ok(result) => result.map(Ok),
        Err(payload) => Ok(Err(anyhow::Error::msg(
            payload.downcast::<String>().map_or("a check failed".into(), |it| *it),
        ))),
    }
}
