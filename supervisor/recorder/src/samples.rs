//! The joints' numbers of every cycle, in about a byte each, laid out as `schemas/Samples.msg` says.
//!
//! As floating-point numbers they would be half of a recording, since no compressor finds a smooth motion in those.

use std::io;

use armwarden_config::Cell;
use armwarden_dynamics::MAX_JOINTS;
use armwarden_supervisor::{JointStatus, Measured, Status};

use crate::error::invalid;

const FIELDS: usize = 7;
const SENT: usize = 0;
const COMMANDED: usize = 1;
const SPEED: usize = 3;
const EFFORT: usize = 4;
/// The counts in one step of `stop`, which jitters by more than that.
const STOP_STEP: f64 = 16.0;

/// For each joint, its drive's counts in one unit of position, speed and effort.
pub(crate) fn counts_per_unit(cell: &Cell) -> Vec<[f64; 3]> {
    let drives = cell.joints.iter().map(|joint| &joint.drive);
    drives.map(|it| [it.counts_per_unit, it.speed(1).recip(), it.effort(1).recip()].map(f64::abs)).collect()
}

/// Packs or unpacks one file's samples, in their order.
pub(crate) struct Samples {
    /// For each joint and field.
    counts_per_unit: Vec<[f64; FIELDS]>,
    last: [[i64; FIELDS]; MAX_JOINTS],
    before_last: [[i64; FIELDS]; MAX_JOINTS],
}

impl Samples {
    pub fn new(counts_per_unit: &[[f64; 3]]) -> Self {
        let fields = |&[q, speed, effort]: &[f64; 3]| [q, q, q, speed, effort, q, q / STOP_STEP];
        let (last, before_last) = Default::default();
        Self {
            counts_per_unit: counts_per_unit.iter().take(MAX_JOINTS).map(fields).collect(),
            last,
            before_last,
        }
    }

    /// Goes through one sample. `count` gives the count of a joint's field, from its forecast.
    fn advance(&mut self, mut count: impl FnMut(usize, usize, i64) -> io::Result<i64>) -> io::Result<()> {
        let mut next = self.last;
        for field in 0..FIELDS {
            for (j, next) in next.iter_mut().enumerate().take(self.counts_per_unit.len()) {
                let (last, before) = (self.last[j][field], self.before_last[j][field]);
                let forecast = match field {
                    COMMANDED => next[SENT],
                    SPEED | EFFORT => last,
                    _ => last.wrapping_add(last.wrapping_sub(before)),
                };
                next[field] = count(j, field, forecast)?;
            }
        }
        self.before_last = std::mem::replace(&mut self.last, next);
        Ok(())
    }

    pub fn encode(&mut self, status: &Status) -> io::Result<Vec<u8>> {
        let flags = |(j, it): (usize, &JointStatus)| {
            (u32::from(it.commanded.is_some()) | u32::from(it.measured.is_some()) << 1) << (2 * j)
        };
        let counts = |(it, per_unit): (&JointStatus, &[f64; FIELDS])| -> [i64; FIELDS] {
            let Measured { position, speed, effort, .. } = it.measured.unwrap_or_default();
            let values =
                [it.sent, it.commanded.unwrap_or(it.sent), position, speed, effort, it.predicted, it.stop];
            std::array::from_fn(|field| (values[field] * per_unit[field]).round() as i64)
        };
        let counts: Vec<_> = status.joints.iter().zip(&self.counts_per_unit).map(counts).collect();
        let present: u32 = status.joints.iter().enumerate().map(flags).sum();
        let mut packed = postcard::to_stdvec(&present).map_err(invalid)?;
        self.advance(|j, field, forecast| {
            let count = counts.get(j).map_or(0, |counts| counts[field]);
            postcard::to_io(&count.wrapping_sub(forecast), &mut packed).map_err(invalid)?;
            Ok(count)
        })?;
        Ok(packed)
    }

    /// Brings the numbers of an earlier `status` up to date, if there is one.
    pub fn decode(&mut self, packed: &[u8], status: Option<&mut Status>) -> io::Result<()> {
        let (present, mut rest): (u32, _) = postcard::take_from_bytes(packed).map_err(invalid)?;
        self.advance(|_, _, forecast| {
            let difference: i64;
            (difference, rest) = postcard::take_from_bytes(rest).map_err(invalid)?;
            Ok(forecast.wrapping_add(difference))
        })?;
        let joints = status.into_iter().flat_map(|status| &mut status.joints);
        for (j, (joint, per_unit)) in joints.zip(&self.counts_per_unit).enumerate() {
            let [sent, commanded, position, speed, effort, predicted, stop] =
                std::array::from_fn(|field| self.last[j][field] as f64 / per_unit[field]);
            let commanded = (present >> (2 * j) & 1 == 1).then_some(commanded);
            let measured = joint.measured.filter(|_| present >> (2 * j) & 2 == 2);
            let measured = measured.map(|earlier| Measured { position, speed, effort, ..earlier });
            *joint = JointStatus { commanded, sent, predicted, stop, measured, ..*joint };
        }
        Ok(())
    }
}
