//! What a joint's trip out and back proves.

use std::f64::consts::TAU;
use std::fmt;

use armwarden_commissioning::handy_unit;
use armwarden_config::Cell;
use armwarden_dynamics::JointKind;
use serde::Serialize;

/// What a measurement by hand can tell: a share of the way, and a zero in degrees or mm.
const SCALE_TOLERANCE: f64 = 0.1;
const ZERO_TOLERANCE: f64 = 2.0;
/// How far a weight may be off: a share of itself, and one of the effort limit.
const WEIGHT_TOLERANCE: [f64; 2] = [0.15, 0.02];

/// A joint's effort, and what gravity alone should make it.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub measured: f64,
    pub expected: f64,
}

impl Load {
    pub fn mean(loads: &[Self]) -> Option<Self> {
        let mean = |part: fn(&Self) -> f64| loads.iter().map(part).sum::<f64>() / loads.len() as f64;
        (!loads.is_empty())
            .then(|| Self { measured: mean(|it| it.measured), expected: mean(|it| it.expected) })
    }
}

pub struct Evidence {
    /// Where the trip began and turned, by the cell and by the operator.
    pub believed: [f64; 2],
    pub seen: Option<[f64; 2]>,
    /// On the way out and on the way back. Friction is the difference, and the weight is the mean.
    pub loads: Option<[Load; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    Right,
    Wrong,
    CannotTell,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub joint: String,
    pub sign: Proof,
    pub scale: Proof,
    pub zero: Proof,
    pub gravity: Proof,
    pub advice: Option<String>,
}

impl Verdict {
    pub fn of(cell: &Cell, j: usize, Evidence { believed, seen, loads }: &Evidence) -> Self {
        let joint = &cell.joints[j];
        let proof = |holds: Option<bool>| {
            holds.map_or(Proof::CannotTell, |holds| if holds { Proof::Right } else { Proof::Wrong })
        };
        let ratio = seen.map(|[from, to]| (to - from) / (believed[1] - believed[0]));
        let zero_error = seen.map(|[from, _]| (from - believed[0]) * handy_unit(joint.kind).1);
        let load = loads.as_ref().and_then(|loads| Load::mean(loads));
        let weight = load.and_then(|Load { measured, expected }| {
            let tolerance = WEIGHT_TOLERANCE[0] * expected.abs() + WEIGHT_TOLERANCE[1] * joint.effort;
            let fits = (measured - expected).abs() <= tolerance;
            // A joint that bears next to nothing fits with either sign.
            (!fits || expected.abs() > tolerance).then_some(fits)
        });
        let mut verdict = Self {
            joint: joint.name.clone(),
            sign: proof(ratio.map(|ratio| ratio > 0.0)),
            scale: proof(ratio.map(|ratio| (ratio.abs() - 1.0).abs() <= SCALE_TOLERANCE)),
            zero: proof(zero_error.map(|error| error.abs() <= ZERO_TOLERANCE)),
            gravity: proof(weight),
            advice: None,
        };
        let looks_wrong = [verdict.sign, verdict.scale, verdict.zero].contains(&Proof::Wrong);
        verdict.advice = match (ratio.zip(*seen), load) {
            (Some((ratio, _)), _) if ratio.abs() < 0.01 => {
                Some("it did not move; is another joint on its node id?".into())
            }
            (Some((ratio, [from, _])), _) if looks_wrong => {
                let ratio = if verdict.scale == Proof::Right { ratio.signum() } else { ratio };
                Some(correction(cell, j, ratio, believed[0], from))
            }
            (_, Some(Load { measured, expected })) if verdict.gravity == Proof::Wrong => Some(format!(
                "it bears {measured:.1} {0} where the model has {expected:.1} {0}; check its sign and `rated-effort`, \
                 the zeros of the joints beyond it, the payload and any counterbalance",
                joint.effort_unit()
            )),
            (None, _) => Some("its position was not measured".into()),
            _ => None,
        };
        verdict
    }

    pub fn is_wrong(&self) -> bool {
        [self.sign, self.scale, self.zero].contains(&Proof::Wrong)
    }

    /// Gravity alone proves no scale, and has nothing to say of an upright axis.
    pub fn is_proven(&self) -> bool {
        [self.sign, self.scale, self.zero] == [Proof::Right; 3] && self.gravity != Proof::Wrong
    }
}

/// The settings with which a joint that was `believed` to be somewhere, and moves `ratio` times as far, is where it was `seen`.
fn correction(cell: &Cell, j: usize, ratio: f64, believed: f64, seen: f64) -> String {
    let (drive, kind) = (&cell.joints[j].drive, cell.joints[j].kind);
    let counts_per_unit = drive.counts_per_unit / ratio;
    let zero = f64::from(drive.zero_counts) + believed * drive.counts_per_unit - seen * counts_per_unit;
    let scale = match (drive.spring, kind) {
        (Some(_), _) => format!("`reversed = {}`", counts_per_unit < 0.0),
        (None, JointKind::Revolute) => format!("`counts-per-turn = {:.0}`", TAU * counts_per_unit),
        (None, JointKind::Prismatic) => format!("`counts-per-metre = {counts_per_unit:.0}`"),
    };
    format!(
        "your readings suggest about {scale} and `zero-counts = {zero:.0}`; find the exact values, restart, and run this again"
    )
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Right => "right",
            Self::Wrong => "WRONG",
            Self::CannotTell => "cannot tell",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Proof::*;
    use super::*;

    /// The shoulder of heavy7, believed to go from 0.1 to 0.36 rad and to bear 20 kN m.
    fn verdict(seen: Option<[f64; 2]>, bears: f64) -> Verdict {
        let loads = Some([800.0, -800.0].map(|friction| Load { measured: bears + friction, expected: 20e3 }));
        Verdict::of(&Cell::preset("heavy7").unwrap(), 1, &Evidence { believed: [0.1, 0.36], seen, loads })
    }

    #[test]
    fn each_kind_of_mistake_is_named_with_the_setting_that_mends_it() {
        for (seen, proofs, advice) in [
            ([0.11, 0.36], [Right; 3], ""),
            ([-0.1, -0.36], [Wrong, Right, Wrong], "`counts-per-turn = -1048576` and `zero-counts = 0`"),
            ([0.2, 0.72], [Right, Wrong, Wrong], "`counts-per-turn = 524288` and `zero-counts = 0`"),
            ([0.2, 0.46], [Right, Right, Wrong], "`counts-per-turn = 1048576` and `zero-counts = -16689`"),
            ([0.1, 0.1], [Wrong, Wrong, Right], "did not move"),
        ] {
            let found = verdict(Some(seen), 20e3);
            assert_eq!(
                ([found.sign, found.scale, found.zero], found.is_proven()),
                (proofs, advice.is_empty())
            );
            assert!(found.advice.as_deref().unwrap_or_default().contains(advice), "{found:?}");
        }
    }

    #[test]
    fn gravity_overrules_careless_eyes_and_never_stands_in_for_them() {
        let (contradicted, unseen) = (verdict(Some([0.1, 0.36]), -20e3), verdict(None, 20.5e3));
        assert_eq!((contradicted.gravity, contradicted.is_proven()), (Wrong, false));
        assert_eq!((unseen.gravity, unseen.sign, unseen.is_proven()), (Right, CannotTell, false));
    }
}
