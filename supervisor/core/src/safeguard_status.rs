//! What the supervisor shows of its safety inputs and outputs, of the people around, and of why the arm is slow.

use armwarden_canbridge::canopen::SafetyNodeFault;
use armwarden_dynamics::geometry::People;
use armwarden_kernel::{IndexSet, InputFunction, Level, MAX_INPUTS, ProtectiveStop};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::{CellSettings, Status};

/// A cell's safeguards at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SafeguardStatus {
    /// The level of each input.
    pub inputs: ArrayVec<Level, MAX_INPUTS>,
    /// The outputs that are high.
    pub outputs: IndexSet,
    /// The switched zones that are on.
    pub zones: IndexSet,
    /// The first I/O node that is not ready, and why.
    pub node_fault: Option<(u8, SafetyNodeFault)>,
    /// Why the arm may not move.
    pub stop: Option<ProtectiveStop>,
    /// An input or the operator has set reduced speed.
    pub reduced: bool,
    /// What the tracker saw last; None if it is lost, or there is none.
    pub people: Option<People>,
    /// How far the nearest of them is from the arm, in m.
    pub distance: Option<f64>,
    /// The share of the top speeds that they leave the arm, if that is not all.
    pub separation_scale: Option<f64>,
    /// The zone short of which a trajectory waits.
    pub waits_for_zone: Option<usize>,
}

impl SafeguardStatus {
    /// Whether the supervisor is stopping the arm, or changing its speed as people move. That is rougher than any job.
    pub(crate) fn is_restraining(&self) -> bool {
        self.stop.is_some() || self.separation_scale.is_some() || self.waits_for_zone.is_some()
    }
}

impl Status {
    /// Why the arm is held or slower than its planner asks, in plain words; None if nothing holds it back.
    pub fn restraint(&self, cell: &CellSettings) -> Option<String> {
        let SafeguardStatus { inputs, stop, reduced, distance, separation_scale, waits_for_zone, .. } =
            &self.safeguards;
        if let Some(stop) = *stop {
            return Some(format!("protective stop: {}", describe_stop(cell, stop, inputs)));
        }
        let reduces =
            cell.safeguards.inputs.iter().zip(inputs).find(|(input, level)| match input.effect.function {
                Some(InputFunction::ReducedSpeed) => **level != Level::High,
                Some(InputFunction::EnablingSwitch { .. }) => **level == Level::High,
                _ => false,
            });
        let percent = |share: f64| (100.0 * share).round();
        let is_nearest = separation_scale.is_some_and(|scale| scale <= self.speed_scale);
        let reasons = [
            waits_for_zone.map(|zone| format!("waiting for {} to be switched off", cell.zone_name(zone))),
            distance.filter(|_| is_nearest).map(|metres| {
                format!(
                    "at {} % of its speed, since someone is {:.1} m away",
                    percent(self.speed_scale),
                    metres.max(0.0)
                )
            }),
            (self.speed_scale < 1.0 && !is_nearest).then(|| {
                let whose = if percent(self.speed_scale) == self.operator_override.into() {
                    "operator"
                } else {
                    "planner"
                };
                format!("at {} % of its speed, by the {whose}'s override", percent(self.speed_scale))
            }),
            (*reduced || self.reduced).then(|| match reduces {
                Some((input, &level)) => {
                    format!("at reduced speed, since {} {}", input.name, describe_level(level))
                }
                None => "at reduced speed, by the operator's order".into(),
            }),
        ];
        reasons.into_iter().flatten().reduce(|all, reason| format!("{all}; {reason}"))
    }
}

/// A protective stop in plain words. `levels` are those of the inputs, as far as they are known.
pub fn describe_stop(cell: &CellSettings, stop: ProtectiveStop, levels: &[Level]) -> String {
    match stop {
        ProtectiveStop::Input(input) => {
            let state = levels.get(input).map_or("is not high", |&level| describe_level(level));
            format!("{} {state}", cell.input_name(input))
        }
        ProtectiveStop::TrackerLost => "the tracker is silent, frozen or blind".into(),
        ProtectiveStop::AwaitingRestart => {
            "see that nobody is in the cell, and run `armwarden restart`".into()
        }
        ProtectiveStop::Person => "someone is too near".into(),
    }
}

/// What to say of an input at this `level`, after its name.
pub fn describe_level(level: Level) -> &'static str {
    match level {
        Level::Stale => "is stale: its I/O node does not report",
        Level::Discrepant => "has channels that differ; mend it, and take both low",
        Level::Changing(_) => "is changing",
        Level::Low => "is low",
        Level::High => "is high",
    }
}

impl CellSettings {
    /// What the operator calls the safety input with this `number`.
    pub fn input_name(&self, number: usize) -> &str {
        self.safeguards.inputs.get(number).map_or("an unknown input", |input| &input.name)
    }

    /// The same for a zone.
    pub fn zone_name(&self, number: usize) -> &str {
        self.geometry.as_ref().and_then(|it| it.zones.get(number)).map_or("a zone", |zone| &zone.name)
    }
}
