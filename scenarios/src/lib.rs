//! A simulated robot cell, scripted attacks on it, and a referee.
//!
//! The simulator is a second opinion. Its arm is rapier's multibody with masses that differ from the
//! guard's model, its drives and its planner speak real CANopen frames to the real core, and its
//! referee shares no checking code with the guard.

mod accessory;
mod action;
mod ageing;
mod baseline;
mod campaign;
mod cloud;
mod collision_course;
mod commissioning;
mod controller;
mod course;
mod error;
mod flex;
mod gripper;
mod helm;
mod injector;
mod job;
mod line;
mod mechanism;
mod mishap;
mod moves;
mod planner;
mod playback;
mod pump;
mod record;
mod referee;
mod rig;
mod routine;
mod score;
mod script;
mod search;
mod servo;
mod site;
mod spline;
mod stations;
mod surroundings;
mod vigil;
mod world;

use rand::SeedableRng;

pub use action::{Action, Bias, NetworkAttack, Origin, Steering, Wear};
pub use campaign::{Summary, campaign, run};
pub use cloud::{Cloud, planned_run};
pub use commissioning::{LEARNING_SEED, commission, measured_run, with_thresholds};
pub use course::Deviation;
pub use error::WorldError;
pub use job::Job;
pub use mechanism::Mechanism;
pub use mishap::MishapScore;
pub use planner::{CellMaster, Planner};
pub use playback::Playback;
pub use referee::{Breach, Ruling};
pub use rig::Plant;
pub use routine::{Routine, View};
pub use score::Outcome;
pub use script::{Fields, Learned, Network, Office, Script, ScriptError};
pub use search::{Find, Search, Tally};
pub use site::SiteScore;
pub use spline::resample;
pub use vigil::{MonitorScore, collect, learn_monitors};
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
    Mishap,
    Line,
    Forgery,
}

impl Stream {
    fn seeded(self, seed: u64) -> Random {
        let mut random = Random::seed_from_u64(seed);
        random.set_stream(self as u64);
        random
    }
}
