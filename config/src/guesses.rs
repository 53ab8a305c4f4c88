//! The drives' settings that are still at their defaults. No default can be right for a real drive but by chance, and a
//! wrong scale or zero voids every limit and zone.

use armwarden_canbridge::family::{DriveMode, OwnStop};

use crate::files::is_preset_arm;
use crate::joint::{default_following_error, default_resolution};
use crate::profiles::Make;
use crate::schema::{CellFile, DriveTable};
use crate::{Cell, Joint};

impl Cell {
    /// What is guessed of its drives, in plain words. `init` writes the defaults out, so a value that equals its default
    /// is a guess whether it is written or not, until its drive is `confirmed`.
    pub fn guesses(&self) -> &[String] {
        &self.guesses
    }

    /// Whether some joint's following error is the integrator's own figure, and not the default.
    pub fn states_following_errors(&self) -> bool {
        self.joints.iter().any(|joint| joint.drive.following_error != default_following_error(joint.kind))
    }
}

pub(crate) fn guesses(file: &CellFile, cell: &Cell, makes: &[Make]) -> Vec<String> {
    let name = |what: &str, is_guessed: &dyn Fn(usize) -> bool| {
        let guessed = (0..cell.joints.len()).filter(|&j| is_guessed(j));
        let names: Vec<_> = guessed.map(|j| cell.joints[j].name.as_str()).collect();
        (!names.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
    };
    let describe = |what: &str, is_default: fn(&Joint, &DriveTable) -> bool| {
        name(what, &|j| !file.joint[j].drive.confirmed && is_default(&cell.joints[j], &file.joint[j].drive))
    };
    let speeds = name(
        "speeds are taken to be in counts a second, which the drive's are not (`drive.speed-unit`, or for rpm \
         `counts-per-motor-turn`)",
        &|j| makes[j].speed_unit.is_none(),
    );
    let accelerations = name(
        "the quick stop deceleration is taken to be in counts of speed a second, which the drive's is not \
         (`drive.acceleration-unit`)",
        &|j| !makes[j].knows_acceleration,
    );
    let own_stop = name(
        "the drive is taken to brake by itself if the supervisor dies, and that is neither set nor proven; \
         measure it (`drive.stops-by-itself`)",
        &|j| makes[j].profile.own_stop == OwnStop::Unknown,
    );
    let counts = describe(
        "the counts are the default (`drive.counts-per-turn`, or `counts-per-metre`)",
        |joint, drive| {
            let counts = drive.counts_per_turn.or(drive.counts_per_metre);
            counts.is_none_or(|counts| counts == default_resolution(joint.kind))
        },
    );
    let zero = describe("the zero is taken to be at count 0 (`drive.zero-counts`)", |joint, _| {
        joint.drive.zero_counts == 0
    });
    let brake = describe("there is taken to be no brake (`drive.brake-time-ms`)", |joint, _| {
        joint.drive.brake_time.is_none()
    });
    // An MIT-type drive has no brake, and its units are its `ranges`. A preset's arm has its drives zeroed as in its URDF.
    let is_cia_402 = cell.drives.mode != DriveMode::Mit;
    let needs_zeroing = !is_preset_arm(&cell.source.urdf);
    [
        counts.filter(|_| is_cia_402),
        zero.filter(|_| needs_zeroing),
        brake.filter(|_| is_cia_402),
        speeds,
        accelerations,
        own_stop,
    ]
    .into_iter()
    .flatten()
    .collect()
}
