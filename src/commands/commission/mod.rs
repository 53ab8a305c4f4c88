//! `commission`: prove each joint's sign, scale and zero, against gravity and the operator's eyes; or measure those.

mod jog;
mod measure;
mod verdict;

use std::fmt;
use std::io::BufRead;

use anyhow::{Context, Result, bail, ensure};
use armwarden_canbridge::bus::BusAddress;
use armwarden_commissioning::{free_way, handy_unit, is_yes, parse_number, positive_direction};
use armwarden_config::Cell;
use armwarden_dynamics::{JointKind, Joints};
use armwarden_runtime::planner::PlannerAddress;
use serde::Serialize;

use self::jog::Jog;
use self::verdict::{Evidence, Verdict};
use crate::options::StateOption;
use crate::output::{Finding, Format, note, table};

/// Where it meets the supervisor, unless both are told otherwise.
pub const ADDRESS: &str = "tcp://127.0.0.1:7402";
/// How far a joint is moved, in rad and in m: enough to measure by hand.
const TURN: f64 = 0.26;
const SLIDE: f64 = 0.1;
/// It is first moved by this share of that, in case its scale is far out.
const NUDGE: f64 = 0.02;

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// Where `armwarden run --commission` serves this cell
    #[arg(long, value_name = "ADDRESS", default_value = ADDRESS)]
    planner: PlannerAddress,
    /// Only these joints [default: all, from the base outward]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    joints: Vec<String>,
    /// Find each drive's scale, zero, units, lag and stops, and write them into the cell; no supervisor may be running
    #[arg(long, conflicts_with = "planner")]
    measure: bool,
    /// The drives' bus, for --measure [default: the cell's]
    #[arg(long, value_name = "BUS", requires = "measure")]
    drives: Option<BusAddress>,
    #[command(flatten)]
    state: StateOption,
}

#[derive(Serialize)]
struct Report {
    proven: bool,
    joints: Vec<Verdict>,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    let names = cell.joint_names();
    if let Some(unknown) = args.joints.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("{} has no joint {unknown:?}; its joints are {}", args.cell, names.join(", "));
    }
    let is_chosen = |&j: &usize| args.joints.is_empty() || args.joints.iter().any(|name| name == names[j]);
    let chosen: Vec<_> = cell.model.driven_bodies().map(|body| body.joint).filter(is_chosen).collect();
    if args.measure {
        return measure::run(&args.cell, &chosen, args.drives, args.state.path()?, format);
    }
    let PlannerAddress::Network(endpoint) = &args.planner else {
        bail!(
            "--planner is {}; give the tcp:// or tls:// address that `armwarden run --planner` was given",
            args.planner
        );
    };
    ensure!(
        cell.job.is_none(),
        "{} has learned a job, and the guard would stop these moves as no part of it; move its job.json aside, and start \
         `armwarden run` again",
        args.cell
    );
    let jog = Jog::new(&cell, &args.cell, endpoint)?;
    note(
        "Each joint is moved slowly, out and back. Zones cannot be trusted until this passes, so keep a hand on the hardware stop.",
    );
    note(
        "Measure each position on the arm itself, from its marks or with an inclinometer. An empty answer skips that.",
    );

    let mut joints = Vec::new();
    for j in chosen {
        let verdict = Verdict::of(&cell, j, &examine(&cell, j, &jog)?);
        let is_wrong = verdict.is_wrong();
        joints.push(verdict);
        // The next joint's directions, and the zones, would rest on this one.
        if is_wrong {
            break;
        }
    }
    let report = Report { proven: joints.iter().all(Verdict::is_proven), joints };
    format.print(&report)?;
    Ok(Finding::when(!report.proven))
}

fn examine(cell: &Cell, j: usize, jog: &Jog) -> Result<Evidence> {
    let (joint, start) = (&cell.joints[j], jog.pose()?);
    let (name, (unit, per_si)) = (&joint.name, handy_unit(joint.kind));
    let way = way_with_room(cell, j, &start)
        .with_context(|| format!("{name} has no room to move either way; move the arm elsewhere"))?;
    let position = |when: &str| {
        Ok::<_, anyhow::Error>(
            ask_number(&format!("Where is {name} {when}, in {unit}?"))?.map(|it| it / per_si),
        )
    };

    note(&format!("\n{name}: positive is {}.", positive_direction(cell, j, &start)));
    let before = position("now")?;
    ask(&format!("Stand clear, and press Enter to nudge it by {:.1} {unit}.", NUDGE * way * per_si))?;
    jog.by(j, NUDGE * way)?;
    let answer = ask(&format!("If it barely moved, type yes to move it by {:.0} {unit}.", way * per_si))?;
    ensure!(is_yes(&answer), "stopped at {name}; check its `counts-per-turn` and its gear");
    let out = jog.by(j, (1.0 - NUDGE) * way)?;
    let after = position("now")?;
    ask("Stand clear, and press Enter to move it back.")?;
    let back = jog.by(j, start[j] - out.end[j])?;
    Ok(Evidence {
        believed: [start[j], out.end[j]],
        seen: before.zip(after).map(Into::into),
        loads: out.load.zip(back.load).map(Into::into),
    })
}

/// The step of joint `j` from `pose` that stays within its range and the zones.
fn way_with_room(cell: &Cell, j: usize, pose: &Joints) -> Option<f64> {
    let size = if cell.joints[j].kind == JointKind::Revolute { TURN } else { SLIDE };
    let is_free = |way: f64| free_way(cell, j, pose, 1.1 * way).abs() > 1.09 * way.abs();
    [size, -size, 0.5 * size, -0.5 * size].into_iter().find(|&way| is_free(way))
}

fn ask(question: &str) -> Result<String> {
    note(question);
    let answer =
        std::io::stdin().lock().lines().next().context("the answers have run out; run this in a terminal")?;
    Ok(answer?.trim().into())
}

fn ask_number(question: &str) -> Result<Option<f64>> {
    loop {
        let answer = ask(question)?;
        match parse_number(&answer) {
            _ if answer.is_empty() => return Ok(None),
            Some(number) => return Ok(Some(number)),
            None => note("That is no number, such as -12.5."),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let row = |it: &Verdict| {
            [
                it.joint.clone(),
                it.sign.to_string(),
                it.scale.to_string(),
                it.zero.to_string(),
                it.gravity.to_string(),
            ]
        };
        writeln!(f, "{}", table(["joint", "sign", "scale", "zero", "gravity"], self.joints.iter().map(row)))?;
        for verdict in &self.joints {
            if let Some(advice) = &verdict.advice {
                writeln!(f, "{}: {advice}", verdict.joint)?;
            }
        }
        f.write_str(if self.proven {
            "These joints are as the cell says."
        } else {
            "NOT proven: do not rely on limits or zones yet."
        })
    }
}
