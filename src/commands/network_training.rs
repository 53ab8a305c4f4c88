//! Train a cell's network model: from healthy captures for `learn`, and from reviews for `network retrain`.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use armwarden_config::{Cell, NETWORK_MODEL_FILE};
use armwarden_detectors::{SITE_FILE, model_of, reviewed_tables};
use armwarden_idbn::{Attack, Capture, Dataset, SiteBaseline, TestScores};
use indicatif::ProgressBar;
use serde::Serialize;

use super::{idbn, replace_file};
use crate::options::StateOption;
use crate::output::{Finding, Format};

const SEED: u64 = 0;

#[derive(clap::Args)]
pub struct RetrainArgs {
    /// A cell.toml, or its folder
    cell: String,
    /// More labelled flows, beside those reviewed in the supervisor's folder; rows without a label are left out
    #[arg(value_name = "TABLE")]
    tables: Vec<PathBuf>,
    /// The same seed and flows give the same model
    #[arg(long, default_value_t = SEED)]
    seed: u64,
    #[command(flatten)]
    state: StateOption,
}

#[derive(Serialize)]
struct Retrained {
    file: String,
    replaced: bool,
    old: TestScores,
    new: TestScores,
}

#[derive(Serialize)]
pub struct Adapted {
    file: String,
    flows: u64,
    /// The captures' alarms that are no longer raised, and those that are, for want of one host to excuse.
    unlearned: Vec<Attack>,
    remaining: Vec<Attack>,
    marks: TestScores,
}

pub fn is_capture(path: &Path) -> bool {
    path.is_file() && Capture::open(path).is_ok()
}

/// Make the cell's model at home in the site of these healthy `captures`.
pub fn adapt(cell: &str, captures: &[PathBuf]) -> Result<Adapted> {
    let (folder, old, _working) = (folder_of(cell)?, model_of(cell)?, spinner());
    let names = captures.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    let mut baseline = SiteBaseline::new(&old, SEED);
    if let Some(earlier) = &site_of(folder)? {
        baseline.recall(earlier);
    }
    for path in captures {
        baseline.read(Capture::open(path)?)?;
    }
    let new = baseline.adapted(&names).with_context(|| names.clone())?;
    let (before, marks) = (old.test_scores(&[])?, new.test_scores(&[])?);
    ensure!(
        marks.are_no_worse_than(&before),
        "{names}: a model that takes all this for healthy {marks}, and the cell's {before}, so nothing was \
         written; capture for longer, and leave out any attack"
    );
    let (file, mut table) = (folder.join(NETWORK_MODEL_FILE), Vec::new());
    baseline.healthy(&names).write(&mut table)?;
    replace_file(&folder.join(SITE_FILE), &table)?;
    new.write(&file)?;
    let (unlearned, remaining) = baseline.alarms.into_iter().partition(|attack| attack.source.is_some());
    Ok(Adapted { file: file.display().to_string(), flows: baseline.flows, unlearned, remaining, marks })
}

pub fn retrain(args: RetrainArgs, format: Format) -> Result<Finding> {
    let (folder, old, state) = (folder_of(&args.cell)?, model_of(&args.cell)?, args.state.path()?);
    let mut reviewed = Vec::new();
    let stored = reviewed_tables(&state).with_context(|| format!("cannot read {}", state.display()))?;
    for table in stored.iter().chain(&args.tables) {
        reviewed.extend(idbn::read(table)?.examples);
    }
    ensure!(
        !reviewed.is_empty(),
        "no flow in {} has been reviewed; use `armwarden network confirm` or `dismiss`, or give --state",
        state.display()
    );
    let site = site_of(folder)?;

    let working = spinner();
    let model = old.retrained(site.as_ref(), &reviewed, args.seed)?;
    let (old, new, file) =
        (old.test_scores(&reviewed)?, model.test_scores(&reviewed)?, folder.join(NETWORK_MODEL_FILE));
    drop(working);
    let replaced = new.are_no_worse_than(&old);
    if replaced {
        model.write(&file)?;
    }
    format.print(&Retrained { file: file.display().to_string(), replaced, old, new })?;
    Ok(Finding::when(!replaced))
}

/// The healthy flows that `learn` has kept. They go with the model, so removing that starts afresh.
fn site_of(folder: &Path) -> Result<Option<Dataset>> {
    let exists = [NETWORK_MODEL_FILE, SITE_FILE].iter().all(|name| folder.join(name).exists());
    Ok(exists.then(|| Dataset::read(&folder.join(SITE_FILE))).transpose()?)
}

fn folder_of(cell: &str) -> Result<&Path> {
    Cell::load(cell)?;
    own_folder(cell)
}

/// Where what is learned for `cell` goes.
pub(super) fn own_folder(cell: &str) -> Result<&Path> {
    Cell::folder(cell).with_context(|| {
        format!("a preset cannot be changed; copy it with `armwarden init DIR --preset {cell}`")
    })
}

fn spinner() -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    spinner.with_message("training the network model")
}

impl fmt::Display for Retrained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "The old model {}.\nThe new model {}.", self.old, self.new)?;
        match self.replaced {
            true => writeln!(f, "Wrote {}. A supervisor uses it from its next start.", self.file),
            false => {
                writeln!(f, "The new one scores worse, so the old one stays. Was a real attack dismissed?")
            }
        }
    }
}

impl fmt::Display for Adapted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "Learned from {} network flows, and wrote {}. It {}.",
            self.flows, self.file, self.marks
        )?;
        self.unlearned.iter().try_for_each(|attack| {
            writeln!(f, "This host no longer raises an alarm of this kind: {attack}")
        })?;
        self.remaining
            .iter()
            .try_for_each(|attack| writeln!(f, "It still raises an alarm for this: {attack}"))
    }
}
