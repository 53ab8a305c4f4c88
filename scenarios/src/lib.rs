//! A simulated robot cell, scripted attacks on it, and a referee.
//!
//! The simulator is a second opinion. Its plant reads the cell's files for itself, its drives are plain cascaded
//! loops that speak real frames to the real core, its jobs are made without the guard, and its referee shares no
//! checking code with the guard.

mod baseline;
mod cable;
mod commissioning;
pub mod drives;
mod floor;
mod host;
mod planner;
mod plant;
mod playback;
mod record;
mod referee;
mod score;
mod script;
mod search;
mod site;
mod true_arm;
mod world;

use rand::SeedableRng;

pub use cable::Cable;
pub use commissioning::{LEARNING_SEED, commission, measured_run, with_thresholds};
pub use planner::job::Job;
pub use planner::network::{NetworkPlanner, planned_run};
pub use planner::routine::{Routine, View};
pub use planner::spline::resample;
pub use planner::uploader::{Fate, Uploader};
pub use planner::{CellMaster, Planner};
pub use plant::fault::FaultScore;
pub use plant::{Load, Machine, Mechanism, Plant, Quirks, Tuning, stand_in_note};
pub use playback::Playback;
pub use referee::{Breach, Ruling};
pub use score::Outcome;
pub use score::campaign::{Summary, campaign, run};
pub use score::course::Deviation;
pub use script::action::{Action, Bias, Loss, NetworkAttack, Origin, Steering, Walking, Wear};
pub use script::error::WorldError;
pub use script::{Fields, Input, Learned, Network, Office, Script, ScriptError, Sensor};
pub use search::{Find, Search, Tally};
pub use site::SiteScore;
pub use site::monitor_harness::{MonitorScore, collect, learn_monitors};
pub use true_arm::TrueArm;
pub use world::{Guarding, Observer, World};

/// The same numbers on every platform.
type Random = rand_chacha::ChaCha8Rng;

/// Each part of the simulation draws from a stream of its own, so that a change to one part leaves
/// the others' runs as they were.
#[derive(Clone, Copy)]
enum Stream {
    Plant,
    Job,
    Attack,
    Clock,
    Network,
    Fault,
    Line,
    Forgery,
    Tuning,
    Visits,
    People,
    Tracker,
}

impl Stream {
    fn seeded(self, seed: u64) -> Random {
        let mut random = Random::seed_from_u64(seed);
        random.set_stream(self as u64);
        random
    }
}
