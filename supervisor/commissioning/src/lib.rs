//! Measures what a cell can only state of its drives: their scale, sign and zero, their units, their lag and their stops.
//!
//! It has no I/O or clock. A [`Site`] is the drives and the operator, real or simulated, and each move goes through
//! the kernel. Start at [`measure`].

mod arm;
mod findings;
mod geometry;
mod operator;
mod response;
mod scale;
mod stops;

use anyhow::{Context, Result, ensure};
use armwarden_canbridge::Frame;
use armwarden_canbridge::family::DriveMode;
use armwarden_config::Cell;

pub use findings::{Findings, JointFindings};
pub use geometry::{PACE, free_way, positive_direction, slow_speed};
pub use operator::{Question, handy_unit, is_yes, parse_number};

use arm::Arm;
use response::Response;
use scale::Scale;

/// The drives and their operator.
pub trait Site {
    /// Sends `frames`, and lets one cycle pass. Each frame that comes is given to `answer`, whose frames are sent at once.
    /// After an error, it is called until the arm has been put down.
    fn cycle(&mut self, frames: Vec<Frame>, answer: &mut dyn FnMut(&Frame) -> Vec<Frame>) -> Result<()>;

    /// Puts a `question` to the operator. These are its `words`.
    fn ask(&mut self, question: Question, words: &str);

    /// The line that the operator has typed, if there is one yet.
    fn answer(&mut self) -> Result<Option<String>>;

    /// Tells the operator what is happening.
    fn tell(&mut self, words: &str);
}

/// Measures these `joints` of `cell`, in this order. The others are taken to be as it states.
pub fn measure(cell: &Cell, joints: &[usize], site: &mut dyn Site) -> Result<Findings> {
    ensure!(
        cell.drives.mode != DriveMode::Mit,
        "an MIT-type drive has no position mode to measure it in, and its units are its `ranges`; prove its sign \
         and zero without --measure"
    );
    let mut arm = Arm::connect(cell, joints, site)?;
    let findings = examine_joints(cell, joints, &mut arm);
    arm.park()?;
    let waited = arm.wait_to_let_go();
    findings.and_then(|findings| waited.map(|()| findings))
}

fn examine_joints(cell: &Cell, joints: &[usize], arm: &mut Arm) -> Result<Findings> {
    let named = |j: usize| move || format!("at {}", cell.joints[j].name);
    let mut scales = Vec::new();
    for &j in joints {
        arm.ask_about_brake(j)?;
        scales.push(Scale::at_start(arm, j)?);
    }
    for scale in &mut scales {
        scale.find_roughly(arm).with_context(named(scale.joint))?;
    }

    // Only now is the pose known, and with it how far each joint can go.
    let may_stop = arm.may_test_stops()?;
    let mut findings = Vec::new();
    for mut scale in scales {
        let j = scale.joint;
        let mut examine = || {
            let (span, trace) = scale.refine(arm)?;
            let response = Response::of(&trace, cell.cycle)?;
            let speed_unit = response.speed_unit_beside(cell.joints[j].drive.speed_unit);
            arm.cell.joints[j].drive.speed_unit = speed_unit;
            let stops = may_stop.then(|| stops::test(arm, cell, j, span)).transpose()?;
            arm.go_home(j)?;
            anyhow::Ok((response, stops))
        };
        let (response, stops) = examine().with_context(named(j))?;
        findings.push(JointFindings::new(cell, arm, &scale, &response, stops)?);
    }
    Ok(Findings { joints: findings })
}
