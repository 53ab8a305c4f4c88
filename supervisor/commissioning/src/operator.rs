//! What the operator is asked, and how the answers are read.

use std::f64::consts::TAU;

use anyhow::Result;
use armwarden_dynamics::JointKind;

use crate::arm::Arm;

/// What an answer is to say. A `joint` is an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// How far a reading of a joint of this kind may be off.
    Accuracy(JointKind),
    /// The milliseconds in which its brake closes, or nothing if it has none.
    Brake(usize),
    /// Where it is.
    Position(usize),
    /// The same, or nothing if it has not visibly moved.
    PositionIfMoved(usize),
    /// Nothing, once everyone is clear of the arm.
    StandClear,
    /// Whether the joints that have no brake are supported.
    Supported,
    /// Nothing, once those may lose their torque.
    LetGo,
}

/// The unit that people measure a joint in, and how many of it make a rad or m.
pub fn handy_unit(kind: JointKind) -> (&'static str, f64) {
    if kind == JointKind::Revolute { ("degrees", 360.0 / TAU) } else { ("mm", 1e3) }
}

/// A number as people type it: also with a decimal comma, and with its unit behind it.
pub fn parse_number(text: &str) -> Option<f64> {
    let text = text.trim().to_lowercase().replace(',', ".").replace('−', "-");
    let digits = ["degrees", "deg", "°", "mm", "ms"]
        .iter()
        .fold(text.as_str(), |text, unit| text.trim_end_matches(unit));
    digits.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether an `answer` agrees.
pub fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

impl Arm<'_> {
    /// Asks until the answer is a number that `fits`, or is empty.
    pub fn ask_number(
        &mut self,
        question: Question,
        words: &str,
        fits: impl Fn(f64) -> bool,
    ) -> Result<Option<f64>> {
        loop {
            let answer = self.ask(question, words)?;
            match parse_number(&answer) {
                _ if answer.trim().is_empty() => return Ok(None),
                Some(number) if fits(number) => return Ok(Some(number)),
                Some(_) => self.site.tell("That is out of range."),
                None => self.site.tell("That is no number, such as -12.5."),
            }
        }
    }

    /// A brake that the cell does not state may be one that it has forgotten.
    pub fn ask_about_brake(&mut self, j: usize) -> Result<()> {
        if self.cell.joints[j].drive.brake_time.is_none() {
            let name = &self.cell.joints[j].name;
            let words =
                format!("In how many ms does the brake of {name} close? If it has none, just press Enter.");
            let time = self.ask_number(Question::Brake(j), &words, |ms| (1.0..=5000.0).contains(&ms))?;
            self.cell.joints[j].drive.brake_time =
                time.map(|ms| std::time::Duration::from_secs_f64(ms / 1e3));
        }
        Ok(())
    }

    /// The names of the joints that have no brake, if there are any.
    fn unbraked(&self) -> Option<String> {
        let unbraked = self.cell.joints.iter().filter(|joint| joint.drive.brake_time.is_none());
        Some(Vec::from_iter(unbraked.map(|joint| joint.name.as_str())).join(", ")).filter(|it| !it.is_empty())
    }

    /// Holds the arm up until the operator is ready for the cycles to end.
    pub fn wait_to_let_go(&mut self) -> Result<()> {
        let Some(names) = self.unbraked() else { return Ok(()) };
        let words = format!(
            "The drives lose their master now, and one without a brake may let go: {names}. Press Enter once the arm \
             cannot fall."
        );
        self.ask(Question::LetGo, &words).map(drop)
    }

    /// A drive may let go when it stops by itself.
    pub fn may_test_stops(&mut self) -> Result<bool> {
        let Some(names) = self.unbraked() else { return Ok(true) };
        let words = format!(
            "The drives' own stops are tried next, and one without a brake may let go: {names}. Type yes if the arm \
             cannot fall. Anything else leaves the stops unmeasured."
        );
        Ok(is_yes(&self.ask(Question::Supported, &words)?))
    }
}
