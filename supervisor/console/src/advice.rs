//! What the operator should do next.

use armwarden_supervisor::model_check::Likely;
use armwarden_supervisor::{Cause, Level, Mode, ProtectiveStop, SafeguardStatus, Status};

/// One line that fits a terminal of 80 columns.
pub fn next_step(status: &Status, alarms: u64) -> &'static str {
    match (status.mode, status.cause) {
        (Mode::Latched, Some(cause)) => remedy(cause),
        (Mode::Stopping | Mode::Braking, _) => "Keep clear until the arm stands still.",
        _ if status.joints.iter().any(|joint| joint.measured.is_none() || joint.fault.is_some()) => {
            "A drive is not ready, so nothing can be enabled. Press 4 to see which."
        }
        _ if status.safeguards.stop.is_some() => after_protective_stop(&status.safeguards),
        _ if alarms > 0 => "Read the alarms (press 4), then press a to acknowledge them.",
        (Mode::Idle, _) => "Start the planner's job. The arm moves as soon as it does.",
        (Mode::Approaching, _) => "Keep clear. The job begins once the arm is there.",
        (Mode::Maintenance, _) => "Keep clear. Press s to end it, or let its time run out.",
        (Mode::Holding, _) => "Nothing yet: the arm rejoins the planner, or stops by itself.",
        _ if status.safeguards.waits_for_zone.is_some() => "The arm goes on by itself once that zone is off.",
        _ if status.safeguards.separation_scale.is_some() => "Step back, and the arm speeds up by itself.",
        _ => "Nothing to do.",
    }
}

fn after_protective_stop(SafeguardStatus { stop, inputs, .. }: &SafeguardStatus) -> &'static str {
    match *stop {
        Some(ProtectiveStop::Input(input)) if inputs.get(input).copied().is_some_and(Level::is_faulty) => {
            "Check that input's wiring and its I/O node. Press 2 to see the inputs."
        }
        Some(ProtectiveStop::Input(_)) => "Leave the cell, and close that guard. Press 2 to see the inputs.",
        Some(ProtectiveStop::TrackerLost) => "Check the tracker, its view and its connection.",
        Some(ProtectiveStop::AwaitingRestart) => "When nobody is in the cell, press g to restart.",
        Some(ProtectiveStop::Person) | None => "Step back, and the arm goes on by itself.",
    }
}

fn remedy(cause: Cause) -> &'static str {
    match cause {
        Cause::ViolationsInARow { .. } | Cause::ViolationsInWindow { .. } => {
            "Check the planner for a fault or an intruder, then press r to reset."
        }
        Cause::PlannerSilent => "Check the planner and its cable, then press r to reset.",
        Cause::PlannerTooFast => "Match the planner's cycle to the cell's, then press r to reset.",
        Cause::FeedbackLost { .. } => "Check that drive's power and cable, then press r to reset.",
        Cause::FollowingError { .. } => "Look for a collision or an overload, then press r to reset.",
        Cause::OutsideLimits { .. } => {
            "Check the brakes and the zeros, then press r to reset, and back the arm out."
        }
        Cause::NoStandstill { .. } => {
            "Keep clear until it stands. Have that drive inspected, then press r to reset."
        }
        Cause::OutputCheck { .. } => "Check the load and the cell's masses, then press r to reset.",
        Cause::Mismatch { diagnosis, .. } => match diagnosis.map(|it| it.likely) {
            Some(Likely::ForgedSensor) => {
                "Check that sensor, and who is on the drives' bus, then press r to reset."
            }
            Some(Likely::Contact(_)) => "Find what the arm has hit, and free it, then press r to reset.",
            Some(Likely::ChangedLoad(_)) => {
                "Check what the tool holds, and what has fallen, then press r to reset."
            }
            Some(Likely::FailingDrive) => "Have that drive and its gear inspected, then press r to reset.",
            _ => "Inspect the arm, its load and its sensors, then press r to reset.",
        },
        Cause::ExternalStop { .. } => "Release the emergency stop or clear the fault, then press r to reset.",
        Cause::ForeignCommand { .. } => "Take that device off the drives' bus, then press r to reset.",
        Cause::DriveBusDown => "Bring the drives' bus up again, then press r to reset.",
        Cause::Stalled => "Find what held up this computer, then press r to reset.",
        Cause::Monitor(_) => "Look into what it blames (press 4), then press r to reset.",
        Cause::NetworkAttack => "Find the attacker (press 6) and shut it out, then press r to reset.",
        Cause::HomingTooFast { .. } => "Lower that drive's homing speeds, then press r to reset.",
        Cause::MaintenanceOver => "Press r to reset, then prove the zeros with `armwarden commission`.",
        Cause::Safeguard(_) => "Clear the cell and close its guards, then press r to reset.",
        Cause::Operator => "When the cell is clear, press r to reset.",
        Cause::Crash => "Inspect the arm and the supervisor's log, then press r to reset.",
    }
}
