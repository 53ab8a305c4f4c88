//! Forged values that are legal: a smooth number that sticks, loses its noise, or changes its resolution.
//!
//! Each shows as a spell that lasts far longer than any in the training.

use serde::{Deserialize, Serialize};

/// A number may keep to a band of 1, 2, 4 and so on.
const BANDS: usize = 8;
/// For each band, the frames in which a neighbour was moving; for each, the number's own changes; and its coarse steps.
const SPELLS: usize = 2 * BANDS + 1;
/// It moves when it has gone this share of its range, and 4 mean steps, which noise does not.
const STRIDES: i64 = 64;
/// It is moving for so many frames after that.
const MOVING: u32 = 32;
/// A limit is `MARGIN` times the sum of the record and `SLACK`, which allows for the chance in short ones.
const MARGIN: u32 = 3;
const SLACK: u32 = 10;
/// For a band that noise does not soon leave: there a healthy number may stay for as long as its joint rests.
const WIDE_MARGIN: u32 = 9;
/// The longest records that count. A longer one shows only how long the job happened to stay in a band.
const LONGEST_STUCK: u32 = 400;
const LONGEST_NOISY: u32 = 150;

/// How a smooth number behaves.
#[derive(Serialize, Deserialize)]
pub struct Habit {
    stride: u32,
    /// What divides all its steps.
    grain: u32,
    records: [u32; SPELLS],
}

/// What it has been doing in one run.
#[derive(Clone, Copy, Default)]
pub struct Course {
    spells: [u32; SPELLS],
    /// The least and greatest values in each band's spells.
    extremes: [[i64; 2]; BANDS],
    /// Where its latest move ended, and for how many more frames it is moving.
    anchor: i64,
    moving: u32,
    /// What divides the steps of the coarse spell, and the latest of them.
    grain: u32,
    step: u32,
}

impl Habit {
    /// None unless a number that ranges over `span` by these `steps` is smooth. It has no records yet.
    pub fn of(span: i64, steps: impl Iterator<Item = u32>) -> Option<Self> {
        let (mut changes, mut travel, mut grain) = (0u32, 0, 0);
        for step in steps.filter(|&step| step > 0) {
            (changes, travel, grain) = (changes + 1, travel + i64::from(step), gcd(step, grain));
        }
        let stride = (span / STRIDES).max(4 * travel / i64::from(changes.max(1)));
        let is_smooth = 2 * stride < span;
        is_smooth.then_some(Self { stride: stride as u32, grain, records: [0; SPELLS] })
    }

    /// Take the spells of `course` for healthy.
    pub fn allow(&mut self, course: &Course) {
        self.records = std::array::from_fn(|spell| course.spells[spell].max(self.records[spell]));
    }

    /// The number has come to `value` by `step`, while a neighbour in its frame is moving or none is.
    pub fn follow(&self, course: &mut Course, value: i64, step: u32, is_beside_motion: bool) {
        course.moving = course.moving.saturating_sub(1);
        if value.abs_diff(course.anchor) > self.stride.into() {
            (course.anchor, course.moving) = (value, MOVING);
        }
        for (band, [least, most]) in course.extremes.iter_mut().enumerate() {
            (*least, *most) = (value.min(*least), value.max(*most));
            let has_left = *most - *least > i64::from(self.grain) << band;
            for (spell, counts) in [(band, is_beside_motion), (BANDS + band, step > 0)] {
                course.spells[spell] =
                    if has_left { 0 } else { course.spells[spell].saturating_add(counts.into()) };
            }
            if has_left {
                (*least, *most) = (value, value);
            }
        }
        // A step like the one before tells nothing: a steady ramp has any grain.
        if step > 0 && step != std::mem::replace(&mut course.step, step) {
            let (grain, spell) = (gcd(step, course.grain), course.spells[2 * BANDS].saturating_add(1));
            (course.grain, course.spells[2 * BANDS]) =
                if grain == self.grain { (0, 0) } else { (grain, spell) };
        }
    }

    /// For each spell: its share of its limit, what it means, and whether an idle machine could not have it.
    pub fn spells(&self, course: &Course) -> impl Iterator<Item = (f32, &'static str, bool)> {
        self.records.iter().zip(&course.spells).enumerate().filter_map(|(place, (&record, &spell))| {
            let is_wide = place < BANDS && self.records[BANDS + place] > LONGEST_NOISY;
            let margin = if is_wide { WIDE_MARGIN } else { MARGIN };
            let (longest, what, is_sure) = match place / BANDS {
                0 => (LONGEST_STUCK, "stuck while its neighbour moves", true),
                1 => (LONGEST_NOISY, "steadier than its noise", false),
                _ => (LONGEST_NOISY, "at another resolution", true),
            };
            (record <= longest).then(|| (spell as f32 / (margin * (record + SLACK)) as f32, what, is_sure))
        })
    }
}

impl Course {
    pub fn is_moving(&self) -> bool {
        self.moving > 0
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
