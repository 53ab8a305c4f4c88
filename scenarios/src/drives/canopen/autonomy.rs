//! The moves that a simulated drive makes by itself, once it has been given the start bit.

use std::time::Duration;

use crate::drives::Task;
use armwarden_canbridge::family::{DriveMode, Target};

/// How long the search for a home switch takes.
const SEARCH_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub enum Autonomy {
    #[default]
    None,
    /// In profile position mode, on its way at this many counts a second.
    Moving {
        demand: f64,
        goal: i32,
        speed: f64,
    },
    /// In homing mode.
    Searching {
        speed: i32,
        left: Duration,
    },
    Homed,
}

impl Autonomy {
    /// Methods 35 and 37 take the present position for home, and 0 is no homing at all.
    pub fn homing(method: u32, speed: i32) -> Self {
        match method {
            0 => Self::None,
            35 | 37 => Self::Searching { speed: 0, left: Duration::ZERO },
            _ => Self::Searching { speed, left: SEARCH_TIME },
        }
    }

    pub fn task(self) -> Option<Task> {
        match self {
            Self::Moving { demand, .. } => Some(Task::Follow(DriveMode::Csp, Target::at(demand as i32))),
            Self::Searching { speed, .. } => {
                Some(Task::Follow(DriveMode::Csv, Target { speed, ..Target::default() }))
            }
            Self::None | Self::Homed => None,
        }
    }

    /// Lets `dt` pass, and tells whether home has just been found.
    pub fn advance(&mut self, dt: Duration) -> bool {
        match self {
            Self::Moving { demand, goal, speed } => {
                let step = *speed * dt.as_secs_f64();
                *demand += (f64::from(*goal) - *demand).clamp(-step, step);
            }
            Self::Searching { left, .. } if *left > dt => *left -= dt,
            Self::Searching { .. } => {
                *self = Self::Homed;
                return true;
            }
            Self::None | Self::Homed => {}
        }
        false
    }
}
