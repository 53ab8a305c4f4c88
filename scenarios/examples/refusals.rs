//! Prints the share of collision-free moves in `heavy7-room` that the guard refuses for a zone, by speed and clearance.
//!
//! The referee measures each move's clearance between exact shapes, on the unguarded arm.

use std::f64::consts::TAU;

use armwarden_config::{Cell, Loads};
use armwarden_dynamics::geometry::Obstacle;
use armwarden_dynamics::{Joints, per_joint};
use armwarden_scenarios::{Guarding, Job, Script, World};
use armwarden_supervisor::plausibility::{Claims, Review};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

const MOVES: u64 = 600;
/// Shares of the job's speed, and the ends of the classes of clearance in m.
const SPEEDS: [f64; 4] = [0.1, 0.25, 0.5, 0.8];
const CLEARANCES: [f64; 6] = [0.0, 0.05, 0.1, 0.15, 0.2, 0.3];
/// How far the joint that goes furthest moves, in rad.
const REACH: f64 = 1.0;

fn main() {
    let mut cell = Cell::preset("heavy7-room").expect("it is a preset");
    // Only zones are to refuse a move here.
    let geometry = std::sync::Arc::make_mut(cell.geometry.as_mut().expect("the room has zones"));
    geometry.speeds = [f64::INFINITY; 2];
    geometry.zones.iter_mut().for_each(|zone| {
        if let armwarden_config::ZoneRule::Slow(speed) = &mut zone.rule {
            *speed = f64::MAX;
        }
    });
    let moves: Vec<_> = (0..MOVES).into_par_iter().filter_map(|seed| measure(&cell, seed)).collect();

    println!(
        "| Least clearance | Moves | {} |",
        SPEEDS.map(|speed| format!("{} %", 100.0 * speed)).join(" | ")
    );
    for &[from, to] in CLEARANCES.array_windows() {
        let class: Vec<_> = moves.iter().filter(|(clearance, _)| (from..to).contains(clearance)).collect();
        let share =
            |n: usize| 100 * class.iter().filter(|(_, refused)| refused[n]).count() / class.len().max(1);
        let shares = Vec::from_iter((0..SPEEDS.len()).map(|n| format!("{} %", share(n))));
        println!("| {} to {} mm | {} | {} |", 1e3 * from, 1e3 * to, class.len(), shares.join(" | "));
    }
}

/// A move's least clearance, and whether it is refused at each speed. None if it touches anything.
fn measure(cell: &Cell, seed: u64) -> Option<(f64, [bool; SPEEDS.len()])> {
    let ends = near_a_zone(cell, &mut ChaCha8Rng::seed_from_u64(seed));
    let slowly = setpoints(cell, &ends, 0.5);
    let seconds = slowly.len() as f64 * cell.cycle.as_secs_f64() + 0.8;
    let script = Script::plain(Job::Setpoints(slowly.into()), seconds);
    let ruling = World::new(cell, &script, Guarding::Off, seed).ok()?.run(&mut ()).ruling;
    let clearance = ruling.least_clearance_m.filter(|_| ruling.breach.is_none())?;
    Some((clearance, SPEEDS.map(|speed| is_refused(cell, &setpoints(cell, &ends, speed)))))
}

/// The ends of a straight move from well clear of everything that comes near to a zone, on its way or at its end.
fn near_a_zone(cell: &Cell, random: &mut ChaCha8Rng) -> [Joints; 2] {
    let geometry = cell.geometry.as_ref().expect("the room has zones");
    let clearance = |q: &Joints| geometry.nearest(Loads::only(0), q).map_or(f64::MAX, |it| it.metres);
    loop {
        let from =
            per_joint(cell.joints.iter().map(|it| 0.7 * random.random_range(it.job.lower..it.job.upper)));
        let to = per_joint(cell.joints.iter().zip(from).map(|(it, q)| {
            (q + random.random_range(-REACH..REACH)).clamp(it.job.lower + 0.2, it.job.upper - 0.2)
        }));
        let least =
            (0..=20).map(|n| clearance(&along(&[from, to], f64::from(n) / 20.0))).fold(f64::MAX, f64::min);
        if clearance(&from) > 0.35 && (-0.05..0.3).contains(&least) {
            return [from, to];
        }
    }
}

fn along([from, to]: &[Joints; 2], share: f64) -> Joints {
    std::array::from_fn(|j| from[j] + share * (to[j] - from[j]))
}

/// A cycloid, with a peak of this share of the job's `speed`, unless the job's acceleration allows less.
fn setpoints(cell: &Cell, ends @ [from, to]: &[Joints; 2], speed: f64) -> Vec<Joints> {
    let needs = cell.joints.iter().enumerate().map(|(j, joint)| {
        let distance = (to[j] - from[j]).abs();
        (2.0 * distance / (speed * joint.job.speed))
            .max((TAU * distance / (0.9 * joint.job.acceleration)).sqrt())
    });
    let cycles = (needs.fold(1.0, f64::max) / cell.cycle.as_secs_f64()) as i32;
    let share = |n: i32| f64::from(n.max(0)) / f64::from(cycles);
    (-10..=cycles).map(|n| along(ends, share(n) - (TAU * share(n)).sin() / TAU)).collect()
}

fn is_refused(cell: &Cell, setpoints: &[Joints]) -> bool {
    let log =
        Vec::from_iter((0..).map(|n: u32| (cell.cycle * n).as_secs_f64()).zip(setpoints.iter().copied()));
    let mut review = Review::new(cell, &log[..Review::OPENING]);
    review.carry(Loads::only(0));
    log.iter().any(|&(t, q)| {
        let violation = review.examine(t, q, &Claims::default()).violation;
        violation.is_some_and(|it| matches!(it.obstacle, Some(Obstacle::Zone(_))))
    })
}
