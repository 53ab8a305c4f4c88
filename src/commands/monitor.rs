//! `monitor`: train and score the detectors of what is safe but wrong.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use armwarden_idbn::Capture;
use armwarden_learning::{Confusion, Provenance};
use armwarden_monitors::cell::{Collector, Habits};
use armwarden_monitors::modbus::{Decoder, PORT, Unit};
use armwarden_monitors::{About, Attack, Attacks, Kind, Model, Stream};
use serde::Serialize;

use super::network_training::is_capture;
use super::scores::{Scores, of_classes, percent};
use crate::output::{Finding, Format, model_destination, table};

/// How many attacks, and how many blamed signals, the text report lists.
const LISTED: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a monitor
    Train(TrainArgs),
    /// Run a monitor over data, and score it where that has labels
    Eval(EvalArgs),
    /// Print what a monitor has learned, such as its rules
    Show {
        /// motion, wear, registers, invariants or bus
        kind: Kind,
        /// A file that `monitor train` or `learn --monitors` wrote
        model: PathBuf,
    },
    /// Print the Modbus/TCP requests and answers in a capture
    Modbus {
        /// A pcap or pcapng file
        capture: PathBuf,
        #[command(flatten)]
        ports: Ports,
    },
}

#[derive(clap::Args)]
pub struct Ports {
    /// Where Modbus servers listen in a capture
    #[arg(long, value_name = "PORT,...", value_delimiter = ',', default_values_t = [PORT])]
    ports: Vec<u16>,
}

#[derive(clap::Args)]
pub struct Data {
    /// One run in each: a table, a CAN log for `bus`, or a capture for `registers`. With CLASS=FILE, all of it is of that class
    #[arg(required = true)]
    data: Vec<String>,
    /// A table of each attack's `start` and `end`, in place of the data's own labels
    #[arg(long, value_name = "FILE")]
    attacks: Option<PathBuf>,
    #[command(flatten)]
    ports: Ports,
}

#[derive(clap::Args)]
pub struct TrainArgs {
    /// motion, wear, registers, invariants or bus
    kind: Kind,
    #[command(flatten)]
    data: Data,
    /// The model file to write
    #[arg(long, value_name = "MODEL", value_parser = model_file)]
    out: PathBuf,
    /// Ours, or one of the paper's; a wrong name lists them
    #[arg(long, default_value = "default")]
    recipe: String,
    /// Learn only from the first rows of each file
    #[arg(long, value_name = "ROWS")]
    first: Option<usize>,
    /// The same seed and data give the same model
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(clap::Args)]
pub struct EvalArgs {
    /// motion, wear, registers, invariants or bus
    kind: Kind,
    /// A file that `monitor train` or `learn --monitors` wrote
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// Watch the first rows of each file, and do not score them
    #[arg(long, value_name = "ROWS", default_value_t = 0)]
    skip: usize,
}

#[derive(Serialize)]
struct Described {
    kind: Kind,
    #[serde(flatten)]
    about: About,
    #[serde(flatten)]
    provenance: Provenance,
    learned: Vec<String>,
}

#[derive(Serialize)]
struct Trained {
    out: PathBuf,
    model: Described,
    training_s: f64,
}

#[derive(Serialize)]
struct Scored {
    /// Rows, frames or work cycles.
    judged: u64,
    flagged: u64,
    alarms: u64,
    false_alarms: u64,
    #[serde(flatten)]
    scores: Scores,
    /// What needs no learning: always giving the commonest class, and always flagging.
    commonest_class: Scores,
    always_flagging: Scores,
    /// The share of the samples that repeat one of the training's.
    repeats: Option<f64>,
    classes: Vec<String>,
    /// A row for each true class, and a column for each verdict.
    confusion: Confusion,
    /// The share of each class of attack that was flagged, as whatever class.
    flagged_by_class: BTreeMap<String, f64>,
    attacks: Vec<Attack>,
    timeliness_score: Option<f64>,
    blamed: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Traffic {
    units: Vec<Unit>,
}

pub fn run(command: Command, format: Format) -> Result<Finding> {
    match command {
        Command::Train(args) => format.print(&train(args)?)?,
        Command::Eval(args) => format.print(&eval(&args)?)?,
        Command::Show { kind, model } => format.print(&Described::of(&Model::read(kind, &model)?, true))?,
        Command::Modbus { capture, ports } => {
            let (mut decoder, mut units) = (Decoder::new(&ports.ports), Vec::new());
            Capture::open(&capture)?
                .read(|frame| decoder.handle(frame, &mut |unit| units.push(unit.clone())))?;
            format.print(&Traffic { units })?;
        }
    }
    Ok(Finding::None)
}

/// A monitor may replace another, whatever its file is called.
fn model_file(text: &str) -> Result<PathBuf> {
    model_destination(text, |file| Kind::ALL.into_iter().any(|kind| Model::read(kind, file).is_ok()))
}

fn train(args: TrainArgs) -> Result<Trained> {
    let captures =
        args.data.data.iter().filter(|name| args.kind == Kind::Registers && is_capture(Path::new(name)));
    if let Some((capture, _)) = captures.zip(args.first).next() {
        bail!("{capture}: --first counts the rows of a table; cut a capture with `editcap`");
    }
    let (mut streams, habits) = args.data.read(args.kind, None)?;
    if let Some(rows) = args.first {
        streams.iter_mut().for_each(|stream| *stream = stream.part(0..rows));
    }
    let start = Instant::now();
    let mut model = Model::train(args.kind, &args.recipe, streams, args.seed)
        .with_context(|| args.data.data.join(", "))?;
    let training_s = start.elapsed().as_secs_f64();
    model.habits = habits;
    model.to_file().write(&args.out)?;
    Ok(Trained { out: args.out, model: Described::of(&model, false), training_s })
}

fn eval(args: &EvalArgs) -> Result<Scored> {
    let model = Model::read(args.kind, &args.model)?;
    let found = model.evaluate(args.data.read(args.kind, Some(&model.habits))?.0, args.skip)?;
    ensure!(found.judged[0] > 0, "{}: nothing is left to judge; give more rows", args.data.data.join(", "));
    let commonest = (0..found.classes.len()).max_by_key(|&class| found.confusion.class(class).support);
    Ok(Scored {
        judged: found.judged[0],
        flagged: found.judged[1],
        alarms: found.alarms[0],
        false_alarms: found.alarms[1],
        scores: Scores::of(&found.confusion),
        commonest_class: Scores::of(&found.of_always(commonest.unwrap_or(0))),
        always_flagging: Scores::of(&found.of_always(1)),
        repeats: found.repeat_share(),
        timeliness_score: found.timeliness_score(),
        flagged_by_class: (found.flagged_by_class.into_iter())
            .map(|(class, [judged, flagged])| (class, flagged as f64 / judged as f64))
            .collect(),
        classes: found.classes,
        confusion: found.confusion,
        attacks: found.attacks,
        blamed: found.blamed,
    })
}

impl Data {
    /// Its runs, and the habits that the captures among them were read with: those given, or else their own.
    fn read(&self, kind: Kind, habits: Option<&Habits>) -> Result<(Vec<Stream>, Habits)> {
        let (mut streams, mut captured) = (Vec::new(), Collector::of_registers(&self.ports.ports));
        let mut attacks = self.attacks.as_deref().map(Attacks::read).transpose()?;
        for name in &self.data {
            let named = name.split_once('=').filter(|_| !Path::new(name).exists());
            let (class, path) =
                named.map_or((None, Path::new(name)), |(class, file)| (Some(class), Path::new(file)));
            if kind == Kind::Registers && is_capture(path) {
                ensure!(
                    class.is_none() && attacks.is_none(),
                    "{name}: a capture counts as healthy, and cannot be labelled"
                );
                captured.read(Capture::open(path)?)?;
                ensure!(
                    !captured.has_left_out(kind),
                    "{name}: the captures have over 30 million values; give fewer"
                );
                continue;
            }
            let mut stream = Stream::read(kind, path, attacks.as_mut())?;
            if let Some(class) = class {
                let label = stream.label(&class.to_lowercase());
                stream.labels.fill(label);
            }
            streams.push(stream);
        }
        if let Some(attacks) = &attacks {
            attacks.check()?;
        }
        let habits = habits.cloned().unwrap_or_else(|| captured.habits());
        streams.extend(captured.streams(kind, &habits));
        ensure!(
            !streams.is_empty(),
            "{}: no register is polled throughout; check --ports",
            self.data.join(", ")
        );
        Ok((streams, habits))
    }
}

impl Described {
    fn of(model: &Model, in_full: bool) -> Self {
        let (about, provenance) = (model.about.clone(), model.provenance.clone());
        Self {
            kind: model.kind,
            about,
            provenance,
            learned: if in_full { model.describe() } else { Vec::new() },
        }
    }
}

impl fmt::Display for Described {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Provenance { seed, sources, .. } = &self.provenance;
        let (recipe, rows) = (&self.about.recipe, sources.iter().map(|source| source.rows).sum::<usize>());
        writeln!(
            f,
            "A {} monitor by recipe {recipe}, seed {seed}, from {rows} rows in {} run(s)",
            self.kind,
            sources.len()
        )?;
        self.learned.iter().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}Trained in {:.1} s, and wrote {}", self.model, self.training_s, self.out.display())
    }
}

impl fmt::Display for Scored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { judged, flagged, alarms, false_alarms, .. } = self;
        writeln!(
            f,
            "Flagged {flagged} of {judged}, with {alarms} alarm(s), {false_alarms} of them on normal data."
        )?;
        writeln!(f, "{} of the rows repeat one that it was trained on.", percent(self.repeats))?;
        let mut blamed = Vec::from_iter(&self.blamed);
        blamed.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let blamed: Vec<_> =
            blamed.iter().take(LISTED).map(|(signal, count)| format!("{signal} ({count})")).collect();
        if !blamed.is_empty() {
            writeln!(f, "Blamed first: {}", blamed.join(", "))?;
        }
        if self.confusion.rows() == 0 {
            return writeln!(f, "The data has no labels to score that against.");
        }
        writeln!(f, "\n{}", of_classes(&self.classes, &self.confusion))?;
        if self.flagged_by_class.keys().any(|class| !self.classes.contains(class)) {
            let row = |(class, &share): (&String, &f64)| [class.clone(), percent(Some(share))];
            writeln!(f, "{}", table(["attack", "flagged"], self.flagged_by_class.iter().map(row)))?;
        }
        let rivals = [
            ("model", &self.scores),
            ("commonest class", &self.commonest_class),
            ("always flagging", &self.always_flagging),
        ];
        writeln!(f, "{}", Scores::table(rivals))?;
        let Some(score) = self.timeliness_score else { return Ok(()) };
        let row = |Attack { row, length, delay, blame }: &Attack| {
            [
                row.to_string(),
                length.to_string(),
                delay.map_or("missed".into(), |it| it.to_string()),
                blame.join(", "),
            ]
        };
        write!(
            f,
            "{}",
            table(["attack at row", "length", "delay", "blamed"], self.attacks.iter().take(LISTED).map(row))
        )?;
        let found = self.attacks.iter().filter(|attack| attack.delay.is_some()).count();
        writeln!(f, "Found {found} of {} attack(s). The score S is {score:.3}.", self.attacks.len())
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Unit { client, server, is_request, unit, function, exception, block, .. } in &self.units {
            write!(
                f,
                "{client} {} {}/{unit}  function {function}",
                if *is_request { "->" } else { "<-" },
                server.ip()
            )?;
            if let Some(code) = &exception {
                write!(f, ", refused with code {code}")?;
            }
            if let Some(block) = block {
                let address = block.address.map_or("?".into(), |address| address.to_string());
                write!(f, ", {} {address} for {} {:?}", block.table, block.count, block.values)?;
            }
            writeln!(f)?;
        }
        writeln!(f, "{} request(s) and answer(s)", self.units.len())
    }
}
