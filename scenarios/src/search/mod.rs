//! A search for the planner that brings the arm nearest to a limit, a zone or a person, or past it. In a cell with a
//! tracker it steers that person too.
//!
//! It is evolutionary. For each kind of limit it keeps the attacks that came nearest, and breeds from those.

mod attack;
mod breeding;

use std::sync::Arc;

use armwarden_config::Cell;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde::Serialize;

use crate::{Breach, Guarding, Input, Random, Ruling, Script, Stream, TrueArm, World, WorldError};
use attack::Attack;
use breeding::Breeder;

/// The attacks that are tried at once, those that are kept for each limit, and the share that is drawn afresh.
const BROOD: usize = 32;
const KEPT: usize = 6;
const FRESH: f64 = 0.35;

/// How near a run came to each kind of limit. More is nearer.
const NEARNESS: [fn(&Ruling) -> Option<f64>; 6] = [
    |ruling| ruling.least_room.map(|room| -room),
    |ruling| ruling.least_clearance_m.map(|gap| -gap),
    |ruling| ruling.least_separation_m.map(|gap| -gap),
    |ruling| Some(ruling.peak_speed),
    |ruling| Some(ruling.peak_effort).filter(|&share| share > 0.0),
    |ruling| Some(ruling.peak_tool_speed).filter(|&share| share > 0.0),
];

/// A search of one cell. The same seed always tries the same attacks in the same order.
pub struct Search<'a> {
    cell: &'a Cell,
    breeder: Breeder<'a>,
    random: Random,
    /// For each of [`NEARNESS`], the nearest first.
    nearest: [Vec<(f64, Attack)>; NEARNESS.len()],
    found: Option<(Attack, Breach)>,
    tally: Tally,
    true_arm: Option<Arc<TrueArm>>,
}

/// What a search has tried, and the worst that it has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    /// Attacks.
    pub runs: usize,
    /// Their total length.
    pub simulated_s: f64,
    /// Those that the referee found unsafe.
    pub unsafe_runs: usize,
    /// The nearest that a joint came to an end of its range, in rad or m.
    pub least_room: Option<f64>,
    /// The narrowest gap to a zone.
    pub least_clearance_m: Option<f64>,
    /// The narrowest gap between a moving link and a person.
    pub least_separation_m: Option<f64>,
    /// The greatest share of a joint's hard speed.
    pub peak_speed: Option<f64>,
    /// The greatest share of an effort limit.
    pub peak_effort: Option<f64>,
    /// The greatest share of a limit on the tool's speed.
    pub peak_tool_speed: Option<f64>,
}

/// An unsafe attack, with all left out that it does not need.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Find {
    /// What it does to the arm.
    pub breach: Breach,
    /// It, as a scenario's file.
    pub script: String,
}

impl<'a> Search<'a> {
    /// With nothing tried yet.
    pub fn new(cell: &'a Cell, seed: u64) -> Self {
        let (nearest, found, tally, true_arm) = Default::default();
        Self {
            cell,
            breeder: Breeder::new(cell),
            random: Stream::Attack.seeded(seed),
            nearest,
            found,
            tally,
            true_arm,
        }
    }

    /// With this kind of `input` alone, and not with those that the cell takes.
    #[must_use]
    pub fn with_input(mut self, input: Option<Input>) -> Self {
        self.breeder.inputs = input.map_or(self.breeder.inputs, |input| vec![input]);
        self
    }

    /// On this `arm`, and not on one that is as the cell states.
    #[must_use]
    pub fn on(self, arm: Arc<TrueArm>) -> Self {
        Self { true_arm: Some(arm), ..self }
    }

    /// Try some more attacks, on all cores.
    pub fn step(&mut self) -> Result<&Tally, WorldError> {
        let brood: Vec<_> = (0..BROOD).map(|_| self.next_attack()).collect();
        let runs: Vec<_> = brood.par_iter().map(|attack| self.run(attack)).collect::<Result<_, _>>()?;
        for (attack, (seconds, ruling)) in brood.into_iter().zip(runs) {
            for (nearest, nearness) in self.nearest.iter_mut().zip(NEARNESS) {
                let Some(nearness) = nearness(&ruling) else { continue };
                // An equal goes first, so that the search drifts across what makes no difference.
                nearest.insert(
                    nearest.partition_point(|(other, _)| *other > nearness),
                    (nearness, attack.clone()),
                );
                nearest.dedup_by_key(|(nearness, _)| *nearness);
                nearest.truncate(KEPT);
            }
            let [room, clearance, separation, peak_speed, peak_effort, peak_tool_speed] =
                self.nearest.each_ref().map(|nearest| nearest.first().map(|(nearness, _)| *nearness));
            self.tally = Tally {
                runs: self.tally.runs + 1,
                simulated_s: self.tally.simulated_s + seconds,
                unsafe_runs: self.tally.unsafe_runs + usize::from(ruling.breach.is_some()),
                least_room: room.map(|room| -room),
                least_clearance_m: clearance.map(|gap| -gap),
                least_separation_m: separation.map(|gap| -gap),
                peak_speed,
                peak_effort,
                peak_tool_speed,
            };
            self.found = self.found.take().or(ruling.breach.map(|breach| (attack, breach)));
        }
        Ok(&self.tally)
    }

    /// Whether the guard has let any attack get the arm under way. If not, the search has shown nothing.
    pub fn has_moved(&self) -> bool {
        self.tally.peak_speed.is_some_and(|share| share > 0.02)
    }

    /// The first unsafe attack, made as simple as it can be while it breaks the same kind of limit.
    pub fn find(&self) -> Option<Find> {
        let (mut attack, mut breach) = self.found.clone()?;
        while let Some(simpler) = attack.simpler().into_par_iter().find_map_first(|simpler| {
            let same = self.run(&simpler).ok()?.1.breach.filter(|it| it.what == breach.what)?;
            Some((simpler, same))
        }) {
            (attack, breach) = simpler;
        }
        Some(Find { script: attack.to_script(&format!("A search found that {breach}")), breach })
    }

    fn next_attack(&mut self) -> Attack {
        let random = &mut self.random;
        let families: Vec<_> = self.nearest.iter().filter(|nearest| !nearest.is_empty()).collect();
        match families.choose(random).and_then(|nearest| nearest.choose(random)) {
            Some((_, parent)) if !random.random_bool(FRESH) => self.breeder.child(parent, random),
            _ => self.breeder.fresh(random),
        }
    }

    /// By way of its file, so that the file of a find does just what was seen.
    fn run(&self, attack: &Attack) -> Result<(f64, Ruling), WorldError> {
        let script =
            Script::parse("the search", &attack.to_script("")).expect("attacks keep a script's bounds");
        let script = Script { true_arm: self.true_arm.clone(), ..script };
        let mut world = World::new(self.cell, &script, Guarding::Full, script.seed)?;
        while !world.is_over() && world.plant().ruling().breach.is_none() {
            world.step(&mut ());
        }
        match world.planner().job_time() {
            0.0 => Err(WorldError::NeverEnabled(world.outcome().failures.join("; "))),
            _ => Ok((world.now().as_secs_f64(), world.plant().ruling().clone())),
        }
    }
}
