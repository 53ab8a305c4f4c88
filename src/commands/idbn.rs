//! `idbn`: train and score the network intrusion detector.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use armwarden_idbn::{Dataset, Evaluation, Model, Recipe};
use armwarden_learning::{ClassScores, Confusion, Provenance};
use armwarden_runtime::thread_cpu_time;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::scan;
use super::scores::{Scores, of_classes};
use crate::output::{Finding, Format, model_destination, note, progress};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a model on labelled connections
    Train(TrainArgs),
    /// Score a model on labelled connections
    Eval(EvalArgs),
    /// Look for attacks in a packet capture
    Scan(scan::Args),
    /// Write labelled flows from the simulated cell's network, to train on
    Simulate(scan::SimulateArgs),
}

#[derive(clap::Args)]
pub struct TrainArgs {
    /// NSL-KDD text or ARFF, or flow tables; gzipped or not
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The model file to write
    #[arg(long, value_name = "MODEL", value_parser = |text: &str| model_destination(text, |file| Model::read(file).is_ok()))]
    out: PathBuf,
    /// The same seed and data give the same model
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Ours, the paper's IDBN, a plain deep belief network, or back-propagation alone
    #[arg(long, default_value_t, ignore_case = true, value_parser = recipes())]
    recipe: Recipe,
    /// Use only the 28 features that packet headers give, as a model for captures must
    #[arg(long)]
    headers_only: bool,
    /// The share of healthy connections that lie beyond the novelty limit; 0 turns it off
    /// [default: 0.03 in the default recipe, else 0]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    novelty: Option<f64>,
}

#[derive(clap::Args)]
pub struct EvalArgs {
    /// A file that `idbn train` wrote
    model: PathBuf,
    /// NSL-KDD text or ARFF, or a flow table; gzipped or not
    data: PathBuf,
}

/// What a model is, and where it came from.
#[derive(Serialize)]
struct About {
    recipe: Recipe,
    shape: Vec<usize>,
    headers_only: bool,
    #[serde(flatten)]
    provenance: Provenance,
}

#[derive(Serialize)]
struct Trained {
    out: String,
    model: About,
    /// CPU time, without reading and writing.
    training_s: f64,
}

#[derive(Serialize)]
struct Scored {
    model: About,
    rows: u64,
    #[serde(flatten)]
    scores: Scores,
    without_novelty: Option<Scores>,
    classes: Vec<OfClass>,
    /// A row for each true class, and a column for each verdict.
    confusion: Confusion,
}

#[derive(Serialize)]
struct OfClass {
    class: &'static str,
    #[serde(flatten)]
    scores: ClassScores,
}

pub fn run(command: Command, format: Format) -> Result<Finding> {
    match command {
        Command::Train(args) => format.print(&train(args)?)?,
        Command::Eval(args) => format.print(&eval(args)?)?,
        Command::Scan(args) => return scan::run(args, format),
        Command::Simulate(args) => return scan::simulate(args, format),
    }
    Ok(Finding::None)
}

fn train(args: TrainArgs) -> Result<Trained> {
    let data = args.data.iter().map(read).collect::<Result<Vec<_>>>()?;

    let mut settings = args.recipe.settings();
    settings.headers_only = args.headers_only;
    settings.novelty = args.novelty.unwrap_or(settings.novelty);
    let (bar, start) = (progress(settings.epochs() as u64, "epochs"), thread_cpu_time());
    let model = Model::train(&data, &settings, args.seed, || bar.inc(1)).with_context(|| {
        args.data.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    })?;
    let training_s = (thread_cpu_time() - start).as_secs_f64();
    drop(bar);

    if !model.knows_families() {
        note("note: some attacks are labelled only `anomaly`, so the model tells no families apart");
    }
    model.write(&args.out)?;
    Ok(Trained { out: args.out.display().to_string(), model: About::of(&model), training_s })
}

fn eval(args: EvalArgs) -> Result<Scored> {
    let (model, data) = (Model::read(&args.model)?, read(&args.data)?);
    if model.provenance().sources.iter().any(|source| source.sha256 == data.source.sha256) {
        note("note: the model was trained on this file, so these scores flatter it");
    }
    let Evaluation { classes, confusion, without_novelty } =
        model.evaluate(&data).with_context(|| args.data.display().to_string())?;
    let of_class = |(index, class)| OfClass { class, scores: confusion.class(index) };
    Ok(Scored {
        model: About::of(&model),
        rows: confusion.rows(),
        scores: Scores::of(&confusion),
        without_novelty: without_novelty.as_ref().map(Scores::of),
        classes: classes.into_iter().enumerate().map(of_class).collect(),
        confusion,
    })
}

pub(super) fn read(path: impl AsRef<Path>) -> Result<Dataset> {
    let data = Dataset::read(path.as_ref())?;
    if data.unlabelled > 0 {
        note(&format!("note: {}: left out {} row(s) without a label", data.source.name, data.unlabelled));
    }
    Ok(data)
}

fn recipes() -> impl TypedValueParser<Value = Recipe> {
    PossibleValuesParser::new(Recipe::ALL.map(Recipe::name))
        .try_map(|name| Recipe::named(&name).context("no recipe"))
}

fn share(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=0.5).contains(share))
        .context("give a share from 0 to 0.5, such as 0.01")
}

impl About {
    fn of(model: &Model) -> Self {
        Self {
            recipe: model.settings().recipe,
            shape: model.shape(),
            headers_only: !model.uses_content(),
            provenance: model.provenance().clone(),
        }
    }
}

impl fmt::Display for About {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shape = self.shape.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
        let features = if self.headers_only { "the 28 header features" } else { "all 41 features" };
        writeln!(f, "Recipe {}, seed {}: {shape} on {features}, from", self.recipe, self.provenance.seed)?;
        self.provenance
            .sources
            .iter()
            .try_for_each(|source| writeln!(f, "  {} ({} rows)", source.name, source.rows))
    }
}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}Trained in {:.1} s, and wrote {}", self.model, self.training_s, self.out)
    }
}

impl fmt::Display for Scored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.model)?;
        let classes: Vec<_> = self.classes.iter().map(|row| row.class).collect();
        writeln!(f, "{}", of_classes(&classes, &self.confusion))?;
        let alone = self.without_novelty.as_ref().map(|scores| ("without novelty", scores));
        f.write_str(&Scores::table([("model", &self.scores)].into_iter().chain(alone)))
    }
}
