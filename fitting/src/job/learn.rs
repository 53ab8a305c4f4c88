//! Learning a job's thresholds from healthy runs.
//!
//! 1. Trace every motion that no earlier run came close to. Repeats add nothing, so the result does
//!    not grow with the number of runs.
//! 2. Move the traces to the middle of the training runs.
//! 3. Set the radius from how far the other runs, which were held out, stray from them.

use armwarden_config::{Cell, JobThresholds, JointThresholds};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_supervisor::job::{Paths, from_segment};

use super::calibration::{RUNS_FOR_A_FIT, calibrate};

use super::Run;
use super::run::Seen;

/// In rad or m: a pose further than this from all traces is a new motion, and that motion is traced
/// from where it was last as close as the second value.
const NEW_MOTION: [f64; 2] = [0.02, 0.005];
/// A trace ends after this many poses, so that the rest of its own run is compared with it.
const LONGEST_TRACE: usize = 400;
/// How far a trace may be straightened, and the least radius.
const STRAIGHTENING: f64 = 0.0002;
const LEAST_RADIUS: f64 = 0.001;
const CENTRING_ROUNDS: usize = 8;
/// One run in this many is for training, beside those that brought a new motion.
const TRAINING_SHARE: usize = 4;
/// Fewer runs are cut into pieces, so that some can be held out.
const LEAST_PIECES: usize = 12;
/// Poses are stored to a millionth.
const STORED_DIGITS: f64 = 1e6;

/// Why nothing could be learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LearnError {
    /// Too little data.
    #[error("the logs hold less than a tenth of a second of motion; record whole runs of the job")]
    TooShort,
    /// No job to speak of.
    #[error("the logs keep showing new motions; a job's thresholds suit only a cell that repeats its jobs")]
    NoRepeats,
}

/// The thresholds, and how they were found.
#[derive(Clone, Debug)]
pub struct Learned {
    /// What is to be stored.
    pub thresholds: JobThresholds,
    /// How many runs, or pieces of runs, there were.
    pub pieces: usize,
    /// How many of them were held out.
    pub held_out: usize,
    /// How many of them showed a new motion.
    pub novel: usize,
}

/// The thresholds that `runs` of `cell` stay within.
pub fn learn(cell: &Cell, runs: &[Run]) -> Result<Learned, LearnError> {
    let seen =
        runs.iter().map(|run| run.seen).reduce(|all, seen| std::array::from_fn(|j| all[j].join(seen[j])));
    let seen = seen
        .filter(|seen| seen[0].speed[0] <= seen[0].speed[1] && runs.iter().any(|run| run.poses.len() > 4));
    let seen = seen.ok_or(LearnError::TooShort)?;
    let cuts = LEAST_PIECES.div_ceil(runs.len());
    let pieces: Vec<&[Joints]> = runs.iter().flat_map(|run| cut(&run.poses, cuts)).collect();

    let mut paths = Vec::new();
    let novel =
        pieces.iter().map(|piece| trace_new_motions(&mut paths, piece)).collect::<Result<Vec<bool>, _>>()?;
    let is_training = |index: usize| novel[index] || index.is_multiple_of(TRAINING_SHARE);
    let [training, held_out] = [true, false].map(|wanted| {
        pieces
            .iter()
            .enumerate()
            .filter(|&(index, _)| is_training(index) == wanted)
            .map(|(_, &piece)| piece)
            .collect::<Vec<_>>()
    });
    for _ in 0..CENTRING_ROUNDS {
        centre(&mut paths, &training);
    }
    paths.iter_mut().flatten().flatten().for_each(|q| *q = (*q * STORED_DIGITS).round() / STORED_DIGITS);
    let (radius, false_alarms) = radii(&paths, &training, &held_out);
    // The pieces of one run are more alike than two runs are. So a few runs prove little, and the
    // radius is at least half of what counts as a new motion.
    let few = runs.len() < RUNS_FOR_A_FIT;
    let radius = radius.map(|radius| {
        radius.max(if few || held_out.is_empty() { 0.5 * NEW_MOTION[0] } else { LEAST_RADIUS })
    });
    let false_alarms = if few { 1.0 / (runs.len() + 1) as f64 } else { false_alarms };

    // A new run is as likely to bring a motion that was never seen as the later runs were.
    let later = &novel[novel.len() / 2..];
    let unseen = later.iter().filter(|&&novel| novel).count() as f64 / later.len() as f64;
    let mismatch = |field: usize| {
        let worst: Option<Vec<f64>> = runs.iter().map(|run| run.mismatch[field]).collect();
        worst.map(|worst| calibrate(&worst).0)
    };
    let joint = |(j, Seen { angle, speed, effort, place }): (usize, Seen)| JointThresholds {
        radius: radius[j],
        angle,
        speed,
        effort: (!cell.kinematic_only).then_some(effort),
        place,
    };
    let joints = cell.joints.len();
    let thresholds = JobThresholds {
        format: JobThresholds::FORMAT,
        arm: cell.arm_fingerprint(),
        runs: runs.len(),
        false_alarms_per_run: (!held_out.is_empty()).then(|| (false_alarms + unseen * cuts as f64).min(1.0)),
        speed_mismatch: mismatch(0),
        effort_mismatch: mismatch(1),
        joints: seen.into_iter().enumerate().take(joints).map(joint).collect(),
        paths: paths.iter().map(|path| path.iter().map(|pose| pose[..joints].to_vec()).collect()).collect(),
    };
    let novel = novel.iter().filter(|&&novel| novel).count();
    Ok(Learned { thresholds, pieces: pieces.len(), held_out: held_out.len(), novel })
}

/// Pieces that share their ends, so that no step between two poses is lost.
fn cut(poses: &[Joints], pieces: usize) -> impl Iterator<Item = &[Joints]> {
    let length = poses.len().div_ceil(pieces).max(1);
    (0..poses.len()).step_by(length).map(move |start| &poses[start..poses.len().min(start + length + 1)])
}

/// Add to `paths` whatever in `poses` is not near one, and say whether anything was.
fn trace_new_motions(paths: &mut Vec<Vec<Joints>>, poses: &[Joints]) -> Result<bool, LearnError> {
    let [far, near] = NEW_MOTION;
    let known_before = paths.len();
    let mut from = 0;
    loop {
        let known = Paths::new(paths, [1.0; MAX_JOINTS]);
        let is_within = |at: usize, limit: f64| {
            known.nearest(&poses[at], limit).is_some_and(|found| found.distance <= limit)
        };
        let Some(new) = (from..poses.len()).find(|&at| !is_within(at, far)) else {
            return Ok(paths.len() > known_before);
        };
        let start = (new.saturating_sub(LONGEST_TRACE)..new).rev().find(|&at| is_within(at, near));
        let last = (poses.len() - 1).min(new + LONGEST_TRACE);
        let end = (new..last).find(|&at| is_within(at, near)).unwrap_or(last);
        paths.push(straightened(&poses[start.unwrap_or(new.saturating_sub(LONGEST_TRACE))..=end]));
        if paths.iter().map(Vec::len).sum::<usize>() > JobThresholds::MAX_POSES {
            return Err(LearnError::NoRepeats);
        }
        from = end + 1;
    }
}

/// The fewest of `poses` that keep the line within [`STRAIGHTENING`] of all (Douglas and Peucker).
fn straightened(poses: &[Joints]) -> Vec<Joints> {
    let ends = [poses[0], poses[poses.len() - 1]];
    let off_by =
        |pose: &Joints| from_segment(pose, &ends).0.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    match poses.iter().map(off_by).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((corner, off)) if off > STRAIGHTENING => {
            [&straightened(&poses[..=corner])[..], &straightened(&poses[corner..])[1..]].concat()
        }
        _ => ends.to_vec(),
    }
}

/// Move each pose of the paths by the mean offset of the training poses beside it.
fn centre(paths: &mut [Vec<Joints>], training: &[&[Joints]]) {
    let index = Paths::new(paths, [1.0; MAX_JOINTS]);
    let mut pulls: Vec<_> = paths.iter().map(|path| vec![(Joints::default(), 0.0); path.len()]).collect();
    for found in training.iter().copied().flatten().filter_map(|q| index.nearest(q, 0.0)) {
        let (before, share) = found.along;
        for ((pull, total), weight) in pulls[found.path][before..].iter_mut().zip([1.0 - share, share]) {
            pull.iter_mut().zip(found.offset).for_each(|(pull, offset)| *pull += weight * offset);
            *total += weight;
        }
    }
    for (pose, (pull, total)) in paths.iter_mut().flatten().zip(pulls.into_iter().flatten()) {
        // A pose with hardly any samples beside it stays nearly where it is.
        pose.iter_mut().zip(pull).for_each(|(q, pull)| *q += pull / (total + 1.0));
    }
}

/// Each joint's radius, and the share of pieces that is expected to leave it.
fn radii(paths: &[Vec<Joints>], training: &[&[Joints]], held_out: &[&[Joints]]) -> (Joints, f64) {
    // The joints' radii are in proportion to how far each usually strays.
    let plain = Paths::new(paths, [1.0; MAX_JOINTS]);
    let mut usual = Joints::default();
    let all = || training.iter().chain(held_out);
    for piece in all() {
        let offsets = piece.iter().filter_map(|q| plain.nearest(q, 0.0)).map(|found| found.offset);
        let worst = offsets
            .fold(Joints::default(), |worst, offset| std::array::from_fn(|j| worst[j].max(offset[j].abs())));
        usual.iter_mut().zip(worst).for_each(|(usual, worst)| *usual += worst / all().count() as f64);
    }
    let usual = usual.map(|usual| usual.max(STRAIGHTENING));

    let index = Paths::new(paths, usual);
    let worst = |piece: &&[Joints]| {
        piece.iter().fold(0.0, |worst: f64, q| {
            index.nearest(q, worst).map_or(worst, |found| found.distance.max(worst))
        })
    };
    let (factor, false_alarms) = calibrate(&held_out.iter().map(worst).collect::<Vec<_>>());
    // The training runs were healthy too.
    let factor = factor.max(1.2 * training.iter().map(worst).fold(0.0, f64::max));
    (usual.map(|usual| factor * usual), false_alarms)
}
