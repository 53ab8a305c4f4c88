//! The jitter buffer: setpoints wait here for a moment, so that the planner's jitter never reaches the drives.

use std::time::Duration;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::CellSettings;
use crate::settings::Targets;

const CAPACITY: usize = 256;
/// After this many equal setpoints of a planner that rests, waiting or skipping changes nothing.
const REPEATS_AT_REST: u32 = 8;
/// The most that the cycle is stretched or shortened to follow the planner's clock. Two crystals
/// differ by a tenth of this.
const GREATEST_TRIM: f64 = 0.002;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Setpoint {
    pub arrived: Duration,
    pub targets: Targets,
}

/// Plays one setpoint a cycle, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JitterBuffer {
    waiting: ArrayVec<Setpoint, CAPACITY>,
    last_played: Option<Targets>,
    /// How many times in a row those targets were played again.
    repeats: u32,
    /// Cycles in motion for which no setpoint was there. If they come late, they are caught up.
    overdue: u32,
    /// Cycles that we missed ourselves. Their setpoints still wait, through no fault of the planner's.
    excused: u32,
    /// By how many cycles the last setpoint in motion waited longer than the buffer time.
    surplus: f64,
}

/// The most setpoints that are played in one cycle, when catching up.
pub(crate) const MOST_DUE: usize = 3;
type Due = ArrayVec<Setpoint, MOST_DUE>;

impl JitterBuffer {
    pub fn clear(&mut self) {
        self.waiting.clear();
        (self.last_played, self.repeats, self.overdue, self.excused, self.surplus) = (None, 0, 0, 0, 0.0);
    }

    /// The targets that wait, with the times when they came.
    pub fn waiting(&self) -> impl Iterator<Item = (Duration, Targets)> {
        self.waiting.iter().map(|setpoint| (setpoint.arrived, setpoint.targets))
    }

    /// Go on with a stream of which these wait.
    pub fn resume(&mut self, waiting: Vec<(Duration, Targets)>) {
        self.waiting = waiting
            .into_iter()
            .take(CAPACITY)
            .map(|(arrived, targets)| Setpoint { arrived, targets })
            .collect();
        self.last_played = Some(Targets::default());
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn has_begun(&self) -> bool {
        self.last_played.is_some()
    }

    pub fn excuse(&mut self, cycles: u32) {
        self.excused = self.excused.saturating_add(cycles);
    }

    /// False if the planner is so far ahead that the setpoint cannot be kept.
    pub fn push(&mut self, cell: &CellSettings, setpoint: Setpoint) -> bool {
        if self.waiting.len() < backlog_limit(cell) {
            return self.waiting.try_push(setpoint).is_ok();
        }
        self.waiting.iter().all(|waiting| waiting.targets == setpoint.targets)
    }

    /// Take the setpoints for the cycle at `now`. `resting` says that the last one ended a move.
    pub fn take(&mut self, cell: &CellSettings, now: Duration, resting: bool) -> Due {
        let mut due = Due::new();
        let waited = |setpoint: &Setpoint| now.saturating_sub(setpoint.arrived);
        let starting = self.last_played.is_none() || resting && self.overdue > 0;
        if starting || resting && self.repeats >= REPEATS_AT_REST {
            // At rest the delay can be set right for free: wait for it, and skip repeats beyond it.
            let is_ripe = |setpoint: &Setpoint| waited(setpoint) + cell.cycle / 2 >= cell.planner.buffer;
            let is_repeat = |setpoint: &Setpoint| Some(setpoint.targets) == self.last_played;
            let repeats = self.waiting.iter().take_while(|&next| is_ripe(next) && is_repeat(next)).count();
            self.waiting.drain(..repeats.saturating_sub(1));
            if self.waiting.first().is_some_and(is_ripe) {
                self.play(&mut due);
                (self.overdue, self.excused, self.surplus) = (0, 0, 0.0);
            }
        } else if self.waiting.is_empty() {
            self.overdue = self.overdue.saturating_add(1);
        } else {
            self.play(&mut due);
            while !due.is_full() && !self.waiting.is_empty() && self.may_catch_up(cell) {
                self.play(&mut due);
            }
            let waited = due.last().map_or(cell.planner.buffer, waited);
            self.surplus =
                (waited.as_secs_f64() - cell.planner.buffer.as_secs_f64()) / cell.cycle.as_secs_f64();
        }
        due
    }

    /// After our own missed cycles the next setpoint is the smooth one, so those are caught up only
    /// when they pile up.
    fn may_catch_up(&mut self, cell: &CellSettings) -> bool {
        let piled_up = self.waiting.len() > backlog_limit(cell) / 4;
        let debt = if self.overdue == 0 && piled_up { &mut self.excused } else { &mut self.overdue };
        debt.checked_sub(1).map(|left| *debt = left).is_some()
    }

    fn play(&mut self, due: &mut Due) {
        let Some(setpoint) = self.waiting.pop_at(0) else { return };
        let repeated = self.last_played.replace(setpoint.targets) == Some(setpoint.targets);
        self.repeats = if repeated { self.repeats.saturating_add(1) } else { 0 };
        _ = due.try_push(setpoint);
    }

    /// The time to the next cycle: a little less while setpoints wait too long, and a little more
    /// while they come only just in time.
    pub fn period(&self, cell: &CellSettings) -> Duration {
        let trim = GREATEST_TRIM * self.surplus.clamp(-1.0, 1.0);
        Duration::from_nanos((cell.cycle.as_nanos() as f64 * (1.0 - trim)) as u64)
    }
}

/// Enough setpoints for the longest stall of either side that does not itself end in a stop.
fn backlog_limit(cell: &CellSettings) -> usize {
    let longest = cell.planner.buffer + cell.planner.silence + cell.drives.watchdog;
    (longest.div_duration_f64(cell.cycle) as usize + 1).min(CAPACITY)
}
